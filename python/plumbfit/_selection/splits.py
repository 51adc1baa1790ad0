"""The `cv` argument as training and test rows."""

import numbers
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from .._inputs.conversion.arrays import Array
from .._inputs.dataset import Dataset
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


def make_splits(cv: Any, data: Dataset, groups: Any) -> Iterator[Split]:
    if isinstance(cv, numbers.Number):
        yield from ((None, span) for span in _kfold_spans(cv, data.rows))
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
