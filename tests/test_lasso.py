"""The lasso and the elastic net, against exact arithmetic and scikit-learn."""

import pickle
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from lasso_oracle import Conditions
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import KFold, ShuffleSplit
from support import chosen_seeds, conditioned, public_table, regression, survey, weights_for
from threadpoolctl import threadpool_limits

import plumbfit
from plumbfit import ElasticNet, ElasticNetCV, Lasso, LassoCV, enet_path, lasso_path, plot

TIGHT = {"tol": 1e-13, "max_iter": 100_000}


def drawn(seed):
    """Generated: X of every shape and conditioning, in odd units, with exact dependencies."""
    random = np.random.default_rng(seed)
    rows, features = [(30, 4), (60, 12), (12, 40), (90, 55), (16, 300), (320, 270)][
        random.choice(6, p=[0.25, 0.25, 0.15, 0.1, 0.2, 0.05])
    ]
    if rows > features and random.random() < 0.5:
        X = conditioned(rows, features, 10 ** random.uniform(0, 7), random)
    else:
        X = random.normal(size=(rows, features))
        X += random.choice([0, 1, 30, 3000]) * random.normal(size=(rows, 1))
    if random.random() < 0.3:
        X = np.round(3 * X / X.std(axis=0)) * (random.random(X.shape) < 0.5)
        X[:, -1], X[:, -2] = X[:, 0], 1 - X[:, 0] - X[:, 1]
    y = X[:, :4] / X[:, :4].std(axis=0) @ random.normal(size=4)
    y += 10 ** random.uniform(-6, 0) * random.standard_t(3, rows) + random.choice([0, 1e6])
    if random.random() < 0.4:
        X = X + np.round(10 ** random.uniform(0, 8, features)) * (random.random(features) < 0.5)
    if random.random() < 0.4:
        X = X * 2.0 ** random.integers(-12, 12, features)
    if random.random() < 0.15:
        X, y = X * 2.0 ** random.choice([-300, 300]), y * 2.0 ** random.choice([-300, 300])
    weights = None
    if random.random() < 0.3:
        weights = 10 ** random.uniform(-2, 2, rows) * (random.random(rows) < 0.9)
    options = {"fit_intercept": random.random() < 0.85, "positive": random.random() < 0.2}
    options["l1_ratio"] = random.choice([1, 1, 1, 0.9, 0.5])
    is_small = rows * features < 1000
    eps = 10 ** -random.uniform(1, 9 if is_small else 3 if options["l1_ratio"] == 1 else 1.2)
    forms = [np.asarray, np.asfortranarray, sparse.csr_array, pd.DataFrame]
    return X, y, weights, options, eps, forms[random.integers(4)]


@pytest.mark.parametrize("seed", chosen_seeds(120))
def test_the_right_zeros_and_ten_digits(seed):
    X, y, weights, options, eps, form = drawn(seed)
    exact = Conditions(X, y, weights, options["fit_intercept"])
    alphas, coefs, _ = enet_path(form(X), y, alphas=12, eps=eps, sample_weight=weights, **options)
    assert not coefs[:, 0].any()
    model = ElasticNet(alphas[9], **options).fit(form(X), y, weights)
    for alpha, coef in [*zip(alphas[[0, 3, 11]], coefs.T[[0, 3, 11]], strict=True)]:
        assert exact.error(coef, alpha, options["l1_ratio"], options["positive"]) < 1e-10
    assert exact.error(model.coef_, alphas[9], options["l1_ratio"], options["positive"]) < 1e-10


def test_years_and_their_squares():
    t = np.arange(2010.0, 2021)
    X, y = np.c_[t, t**2], (t - 2015) ** 2
    model = Lasso(1e-6).fit(X, y)
    assert_allclose(model.coef_, [-4029.792, 0.999948], rtol=1e-6)
    exact = Conditions(X, y)
    assert exact.error(model.coef_, 1e-6) < 1e-14
    assert model.intercept_ == pytest.approx(float(exact.intercept), rel=1e-14)


def test_the_grid_follows_the_weights():
    x, y = np.c_[[1, 4, 2, 8, 5, 7, 3, 6]], [3, 1, 4, 1, 5, 9, 2, 6]
    model = LassoCV(cv=2).fit(x, y, [1, 1, 1, 1, 1, 5, 1, 1])
    assert model.alphas_[[0, -1]] == pytest.approx([3.97222, 3.97222e-3], rel=1e-6)


