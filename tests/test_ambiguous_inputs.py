"""Inputs that are easy to misread are read rightly, or refused with the cause."""

import datetime
import io
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline

from plumbfit import (
    GaussianBasis,
    LinearRegression,
    Moments,
    RidgeCV,
    cross_validate,
    fit_groups,
    fit_rolling,
    plot,
)

UTC = datetime.timezone.utc
DAYS = [datetime.date(2024, 1, 1) + datetime.timedelta(k) for k in range(8)]
X, Y = np.array([1.0, 4, 2, 8, 5, 7, 3, 6]), np.array([3.0, 1, 4, 1, 5, 9, 2, 6])
# 02:00 comes twice.
HOURS = [
    (datetime.datetime(2024, 10, 26, 22, tzinfo=UTC) + datetime.timedelta(hours=k)).astimezone(
        ZoneInfo("Europe/Berlin")
    )
    for k in range(6)
]


@pytest.mark.parametrize("times", [DAYS, HOURS + HOURS[:2], [day - DAYS[0] for day in DAYS]])
def test_numbers_cannot_stand_for_times(times):
    frame = pl.DataFrame({"t": times, "x": X})
    model = LinearRegression().fit(frame, Y)
    for use in (model.predict, model.predict_interval, lambda rows: model.partial_fit(rows, Y)):
        with pytest.raises(ValueError, match="must be a frame, since the model's column 't' holds"):
            use(frame.select(pl.all().to_physical()).to_numpy())


def test_an_array_of_dates_is_known_to_hold_dates():
    days = np.array(DAYS, "M8[D]")[:, None]
    for rows in (days, pl.DataFrame({"t": DAYS})):
        model = LinearRegression().fit(rows, np.arange(8))
        assert_allclose(model.predict(days.astype("M8[ns]")), np.arange(8), atol=1e-12)
        with pytest.raises(ValueError, match="holds dates"):
            model.predict(days.astype(np.int64))
        with pytest.raises(ValueError, match="now holds durations"):
            model.predict(days - days[0])
    with pytest.raises(ValueError, match="times as objects"):
        LinearRegression().fit([[day, 0.5] for day in days.ravel()], Y)


@pytest.mark.parametrize("times", [DAYS, HOURS + HOURS[:2]])
def test_a_model_of_times_can_be_drawn(times):
    frame = pl.DataFrame({"t": times})
    curve = make_pipeline(GaussianBasis(2), LinearRegression()).fit(frame, Y)
    plot.basis_functions(curve)
    for model in (LinearRegression().fit(frame, Y), curve):
        line = plot.fit(model, frame["t"], Y).lines[0]
        assert line.get_ydata()[0] == pytest.approx(model.predict(frame)[0])
    pyplot.close("all")


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%d/%m/%y", "%d.%m.%Y", "%d-%b-%y", "%d %B %Y"),
        *("%b %d, %Y", "%a, %d %b %Y", "%Y-%m", "%B %Y", "%Y-%m-%dT00:00:00Z", "%Y-%m-%d 12:00"),
    ],
)
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_dates_as_text_must_be_parsed(make, form):
    days = pd.date_range("2023-01-01", periods=365).strftime(form).repeat(24).tolist()
    with pytest.raises(ValueError, match=r"'day' is text that holds dates.* Parse it"):
        LinearRegression().fit(make({"day": days}), np.arange(8760))


@pytest.mark.parametrize(
    "labels",
    [
        ["Jan", "May"],
        ["10-19", "20-29"],
        ["1.2.10", "1.3.0"],
        ["2019-20", "2020-21"],
        ["Mar 1", "x"],
    ],
)
def test_text_that_is_no_date_is_a_category(labels):
    assert len(LinearRegression().fit(pd.DataFrame({"c": labels * 4}), Y).terms_) == 1


@pytest.mark.parametrize("repeats", [1, 1000])
def test_the_repeated_hour_is_two_instants(repeats):
    frame, y = pd.DataFrame({"t": HOURS * repeats}, dtype=object), np.tile(np.arange(6), repeats)
    assert_allclose(LinearRegression().fit(frame, y).predict(frame), y, atol=1e-12)
    with pytest.raises(ValueError, match="'t' mixes dates with a time zone and dates with none"):
        LinearRegression().fit(pd.DataFrame({"t": [HOURS[0], DAYS[0]]}), [1, 2])


@pytest.mark.parametrize(
    "container",
    [
        *(list, np.array, pd.Series, pl.Series, pa.array),
        lambda times: pd.Series(times, dtype=object),
        lambda times: pd.Series(times).astype("category"),
        lambda times: pa.array(times).dictionary_encode(),
        lambda times: [(time, "k") for time in times],
        lambda times: pl.DataFrame({"t": times, "k": "k"}),
        lambda times: pd.DataFrame({"t": times, "k": "k"}),
    ],
)
def test_group_labels_keep_their_zone(container):
    fits = fit_groups([0] * 6 + [1] * 6, [0] * 6 + [*range(6)], container(HOURS * 2))
    labels = [label[0] if isinstance(label, tuple) else label for label in fits.groups]
    assert [label.isoformat() for label in labels] == [hour.isoformat() for hour in HOURS]
    assert_allclose(fits.coef.ravel(), np.arange(6), atol=1e-14)


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_a_frame_of_groups_keeps_their_zone(backend):
    frame = fit_groups([0] * 6 + [1] * 6, np.arange(12), pl.Series(HOURS * 2)).to_frame(backend)
    labels = pa.table(frame)["group"].to_pylist()
    assert [label.isoformat() for label in labels] == [hour.isoformat() for hour in HOURS]


