import doctest

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm, hilbert
from support import conditioned

from plumbfit import SingularMatrixError, inv, matmul, solve

EPS = np.finfo(float).eps


def test_known_systems():
    assert_array_equal(solve([[2, 1], [1, 3]], [5, 10]), [1, 3])
    assert_array_equal(solve([[0, 2], [4, 0]], [2, 8]), [2, 1])
    assert_array_equal(inv([[0, 2], [4, 0]]), [[0, 0.25], [0.5, 0]])


@pytest.mark.parametrize("function", [solve, inv, matmul])
def test_the_example_in_the_docstring_runs(function):
    [example] = doctest.DocTestFinder().find(function, globs={})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > failed == 0


def singular_matrices():
    random = np.random.default_rng(0)
    yield from (
        [[1, 2], [2, 4]],
        [[0, 0], [0, 0]],
        np.arange(1, 10).reshape(3, 3) / 10,
        [[1, 0], [3, 0]],
    )
    for size in (3, 7, 40, 200):
        yield random.normal(size=(size, size - 1)) @ random.normal(size=(size - 1, size))


@pytest.mark.parametrize("matrix", list(singular_matrices()))
@pytest.mark.parametrize("scale", [1, 1e-20, 1e20])
def test_singular_at_any_scale(matrix, scale):
    matrix = np.array(matrix, float)
    matrix[0] *= scale
    with pytest.raises(SingularMatrixError):
        solve(matrix, np.ones(len(matrix)))
    with pytest.raises(np.linalg.LinAlgError):
        inv(matrix)


@given(
    st.integers(1, 12),
    st.sampled_from([1e-20, 1e20, 1e-150]),
    st.integers(0, 2),
    st.integers(0, 999),
)
def test_regular_at_any_scale(size, scale, where, seed):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(size, size)) * (random.random((size, size)) < 0.6)
    matrix = (matrix + 2 * size * np.eye(size))[random.permutation(size)]
    rows, columns, x = np.ones(size), np.ones(size), random.uniform(1, 2, size)
    (rows[:], rows[:1], columns[:1])[where][:] = scale
    scaled = matrix * rows[:, None] * columns
    assert_allclose(solve(scaled, matrix @ x * rows) * columns, x, rtol=1e-13)
    assert_allclose(inv(scaled) * columns[:, None] * rows, np.linalg.inv(matrix), atol=1e-15)


def shooting_matrix(steps):
    """Wright's (1993) example: well-conditioned, but partial pivoting grows exponentially."""
    step = expm(0.3 * np.array([[-1 / 6, 1], [1, -1 / 6]]))
    matrix = np.eye(2 * steps + 2) - np.kron(np.eye(steps + 1, k=-1), step)
    matrix[:2, -2:] = np.eye(2)
    return matrix


def doubling_matrix(size):
    """Wilkinson's example, whose last column doubles at each step of elimination."""
    matrix = np.eye(size) - np.tri(size, k=-1)
    matrix[:, -1] = np.linspace(0.5, 1, size)
    return matrix


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    "a", [shooting_matrix(60), shooting_matrix(200), doubling_matrix(90)], ids=len
)
def test_growth_in_elimination_costs_inv_no_digits(a, transposed):
    a = a.T if transposed else a
    inverse, identity = inv(a), np.eye(len(a))
    assert np.abs(a @ inverse - identity).max() < 1e-13
    assert np.abs(inverse @ a - identity).max() < 1e-13


def hard_matrices():
    random = np.random.default_rng(1)
    yield from (hilbert(size) for size in (6, 9, 11))
    for size in (5, 9, 50, 130, 600):
        yield random.normal(size=(size, size))
        yield from (conditioned(size, size, condition, random) for condition in (1e6, 1e12))


