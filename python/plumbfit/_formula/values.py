"""The forms that part of an expression can take, and the ways between them.

A value is a column as it was read (`Numbers` or `Text`), an array of floats with one or two
dimensions, a constant, or whatever a function of the user's gave.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._inputs.conversion.arrays import Array, is_frame_like
from .._inputs.conversion.columns import Numbers, Text, label_text, not_numbers
from .._inputs.conversion.exact import may_hold_rounded_integers
from .._inputs.conversion.frames import Source
from .._inputs.conversion.labels import recode


def _read(value: Any) -> Any:
    """What a function of the user's gave, as the columns of the data are read."""
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind not in "fiub":
        value = pd.Series(value)
    if not is_frame_like(value):
        return value
    source = Source.of(value, "the result")
    columns = source.columns("the result")
    return columns[0] if source.names is None else np.column_stack([*map(as_floats, columns)])


def as_floats(value: Any) -> Any:
    """Floats, in which no integer overflows. They are long ones where float64 would round."""
    value = _read(value)
    if isinstance(value, Text) and value.is_blank:
        value = value.as_gaps()
    if isinstance(value, Text | str):
        example = value if isinstance(value, str) else (not_numbers(value.order) or value.order)[0]
        raise ValueError(f"it needs numbers, but has text such as {example!r}")
    if isinstance(value, Numbers):
        if value.low is not None:
            return value.whole().astype(np.longdouble) + value.low
        value = value.whole()
    if type(value) is int:
        return np.float64(value) if abs(value) <= 2**53 else np.longdouble(value)
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        raise ValueError(f"it needs numbers, but has {value!r}")
    is_long = array.dtype.kind != "f" and array.itemsize == 8 and may_hold_rounded_integers(array)
    is_long = is_long or array.dtype == np.longdouble
    return array.astype(np.longdouble if is_long else np.float64, copy=False)[()]


def as_columns(value: Any, rows: int) -> list[Numbers | Text]:
    """One column, or those of a basis."""
    if isinstance(value := _read(value), Numbers | Text):
        length = len(value.codes) if isinstance(value, Text) else sum(map(len, value.pieces))
        columns = [value]
    else:
        floats = as_floats(value)
        if floats.ndim not in (1, 2):
            raise ValueError("it must give a value for each row")
        length = len(floats)
        columns = [*map(_as_numbers, floats.T if floats.ndim == 2 else [floats])]
    if length != rows:
        raise ValueError(f"it gives {length} values, but the data has {rows} rows")
    return columns


def _as_numbers(floats: Array) -> Numbers:
    high = np.ascontiguousarray(floats, np.float64)
    if floats.dtype == high.dtype:
        return Numbers([high])
    low = np.where(np.isfinite(high), floats - high, 0).astype(np.float64)
    return Numbers([high], low=low if low.any() else None)


def as_text(value: Any, rows: int) -> Text:
    """Labels that are known to be categories."""
    column, *others = as_columns(value, rows)
    if others:
        raise ValueError("a category must be one column")
    if isinstance(column, Text):
        return replace(column, declared=True)
    # A gap turns booleans into numbers, so they are always 0 and 1.
    if column.pieces[0].dtype == bool:
        column = Numbers([column.whole().view(np.uint8)])
    return column.as_text()


def label_of(constant: Any) -> str:
    constant = int(constant) if isinstance(constant, bool) else constant
    return label_text(constant)


def is_text(value: Any) -> bool:
    return isinstance(_read(value), Text | str)


def as_objects(value: Any) -> Any:
    """Text as an array of labels with None for a gap, or as one label."""
    if isinstance(value := _read(value), Text):
        return np.array([*value.labels, None], object)[value.codes]
    return np.array(value if isinstance(value, str) else as_floats(value), object)


def has_label(value: Any, labels: list[Any], rows: int) -> Array:
    """1 where a row has one of the labels, and otherwise 0 or NaN."""
    text, wanted = as_text(value, rows), set(map(label_of, labels))
    matches = recode(text.codes, [label in wanted for label in text.labels])
    return np.where(matches < 0, np.nan, matches)


def as_pandas(value: Any) -> Any:
    """A value as a function of the user's expects it."""
    if isinstance(value, Text):
        return pd.Series(as_objects(value))
    if isinstance(value, Numbers | np.ndarray) and (floats := as_floats(value)).ndim:
        return (pd.Series if floats.ndim == 1 else pd.DataFrame)(floats, copy=True)
    return value


def gaps_in(column: Numbers | Text) -> Array:
    return column.codes < 0 if isinstance(column, Text) else np.isnan(column.whole())


def with_gaps(column: Numbers | Text, gaps: Array) -> Numbers | Text:
    if isinstance(column, Text):
        return replace(column, codes=np.where(gaps, -1, column.codes))
    return replace(_as_numbers(np.where(gaps, np.nan, as_floats(column))), kind=column.kind)
