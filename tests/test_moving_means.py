"""Leave-one-out errors under missing="mean" keep 8 digits against refits, and need few of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from plumbfit import cross_validate
from plumbfit._selection.folds import RidgeFolds

pytestmark = [
    pytest.mark.filterwarnings("ignore::plumbfit.RankWarning"),
    pytest.mark.parametrize("alpha", [0, 1e-3]),
    pytest.mark.parametrize("intercept", [True, False]),
]
ROWS = 40
FOLDS = [(np.delete(np.arange(ROWS), row), np.array([row])) for row in range(ROWS)]


@pytest.fixture
def count_refits(monkeypatch, alpha, intercept):
    """Checks every row against its own fold, and returns how many the shortcut left to a refit."""

    def check(X, y, weights=None):
        options = {"alpha": alpha, "fit_intercept": intercept, "missing": "mean"}
        expected = cross_validate(X, y, FOLDS, sample_weight=weights, **options).mse
        calls, original = [], RidgeFolds._refitted
        monkeypatch.setattr(
            RidgeFolds, "_refitted", lambda *args: calls.append(1) or original(*args)
        )
        errors = cross_validate(X, y, "loo", sample_weight=weights, **options).mse
        assert_allclose(errors, expected, rtol=1e-8)
        return len(calls)

    return check


def sample():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 5))
    return X, X.sum(axis=1) + rng.normal(size=ROWS), rng.uniform(0.5, 2, ROWS)


@pytest.mark.filterwarnings("ignore::plumbfit.AccuracyWarning")
@pytest.mark.parametrize(("distance", "offset"), [(1e-3, 1e9), (1e-6, 1e6), (1e-8, 0), (1e-8, 1e3)])
def test_nearly_dependent_gappy_columns_with_offsets(count_refits, intercept, distance, offset):
    X, y, weights = sample()
    X[:, 1] = 3 * X[:, 0] + distance * X[:, 1]
    X[[2, 9, 21], :2] = X[[9, 30], 2] = np.nan
    refits = count_refits(X + offset, y + offset, weights)
    # Without an intercept, an offset adds to the condition number.
    assert refits == 0 or (offset > 0 and not intercept)


@pytest.mark.parametrize("factor", [2, 0.1])
@pytest.mark.parametrize("offset", [0, 1e3])
def test_dependent_gappy_columns_need_few_refits(count_refits, factor, offset):
    X, y, _ = sample()
    X[:, 0] += offset
    X[[2, 9], 0] = np.nan
    X[:, 1] = factor * X[:, 0]
    assert count_refits(X, y) <= 2


def test_a_row_that_alone_breaks_a_dependence(count_refits, alpha):
    X, y, _ = sample()
    X[:, 1] = X[:, 0]
    X[5, 1] += 1
    X[2, :2] = np.nan
    assert count_refits(X, y) == (alpha == 0)


def test_long_integer_targets_keep_their_digits(count_refits):
    X, y, _ = sample()
    X[[2, 9]] = np.nan
    assert count_refits(X, (100 * y).astype(np.int64) + 2**60) == 0
