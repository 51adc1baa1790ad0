"""Each fold learns its means and levels from its training rows, as a refit on them would."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit, check_cv
from support import reference_file, regression, weights_for

from plumbfit import LinearRegression, Ridge, RidgeCV, cross_validate
from plumbfit._selection.folds import RidgeFolds

pytestmark = pytest.mark.filterwarnings("ignore:.*has not seen the categories")
ROWS = 36
SPLITS = [(np.r_[0:25, 0:9], np.arange(25, ROWS))]


def table(gaps=True):
    X, y = regression(ROWS, 3)
    X = pd.DataFrame(X, columns=["a", "b", "c"])
    X["g"] = np.array(["p", "q", "r"], object)[np.arange(ROWS) % 3]
    X.loc[[4, 30, 31], "g"] = ["alone", "pair", "pair"]
    if gaps:
        X.loc[[2, 9, 20], "a"] = X.loc[[9, 33], "b"] = X.loc[17, "g"] = np.nan
    return X, y + np.arange(ROWS) % 3


def refit(model, X, y, splits, weights=None):
    weights, errors = np.ones(len(y)) if weights is None else weights, []
    rows = X.iloc if hasattr(X, "iloc") else X
    for train, test in splits:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            predicted = model.fit(rows[train], y[train], weights[train]).predict(rows[test])
        squares = ((y[test] - predicted) ** 2).reshape(len(test), -1).mean(axis=1)
        used = ~np.isnan(squares) & (weights[test] > 0)
        errors.append(
            np.average(squares[used], weights=weights[test][used]) if any(used) else np.nan
        )
    return np.array(errors)


@pytest.fixture
def refits(monkeypatch):
    calls, original = [], RidgeFolds._refitted
    monkeypatch.setattr(RidgeFolds, "_refitted", lambda *args: calls.append(1) or original(*args))
    return calls


def test_means_do_not_leak():
    x = np.c_[[1, 2, np.nan, 4, np.nan, 6, 7, 30]]
    model = RidgeCV([1], missing="mean").fit(x, [2, 3, 5, 4, 8, 7, 9, 25])
    assert model.best_score_ == pytest.approx(-11.10, abs=0.005)


@pytest.mark.parametrize(
    "cv", [4, LeaveOneOut(), KFold(3, shuffle=True, random_state=0), TimeSeriesSplit(2), SPLITS]
)
@pytest.mark.parametrize("missing", ["mean", "drop"])
@pytest.mark.parametrize(("alpha", "intercept"), [(0, True), (0, False), (2, True), (2, False)])
@pytest.mark.parametrize("weights", [None, weights_for(ROWS) * (np.arange(ROWS) != 30)])
@pytest.mark.parametrize("gaps", [True, False])
def test_folds_match_refitting(cv, missing, alpha, intercept, weights, gaps):
    X, y = table(gaps)
    options = {"alpha": alpha, "fit_intercept": intercept, "missing": missing}
    assert_allclose(
        cross_validate(X, y, cv, sample_weight=weights, **options).mse,
        refit(Ridge(**options), X, y, check_cv(cv).split(X), weights),
        rtol=1e-8,
    )


@pytest.mark.parametrize("missing", ["mean", "drop"])
def test_ridge_cv_matches_refitting(missing):
    (X, y), weights, alphas = table(), weights_for(ROWS), [30, 0.1, 2]
    y = np.c_[y, np.sin(y)]
    model = RidgeCV(alphas, store_cv_results=True, missing=missing).fit(X, y, weights)
    splits = list(LeaveOneOut().split(X))
    errors = np.array([refit(Ridge(a, missing=missing), X, y, splits, weights) for a in alphas])
    assert_allclose(model.cv_results_.mean(axis=1).T, np.nan_to_num(errors * weights), rtol=1e-8)
    assert_allclose(model.best_score_, -np.nanmean(errors * weights, axis=1).min(), rtol=1e-8)
    scores = [
        Ridge(2, missing=missing).fit(X.iloc[train], y[train]).score(X.iloc[test], y[test])
        for train, test in KFold(3).split(X)
    ]
    assert_allclose(RidgeCV([2], cv=3, missing=missing).fit(X, y).best_score_, np.mean(scores))


@pytest.mark.filterwarnings("ignore::plumbfit.RankWarning")
@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize(
    "kind", ["sparse", "sentinel", "weight", "dependent", "near", "offset", "units", "wide"]
)
def test_moving_means_on_hard_data(kind, alpha):
    (X, y), weights = regression(30, 50 if kind == "wide" else 4), np.ones(30)
    X[[2, 9], 0] = X[[2, 9], 1] = np.nan
    X[3, 0] = 99999999 if kind == "sentinel" else X[3, 0]
    weights[5] = 1e12 if kind == "weight" else 1
    if kind in ("dependent", "near"):
        X[:, 1] = 2 * X[:, 0] + (kind == "near") * 1e-6 * X[:, 1]
    X = X * (1e200 if kind == "units" else 1) + (1e5 if kind == "offset" else 0)
    given = sparse.coo_array(X) if kind == "sparse" else X
    assert_allclose(
        cross_validate(given, y, "loo", sample_weight=weights, alpha=alpha, missing="mean").mse,
        refit(Ridge(alpha, missing="mean"), X, y, LeaveOneOut().split(X), weights),
        rtol=1e-7,
    )


@pytest.mark.parametrize("cv", [4, LeaveOneOut()])
def test_a_rare_level_is_no_error_under_raise(cv, refits):
    X, y = table(gaps=False)
    dummies = pd.get_dummies(X)
    assert_allclose(*(cross_validate(rows, y, cv, alpha=2).mse for rows in (X, dummies)))
    assert not refits
    with pytest.warns(UserWarning, match="'alone'.* in column 'g'") as caught:
        result = cross_validate(X, y, cv)
    assert len(caught) == 1
    assert_allclose(
        result.mse, refit(LinearRegression(missing="mean"), X, y, check_cv(cv).split(X))
    )


def test_a_column_with_no_training_value_takes_no_part():
    X, y = regression(20, 2)
    X[1:, 1] = np.nan
    errors = [cross_validate(x, y, "loo", alpha=1, missing="mean").mse for x in (X, X[:, :1])]
    assert_allclose(*errors)


@pytest.mark.filterwarnings("ignore::plumbfit.RankWarning")
def test_ames_needs_few_refits(refits):
    X = pd.read_csv(reference_file("tables/ames.csv"), index_col=0).drop(columns=["Order", "PID"])
    y = np.log(X.pop("SalePrice").to_numpy())
    errors = RidgeCV([0.1], store_cv_results=True, missing="mean").fit(X, y).cv_results_[:, 0]
    assert len(refits) < 40
    rows = [0, 1341, 1498, 2236]
    splits = [(np.delete(np.arange(len(y)), row), [row]) for row in rows]
    assert_allclose(errors[rows], refit(Ridge(0.1, missing="mean"), X, y, splits), rtol=1e-7)
