"""Numbering the labels of groups, clusters and categories."""

import datetime
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ... import _plumbfit
from .arrays import Array

# This many rows tell whether a column of objects repeats a few of them.
_SAMPLE = 2048
# NumPy widens codes before it indexes with them. For this many, the copy stays in the cache.
_BATCH = 1 << 14


class Labels(NamedTuple):
    """The distinct labels of a column, and each row's position among them, or -1 for a gap."""

    values: Array
    codes: Array  # Of any signed integer dtype.
    declared: bool = False  # The dtype is categorical. It may list labels that no row has.
    ordered: bool = False  # `values` are in their final order; otherwise in any.

    def select(self, positions: Any) -> "Labels":
        """Only the labels at these positions, in that order. The others become gaps."""
        ranks = np.full(len(self.values), -1)
        ranks[positions] = np.arange(len(positions))
        return self._replace(values=self.values[positions], codes=recode(self.codes, ranks))

    def sorted(self) -> "Labels":
        if self.ordered:
            return self
        values = self.values
        try:
            order = np.argsort(values)
        except (TypeError, ValueError):
            order = np.array(sorted(range(len(values)), key=lambda i: _mixed_key(values[i])))
        return self.select(order)._replace(ordered=True)


def _mixed_key(label: Any) -> tuple[str, str]:
    return type(label).__name__, str(label)


def object_array(values: Any) -> Array:
    """One dimension of objects, even if they are tuples."""
    return np.fromiter(values, dtype=object, count=len(values))


def recode(codes: Array, new_codes: Any, missing: int = -1) -> Array:
    """Replace code i by new_codes[i], and -1, which marks a missing label, by `missing`."""
    table = np.empty(len(new_codes) + 1, np.int32)
    table[:-1], table[-1] = new_codes, missing
    if len(codes) <= _BATCH:
        return table.take(codes, mode="wrap")
    result = np.empty(len(codes), np.int32)
    for start in range(0, len(codes), _BATCH):
        rows = slice(start, start + _BATCH)
        table.take(codes[rows], out=result[rows], mode="wrap")
    return result


def count_codes(codes: Array, size: int, present: Array | None = None) -> Array:
    """How many present rows have each of `size` codes."""
    codes, counts = codes if present is None else codes[present], np.zeros(size + 1, np.intp)
    batch = max(_BATCH, size)
    for start in range(0, len(codes), batch):
        shifted = np.add(codes[start : start + batch], 1, dtype=np.intp)
        counts += np.bincount(shifted, minlength=size + 1)
    return counts[1:]


def is_missing(label: Any) -> bool:
    # NaN and NaT differ from themselves; pandas.NA refuses to say.
    return label is None or type(label).__name__ == "NAType" or bool(label != label)


def without_gaps(found: Labels) -> Labels:
    """The labels, less those that stand for a missing value."""
    values = found.values
    if values.dtype != object:
        present = np.flatnonzero(values == values).tolist()
    elif set(map(type, objects := values.tolist())) <= {str}:
        return found
    else:
        present = [i for i, v in enumerate(objects) if type(v) is str or not is_missing(v)]
    return found if len(present) == len(values) else found.select(present)


def number_bytes(values: Array) -> tuple[Array, Array]:
    """Number values by their bytes. Returns each row's code, and the first row of each code."""
    values = np.ascontiguousarray(values)
    return _plumbfit.number_labels(values.view(np.uint8), values.dtype.itemsize)


def number_list(labels: list[Any]) -> Labels:
    """Number objects by equality."""
    positions = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    codes = np.fromiter(map(positions.__getitem__, labels), np.int32, len(labels))
    return without_gaps(Labels(object_array(positions), codes))


def _number_by_equality(objects: Array) -> Labels:
    return number_list(objects.tolist())


def _number_by_identity(objects: Array) -> tuple[Array, Array]:
    # The bytes of an array of objects are their addresses.
    return number_bytes(np.frombuffer(objects.tobytes(), np.uintp))


