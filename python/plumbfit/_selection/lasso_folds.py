"""Asking the core for the lasso's paths, and for their errors on folds."""

import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import _plumbfit
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import Dataset
from .._inputs.parameters import check_number, checked_penalties
from .folds import Folds
from .splits import Split, listed_rows


class Grid(NamedTuple):
    """So many alphas, from the least that leaves every coefficient 0 down to a share of that."""

    size: int
    least_share: float


def check_l1_ratio(value: Any) -> None:
    check_number("l1_ratio", value)
    if value > 1:
        raise ValueError(f"l1_ratio must be from 0 to 1, not {value!r}")


def read_alphas(alphas: Any, eps: Any, n_ratios: int = 1) -> Grid | list[float]:
    """A grid, or the given values from the largest down, once for each ratio."""
    check_number("eps", eps, above=True)
    alphas = 100 if alphas is None else alphas
    if isinstance(alphas, numbers.Integral):
        check_number("alphas", alphas, least=1, whole=True)
        return Grid(min(int(alphas), 2**40), float(eps))
    return sorted(checked_penalties(alphas, "alphas", above=False), reverse=True) * n_ratios


class Penalties(NamedTuple):
    alphas: Grid | Sequence[float]  # Values are for each ratio in turn.
    intercept: bool
    positive: bool
    l1_ratios: Sequence[float]

    def solve(
        self, data: Dataset, splits: Sequence[Split] = (), folds_only: bool = False
    ) -> _plumbfit.LassoPaths:
        has_levels = any(column.levels for column in data.schema.columns)
        advice = "Or raise alpha or eps, so that fewer coefficients are not 0"
        with data.explained(saving_memory="" if has_levels else advice):
            return _plumbfit.lasso_paths(
                *(data.x, data.targets, data.weights, splits),
                folds_only=folds_only,
                **self._asdict(),
            )


class LassoFolds(Folds):
    """The paths of all the rows, and their root mean squared errors on folds."""

    def __init__(self, data: Dataset, penalties: Penalties) -> None:
        super().__init__(data, penalties.intercept, penalised=True)
        self.penalties = penalties
        self.excess_error: float | None = None

    def validate(self, splits: Sequence[Split]) -> tuple[_plumbfit.LassoPaths, Array]:
        """The errors are by fold, and then by ratio and alpha. A fold with no test row has NaN."""
        own = np.array([self.learns_anew(split) for split in splits])
        shared = [split for split, is_own in zip(splits, own, strict=True) if not is_own]
        paths = self.penalties.solve(self.data, shared)
        self.excess_error, alphas = paths.excess_error, paths.alphas
        errors = np.full((len(splits), len(alphas)), np.nan)
        errors[~own] = paths.test_errors.reshape(-1, len(alphas))
        penalties = self.penalties._replace(alphas=alphas.tolist())
        for k in np.flatnonzero(own).tolist():
            if fold := self.recoded(splits[k]):
                found = penalties.solve(_without_unused_rows(*fold), [fold[1]], folds_only=True)
                errors[k] = found.test_errors
                self.excess_error = self.excess_error or found.excess_error
        return paths, errors


def _without_unused_rows(data: Dataset, split: Split) -> Dataset:
    """Rows that a fold has set aside may have no values in its coding."""
    if split[0] is None:
        return data
    used = np.zeros(data.rows, bool)
    used[split[0]] = used[listed_rows(split[1])] = True
    return replace(data, weights=used if data.weights is None else used * data.weights)
