"""Asking the core for a fit, and saying what is doubtful about its result."""

import numbers
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from .. import _plumbfit
from .._inputs.dataset import Dataset, check_choice
from .._inputs.terms.features import listed
from .._inputs.terms.schema import Schema
from ..exceptions import AccuracyWarning, RankWarning, warn_caller


class Objective(NamedTuple):
    intercept: bool = True
    alphas: Sequence[float] = (0.0,)  # One for all targets, or one for each.
    positive: bool = False

    @classmethod
    def checked(cls, fit_intercept: Any, positive: Any) -> "Objective":
        """The objective of an estimator's parameters, with no penalty."""
        check_choice("fit_intercept", fit_intercept, (True, False))
        check_choice("positive", positive, (True, False))
        return cls(intercept=bool(fit_intercept), positive=bool(positive))


def check_number(
    name: str, value: Any, *, least: float = 0, above: bool = False, whole: bool = False
) -> None:
    """Require a finite number that is at least, or above, `least`."""
    kind = numbers.Integral if whole else numbers.Real
    # NumPy counts its durations as integers.
    sound = isinstance(value, kind) and not isinstance(value, bool | np.timedelta64)
    sound = sound and np.isfinite(float(value))
    if not sound or value < least or (above and value == least):
        wanted = f"{'an integer' if whole else 'a number'} {'above' if above else 'of at least'}"
        raise ValueError(f"{name} must be {wanted} {least}, not {value!r}")


def solve(data: Dataset, objective: Objective, cov_type: str = "classical") -> _plumbfit.Fit:
    with data.explained():
        return _plumbfit.fit(
            data.x,
            data.targets,
            data.weights,
            cov_type=cov_type,
            clusters=data.clusters,
            **objective._asdict(),
        )


def _is_short(solution: _plumbfit.Fit) -> bool:
    """Whether there were fewer rows than coefficients."""
    return solution.rows < solution.features + solution.has_intercept


def warn_if_doubtful(
    solution: _plumbfit.Fit, schema: Schema, where: str = "", *, more_rows: bool = False
) -> None:
    """Warn of dependent columns, or of an error estimate beyond the promise.

    A lack of rows is no fault while `more_rows` may come.
    """
    if solution.rank < solution.features and not (more_rows and _is_short(solution)):
        warn_caller(_rank_message(solution, schema, where), RankWarning)
    if not solution.is_accurate():
        warn_caller(_accuracy_message(solution, where), AccuracyWarning)


def warn_of_left_out_errors() -> None:
    warn_caller(
        "X is so ill-conditioned that its leave-one-out errors may have few correct digits. "
        "Bring its columns and weights to similar sizes, or raise the penalty",
        AccuracyWarning,
    )


def _rank_message(solution: _plumbfit.Fit, schema: Schema, where: str) -> str:
    *slopes, intercept = solution.identified
    numbers, categories, flags = list[str](), list[str](), iter(slopes)
    for column in schema.columns:
        if not all([*islice(flags, len(column.terms))]):
            (categories if column.kind == "category" else numbers).append(repr(column.name))
    if not schema.columns:
        numbers = [f"'x{j}'" for j, is_known in enumerate(slopes) if not is_known]
    names = [listed(numbers, 8)] if numbers else []
    names += [] if intercept or not solution.has_intercept else ["the intercept"]
    names += [f"levels of {listed(categories, 3)}"] if categories else []
    cause = f"only {solution.rows} rows" if _is_short(solution) else "linearly dependent columns"
    return (
        f"X has {cause}{where} (rank {solution.rank} of {solution.features}), so the data does "
        f"not determine the coefficients of {', '.join(names)}."
    )


def _accuracy_message(solution: _plumbfit.Fit, where: str) -> str:
    digits = int(np.clip(-np.log10(np.nan_to_num(solution.error, nan=1) + 1e-15), 0, 15))
    doubt = f"the coefficients may have only {digits} correct digits"
    if solution.error <= solution.promised_error:
        doubt = "the coefficients are right, but standard errors may have few correct digits"
    if solution.error <= solution.promised_error and solution.hides_residuals:
        return (
            f"the fit{where} is so nearly perfect that its moments cannot show the residuals, and "
            f"{doubt}. Use fit, or chunks with more rows than columns"
        )
    if solution.continues_fit:
        return (
            f"these rows build on the float64 sums of an earlier fit, and {doubt}{where}. Use "
            "partial_fit from the first chunk on, or fit all the rows at once"
        )
    advice = "Remove nearly dependent columns, or add a ridge penalty"
    if solution.solver == "dual":
        advice = "With this many columns, bring them to similar units first"
    return f"X is so ill-conditioned{where} that {doubt}. {advice}"
