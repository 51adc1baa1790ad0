"""A model remembers that it was given weights, however it was fitted or stored."""

import copy
import json
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import ROOT, regression, weights_for

import plumbfit
from plumbfit import LinearRegression, Moments, Ridge

X, y = regression(40, 2)
W = weights_for(40)
GAPS = np.where(np.arange(40) == 3, np.nan, y)
FITS = {
    "plain": lambda w: LinearRegression().fit(X, y, w),
    "refit": lambda w: LinearRegression().fit(X, y, W).fit(X, y, w),
    "frame": lambda w: LinearRegression(cov_type="HC1").fit(pd.DataFrame(X), y, w),
    "dropped": lambda w: LinearRegression(missing="drop").fit(X, GAPS, w),
    "stream": lambda w: LinearRegression().fit(X, y, w).partial_fit(X, y),
    "later chunk": lambda w: LinearRegression().partial_fit(X, y).partial_fit(X, y, w),
    "moments": lambda w: LinearRegression().fit_moments(
        Moments.from_data(X, GAPS, missing="drop") + Ridge().fit(X, y, w).moments_
    ),
    "dask": lambda w: plumbfit.distributed.fit(LinearRegression(), da.from_array(X, 15), y, w),
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
@pytest.mark.parametrize("weights", [None, W, np.ones(40)])
def test_prediction_intervals_need_weights_if_the_fit_had_them(fit, weights, tmp_path):
    fitted, weighted = fit(weights), weights is not None
    plumbfit.save(fitted, tmp_path / "model.json")
    for model in (fitted, plumbfit.load(tmp_path / "model.json"), copy.deepcopy(fitted)):
        summary = model.summary()
        assert summary.weighted is weighted
        assert ("weighted" in str(summary)) == ("weighted" in summary._repr_html_()) == weighted
        model.predict_interval(X, kind="confidence")
        model.predict_interval(X, sample_weight=W)
        if weighted:
            with pytest.raises(ValueError, match="needs the new rows' weights"):
                model.predict_interval(X)
        else:
            model.predict_interval(X)


def test_a_missing_weight_follows_missing():
    gap = np.arange(40) == 5
    model, weights = FITS["dropped"](W), np.where(gap, np.nan, W)
    expected = np.where(gap[:, None], np.nan, model.predict_interval(X, sample_weight=W))
    assert_allclose(model.predict_interval(X, sample_weight=weights), expected)
    assert np.isfinite(model.predict_interval(X, kind="confidence", sample_weight=weights)).all()
    with pytest.raises(ValueError, match="sample_weight contains NaN"):
        FITS["plain"](W).predict_interval(X, sample_weight=weights)


@pytest.mark.parametrize(
    ("weights", "shown"),
    [(None, False), ([0, 1], False), ([0.5, 1.5], True), ([0.5, 2], True), ([1e-200] * 2, True)],
)
def test_old_pickles_show_their_weights_in_their_sums(weights, shown):
    weights = weights and np.tile(np.array(weights, float), 20)
    plain, general = FITS["plain"](weights), FITS["dropped"](weights)
    moments = general.moments_
    plain._stored_info = None
    del vars(general._stored_info)["weighted"], vars(moments)["_weighted"]
    plain, general, moments = pickle.loads(pickle.dumps((plain, general, moments)))
    for model in (plain, general, LinearRegression().fit_moments(moments)):
        assert model.summary().weighted is shown


def test_version_1_files_show_their_weights_in_their_sums():
    found = set()
    for path in (ROOT / "tests" / "fixtures" / "version1").glob("*.json"):
        if solution := json.loads(path.read_text()).get("model", {}).get("solution"):
            found.add(weighted := plumbfit.load(path)._info.weighted)
            assert weighted == (solution["log_weight"] != [0]), path.name
    assert found == {True, False}
