"""Asking the core for a fit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _plumbfit
from .._inputs.dataset import Dataset
from .._inputs.parameters import check_choice
from .._inputs.timeline import Timeline

_NO_TIME = Timeline()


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


def solve(
    data: Dataset, objective: Objective, cov_type: str = "classical", timeline: Timeline = _NO_TIME
) -> _plumbfit.Fit:
    with data.explained():
        return _plumbfit.fit(
            data.x,
            data.targets,
            data.weights,
            cov_type=cov_type,
            clusters=data.clusters,
            **objective._asdict(),
            **timeline._asdict(),
        )
