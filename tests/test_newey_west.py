"""Newey-West errors, against their definition in exact arithmetic."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from flint import fmpq, fmpq_mat
from numpy.testing import assert_allclose, assert_array_equal
from support import public_table, regression

from plumbfit import LinearRegression, regress

X = np.array([[1.0], [4], [2], [8], [5], [7], [3], [6]])
Y = np.array([3, 1, 4, 1, 5, 9, 2, 6])


def hac(X, y, lag=1, weights=None, time=None, **options):
    model = LinearRegression(cov_type="HAC", max_lag=lag, **options)
    return model.fit(X, y, weights, time=time)


def exact_errors(X, y, weights, time, lag):
    def matrix(rows):
        return fmpq_mat([[fmpq(*Fraction(v).as_integer_ratio()) for v in row] for row in rows])

    design, target = matrix(np.c_[X, np.ones(len(X))].tolist()), matrix(y[:, None].tolist())
    weighted = design.transpose() * matrix(np.diag(weights).tolist())
    influence = (weighted * design).inv() * weighted
    residuals = (target - design * (influence * target)).entries()
    rows, terms = design.nrows(), design.ncols()
    kernel = np.maximum(lag + 1 - abs(time[:, None] - time), 0).tolist()
    noise = [[kernel[i][j] * residuals[i] * residuals[j] for j in range(rows)] for i in range(rows)]
    covariance = influence * fmpq_mat(noise) * influence.transpose()
    return np.sqrt(
        [float(covariance[j, j] * rows / (rows - terms) / (lag + 1)) for j in range(terms)]
    )


@pytest.mark.parametrize("seed", range(60))
def test_eight_digits_with_gaps_weights_and_sentinels(seed):
    random = np.random.default_rng(seed)
    rows, lag = random.integers(8, 40), int(random.choice([0, 1, 3, 10, 100]))
    X = random.normal(size=(rows, 3)).cumsum(axis=1) + random.choice([0, 2000, 1e9], 3)
    y = X @ random.normal(size=3) + random.normal(size=rows) * random.choice([1, 1e-3])
    if seed % 3 == 0:
        (X if seed % 2 else y)[random.integers(rows)] = 99999999
    weights = 10 ** random.uniform(-1, 1, rows) ** random.choice([1, 0])
    time = random.permutation(np.r_[0, 1, 1 + random.choice([1, 1, 2, 7], rows - 2).cumsum()])
    model = hac(X, y, lag, weights, time)
    expected = exact_errors(X, y, weights, time, lag)
    assert_allclose([*model.stderr_, model.intercept_stderr_], expected, rtol=1e-8)


@pytest.mark.parametrize("lag", [0, 7, 3000])
def test_many_rows_and_targets_agree_with_statsmodels(lag):
    X, y = regression(13_000, 3, targets=2)
    options = {"cov_type": "HAC", "cov_kwds": {"maxlags": lag, "use_correction": True}}
    expected = sm.OLS(y[:, 1], sm.add_constant(X)).fit(**options).bse[1:]
    order = np.random.default_rng(0).permutation(13_000)
    for model in (hac(X, y, lag), hac(X[order], y[order], lag, time=order)):
        assert_allclose(model.stderr_[1], expected, rtol=1e-9)


def test_a_gap_among_many_rows_is_as_rows_of_zeros():
    X, y = regression(9000, 2)
    kept = np.random.default_rng(0).random(9000) < 0.6
    with_gaps = hac(X[kept], y[kept], 9, time=np.flatnonzero(kept), fit_intercept=False)
    zeros = hac(X * kept[:, None], y * kept, 9, fit_intercept=False)
    correction = kept.sum() / (kept.sum() - 2) / (9000 / 8998)
    assert_allclose(with_gaps.stderr_**2, zeros.stderr_**2 * correction, rtol=1e-10)


def test_the_minimum_wage_in_puerto_rico():
    table = public_table("wooldridge", "prminwge").sample(frac=1, random_state=0)
    formula = "lprepop ~ lmincov + lusgnp + lprgnp + t"
    summary = regress(formula, table, cov_type="HAC", max_lag=2, time="year").summary()
    row = summary["lmincov"]
    assert_allclose([row.coef, row.stderr], [-0.21226124, 0.04571867], atol=5e-9)
    assert "Newey-West, lag 2" in str(summary)


PERIODS = np.array([0, 1, 2, 3, 4, 7, 8, 9])
TIMES = {
    "whole numbers": PERIODS + 1,
    "every fifth year": 1950 + 5 * PERIODS,
    "fractions of a year": np.round(1990 + PERIODS / 12, 3),
    "months": pd.date_range("2020-01-01", periods=10, freq="MS")[PERIODS],
    "last working days": pd.date_range("2020-01-01", periods=10, freq="BME")[PERIODS],
    "quarters": pd.period_range("2020Q1", periods=10, freq="Q")[PERIODS],
    "days across summer time": pd.date_range("2024-03-28", periods=10, tz="Europe/Berlin")[PERIODS],
    "dates as objects": list(pd.date_range("2020-01-01", periods=10).date[PERIODS]),
    "nanoseconds": 1_700_000_000_000_000_000 + PERIODS,
}


@pytest.mark.parametrize("name", TIMES)
def test_gaps_are_respected_in_any_form_of_time(name):
    uncorrected = np.sqrt(6 / 8)
    assert hac(X, Y).stderr_[0] * uncorrected == pytest.approx(0.467616, abs=5e-7)
    found = hac(X[::-1], Y[::-1], time=TIMES[name][::-1]).stderr_[0]
    assert found * uncorrected == pytest.approx(0.464448, abs=5e-7)


def test_a_date_out_of_step_does_not_shorten_the_lag():
    X, y = regression(100, 2)
    months = pd.date_range("2000-01-01", periods=100, freq="MS") + pd.to_timedelta(
        8 * (np.arange(100) == 50), "D"
    )
    assert_array_equal(hac(X, y, 4, time=months).stderr_, hac(X, y, 4).stderr_)
    with pytest.warns(UserWarning, match="or more periods apart, and max_lag is 4"):
        hac(X, y, 4, time=(months - months[0]).days)


def test_a_dropped_row_is_as_if_it_had_never_been():
    y, time = np.r_[Y[:3], np.nan, Y[4:]], np.r_[0, np.nan, 2:8]
    kept = [0, 2, 4, 5, 6, 7]
    assert_allclose(
        hac(X, y, time=time, missing="drop").stderr_, hac(X[kept], Y[kept], time=kept).stderr_
    )
    kept = np.isfinite(y)
    assert_allclose(hac(X, y, missing="drop").stderr_, hac(X[kept], Y[kept]).stderr_)


@pytest.mark.parametrize(("rows", "lag"), [(20, 2), (100, 4), (1000, 6)])
def test_the_default_lag(rows, lag):
    X, y = regression(rows, 2)
    assert hac(X, y, None).summary().max_lag == lag
    assert_array_equal(hac(X, y, None).stderr_, hac(X, y, lag).stderr_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": [1, 2, 3, 4, 5, 6, 7, 2]}, "rows 1 and 7 have the same time"),
        ({"time": [1, 2, 3]}, "X has 8 rows, but time has 3"),
        ({"time": np.r_[1:8, np.nan]}, "time is missing or infinite at row 7"),
        ({"time": list("abcdefgh")}, "must hold numbers or dates"),
        ({"time": np.sqrt(np.arange(8))}, "not evenly spaced"),
        ({"lag": -1}, "max_lag must be an integer"),
        ({"lag": 10**30}, "max_lag must be at most"),
    ],
)
def test_a_fault_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        hac(X, Y, **options)


def test_time_and_lags_are_not_ignored():
    with pytest.raises(ValueError, match='time needs cov_type="HAC"'):
        LinearRegression().fit(X, Y, time=PERIODS)
    with pytest.raises(ValueError, match='max_lag needs cov_type="HAC"'):
        LinearRegression(max_lag=2).fit(X, Y)
