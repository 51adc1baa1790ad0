"""The remarks below a summary: which tests are missing and why, and how to read the rest."""

import numpy as np

from .. import _plumbfit
from .._fit_info import FitInfo
from .._wording import listed, printable
from .results import chi_square_test_of, f_test_of

_WEAK_F = 10  # Staiger and Stock's (1997) rule of thumb.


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
    absorbed = len(info.absorption.absorbed_terms) if info.absorption else 0
    notes = {
        "Terms with no standard error are dependent: the data does not determine them.": (
            fit.rank < fit.features and not fit.omits_dependent
        ),
        "Omitted terms are linear combinations of those before them.": (
            fit.omits_dependent and fit.rank + absorbed < fit.features
        ),
        "The fit is weighted: the residual SD is that of a row of weight 1.": info.weighted,
        "The coefficients are constrained, so the usual tests do not apply.": constrained,
        "With no intercept, R² and F compare the fit with 0, not with the mean.": (
            not (fit.spans_constant or info.absorption)
        ),
        "Missing values were filled with means, which the errors do not allow for.": (
            info.missing == "mean"
        ),
    }
    baselines = info.schema.baselines
    levels = ", ".join(c.level_name(c.levels[0]) for c in baselines)
    notes[f"Baselines: {printable(levels)}."] = bool(baselines)
    remarks = [note for note, applies in notes.items() if applies]
    return [*_effect_notes(info), *_instrument_notes(info), *remarks]


def _effect_notes(info: FitInfo) -> list[str]:
    if not (absorption := info.absorption):
        return []
    sizes = [f"{effect.name} ({len(effect.values)} levels)" for effect in absorption.effects]
    notes = [f"Fixed effects: {printable(listed(sizes))}."]
    if info.cov_type == "HAC":
        name = printable(absorption.effects[0].name)
        notes.append(f"Newey-West errors are taken within each level of {name}.")
    if absorption.absorbed_terms:
        names = printable(listed(absorption.absorbed_terms))
        notes.append(f"Absorbed by the fixed effects, and so with no estimate: {names}.")
    return notes


def _instrument_notes(info: FitInfo) -> list[str]:
    if not (stages := info.stages):
        return []
    notes = [f"Instruments: {printable(listed(stages.instruments))}."]
    endogenous = info.schema.terms[-len(stages.strength) :]
    flags = stages.first.identified[-1 - len(stages.instruments) : -1]
    if idle := [name for name, flag in zip(stages.instruments, flags, strict=True) if not flag]:
        notes.append(f"Omitted, as they add nothing to the others: {printable(listed(idle))}.")
    for target, term in enumerate(map(printable, endogenous)):
        strength = stages.strength[target]
        if np.isnan(strength.f):
            notes.append(f"First stage of {term}. {why_no_test(stages.first, info, target)}")
            continue
        notes.append(f"First stage of {term}: partial {f_test_of(strength)}.")
        if strength.f < _WEAK_F:
            notes.append(
                f"The instruments are weak for {term}, with a partial F below {_WEAK_F}: its "
                "estimate may be biased, and its interval too narrow."
            )
    if stages.overidentification.df_num:
        name = "Sargan" if info.cov_type == "classical" else "Hansen"
        test = chi_square_test_of(stages.overidentification)
        notes.append(f"Over-identification ({name}): {test}.")
    if stages.endogeneity.df_num:
        notes.append(f"Endogeneity (Wu-Hausman): {f_test_of(stages.endogeneity)}.")
    return notes
