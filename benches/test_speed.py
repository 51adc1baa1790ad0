"""Times every case in `cases_*.py`. Speed targets are reported, never asserted."""

import ctypes
import functools
import re
import sys
import time
from pathlib import Path

import cases_fit  # noqa: F401
import cases_helpers  # noqa: F401
import cases_linalg  # noqa: F401
import cases_models  # noqa: F401
import numpy as np
import pytest
from harness import CASES, OURS

BUDGET = 0.3  # Seconds of timing for each entry.
SETTLE = 0.25  # Seconds for the threads of the entry before to stop spinning.


@functools.lru_cache(maxsize=1)
def built(index):
    return CASES[index].build(), {}


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def peak_memory(call):
    """How far the call raises the resident memory. Linux with glibc only."""
    if sys.platform != "linux" or not hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        return None
    libc.malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    call()
    return max(resident("VmHWM") - before, 0)


def relative_error(values, reference):
    values, reference = (np.asarray(v, float).ravel() for v in (values, reference))
    return float(np.max(np.abs(values - reference)) / (np.max(np.abs(reference)) or 1))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("index", "who"),
    [
        pytest.param(i, who, id=f"{c.name}-{who}")
        for i, c in enumerate(CASES)
        if c.rivals
        for who in (*c.rivals, OURS)
    ],
)
def test_speed(index, who, benchmark, results):
    case, (race, answers) = CASES[index], built(index)
    call = race.calls[who]
    time.sleep(SETTLE)
    call()
    start = time.perf_counter()
    answers[who] = call()
    once = time.perf_counter() - start
    memory = peak_memory(call)
    iterations = max(1, int(2e-4 / once))
    benchmark.group = case.name
    rounds = min(max(int(BUDGET / once / iterations), 3 if once > 0.1 else 9), 500)
    benchmark.pedantic(call, rounds=rounds, iterations=iterations, warmup_rounds=once < 0.05)

    reference = answers.get(case.rivals[0]) if race.exact is None else race.exact
    is_reference = race.exact is None and who == case.rivals[0]
    error = None if reference is None or is_reference else relative_error(answers[who], reference)
    entry = {who: {"time": benchmark.stats["median"], "error": error, "memory": memory}}
    earlier = results.get(case.name, {})
    results[case.name] = {**entry, **earlier} if who == OURS else {**earlier, **entry}
    if who == OURS and error is not None:
        assert error < (1e-12 if race.exact is not None else 1e-4)
