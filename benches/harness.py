"""What a benchmark case is, and generated data whose exact answer is known."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

OURS = "plumbfit"
CASES = []


@dataclass
class Race:
    """Calls that do the same work. Each returns the numbers that are compared."""

    calls: dict[str, Callable]
    exact: object = None  # Without an exact answer, errors are measured against the first rival.


@dataclass
class Case:
    name: str
    target: float  # The speedup wanted over the fastest rival.
    build: Callable[[], Race]
    rivals: list[str] = field(default_factory=list)


PACKAGES = {
    "intelex": "sklearnex",
    "polars-ds": "polars_ds",
    "polars-ols": "polars_ols",
    "dask-ml": "dask_ml",
}


def installed(rivals):
    return [r for r in rivals if r not in PACKAGES or importlib.util.find_spec(PACKAGES[r])]


def case(name, target, rivals, build, /, *arguments, **options):
    CASES.append(Case(name, target, lambda: build(*arguments, **options), installed(rivals)))


def known(rows, features, targets=None, condition=1, seed=0):
    """X, y and the coefficients that exact least squares gives for them.

    Values lie on a binary grid, so every sum is exact, and each row comes twice with opposite
    residuals. A common factor in all columns sets the condition number.
    """
    random, shape = np.random.default_rng(seed), () if targets is None else (targets,)
    half = np.round(1024 * random.normal(size=(rows // 2, features)))
    half += np.round(1024 * (condition - 1) / features**0.5 * random.normal(size=(rows // 2, 1)))
    half = half / 1024 + random.integers(-2, 3, features)
    coef = (
        random.integers(1, 17, (features, *shape)) * random.choice([-1, 1], (features, *shape)) / 8
    )
    residuals = np.round(1024 * random.normal(size=(rows // 2, *shape))) / 1024
    return np.r_[half, half], np.r_[half @ coef + residuals, half @ coef - residuals] + 3, coef.T


def paired_weights(rows):
    """Weights that keep the exact answer of `known`."""
    return np.tile(np.random.default_rng(1).uniform(0.5, 2, rows // 2), 2)


def fastest_rival(entries):
    return min(
        ((who, e) for who, e in entries.items() if who != OURS), key=lambda pair: pair[1]["time"]
    )


def duration(seconds):
    unit, scale = next(
        (u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 0)) if seconds >= 0.9995 * s
    )
    return f"{seconds / (scale or 1e-6):.3g} {unit}"


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape)
