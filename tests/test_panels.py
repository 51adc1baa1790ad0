"""Windows by group, in time and with decay, and what else a long frame of assets needs."""

import datetime
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from exact import exact_fit
from numpy.testing import assert_allclose, assert_array_equal
from support import chosen_seeds, conditioned, public_table, regression, weights_for
from threadpoolctl import threadpool_limits

from plumbfit import LinearRegression, Ridge, fit_groups, fit_rolling

FIELDS = ("coef", "intercept", "stderr", "intercept_stderr", "r2", "n_rows", "status", "fitted")


def check(fits, index, X, y, weights, intercept=True, alpha=0.0, cov_type="classical"):
    """One group or window against the estimator on its rows. Returns that, if it had estimates."""
    assert fits.n_rows[index] == np.count_nonzero(weights)
    if fits.status[index] == "too_few_rows":
        assert np.count_nonzero(weights) < (1 if alpha else X.shape[1] + intercept)
        assert np.isnan(fits.coef[index]).all()
        return None
    model = Ridge(alpha, intercept) if alpha else LinearRegression(intercept, cov_type=cov_type)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model.fit(X, y, weights)
    *slopes, origin = known = model._core_fit.identified
    assert fits.status[index] == ("ok" if all(known) else "dependent")
    scale = np.where(slopes, X[weights > 0].std(axis=0) + (not intercept), np.nan)
    size = np.sqrt(np.nansum((model.coef_ * scale) ** 2))
    assert_allclose(fits.coef[index] * scale, model.coef_ * scale, 0, 1e-11 * size + 1e-13)
    expected = model.intercept_ * (1 if origin or not intercept else np.nan)
    assert_allclose(fits.intercept[index], expected, rtol=1e-8, atol=1e-10)
    if not alpha:
        assert_allclose(fits.stderr[index], model.stderr_, rtol=1e-8)
        if y.ndim == 1:
            assert_allclose(fits.r2[index], model.summary().r2, atol=1e-10)
    elif intercept and y.ndim == 1 and np.count_nonzero(weights) > 1:
        assert_allclose(fits.r2[index], model.score(X, y, weights), atol=1e-9)
    return model


def drawn(seed, rows=260):
    """Generated: interleaved groups, with gaps, outliers, offsets and columns that stand still."""
    random = np.random.default_rng(seed)
    features = random.choice([1, 2, 3, 9])
    X = conditioned(rows, features, 10 ** random.choice([0, 1, 2, 5]), random)
    if random.random() < 0.5:
        X[:, -1] = np.where(np.arange(rows) < 0.7 * rows, random.choice([0, 3]), X[:, -1])
    if features > 2 and random.random() < 0.3:
        X[:, 0] = random.integers(2, size=rows)
        X[:, 1] = np.where(np.arange(rows) < rows / 2, 1 - X[:, 0], random.integers(2, size=rows))
    y = X @ random.normal(size=(features, 10)) + random.normal(size=(rows, 10))
    y = y[:, 0] if random.random() < 0.7 else y[:, : random.choice([2, 10])]
    X += random.choice([0, 0, 100, 2.0**30])
    X[random.integers(rows), 0] += random.choice([0, 1e4])
    y[random.random(rows) < 0.05] = np.nan
    weights = weights_for(rows) * (random.random(rows) < 0.9) if random.random() < 0.5 else None
    options = {"fit_intercept": bool(X.min() > 1e6 or random.random() < 0.7)}
    options["alpha"] = random.choice([0, 0, 0, 2.5])
    return random, X, y, weights, options


def present(y, weights):
    is_complete = ~np.isnan(y).reshape(len(y), -1).any(axis=1)
    return is_complete * (1.0 if weights is None else weights)


