"""Levels under a penalty, levels that a fit never saw, and levels in a file."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import cross_val_score
from support import reference_file

from plumbfit import (
    GradientDescentRegressor,
    LinearRegression,
    Moments,
    Ridge,
    RidgeCV,
    cross_validate,
    distributed,
    load,
    save,
)

K = np.arange(60)
X = pd.DataFrame({"x": np.sin(K), "g": np.repeat(list("zbam"), 15), "h": list("ppq") * 20})
y = np.cos(3 * K) + 5 * (X["g"] == "a") + (X["h"] == "q")
DUMMIES = pd.get_dummies(X, dtype=float)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [1e-6, 10])
def test_ridge_keeps_every_level_however_the_rows_arrive(alpha, intercept):
    def make():
        return Ridge(alpha, intercept)

    expected = linear_model.Ridge(alpha, fit_intercept=intercept, solver="svd").fit(DUMMIES, y)
    chunks, streamed = [(X[k : k + 10], y[k : k + 10]) for k in range(0, 60, 10)], make()
    for chunk in chunks:
        streamed.partial_fit(*chunk)
    merged = make().fit_moments(sum(Moments.from_data(*chunk) for chunk in chunks))
    frame = dd.from_pandas(X.assign(y=y), npartitions=5)
    with dask.config.set(scheduler="synchronous"):
        lazy = distributed.fit(make(), frame.drop(columns="y"), frame["y"])
    for model in (make().fit(X, y), streamed, merged, lazy):
        assert model.terms_ == ["x", "g[a]", "g[b]", "g[m]", "g[z]", "h[p]", "h[q]"]
        assert_allclose(model.coef_, expected.coef_, atol=1e-7)


def test_without_a_penalty_there_is_a_baseline():
    expected = LinearRegression().fit(X, y)
    from_ridge = LinearRegression().fit_moments(Ridge().fit(X, y).moments_)
    for model in (Ridge(0).fit(X, y), from_ridge):
        assert model.terms_ == expected.terms_
        assert_allclose(model.coef_, expected.coef_, atol=1e-13)
    assert len(Ridge([1, 2]).fit(X, np.c_[y, y]).terms_) == 7


@pytest.mark.parametrize("cv", ["loo", 3])
def test_cross_validation_under_a_penalty_keeps_every_level(cv):
    assert_allclose(*(cross_validate(rows, y, cv, alpha=2).mse for rows in (X, DUMMIES)))
    ours, expected = (RidgeCV(cv=cv).fit(rows, y) for rows in (X, DUMMIES))
    assert_allclose([*ours.coef_, ours.best_score_], [*expected.coef_, expected.best_score_])


@pytest.fixture
def ames():
    table = pd.read_csv(reference_file("tables/ames.csv"), index_col=0)
    return table.drop(columns=["Order", "PID", "SalePrice"]), np.log(table["SalePrice"])


def test_spelling_changes_no_prediction_on_ames(ames):
    rows = ames[0][["Neighborhood", "Gr Liv Area"]]
    spellings = (rows, rows.replace("StoneBr", "AStoneBr"))
    assert_allclose(*(Ridge(10).fit(r, ames[1]).predict(r) for r in spellings), rtol=1e-13)


@pytest.mark.filterwarnings("ignore::plumbfit.RankWarning")
def test_ames_can_be_cross_validated_from_its_frame(ames):
    with pytest.warns(UserWarning, match="has not seen"):
        scores = cross_val_score(LinearRegression(missing="mean"), *ames, error_score="raise")
    assert scores.min() > 0.7


NEW = {"x": [0.0] * 4, "g": ["a", "new", "other", "b"], "h": ["p", "p", "r", "q"]}
NAMED = r"'new', 'other' in column 'g'; 'r' in column 'h' \(2 of 4 rows\)"


def warned_once(call, *arguments):
    with pytest.warns(UserWarning, match=NAMED) as caught:
        result = call(*arguments)
    assert [warning.filename for warning in caught] == [__file__]
    return result


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("make", [LinearRegression, Ridge, RidgeCV, GradientDescentRegressor])
def test_an_unseen_level_follows_missing(make, frame):
    with pytest.raises(ValueError, match="'g' has the category 'new' at row 1"):
        make().fit(X, y).predict(frame(NEW))
    weights, seen = 1 + K % 7, pd.DataFrame(NEW).iloc[[0, 3]]
    model = make(missing="drop").fit(X, y, weights)
    first, last = model.predict(seen)
    assert_allclose(warned_once(model.predict, frame(NEW)), [first, np.nan, np.nan, last])
    assert warned_once(model.score, frame(NEW), [1, 2, 3, 4]) == model.score(seen, [1, 4])
    model = make(missing="mean").fit(X, y, weights)
    means = [
        np.average(model.predict(r), 0, weights) for r in (X.assign(x=0, h="p"), X.assign(x=0))
    ]
    assert_allclose(warned_once(model.predict, frame(NEW)), [first, *means, last])
    assert warned_once(model.score, frame(NEW), [first, *means, last]) == pytest.approx(1)


@pytest.mark.parametrize("missing", ["drop", "mean"])
def test_intervals_for_an_unseen_level(missing):
    model = LinearRegression(missing=missing).fit(X, y)
    limits = warned_once(model.predict_interval, pd.DataFrame(NEW))
    assert_allclose(limits.mean(axis=1), warned_once(model.predict, pd.DataFrame(NEW)))


@pytest.mark.parametrize(
    ("missing", "labels", "expected"),
    [
        ("drop", ["a"] * 4, np.nan),
        ("mean", ["a"] * 4, 3),
        ("mean", ["a", "a", None, None], 3),
        ("mean", [None] * 4, 3),
    ],
)
def test_an_unseen_level_beside_one_level_or_gaps(missing, labels, expected):
    rows = pd.DataFrame({"x": [-1, 1, -1, 1], "g": pd.Series(labels, dtype="string")})
    model = LinearRegression(missing=missing).fit(rows, [1, 1, 5, 5])
    with pytest.warns(UserWarning, match="'b' in column 'g'"):
        assert_allclose(model.predict(pd.DataFrame({"x": [0], "g": ["b"]})), [expected])


@pytest.mark.parametrize(
    "declare",
    [
        lambda values, names: pd.DataFrame({"c": pd.Categorical(values, names)}),
        lambda values, names: pl.DataFrame({"c": pl.Series(values, dtype=pl.Enum(names))}),
    ],
)
def test_a_file_has_no_label_that_the_fit_did_not_use(declare, tmp_path):
    names = [f"name {k}" for k in range(1000, 0, -1)]
    labels, targets = ["name 900", "name 5"] * 10 + ["name 77"], [*range(20), np.nan]
    save(LinearRegression(missing="drop").fit(declare(labels, names), targets), tmp_path / "m.json")
    text = (tmp_path / "m.json").read_text()
    assert [name for name in names if f'"{name}"' in text] == ["name 900", "name 5"]
    model = load(tmp_path / "m.json").partial_fit(declare(["name 60", "name 1000"], names), [1, 2])
    assert model.terms_ == ["c[name 900]", "c[name 60]", "c[name 5]"]
