import numpy as np
import pytest
from exact import exact_fit
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from support import conditioned, regression, weights_for

from plumbfit import (
    GradientDescentRegressor,
    LinearRegression,
    Moments,
    RankWarning,
    cinema,
    datasets,
)

age, height, weight = datasets.make_heights()
AGE = age[:, None]
START = {"coef_init": [10], "intercept_init": 165}


def test_the_exact_line_and_plane():
    line, moments = LinearRegression().fit(AGE, height), Moments.from_data(AGE, height)
    mse = moments.mse(line.coef_, line.intercept_)
    assert_array_equal(
        np.round([*line.coef_, line.intercept_, mse, mse**0.5], 2), [2.65, 125.13, 28.89, 5.38]
    )
    plane = LinearRegression().fit(np.c_[age, weight], height)
    deviations = plane.moments_.mse([plane.coef_, [1.5, 1]], [plane.intercept_, 90]) ** 0.5
    assert_array_equal(
        np.round([*plane.coef_, plane.intercept_, *deviations], 2), [0.98, 0.98, 89.66, 2.32, 7.44]
    )


def test_the_textbook_run():
    assert_array_equal(
        Moments.from_data(AGE, height).gradient([10], 165).round(2), [2736.66, 236.46]
    )
    model = GradientDescentRegressor(0.001, 0.1, record_path=True).fit(AGE, height, **START)
    assert (model.n_iter_, model.converged_, model.path_.shape) == (19_624, True, (19_625, 2))
    assert_array_equal(model.path_[[0, -1]], [[10, 165], [*model.coef_, model.intercept_]])
    assert_array_equal(model.path_[-1].round(6), [2.609076, 125.566337])
    assert_array_equal(model.gradient_.round(6), [-0.008312, 0.099998])
    assert round(np.mean((model.predict(AGE) - height) ** 2), 6) == 28.912964


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("features", [1, 2, 3, 11])
def test_every_step_matches_the_loop_in_numpy(features, intercept):
    (X, y), weights = regression(50, features), weights_for(50)
    design, path = np.c_[X, np.full(50, intercept)], [np.zeros(features + 1)]
    for _ in range(40):
        path.append(
            path[-1] - 0.01 * 2 * (weights * (design @ path[-1] - y)) @ design / weights.sum()
        )
    with pytest.warns(ConvergenceWarning, match="max_iter=40"):
        model = GradientDescentRegressor(0.01, 0, 40, True, intercept).fit(X, y, weights)
    assert_allclose(model.path_, path, atol=1e-13)
    assert not model.converged_


def test_a_diverging_rate_gives_the_largest_stable_one():
    design = np.c_[age, np.ones(16)]
    limit = 1 / np.linalg.eigvalsh(design.T @ design / 16)[-1]
    with pytest.raises(ValueError, match="largest stable rate") as error:
        GradientDescentRegressor(1.001 * limit).fit(AGE, height)
    assert float(str(error.value).split()[-1]) == pytest.approx(limit, rel=1e-5)
    model = GradientDescentRegressor(0.99 * limit).fit(AGE, height)
    assert_allclose(model.coef_, LinearRegression().fit(AGE, height).coef_, rtol=1e-6)


def test_a_small_gradient_is_not_taken_for_convergence():
    with pytest.warns(ConvergenceWarning):
        assert not GradientDescentRegressor(0.1).fit(AGE * 1e-9, height).converged_


def test_the_default_on_unscaled_data():
    x = np.linspace(500, 3000, 50)
    model = GradientDescentRegressor().fit(x[:, None], 3 * x + 10)
    assert_allclose([*model.coef_, model.intercept_], [3, 10], rtol=1e-6)
    X, _, y, _ = cinema.split(cinema.remove_outliers(datasets.make_cinema()))
    model, exact = (
        GradientDescentRegressor(record_path=True).fit(X, y),
        LinearRegression().fit(X, y),
    )
    assert_allclose(model.path_[-1], [*exact.coef_, exact.intercept_], rtol=1e-6)
    assert len(model.path_) == model.n_iter_ + 1


@given(st.integers(0, 10**6), st.integers(1, 9), st.floats(0, 8), st.booleans())
def test_the_default_has_six_digits_whatever_the_units(seed, features, log_condition, intercept):
    random = np.random.default_rng(seed)
    X = conditioned(40, features, 10**log_condition, random)
    y = X.sum(axis=1) + random.normal(size=40)
    X = (X + 100 * random.normal(size=features)) * 10 ** random.uniform(-100, 100, features)
    model, exact = (
        GradientDescentRegressor(fit_intercept=intercept).fit(X, y),
        exact_fit(X, y, None, intercept),
    )
    assert model.converged_
    assert_allclose(
        [*model.coef_, model.intercept_], np.array([*exact.coef, exact.intercept], float), rtol=1e-6
    )


def test_running_out_of_steps_warns():
    with pytest.warns(ConvergenceWarning):
        model = GradientDescentRegressor(max_iter=2).fit(*regression(50, 8))
    assert (model.converged_, model.n_iter_) == (False, 2)


def test_dependent_columns_agree_with_least_squares():
    X, y = regression(50, 3)
    with pytest.warns(RankWarning):
        ours, exact = (
            cls().fit(np.c_[X, 2 * X], y) for cls in (GradientDescentRegressor, LinearRegression)
        )
    assert_allclose(ours.coef_, exact.coef_, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"learning_rate": "fast"}, {}, "learning_rate"),
        ({"learning_rate": 0}, {}, "learning_rate"),
        ({"tol": -1}, {}, "tol"),
        ({"max_iter": 0}, {}, "max_iter"),
        ({}, {"coef_init": [1, 2]}, "coef_init has 2 values, but the model needs 1"),
        ({}, {"intercept_init": np.nan}, "intercept_init contains NaN"),
    ],
)
def test_bad_options(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        GradientDescentRegressor(**options).fit(AGE, height, **arguments)


def test_a_hopeless_start_is_not_reported_as_converged():
    model = GradientDescentRegressor().fit(AGE, height, coef_init=[1e60])
    assert_allclose(model.coef_, LinearRegression().fit(AGE, height).coef_, rtol=1e-6)
