"""Results as pandas, Polars or PyArrow frames."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ._inputs.conversion.grouping import is_list_of_series
from ._inputs.parameters import check_choice


def _of_one_type(labels: list[Any]) -> list[Any]:
    """Labels for Polars or Arrow, which hold neither pandas' own objects nor mixed types."""
    kinds = set(map(type, labels))
    if kinds == {tuple} and len(set(map(len, labels))) == 1:
        fields = [_of_one_type(list(field)) for field in zip(*labels, strict=True)]
        rows = [*zip(*fields, strict=True)]
        if len({type(field[0]) for field in fields}) == 1:
            return [*map(list, rows)]
        return [{f"field_{j}": key for j, key in enumerate(row)} for row in rows]
    if len(kinds) <= 1 and not any(
        kind.__name__ in ("Interval", "Period", "tuple") for kind in kinds
    ):
        return labels
    texts = [*map(str, labels)]
    return texts if len(set(texts)) == len(texts) else [*map(repr, labels)]


def by_target(columns: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """The columns, with one that has an axis of targets split into a numbered column for each."""
    split = []
    for name, values in columns:
        if values.ndim == 1:
            split.append((name, values))
        else:
            split += [(f"{name}_{target}", column) for target, column in enumerate(values.T)]
    return split


def dtypes_for_joins(keys: Any) -> tuple[str, tuple[Any, ...]]:
    """The library of a frame or series, and each dtype that a join needs again, or None."""
    if is_list_of_series(keys):
        parts = [*map(dtypes_for_joins, keys)]
        is_one_library = len({library for library, _ in parts}) == 1
        return parts[0][0], tuple(own for _, dtypes in parts for own in dtypes if is_one_library)
    library = type(keys).__module__.partition(".")[0]
    if library == "polars":
        dtypes = keys.dtypes if hasattr(type(keys), "dtypes") else [keys.dtype]
        return library, tuple(None if own.is_nested() else own for own in dtypes)
    if library == "pyarrow":
        dtypes = keys.schema.types if hasattr(keys, "schema") else [keys.type]
        return library, tuple(None if own.num_fields else own for own in dtypes)
    if library == "pandas":
        dtypes = keys.dtypes if keys.ndim > 1 else [keys.dtype]
        return library, tuple(own if own.name.startswith("period") else None for own in dtypes)
    return library, ()


def _cast(frame: Any, backend: str, name: str, dtype: Any) -> Any:
    if backend == "pyarrow":
        values = frame[name].cast(getattr(dtype, "value_type", dtype))
        values = values.dictionary_encode() if hasattr(dtype, "index_type") else values
        return frame.set_column(frame.column_names.index(name), name, values.cast(dtype))
    return frame.cast({name: dtype}) if backend == "polars" else frame.astype({name: dtype})


def to_frame(
    columns: list[tuple[str, Any]],
    backend: Any,
    index: Any = None,
    dtypes: Mapping[str, Any] | None = None,
) -> Any:
    """A native frame, with `index` if it is pandas, and otherwise with nulls in place of NaN.

    A taken name gets a trailing underscore. `dtypes` are the backend's, for some of the columns.
    """
    check_choice("backend", backend, ("pandas", "polars", "pyarrow"))
    named: dict[str, Any] = {}
    for name, values in columns:
        while name in named:
            name += "_"
        if isinstance(values, np.ndarray) and values.dtype == object:
            values = values.tolist() if backend == "pandas" else _of_one_type(values.tolist())
        named[name] = values
    table = nw.from_dict(named, backend=backend)
    if backend != "pandas":
        floats = [name for name, dtype in table.schema.items() if dtype.is_float()]
        table = table.with_columns(*(table[name].fill_nan(None) for name in floats))
    frame = table.to_native()
    for name, dtype in (dtypes or {}).items():
        frame = frame if dtype is None else _cast(frame, backend, name, dtype)
    return frame.set_axis(index) if backend == "pandas" and index is not None else frame
