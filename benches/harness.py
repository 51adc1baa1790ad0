"""What a benchmark case is."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field

OURS = "plumbfit"
CASES = []


@dataclass
class Race:
    """Calls that do the same work. Each returns the numbers that are compared.

    With neither `exact` nor `error`, errors are measured against the first rival.
    """

    calls: dict[str, Callable]
    exact: object = None  # The right answer.
    error: Callable | None = None  # Or a function that gives the error of an answer.
    promise: float = 1e-12  # The most that ours may then be.


@dataclass
class Case:
    name: str
    target: float | None  # The speedup wanted over the fastest rival.
    build: Callable[[], Race]
    rivals: list[str] = field(default_factory=list)
    suite: str | None = None  # "real" or "generated", which count in the headline, or "extra".
    seconds: float | None = None  # The time wanted, where no speedup is.


PACKAGES = {
    "intelex": "sklearnex",
    "polars-ds": "polars_ds",
    "polars-ols": "polars_ols",
    "dask-ml": "dask_ml",
    "pyfixest": "pyfixest",
    "adelie": "adelie",
    "celer": "celer",
}


def installed(rivals):
    return [r for r in rivals if r not in PACKAGES or importlib.util.find_spec(PACKAGES[r])]


def case(name, target, rivals, build, /, *arguments, suite=None, seconds=None, **options):
    CASES.append(
        Case(name, target, lambda: build(*arguments, **options), installed(rivals), suite, seconds)
    )
