"""Exact cross-validation. The core fits and scores the folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _plumbfit
from .._inference.warnings import warn_if_unreliable, warn_of_inaccurate_leave_one_out
from .._inputs.conversion.alignment import check_aligned
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import Dataset, prepare
from .._inputs.parameters import check_number
from .._inputs.terms.schema import warn_of_unseen
from .folds import RidgeFolds
from .splits import check_groups, is_leave_one_out, make_splits, split_by


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The error on each fold's test rows, averaged over the targets.

    Attributes
    ----------
    mse, r2 : arrays of shape (folds,)
        R² is NaN for a fold of a single row.

    Examples
    --------
    >>> from plumbfit import cross_validate
    >>> result = cross_validate([0, 1, 2, 3], [1, 3, 4, 8], cv=2)
    >>> round(result.mean_mse, 6)
    9.0
    """

    mse: Array
    r2: Array

    @property
    def mean_mse(self) -> float:
        """The mean over the folds that have a test row."""
        return float(np.nanmean(self.mse))


def fold_errors(folds: RidgeFolds, cv: Any) -> tuple[Array, Array]:
    """The MSE and R² by fold, alpha and target."""
    squares, spreads = folds.errors(make_splits(cv, folds.data.rows))
    with np.errstate(all="ignore"):
        return squares, np.where(spreads == 0, squares == 0, 1 - squares / spreads)


def _leave_one_out(folds: RidgeFolds) -> tuple[Array, Array]:
    data, [alpha] = folds.data, folds.alphas
    with data.explained():
        errors = _plumbfit.leave_one_out_errors(
            data.x, data.targets, data.weights, intercept=folds.intercept, alpha=alpha
        )
    if not errors.is_accurate:
        warn_of_inaccurate_leave_one_out()
    folds.unreliable_fit = errors.fit, data.schema
    squares = errors.squares[:, None]
    if not folds.rows_learn_alike:
        squares = folds.row_errors(squares)
    return squares, np.full((data.rows, 1, 1), np.nan)


def validate(
    data: Dataset, cv: Any, intercept: bool = True, alpha: float = 0.0
) -> tuple[CrossValidation, RidgeFolds]:
    folds = RidgeFolds(data, intercept, [alpha])
    mse, r2 = _leave_one_out(folds) if is_leave_one_out(cv) else fold_errors(folds, cv)
    return CrossValidation(mse.mean(axis=(1, 2)), r2.mean(axis=(1, 2))), folds


def cross_validate(
    X: Any,
    y: Any,
    cv: Any = 5,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    fit_intercept: bool = True,
    alpha: float = 0.0,
    missing: str = "raise",
) -> CrossValidation:
    """The test error of least squares, or of ridge, on each fold.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n, p)
    y : array, series or frame of shape (n,) or (n, targets)
    cv : int, "loo", splitter or list of splits
        A number of unshuffled folds, leave-one-out, a scikit-learn splitter, or (train, test) pairs
        of row numbers.
    sample_weight : array of shape (n,), optional
        They apply to the fits and the errors alike.
    groups : array of shape (n,), optional
        Passed to the splitter.
    fit_intercept : bool
    alpha : float
        The ridge penalty.
    missing : {"raise", "drop", "mean"}
        As in `LinearRegression`. Each fold learns its means, like its levels, from its training
        rows alone.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> from plumbfit import cross_validate
    >>> result = cross_validate([0, 1, 2, 3], [1, 3, 4, 8], cv=2)
    >>> result.mse
    array([17.,  1.])
    """
    check_number("alpha", alpha)
    check_aligned(X=X, y=y, sample_weight=sample_weight, groups=groups)
    data = prepare(
        X,
        y,
        sample_weight,
        missing=missing,
        intercept=fit_intercept,
        penalised=alpha > 0,
        allow_1d=True,
    )
    data, unit = data.with_unit_targets()
    check_groups(cv, groups)
    result, folds = validate(data, split_by(cv, X, y, groups=groups), bool(fit_intercept), alpha)
    if folds.unreliable_fit is not None:
        warn_if_unreliable(*folds.unreliable_fit, " in a training fold")
    if folds.unseen:
        warn_of_unseen(folds.unseen, missing, "a training fold")
    with np.errstate(over="ignore"):
        return CrossValidation(result.mse * unit * unit, result.r2)
