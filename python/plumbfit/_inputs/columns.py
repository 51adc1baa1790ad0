"""One column of a pandas, Polars or PyArrow frame, as numbers or as labels."""

import datetime
import numbers
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from .arrays import Array, split_seconds
from .labels import number_array, object_array, recode, sort_labels

Kind = Literal["number", "time", "zoned time", "duration", "category"]

# Chunks up to this long cost less to join than to hand over one by one.
SHORT_CHUNK = 4096


@dataclass(frozen=True)
class Text:
    """A column of labels. A code of -1 is a missing value."""

    labels: list[str]
    codes: Array
    declared: bool  # The dtype says that it is categorical.
    kind: Kind = "category"


@dataclass(frozen=True)
class Numbers:
    """A column of numbers, in the pieces in which the frame stores it."""

    pieces: list[Array]
    kind: Kind = "number"
    low: Array | None = None  # What rounding to float64 took from each value of a single piece.

    def whole(self) -> Array:
        return self.pieces[0] if len(self.pieces) == 1 else np.concatenate(self.pieces)

    def as_text(self) -> Text:
        values, codes = sort_labels(*number_array(self.whole(), "X"))
        return Text([_label(value) for value in values], codes, declared=True)


def _label(value: Any) -> str:
    """A category's name, which does not depend on the library or the dtype that holds it."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, float | np.floating):
        # A gap turns integers into floats, and some libraries widen float32.
        single = abs(float(value)) < 1e38 and float(np.float32(value)) == value
        value = int(value) if value.is_integer() else np.float32(value) if single else value
    if isinstance(value, datetime.timedelta):
        value = datetime.timedelta(value.days, value.seconds, value.microseconds)
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.date) else str(value)


def not_numbers(labels: list[str]) -> list[str]:
    """The labels that do not read as a number."""

    def reads(label: str) -> bool:
        try:
            float(label.replace(",", "").strip().strip("$€£%"))
        except ValueError:
            return False
        return "_" not in label

    return [label for label in labels if not reads(label)]


def _normalized(series: Any) -> Any:
    """The series in a form that narwhals can work on."""
    native = series.to_native()
    if series.implementation.is_pandas():
        if hasattr(native.dtype, "pyarrow_dtype"):
            import pyarrow

            native = pyarrow.chunked_array(pyarrow.array(native.array))
            return _normalized(nw.from_native(native, series_only=True).alias(series.name))
        if hasattr(native.array, "to_dense") or hasattr(native.array, "to_timestamp"):
            dense = (
                native.sparse.to_dense()
                if hasattr(native.array, "to_dense")
                else native.dt.start_time
            )
            return nw.from_native(dense, series_only=True)
    elif series.implementation.is_pyarrow() and "string_view" in str(native.type):
        import pyarrow

        def plain(chunk: Any) -> Any:
            if isinstance(chunk, pyarrow.DictionaryArray):
                return pyarrow.DictionaryArray.from_arrays(chunk.indices, plain(chunk.dictionary))
            return chunk.cast(pyarrow.large_string())

        if not series.dtype.is_nested():
            chunks = [plain(chunk) for chunk in native.chunks or [native.combine_chunks()]]
            return nw.from_native(pyarrow.chunked_array(chunks), series_only=True).alias(
                series.name
            )
    return series


def _is_categorical(series: Any) -> bool:
    return series.dtype == nw.Categorical or series.dtype == nw.Enum


def _number(series: Any) -> tuple[Array, Array]:
    """The distinct values in any order, and each row's code."""
    native = series.to_native()
    if series.dtype.is_numeric() and series.null_count() == 0 and series.dtype != nw.Int128:
        return number_array(series.to_numpy(), series.name)
    if series.implementation.is_pandas_like():
        codes, labels = native.factorize()
        return np.asarray(labels), codes.astype(np.int32)
    if _is_categorical(series) and series.implementation.is_pyarrow():
        return _number(nw.from_native(native.cast(native.type.value_type), series_only=True))
    if series.dtype in (nw.Datetime, nw.Duration):
        return number_array(series.to_numpy(), series.name)
    if series.dtype != nw.String and not _is_categorical(series):
        values = [tuple(v.values()) if isinstance(v, dict) else v for v in series.to_list()]
        return number_array(values, series.name)
    series = series.cast(nw.String) if _is_categorical(series) else series
    distinct = series.drop_nulls().unique().to_list()
    if not distinct:
        return object_array([]), np.full(len(series), -1, np.int32)
    codes = series.replace_strict(distinct, range(len(distinct)), default=-1, return_dtype=nw.Int32)
    return object_array(distinct), codes.to_numpy()


