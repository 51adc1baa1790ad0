"""Asking the core for a fit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _plumbfit
from .._inputs.dataset import Dataset
from .._inputs.parameters import check_choice
from .._inputs.timeline import Timeline


class Objective(NamedTuple):
    """What a fit minimises: the squared error, with these penalties and constraints."""

    intercept: bool = True
    alphas: Sequence[float] = (0.0,)  # One for all targets, or one for each.
    positive: bool = False
    omits_dependent: bool = False  # Otherwise dependent terms get the coefficients of least norm.

    @classmethod
    def checked(cls, fit_intercept: Any, positive: Any) -> "Objective":
        """The objective of an estimator's parameters, with no penalty."""
        check_choice("fit_intercept", fit_intercept, (True, False))
        check_choice("positive", positive, (True, False))
        return cls(intercept=bool(fit_intercept), positive=bool(positive))

    def fit(self, moments: _plumbfit.Moments) -> _plumbfit.Fit:
        return _plumbfit.fit_moments(
            moments, intercept=self.intercept, alphas=self.alphas, positive=self.positive
        )


def covariance_spec(cov_type: str, data: Dataset, timeline: Timeline) -> _plumbfit.CovarianceSpec:
    return _plumbfit.CovarianceSpec(cov_type, clusters=data.clusters, **timeline._asdict())


_CLASSICAL = _plumbfit.CovarianceSpec("classical", clusters=(), **Timeline()._asdict())


def solve(
    data: Dataset, objective: Objective, covariance: _plumbfit.CovarianceSpec = _CLASSICAL
) -> _plumbfit.Fit:
    with data.explained():
        return _plumbfit.fit(data.x, data.targets, data.weights, covariance, **objective._asdict())


def solve_structural(
    data: Dataset, intercept: bool, covariance: _plumbfit.CovarianceSpec
) -> _plumbfit.StructuralFit:
    """Least squares with the data's fixed effects and its schema's instruments."""
    endogenous, excluded = data.schema.instrument_counts
    with data.explained():
        return _plumbfit.fit_structural(
            *(data.x, data.targets, data.weights, covariance),
            intercept=intercept,
            effects=[factor.codes for factor in data.effects],
            endogenous=endogenous,
            excluded=excluded,
        )
