"""The `cv` argument as training and test rows."""

import numbers
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from .._inputs.conversion.arrays import Array
from .._inputs.parameters import check_number

# The training rows, or None for all that are not tested; and the test rows, as a list or a span.
Split = tuple[Array | None, Array | tuple[int, int]]


def is_leave_one_out(cv: Any) -> bool:
    return cv == "loo" if isinstance(cv, str) else type(cv).__name__ == "LeaveOneOut"


def check_groups(cv: Any, groups: Any) -> None:
    if groups is not None and (is_leave_one_out(cv) or not hasattr(cv, "split")):
        raise ValueError("groups needs a splitter that uses them, such as GroupKFold, as cv")


def _kfold_spans(folds: Any, rows: int) -> list[tuple[int, int]]:
    """The test rows of scikit-learn's unshuffled KFold."""
    check_number("cv", folds, least=2, whole=True)
    if folds > rows:
        raise ValueError(f"cv={folds} asks for more folds than there are rows (n_samples={rows})")
    return list(pairwise(k * (rows // folds) + min(k, rows % folds) for k in range(folds + 1)))


def listed_rows(rows: Array | tuple[int, int]) -> Array:
    return np.arange(*rows, dtype=np.uintp) if isinstance(rows, tuple) else rows


def split_by(cv: Any, X: Any, y: Any, **params: Any) -> Any:
    """A splitter's splits of the user's own X and y. Anything else stays as it is."""
    if isinstance(cv, str) or not hasattr(cv, "split") or is_leave_one_out(cv):
        return cv
    return cv.split(X, y, **{name: own for name, own in params.items() if own is not None})


def make_splits(cv: Any, rows: int) -> list[Split]:
    """`cv` is a number of folds, or pairs of training and test rows."""
    if isinstance(cv, numbers.Number):
        return [(None, span) for span in _kfold_spans(cv, rows)]
    if isinstance(cv, str) or not isinstance(cv, Iterable):
        raise ValueError(f'cv must be a number of folds, "loo", a splitter or splits, not {cv!r}')
    if not (splits := [_checked(split, rows) for split in cv]):
        raise ValueError("cv gave no splits")
    return splits


def _checked(split: Any, rows: int) -> Split:
    train, test = (np.flatnonzero(r) if r.dtype == bool else r for r in map(np.asarray, split))
    for part in (train, test):
        if not part.size:
            raise ValueError("a split has no training rows, or no test rows")
        if part.dtype.kind not in "iu" or not 0 <= part.min() <= part.max() < rows:
            raise ValueError(f"each part of a split must be row numbers below {rows}")
    # Training rows that are the rest are not kept: their moments may follow from the tests'.
    unused = np.ones(rows, bool)
    unused[train] = unused[test] = False
    is_rest = len(train) + len(test) == rows and not unused.any()
    return None if is_rest else train.astype(np.uintp), test.astype(np.uintp)
