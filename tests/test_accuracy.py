"""Known hard problems, with default settings."""

import numpy as np
import pytest
from exact import digits, exact_fit
from numpy.testing import assert_allclose, assert_array_equal
from support import NIST_DEGREES, conditioned, nist, regression

from plumbfit import AccuracyWarning, LinearRegression, RankWarning, fit_rolling


@pytest.mark.parametrize("name", NIST_DEGREES)
def test_nist_coefficients_match_exact_arithmetic(name):
    X, y, intercept, _ = nist(name)
    model, exact = (
        LinearRegression(fit_intercept=intercept).fit(X, y),
        exact_fit(X, y, None, intercept),
    )
    found = map(digits, [model.intercept_, *model.coef_], [exact.intercept, *exact.coef])
    assert min(found) >= (11 if name == "Filip" else 12)


@pytest.mark.parametrize("name", NIST_DEGREES)
def test_nist_certified_statistics(name):
    X, y, intercept, certified = nist(name)
    summary = LinearRegression(fit_intercept=intercept).fit(X, y).summary()
    ours = [*summary.stderr, summary.residual_sd, summary.r2]
    theirs = [*certified["stderr"], certified["residual_sd"], certified["r2"]]
    assert min(digits(a, b) for a, b in zip(ours, theirs, strict=True)) >= (
        7 if name == "Filip" else 10
    )


def test_mixed_units():
    a, b = 1e6 * np.arange(1, 7), np.array([0.03, 0.01, 0.04, 0.01, 0.05, 0.02])
    model = LinearRegression().fit(np.c_[a, b], 5 + 1e-6 * a + 200 * b)
    assert_allclose([*model.coef_, model.intercept_], [1e-6, 200, 5], rtol=1e-12)


@pytest.mark.parametrize("dtype", [np.int64, np.float64, np.float32])
def test_raw_polynomial(dtype):
    t = np.arange(2010, 2021)
    model = LinearRegression().fit(np.c_[t, t**2].astype(dtype), (t - 2015) ** 2)
    assert_array_equal([*model.coef_, model.intercept_], [-4030, 1, 2015**2])


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, ">i8"])
def test_integers_beyond_the_reach_of_float64(dtype):
    k = np.arange(40)
    X = (1_700_000_000_000_000_001 + 1000 * k).astype(dtype)[:, None]
    model = LinearRegression().fit(X, k)
    assert_allclose([*model.coef_, *fit_rolling(X, k, 9).coef[8:, 0]], 0.001, rtol=1e-13)
    assert_allclose(model.predict(X), k, atol=1e-12)


def test_timestamps_fit_and_predict_without_cancellation():
    k = np.arange(10)
    X = (1.7e9 + 60 * k)[:, None]
    model = LinearRegression().fit(X, 20 + 3 * k)
    assert model.coef_[0] == 0.05
    assert_allclose(model.predict(X), 20 + 3 * k, rtol=1e-15)


@pytest.mark.parametrize(
    ("x_scales", "y_scale"),
    [
        ([1e200] * 3, 1e200),
        ([1e-200] * 3, 1e-200),
        ([1e200, 1, 1e-200], 1),
        ([1] * 3, 1e200),
        ([1] * 3, 1e-200),
    ],
)
def test_extreme_magnitudes(x_scales, y_scale):
    X, y = regression(300, 3)
    plain, model = LinearRegression().fit(X, y), LinearRegression().fit(X * x_scales, y * y_scale)
    assert_allclose(model.coef_ * x_scales / y_scale, plain.coef_, rtol=1e-12)
    assert_allclose(model.predict(X * x_scales) / y_scale, plain.predict(X), atol=1e-13)
    assert_allclose(model.summary().t, plain.summary().t, rtol=1e-11)
    assert_allclose(
        model.predict_interval(X * x_scales) / y_scale, plain.predict_interval(X), atol=1e-12
    )


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e-200, 1e200), (1e200, 1e-200)])
def test_a_coefficient_beyond_float64_is_an_error(x_scale, y_scale):
    X, y = regression(30, 2)
    with pytest.raises(ValueError, match="column 0 is beyond the range"):
        LinearRegression().fit(X * x_scale, y * y_scale)


@pytest.mark.parametrize("condition", [1, 30, 1e4, 1e9])
@pytest.mark.parametrize(("rows", "features"), [(30_000, 5), (400, 18)])
def test_many_tiles_and_tasks(rows, features, condition):
    random = np.random.default_rng(3)
    X = (
        np.sort(conditioned(rows, features, condition, random) + 5, axis=0)
        if condition == 1
        else conditioned(rows, features, condition, random) + 5
    )
    y = X.sum(axis=1) + 0.01 * random.normal(size=rows)
    model, exact = LinearRegression().fit(X, y), exact_fit(X, y)
    assert exact.error(model.coef_) < 1e-12
    assert exact.intercept_error(model.intercept_) < 1e-12
    assert exact.stderr_error(model.stderr_) < 1e-8
    assert model.condition_number_ == pytest.approx(exact.condition, rel=1e-8)


