"""Whole pandas, Polars and PyArrow objects, read and made through narwhals."""

import sys
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .arrays import Array
from .columns import SHORT_CHUNK, Text, not_numbers, number_series, read_column
from .labels import number_array, sort_labels

# A frame of up to this many values costs less to copy than to hand over a column at a time.
_SMALL_FRAME = 1 << 16
# By their names in Polars and Arrow.
_PLAIN_DTYPES = {
    name: np.dtype(np.float32 if name == "float" else name)
    for name in ["float", "double", "float32", "float64"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
}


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
    small = rows <= SHORT_CHUNK or rows * columns <= _SMALL_FRAME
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
    if len(dtypes) > 1 and not (np.abs(matrix) < 2**53).all(where=matrix == matrix):
        return None  # Integers this large would be rounded.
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


def labels_of(values: Any, name: str) -> tuple[Array, Array]:
    """The ordered distinct labels and each row's code. A frame's rows become tuples."""
    wrapped = wrap(values, name)
    if isinstance(wrapped, nw.Series):
        return number_series(wrapped)
    if wrapped.shape[1] == 1:
        return number_series(wrapped[:, 0])
    blank = np.any([series.is_null().to_numpy() for series in wrapped.iter_columns()], axis=0)
    rows = [None if gap else row for row, gap in zip(wrapped.iter_rows(), blank, strict=True)]
    return sort_labels(*number_array(rows, name))


def to_frame(columns: list[tuple[str, Any]], backend: Any, index: Any = None) -> Any:
    """A native frame, with `index` if it is pandas. A taken name gets a trailing underscore."""
    named: dict[str, Any] = {}
    for name, values in columns:
        while name in named:
            name += "_"
        if isinstance(values, np.ndarray) and values.dtype == object:
            values = values.tolist()
            kinds = set(map(type, values))
            # Only pandas holds objects of its own or of mixed types.
            if backend != "pandas" and (
                len(kinds) > 1 or any(k.__name__ == "Interval" for k in kinds)
            ):
                values = [*map(str, values)]
        named[name] = values
    frame = nw.from_dict(named, backend=backend).to_native()
    return frame.set_axis(index) if backend == "pandas" and index is not None else frame
