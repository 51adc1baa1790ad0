import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model, model_selection
from sklearn.metrics import mean_squared_error, r2_score
from support import regression, weights_for

from plumbfit import RankWarning, RidgeCV, cross_validate, select_basis


def refit(X, y, splits, weights=None, model=None, metric=mean_squared_error):
    weights, model = (
        np.ones(len(X)) if weights is None else weights,
        model or linear_model.LinearRegression(),
    )
    return [
        metric(
            y[test],
            model.fit(X[train], y[train], weights[train]).predict(X[test]),
            sample_weight=weights[test],
        )
        for train, test in splits
    ]


@pytest.mark.parametrize("targets", [None, 2])
@pytest.mark.parametrize("weights", [None, weights_for(53)])
@pytest.mark.parametrize(
    "cv",
    [
        2,
        7,
        model_selection.KFold(4, shuffle=True, random_state=0),
        model_selection.ShuffleSplit(3, random_state=0),
        model_selection.TimeSeriesSplit(3),
        model_selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        [(np.r_[0:30, 0:9], np.arange(30, 44))],
    ],
)
def test_folds_match_refitting(cv, weights, targets):
    X, y = regression(53, 4, targets)
    result, splits = (
        cross_validate(X, y, cv, sample_weight=weights),
        list(model_selection.check_cv(cv).split(X)),
    )
    assert_allclose(result.mse, refit(X, y, splits, weights), rtol=1e-11)
    assert_allclose(result.r2, refit(X, y, splits, weights, metric=r2_score), rtol=1e-11)


@pytest.mark.parametrize("cv", ["loo", model_selection.LeaveOneOut(), 30])
@pytest.mark.parametrize(("features", "alpha"), [(4, 0), (4, 3), (80, 3)])
@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_matches_refitting(cv, features, alpha, intercept):
    (X, y), weights = regression(30, features), weights_for(30)
    result = cross_validate(X, y, cv, sample_weight=weights, alpha=alpha, fit_intercept=intercept)
    model = linear_model.Ridge(alpha, fit_intercept=intercept)
    assert_allclose(
        result.mse, refit(X, y, model_selection.LeaveOneOut().split(X), weights, model), rtol=1e-9
    )


def test_a_row_of_leverage_one():
    X, y = regression(30, 3)
    X = np.c_[X, np.arange(30) == 4]
    assert_allclose(
        cross_validate(X, y, "loo").mse,
        refit(X, y, model_selection.LeaveOneOut().split(X)),
        rtol=1e-9,
    )
    with pytest.warns(RankWarning, match="in a training fold"):
        cross_validate(X, y, 3)


def test_groups_reach_the_splitter():
    (X, y), groups, cv = regression(40, 2), np.arange(40) % 5, model_selection.LeaveOneGroupOut()
    assert_allclose(
        cross_validate(X, y, cv, groups=groups).mse, refit(X, y, cv.split(X, y, groups)), rtol=1e-11
    )


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_choices_do_not_depend_on_the_unit_of_y(scale):
    X, y = regression(60, 3)
    assert_allclose(cross_validate(X * scale, y * scale).r2, cross_validate(X, y).r2, rtol=1e-12)
    for cv in (None, 3):
        assert RidgeCV([1e3, 1, 1e5], cv=cv).fit(X, y * scale).alpha_ == 1
    x, curve = X[:, 0], np.sin(3 * X[:, 0])
    assert select_basis(x, curve * scale).best_n_basis == select_basis(x, curve).best_n_basis > 2


def test_offsets_and_a_close_fit_do_not_cancel():
    X, y = regression(200, 3, noise=1e-6)
    X = np.round(X * 2**20) / 2**20
    assert_allclose(cross_validate(X + 2.0**30, y).mse, cross_validate(X, y).mse, rtol=1e-12)


@pytest.mark.parametrize(
    "cv", [1, 21, 2.5, "all", None, [], [([0, 1, 2], [20])], [([0, 1, 2], [])]]
)
def test_bad_folds(cv):
    with pytest.raises(ValueError, match=r"cv|split"):
        cross_validate(*regression(20, 1), cv)