@pytest.mark.parametrize("features", [70, 333])
@pytest.mark.parametrize("closeness", [0, 24])
def test_blocked_widths_recover_an_exact_solution(features, closeness):
    """Every product is an exact integer, and each row comes twice with opposite residuals."""
    random = np.random.default_rng(features)
    X = (
        random.integers(-50, 50, (2 * features, features))
        + random.integers(-9, 9, (2 * features, 1)) * 2**closeness
    )
    coef, residuals = random.integers(1, 99, features), random.integers(-999, 999, len(X))
    model = LinearRegression().fit(
        np.r_[X, X], np.r_[X @ coef + residuals, X @ coef - residuals] + 7
    )
    assert_allclose(model.coef_, coef, rtol=1e-12)


def test_a_fit_to_rounding_error_has_exact_standard_errors():
    X, y = regression(5000, 8, noise=0)
    assert exact_fit(X, y).stderr_error(LinearRegression().fit(X, y).stderr_) < 1e-8


def test_a_stream_beyond_the_promise_warns():
    random = np.random.default_rng(0)
    X = conditioned(50, 4, 1e13, random)
    with pytest.warns(AccuracyWarning, match="correct digits"):
        LinearRegression().partial_fit(X, X.sum(axis=1) + random.normal(size=50))


class TestDependentColumns:
    @pytest.mark.parametrize("dtype", [np.float64, np.float32])
    def test_a_rounded_sum_is_named_and_gets_the_minimum_norm(self, dtype):
        X, y = regression(200, 3)
        X = X.astype(dtype)
        X = np.c_[X, X[:, 0] + X[:, 1]]
        with pytest.warns(RankWarning, match=r"rank 3 of 4.* 'x0', 'x1', 'x3'\."):
            model = LinearRegression().fit(X, y)
        centred = X.astype(float) - X.mean(axis=0, dtype=float)
        expected = np.linalg.lstsq(centred, y - y.mean(), rcond=1e-5)[0]
        assert_allclose(model.coef_, expected, rtol=1e4 * np.finfo(dtype).eps)
        assert_array_equal(np.isnan(model.summary().p), [False, True, True, False, True])
        assert model.stderr_[2] == pytest.approx(
            LinearRegression().fit(X[:, :3], y).stderr_[2], rel=1e-12
        )
        assert (model.rank_, model.condition_number_) == (3, np.inf)

    def test_unlike_units_do_not_steer_the_minimum_norm(self):
        X, y = regression(200, 3)
        X = np.c_[X, X[:, 0] + X[:, 1]]
        with pytest.warns(RankWarning):
            plain, scaled = (LinearRegression().fit(X * s, y) for s in (1, [1, 1, 1e-40, 1]))
        assert_allclose(scaled.coef_ * [1, 1, 1e-40, 1], plain.coef_, rtol=1e-12)

    def test_a_difference_of_large_columns(self):
        X, y = regression(200, 2)
        start, length = 1e9 + X[:, 0], X[:, 1]
        with pytest.warns(RankWarning, match="'x0', 'x1', 'x2'"):
            LinearRegression().fit(np.c_[start, start + length, length], y)

    def test_a_constant_column_gets_zero(self):
        X, y = regression(1000, 2)
        with pytest.warns(RankWarning, match="'x2', the intercept"):
            model = LinearRegression().fit(np.c_[X, np.full(1000, 0.1)], y)
        assert_allclose(model.coef_, [*LinearRegression().fit(X, y).coef_, 0], rtol=1e-13)

    @pytest.mark.parametrize("intercept", [True, False])
    @pytest.mark.parametrize(("rows", "features"), [(1, 3), (5, 12), (30, 90), (70, 400)])
    def test_more_columns_than_rows(self, rows, features, intercept):
        X, y = regression(rows, features, 2)
        with pytest.warns(RankWarning, match=f"only {rows} rows"):
            model = LinearRegression(fit_intercept=intercept).fit(X, y)
        expected = np.linalg.lstsq(
            X - intercept * X.mean(axis=0), y - intercept * y.mean(axis=0), rcond=1e-10
        )[0]
        assert_allclose(model.coef_, expected.T, atol=1e-12)
        assert_allclose(model.predict(X), y, atol=1e-11)
        assert model.rank_ == rows - intercept

    @pytest.mark.parametrize("scale", [1, 1e200, 1e-200])
    def test_wide_with_repeated_rows_weights_and_offsets(self, scale):
        X, y = regression(20, 100)
        X, y, weights = np.round(np.r_[X, X[:3]] * 8), np.r_[y, 1, 2, 3], np.r_[0, np.arange(1, 23)]
        with pytest.warns(RankWarning):
            model = LinearRegression().fit((X + 1e6) * 2.0 ** round(np.log2(scale)), y, weights)
        root = np.sqrt(weights)
        centred = (X - np.average(X, 0, weights)) * root[:, None]
        expected = np.linalg.lstsq(centred, (y - np.average(y, 0, weights)) * root, rcond=1e-10)[0]
        assert_allclose(model.coef_ * 2.0 ** round(np.log2(scale)), expected, atol=1e-13)
