import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from exact import exact_fit
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import conditioned, regression, weights_for

from plumbfit import fit_groups, fit_rolling


def check_row(fits, index, X, y, weights, intercept=True):
    theirs = sm.WLS(y, sm.add_constant(X, prepend=False) if intercept else X, weights).fit()
    estimates = [
        np.r_[fits.coef[index], fits.intercept[index]],
        np.r_[fits.stderr[index], fits.intercept_stderr[index]],
    ]
    assert_allclose(
        np.array(estimates)[:, : len(theirs.params)], [theirs.params, theirs.bse], rtol=1e-9
    )
    assert (fits.r2[index], fits.n_rows[index], fits.status[index]) == (
        pytest.approx(theirs.rsquared, rel=1e-9),
        len(y),
        "ok",
    )


@pytest.mark.parametrize("intercept", [True, False])
def test_groups_agree_with_statsmodels(intercept):
    (X, y), weights = regression(6000, 5), weights_for(6000)
    labels = np.random.default_rng(0).integers(-30, 30, 6000)
    fits = fit_groups(X, y, labels, weights, fit_intercept=intercept)
    assert_array_equal(fits.groups, np.arange(-30, 30))
    for index, label in enumerate(fits.groups):
        check_row(
            fits, index, X[labels == label], y[labels == label], weights[labels == label], intercept
        )


@pytest.mark.parametrize(
    "container", [list, np.array, pd.Series, pd.Categorical, pd.Index, pl.Series, pa.array]
)
@pytest.mark.parametrize(
    "pair",
    [
        (9, 10),
        (-0.5, 0.0),
        ("Alta", "Ås"),
        (False, True),
        (datetime.date(2020, 1, 9), datetime.date(2021, 1, 1)),
    ],
)
def test_labels_of_any_ordinary_type(container, pair):
    fits = fit_groups([1, 1, 2, 2], [5, 1, 10, 2], container([pair[1], pair[0]] * 2))
    assert (fits.groups.tolist(), fits.coef.ravel().tolist()) == (list(pair), [1, 5])
    assert fits.to_frame("polars")["group"].to_list() == list(pair)


def test_several_keys_and_declared_orders():
    x, y, keys = [1, 1, 2, 2], [5, 1, 10, 2], {"k": ["b", "a"] * 2, "n": [1, 2] * 2}
    for groups in (pd.DataFrame(keys), pl.DataFrame(keys).to_struct()):
        assert fit_groups(x, y, groups).groups.tolist() == [("a", 2), ("b", 1)]
    assert fit_groups(x, y, pd.Categorical(keys["k"], ["b", "a"])).coef.tolist() == [[5], [1]]
    assert fit_groups(x, y, pl.Series([2, 1] * 2).cast(pl.Datetime("ns"))).coef.tolist() == [
        [1],
        [5],
    ]


def test_min_rows_counts_usable_rows_and_the_index_is_kept():
    x = pd.Series([1, 2, 4, np.nan, 5, 7, 8], index=range(10, 17))
    frame = fit_rolling(x, np.arange(7), 3, min_rows=3).to_frame()
    assert frame.index[frame["status"] == "ok"].tolist() == [12, 16]


def test_tuples_mixed_types_and_missing_labels():
    x, y = [1, 1, 2, 2], [5, 1, 10, 2]
    assert fit_groups(x, y, [("b", 1), ("a", 2)] * 2).groups.tolist() == [("a", 2), ("b", 1)]
    assert fit_groups(x, y, ["1", 1] * 2).groups.tolist() == [1, "1"]
    with pytest.raises(ValueError, match="groups has a missing label at row 2"):
        fit_groups(x, y, np.array([1, 1, np.nan, 1]))


def test_degenerate_groups_do_not_stop_the_rest():
    x = [1, 2, 3, np.nan, 5, 5, 5, np.nan, np.nan, 1, 1, 2, np.inf, 1e-200, 2e-200]
    y = [3, 5, 7, 0, 1, 2, 3, 1, 2, 1, 1, 2, 3, 1e200, 3e200]
    fits = fit_groups(x, y, list("aaaabbbccdeeeff"))
    assert_array_equal(fits.coef.ravel(), [2, *[np.nan] * 5])
    assert fits.status.tolist() == [
        "ok",
        "dependent",
        "too_few_rows",
        "too_few_rows",
        "infinite",
        "out_of_range",
    ]
    assert fits.to_frame()["n_rows"].tolist() == [3, 3, 0, 1, 2, 2]


