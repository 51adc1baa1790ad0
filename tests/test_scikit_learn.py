"""scikit-learn's arguments and tools. `make test-scikit-learn` runs its own tests as well."""

import inspect
import pickle
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, metrics
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import regression, run_python, survey, weights_for

import plumbfit
from plumbfit import Lasso, LassoCV, LinearRegression, Ridge, RidgeCV

NAMES = ["LinearRegression", "Ridge", "RidgeCV", "Lasso", "ElasticNet", "LassoCV", "ElasticNetCV"]
X, y = regression(60, 4)
Y = regression(60, 4, targets=3)[1] * [1, 0.01, 1] + np.c_[0 * y, np.sin(y), 0 * y]
FRAME = pd.DataFrame(X, columns=list("abcd"))
HASTY = {"tol": 0.5, "max_iter": 1, "solver": "sag", "copy_X": False, "random_state": 1}
HASTY |= {"gcv_mode": "svd", "selection": "random", "precompute": True, "warm_start": True}


@pytest.mark.parametrize("name", NAMES)
def test_every_argument_is_accepted(name):
    theirs = inspect.signature(getattr(linear_model, name)).parameters
    current = {key for key, own in theirs.items() if not str(own.default).startswith("deprecated")}
    assert current - {"n_alphas", "store_cv_values"} <= set(getattr(plumbfit, name)().get_params())


@pytest.mark.parametrize("name", NAMES)
def test_solver_options_are_checked_and_change_nothing(name):
    cls, given = getattr(plumbfit, name), X.copy()
    options = {key: value for key, value in HASTY.items() if key in cls().get_params()}
    model = cls(**options).fit(given, y)
    assert_array_equal(model.coef_, cls().fit(X, y).coef_)
    assert_array_equal(given, X)
    assert type(model.intercept_) is np.float64
    for key in options:
        with pytest.raises(ValueError, match=f"{key} must be"):
            cls(**{key: "junk"}).fit(X, y)


def test_n_jobs_limits_the_threads():
    code = """
        import os, plumbfit, support
        X, y = support.regression(40_000, 50)
        for n_jobs in (1, 2):
            model, before = plumbfit.LinearRegression(n_jobs=n_jobs), os.listdir("/proc/self/task")
            model.fit(X, y).predict(X)
            print(len(os.listdir("/proc/self/task")) - len(before))
    """
    if sys.platform == "linux":
        assert run_python(code, OMP_NUM_THREADS="2").split() == ["0", "1"]
    with pytest.raises(ValueError, match="n_jobs must be"):
        LassoCV(n_jobs=0).fit(X, y)


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error", "r2"])
@pytest.mark.parametrize(("cv", "per_target"), [(None, False), (None, True), (3, False)])
@pytest.mark.parametrize("rows", [60, 4])
def test_scoring_and_an_alpha_for_each_target(scoring, cv, per_target, rows):
    rows = 60 if cv else rows
    options = {"scoring": scoring, "cv": cv, "alpha_per_target": per_target}
    options |= {"alphas": [30, 0.1, 3, 1000], "store_cv_results": not cv}
    data = X[:rows], Y[:rows]
    ours, theirs = RidgeCV(**options).fit(*data), linear_model.RidgeCV(**options).fit(*data)
    for name in ("alpha_", "best_score_", "coef_", "intercept_", *["cv_results_"] * (not cv)):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, err_msg=name)


def test_scored_predictions_learn_means_without_their_row():
    gappy, weights = FRAME.mask(np.arange(240).reshape(60, 4) % 17 == 0), weights_for(60)
    options = {"scoring": "neg_mean_absolute_error", "store_cv_results": True, "missing": "mean"}
    model = RidgeCV([2.0], **options).fit(gappy, y, weights)
    expected = cross_val_predict(
        Ridge(2.0, missing="mean"), gappy, y, cv=LeaveOneOut(), params={"sample_weight": weights}
    )
    assert_allclose(model.cv_results_[:, 0], expected)
    error = metrics.mean_absolute_error(y, expected, sample_weight=weights)
    assert model.best_score_ == pytest.approx(-error)


def test_force_finite():
    truth, predicted = (
        np.c_[[1, 1, 1], [2, 2, 2], [1, 2, 4]],
        np.c_[[1, 1, 1], [2, 2, 3], [1, 2, 3]],
    )
    options = {"multioutput": "raw_values", "force_finite": False}
    assert_allclose(
        plumbfit.metrics.r2_score(truth, predicted, **options), [np.nan, -np.inf, 11 / 14]
    )