def _number_repeats(objects: Array, by_equality: Callable[[Array], Labels]) -> Labels:
    """Readers of files reuse one object for each repeated string, and telling objects apart by
    address is several times as fast as hashing them. Only the distinct ones are then compared."""
    codes, first_rows = _number_by_identity(objects[:_SAMPLE])
    if 2 * len(first_rows) > len(codes):
        return by_equality(objects)
    if len(objects) > _SAMPLE:
        codes, first_rows = _number_by_identity(objects)
    compare = by_equality if len(first_rows) > _SAMPLE else _number_by_equality
    distinct = compare(objects[first_rows])
    if len(distinct.values) < len(first_rows):
        codes = recode(codes, distinct.codes)
    return Labels(distinct.values, codes)


def _key(label: Any) -> Any:
    """What to compare in place of a label, which is the label itself if its equality serves."""
    if isinstance(label, datetime.datetime) and label.tzinfo not in (None, datetime.timezone.utc):
        # Within one zone, Python takes the two hours at the end of summer time to be equal.
        return label.astimezone(datetime.timezone.utc)
    if not isinstance(label, tuple):
        return label
    keys = tuple(map(_key, label))
    if any(map(is_missing, keys)):
        return None
    return label if all(map(operator.is_, keys, label)) else keys


def _row_of_each(codes: Array, count: int) -> Array:
    rows = np.zeros(count + 1, np.intp)
    rows[codes] = np.arange(len(codes))
    return rows[:-1]


def number_objects(
    objects: Array, by_equality: Callable[[Array], Labels] = _number_by_equality
) -> Labels:
    """Number Python objects. A tuple with a gap in it is a gap."""
    found = _number_repeats(objects, by_equality)
    values = found.values.tolist()
    if set(map(type, values)) <= {str} or all(_key(value) is value for value in values):
        return found
    found = number_list([*map(_key, objects)]).sorted()
    return found._replace(values=objects[_row_of_each(found.codes, len(found.values))])


def _as_objects(values: Array) -> list[Any]:
    if values.dtype.kind not in "Mm":
        return values.tolist()
    # Python has no type for nanoseconds, so `tolist` would give integers.
    coarse = values.astype(f"{values.dtype.kind}8[us]")
    return coarse.tolist() if (coarse == values).all() else list(values)


def combined(columns: list[Labels]) -> Labels:
    """Several keys as one, whose labels are tuples. A row with a gap in any key has a gap."""
    columns = [column.sorted() for column in columns]
    found = Labels(np.zeros(1), np.zeros(len(columns[0].codes), np.int32))
    for column in columns:
        pairs = found.codes.astype(np.int64) * len(column.values) + column.codes
        found = number_array(np.where((found.codes < 0) | (column.codes < 0), -1, pairs), "")
        found = found.sorted().select(np.flatnonzero(np.sort(found.values) >= 0))
    rows = _row_of_each(found.codes, len(found.values))
    parts = (_as_objects(column.values[column.codes[rows]]) for column in columns)
    return Labels(object_array([*zip(*parts, strict=True)]), found.codes, ordered=True)


def number_array(values: Any, name: str) -> Labels:
    """The labels of a list or an array."""
    if np.ma.is_masked(values):
        values = values.tolist()
    array = object_array(values) if isinstance(values, list | tuple) else np.asarray(values)
    if array.ndim != 1:
        advice = "" if array.ndim else ". Pass a column, with a value for each row"
        raise ValueError(f"{name} must have 1 dimension, but has shape {array.shape}{advice}")
    if array.dtype.kind in "OT" or array.dtype.itemsize == 0:
        return number_objects(array.astype(object, copy=False))
    if array.dtype.kind == "f":
        # Labels are compared by their bytes, in which 0.0 and -0.0 differ.
        array = array + 0.0 if array.dtype.itemsize <= 8 else array.astype(np.float64) + 0.0
    if array.dtype.kind in "iu" and np.can_cast(array.dtype, np.int64) and len(array) > _SAMPLE:
        integers = np.require(array, np.int64, ["C", "A"])
        if (ranked := _plumbfit.number_integers(integers)) is not None:
            return Labels(ranked[1].astype(array.dtype), ranked[0], ordered=True)
    codes, first_rows = number_bytes(array)
    found = Labels(array[first_rows], codes)
    return without_gaps(found) if array.dtype.kind in "fcMm" else found
