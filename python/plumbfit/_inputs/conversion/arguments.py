"""An argument that must hold numbers as an array, whether it is a list, an array or a frame."""

from typing import Any

import numpy as np

from .arrays import Array, as_array, is_frame_like, split_real
from .frames import Source, numbers_of, stacked


def as_real(values: Any, name: str) -> Array:
    """A plain array of booleans, integers or floats. Masked and null entries become NaN."""
    if type(values) is np.ndarray:
        return split_real(values, name)[0]
    if is_frame_like(values):
        source = Source.of(values, name)
        return stacked(source, numbers_of(source, name))
    return split_real(as_array(values, name), name)[0]


def as_targets(values: Any, name: str) -> Array:
    """An array of shape (n,) or (n, targets)."""
    array = as_real(values, name)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have 1 or 2 dimensions, but has shape {array.shape}")
    return array


def as_weights(values: Any, rows: int) -> Array | None:
    """A weight for each row. The core checks their values as it reads them."""
    if values is None:
        return None
    weights = as_real(values, "sample_weight")
    if weights.ndim == 0:
        return np.broadcast_to(weights, rows)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must have 1 dimension, but has shape {weights.shape}")
    if len(weights) != rows:
        raise ValueError(f"there are {rows} rows, but sample_weight has {len(weights)}")
    return weights
