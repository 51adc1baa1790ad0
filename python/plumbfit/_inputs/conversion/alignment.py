"""Rows are paired by position, so the pandas indexes of the arguments must agree."""

import sys
from itertools import combinations
from typing import Any

import numpy as np


def index_of(values: Any) -> Any:
    """The index of a pandas object, or None."""
    pandas = sys.modules.get("pandas")
    return (
        values.index if pandas and isinstance(values, (pandas.Series, pandas.DataFrame)) else None
    )


def _may_pair(first: Any, second: Any) -> bool:
    """Whether two indexes are equal, or one is the default and the other has its own labels."""
    if first is second or len(first) != len(second) or first.equals(second):
        return True
    fresh = sys.modules["pandas"].RangeIndex(len(first))
    own = [index for index in (first, second) if not index.equals(fresh)]
    return len(own) == 1 and not fresh.isin(own[0]).all()


def check_aligned(**arguments: Any) -> None:
    """Refuse pandas objects whose indexes disagree, since rows are paired by position."""
    indexes = [
        (name, index)
        for name, value in arguments.items()
        if value is not None
        and type(value) is not np.ndarray
        and (index := index_of(value)) is not None
    ]
    for (first_name, first), (name, index) in combinations(indexes, 2):
        if not _may_pair(first, index):
            pairs = enumerate(zip(first, index, strict=True))
            row, (ours, theirs) = next(((i, p) for i, p in pairs if p[0] != p[1]), (0, ("", "")))
            raise ValueError(
                f"{first_name} and {name} have different indexes: row {row} is {ours!r} in "
                f"{first_name} and {theirs!r} in {name}. Align them with .loc, or pass "
                f"{name}.to_numpy() to pair the rows by position"
            )
