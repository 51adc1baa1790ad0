"""Checks of the options that estimators and functions take."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._wording import listed
from .conversion.arguments import as_real


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    if not isinstance(value, (str, bool, np.bool_)) or value not in choices:
        raise ValueError(f"{name} must be one of {listed([*map(repr, choices)])}, not {value!r}")


def check_number(
    name: str, value: Any, *, least: float = 0, above: bool = False, whole: bool = False
) -> None:
    """Require a finite number that is at least, or above, `least`."""
    kind = numbers.Integral if whole else numbers.Real
    # NumPy counts its durations as integers.
    sound = isinstance(value, kind) and not isinstance(value, bool | np.timedelta64)
    sound = sound and np.isfinite(float(value))
    if not sound or value < least or (above and value == least):
        is_infinite = isinstance(value, numbers.Real) and value == np.inf
        noun = "an integer" if whole else "a finite number" if is_infinite else "a number"
        bound = f"{'above' if above else 'of at least'} {least}"
        raise ValueError(f"{name} must be {noun} {bound}, not {value!r}")


def checked_penalties(values: Any, name: str, *, above: bool) -> list[float]:
    """A number or several as a list. Each must be at least 0, or `above` it."""
    if type(values) is float and 0 < values < np.inf:
        return [values]
    array = np.atleast_1d(as_real(values, name))
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be a number or a list of them, not {values!r}")
    array = array.astype(float)
    if not (0 < array.min() <= array.max() < np.inf):
        for penalty in array.tolist():
            check_number(name, penalty, above=above)
    return array.tolist()
