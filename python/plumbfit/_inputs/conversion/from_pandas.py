"""Reading pandas objects. `frames.Reader` says what each function does."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Array
from .columns import Numbers, Text, from_labels, from_rounded, from_times, not_usable
from .exact import may_hold_rounded_integers
from .labels import Labels, number_array, number_objects

# pandas takes as long to hand out one column as to copy this many values of it.
_FEW_ROWS = 8192


def native(values: Any) -> Any:
    if isinstance(values, (pd.DataFrame, pd.Series)):
        return values
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(list(values) if isinstance(values, pd.MultiIndex) else values)
    return None


def names(values: Any) -> list[Any] | None:
    if not isinstance(values, pd.DataFrame):
        return None
    index = values.columns
    # Several times as fast as `tolist`, which goes through NumPy.
    if isinstance(index.dtype, pd.StringDtype):
        strings = _arrow_column(index.array)
        if strings is not None and not strings.null_count:
            return strings.to_pylist()
    return index.tolist()


def select(frame: Any, positions: list[int]) -> Any:
    return frame.iloc[:, positions]


def _array_of(column: Any) -> Any:
    """The NumPy or extension array of a column, which is a series or already its array."""
    values = column.array if isinstance(column, pd.Series) else column
    plain = isinstance(values, pd.arrays.NumpyExtensionArray) and isinstance(column.dtype, np.dtype)
    return np.asarray(values) if plain else values


def _stored_blocks(frame: Any) -> list[tuple[Array, Any]]:
    # These attributes are private, but a series for each column costs more than a small fit.
    return [(block.mgr_locs.as_array, block.values) for block in frame._mgr.blocks]


def _blocks(frame: Any) -> list[tuple[Array, Any]]:
    """Positions of columns, with an array that is the one column or has a row for each."""
    try:
        return _stored_blocks(frame)
    except AttributeError:
        return [(np.array([j]), _array_of(series)) for j, (_, series) in enumerate(frame.items())]


def series_of(frame: Any) -> list[Any]:
    columns = [None] * len(frame.columns)
    for positions, values in _blocks(frame):
        for row, position in enumerate(positions.tolist()):
            columns[position] = values[row] if values.ndim == 2 else values
    return columns


def as_matrix(frame: Any, fitting: bool) -> Array | None:
    blocks = _blocks(frame)
    dtypes, width = set(), 0
    for positions, values in blocks:
        dtype = values.dtype
        if not (isinstance(dtype, np.dtype) and dtype.kind in "fiub" and dtype.itemsize <= 8):
            return None
        dtypes.add(dtype)
        width += len(positions)
    if not dtypes:
        return None
    rows = values.shape[-1]
    if len(dtypes) == 1:
        if rows <= _FEW_ROWS:
            return frame.to_numpy()
        # pandas gives a view if the columns lie in one block, which its first row tells.
        first = frame.iloc[:1]
        return frame.to_numpy() if np.shares_memory(first.to_numpy(), first.to_numpy()) else None
    # A fit must know which columns were rounded to float32, so it merges those with no others.
    if rows > _FEW_ROWS or (fitting and any(d.kind == "f" and d.itemsize < 8 for d in dtypes)):
        return None
    columns = np.empty((width, rows))
    for positions, values in blocks:
        if values.dtype.kind != "f" and values.itemsize == 8 and may_hold_rounded_integers(values):
            return None
        columns[positions] = values
    return columns.T


@functools.cache
def _arrow_reader() -> Any:
    # pandas works without PyArrow, so that is imported only for a column that it backs.
    from . import from_arrow

    return from_arrow


def _arrow_column(array: Any) -> Any:
    """The Arrow data behind an array, or None."""
    if not isinstance(array, pd.arrays.ArrowExtensionArray):
        return None
    return _arrow_reader().native(array.__arrow_array__())


def read(series: Any, name: Any) -> Numbers | Text:
    array = _array_of(series)
    dtype = array.dtype
    if isinstance(dtype, np.dtype):
        if dtype.kind in "fiub":
            return Numbers([array if dtype.itemsize <= 8 else array.astype(np.float64)])
        if dtype.kind in "Mm":
            return from_times(np.asarray(array))
        if dtype.kind == "c":
            raise not_usable(name, dtype)
    elif (column := _arrow_column(array)) is not None:
        return _arrow_reader().read(column, name)
    elif isinstance(dtype, pd.SparseDtype):
        if dtype.subtype.kind in "iub" and (gaps := np.asarray(array.isna())).any():
            values = np.zeros(len(array), dtype.subtype)
            values[~gaps] = array.sp_values
            return from_rounded(np.where(gaps, np.nan, values), lambda: values)
        return read(pd.Series(array).sparse.to_dense(), name)
    elif isinstance(dtype, pd.PeriodDtype):
        return read(array.start_time, name)
    elif isinstance(dtype, pd.DatetimeTZDtype):
        return from_times(np.asarray(array.tz_convert(None)), zoned=True)
    elif dtype.kind in "fiub" and hasattr(dtype, "numpy_dtype"):
        return _read_nullable(array)
    return from_labels(number(array, name), name)


def _read_nullable(array: Any) -> Numbers:
    dtype = array.dtype.numpy_dtype
    if not array.isna().any():
        return Numbers([array.to_numpy(dtype)])
    if dtype.kind == "f":
        return Numbers([array.to_numpy(dtype, na_value=np.nan)])
    high = array.to_numpy(float, na_value=np.nan)
    return from_rounded(high, lambda: array.to_numpy(dtype, na_value=0))


def _factorized(objects: Array) -> Labels:
    codes, values = pd.factorize(objects)
    return Labels(values, codes)


def number(series: Any, name: Any) -> Labels:
    array = _array_of(series)
    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Labels(np.asarray(dtype.categories), array.codes, declared=True, ordered=True)
    if (column := _arrow_column(array)) is not None:
        return _arrow_reader().number(column, name)
    if isinstance(dtype, pd.PeriodDtype):
        return number(array.start_time, name)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return number_array(np.asarray(array), name)
    if isinstance(dtype, np.dtype | pd.StringDtype):
        try:
            return number_objects(np.asarray(array), _factorized)
        except TypeError as error:
            raise ValueError(f"column {name!r} holds neither numbers nor labels: {error}") from None
    codes, values = pd.Series(array).factorize()
    return Labels(np.asarray(values), codes)
