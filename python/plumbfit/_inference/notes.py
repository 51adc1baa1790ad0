"""The remarks below a summary: which tests are missing and why, and how to read the rest."""

import numpy as np

from .. import _plumbfit
from .._fit_info import FitInfo
from .._wording import listed, printable


def _why_no_test_at_all(fit: _plumbfit.Fit, is_perfect: bool) -> str:
    if not fit.residual_freedom:
        return "No test is possible: there are as many parameters as rows."
    if is_perfect:
        return "No test is possible: the fit is perfect, with residuals of 0 or only rounding."
    return ""


def _too_few(info: FitInfo) -> str:
    return f"too few {'clusters' if info.n_clusters else 'rows with a residual'} bear on"


def why_no_test(fit: _plumbfit.Fit, info: FitInfo, target: int) -> str:
    """Why a Wald test has no F."""
    blanket = _why_no_test_at_all(fit, fit.statistics()[target].is_perfect)
    return blanket or f"No test is possible: the covariance is singular, as {_too_few(info)} it."


def missing_test_notes(
    fit: _plumbfit.Fit, info: FitInfo, terms: list[str], f: float, is_perfect: bool
) -> list[str]:
    """Why one target lacks tests. `terms` are those that are identified but have no error."""
    if not fit.has_covariance:
        return []
    if blanket := _why_no_test_at_all(fit, is_perfect):
        return [blanket]
    cause = _too_few(info)
    notes = []
    if terms:
        names = printable(listed(terms))
        notes.append(
            f"No test of {names}: the variance is 0, negative or only rounding, as {cause} "
            f"{'it' if len(terms) == 1 else 'them'}."
        )
    if np.isnan(f) and fit.model_freedom:
        notes.append(f"No test by F: the slopes' covariance is singular, as {cause} them.")
    return notes


def general_notes(fit: _plumbfit.Fit, info: FitInfo) -> list[str]:
    constrained = fit.solver in ("active set", "unrecorded")
    notes = {
        "Terms with no standard error are dependent: the data does not determine them.": (
            fit.rank < fit.features and not fit.omits_dependent
        ),
        "Omitted terms are linear combinations of those before them.": fit.omits_dependent,
        "The fit is weighted: the residual SD is that of a row of weight 1.": info.weighted,
        "The coefficients are constrained, so the usual tests do not apply.": constrained,
        "With no intercept, R² and F compare the fit with 0, not with the mean.": (
            not fit.spans_constant
        ),
        "Missing values were filled with means, which the errors do not allow for.": (
            info.missing == "mean"
        ),
    }
    baselines = info.schema.baselines
    levels = ", ".join(c.level_name(c.levels[0]) for c in baselines)
    notes[f"Baselines: {printable(levels)}."] = bool(baselines)
    return [note for note, applies in notes.items() if applies]