def test_a_group_large_enough_for_its_own_threads():
    (X, y), labels = regression(900_000, 2), np.arange(900_000) < 50
    fits = fit_groups(X, y, labels)
    for index in (0, 1):
        check_row(fits, index, X[labels == index], y[labels == index], 1.0)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("rows", "features", "window"), [(5000, 3, 7), (5000, 3, 700), (5000, 3, None), (3000, 40, 900)]
)
def test_windows_agree_with_statsmodels(rows, features, window, intercept):
    (X, y), weights = regression(rows, features), weights_for(rows)
    fits = fit_rolling(X, y, window, weights, fit_intercept=intercept)
    waiting = (window or features + intercept) - 1
    assert_array_equal(fits.status == "too_few_rows", np.arange(rows) < waiting)
    assert_array_equal(np.isnan(fits.coef).all(axis=1), np.arange(rows) < waiting)
    for end in [*range(waiting + 2, rows, 97), 2048, 2049, rows]:
        span = slice(max(end - (window or rows), 0), end)
        check_row(fits, end - 1, X[span], y[span], weights[span], intercept)


@pytest.mark.parametrize("outlier", [1e9, 1e15, 1e300, np.inf, np.nan])
def test_a_window_carries_no_trace_of_rows_that_left(outlier):
    x = np.sin(np.arange(60))
    y = 1 + 2 * x
    x[12] = outlier
    fits = fit_rolling(x, y, 8)
    clean = np.r_[7:12, 20:60]
    assert_allclose(np.c_[fits.coef, fits.intercept][clean], np.tile([2, 1], (45, 1)), rtol=1e-14)
    assert set(fits.status[12:20]) == {"infinite" if np.isinf(outlier) else "ok"}
    assert set(fits.n_rows[12:20]) == {8 if np.isfinite(outlier) else 7}


@settings(max_examples=40)
@given(
    st.integers(0, 10**6),
    st.floats(0, 7),
    st.sampled_from([0, 1e3, 1e6]),
    st.sampled_from([1, 1e200, 1e-200]),
    st.sampled_from([6, 50, None]),
)
def test_windows_keep_the_promise(seed, log_condition, offset, scale, window):
    random = np.random.default_rng(seed)
    X = conditioned(200, 3, 10**log_condition, random)
    X, y = (X + offset) * scale, (X.sum(axis=1) + 0.01 * random.normal(size=200)) * scale
    fits = fit_rolling(X, y, window)
    for end in random.integers(60, 200, 4):
        span = slice(end - (window or end), end)
        exact = exact_fit(X[span], y[span])
        assert (
            max(exact.error(fits.coef[end - 1]), exact.intercept_error(fits.intercept[end - 1]))
            < 1e-12
        )
        assert exact.stderr_error(fits.stderr[end - 1]) < 1e-8


def test_flat_stretches_short_starts_and_long_windows():
    x, y = np.array([1.0, 2, 3, 3, 3, 4]), np.arange(6.0)
    assert fit_rolling(x, y, 3, min_rows=2).status.tolist() == [
        "too_few_rows",
        "ok",
        "ok",
        "ok",
        "dependent",
        "ok",
    ]
    assert set(fit_rolling(x, y, 10**30).status) == {"too_few_rows"}
    assert fit_rolling(pd.DataFrame({"r2": x}), y, 3).to_frame().columns.tolist()[2:5] == [
        "r2",
        "intercept",
        "r2_",
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        {"window": 0},
        {"window": 2.5},
        {"window": 3, "min_rows": 4},
        {"window": 3, "sample_weight": [1, 1, -1]},
    ],
)
def test_bad_windows(arguments):
    with pytest.raises(ValueError, match=list(arguments)[-1]):
        fit_rolling([1, 2, 3], [1, 2, 3], **arguments)