def check_prediction(value, model, row):
    if model is None:
        assert np.isnan(value).all()
    elif isinstance(model, LinearRegression) and model.rank_ < len(row):
        if model._core_fit.residual_freedom:
            is_known = np.isfinite(model.predict_interval([row], kind="confidence")).all()
            assert_allclose(
                value, model.predict([row])[0] * (1 if is_known else np.nan), 1e-7, 1e-7
            )
    else:
        assert_allclose(value, model.predict([row])[0], rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("seed", chosen_seeds(60))
def test_each_window_is_the_estimator_on_its_rows(seed):
    random, X, y, weights, options = drawn(seed)
    groups = random.integers(random.choice([1, 3]), size=len(X))
    time = random.integers(3, size=len(X)).cumsum() if random.random() < 0.5 else None
    window, half_life = random.choice([None, 15, 40]), random.choice([None, None, 7.5, 60])
    lengths = {"window": window, "half_life": half_life, "time": time, "min_rows": 1}
    fits = fit_rolling(X, y, sample_weight=weights, groups=groups, **lengths, **options)
    for row in range(seed % 7, len(X), 7):
        own = np.flatnonzero(groups == groups[row])
        clock = np.arange(len(own)) if time is None else time[own]
        place = np.searchsorted(own, row)
        age = (clock[place] - clock)[: place + 1]
        rows, age = own[: place + 1][age < (window or np.inf)], age[age < (window or np.inf)]
        decayed = present(y, weights)[rows] * 0.5 ** (age / (half_life or np.inf))
        model = check(fits, row, X[rows], y[rows], decayed, *options.values())
        check_prediction(fits.fitted[row], model, X[row])
        assert_allclose(fits.residuals[row], y[row] - fits.fitted[row], rtol=1e-9, atol=1e-9)
        if place + 1 < len(own):
            check_prediction(fits.forecast[own[place + 1]], model, X[own[place + 1]])
        assert np.isnan(fits.forecast[own[0]]).all()


@pytest.mark.parametrize("seed", chosen_seeds(30))
def test_each_group_is_the_estimator_on_its_rows(seed):
    random, X, y, weights, options = drawn(seed)
    groups = np.arange(len(X)) // 65 * 2 + random.integers(2, size=len(X))
    kinds = ["classical", "HC0", "HC1", "HC2", "HC3", "HAC"]
    options["cov_type"] = "classical" if options["alpha"] else kinds[seed % 6]
    fits = fit_groups(X, y, groups, weights, **options)
    for group in fits.groups:
        rows = groups == group
        model = check(fits, group, X[rows], y[rows], present(y, weights)[rows], *options.values())
        predicted = fits.predict(X[::20], np.full(13, group))
        for value, row in [
            *zip(predicted, X[::20], strict=True),
            (fits.fitted[rows][0], X[rows][0]),
        ]:
            check_prediction(value, model, row)
    assert_allclose(fits.residuals, y - fits.fitted, rtol=1e-9, atol=1e-9)


def test_large_interleaved_groups():
    (X, y), weights, groups = regression(60_000, 3), weights_for(60_000), np.arange(60_000) % 3
    y[::50] = np.nan
    fits = fit_groups(X.astype(np.float32), y, groups, weights, cov_type="HAC")
    own = X.astype(np.float32)[1::3], y[1::3], present(y, weights)[1::3]
    assert_allclose(fits.fitted[1::3], check(fits, 1, *own, cov_type="HAC").predict(own[0]))


@pytest.mark.parametrize(
    "options", [{"window": 50}, {"half_life": 30}, {}, {"window": 9, "alpha": 1}]
)
def test_no_later_row_and_no_thread_changes_a_bit(options):
    X, y = regression(9000, 3)
    X[:, 0] += 1e4
    with threadpool_limits(1):
        before = fit_rolling(X[:6001], y[:6001], **options)
    X[6001], X[6002, 0], y[6003] = 1e200, np.inf, np.nan
    with threadpool_limits(3):
        after = fit_rolling(X, y, **options)
    for name in (*FIELDS, "forecast"):
        assert_array_equal(getattr(after, name)[:6001], getattr(before, name), name)


def test_decay_in_time_and_by_row():
    assert fit_rolling([0, 1, 2], [0, 1, 4], time=[0, 1, 4], half_life=1).coef[2] == pytest.approx(
        2.306122
    )
    assert fit_rolling([0, 1, 2], [0, 1, 4], half_life=1).coef[2] == pytest.approx(2.230769)


@pytest.mark.parametrize("noise", [0, 1])
def test_weights_never_underflow(noise):
    x = np.r_[np.arange(10.0), np.full(1400, np.nan), 10, 11, 12]
    y = 1 + 2 * x + noise * np.cos(x)
    slopes = fit_rolling(x, y, half_life=1.1).coef[:, 0]
    assert_array_equal(slopes[10:1410], slopes[9])
    assert np.isfinite(slopes[1410:]).all()
    assert noise or (slopes[1:] == 2).all()


@pytest.mark.parametrize("offset", [0, 2.0**40])
@pytest.mark.parametrize("half_life", [0.7, 20])
def test_a_long_decaying_stream_keeps_its_digits(half_life, offset):
    X, y = regression(100_000, 2)
    X[:, 0] += offset
    fits, rows = fit_rolling(X, y, half_life=half_life), slice(-int(120 * half_life), None)
    weights = 0.5 ** (np.arange(len(y[rows]))[::-1] / half_life)
    assert exact_fit(X[rows], y[rows], weights).error(fits.coef[-1]) < 1e-12
    assert set(fits.status[3:]) == {"ok"}


def test_a_column_that_fades_is_right_until_it_is_dependent():
    X, y = regression(4000, 2)
    X[20:, 1] = 0
    fits = fit_rolling(X, y, half_life=2)
    for end in range(100, 4000, 100):
        weights = 0.5 ** (np.arange(end)[::-1] / 2)
        if fits.status[end - 1] == "ok":
            expected = LinearRegression().fit(X[:end], y[:end], weights).coef_
            assert_allclose(fits.coef[end - 1], expected, rtol=1e-9)
    assert fits.status[[1000, -1]].tolist() == ["ok", "dependent"]
    assert np.isfinite(fits.coef[3:, 0]).all()


DAYS = pd.Series(pd.to_datetime("2024-01-01") + pd.to_timedelta([0, 1, 2, 2, 5, 6, 9, 10], "D"))


@pytest.mark.parametrize(
    "window",
    ["4d", "96 hours", "3D24h", datetime.timedelta(4), np.timedelta64(4, "D"), pd.Timedelta("4D")],
)
@pytest.mark.parametrize(
    "time",
    [
        DAYS,
        DAYS.dt.tz_localize("Asia/Tokyo"),
        DAYS.to_numpy("M8[ns]"),
        pl.Series(DAYS.dt.date),
        pa.array(DAYS),
        [*DAYS],
    ],
)
def test_durations_and_dates_in_any_form(window, time):
    fits = fit_rolling(np.arange(8.0) ** 2, np.arange(8.0), window, time=time)
    assert fits.n_rows.tolist() == [1, 2, 3, 4, 3, 2, 2, 2]


@pytest.mark.parametrize("step", ["100ms", "1ns"])
def test_the_edge_of_a_window_is_exact(step):
    time = pd.date_range("2024-01-01", periods=500, freq=step, unit="ns")
    fits = fit_rolling(*regression(500, 1), 7 * pd.Timedelta(step), time=time)
    assert set(fits.n_rows[6:]) == {7}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "3d"}, "there is no time"),
        ({"window": "3d", "time": np.arange(8)}, "time holds plain numbers"),
        ({"window": 3, "time": DAYS}, "must be a duration"),
        ({"window": "3M", "time": DAYS}, "months and years"),
        ({"window": np.timedelta64(3, "M"), "time": DAYS}, "months and years"),
        ({"half_life": "0d", "time": DAYS}, "half_life must be a duration above 0"),
        ({"half_life": -1}, "half_life must be"),
        ({"time": DAYS.where(DAYS.index != 3)}, "time is missing or infinite at row 3"),
        ({"time": [0, 9, 1, 9, 2, 8, 3, 9], "groups": [0, 1] * 4}, "backwards at row 5"),
        ({"groups": [0, 1]}, "X has 8 rows, but groups has 2"),
        ({"alpha": -1}, "alpha must be"),
    ],
)
def test_a_bad_window_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit_rolling(np.arange(8.0), np.arange(8.0), **options)


