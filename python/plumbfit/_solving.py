"""Choosing the form that a fit takes, and saying what is doubtful about its result."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from . import _plumbfit
from ._inputs.dataset import Dataset, check_choice
from ._inputs.features import listed
from ._inputs.schema import Schema
from .exceptions import AccuracyWarning, RankWarning, warn_caller

# A wide fit keeps its p×p moments too, for partial_fit, only while they are this cheap.
_MOST_FEATURES_KEPT = 256
# Up to this width, a wide fit whose units defeat the n×n form takes the p×p form after all.
MOST_FEATURES_RETRIED = 3000


class Objective(NamedTuple):
    intercept: bool = True
    alpha: float = 0.0
    positive: bool = False

    @classmethod
    def checked(cls, fit_intercept: Any, positive: Any) -> "Objective":
        """The objective of an estimator's parameters, with no penalty."""
        check_choice("fit_intercept", fit_intercept, (True, False))
        check_choice("positive", positive, (True, False))
        return cls(bool(fit_intercept), 0.0, bool(positive))


def check_number(
    name: str, value: Any, *, least: float = 0, above: bool = False, whole: bool = False
) -> None:
    """Require a finite number that is at least, or above, `least`."""
    kind = numbers.Integral if whole else numbers.Real
    sound = isinstance(value, kind) and not isinstance(value, bool) and np.isfinite(float(value))
    if not sound or value < least or (above and value == least):
        wanted = f"{'an integer' if whole else 'a number'} {'above' if above else 'of at least'}"
        raise ValueError(f"{name} must be {wanted} {least}, not {value!r}")


def solve(data: Dataset, objective: Objective) -> _plumbfit.Solution:
    with data.explained():
        if objective.positive or not data.is_wide:
            return _plumbfit.fit(data.x, data.y, data.weights, *objective)
        moments = data.moments() if data.x.shape[1] <= _MOST_FEATURES_KEPT else None
        solution = _plumbfit.fit_wide(
            *data.transposed(), objective.intercept, objective.alpha, moments
        )
        if data.x.shape[1] <= MOST_FEATURES_RETRIED and not solution.is_accurate():
            return _plumbfit.fit(data.x, data.y, data.weights, *objective)
        return solution


def is_short(solution: _plumbfit.Solution) -> bool:
    """Whether there were fewer rows than coefficients."""
    return solution.rows < solution.features + solution.has_intercept


def warn_if_doubtful(solution: _plumbfit.Solution, schema: Schema, where: str = "") -> None:
    """Warn of dependent columns, or of an error estimate beyond the promise."""
    if solution.rank < solution.features:
        *slopes, intercept = solution.identified
        names = [repr(term) for term, known in zip(schema.terms, slopes, strict=True) if not known]
        names += [] if intercept or not solution.has_intercept else ["the intercept"]
        cause = "X has linearly dependent columns"
        if is_short(solution):
            cause = f"X has only {solution.rows} rows"
        warn_caller(
            f"{cause}{where} (rank {solution.rank} of {solution.features}), so the data does not "
            f"determine the coefficients of {listed(names, 100)}. They are one of many solutions "
            "that fit equally well (least squares gives that of minimum norm), and have no "
            "standard errors",
            RankWarning,
        )
    if not solution.is_accurate():
        digits = int(np.clip(-np.log10(np.nan_to_num(solution.error, nan=1) + 1e-15), 0, 15))
        doubt = f"the coefficients may have only {digits} correct digits"
        if digits >= 12:
            doubt = "the coefficients are right, but standard errors may have few correct digits"
        advice = "Remove nearly dependent columns, or add a ridge penalty"
        if solution.moments is None:
            advice = "With this many columns, bring them to similar units first"
        warn_caller(f"X is so ill-conditioned{where} that {doubt}. {advice}", AccuracyWarning)
