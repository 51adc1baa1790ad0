"""Inputs that leave no doubt about what they mean, though they are not the usual ones."""

import datetime

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GroupKFold
from support import regression, weights_for

from plumbfit import (
    GaussianBasis,
    LinearRegression,
    Moments,
    Ridge,
    RidgeCV,
    cross_validate,
    distributed,
    fit_groups,
    fit_rolling,
    influence,
)

X, y = regression(40, 2)
EXPECTED = LinearRegression().fit(X, y).coef_


@pytest.mark.parametrize("container", [pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("make", [LinearRegression, Ridge, RidgeCV])
def test_a_series_is_one_column(make, container):
    x, expected = container(X[:, 0]), make().fit(X[:, :1], y)
    for model in (make().fit(x, y), expected):
        assert_allclose(model.predict(x), expected.predict(X[:, :1]))
    assert GaussianBasis(3).fit_transform(x).shape == (40, 3)


def test_a_series_has_its_name_and_is_never_a_row():
    frame = pd.DataFrame({"g": ["a", "b"] * 20, "x": X[:, 0], "y": y})
    assert LinearRegression().partial_fit(frame["g"], y).terms_ == ["g[b]"]
    lazy = dd.from_pandas(frame, npartitions=2)
    with dask.config.set(scheduler="synchronous"):
        assert distributed.fit(LinearRegression(), lazy["g"], lazy["y"]).terms_ == ["g[b]"]
    with pytest.raises(ValueError, match="A series is one column"):
        LinearRegression().fit(frame[["g", "x"]], y).predict(frame.iloc[0])


def test_xarray_in_memory_and_lazy():
    xarray = pytest.importorskip("xarray")
    features, target = xarray.DataArray(X, dims=["row", "column"]), xarray.DataArray(y, dims="row")
    model = LinearRegression().fit(features, target, xarray.ones_like(target))
    assert_allclose(model.predict(features), model.intercept_ + X @ EXPECTED)
    with pytest.raises(TypeError, match="Dask collection"):
        model.fit(features.chunk(7), target)
    with dask.config.set(scheduler="synchronous"):
        for values in (target, target.chunk(9)):
            assert_allclose(distributed.fit(model, features.chunk(7), values).coef_, EXPECTED)


@pytest.mark.parametrize(("missing", "gap"), [("drop", np.nan), ("mean", 2)])
@pytest.mark.parametrize("dtype", [bool, "boolean", object, "category", str])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_boolean_with_a_gap_at_prediction(dtype, missing, gap):
    rows = pd.DataFrame({"b": [True, False] * 2}).astype(dtype)
    model, new = LinearRegression(missing=missing).fit(rows, [3, 1] * 2), {"b": [True, None, False]}
    frames = [
        pd.DataFrame(new, dtype="boolean"),
        pd.DataFrame(new),
        pl.DataFrame(new),
        pa.table(new),
    ]
    for frame in frames + [frames[0].to_numpy()] * (model.terms_ == ["b"]):
        assert_allclose(model.predict(frame), [3, gap, 1])


@pytest.mark.parametrize("container", [list, lambda w: pd.Series(w, dtype="Float64"), pl.Series])
def test_a_missing_weight_drops_its_row(container):
    weights = weights_for(40)
    gappy = container([None, *weights[1:].tolist()])
    expected = LinearRegression().fit(X[1:], y[1:], weights[1:])
    model = LinearRegression(missing="drop").fit(X, y, gappy)
    assert (model.summary().n_rows, model.summary().n_dropped) == (39, 1)
    others = [
        LinearRegression().fit_moments(Moments.from_data(X, y, gappy, missing="drop")).coef_,
        fit_groups(X, y, np.zeros(40), gappy).coef[0],
        fit_rolling(X, y, None, gappy).coef[-1],
    ]
    assert_allclose([model.coef_, *others], [expected.coef_] * 4, rtol=1e-12)
    assert model.score(X, y, gappy) == pytest.approx(expected.summary().r2)
    assert np.isnan(influence(model, X, y, gappy).leverage).tolist() == [True] + [False] * 39
    with pytest.raises(ValueError, match="sample_weight contains NaN at row 0"):
        LinearRegression().fit(X, y, gappy)
    with pytest.raises(ValueError, match="missing: 40 in sample_weight"):
        model.fit(X, y, np.nan)


@pytest.mark.parametrize(
    "labels", [np.arange(80)[::-2], range(40, 80), pd.date_range("2024", periods=40), [7] * 40]
)
def test_a_default_index_goes_with_any_labels(labels):
    for own, fresh in ((labels, None), (None, labels)):
        model = LinearRegression().fit(pd.DataFrame(X, fresh), pd.Series(y, own))
        assert_allclose(model.coef_, EXPECTED)


def test_a_default_index_does_not_excuse_the_others():
    target = pd.Series(y, range(40, 80))
    with pytest.raises(ValueError, match="y and sample_weight have different indexes"):
        LinearRegression().fit(pd.DataFrame(X), target, target.abs()[::-1])
    with pytest.raises(ValueError, match="y and groups have different indexes"):
        cross_validate(pd.DataFrame(X), target, GroupKFold(2), groups=(target > 3)[::-1])
    with pytest.raises(ValueError, match="X and y have different indexes"):
        LinearRegression().fit(pd.DataFrame(X), pd.Series(y).sample(frac=1, random_state=0))


DAY = datetime.date(2024, 1, 1)


@pytest.mark.parametrize("backend", ["polars", "pyarrow"])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([("a", 1), ("b", 2)], [{"field_0": "a", "field_1": 1}, {"field_0": "b", "field_1": 2}]),
        ([(DAY, 1), (DAY, "b")], [{"field_0": DAY, "field_1": key} for key in "b1"]),
        ([(1, 2), (3, 4)], [[1, 2], [3, 4]]),
        ([("a",), ("a", 1)], ["('a',)", "('a', 1)"]),
        ([1, "a"], ["1", "a"]),
        ([1, "1"], ["1", "'1'"]),
    ],
)
def test_group_keys_of_mixed_types_in_a_frame(backend, labels, expected):
    frame = fit_groups(X, y, labels * 20).to_frame(backend)
    assert pa.table(frame)["group"].to_pylist() == expected
