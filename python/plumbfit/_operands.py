"""`solve`, `inv` and `matmul`, and what they do with operands that are not plain floats."""

from typing import Any

import numpy as np

from ._inputs.conversion.arguments import as_real
from ._inputs.conversion.arrays import Array
from ._plumbfit import inv, matmul, set_fallbacks, solve

__all__ = ["inv", "matmul", "solve"]


def _operand(values: Any, name: str, dimensions: tuple[int, ...]) -> Array:
    array = as_real(values, name)
    if array.ndim not in dimensions:
        wanted = " or ".join(map(str, dimensions))
        raise ValueError(f"{name} must have {wanted} dimensions, but has shape {array.shape}")
    return array


def _plain(array: Array, dtype: Any = np.float64) -> Array:
    # NumPy calls an array aligned whatever the strides of its axes of length 0 or 1.
    usable = array.dtype == dtype and array.flags.aligned and min(array.shape) > 1
    return array if usable else np.array(array, dtype, order="C")


def _as_inputs(result: Array, *inputs: Array) -> Array:
    single = all(array.dtype.type is np.float32 for array in inputs)
    return result.astype(np.float32) if single else result


def _solve(a: Any, b: Any) -> Array:
    a, b = _operand(a, "a", (2,)), _operand(b, "b", (1, 2))
    return _as_inputs(solve(_plain(a), _plain(b)), a, b)


def _inv(a: Any) -> Array:
    a = _operand(a, "a", (2,))
    return _as_inputs(inv(_plain(a)), a)


def _magnitude(array: Array) -> int:
    return max(int(array.max(initial=0)), -int(array.min(initial=0)))


def _matmul(a: Any, b: Any) -> Any:
    a, b = _operand(a, "a", (1, 2)), _operand(b, "b", (1, 2))
    dtype = np.result_type(a, b)
    if dtype.kind == "f":
        working = np.float64 if dtype.itemsize == 8 else np.float32
        return matmul(_plain(a, working), _plain(b, working)).astype(dtype, copy=False)
    # Floats multiply integers exactly only while every sum stays below 2**53.
    if a.shape[-1] == len(b) and _magnitude(a) * _magnitude(b) * len(b) >= 2**53:
        return np.matmul(a, b)
    return matmul(_plain(a), _plain(b)).astype(np.int64).astype(dtype, copy=False)


set_fallbacks(solve=_solve, inv=_inv, matmul=_matmul)
