"""Four public tables, from read_csv to a saved model, checked against statsmodels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from support import reference_file

import plumbfit
from plumbfit import LinearRegression, RankWarning


def check(model, X, y, design, path):
    """`design` is X as pandas would code it, for the rows that the model used."""
    theirs, ours = (
        sm.OLS(y[design.index], sm.add_constant(design.astype(float))).fit(),
        model.summary(),
    )
    known = ~np.isnan(ours.stderr)
    assert_allclose(ours.coef[known], theirs.params[known], rtol=1e-7)
    assert_allclose(ours.stderr[known], theirs.bse[known], rtol=1e-7)
    assert_allclose([ours.r2, ours.aic], [theirs.rsquared, theirs.aic], rtol=1e-9)
    intervals = model.predict_interval(X)
    assert_allclose(intervals[design.index], theirs.get_prediction().conf_int(obs=True), rtol=1e-7)
    plumbfit.save(model, path / "model.json")
    assert_array_equal(plumbfit.load(path / "model.json").predict_interval(X), intervals)


def dummies(X):
    """One-hot columns in the order of X's own."""
    return pd.concat([pd.get_dummies(X[[name]], drop_first=True) for name in X], axis=1)


def test_penguins(tmp_path):
    X = pd.read_csv(reference_file("tables/penguins.csv"))
    y = X.pop("body_mass_g")
    model = LinearRegression(missing="drop").fit(X, y)
    assert (model.summary().n_rows, model.summary().n_dropped) == (333, 11)
    check(model, X, y, dummies(X.dropna()), tmp_path)
    other = pl.read_csv(reference_file("tables/penguins.csv"), null_values="NA")
    assert_allclose(
        LinearRegression(missing="drop").fit(other.drop("body_mass_g"), other["body_mass_g"]).coef_,
        model.coef_,
        rtol=1e-12,
    )


def test_wine(tmp_path):
    X = pd.read_csv(reference_file("tables/winequality-red.csv"), sep=";")
    y = X.pop("quality")
    check(LinearRegression().fit(X, y), X, y, X, tmp_path)


def test_auto_mpg(tmp_path):
    path = reference_file("tables/auto-mpg.csv")
    X = pd.read_csv(path)
    y = X.pop("mpg")
    with pytest.raises(
        ValueError, match=r"'horsepower' is text that is mostly numbers, apart from '\?'"
    ):
        LinearRegression().fit(X, y)
    X = pd.read_csv(path, na_values="?").drop(columns="mpg")
    with pytest.raises(ValueError, match="'name' is text that is nearly unique"):
        LinearRegression(missing="drop").fit(X, y)
    X = X.drop(columns="name")
    check(LinearRegression(missing="drop").fit(X, y), X, y, X.dropna(), tmp_path)


def test_ames(tmp_path):
    X = pd.read_csv(reference_file("tables/ames.csv"), index_col=0).drop(columns=["Order", "PID"])
    y = X.pop("SalePrice")
    with pytest.raises(ValueError, match=r"none of the 2930 rows is complete .*'Pool QC'"):
        LinearRegression(missing="drop").fit(X, y)
    with pytest.warns(
        RankWarning, match="'1st Flr SF', '2nd Flr SF', 'Low Qual Fin SF', 'Gr Liv Area'"
    ):
        model = LinearRegression(missing="mean").fit(X, y)
    assert not np.isnan(model.stderr_[model.terms_.index("Lot Area")])
    check(model, X, y, dummies(X.fillna(X.mean(numeric_only=True)).fillna("~missing")), tmp_path)
