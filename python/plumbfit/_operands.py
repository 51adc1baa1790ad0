"""`solve`, `inv` and `matmul`. Plain floats go straight to the core, and the rest is converted."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ._inputs.arrays import Array, as_real
from ._plumbfit import inv_plain, matmul_plain, solve_plain

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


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


def solve(a: "ArrayLike", b: "ArrayLike") -> Array:
    """Solve `a @ x = b` by Gauss-Jordan elimination with pivoting.

    Parameters
    ----------
    a : array_like of shape (n, n)
    b : array_like of shape (n,) or (n, k)

    Returns
    -------
    x : ndarray with the shape of `b`
        float32 if both operands are, and otherwise float64.

    Raises
    ------
    SingularMatrixError
        If `a` is singular to working precision, however its rows and columns are scaled.

    Examples
    --------
    >>> from plumbfit import solve
    >>> solve([[2, 1], [1, 3]], [5, 10])
    array([1., 3.])
    """
    if (x := solve_plain(a, b)) is not None:
        return x
    matrix = _operand(a, "a", (2,))
    sides = _operand(b, "b", (1, 2))
    return _as_inputs(solve(_plain(matrix), _plain(sides)), matrix, sides)


def inv(a: "ArrayLike") -> Array:
    """Invert a square matrix by Gauss-Jordan elimination with pivoting.

    Parameters
    ----------
    a : array_like of shape (n, n)

    Returns
    -------
    inverse : ndarray of shape (n, n)
        float32 if `a` is, and otherwise float64.

    Raises
    ------
    SingularMatrixError
        If `a` is singular to working precision, however its rows and columns are scaled.

    Examples
    --------
    >>> from plumbfit import inv
    >>> inv([[2, 1], [1, 1]])
    array([[ 1., -1.],
           [-1.,  2.]])
    """
    if (inverse := inv_plain(a)) is not None:
        return inverse
    matrix = _operand(a, "a", (2,))
    return _as_inputs(inv(_plain(matrix)), matrix)


def matmul(a: "ArrayLike", b: "ArrayLike") -> Any:
    """Multiply two real matrices or vectors, with any strides.

    Parameters
    ----------
    a : array_like of shape (m, k) or (k,)
    b : array_like of shape (k, n) or (k,)

    Returns
    -------
    product : ndarray of shape (m, n), (m,) or (n,), or a scalar
        Its shape and dtype are those of `a @ b`.

    Examples
    --------
    >>> from plumbfit import matmul
    >>> matmul([[1.0, 2.0], [3.0, 4.0]], [1.0, 1.0])
    array([3., 7.])
    """
    if (product := matmul_plain(a, b)) is not None:
        return product
    return _converted_product(_operand(a, "a", (1, 2)), _operand(b, "b", (1, 2)))


def _magnitude(array: Array) -> int:
    return max(int(array.max(initial=0)), -int(array.min(initial=0)))


def _converted_product(a: Array, b: Array) -> Any:
    dtype = np.result_type(a, b)
    if dtype.kind == "f":
        working = np.float64 if dtype.itemsize == 8 else np.float32
        return matmul(_plain(a, working), _plain(b, working)).astype(dtype, copy=False)
    # Floats multiply integers exactly only while every sum stays below 2**53.
    if a.shape[-1] == len(b) and _magnitude(a) * _magnitude(b) * len(b) >= 2**53:
        return np.matmul(a, b)
    return matmul(_plain(a), _plain(b)).astype(np.int64).astype(dtype, copy=False)