def _declared_levels(series: Any) -> list[str]:
    """The levels that the dtype lists, in its order. Polars' Categorical lists none of its own."""
    if series.dtype == nw.Enum:
        return [*map(_label, series.dtype.categories)]
    if series.dtype == nw.Categorical and not series.implementation.is_polars():
        return [*map(_label, series.cat.get_categories().to_list())]
    return []


def number_series(series: Any) -> tuple[Array, Array]:
    """The distinct values in the dtype's order or else sorted, and each row's code."""
    series = _normalized(series)
    try:
        values, codes = sort_labels(*_number(series))
    except TypeError as error:
        raise ValueError(
            f"column {series.name!r} holds neither numbers nor labels: {error}"
        ) from None
    if ranks := {label: rank for rank, label in enumerate(_declared_levels(series))}:
        order = np.argsort(
            [ranks.get(_label(value), len(ranks)) for value in values], kind="stable"
        )
        values, codes = values[order], recode(codes, np.argsort(order))
    return values, codes


def _times(values: Array, zoned: bool) -> Numbers:
    high, low = split_seconds(values)
    kind: Kind = "duration" if values.dtype.kind == "m" else "zoned time" if zoned else "time"
    return Numbers([high], kind, low)


def _from_objects(values: Array, codes: Array) -> Numbers | None:
    """Numbers or times that a column of Python objects holds."""

    if values.dtype.kind in "Mm":  # Older pandas gives the distinct objects a dtype.
        return _times(np.append(values, values.dtype.type("NaT")).take(codes), False)

    def all_are(kind: Any) -> bool:
        return all(isinstance(value, kind) for value in values)

    if all_are(numbers.Real | Decimal | np.bool_):
        return Numbers([np.append(values.astype(np.float64), np.nan).take(codes)])
    if not (all_are(datetime.date) or all_are(datetime.timedelta)):
        return None
    if zoned := all(getattr(value, "tzinfo", None) for value in values):
        values = object_array(
            [v.astimezone(datetime.timezone.utc).replace(tzinfo=None) for v in values]
        )
    dtype = "datetime64[us]" if all_are(datetime.date) else "timedelta64[us]"
    return _times(np.append(values, "NaT").astype(dtype).take(codes), zoned)


def _labelled(series: Any) -> Numbers | Text:
    (values, codes), declared = number_series(series), _is_categorical(series)
    if not declared and (converted := _from_objects(values, codes)):
        return converted
    seen = [_label(value) for value in values]
    positions = {
        label: i for i, label in enumerate(dict.fromkeys([*_declared_levels(series), *seen]))
    }
    if list(positions) != seen:
        codes = recode(codes, [positions[label] for label in seen])
    return Text(list(positions), codes, declared)


def _numbers(series: Any) -> list[Array]:
    """A numeric column, as views where it has no nulls. `to_numpy` would join one in chunks."""
    native, dtype = series.to_native(), series.dtype
    if series.null_count() or dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        if series.implementation.is_pyarrow():
            values = native.cast("float64", safe=False).to_numpy()
        else:
            values = series.cast(nw.Float64).to_numpy()
        # The width tells how the values were rounded, and so which columns are dependent.
        return [values.astype(str(dtype).lower() if dtype.is_float() else np.float64, copy=False)]
    if series.implementation.is_pandas_like():
        return [series.to_numpy()]
    chunks = native.chunks if series.implementation.is_pyarrow() else native.get_chunks()
    if 0 < len(chunks) <= max(1, len(native) // SHORT_CHUNK):
        return [np.asarray(chunk) for chunk in chunks]
    return [series.to_numpy()]


def read_column(series: Any) -> Numbers | Text:
    native = series.to_native()
    if not isinstance(getattr(native, "dtype", None), np.dtype):
        native = (series := _normalized(series)).to_native()
    if isinstance(getattr(native, "dtype", None), np.dtype) and native.dtype.kind in "fiub":
        values = native.to_numpy()
        return Numbers([values if values.dtype.itemsize <= 8 else values.astype(np.float64)])
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return Numbers(_numbers(series))
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return _times(series.to_numpy(), bool(getattr(dtype, "time_zone", None)))
    described = str(native.dtype if hasattr(native, "dtype") else native.type)
    if dtype.is_nested() or dtype in (nw.Time, nw.Binary) or described.startswith("complex"):
        raise ValueError(f"column {series.name!r} has dtype {described}, not numbers")
    return _labelled(series)
