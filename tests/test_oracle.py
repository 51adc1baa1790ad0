"""The oracle itself, against fractions and against answers that are known in closed form."""

import mpmath
import numpy as np
import pytest
from exact import exact_fit
from numpy.testing import assert_allclose
from oracle import oracle
from support import conditioned, regression, weights_for


def gap(values, references):
    return max(abs(a - b) / (abs(b) or 1) for a, b in zip(values, references, strict=True))


@pytest.mark.parametrize("alpha", [0, 1e-3])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("condition", [3, 1e5, 1e12])
def test_it_agrees_with_fractions(condition, intercept, alpha):
    random = np.random.default_rng(0)
    X = (conditioned(30, 5, condition, random) + 50) * [1e-90, 1, 1e-3, 1e90, 7]
    Y, weights = random.normal(size=(30, 2)) + 1e9, weights_for(30) * (np.arange(30) > 2)
    answer = oracle(X, Y, weights, intercept, [alpha, 5 * alpha])
    for ours, y, own_alpha in zip(answer.fits, Y.T, [alpha, 5 * alpha], strict=True):
        exact = exact_fit(X, y, weights, intercept, own_alpha)
        assert gap([*ours.coef, ours.intercept], [*exact.coef, exact.intercept]) < 1e-24
        if not alpha:
            assert gap(ours.stderr, exact.stderr) < 1e-15
            assert not intercept or gap([ours.intercept_stderr], [exact.intercept_stderr]) < 1e-15
            for name in ("condition", "clearance", "unexplained"):
                assert getattr(ours, name) == pytest.approx(getattr(exact, name), rel=1e-8, abs=0)


def test_a_doubled_copy_takes_twice_the_share_and_a_constant_none():
    X, y = regression(20, 2)
    answer, exact = oracle(np.c_[X, 2 * X[:, 0], np.full(20, 3.0)], y), exact_fit(X, y)
    (ours,), (first, second) = answer.fits, exact.coef
    assert (answer.rank, answer.intercept_identified) == (2, False)
    assert answer.identified.tolist() == [False, True, False, False]
    assert gap(ours.coef, [first / 5, second, 2 * first / 5, 0]) < 1e-24
    assert gap(ours.stderr[1:2], exact.stderr[1:]) < 1e-15
    assert [mpmath.isnan(error) for error in ours.stderr] == [True, False, True, True]


@pytest.mark.parametrize("features", [12, 80])
def test_more_columns_than_rows_give_the_pseudoinverse(features):
    X, y = regression(9, features)
    answer, centred = oracle(X, y), X - X.mean(axis=0)
    expected = np.linalg.pinv(centred, 1e-10) @ (y - y.mean())
    singular = np.linalg.svd(centred / centred.std(axis=0), compute_uv=False)
    assert (answer.rank, answer.identified.any()) == (8, False)
    assert answer.fits[0].error(expected) < 1e-13
    assert_allclose(answer.condition, singular[0] / singular[7], rtol=1e-10)
