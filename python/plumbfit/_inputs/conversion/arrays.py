"""Single arguments as real NumPy arrays, with no copy where the core can read them as they are."""

import functools
import numbers
import sys
from itertools import combinations
from typing import Any

import numpy as np

from .exact import Array as Array
from .exact import low_parts, may_hold_rounded_integers, split_seconds

_FRAME_LIBRARIES = frozenset({"pandas", "polars", "pyarrow", "narwhals"})


@functools.lru_cache(maxsize=256)
def _library_of(kind: Any) -> str:
    libraries = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((library for library in libraries if library in _FRAME_LIBRARIES), "")


def frame_library(values: Any) -> str:
    """The frame library that an object comes from, or "". None is imported to find out."""
    kind: Any = type(values)
    return _library_of(kind)


def is_frame_like(values: Any) -> bool:
    """Whether this is a frame or a series."""
    return bool(frame_library(values))


def is_sparse(values: Any) -> bool:
    if type(values) is np.ndarray:
        return False  # SciPy's test goes through an abstract class, which is slow.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(values)


def is_dask(values: Any) -> bool:
    if not hasattr(type(values), "__dask_graph__"):
        return False
    # xarray has the method whether or not it is lazy. Dask's frames would build their graph.
    return type(values).__module__.startswith("dask") or values.__dask_graph__() is not None


def index_of(values: Any) -> Any:
    """The index of a pandas object, or None."""
    pandas = sys.modules.get("pandas")
    return (
        values.index if pandas and isinstance(values, (pandas.Series, pandas.DataFrame)) else None
    )


def as_array(values: Any, name: str) -> Array:
    """Anything but a frame as a plain or masked array, with nothing rounded."""
    if type(values) is np.ndarray or np.ma.is_masked(values):
        return values
    if is_sparse(values):
        raise TypeError(f"{name} cannot be sparse; pass {name}.toarray()")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    # One float in a list makes NumPy round the integers too.
    mixed = isinstance(values, list | tuple) and array.dtype == np.float64
    return np.array(values, object) if mixed and may_hold_rounded_integers(array) else array


def split_real(values: Array, name: str) -> tuple[Array, Array | None]:
    """A result of `as_array` as booleans, integers or floats, with NaN for a masked or null entry,
    and their low parts."""
    if type(values) is not np.ndarray:
        gaps = np.ma.getmaskarray(values)
        data, low = split_real(np.asarray(np.ma.getdata(values)), name)
        high = np.where(gaps, np.nan, data)
        if data.dtype.kind in "iu" and may_hold_rounded_integers(high):
            return high, low_parts(data, high)
        return high, None if low is None else np.where(gaps, 0, low)
    kind = values.dtype.kind
    if kind in "fiub":
        return values if values.dtype.itemsize <= 8 else values.astype(np.float64), None
    if kind in "Mm":
        return split_seconds(values)
    types = set(map(type, values.flat)) if kind == "O" else set()
    if kind == "c" or any(map(_is_complex, types)):
        raise ValueError(f"Complex data not supported: {name} must be real")
    if types & {np.datetime64, np.timedelta64}:
        raise ValueError(f"{name} holds times as objects; pass a frame, or an array of their dtype")
    if kind != "O":
        raise ValueError(f"{name} must hold numbers, but its dtype is {values.dtype}")
    if blank := {own for own in types if own.__name__ == "NAType"}:
        gaps = np.reshape([type(value) in blank for value in values.flat], values.shape)
        values = np.where(gaps, np.nan, values)
    try:
        high = values.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        category = TypeError if isinstance(error, TypeError) else ValueError
        raise category(f"{name} must hold numbers: {error}") from None
    return high, low_parts(values, high) if may_hold_rounded_integers(high) else None


def as_real(values: Any, name: str) -> Array:
    """A plain array of booleans, integers or floats. Masked and null entries become NaN."""
    if type(values) is np.ndarray:
        return split_real(values, name)[0]
    if is_frame_like(values):
        from .frames import Source, numbers_of, stacked

        source = Source.of(values, name)
        return stacked(source, numbers_of(source, name))
    return split_real(as_array(values, name), name)[0]


def _is_complex(kind: type) -> bool:
    return issubclass(kind, numbers.Complex) and not issubclass(kind, numbers.Real)


def as_targets(values: Any, name: str) -> Array:
    """An array of shape (n,) or (n, targets)."""
    array = as_real(values, name)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have 1 or 2 dimensions, but has shape {array.shape}")
    return array


def as_weights(values: Any, rows: int) -> Array | None:
    """A weight for each row. The core checks their values as it reads them."""
    if values is None:
        return None
    weights = as_real(values, "sample_weight")
    if weights.ndim == 0:
        return np.broadcast_to(weights, rows)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must have 1 dimension, but has shape {weights.shape}")
    if len(weights) != rows:
        raise ValueError(f"there are {rows} rows, but sample_weight has {len(weights)}")
    return weights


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