@pytest.mark.parametrize("a", list(hard_matrices()), ids=len)
def test_residuals_are_as_small_as_numpys(a):
    random = np.random.default_rng(2)
    for b in (random.normal(size=len(a)), a @ random.normal(size=(len(a), 37))):
        ours, theirs = solve(a, b), np.linalg.solve(a, b)
        rounding = EPS * np.linalg.norm(np.abs(a) @ np.abs(theirs))
        assert np.linalg.norm(a @ ours - b) <= 2 * max(np.linalg.norm(a @ theirs - b), rounding)
    ours, theirs, identity = inv(a), np.linalg.inv(a), np.eye(len(a))
    rounding = EPS * np.linalg.norm(np.abs(a) @ np.abs(theirs))
    assert np.linalg.norm(a @ ours - identity) <= 2 * max(
        np.linalg.norm(a @ theirs - identity), rounding
    )


LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    lambda a: a[::-1].copy()[::-1],
    lambda a: a.astype(">f8"),
]


@given(st.tuples(*[st.integers(0, 40)] * 3), st.sampled_from(LAYOUTS), st.sampled_from(LAYOUTS))
def test_matmul_for_any_strides(shape, left, right):
    random = np.random.default_rng(shape)
    a, b = (random.integers(-9, 9, s).astype(float) for s in (shape[:2], shape[1:]))
    assert_array_equal(matmul(left(a), right(b)), a @ b, strict=True)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1100, 300), (300, 1200)),
        ((9, 300_000), (300_000, 7)),
        ((10**6,), (10**6,)),
        ((3000, 900), (900,)),
        ((900,), (900, 3000)),
        ((3,), (3,)),
        ((1, 1), (1, 2_000_000)),
    ],
)
def test_matmul_of_large_and_flat_operands(left, right):
    random = np.random.default_rng(0)
    a, b = (random.integers(-9, 9, shape).astype(float) for shape in (left, right))
    assert_array_equal(matmul(a, b), a @ b, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.uint8, np.int64, bool])
def test_matmul_keeps_numpys_dtype(dtype):
    a = np.random.default_rng(0).integers(0, 12, (6, 6)).astype(dtype)
    assert_array_equal(matmul(a, a), a @ a, strict=True)


def test_large_integers_multiply_exactly():
    assert matmul([2**30 + 1, 1], [2**30 + 1, 1]) == (2**30 + 1) ** 2 + 1


@pytest.mark.parametrize("layout", LAYOUTS)
def test_solve_leaves_inputs_of_any_layout_alone(layout):
    original = np.random.default_rng(0).normal(size=(21, 21))
    a, b = layout(original.copy()), layout(original[:, :5].copy())
    assert_allclose(solve(a, b), np.eye(21, 5), atol=1e-13)
    assert_allclose(inv(a), np.linalg.inv(original), atol=1e-12)
    assert_array_equal(np.c_[a, b], np.c_[original, original[:, :5]])


def test_a_field_of_one_packed_record():
    assert solve(np.eye(1), np.ones(1, [("b", "f8"), ("a", "u1")])["b"]) == [1]


def test_empty_and_single_precision():
    assert solve(np.empty((0, 0)), np.empty(0)).shape == (0,)
    assert inv(np.empty((0, 0))).shape == (0, 0)
    assert inv(np.eye(2, dtype=np.float32)).dtype == np.float32


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: solve(np.ones((2, 3)), np.ones(2)), "2 rows and 3 columns"),
        (lambda: solve(np.eye(2), np.ones(3)), "a has 2 rows, but b has 3"),
        (lambda: solve([[1, np.nan], [0, 1]], [1, 1]), "a contains NaN at row 0, column 1"),
        (lambda: inv([[1, 0], [np.inf, 1]]), "a contains infinity at row 1, column 0"),
        (lambda: solve(np.eye(2), [1, np.inf]), "b contains infinity at row 1"),
        (lambda: solve([[1e-200]], [1e200]), "too large"),
        (lambda: inv(np.ones((2, 2, 2))), r"shape \(2, 2, 2\)"),
        (lambda: inv(np.eye(2) * 1j), "Complex"),
        (lambda: matmul(np.ones((2, 3)), np.ones((2, 3))), "a has 3 columns, but b has 2 rows"),
        (lambda: matmul(2.0, np.ones(2)), "dimensions"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