def test_ill_conditioned_spectra():
    table = public_table("modeldata", "meats")
    X, y = table.filter(like="x_").to_numpy(), table["fat"].to_numpy()
    alphas, coefs, _ = lasso_path(X, y, eps=1e-7, fit_intercept=True)
    exact = Conditions(X, y)
    assert max(exact.error(coefs[:, k], alphas[k]) for k in (40, 99)) < 1e-10


@pytest.mark.parametrize("shape", [(80, 10), (40, 400)])
@pytest.mark.parametrize("cv", [4, ShuffleSplit(3, train_size=0.6, test_size=0.2, random_state=0)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_cross_validation_is_scikit_learns(shape, cv, form):
    X, _ = regression(*shape)
    y, weights = X[:, :3] @ [1, -2, 3] + regression(shape[0], 1, seed=5)[1], weights_for(shape[0])
    options = {"l1_ratio": [0.6, 1], "alphas": 8, "eps": 0.03, "cv": cv}
    ours = ElasticNetCV(**options).fit(form(X), y, weights)
    if linear_model.ElasticNetCV().alphas is None:  # Before 1.7, scikit-learn has another name.
        options["n_alphas"] = options.pop("alphas")
    theirs = linear_model.ElasticNetCV(**options, **TIGHT).fit(X, y, weights)
    for name in ("alphas_", "alpha_", "l1_ratio_", "mse_path_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8, err_msg=name)
    at = np.flatnonzero(ours.alphas_ == ours.alpha_)[0] % 8
    assert_array_equal(ours.path_coef_[:, at], ours.coef_[ours.path_terms_])


def test_errors_of_a_nearly_perfect_fit_keep_their_digits():
    X, y = regression(200, 5, noise=1e-7)
    model = LassoCV(alphas=[1e-9], cv=4).fit(X, y)
    for error, (train, test) in zip(model.mse_path_, KFold(4).split(X), strict=True):
        residuals = y[test] - Lasso(1e-9).fit(X[train], y[train]).predict(X[test])
        assert error == pytest.approx(np.mean(residuals**2), rel=1e-6)


@pytest.mark.parametrize("missing", ["mean", "drop"])
@pytest.mark.parametrize("levels", [3, 300])
def test_folds_learn_from_their_own_rows(missing, levels):
    table = survey(100)
    table["a"] = pd.Categorical(np.random.default_rng(0).integers(levels, size=100))
    noise = pd.DataFrame(regression(100, levels, seed=2)[0]).add_prefix("n")
    X = pd.concat([table[["x", "z", "a", "b"]], noise], axis=1)
    X.loc[::9, "x"], X.loc[98, "b"] = np.nan, "rare"
    with pytest.warns(UserWarning, match="training fold has not seen"):
        model = LassoCV(alphas=[0.3], cv=2, missing=missing).fit(X, table.y)
    for error, (train, test) in zip(model.mse_path_, KFold(2).split(X), strict=True):
        fold = Lasso(0.3, missing=missing).fit(X.iloc[train], table.y[train])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            residuals = table.y[test] - fold.predict(X.iloc[test])
        assert error == pytest.approx(np.nanmean(residuals**2), rel=1e-9)


def test_every_level_has_a_term_and_spelling_changes_no_prediction():
    table = survey()
    X = table[["x", "a", "b"]]
    model = Lasso(0.05).fit(X, table.y)
    assert model.terms_ == ["x", "a[p]", "a[q]", "a[r]", "b[u]", "b[v]"]
    renamed = X.replace({"p": "z", "u": "w"})
    assert_allclose(Lasso(0.05).fit(renamed, table.y).predict(renamed), model.predict(X))


@pytest.mark.parametrize("features", [6, 70])
def test_streams_and_dask_are_exact(features):
    X, y = regression(300, features)
    X += 1e6
    exact, stream = Conditions(X, y), ElasticNet(0.4)
    for start in range(0, 300, 7):
        stream.partial_fit(X[start : start + 7], y[start : start + 7])
    blocks = da.from_array(X, chunks=(50, -1)), da.from_array(y, chunks=50)
    continued = ElasticNet(0.4).fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
    for model in (stream, plumbfit.distributed.fit(ElasticNet(0.4), *blocks), continued):
        assert exact.error(model.coef_, 0.4, 0.5) < 1e-10


@pytest.mark.parametrize("shape", [(50, 5), (20, 300)])
def test_each_target_is_fitted_alone(shape):
    X, Y = regression(*shape, targets=3)
    model = Lasso(0.5).fit(X, Y * [1, 1e-3, 1e3])
    alone = [Lasso(0.5).fit(X, y) for y in (Y * [1, 1e-3, 1e3]).T]
    assert_allclose(model.coef_, [own.coef_ for own in alone], rtol=1e-10)
    assert_allclose(model.predict(X).T, [own.predict(X) for own in alone], rtol=1e-10)
    assert (len(model.n_iter_), model.dual_gap_.shape) == (3, (3,))


def test_without_a_penalty_on_sizes():
    X, y = regression(40, 3)
    assert_array_equal(Lasso(0).fit(X, y).coef_, plumbfit.LinearRegression().fit(X, y).coef_)
    ridge = plumbfit.Ridge(80).fit(X, y)
    assert_allclose(ElasticNet(2, l1_ratio=0).fit(X, y).coef_, ridge.coef_)
    assert_allclose(ElasticNet(2, l1_ratio=0).partial_fit(X, y).coef_, ridge.coef_)
    path = enet_path(X, y, l1_ratio=0, alphas=[2], fit_intercept=True)
    assert_allclose(path[1][:, 0], ridge.coef_)


@pytest.mark.parametrize("shape", [(3000, 120), (60, 3000)])
def test_threads_change_no_bit(shape):
    X, y = regression(*shape)
    fits = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            fits.append(LassoCV(alphas=10, eps=0.05).fit(X, y))
    assert_array_equal(fits[0].mse_path_, fits[1].mse_path_)
    assert_array_equal(fits[0].coef_, fits[1].coef_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("features", [5, 300])
def test_a_value_that_is_not_finite_is_named(form, features):
    X, y = regression(20, features)
    model = Lasso(1e9).fit(form(X), y)
    X[7, 3] = np.nan
    for call in (lambda: model.fit(form(X), y), lambda: model.predict(form(X))):
        with pytest.raises(ValueError, match=r"NaN or a missing value at row 7, column 3"):
            call()
    with pytest.raises(ValueError, match="negative value at row 0"):
        model.fit(form(np.nan_to_num(X)), y, -np.ones(20))
    absent = Lasso().fit(form(X), y, np.arange(20) != 7)
    assert_allclose(absent.coef_, Lasso().fit(np.delete(X, 7, 0), np.delete(y, 7)).coef_)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Lasso(-1), "alpha must be a number of at least 0"),
        (ElasticNet(l1_ratio=2), "l1_ratio must be from 0 to 1"),
        (ElasticNetCV(l1_ratio=0), "no automatic grid"),
        (ElasticNetCV(l1_ratio=[]), "l1_ratio is empty"),
        (LassoCV(alphas=10**9), "from 1 to 1000000 penalties"),
        (LassoCV(eps=0), "eps must be a number above 0"),
        (LassoCV(cv=50), "more folds than there are rows"),
    ],
)
def test_a_bad_parameter_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*regression(20, 3))


