"""A fit reads X where it lies. The measure is the process's resident memory, which counts what
Rust allocates as well as what Python does."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from support import regression, run_python

from plumbfit import LinearRegression, Moments

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's /proc")

FORMS = {
    "C order": np.ascontiguousarray,
    "Fortran order": np.asfortranarray,
    "float32": np.float32,
    "int16": np.int16,
    "strided": lambda X: X[::2],
    "big-endian": lambda X: X.astype(">f8"),
}
ROWS, COLUMNS = 250_000, 32
LIMIT = ROWS * COLUMNS * np.dtype(np.int16).itemsize // 4  # A quarter of the smallest form.


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def peak_growth(call, *arguments):
    """The most bytes that a call adds to the resident memory."""
    call(*arguments)  # Loads the code and starts the threads.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resident("VmRSS")
    call(*arguments)
    return resident("VmHWM") - before


def fit_by_both_paths(X, y):
    LinearRegression().fit(X, y)
    LinearRegression(missing="mean").fit(X, y)


def measure():
    X, y = regression(ROWS, COLUMNS)
    growth = {}
    for name, convert in FORMS.items():
        form = convert(100 * X)
        growth[name] = peak_growth(fit_by_both_paths, form, y[: len(form)])
    growth["a copy in NumPy"] = peak_growth(lambda: fit_by_both_paths(X.astype(np.int16), y))
    growth["a matrix in Rust"] = peak_growth(Moments.from_data, *regression(20, 1400))
    return growth


@pytest.fixture(scope="module")
def growth():
    code = "import json, test_copies; print(json.dumps(test_copies.measure()))"
    # With a fixed threshold, glibc returns each large block, so none is reused unseen.
    return json.loads(run_python(code, MALLOC_MMAP_THRESHOLD_="65536", OMP_NUM_THREADS="2"))


@pytest.mark.parametrize("form", FORMS)
def test_x_is_not_copied(growth, form):
    assert growth[form] < LIMIT


@pytest.mark.parametrize("allocation", ["a copy in NumPy", "a matrix in Rust"])
def test_an_allocation_as_large_as_x_would_fail(growth, allocation):
    assert growth[allocation] > LIMIT
