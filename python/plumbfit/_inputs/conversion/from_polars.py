"""Reading Polars objects. `frames.Reader` says what each function does."""

from typing import Any

import numpy as np
import polars as pl

from .arrays import Array
from .columns import SHORT_CHUNK, Numbers, Text, from_labels, from_rounded, from_times, not_usable
from .labels import (
    Labels,
    combined,
    number_array,
    number_bytes,
    number_list,
    object_array,
    without_gaps,
)

_INTEGERS = {pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64}
_PLAIN = {pl.Float32, pl.Float64, pl.Boolean, *_INTEGERS}
_TEXT = {pl.String, pl.Categorical, pl.Enum}
_TIMES = {pl.Date, pl.Datetime, pl.Duration}

# Up to this many rows, text is numbered faster in Python than through Polars' threads.
_FEW_ROWS = 1024


def native(values: Any) -> Any:
    return values if isinstance(values, pl.DataFrame | pl.Series) else None


def names(values: Any) -> list[Any] | None:
    return values.columns if isinstance(values, pl.DataFrame) else None


def select(frame: Any, positions: list[int]) -> Any:
    return pl.DataFrame([frame.to_series(position) for position in positions])


def series_of(frame: Any) -> list[Any]:
    return frame.get_columns()


def as_matrix(frame: Any, fitting: bool) -> Array | None:
    return None  # Views of the columns cost less than any copy.


def _exact(series: Any) -> Array:
    """Integers or decimals with 0 for a gap, as objects only if NumPy has no dtype for them."""
    if series.dtype.is_integer():
        narrow = series if type(series.dtype) in _INTEGERS else series.cast(pl.Int64, strict=False)
        if narrow.null_count() == series.null_count():
            return narrow.fill_null(0).to_numpy()
    return object_array(series.to_list())


def read(series: Any, name: Any) -> Numbers | Text:
    dtype = series.dtype
    if type(dtype) in _PLAIN and not series.null_count():
        if 1 < series.n_chunks() <= len(series) // SHORT_CHUNK:
            return Numbers([chunk.to_numpy() for chunk in series.get_chunks()])
        return Numbers([series.to_numpy()])
    if type(dtype) in _TEXT:
        return from_labels(number(series, name), name)
    if dtype.is_float():
        return Numbers([series.to_numpy()])
    if dtype.is_numeric() or dtype == pl.Boolean:
        return from_rounded(series.cast(pl.Float64).to_numpy(), lambda: _exact(series))
    if type(dtype) in _TIMES:
        return from_times(series.to_numpy(), bool(getattr(dtype, "time_zone", None)))
    if dtype.is_nested() or dtype in (pl.Time, pl.Binary):
        raise not_usable(name, dtype)
    return from_labels(number(series, name), name)


def _number_text(series: Any) -> Labels:
    """Polars hashes text ten times as fast as it finds the distinct values, so number the hashes,
    and then make sure that no two labels share one."""
    if len(series) > _FEW_ROWS:
        codes, first_rows = number_bytes(series.to_frame().hash_rows().to_numpy())
        distinct = series[first_rows]
        if distinct[codes.view(np.uint32)].equals(series):
            return without_gaps(Labels(object_array(distinct.to_list()), codes))
    return number_list(series.to_list())


def number(series: Any, name: Any) -> Labels:
    dtype = type(series.dtype)
    if dtype is pl.Enum:
        codes = series.to_physical()
        codes = codes.cast(pl.Int32).fill_null(-1) if codes.null_count() else codes
        levels = object_array(series.dtype.categories.to_list())
        return Labels(levels, codes.to_numpy().astype(np.int32), declared=True, ordered=True)
    if dtype in _TEXT:
        return _number_text(series)._replace(declared=dtype is pl.Categorical)
    if dtype is pl.Struct:
        return combined([number(field, name) for field in series.struct.unnest()])
    if zone := getattr(series.dtype, "time_zone", None):
        found = number_array(series.to_numpy(), name).sorted()
        times = pl.Series(found.values).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        return found._replace(values=object_array(times.to_list()))
    if dtype in (pl.Datetime, pl.Duration) or (dtype in _PLAIN and not series.null_count()):
        return number_array(series.to_numpy(), name)
    return number_array(series.to_list(), name)
