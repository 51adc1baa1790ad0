"""Which columns are dependent, by one rule for fits, streams, groups and windows.

All the data is generated.
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import oracle

from plumbfit import LinearRegression, Moments, RankWarning, fit_groups, fit_rolling

every_route = pytest.mark.parametrize("route", ["fit", "partial_fit", "merge", "groups", "windows"])


class Outcome(NamedTuple):
    dependent: bool
    coef: np.ndarray
    r2: float


def fit_by(route, X, y):
    if route in ("groups", "windows"):
        groups = np.zeros(len(y), int)
        fits = fit_groups(X, y, groups) if route == "groups" else fit_rolling(X, y, len(y))
        return Outcome(fits.status[-1] == "dependent", fits.coef[-1], fits.r2[-1])
    model, half = LinearRegression(), len(y) // 2
    chunks = [(X[:half], y[:half]), (X[half:], y[half:])]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if route == "fit":
            model.fit(X, y)
        elif route == "merge":
            model.fit_moments(sum(Moments.from_data(*chunk) for chunk in chunks))
        else:
            model.partial_fit(*chunks[0])
            caught.clear()
            model.partial_fit(*chunks[1])
    dependent = model.rank_ < X.shape[1]
    assert any(warning.category is RankWarning for warning in caught) == dependent
    return Outcome(dependent, model.coef_, model.summary().r2)


def assert_exact(outcome, X, y, tolerance=1e-12):
    assert not outcome.dependent
    assert oracle(X.astype(float), y).fits[0].error(outcome.coef) < tolerance


@every_route
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("repeats", [1, 10])
def test_years_and_their_squares(route, dtype, repeats):
    year = np.tile(np.arange(2021, 2025), repeats)
    outcome = fit_by(route, np.c_[year, year**2].astype(dtype), (year - 2022.0) ** 2)
    assert not outcome.dependent
    assert_allclose([*outcome.coef, outcome.r2], [-4044, 1, 1], rtol=1e-11)


@every_route
@pytest.mark.parametrize("dtype", ["int64", "uint64", "datetime64[ns]"])
def test_integers_and_dates_are_exact(route, dtype):
    k = np.arange(40)
    start, y = 17 * 10**17 + 1000003 * k, 50 * (7 * k % 10)
    X = np.c_[start, start + y].astype(dtype)
    is_dates = X.dtype.kind == "M"
    outcome = fit_by(route, pd.DataFrame(X, columns=["start", "end"]) if is_dates else X, y)
    assert not outcome.dependent
    # A date's coefficient is per second.
    assert_allclose(outcome.coef / (1e9 if is_dates else 1), [-1, 1], rtol=1e-11)


@every_route
def test_integers_need_no_signal_to_be_independent(route):
    random = np.random.default_rng(0)
    small, y = random.integers(100, size=(50, 2)), random.normal(size=50)
    small[:, 1] += 1000 * small[:, 0]
    assert_exact(fit_by(route, small + 2**62, y), small, y)


@every_route
@pytest.mark.parametrize("signal", [1, 0])
@pytest.mark.parametrize(
    ("dtype", "offset"), [(np.float32, 2**20), (np.float32, 2**23), (np.float64, 2**52)]
)
def test_an_offset_never_makes_a_column_dependent(route, dtype, offset, signal):
    random = np.random.default_rng(0)
    small = random.integers(4, size=(200, 3))
    y = signal * small @ [1, -2, 3] + random.normal(size=200)
    assert_exact(fit_by(route, (small + offset).astype(dtype), y), small, y)


@every_route
def test_float32_coordinates_of_one_street(route):
    random = np.random.default_rng(0)
    X = ([47.6062, -122.3321] + 2e-5 * random.normal(size=(300, 2))).astype(np.float32)
    y = (X - X[0]).astype(float) @ [1e5, -2e5] + random.normal(size=300)
    assert_exact(fit_by(route, X, y), X, y)


def rounded_sum(rows=500):
    """Columns a, b and a + b in float32, what the sum lost to rounding, and noise."""
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, rows)).astype(np.float32)
    return np.c_[a, b, a + b], (a + b).astype(float) - a - b, random.normal(size=rows)


@every_route
def test_a_column_that_explains_y_is_never_left_out(route):
    X, lost, noise = rounded_sum()
    y = X[:, 0] + lost / lost.std() + 0.1 * noise
    outcome = fit_by(route, X, y)
    assert_exact(outcome, X, y)
    assert outcome.r2 > 0.99


@every_route
@pytest.mark.parametrize("remainder", [1, 1e-2, 1e-4])
def test_the_same_values_give_the_same_fit_in_any_dtype(route, remainder):
    random = np.random.default_rng(0)
    X = np.round(3e4 * (random.normal(size=(200, 1)) + remainder * random.normal(size=(200, 4))))
    X, y = X + 8e6, random.normal(size=200)
    for dtype in (np.float32, np.float64, np.int32, np.int64):
        assert_exact(fit_by(route, X.astype(dtype), y), X, y)


@every_route
@pytest.mark.parametrize("rows", [30, 500, 20_000])
def test_a_float32_sum_is_dependent(route, rows):
    X, _, noise = rounded_sum(rows)
    outcome = fit_by(route, X, X[:, 0] + 0.1 * noise)
    assert outcome.dependent
    if route not in ("groups", "windows"):
        assert_allclose(outcome.coef, [2 / 3, -1 / 3, 1 / 3], atol=0.1)


def normalised_rows(rows, features):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features)).astype(np.float32)
    X -= X.mean(axis=1, keepdims=True)
    X /= X.std(axis=1, keepdims=True)
    return X, X[:, 0] + random.normal(size=rows)


@every_route
@pytest.mark.parametrize("features", [3, 12, 70])
def test_float32_rows_that_sum_to_zero_are_dependent(route, features):
    assert fit_by(route, *normalised_rows(400, features)).dependent


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_normalised_float32_embeddings_lose_one_rank(method):
    with pytest.warns(RankWarning, match="rank 383"):
        model = getattr(LinearRegression(), method)(*normalised_rows(4000, 384))
    assert model.rank_ == 383
    assert np.abs(model.coef_).max() < 1.1