class ByColumn(KFold):
    def split(self, X, y=None, groups=None):
        is_high = np.asarray(X["a"] > X["a"].median())
        return [(is_high, ~is_high), (~is_high, is_high)]


def test_a_splitter_gets_the_real_x():
    splits = ByColumn().split(FRAME)
    for cls in (RidgeCV, LassoCV):
        fits = [cls(cv=cv).fit(FRAME, y) for cv in (ByColumn(), splits)]
        assert_array_equal(fits[0].coef_, fits[1].coef_)
    errors = [plumbfit.cross_validate(FRAME, y, cv).mse for cv in (ByColumn(), splits)]
    assert_array_equal(*errors)


@pytest.mark.parametrize("model", [RidgeCV(), RidgeCV(scoring="r2"), LassoCV()])
def test_routing_takes_groups_to_the_splitter(model):
    groups, model = np.arange(60) % 7, sklearn.clone(model).set_params(cv=GroupKFold(3))
    expected = sklearn.clone(model).fit(StandardScaler().fit_transform(X), y, groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(StandardScaler(), model).fit(X, y, groups=groups)[-1]
    name = "mse_path_" if isinstance(model, LassoCV) else "best_score_"
    assert_array_equal(getattr(routed, name), getattr(expected, name))


@pytest.mark.parametrize("cls", [LinearRegression, Lasso])
def test_names_on_one_side_only_give_a_warning(cls):
    with pytest.warns(UserWarning, match=f"not have valid feature names, but {cls.__name__} was"):
        cls().fit(FRAME, y).predict(X)
    with pytest.warns(UserWarning, match="X has feature names, but .* was fitted without"):
        cls().fit(X, y).score(FRAME, y)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        cls().fit(X, y).predict(pd.DataFrame(X))
        plumbfit.plot.fit(cls().fit(FRAME[["a"]], y), X[:, 0], y).figure.clear()


def test_selectors_are_right_or_refuse():
    table = survey().assign(noise=np.cos(np.arange(120)))
    frame = table[["noise", "a", "x"]]
    with pytest.raises(ValueError, match="column_importances_"):
        SelectFromModel(Lasso(0.5)).fit(frame, table.y).get_support()
    by_column = SelectFromModel(Lasso(0.5), importance_getter="column_importances_")
    assert by_column.fit(frame, table.y).get_feature_names_out().tolist() == ["a", "x"]
    with pytest.raises(ValueError, match=r"string to float|column_importances_"):
        RFE(Ridge(), n_features_to_select=1).fit(frame, table.y)
    numbers = table[["noise", "x"]]
    assert RFE(Ridge(), n_features_to_select=1).fit(numbers, table.y).support_.tolist() == [0, 1]


@pytest.mark.parametrize("cls", [LinearRegression, Ridge, RidgeCV, Lasso])
def test_a_compact_model_is_small_and_predicts_the_same(cls, tmp_path):
    wide, targets = regression(300, 100, targets=20)
    model = cls().fit(wide + 1e6, targets)
    compact = model.compact()
    plumbfit.save(compact, tmp_path / "model.json")
    assert len(pickle.dumps(compact)) < model.coef_.nbytes + 8000
    for own in (
        compact,
        pickle.loads(pickle.dumps(compact)),
        plumbfit.load(tmp_path / "model.json"),
    ):
        assert_allclose(own.predict(wide + 1e6), model.predict(wide + 1e6), rtol=0, atol=1e-13)
        assert_array_equal(own.coef_, model.coef_)
        assert not hasattr(own, "moments_")
    assert model.moments_.n_rows == 300


def test_what_a_compact_model_lacks_is_named():
    table = survey()
    compact = plumbfit.regress("y ~ log(x) + a | firm", table).compact()
    assert np.isfinite(compact.predict(table[:3])).all()
    for call in (compact.summary, lambda: Ridge().fit(X, y).compact().partial_fit(X, y)):
        with pytest.raises(ValueError, match="this model is compact"):
            call()
    assert_array_equal(compact.coef_, pickle.loads(pickle.dumps(compact)).coef_)


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_can_show_it(name):
    assert name in sklearn.utils.estimator_html_repr(getattr(plumbfit, name)().fit(X, y))