@pytest.mark.parametrize("features", [5, 300])
def test_saving_keeps_the_model_and_its_path(features, tmp_path):
    X, y = regression(30, features)
    model = LassoCV(alphas=6, cv=KFold(3), random_state=np.random.RandomState(0)).fit(X, y)
    plumbfit.save(model, tmp_path / "model.json")
    for other in (plumbfit.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(other.predict(X), model.predict(X))
        top, bottom = plot.path(other)
        assert_array_equal(bottom.lines[0].get_xydata().T, [model.alphas_, model.mse_path_.mean(1)])
        drawn_ends = [line.get_ydata()[-1] for line in top.lines[:-1]]
        assert sorted(drawn_ends) == sorted(model.path_coef_[:, -1])
    pyplot.close("all")


def test_a_grid_that_ends_too_soon_warns():
    X, y = regression(200, 4)
    X[:, 0] *= 1e3
    with pytest.warns(UserWarning, match="still falling there.*eps below 0.001"):
        LassoCV().fit(X, y)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        LassoCV(eps=1e-8).fit(X, y)


def test_messages_about_grids():
    X, y = np.arange(20.0).reshape(10, 2) ** 2, np.arange(10.0)
    assert len(LassoCV(alphas=None).fit(X, y).alphas_) == 100
    with pytest.raises(TypeError, match="X is a dict"):
        Lasso().fit({"a": y}, y)
    with pytest.raises(ValueError, match="alpha must be a finite number"):
        Lasso(np.inf).fit(X, y)
