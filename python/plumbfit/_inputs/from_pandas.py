"""Reading pandas objects. `frames.Reader` says what each function does."""

from typing import Any

import numpy as np
import pandas as pd

from .arrays import Array
from .columns import Numbers, Text, from_labels, from_rounded, from_times, not_usable
from .exact import may_hold_rounded_integers
from .frames import reader_for
from .labels import Labels, number_array, number_objects

# pandas takes as long to hand out one column as to copy this many values of it.
_FEW_ROWS = 8192


def native(values: Any) -> Any:
    if isinstance(values, pd.DataFrame | pd.Series):
        return values
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(list(values) if isinstance(values, pd.MultiIndex) else values)
    return None


def names(values: Any) -> list[Any] | None:
    if not isinstance(values, pd.DataFrame):
        return None
    index = values.columns
    if isinstance(index.dtype, pd.StringDtype) and index.dtype.storage == "pyarrow":
        import pyarrow

        # Several times as fast as `tolist`, which goes through NumPy.
        if not (strings := pyarrow.array(index.array)).null_count:
            return strings.to_pylist()
    return index.tolist()


def select(frame: Any, positions: list[int]) -> Any:
    return frame.iloc[:, positions]


def series_of(frame: Any) -> list[Any]:
    return [series for _, series in frame.items()]


def as_matrix(frame: Any, fitting: bool) -> Array | None:
    dtypes = set(frame.dtypes.tolist())
    if not dtypes or not all(
        isinstance(d, np.dtype) and d.kind in "fiub" and d.itemsize <= 8 for d in dtypes
    ):
        return None
    few_rows = len(frame) <= _FEW_ROWS
    if len(dtypes) == 1:
        if few_rows:
            return frame.to_numpy()
        # pandas gives a view if the columns lie in one block, which its first row tells.
        first = frame.iloc[:1]
        return frame.to_numpy() if np.shares_memory(first.to_numpy(), first.to_numpy()) else None
    # A fit must know which columns were rounded to float32, so it merges those with no others.
    if not few_rows or (fitting and any(d.kind == "f" and d.itemsize < 8 for d in dtypes)):
        return None
    matrix = frame.to_numpy(np.float64)
    has_long_integers = any(d.kind != "f" and d.itemsize == 8 for d in dtypes)
    return None if has_long_integers and may_hold_rounded_integers(matrix) else matrix


def _arrow_column(series: Any) -> Any:
    """The Arrow data behind a series, or None."""
    if not isinstance(array := series.array, pd.arrays.ArrowExtensionArray):
        return None
    import pyarrow

    return reader_for("pyarrow").native(pyarrow.array(array))


def read(series: Any, name: Any) -> Numbers | Text:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        if dtype.kind in "fiub":
            values = series.to_numpy()
            return Numbers([values if dtype.itemsize <= 8 else values.astype(np.float64)])
        if dtype.kind in "Mm":
            return from_times(series.to_numpy())
        if dtype.kind == "c":
            raise not_usable(name, dtype)
    elif (column := _arrow_column(series)) is not None:
        return reader_for("pyarrow").read(column, name)
    elif isinstance(dtype, pd.SparseDtype):
        if dtype.subtype.kind in "iub" and (gaps := np.asarray(series.isna())).any():
            values = np.zeros(len(series), dtype.subtype)
            values[~gaps] = series.array.sp_values
            return from_rounded(np.where(gaps, np.nan, values), lambda: values)
        return read(series.sparse.to_dense(), name)
    elif isinstance(dtype, pd.PeriodDtype):
        return read(series.dt.start_time, name)
    elif isinstance(dtype, pd.DatetimeTZDtype):
        return from_times(series.dt.tz_convert(None).to_numpy(), zoned=True)
    elif dtype.kind in "fiub" and hasattr(dtype, "numpy_dtype"):
        return _read_nullable(series.array)
    return from_labels(number(series, name), name)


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
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Labels(np.asarray(dtype.categories), series.array.codes, declared=True, ordered=True)
    if (column := _arrow_column(series)) is not None:
        return reader_for("pyarrow").number(column, name)
    if isinstance(dtype, pd.PeriodDtype):
        return number(series.dt.start_time, name)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return number_array(series.to_numpy(), name)
    if isinstance(dtype, np.dtype | pd.StringDtype):
        try:
            return number_objects(np.asarray(series.array), _factorized)
        except TypeError as error:
            raise ValueError(f"column {name!r} holds neither numbers nor labels: {error}") from None
    codes, values = series.factorize()
    return Labels(np.asarray(values), codes)
