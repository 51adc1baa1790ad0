"""Warnings that a fit is rank-deficient, or less accurate than promised."""

import numpy as np

from .. import _plumbfit
from .._inputs.terms.schema import Schema
from .._wording import listed
from ..exceptions import AccuracyWarning, RankWarning, warn_caller


def _has_too_few_rows(fit: _plumbfit.Fit) -> bool:
    """Whether there were fewer rows than coefficients."""
    return fit.rows < fit.features + fit.has_intercept


def warn_if_unreliable(
    fit: _plumbfit.Fit, schema: Schema, where: str = "", *, more_rows: bool = False
) -> None:
    """Warn of dependent columns, or of an error estimate beyond the promise.

    A lack of rows is no fault while `more_rows` may come.
    """
    if fit.rank < fit.features and not (more_rows and _has_too_few_rows(fit)):
        warn_caller(_rank_message(fit, schema, where), RankWarning)
    if not fit.is_accurate():
        warn_caller(_accuracy_message(fit, where), AccuracyWarning)


def warn_of_inaccurate_leave_one_out() -> None:
    warn_caller(
        "X is so ill-conditioned that its leave-one-out errors may have few correct digits. "
        "Bring its columns and weights to similar sizes, or raise the penalty",
        AccuracyWarning,
    )


def warn_of_inaccurate_path(error: float | None) -> None:
    if error is not None:
        warn_caller(
            f"X is so ill-conditioned that at some alpha the coefficients may have only "
            f"{_digits(error)} correct digits. Remove nearly dependent columns, or raise it",
            AccuracyWarning,
        )


def _digits(error: float) -> int:
    return int(np.clip(-np.log10(np.nan_to_num(error, nan=1) + 1e-15), 0, 15))


def _rank_message(fit: _plumbfit.Fit, schema: Schema, where: str) -> str:
    *slopes, intercept = fit.identified
    if fit.omits_dependent:
        omitted = [repr(term) for term, own in zip(schema.terms, slopes, strict=True) if not own]
        others = "the fixed effects or on " if fit.absorbed_parameters else ""
        return f"terms that depend on {others}those before them were omitted: {listed(omitted, 8)}."
    numbers: list[str] = []
    categories: list[str] = []
    for group in schema.term_groups:
        if not all(slopes[group.positions.start : group.positions.stop]):
            (categories if group.has_levels else numbers).append(repr(group.name))
    names = [listed(numbers, 8)] if numbers else []
    names += [] if intercept or not fit.has_intercept else ["the intercept"]
    names += [f"levels of {listed(categories, 3)}"] if categories else []
    cause = f"only {fit.rows} rows" if _has_too_few_rows(fit) else "linearly dependent columns"
    bound = "at most " if fit.has_bound_as_rank else ""
    return (
        f"X has {cause}{where} (rank {bound}{fit.rank} of {fit.features}), so the data does "
        f"not determine the coefficients of {', '.join(names)}."
    )


def _accuracy_message(fit: _plumbfit.Fit, where: str) -> str:
    consequence = f"the coefficients may have only {_digits(fit.error)} correct digits"
    if fit.error <= fit.promised_error:
        consequence = "the coefficients are right, but standard errors may have few correct digits"
    if fit.error <= fit.promised_error and fit.hides_residuals:
        return (
            f"the fit{where} is so nearly perfect that its moments cannot show the residuals, and "
            f"{consequence}. Use fit, or chunks with more rows than columns"
        )
    if fit.continues_fit:
        return (
            f"these rows build on the float64 sums of an earlier fit, and {consequence}{where}. "
            "Use partial_fit from the first chunk on, or fit all the rows at once"
        )
    advice = "Remove nearly dependent columns, or add a ridge penalty"
    if fit.absorbed_parameters:
        advice = "Remove nearly dependent columns, or weights that are many orders apart"
    if fit.solver == "lasso":
        advice = "Remove nearly dependent columns, or raise alpha"
    if fit.solver == "dual":
        advice = "With this many columns, bring them to similar units first"
    return f"X is so ill-conditioned{where} that {consequence}. {advice}"
