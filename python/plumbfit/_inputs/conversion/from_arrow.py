"""Reading PyArrow objects. `frames.Reader` says what each function does."""

from typing import Any

import numpy as np
import pyarrow as pa

from .arrays import Array
from .columns import SHORT_CHUNK, Numbers, Text, from_labels, from_rounded, from_times, not_usable
from .labels import Labels, combined, number_array, number_bytes, object_array, recode, without_gaps

# Types are told apart by their ids, which is several times as fast as `pyarrow.types`.
_INTEGERS = {
    pa.type_for_alias(f"{sign}int{bits}").id for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_FLOATS = {pa.float16().id, pa.float32().id, pa.float64().id}
_PLAIN = {*_INTEGERS, *_FLOATS, pa.bool_().id}
_STRINGS = {pa.string().id, pa.large_string().id}


def native(values: Any) -> Any:
    if isinstance(values, pa.Array):
        return pa.chunked_array([values])
    if isinstance(values, pa.RecordBatch):
        return pa.Table.from_batches([values])
    return values if isinstance(values, pa.Table | pa.ChunkedArray) else None


def names(values: Any) -> list[Any] | None:
    return values.schema.names if isinstance(values, pa.Table) else None


def select(frame: Any, positions: list[int]) -> Any:
    return frame.select(positions)


def series_of(frame: Any) -> list[Any]:
    return frame.columns


def as_matrix(frame: Any, fitting: bool) -> Array | None:
    return None  # Views of the columns cost less than any copy.


def read(column: Any, name: Any) -> Numbers | Text:
    dtype = column.type
    if dtype.id in _PLAIN and not column.null_count:
        if 1 < column.num_chunks <= len(column) // SHORT_CHUNK:
            return Numbers([chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks])
        return Numbers([column.to_numpy()])
    if dtype.id in _STRINGS:
        return Text.of(_number_strings(column, name))
    if pa.types.is_dictionary(dtype):
        return from_labels(number(column, name), name)
    if dtype.id in _FLOATS:
        return Numbers([column.to_numpy()])
    if dtype.id in _PLAIN or pa.types.is_decimal(dtype):
        high = column.cast("float64", safe=False).to_numpy()
        return from_rounded(high, lambda: column.fill_null(0).to_numpy())
    if pa.types.is_timestamp(dtype) or pa.types.is_date(dtype) or pa.types.is_duration(dtype):
        return from_times(column.to_numpy(), bool(getattr(dtype, "tz", None)))
    if pa.types.is_nested(dtype) or pa.types.is_time(dtype) or "binary" in str(dtype):
        raise not_usable(name, dtype)
    return from_labels(number(column, name), name)


def _number_dictionary(column: Any, name: Any) -> Labels:
    """The labels in the order of the dictionaries, of which each chunk may have its own."""
    entries: list[Any] = []
    parts, dictionary, start = [], None, 0
    for chunk in column.chunks:
        if dictionary is None or not chunk.dictionary.equals(dictionary):
            dictionary, start = chunk.dictionary, len(entries)
            entries += dictionary.to_pylist()
        indices = chunk.indices
        indices = indices.cast("int32").fill_null(-1) if indices.null_count else indices
        codes = indices.to_numpy().astype(np.int32, copy=False)
        parts.append(np.where(codes < 0, codes, codes + start) if start else codes)
    codes = parts[0] if len(parts) == 1 else np.concatenate([*parts, np.empty(0, np.int32)])
    if len(set(entries)) == len(entries):
        return without_gaps(Labels(object_array(entries), codes))
    distinct = number_array(entries, name)
    return Labels(distinct.values, recode(codes, distinct.codes))


def _pack_short_strings(column: Any) -> Array | None:
    """Each string as one integer, if all have the same length of at most 8 bytes, as the codes of
    countries or airports do. Those are numbered in a third of the time that Arrow takes."""
    if column.null_count or len(column) < SHORT_CHUNK * max(column.num_chunks, 1):
        return None
    width = len(column[0].as_py().encode())
    if not 0 < width <= 8:
        return None
    keys, start = np.empty(len(column), np.uint64), 0
    offset_type = np.int32 if column.type == pa.string() else np.int64
    for chunk in filter(len, column.chunks):
        rows, (_, offsets, data) = len(chunk), chunk.buffers()
        offsets = np.frombuffer(offsets, offset_type, chunk.offset + rows + 1)[chunk.offset :]
        if offsets[-1] - offsets[0] != rows * width or (np.diff(offsets) != width).any():
            return None
        # Read 8 bytes from the start of each string, and clear those that belong to the next.
        padded = np.zeros(rows * width + 8, np.uint8)
        padded[:-8] = np.frombuffer(data, np.uint8, rows * width, int(offsets[0]))
        words = np.ndarray(rows, "<u8", padded, strides=(width,))
        np.bitwise_and(words, np.uint64(256**width - 1), out=keys[start : start + rows])
        start += rows
    return keys


def _number_strings(column: Any, name: Any) -> Labels:
    if (keys := _pack_short_strings(column)) is None:
        return _number_dictionary(column.dictionary_encode(), name)
    codes, first_rows = number_bytes(keys)
    width = len(column[0].as_py().encode())
    strings = [key.to_bytes(width, "little").decode() for key in keys[first_rows].tolist()]
    return Labels(object_array(strings), codes)


def number(column: Any, name: Any) -> Labels:
    dtype = column.type
    if dtype.id in _STRINGS:
        return _number_strings(column, name)
    if pa.types.is_dictionary(dtype):
        return _number_dictionary(column, name)._replace(declared=True, ordered=True)
    if str(dtype) == "string_view":
        return number(column.cast(pa.large_string()), name)
    if pa.types.is_struct(dtype):
        return combined([number(field, name) for field in column.flatten()])
    if getattr(dtype, "tz", None):
        found = number_array(column.to_numpy(), name).sorted()
        return found._replace(values=object_array(pa.array(found.values).cast(dtype).to_pylist()))
    is_time = pa.types.is_timestamp(dtype) or pa.types.is_duration(dtype)
    if is_time or (dtype.id in _PLAIN and not column.null_count):
        return number_array(column.to_numpy(), name)
    return number_array(column.to_pylist(), name)
