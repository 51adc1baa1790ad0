"""The solver for large sparse matrices, against the direct ones and extended precision."""

import contextlib
import copy
import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import chosen_seeds, weights_for
from threadpoolctl import threadpool_limits

import plumbfit
from plumbfit import LinearRegression, Moments, RankWarning, Ridge, RidgeCV


def scattered(rows, features, per_row=8, seed=0):
    """Generated: columns in mixed units, some far commoner than others."""
    random = np.random.default_rng(seed)
    columns = (features * random.random(rows * per_row) ** 2).astype(int)
    values = random.lognormal(size=len(columns)) * (10 ** random.uniform(-1, 1, features))[columns]
    X = sparse.csr_array((values, (np.arange(rows).repeat(per_row), columns)), (rows, features))
    return X, X @ random.normal(size=features) + random.normal(size=rows) + 50


def dummies(rows, *levels):
    random = np.random.default_rng(1)
    codes = [random.integers(count, size=rows) for count in levels]
    return sparse.hstack([sparse.csr_array((np.ones(rows), (np.arange(rows), c))) for c in codes])


def error_of(coef, reference, X):
    scale = np.sqrt(np.maximum(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2, 0))
    return np.linalg.norm((coef - reference) * scale) / np.linalg.norm(reference * scale)


@contextlib.contextmanager
def no_direct_solver():
    """Otherwise a hard problem of this size would fall back on it."""
    before = plumbfit._plumbfit.replace_memory_limit(8 << 20)
    try:
        yield
    finally:
        plumbfit._plumbfit.replace_memory_limit(before)


def quietly(fit, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RankWarning)
        return fit(*arguments), [str(own.message) for own in caught]


@pytest.mark.parametrize("seed", chosen_seeds(16))
def test_twelve_digits_and_the_same_dependencies(seed):
    random = np.random.default_rng(seed)
    X, y = scattered(5000, 1100, seed=seed)
    extras = [
        np.c_[2000 + random.integers(20, size=5000), np.full(5000, 0.1), np.zeros(5000)],
        dummies(5000, 40, 7, 3),
        sparse.hstack([X[:, [3]] + 2 * X[:, [900]], 1000 * X[:, [5]]]),
    ]
    X = sparse.hstack([X, *(own for own in extras if random.random() < 0.5)]).tocsr()
    y = np.c_[y, random.normal(size=(5000, 4))][:, : random.choice([1, 1, 2, 5])]
    weights = weights_for(5000) * (random.random(5000) < 0.95) if seed % 3 == 0 else None
    model = Ridge([0, 0, 1e-3, 10][seed % 4], fit_intercept=seed % 5 > 0)
    direct, expected = quietly(copy.copy(model).fit_moments, Moments.from_data(X, y, weights))
    with no_direct_solver():
        model, said = quietly(model.fit, X, y, weights)
    assert error_of(model.coef_, direct.coef_, X) < 1e-12
    assert_allclose(model.predict(X), direct.predict(X), atol=1e-9)
    assert said == expected


def test_the_cost_chooses_the_solver():
    assert Ridge().fit(*scattered(5000, 1500)).solver_ == "iterative"
    assert Ridge().fit(*scattered(5000, 200)).solver_ == "normal"


def test_ridge_far_beyond_the_direct_limit():
    X, y = scattered(12_000, 40_000, 20)
    X = sparse.csr_array(X / np.sqrt(X.power(2).sum(axis=1))[:, None])
    model = Ridge(3.0).fit(X, y)
    wide, coef = X.astype(np.longdouble), model.coef_.astype(np.longdouble)
    residuals = y - wide @ coef
    gradient = wide.T @ (residuals - residuals.mean()) - 3 * coef
    # The error is at most the gradient over alpha.
    assert np.linalg.norm(gradient) / 3 < 1e-10 * np.linalg.norm(coef)
    assert_allclose(model.intercept_, float(residuals.mean()), rtol=1e-12)
    assert len(pickle.dumps(model)) < 60 * 40_000
    assert RidgeCV([3.0], cv=2).fit(X, y).alpha_ == 3


