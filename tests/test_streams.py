import pickle
import shutil
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from exact import exact_fit
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import oracle
from support import ROOT, conditioned, regression, weights_for

from plumbfit import AccuracyWarning, LinearRegression, Moments, Ridge


@given(
    st.lists(st.integers(0, 80), max_size=80),
    st.sampled_from(
        [LinearRegression(), LinearRegression(False), LinearRegression(positive=True), Ridge(2)]
    ),
)
def test_any_chunking_equals_one_fit(cuts, template):
    (X, y), weights = regression(80, 4, 2), weights_for(80)
    whole, streamed = (type(template)(**template.get_params()) for _ in range(2))
    for rows in np.split(np.arange(80), sorted(cuts)):
        streamed.partial_fit(X[rows], y[rows], weights[rows])
    whole.fit(X, y, weights)
    assert_allclose(
        np.c_[streamed.coef_, streamed.intercept_], np.c_[whole.coef_, whole.intercept_], rtol=1e-12
    )


@pytest.mark.parametrize("condition", [10, 1e4, 1e9])
@pytest.mark.parametrize("first", [0, 1500])
def test_single_rows_keep_the_promise_also_after_fit(condition, first):
    random = np.random.default_rng(0)
    X = conditioned(2000, 4, condition / 2, random) + 1000
    y, model = X.sum(axis=1) + 1e-7 * random.normal(size=2000), LinearRegression()
    model.fit(X[:first], y[:first]) if first else model.partial_fit(X[:30], y[:30])
    for row in range(first or 30, 2000):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    exact = exact_fit(X, y)
    assert max(exact.error(model.coef_), exact.intercept_error(model.intercept_)) < 1e-12
    assert exact.stderr_error(model.stderr_) < 1e-8


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("condition", [1, 1e2, 1e3, 1e4, 1e6, 1e8])
@pytest.mark.parametrize(("rows", "features"), [(300, 4), (20_000, 10), (2000, 70)])
def test_partial_fit_after_fit_keeps_eight_digits_or_warns(rows, features, condition, offset):
    random = np.random.default_rng(0)
    X = conditioned(rows, features, condition, random) + offset
    y = X @ random.normal(size=features) + random.normal(size=rows)
    model = LinearRegression().fit(X[:-50], y[:-50])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.partial_fit(X[-50:], y[-50:])
    if caught:
        assert [warning.category for warning in caught] == [AccuracyWarning]
        assert "partial_fit from the first chunk" in str(caught[0].message)
        assert condition > 1e2 or offset
    else:
        (exact,) = oracle(X, y).fits
        assert max(exact.error(model.coef_), exact.intercept_error(model.intercept_)) < 1e-8
        assert exact.stderr_error(model.stderr_) < 1e-8


def test_chunks_of_very_different_magnitude_merge():
    X, y = regression(90, 2)
    scales = np.repeat([1e-200, 0, 1e-150], 30)
    X, y = X * scales[:, None], y * scales
    moments = sum(Moments.from_data(X[k : k + 30], y[k : k + 30]) for k in (0, 30, 60))
    assert exact_fit(X, y).error(LinearRegression().fit_moments(moments).coef_) < 1e-12


@pytest.mark.parametrize(
    "chunk", [([[1, np.nan]], [1]), ([[1, 2, 3]], [1]), ([[1, 2]], [[1, 2]]), ([[1, 2]], [1], [-1])]
)
def test_a_bad_chunk_leaves_the_model_as_it_was(chunk):
    model = LinearRegression().partial_fit(*regression(20, 2))
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"NaN|features|targets|negative"):
        model.partial_fit(*chunk)
    assert pickle.dumps(model) == before


def test_moments_merge_pickle_and_describe_themselves():
    (X, y), weights = regression(50, 3), weights_for(50)
    first, second = (
        Moments.from_data(X[rows], y[rows], weights[rows]) for rows in np.split(np.arange(50), [9])
    )
    merged = pickle.loads(pickle.dumps(first)) + second
    assert (first.n_rows, merged.n_rows, merged.total_weight) == (
        9,
        50,
        pytest.approx(weights.sum()),
    )
    assert_allclose(merged.means, np.average(np.c_[X, y], 0, weights), rtol=1e-14)
    assert LinearRegression().fit_moments(merged).summary().aic == pytest.approx(
        LinearRegression().fit(X, y, weights).summary().aic, rel=1e-13
    )


@pytest.mark.parametrize(
    "other",
    [{"a": [1.0]}, {"b": [1.0], "a": [2.0]}, {"a": [1.0], "c": [2.0]}, {"a": [1.0], "b": ["x"]}],
)
def test_moments_refuse_different_columns(other):
    with pytest.raises(ValueError, match="cannot merge"):
        Moments.from_data(pd.DataFrame({"a": [1.0], "b": [2.0]}), [1]) + Moments.from_data(
            pd.DataFrame(other), [1]
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [({"cov_type": "HC3"}, "second pass"), ({"missing": "mean"}, "needs the means")],
)
def test_options_that_need_two_passes(options, message):
    with pytest.raises(ValueError, match=message):
        LinearRegression(**options).partial_fit(*regression(20, 2))


@pytest.mark.filterwarnings("ignore::plumbfit.RankWarning")
@pytest.mark.parametrize(
    "make", [LinearRegression, lambda: LinearRegression(False), lambda: Ridge(3)]
)
@pytest.mark.parametrize(
    "dtype", ["str", "category", pd.CategoricalDtype(["unused", "m", "z", "a", "b"])]
)
@pytest.mark.parametrize("names", [["c"], ["x", "c", "d"]])
def test_categories_may_appear_in_any_chunk(make, dtype, names):
    X = pd.DataFrame(
        {
            "x": np.sin(np.arange(40)),
            "c": list("zb" * 10 + "a" * 10 + "m" * 10),
            "d": list("qqp" * 13 + "q"),
        }
    )
    X, y = X.astype({"c": dtype})[names], np.cos(np.arange(40))
    whole, by_row = make().fit(X, y), make()
    for row in range(40):
        by_row.partial_fit(X[row : row + 1], y[row : row + 1])
    after_fit = make().fit(X[:20], y[:20]).partial_fit(X[20:][names[::-1]], y[20:])
    merged = make().fit_moments(
        sum(Moments.from_data(X[k : k + 8], y[k : k + 8]) for k in range(0, 48, 8))
    )
    for model in (by_row, after_fit, merged):
        assert model.terms_ == whole.terms_
        assert_allclose(
            [*model.coef_, model.intercept_], [*whole.coef_, whole.intercept_], atol=1e-14
        )


def test_dropped_rows_are_counted_across_chunks():
    X, y = regression(30, 2)
    X[[0, 1, 17], 0] = np.nan
    model = LinearRegression(missing="drop")
    for row in range(30):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert str(model.summary()) == str(LinearRegression(missing="drop").fit(X, y).summary())


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's RLIMIT_DATA")
def test_files_ten_times_a_memory_cap(tmp_path):
    if shutil.disk_usage(tmp_path).free < 4 * 2**30:
        pytest.skip("needs 4 GiB of free disk")
    script = ROOT / "examples" / "larger_than_memory.py"
    output = subprocess.check_output([sys.executable, script, "--directory", tmp_path], text=True)
    assert output.count("coefficients recovered") == 2
