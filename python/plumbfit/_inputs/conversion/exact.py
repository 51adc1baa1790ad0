"""Values that float64 cannot hold, each as its nearest float64 and a low part, which is the rest.

The core adds the low parts back after it has centred a column. None stands for all zeros.
"""

import math
import numbers
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


def split_seconds(values: Array) -> tuple[Array, Array | None]:
    """Durations in seconds or times in seconds since 1970, and their low parts. NaT becomes NaN."""
    if values.dtype.kind == "M":
        unit = np.promote_types(values.dtype, "datetime64[s]")
        values = values.astype(unit, copy=False) - np.datetime64(0, "s")
    second = np.timedelta64(1, "s")
    seconds, whole = values / second, values.astype("timedelta64[s]")
    low = np.nan_to_num((values - whole) / second - (seconds - whole / second))
    return seconds, low if low.any() else None


def may_hold_rounded_integers(values: Array) -> bool:
    """Whether these numbers reach the size at which float64 skips integers."""
    flat = values.ravel("K")
    if flat.dtype.kind in "iu" and flat.size:
        ends = flat[flat.argmax()], flat[flat.argmin()]  # These start faster than a reduction.
    else:
        ends = np.fmax.reduce(flat, initial=0), np.fmin.reduce(flat, initial=0)
    return max(float(ends[0]), -float(ends[1])) >= 2**53


def _low_part(value: Any, high: float) -> float:
    if math.isfinite(high) and isinstance(value, numbers.Integral):
        return float(int(value) - int(high))
    return float(value - Decimal(high)) if math.isfinite(high) and type(value) is Decimal else 0.0


def low_parts(exact: Array, high: Array) -> Array | None:
    """The low parts of integers or objects. `high` has their floats, and NaN at any gap."""
    if exact.dtype == object:
        low = np.array([*map(_low_part, exact.flat, high.flat)]).reshape(high.shape)
    else:
        # Each half is exact in float64, and so is each difference.
        bottom = exact & 0xFFFFFFFF
        low = np.nan_to_num(((exact - bottom).astype(np.float64) - high) + bottom)
    return low if low.any() else None