@pytest.mark.parametrize(
    "container",
    [
        *(pd.DataFrame, pl.DataFrame, pa.table),
        lambda keys: pl.DataFrame(keys).to_struct(),
        lambda keys: pa.table(keys).to_struct_array(),
        lambda keys: pd.MultiIndex.from_frame(pd.DataFrame(keys)),
        lambda keys: [*zip(*keys.values(), strict=True)],
        lambda keys: pl.Series(keys["n"]),
        lambda keys: pa.array(keys["n"]),
    ],
)
def test_nan_among_group_keys_is_a_missing_label(container):
    keys = container({"k": ["a"] * 8, "n": [1.0, 1, 1, np.nan, 2, 2, 2, np.nan]})
    with pytest.raises(ValueError, match="groups has a missing label at row 3"):
        fit_groups(X, Y, keys)
    assert fit_groups(X, Y, keys, [1, 1, 1, 0] * 2).n_rows.tolist() == [3, 3]


def chunks_of(codes, **options):
    text = "c,y\n" + "".join(f"{code},{k}\n" for k, code in enumerate(codes.split()))
    return [(f[["c"]], f["y"]) for f in pd.read_csv(io.StringIO(text), chunksize=3, **options)]


def streamed(chunks):
    model = LinearRegression(fit_intercept=False)
    for chunk in chunks:
        model.partial_fit(*chunk)
    return model


@pytest.mark.parametrize(
    "codes", ["01 A B 01 01 01", "A B A 01 01 01 01 A B", "1.50 A B 1.50", "TRUE A B TRUE"]
)
def test_a_guessed_dtype_adds_no_level(codes):
    guessed = chunks_of(codes)
    declared = [(rows.astype("category"), y) for rows, y in guessed]
    for fit in (
        lambda: streamed(guessed),
        lambda: streamed(declared),
        lambda: sum(Moments.from_data(*chunk) for chunk in declared),
    ):
        with pytest.raises(ValueError, match="guesses each chunk's dtype"):
            fit()
    assert len(streamed(chunks_of(codes, dtype={"c": str})).terms_) == 3


def test_numbers_stand_for_levels_only_where_there_is_no_doubt():
    assert streamed(chunks_of("1 A B 1 1 1")).terms_ == ["c[1]", "c[A]", "c[B]"]
    assert len(streamed(chunks_of("1 A B 01 01 01", dtype={"c": str})).terms_) == 4
    model = streamed(chunks_of("01 A B 01 01 01", dtype={"c": str}))
    assert model.terms_ == ["c[01]", "c[A]", "c[B]"]
    with pytest.raises(ValueError, match="has 1 in some rows and the category '01'"):
        model.predict(pd.DataFrame({"c": [1]}))


@pytest.mark.parametrize(
    "columns",
    [
        {1: X, "1": Y},
        {"g": list("ab" * 4), "g[b]": X},
        {"g": list("ab" * 4), "g[a]": X},
        {"t": DAYS, "t[seconds since 1970]": X},
        {"g": ["<missing>", None, "a", "a"] * 2},
    ],
)
def test_names_that_collide(columns):
    with pytest.raises(ValueError, match="must be unique as text"):
        LinearRegression(missing="mean").fit(pd.DataFrame(columns), Y)


def test_names_that_collide_in_y_or_after_the_fit():
    both = pd.DataFrame({1: X, "1": Y})
    with pytest.raises(ValueError, match="y's columns must be unique"):
        LinearRegression().fit(X[:, None], both)
    with pytest.raises(ValueError, match="X's columns must be unique"):
        LinearRegression().fit(both[[1]], Y).predict(both)
    model = LinearRegression().fit(pd.DataFrame({"g": list("ab" * 4), "g[c]": X}), Y)
    with pytest.raises(ValueError, match=r"'g\[c\]' comes twice"):
        model.partial_fit(pd.DataFrame({"g": ["c"], "g[c]": [1.0]}), [1])


@pytest.mark.parametrize(
    "duration", [np.timedelta64(3, "ns"), np.timedelta64(3, "D"), pd.Timedelta(3)]
)
def test_a_duration_is_no_count(duration):
    with pytest.raises(ValueError, match="there is no time"):
        fit_rolling(X, Y, duration)
    with pytest.raises(ValueError, match="min_rows must be an integer"):
        fit_rolling(X, Y, 4, min_rows=duration)


@pytest.mark.parametrize("features", [pd.DataFrame({"x": X}), X[:, None]])
def test_groups_are_checked_against_the_index(features):
    y, groups = pd.Series(Y), pd.Series(list("aabbccdd"))[::-1]
    with pytest.raises(ValueError, match="and groups have different indexes"):
        RidgeCV(cv=GroupKFold(2)).fit(features, y, groups=groups)
    with pytest.raises(ValueError, match="and groups have different indexes"):
        cross_validate(features, y, GroupKFold(2), groups=groups)


def test_a_column_named_intercept():
    frame = pd.DataFrame({"intercept": [1, 4, 2, 8, 5]})
    model = LinearRegression().fit(frame, [3, 1, 4, 1, 5])
    assert model.summary().terms == ["(intercept)", "intercept"]
    assert [*map(model.coefficient, model.summary().terms)] == [model.intercept_, *model.coef_]
