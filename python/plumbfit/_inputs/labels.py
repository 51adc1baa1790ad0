"""Numbering the labels of groups, clusters and categories."""

from typing import Any

import numpy as np

from .. import _plumbfit
from .arrays import Array, is_frame_like


def object_array(values: Any) -> Array:
    """One dimension of objects, even if they are tuples."""
    return np.fromiter(values, dtype=object, count=len(values))


def recode(codes: Array, new_codes: Any, missing: int = -1) -> Array:
    """Replace code i by new_codes[i], and -1, which marks a missing label, by `missing`."""
    return np.append(np.asarray(new_codes, dtype=np.int32), np.int32(missing)).take(codes)


def _is_missing(label: Any) -> bool:
    # NaN and NaT differ from themselves; pandas.NA refuses to say.
    return label is None or type(label).__name__ == "NAType" or bool(label != label)


def number_array(values: Any, name: str) -> tuple[Array, Array]:
    """The distinct labels in any order, and each row's code."""
    if np.ma.is_masked(values):
        values = values.tolist()
    array = object_array(values) if isinstance(values, list | tuple) else np.asarray(values)
    if array.ndim != 1:
        raise ValueError(f"{name} must have 1 dimension, but has shape {array.shape}")
    if array.dtype.kind in "OT" or array.dtype.itemsize == 0:
        labels = array.tolist()
        positions = {label: code for code, label in enumerate(dict.fromkeys(labels))}
        codes = np.fromiter(map(positions.__getitem__, labels), np.int32, len(labels))
        return object_array(positions), codes
    if array.dtype.kind == "f":
        # Labels are compared by their bytes, in which 0.0 and -0.0 differ.
        array = array + 0.0 if array.dtype.itemsize <= 8 else array.astype(np.float64) + 0.0
    array = np.ascontiguousarray(array)
    codes, first_rows = _plumbfit.number_labels(array.view(np.uint8), array.dtype.itemsize)
    return array[first_rows], codes


def sort_labels(labels: Array, codes: Array) -> tuple[Array, Array]:
    """Sort the distinct labels, leaving out those that stand for a missing value."""
    if labels.dtype == object:
        present = [code for code, label in enumerate(labels) if not _is_missing(label)]
        try:
            present.sort(key=labels.__getitem__)
        except TypeError:
            present.sort(key=lambda code: (type(labels[code]).__name__, str(labels[code])))
        order = np.array(present, dtype=np.intp)
    else:
        order = np.argsort(labels)[: np.count_nonzero(labels == labels)]
    ranks = np.full(len(labels), -1)
    ranks[order] = np.arange(len(order))
    return labels[order], recode(codes, ranks)


def number_labels(values: Any, name: str, rows: int, present: Array | None) -> tuple[Array, Array]:
    """The sorted distinct labels and each row's code. Only absent rows may lack a label."""
    if is_frame_like(values):
        from .frames import labels_of

        labels, codes = labels_of(values, name)
    else:
        labels, codes = sort_labels(*number_array(values, name))
    if len(codes) != rows:
        raise ValueError(f"X has {rows} rows, but {name} has {len(codes)}")
    unlabelled = codes < 0 if present is None else (codes < 0) & present
    if unlabelled.any():
        raise ValueError(f"{name} has a missing label at row {unlabelled.argmax()}")
    return labels, codes