@pytest.mark.parametrize("late", ["a first", "z last"])
def test_a_late_sector_leaves_the_other_coefficients(late):
    table = public_table("plm", "Produc")
    table["sector"] = np.where((table.region == 1) & (table.year > 1984), late, table.region % 3)
    table["sector"] = "s " + table.sector
    table.loc[table.sector == "s a first", "sector"] = "a"
    X = table[["unemp", "sector"]]
    fits, rows = fit_groups(X, table.gsp, table.year), table.year == 1970
    alone = LinearRegression().fit(X[rows], table.gsp[rows])
    assert fits.status.tolist() == ["dependent"] * 15 + ["ok"] * 2
    assert_allclose([fits.coef[0, 0], fits.stderr[0, 0]], [alone.coef_[0], alone.stderr_[0]])
    assert_allclose(fits.predict(X, table.year)[rows], alone.predict(X[rows]))
    unknown = np.isnan(fits.predict(X, np.full(len(X), 1970)))
    assert_array_equal(unknown, (table.region == 1) & (table.year > 1984))


def test_predicting_by_labels_of_another_dtype():
    x, days = [0, 1, 2, 0, 1, 2], DAYS[[0, 0, 0, 1, 1, 1]].to_numpy("M8[ns]")
    fits = pickle.loads(pickle.dumps(fit_groups(x, [1, 2, 3, 0, 3, 6], days)))
    with pytest.warns(UserWarning, match="has not seen .*2024-01-03"):
        assert_array_equal(fits.predict([10] * 3, pl.Series(DAYS.dt.date[:3])), [11, 30, np.nan])
    keys = pd.DataFrame({"a": [1, 1, 1, 2, 2, 2], "b": list("pppqqq")})
    fits = fit_groups(x, [1, 2, 3, 0, 3, 6], keys)
    assert fits.predict([10], pl.DataFrame({"b": ["q"], "a": [2.0]})).tolist() == [30]


