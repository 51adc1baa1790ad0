"""Ridge, RidgeCV, positive coefficients and sparse input."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from exact import exact_fit
from hypothesis import given
from hypothesis import strategies as st
from lasso_oracle import Conditions
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn import linear_model
from support import assert_same_shape_and_close, conditioned, regression, weights_for

from plumbfit import (
    LinearRegression,
    MemoryLimitError,
    RankWarning,
    Ridge,
    RidgeCV,
    influence,
)

ALPHAS = [30, 1e-3, 1, 1e3, 0.1]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize(
    ("rows", "features", "targets"), [(700, 6, None), (90, 70, 1), (20, 30, 3), (40, 300, 2)]
)
class TestAgainstScikitLearn:
    @pytest.fixture
    def data(self, rows, features, targets, weighted):
        return *regression(rows, features, targets, noise=5), weights_for(
            rows
        ) if weighted else None

    def test_ridge(self, data, intercept, targets):
        alpha = np.arange(2, 2 + (targets or 1))
        ours, theirs = (
            cls(alpha, fit_intercept=intercept).fit(*data) for cls in (Ridge, linear_model.Ridge)
        )
        assert_same_shape_and_close(ours.coef_, theirs.coef_, atol=1e-10)
        assert_same_shape_and_close(ours.predict(data[0]), theirs.predict(data[0]), atol=1e-9)

    @pytest.mark.parametrize("cv", [None, 4])
    def test_ridge_cv(self, data, intercept, cv):
        if cv and data[2] is not None and sklearn.__version__.startswith("1.6."):
            pytest.skip("scikit-learn 1.6 does not weight the scores of its folds")
        options = {"fit_intercept": intercept, "cv": cv, "store_cv_results": cv is None}
        ours, theirs = (
            cls(ALPHAS, **options).fit(*data) for cls in (RidgeCV, linear_model.RidgeCV)
        )
        assert (ours.alpha_, ours.best_score_) == (
            theirs.alpha_,
            pytest.approx(theirs.best_score_, rel=1e-7),
        )
        assert_same_shape_and_close(ours.coef_, theirs.coef_, atol=1e-8)
        if cv is None:
            assert_same_shape_and_close(ours.cv_results_, theirs.cv_results_, rtol=1e-6)


@given(st.integers(0, 10**6), st.floats(0, 9), st.floats(-12, 6), st.sampled_from([0, 8, 150]))
def test_ridge_keeps_the_promise(seed, log_condition, log_alpha, span):
    random = np.random.default_rng(seed)
    X = conditioned(30, 4, 10**log_condition, random)
    y = X.sum(axis=1) + random.normal(size=30)
    X = (X + 50) * 10 ** random.uniform(-span, span, 4)
    model, exact = Ridge(10**log_alpha).fit(X, y), exact_fit(X, y, alpha=10**log_alpha)
    assert max(exact.error(model.coef_), exact.intercept_error(model.intercept_)) < 1e-12


def test_leave_one_out_in_mixed_units_matches_refitting():
    X, y = regression(25, 3)
    X, alphas = X * [1e-6, 1, 1e8] + [0, 1e6, 0], np.logspace(-14, 18, 9)
    model = RidgeCV(alphas, store_cv_results=True).fit(X, y)
    left_out = [
        [Ridge(a).fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0] for a in alphas]
        for i in range(25)
    ]
    assert_allclose(model.cv_results_, (y[:, None] - left_out) ** 2, rtol=1e-8)


def test_ridge_shares_the_input_handling():
    X, y = pd.DataFrame({"x": [1, 2, np.nan, 4, 7], "c": list("ababa")}), np.arange(5.0)
    coded = np.c_[[1, 2, 3.5, 4, 7], [1, 0, 1, 0, 1], [0, 1, 0, 1, 0]]
    for cls in (Ridge, RidgeCV):
        assert_allclose(
            cls(missing="mean").fit(X, y).predict(X), cls().fit(coded, y).predict(coded), rtol=1e-13
        )


def test_one_huge_column_in_wide_data():
    X, y = regression(8, 3001)
    X[:, 0] = 1.7e18 + 1e13 * X[:, 0]
    narrower = X[:, :100]
    expected = Ridge().partial_fit(narrower, y).coef_
    for model in (Ridge(), RidgeCV([1.0])):
        assert_allclose(model.fit(narrower, y).coef_, expected, rtol=1e-11)
    with pytest.warns(RankWarning, match="rank 7"):
        assert_allclose(LinearRegression().fit(narrower, y).predict(narrower), y, atol=1e-12)


@pytest.mark.parametrize("model", [Ridge(), RidgeCV([1.0])], ids=repr)
def test_nanosecond_times_among_thousands_of_columns(model):
    X, y = regression(60, 4000)
    X[:, 0] = 1.7e18 + 1e15 * X[:, 0]
    # Beside its squares the penalty on the times is 1e-32, so they can be projected out.
    times = X[:, 0] - X[0, 0]
    rest = np.linalg.qr(np.c_[np.ones(60), times], "complete")[0][:, 2:].T
    others = rest @ X[:, 1:]
    slopes = others.T @ np.linalg.solve(others @ others.T + np.eye(58), rest @ y)
    model.fit(X, y)
    assert model.score(X, y) > 0.999
    assert_allclose(model.coef_[1:], slopes, rtol=0, atol=1e-11 * np.abs(slopes).max())
    assert_allclose(model.coef_[0], np.polyfit(times, y - X[:, 1:] @ slopes, 1)[0], rtol=1e-9)


@pytest.mark.parametrize("units", [0, 8, 100])
@pytest.mark.parametrize("form", ["tall", "wide", "sparse", "wide and sparse", "stream"])
def test_an_alpha_for_each_target_equals_separate_fits(form, units):
    random = np.random.default_rng(0)
    X, Y = regression(*((40, 300) if "wide" in form else (900, 20)), targets=6)
    X, alphas = X + 3 * X[:, :1], np.array([1e-6, 30, 1e-2, 30, 1e5, 1])
    if "sparse" in form:
        X *= random.random(X.shape) < 0.2
    X, alphas = X * 10.0**units, alphas * 100.0**units
    Y, weights = Y * 10.0 ** np.linspace(-units, units, 6), weights_for(len(X))
    table = sparse.csr_array(X) if "sparse" in form else X

    def fit(alpha, y):
        if form != "stream":
            return Ridge(alpha).fit(table, y, weights)
        model = Ridge(alpha)
        for rows in np.array_split(np.arange(len(X)), 4):
            model.partial_fit(X[rows], y[rows], weights[rows])
        return model

    together = fit(alphas, Y)
    for target, alpha in enumerate(alphas):
        alone = fit(alpha, Y[:, target])
        size = np.linalg.norm(alone.coef_ * 10.0**units)
        assert_allclose(together.coef_[target], alone.coef_, 0, 2e-12 * size / 10.0**units)
        assert_allclose(together.intercept_[target], alone.intercept_, 2e-12, 1e-11 * size)


def test_very_wide_data_builds_no_square_of_its_columns():
    X, y = regression(50, 50_000)
    with pytest.warns(RankWarning):
        assert_allclose(LinearRegression().fit(X, y).predict(X), y, atol=1e-10)
    assert_allclose(
        RidgeCV([9.0]).fit(X, y).coef_, linear_model.Ridge(9.0).fit(X, y).coef_, atol=1e-12
    )
    with pytest.raises(MemoryLimitError, match=r"50000 x 50001 working matrix of 37\.3 GiB"):
        LinearRegression().partial_fit(X, y)


@pytest.mark.parametrize("options", [{"alpha": -1}, {"alpha": np.nan}, {"alpha": [1, 2]}])
def test_bad_alpha(options):
    with pytest.raises(ValueError, match="alpha"):
        Ridge(**options).fit(*regression(9, 2))


@pytest.mark.filterwarnings("ignore::plumbfit.RankWarning")
@given(
    st.integers(0, 10**6),
    st.integers(3, 60),
    st.integers(1, 25),
    st.floats(0, 4),
    st.sampled_from([0, 2.0]),
)
def test_positive_coefficients_agree_with_nnls(seed, rows, features, log_condition, alpha):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features)) @ conditioned(
        features, features, 10**log_condition, random
    )
    y, scales = random.normal(size=rows), 10 ** random.uniform(-9, 9, features) if alpha == 0 else 1
    model = (Ridge(alpha, positive=True) if alpha else LinearRegression(positive=True)).fit(
        X * scales, y
    )
    design = np.r_[X - X.mean(axis=0), alpha**0.5 * np.eye(features)]
    target = np.r_[y - y.mean(), np.zeros(features)]
    assert (model.coef_ >= 0).all()
    residual = np.linalg.norm(design @ (model.coef_ * scales) - target)
    assert residual == pytest.approx(optimize.nnls(design, target, maxiter=10_000)[1], abs=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_positive_coefficients_are_exact(seed):
    random = np.random.default_rng(seed)
    features, intercept, alpha = (
        int(random.integers(2, 14)),
        seed % 3 > 0,
        [0, 0, 3.0][seed // 3 % 3],
    )
    X = conditioned(60, features, 10 ** random.uniform(0, 6), random)
    y = X @ random.normal(size=features) + 10 ** random.uniform(-9, 0) * random.normal(size=60)
    X = (X + random.choice([0, 30], features)) * 10 ** random.uniform(-4, 4, features)
    weights = weights_for(60) if seed % 2 else np.ones(60)
    model = Ridge(alpha, intercept, positive=True).fit(X, y, weights)
    conditions = Conditions(X, y, weights, intercept)
    assert conditions.error(model.coef_, alpha / weights.sum(), 0.0, positive=True) < 1e-12


def test_positive_agrees_with_scikit_learn():
    (X, y), weights = regression(300, 80, 2), weights_for(300)
    ours, theirs = (
        cls(positive=True).fit(X, y, weights)
        for cls in (LinearRegression, linear_model.LinearRegression)
    )
    assert_allclose(
        np.c_[ours.coef_, ours.intercept_], np.c_[theirs.coef_, theirs.intercept_], atol=1e-10
    )
    assert np.isnan(ours.summary()[0].p).all()


class TestSparse:
    @pytest.mark.parametrize(
        "form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_matrix]
    )
    def test_unlike_scales_give_the_dense_fit(self, form):
        random, scales = np.random.default_rng(0), np.geomspace(1, 1e5, 8)
        X = random.normal(size=(60, 8)) * (random.random((60, 8)) < 0.4) * scales
        assert_allclose(
            LinearRegression().fit(form(X), X @ (1 / scales) + 2).coef_, 1 / scales, rtol=1e-12
        )

    @pytest.mark.parametrize(
        "model",
        [
            LinearRegression(cov_type="HC3"),
            LinearRegression(False),
            LinearRegression(positive=True),
            Ridge(),
            RidgeCV(),
        ],
    )
    def test_rows_with_few_entries(self, model):
        random = np.random.default_rng(0)
        X = random.normal(size=(4000, 200)) * (random.random((4000, 200)) < 0.015)
        X[:, 5], X[:, 9] = 1.7e9 + np.arange(4000), random.random(4000) < 0.8
        y, weights = (
            X[:, :40] @ random.normal(size=(40, 2)) + random.normal(size=(4000, 2)),
            random.integers(0, 4, 4000),
        )
        expected, predictions = model.fit(X, y, weights).coef_, model.predict(X)
        assert_allclose(model.fit(sparse.csr_array(X), y, weights).coef_, expected, atol=1e-12)
        assert_allclose(model.predict(sparse.csr_array(X)), predictions, rtol=1e-13)

    def test_inference_and_duplicate_entries(self):
        X, y = regression(50, 3)
        half = sparse.csr_array(X / 2)
        doubled = sparse.csr_array(
            (half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), X.shape
        )
        model, dense = LinearRegression().fit(doubled, y), LinearRegression().fit(X, y)
        assert_allclose(model.predict_interval(doubled), dense.predict_interval(X), rtol=1e-12)
        assert_allclose(
            influence(model, doubled, y).leverage, influence(dense, X, y).leverage, rtol=1e-12
        )
        assert doubled.nnz == 300

    def test_a_fit_to_rounding_error_is_refined(self):
        random = np.random.default_rng(0)
        X = random.normal(size=(300, 6)) * (random.random((300, 6)) < 0.2) + [1e3, 0, 0, 0, 0, 0]
        y, weights = X @ random.normal(size=6), weights_for(300)
        model, exact = (
            LinearRegression().fit(sparse.csr_array(X), y, weights),
            exact_fit(X, y, weights),
        )
        assert max(exact.error(model.coef_), exact.intercept_error(model.intercept_)) < 1e-12
        assert exact.stderr_error(model.stderr_) < 1e-8

    def test_wide(self):
        X = sparse.random_array((60, 20_000), density=0.01, random_state=0)
        y = np.random.default_rng(0).normal(size=60)
        assert_allclose(
            Ridge().fit(X, y).coef_, linear_model.Ridge().fit(X.toarray(), y).coef_, atol=1e-14
        )

    def test_a_matrix_too_large_to_make_dense(self):
        rows, features = 3_000_000, 2000
        columns = np.arange(rows) % features
        X = sparse.csr_array((np.ones(rows), columns, np.arange(rows + 1)), (rows, features))
        model = LinearRegression(fit_intercept=False).fit(
            X, columns + np.arange(rows) // features % 2
        )
        assert_allclose(model.coef_, np.arange(features) + 0.5, rtol=1e-13)
        assert_allclose(model.predict(X), columns + 0.5, rtol=1e-13)

    def test_bad_input(self):
        with pytest.raises(MemoryLimitError, match=r"149\.0 GiB"):
            Ridge(positive=True).fit(sparse.eye_array(100_000), np.ones(100_000))
        with pytest.raises(MemoryLimitError):
            Ridge(missing="drop").fit(sparse.csr_array((10, 2**31 - 1)), np.ones(10))
        with pytest.raises(ValueError, match="infinity at row 1, column 0"):
            Ridge().fit(sparse.csr_array([[0, 1], [np.inf, 0]]), [1, 2])
