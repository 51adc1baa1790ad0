"""LinearRegression on arrays, and every estimator as a scikit-learn citizen."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import assert_same_shape_and_close, regression, weights_for

import plumbfit
from plumbfit import LinearRegression, RankWarning


@pytest.mark.filterwarnings("ignore::plumbfit.RankWarning")
@parametrize_with_checks(
    [
        LinearRegression(),
        LinearRegression(fit_intercept=False, cov_type="HC3"),
        LinearRegression(positive=True),
        LinearRegression(missing="mean"),
        plumbfit.Ridge(),
        plumbfit.RidgeCV(),
        plumbfit.RidgeCV(cv=3),
        plumbfit.Lasso(0.01),
        plumbfit.ElasticNet(0.01, positive=True),
        plumbfit.LassoCV(alphas=5),
        plumbfit.ElasticNetCV(alphas=5, l1_ratio=[0.5, 1]),
        plumbfit.GradientDescentRegressor(),
        plumbfit.GaussianBasis(3),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize(
    ("features", "targets"), [(1, None), (5, 1), (13, 3), (3, 40), (110, None)]
)
def test_agrees_with_scikit_learn(features, targets, weighted, intercept):
    X, y = regression(700, features, targets)
    weights = weights_for(700) if weighted else None
    ours, theirs = (
        cls(fit_intercept=intercept).fit(X, y, weights)
        for cls in (LinearRegression, linear_model.LinearRegression)
    )
    assert_same_shape_and_close(ours.coef_, theirs.coef_, atol=1e-11)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-11)
    assert_same_shape_and_close(ours.predict(X), theirs.predict(X), atol=1e-10)
    assert ours.score(X, y, weights) == pytest.approx(theirs.score(X, y, weights), rel=1e-12)


def unaligned(X):
    copy = np.ndarray(X.shape, X.dtype, bytearray(X.nbytes + 1), offset=1)
    copy[:] = X
    return copy


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLefdg", ">f8", ">f4", ">i2", object])
@pytest.mark.parametrize(
    "layout",
    [
        np.array,
        np.asfortranarray,
        lambda X: np.repeat(X, 2, -1)[..., ::2],
        lambda X: np.flip(np.flip(X).copy()),
        read_only,
        unaligned,
        np.ma.array,
        lambda X: X.tolist(),
    ],
)
def test_any_dtype_and_layout_gives_the_same_bits(dtype, layout):
    if dtype is object and layout is unaligned:
        pytest.skip("objects cannot be placed in a byte buffer")
    values = (
        np.random.default_rng(0).integers(0, 2 if dtype == "?" else 100, (603, 9)).astype(float)
    )
    X, y, weights = values[:, :7], values[:, 7], values[:, 8]
    expected = LinearRegression().fit(X, y, weights)
    odd = [layout(array.astype(dtype)) for array in (X, y, weights)]
    model = LinearRegression().fit(*odd)
    assert_array_equal(model.coef_, expected.coef_)
    assert_array_equal(model.predict(odd[0]), expected.predict(X))
    assert_array_equal(odd[0], X)


def spoiled(array, place, value):
    array = array.copy()
    array[place] = value
    return array


X, y = regression(9000, 3)
ONES = np.ones(9000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[:0], y[:0]), r"0 sample\(s\)"),
        ((X[:, :0], y), r"0 feature\(s\)"),
        ((X, X[:, :0]), "y has no columns"),
        ((X, y[:-1]), "X has 9000 rows, but y has 8999"),
        ((X, y, ONES[:5]), "9000 rows, but sample_weight has 5"),
        ((y, y), "Reshape your data"),
        ((X, X[..., None]), "y must have 1 or 2 dimensions"),
        ((spoiled(X, (8500, 2), np.nan), y), "X contains NaN .* row 8500, column 2"),
        ((spoiled(X, (7, 1), -np.inf), y), "X contains infinity at row 7, column 1"),
        ((X, spoiled(y, 4, np.nan)), "y contains NaN .* row 4"),
        ((X, spoiled(y, 4, np.inf)), "y contains infinity at row 4"),
        ((np.ma.masked_equal(spoiled(X, (3, 0), 99), 99), y), "missing value at row 3, column 0"),
        ((X, y, spoiled(ONES, 6, -1)), "negative value at row 6"),
        ((X, y, spoiled(ONES, 6, np.nan)), "sample_weight contains NaN at row 6"),
        ((X, y, spoiled(ONES, 6, np.inf)), "sample_weight contains infinity at row 6"),
        ((X, y, 0 * ONES), "every sample_weight is zero"),
        ((X + 0j, y), "Complex"),
        ((spoiled(X.astype(object), (0, 0), 1j), y), "Complex"),
        ((spoiled(X.astype(object), (0, 0), "many"), y), "X must hold numbers.*many"),
        ((X.astype(str), y), "X must hold numbers"),
        (([[1, 2], [3]], [1, 2]), "not a rectangular array"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_the_model_alone(arguments, message):
    model = LinearRegression().fit(*regression(20, 2))
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "options", [{"fit_intercept": "no"}, {"positive": 2}, {"cov_type": "hc9"}, {"missing": None}]
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be one of"):
        LinearRegression(**options).fit(X, y)


def test_a_warning_raised_as_an_error_leaves_the_model_alone():
    model = LinearRegression().fit(X, y)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(RankWarning):
            model.fit(np.c_[X, X], y)
    assert model.coef_.shape == (3,)


def test_warnings_point_at_the_caller():
    with pytest.warns(RankWarning) as caught:
        LinearRegression(missing="drop").fit(np.c_[X, X], y)
    assert caught[0].filename == __file__


def test_a_row_of_weight_zero_is_absent_whatever_it_holds():
    model = LinearRegression().fit(
        np.r_[[[1e300, np.nan, np.inf]], X], np.r_[np.nan, y], np.r_[0, ONES]
    )
    assert_allclose(model.stderr_, LinearRegression().fit(X, y).stderr_, rtol=1e-13)


def test_prediction_checks_its_input():
    with pytest.raises(NotFittedError):
        LinearRegression().predict(X)
    model = LinearRegression().fit(X, y)
    with pytest.raises(ValueError, match=r"2 features, but .* expecting 3"):
        model.predict(X[:, :2])
    with pytest.raises(ValueError, match="infinity at row 2, column 1"):
        model.predict(spoiled(X, (2, 1), np.inf))


def test_scoring_a_prediction_that_overflows():
    model = LinearRegression().fit([[0], [1], [2]], [0, 10, 20])
    with pytest.raises(ValueError, match="y_pred contains infinity at row 0"):
        model.score([[1e308], [1]], [1, 2])


def test_assigned_coefficients_are_used():
    model = LinearRegression().fit(X, y)
    model.coef_[0] = 0
    assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_, atol=1e-14)
    with pytest.raises(ValueError, match="changed since the fit"):
        model.summary()
    blank = LinearRegression()
    blank.coef_, blank.intercept_ = [1, 2], 3
    assert blank.predict([[10, 100]]) == [213]