def test_more_columns_than_rows_get_the_least_norm():
    X, y = scattered(1200, 20_000, 30)
    X, y = sparse.vstack([X, X[:5]]).tocsr(), np.r_[y, y[:5] + 1]
    with no_direct_solver(), pytest.warns(RankWarning, match="rank at most 1204 of 20000"):
        model = LinearRegression().fit(X, y)
    centered = X.toarray() - X.mean(axis=0)
    expected = centered.T @ np.linalg.pinv(centered @ centered.T, 1e-12, hermitian=True) @ y
    assert error_of(model.coef_, expected, X) < 1e-9
    assert model.rank_ == 1199


def test_many_dependent_columns_get_the_least_norm():
    X, y = scattered(6000, 1500)
    with no_direct_solver(), pytest.warns(RankWarning, match=r"at most .* 'x0', 'x1'"):
        model = LinearRegression().fit(sparse.hstack([X, X[:, :60]]), y)
    expected = LinearRegression().fit(X, y).coef_ / np.where(np.arange(1500) < 60, 2, 1)
    assert_allclose(model.coef_, np.r_[expected, expected[:60]], rtol=1e-8)
    assert (model.rank_, np.isnan(model.stderr_).sum()) == (1500, 120)


@pytest.mark.parametrize("gap", [1e-3, 1e-5, 1e-6, 1e-7, 1e-8])
def test_a_nearly_dependent_column_is_not_missed(gap):
    X, y = scattered(5000, 1200)
    twin = X[:, [0]].copy()
    twin.data *= 1 + gap * np.random.default_rng(0).normal(size=twin.nnz)
    X = sparse.hstack([X, twin]).tocsr()
    direct = LinearRegression().fit_moments(Moments.from_data(X, y))
    assert error_of(LinearRegression().fit(X, y).coef_, direct.coef_, X) < 1e-12
    with no_direct_solver(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", plumbfit.AccuracyWarning)
        error = error_of(LinearRegression().fit(X, y).coef_, direct.coef_, X)
    assert error < 1e-12 or (caught and gap < 1e-5)


def test_what_needs_the_inverse_is_done_when_asked_for(tmp_path):
    X, y = scattered(5000, 1200)
    direct = LinearRegression().fit_moments(Moments.from_data(X, y))
    given = X.copy()
    model = LinearRegression().fit(given, y)
    coef, given.data[:] = model.coef_.copy(), 0
    plumbfit.save(model, tmp_path / "model.json")
    for own in (pickle.loads(pickle.dumps(model)), plumbfit.load(tmp_path / "model.json"), model):
        assert_allclose(own.summary().stderr, direct.summary().stderr, rtol=1e-8)
        assert_allclose(own.predict_interval(X[:3]), direct.predict_interval(X[:3]), rtol=1e-8)
        assert_array_equal(own.coef_, coef)
    assert error_of(model.partial_fit(X, y).coef_, direct.coef_, X) < 1e-8


def test_beyond_the_limit_it_is_refused_with_its_size():
    X, y = scattered(120_000, 15_000, 6)
    model = LinearRegression().fit(X, y)
    assert model.rank_ == 15_000
    assert not hasattr(model, "stderr_")
    for own in (model, pickle.loads(pickle.dumps(model))):
        assert_array_equal(own.predict(X[:5]), model.predict(X[:5]))
        with pytest.raises(ValueError, match=r"15000 x 1500\d working matrix of 3\.4 GiB"):
            own.summary()


def test_threads_change_no_bit():
    X, y = scattered(30_000, 3000, 20)
    with threadpool_limits(1):
        alone = Ridge().fit(X, y)
    with threadpool_limits(3):
        assert_array_equal(Ridge().fit(X, y).coef_, alone.coef_)


def test_a_bad_value_is_named():
    X, y = scattered(3000, 1500)
    X.data[X.indptr[7]] = np.inf
    with pytest.raises(ValueError, match=f"infinity at row 7, column {X.indices[X.indptr[7]]}"):
        Ridge().fit(X, y)
    assert np.isfinite(Ridge().fit(X, y, np.arange(3000) != 7).coef_).all()
