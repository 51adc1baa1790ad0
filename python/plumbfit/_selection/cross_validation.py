"""Exact cross-validation. The splits are made here, and the core fits and scores them."""

import numbers
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .. import _plumbfit
from .._estimators.solving import check_number, warn_if_doubtful, warn_of_left_out_errors
from .._inputs.conversion.alignment import check_aligned
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import Dataset, prepare
from .._inputs.terms.schema import warn_of_unseen
from .folds import Folds, Split


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The error on each fold's test rows, averaged over targets. R² is NaN for a single row."""

    mse: Array
    r2: Array

    @property
    def mean_mse(self) -> float:
        """The mean over the folds that have a test row."""
        return float(np.nanmean(self.mse))


def is_leave_one_out(cv: Any) -> bool:
    return cv == "loo" if isinstance(cv, str) else type(cv).__name__ == "LeaveOneOut"


def check_groups(cv: Any, groups: Any) -> None:
    if groups is not None and (is_leave_one_out(cv) or not hasattr(cv, "split")):
        raise ValueError("groups needs a splitter that uses them, such as GroupKFold, as cv")


def _spans(folds: Any, rows: int) -> list[tuple[int, int]]:
    """The test rows of scikit-learn's unshuffled KFold."""
    check_number("cv", folds, least=2, whole=True)
    if folds > rows:
        raise ValueError(f"cv={folds} asks for more folds than there are rows (n_samples={rows})")
    return list(pairwise(k * (rows // folds) + min(k, rows % folds) for k in range(folds + 1)))


def _splits(cv: Any, data: Dataset, groups: Any) -> Iterator[Split]:
    if isinstance(cv, numbers.Number):
        yield from ((None, span) for span in _spans(cv, data.rows))
        return
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(f'cv must be a number of folds, "loo", a splitter or splits, not {cv!r}')
    if hasattr(cv, "split"):
        cv = cv.split(np.empty((data.rows, 0)), data.y, groups)
    for split in cv:
        train, test = (np.flatnonzero(r) if r.dtype == bool else r for r in map(np.asarray, split))
        for rows in (train, test):
            if not rows.size:
                raise ValueError("a split has no training rows, or no test rows")
            if rows.dtype.kind not in "iu" or not 0 <= rows.min() <= rows.max() < data.rows:
                raise ValueError(f"each part of a split must be row numbers below {data.rows}")
        # Training rows that are the rest are not kept: their moments may follow from the tests'.
        unused = np.ones(data.rows, bool)
        unused[train] = unused[test] = False
        is_rest = len(train) + len(test) == data.rows and not unused.any()
        yield None if is_rest else train.astype(np.uintp), test.astype(np.uintp)


def fold_errors(folds: Folds, cv: Any, groups: Any) -> tuple[Array, Array]:
    """The MSE and R² by fold, alpha and target."""
    squares, spreads = folds.errors(list(_splits(cv, folds.data, groups)))
    with np.errstate(all="ignore"):
        return squares, np.where(spreads == 0, squares == 0, 1 - squares / spreads)


def _leave_one_out(folds: Folds) -> tuple[Array, Array]:
    data, [alpha] = folds.data, folds.alphas
    with data.explained():
        errors, whole, is_accurate = _plumbfit.leave_one_out_errors(
            data.x, data.targets, data.weights, folds.intercept, alpha
        )
    if not is_accurate:
        warn_of_left_out_errors()
    folds.doubtful = whole, data.schema
    squares = errors[:, None] if folds.rows_learn_alike else folds.row_errors(errors[:, None])
    return squares, np.full((data.rows, 1, 1), np.nan)


def validate(
    data: Dataset, cv: Any, groups: Any, intercept: bool = True, alpha: float = 0.0
) -> tuple[CrossValidation, Folds]:
    check_groups(cv, groups)
    folds = Folds(data, intercept, [alpha])
    mse, r2 = _leave_one_out(folds) if is_leave_one_out(cv) else fold_errors(folds, cv, groups)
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
    """The test error of least squares, or of ridge with `alpha`, on each fold.

    `cv` is a number of unshuffled folds, "loo" for leave-one-out, a scikit-learn splitter (which
    gets `groups`), or a list of (train, test) row numbers. Weights apply to fits and errors alike.
    Each fold learns its levels, and its means under `missing="mean"`, from its training rows.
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
    result, folds = validate(data, cv, groups, bool(fit_intercept), alpha)
    if folds.doubtful is not None:
        warn_if_doubtful(*folds.doubtful, " in a training fold")
    if folds.unseen:
        warn_of_unseen(folds.unseen, missing, "a training fold")
    with np.errstate(over="ignore"):
        return CrossValidation(result.mse * unit * unit, result.r2)
