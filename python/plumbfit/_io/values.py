"""Numbers, arrays and parameters as JSON values, and back."""

import math
from typing import Any

import numpy as np

from .._inputs.conversion.arrays import Array

_NOT_FINITE = ("nan", "inf", "-inf")


def write_value(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple):
        return {"tuple": [write_value(item) for item in value]}
    if isinstance(value, list | range):
        return [write_value(item) for item in value]
    array = np.asarray(value)
    return {"shape": list(array.shape), "values": write_numbers(array)}


def read_value(value: Any) -> Any:
    if isinstance(value, list):
        return [read_value(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "tuple" in value:
        return tuple(read_value(item) for item in value["tuple"])
    if "number" in value:
        return float(value["number"])
    return read_numbers(value["values"]).reshape(value["shape"])


def write_numbers(values: Array) -> list[Any]:
    """JSON has no NaN or infinity, so those are written as strings."""
    numbers = values.astype(np.float64).ravel().tolist()
    return (
        numbers
        if np.isfinite(values).all()
        else [n if math.isfinite(n) else str(n) for n in numbers]
    )


def read_numbers(values: list[Any]) -> Array:
    require(isinstance(values, list), "a list of numbers is something else")
    require(all(type(n) in (float, int) or n in _NOT_FINITE for n in values), "a number is not one")
    return np.array([float(number) for number in values])


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**53
