"""Single arguments as real NumPy arrays, with no copy where the core can read them as they are."""

import functools
import numbers
import sys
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
    if values.ndim == 0 and dict in types:
        raise TypeError(f"{name} is a dict. Make it a frame, as with pandas.DataFrame({name})")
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


def _is_complex(kind: type) -> bool:
    return issubclass(kind, numbers.Complex) and not issubclass(kind, numbers.Real)