@pytest.mark.parametrize("keys", [["asset"], ["asset", "day"]])
def test_results_join_back_to_their_source(keys):
    (X, y), assets = regression(41, 1), ["b", "a"] * 20 + ["lone"]
    source = pl.DataFrame({"x": X[:, 0], "y": y, "asset": assets, "day": np.arange(41) // 20})
    source = source.cast({"asset": pl.Categorical, "day": pl.Int8})
    fits = fit_groups(source[["x"]], source["y"], source[keys])
    joined = source.join(fits.to_frame("polars", joinable=True), keys, maintain_order="left")
    assert_allclose(joined["intercept_coef"] + joined["x_coef"] * joined["x"], fits.fitted)
    assert joined["x_coef"].null_count() == fits.to_frame("pyarrow")["x"].null_count == 1
    assert len(source.to_pandas().merge(fits.to_frame(joinable=True), on=keys)) == 41
    windows = fit_rolling(source[["x"]], source[["y", "day"]], 5, groups=source["asset"])
    beside = source.hstack(windows.to_frame("polars", joinable=True))
    assert_array_equal(beside["y_forecast"], windows.forecast[:, 0])


def daily():
    X, y = regression(120, 1)
    dates = pd.date_range("2024-01-01", periods=120)
    return pd.DataFrame({"x": X[:, 0], "y": y, "date": dates, "asset": [*"ab"] * 60})


def test_periods_and_a_list_of_keys_join_back():
    frame = daily()
    frame["month"] = frame["date"].dt.to_period("M")
    keys = ["month", "asset"]
    fits = fit_groups(frame[["x"]], frame["y"], frame[keys])
    joined = frame.merge(fits.to_frame(joinable=True), on=keys)
    assert_allclose(joined["intercept_coef"] + joined["x_coef"] * joined["x"], fits.fitted)
    listed = fit_groups(frame[["x"]], frame["y"], [frame["month"], frame["asset"]])
    assert listed.keys == fits.keys
    assert_array_equal(listed.coef, fits.coef)
    assert len(frame.merge(listed.to_frame(joinable=True), on=keys)) == 120
    with pytest.raises(ValueError, match="groups has one key, but the fit had month"):
        fits.predict(frame[["x"]], frame["asset"])


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["c", "b", "a"])])
def test_arrow_keys_join_back(dtype):
    table = pl.from_pandas(daily()).cast({"asset": dtype}).to_arrow()
    fits = fit_groups(table.select(["x"]), table["y"], table.select(["asset"]))
    joined = table.join(fits.to_frame("pyarrow", joinable=True), "asset", join_type="inner")
    fitted = pl.from_arrow(joined).sort("date")
    assert_allclose(fitted["intercept_coef"] + fitted["x_coef"] * fitted["x"], fits.fitted)


def test_offsets_are_durations_and_minutes_are_no_months():
    frame = daily()
    X, y, time = frame["x"], frame["y"], frame["date"]
    expected = fit_rolling(X, y, "30d", time=time).coef
    assert_array_equal(fit_rolling(X, y, pd.offsets.Day(30), time=time).coef, expected)
    for offset in (pd.offsets.MonthEnd(3), pd.offsets.MonthBegin(3), pd.offsets.BDay(3)):
        with pytest.raises(ValueError, match="must be a duration"):
            fit_rolling(X, y, offset, time=time)
    with pytest.raises(ValueError, match="'6m' is in minutes, but time holds whole days"):
        fit_rolling(X, y, half_life="6m", time=time)
    with pytest.raises(ValueError, match="Pass a column"):
        fit_rolling(X, y, 9, groups="asset")
