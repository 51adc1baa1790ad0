"""Times every case in `cases_*.py`. Speed targets are reported, never asserted."""

import functools

import cases_effects  # noqa: F401
import cases_fit  # noqa: F401
import cases_formulas  # noqa: F401
import cases_helpers  # noqa: F401
import cases_lasso  # noqa: F401
import cases_linalg  # noqa: F401
import cases_models  # noqa: F401
import cases_suite  # noqa: F401
import measure
import numpy as np
import pytest
from harness import CASES, OURS
from r_rivals import RCall


@functools.lru_cache(maxsize=1)
def built(index):
    """A case's race and its answers so far. Its contenders run in a row, so one is kept."""
    return CASES[index].build(), {}


def relative_error(values, reference):
    values, reference = (np.asarray(v, float).ravel() for v in (values, reference))
    return float(np.max(np.abs(values - reference)) / (np.max(np.abs(reference)) or 1))


def error_of(who, race, answers, first_rival):
    if race.error:
        return race.error(answers[who])
    if race.exact is not None:
        return relative_error(answers[who], race.exact)
    if who != first_rival and first_rival in answers:
        return relative_error(answers[who], answers[first_rival])
    return None


def label(case):
    """What `-k` matches. It takes no commas or ×, so 10,000×20 is selected as 10000x20."""
    name = f"suite {case.suite} {case.name}" if case.suite else case.name
    return name.replace(",", "").replace("×", "x").replace("κ", "kappa")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("index", "who"),
    [
        pytest.param(i, who, id=f"{label(c)}-{who}")
        for i, c in enumerate(CASES)
        if c.rivals
        for who in (*c.rivals, OURS)
    ],
)
def test_speed(index, who, benchmark, entries):
    case, (race, answers) = CASES[index], built(index)
    benchmark.group = case.name
    measure.settle()
    answers[who] = race.calls[who]()
    time, memory = measure.time_and_memory(race.calls[who], benchmark)
    memory = None if isinstance(race.calls[who], RCall) else memory  # R is another process.
    error = error_of(who, race, answers, case.rivals[0])
    entries.setdefault(case.name, {})[who] = {"time": time, "error": error, "memory": memory}
    if who == OURS and error is not None:
        assert error < (race.promise if race.error or race.exact is not None else 1e-4)
