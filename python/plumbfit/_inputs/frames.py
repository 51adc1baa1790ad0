"""The columns of pandas, Polars and PyArrow objects, read through narwhals."""

import datetime
import numbers
import sys
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from .arrays import Array, to_seconds
from .labels import number_array, object_array, recode, sort_labels

Kind = Literal["number", "time", "duration", "category"]

# Columns or chunks up to this long, and frames of up to this many values, cost less to copy than
# to hand over a piece at a time.
_SHORT_CHUNK, _SMALL_FRAME = 4096, 1 << 16
# By their names in Polars and Arrow.
_PLAIN_DTYPES = {
    name: np.dtype(np.float32 if name == "float" else name)
    for name in ["float", "double", "float32", "float64"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
}


@dataclass(frozen=True)
class Numbers:
    """A column of numbers, in the pieces in which the frame stores it."""

    pieces: list[Array]
    kind: Kind = "number"

    def whole(self) -> Array:
        return self.pieces[0] if len(self.pieces) == 1 else np.concatenate(self.pieces)

    def as_text(self) -> "Text":
        values, codes = sort_labels(*number_array(self.whole(), "X"))
        return Text([label_of(value) for value in values], codes, declared=True)


@dataclass(frozen=True)
class Text:
    """A column of labels. A code of -1 is a missing value."""

    labels: list[str]
    codes: Array
    declared: bool  # The dtype says that it is categorical.
    kind: Kind = "category"


def wrap(values: Any, name: str) -> Any:
    """The narwhals frame or series for a native one."""
    pandas, pyarrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if pyarrow and isinstance(values, pyarrow.Array):
        values = pyarrow.chunked_array([values])
    elif pyarrow and isinstance(values, pyarrow.RecordBatch):
        values = pyarrow.Table.from_batches([values])
    elif pandas and isinstance(values, pandas.Index | pandas.api.extensions.ExtensionArray):
        values = pandas.Series(list(values) if isinstance(values, pandas.MultiIndex) else values)
    wrapped = nw.from_native(values, allow_series=True, pass_through=True)
    if not isinstance(wrapped, nw.DataFrame | nw.Series):
        advice = "; call .collect() first" if isinstance(wrapped, nw.LazyFrame) else ""
        raise TypeError(f"{name} cannot be a {type(values).__name__}{advice}")
    return wrapped


def label_of(value: Any) -> str:
    """A category's name. 1 and 1.0 get the same one, as a gap turns integers into floats."""
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    return str(value)


def _is_categorical(series: Any) -> bool:
    return series.dtype == nw.Categorical or series.dtype == nw.Enum


def _number(series: Any) -> tuple[Array, Array]:
    """The distinct values in any order, and each row's code."""
    if series.implementation.is_pandas_like():
        codes, labels = series.to_native().factorize()
        return np.asarray(labels), codes.astype(np.int32)
    if series.dtype == nw.Unknown or series.dtype == nw.Object:
        return number_array(series.to_list(), series.name)
    if _is_categorical(series):
        native = series.to_native()
        arrow = series.implementation.is_pyarrow()
        series = wrap(native.cast(native.type.value_type), "") if arrow else series.cast(nw.String)
    distinct = series.drop_nulls().unique()
    if len(distinct) == 0:
        return object_array([]), np.full(len(series), -1, np.int32)
    new = list(range(len(distinct)))
    codes = series.replace_strict(distinct.to_list(), new, default=-1, return_dtype=nw.Int32)
    return distinct.to_numpy(), codes.to_numpy()


def number_series(values: Any, name: str) -> tuple[Array, Array]:
    series = wrap(values, name)
    if isinstance(series, nw.DataFrame):
        raise ValueError(f"{name} must be one column, but is a frame of shape {series.shape}")
    if series.dtype.is_numeric() and series.null_count() == 0:
        return number_array(series.to_numpy(), name)
    return _number(series)


def _declared_levels(series: Any) -> list[Any] | None:
    """The levels that the dtype lists, in its order. Polars' Categorical lists none of its own."""
    if series.dtype == nw.Enum:
        return list(series.dtype.categories)
    if series.dtype == nw.Categorical and not series.implementation.is_polars():
        return series.cat.get_categories().to_list()
    return None


def _from_objects(values: Array, codes: Array) -> Numbers | None:
    """Numbers or times that a column of Python objects holds."""
    kinds: dict[Kind, tuple[Any, str]] = {
        "duration": (datetime.timedelta, "timedelta64[us]"),
        "time": (datetime.date, "datetime64[us]"),
        "number": (numbers.Real | Decimal | np.bool_, "float64"),
    }
    for kind, (types, dtype) in kinds.items():
        if (len(values) or kind == "number") and all(isinstance(value, types) for value in values):
            array = values.astype(dtype)
            array = array if kind == "number" else to_seconds(array)
            return Numbers([np.append(array, np.nan).take(codes)], kind)
    return None


def _labelled(series: Any) -> Numbers | Text:
    values, codes = sort_labels(*_number(series))
    declared = _is_categorical(series)
    if not declared and (converted := _from_objects(values, codes)):
        return converted
    seen = [label_of(value) for value in values]
    levels = _declared_levels(series) or []
    positions = {label: i for i, label in enumerate(dict.fromkeys([*map(label_of, levels), *seen]))}
    if list(positions) != seen:
        codes = recode(codes, [positions[label] for label in seen])
    return Text(list(positions), codes, declared)


def _pieces(series: Any) -> list[Array]:
    """Views of a numeric column with no nulls. `to_numpy` would copy one that is in chunks."""
    native = series.to_native()
    if series.implementation.is_pandas_like():
        return [series.to_numpy()]
    chunks = native.chunks if series.implementation.is_pyarrow() else native.get_chunks()
    if 0 < len(chunks) <= max(1, len(native) // _SHORT_CHUNK):
        return [np.asarray(chunk) for chunk in chunks]
    return [series.to_numpy()]


def read_column(series: Any) -> Numbers | Text:
    native = series.to_native()
    if isinstance(getattr(native, "dtype", None), np.dtype) and native.dtype.kind in "fiub":
        values = native.to_numpy()
        return Numbers([values if values.dtype.itemsize <= 8 else values.astype(np.float64)])
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        if series.null_count() == 0 and dtype not in (nw.Decimal, nw.Int128, nw.UInt128):
            return Numbers(_pieces(series))
        return Numbers([series.cast(nw.Float32 if dtype == nw.Float32 else nw.Float64).to_numpy()])
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        values = series.to_numpy()
        if values.dtype != object:
            return Numbers([to_seconds(values)], "duration" if dtype == nw.Duration else "time")
    elif dtype.is_nested() or dtype in (nw.Time, nw.Binary) or "complex" in _dtype_name(native):
        raise ValueError(f"column {series.name!r} has dtype {_dtype_name(native)}, not numbers")
    return _labelled(series)


def _dtype_name(native: Any) -> str:
    return str(native.dtype if hasattr(native, "dtype") else native.type)


def _numpy_dtypes(frame: Any) -> set[Any]:
    """The distinct dtypes of the columns, with object for any that NumPy has no plain match for."""
    native = frame.to_native()
    if frame.implementation.is_pandas():
        return {d if isinstance(d, np.dtype) else np.dtype(object) for d in set(native.dtypes)}
    dtypes = native.dtypes if frame.implementation.is_polars() else native.schema.types
    return {_PLAIN_DTYPES.get(str(dtype).lower(), np.dtype(object)) for dtype in set(dtypes)}


def as_matrix(frame: Any, fitting: bool) -> Array | None:
    """A frame of plain numbers as one array, if that is free or cheap.

    A fit must know which columns were rounded to float32, so it merges those with no others.
    """
    native, (rows, columns), library = frame.to_native(), frame.shape, frame.implementation
    small = rows <= _SHORT_CHUNK or rows * columns <= _SMALL_FRAME
    if not columns or not (
        library.is_pandas() or (small and (library.is_polars() or library.is_pyarrow()))
    ):
        return None
    dtypes = _numpy_dtypes(frame)
    if not dtypes <= set(_PLAIN_DTYPES.values()):
        return None
    if fitting and len(dtypes) > 1 and np.dtype(np.float32) in dtypes:
        return None
    if not small:
        # pandas gives a view if the columns lie in one block, which its first row tells.
        first = native.iloc[:1]
        return native.to_numpy() if np.shares_memory(first.to_numpy(), first.to_numpy()) else None
    matrix = (
        np.array([c.to_numpy() for c in native.columns]).T
        if library.is_pyarrow()
        else native.to_numpy()
    )
    # Polars turns small integers with nulls into float32, but they have not been rounded.
    return matrix if matrix.dtype in dtypes else matrix.astype(np.float64, copy=False)


def numbers_of(values: Any, name: str) -> Array:
    """A series or frame of numbers as one array."""
    if isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype == np.float64:
        return np.asarray(values)
    wrapped = wrap(values, name)
    flat = isinstance(wrapped, nw.Series)
    arrays = []
    for series in [wrapped] if flat else wrapped.iter_columns():
        column = read_column(series)
        if isinstance(column, Text):
            where = name if flat else f"column {series.name!r} of {name}"
            example = next(iter(not_numbers(column.labels) or column.labels), "")
            raise ValueError(f"{where} must hold numbers, but holds text such as {example!r}")
        arrays.append(column.whole())
    return arrays[0] if flat else np.array(arrays).reshape(len(arrays), len(wrapped)).T


def not_numbers(labels: list[str]) -> list[str]:
    """The labels that do not read as a number."""

    def reads(label: str) -> bool:
        try:
            float(label.replace(",", "").strip().strip("$€£%"))
        except ValueError:
            return False
        return "_" not in label

    return [label for label in labels if not reads(label)]


def to_frame(columns: list[tuple[str, Any]], backend: str) -> Any:
    """A native frame. A name that is taken gets a trailing underscore."""
    named: dict[str, Any] = {}
    for name, values in columns:
        while name in named:
            name += "_"
        listed = isinstance(values, np.ndarray) and values.dtype == object
        named[name] = values.tolist() if listed else values
    return nw.from_dict(named, backend=nw.Implementation.from_backend(backend)).to_native()
