"""The `groups` and `clusters` arguments as an integer code for each row."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from .alignment import check_aligned
from .arrays import Array, is_frame_like
from .frames import labels_of
from .labels import Labels, combined, count_codes, number_array, recode


def number_columns(values: Any, name: str) -> list[Labels]:
    if not is_frame_like(values):
        return [number_array(values, name)]
    return labels_of(values, name)


def _sorted_and_used(found: Labels, name: str, rows: int) -> Labels:
    if len(found.codes) != rows:
        raise ValueError(f"X has {rows} rows, but {name} has {len(found.codes)}")
    if (found := found.sorted()).declared:
        found = found.select(np.flatnonzero(count_codes(found.codes, len(found.values))))
    return found._replace(codes=found.codes.astype(np.int32, copy=False))


def _check_labelled(codes: Array, name: str, present: Array | None) -> None:
    unlabelled = codes < 0 if present is None else (codes < 0) & present
    if unlabelled.any():
        raise ValueError(f"{name} has a missing label at row {unlabelled.argmax()}")


def is_list_of_series(values: Any) -> bool:
    return isinstance(values, list | tuple) and len(values) > 0 and is_frame_like(values[0])


def number_labels(values: Any, name: str, rows: int, present: Array | None) -> tuple[Array, Array]:
    """The sorted distinct labels and each row's code. Only absent rows may lack a label."""
    parts = values if is_list_of_series(values) else [values]
    check_aligned(**{f"{name}[{j}]": part for j, part in enumerate(parts)})
    columns = [column for part in parts for column in number_columns(part, name)]
    found = _sorted_and_used(columns[0] if len(columns) == 1 else combined(columns), name, rows)
    _check_labelled(found.codes, name, present)
    return found.values, found.codes


def split_columns(clusters: Any, rows: int, name: str) -> list[Any]:
    """The columns or frames of an argument such as `clusters`. A row's tuple is one label."""
    if is_frame_like(clusters):
        is_index = hasattr(type(clusters), "get_level_values")
        return (
            [*map(clusters.get_level_values, range(clusters.nlevels))] if is_index else [clusters]
        )
    if isinstance(clusters, Mapping):
        raise TypeError(f"{name} must be a frame, an array or a list of columns, not a dict")
    if not isinstance(clusters, list | tuple):
        array = clusters if np.ma.is_masked(clusters) else np.asarray(clusters)
        return list(array.T) if array.ndim == 2 and array.shape[1] else [array]
    first = clusters[0] if clusters else ""
    if isinstance(first, str | bytes) or not isinstance(first, Sized):
        return [clusters]
    if len(clusters) != rows or is_frame_like(first):
        return list(clusters)
    if isinstance(first, tuple):
        return [clusters]
    if {len(row) if isinstance(row, Sized) else 0 for row in clusters} != {len(first) or None}:
        raise ValueError(f"the rows of {name} must all have the same number of labels")
    return [*zip(*clusters, strict=True)]


def cluster_codes(clusters: Any, rows: int, **others: Any) -> list[Array]:
    """An array of int32 codes for each column of `clusters`, with -1 for a missing label.

    `clusters` is one column, or several as a frame, a MultiIndex, a 2-D array or a list. Its
    index must agree with those of the `others`.
    """
    parts = split_columns(clusters, rows, "clusters")
    names = [f"clusters[{j}]" for j in range(len(parts))] if len(parts) > 1 else ["clusters"]
    check_aligned(**others, **dict(zip(names, parts, strict=True)))
    found = [column for part in parts for column in number_columns(part, "clusters")]
    return [_sorted_and_used(column, "clusters", rows).codes for column in found]


def among_present(codes: Array, name: str, present: Array | None) -> Array:
    """Codes from 0 up with none unused, and -1 for an absent row. Only those may lack a label."""
    _check_labelled(codes, name, present)
    if present is None or present.all():
        return codes
    codes = np.where(present, codes, np.int32(-1))
    return recode(codes, np.cumsum(count_codes(codes, codes.max(initial=-1) + 1) > 0) - 1)
