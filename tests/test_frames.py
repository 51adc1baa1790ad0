import datetime
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from support import regression

from plumbfit import LinearRegression, RankWarning, _plumbfit
from plumbfit._inputs.conversion import from_pandas

LIBRARIES = {
    "pandas": pd.DataFrame,
    "nullable pandas": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "object pandas": lambda columns: pd.DataFrame(columns, dtype=object),
    "arrow-backed pandas": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "pyarrow with views": lambda columns: pa.table(pl.DataFrame(columns)),
}


@pytest.fixture(params=LIBRARIES)
def frame(request):
    return LIBRARIES[request.param]


def records(rows=60):
    random = np.random.default_rng(0)
    columns = {
        "size": random.normal(size=rows).tolist(),
        "rooms": random.integers(1, 6, rows).tolist(),
        "town": random.choice(["Oslo", "Bergen", "Alta"], rows).tolist(),
        "lift": (random.random(rows) < 0.5).tolist(),
    }
    return columns, random.normal(size=rows)


def test_columns_are_matched_by_name(frame):
    a, b = [1.0, 2, 4, 8], [3.0, 1, 7, 2]
    model = LinearRegression().fit(
        frame({"a": [*map(float, a)], "b": [*map(float, b)]}), 10 * np.array(a) + b
    )
    assert model.predict(frame({"b": [1], "note": ["x"], "a": [5]})) == pytest.approx([51])
    assert (model.coefficient("a"), model.feature_names_in_.tolist()) == (10, ["a", "b"])
    with pytest.raises(ValueError, match=r"lacks columns .* 'b'"):
        model.predict(frame({"a": [5]}))
    with pytest.raises(KeyError, match="'c'; there are 'a', 'b'"):
        model.coefficient("c")


@pytest.mark.parametrize("intercept", [True, False])
def test_treatment_coding_agrees_with_statsmodels(frame, intercept):
    columns, y = records()
    model = LinearRegression(intercept).fit(frame(columns), y)
    table = pd.DataFrame({**columns, "y": y}).astype({"lift": int})
    theirs = smf.ols(f"y ~ size + rooms + town + lift + {int(intercept)}", table).fit()
    names = {
        name.replace("T.", "").replace("Intercept", "intercept"): name
        for name in theirs.params.index
    }
    ours = model.summary()
    assert sorted(ours.terms) == sorted(names)
    assert_allclose(
        [ours.coef, ours.stderr],
        [v[[names[t] for t in ours.terms]] for v in (theirs.params, theirs.bse)],
        rtol=1e-9,
    )
    one_row = {name: values[7:8] for name, values in columns.items()}
    assert model.predict(frame(one_row)) == pytest.approx(theirs.fittedvalues[7])
    assert_allclose(
        [ours.r2, ours.adjusted_r2, ours.f, ours.f_p],
        [theirs.rsquared, theirs.rsquared_adj, theirs.fvalue, theirs.f_pvalue],
        rtol=1e-9,
    )


def test_an_unseen_category_names_column_and_value(frame):
    columns, y = records()
    model = LinearRegression().fit(frame(columns), y)
    columns["town"][3] = "Bodø"
    with pytest.raises(ValueError, match="column 'town' has the category 'Bodø' at row 3"):
        model.predict(frame(columns))


@pytest.mark.parametrize(
    "column",
    [
        lambda values, levels: pd.DataFrame({"c": pd.Categorical(values, levels)}),
        lambda values, levels: pa.table(
            pd.DataFrame({"c": pd.Categorical(values, levels)})
        ).to_pandas(types_mapper=pd.ArrowDtype),
        lambda values, levels: pa.table(
            pl.DataFrame({"c": pl.Series(values, dtype=pl.Enum(levels))})
        ),
        lambda values, levels: pl.DataFrame({"c": pl.Series(values, dtype=pl.Enum(levels))}),
        lambda values, levels: pa.Table.from_pandas(
            pd.DataFrame({"c": pd.Categorical(values, levels)})
        ),
    ],
)
def test_declared_levels_keep_their_order_and_unused_ones_go(column):
    X = column(["low", "high", "mid", "low", "mid", "high"], ["unused", "low", "mid", "high"])
    model = LinearRegression().fit(X, [1, 5, 2, 1, 2, 5])
    assert dict(zip(model.terms_, model.coef_, strict=True)) == pytest.approx(
        {"c[mid]": 1, "c[high]": 4}
    )


def test_numbers_declared_as_categories():
    X = pd.DataFrame({"year": pd.Categorical([2007, 2008, 2007, 2008])})
    model = LinearRegression().fit(X, [1, 3, 1, 3])
    assert model.terms_ == ["year[2008]"]
    assert model.predict(pl.DataFrame({"year": [2008.0, 2007.0]})) == pytest.approx([3, 1])
    text = pl.DataFrame({"zip": pl.Series(["10", "20", "10", "20"], dtype=pl.Categorical)})
    assert LinearRegression().fit(text, [1, 3, 1, 3]).terms_ == ["zip[20]"]


@pytest.mark.parametrize(
    ("make", "term"),
    [
        (lambda k: datetime.date(2024, 1, 1) + datetime.timedelta(k), "when[seconds since 1970]"),
        (
            lambda k: datetime.datetime(2024, 1, 1) + datetime.timedelta(k),
            "when[seconds since 1970]",
        ),
        (
            lambda k: (
                datetime.datetime(2024, 1, 1, tzinfo=datetime.timezone.utc) + datetime.timedelta(k)
            ),
            "when[seconds since 1970]",
        ),
        (datetime.timedelta, "when[seconds]"),
        (lambda k: Decimal(86_400 * k), "when"),
    ],
)
def test_dates_durations_and_decimals(frame, make, term):
    X = frame({"when": [*map(make, range(5)), None]})
    model = LinearRegression(missing="drop").fit(X, 86_400 * np.arange(6))
    assert (model.terms_, model.coef_.tolist()) == ([term], [1])
    assert_allclose(model.predict(X), [0, 86_400, 172_800, 259_200, 345_600, np.nan], atol=1e-9)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*map(str, range(59)), "?"], r"'odd' is text that is mostly numbers, apart from '\?'"),
        (
            [f"name {k // 4 * 3 + k % 4 % 3}" for k in range(60)],
            r"'odd' is text that is nearly unique per row \(45 values in 60",
        ),
    ],
)
def test_text_that_is_not_a_category(frame, values, message):
    columns, y = records()
    with pytest.raises(ValueError, match=message):
        LinearRegression().fit(frame({**columns, "odd": values}), y)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*map(str, range(300)), *["?"] * 600], "mostly numbers"),
        ([f"id {k // 3}" for k in range(900)], "nearly unique"),
    ],
)
def test_text_never_becomes_hundreds_of_thin_dummies(values, message):
    with pytest.raises(ValueError, match=message):
        LinearRegression().fit(pd.DataFrame({"odd": values}), np.arange(900))


@pytest.mark.parametrize("unit", ["ms", "us"])
def test_fine_timestamps_keep_every_digit(frame, unit):
    when = pd.date_range("2024-01-01", periods=40, freq=f"10{unit}").to_pydatetime().tolist()
    model = LinearRegression().fit(frame({"when": when}), np.arange(40))
    assert model.coefficient("when") == pytest.approx({"ms": 1e2, "us": 1e5}[unit], rel=1e-12)
    assert_allclose(model.predict(frame({"when": when})), np.arange(40), atol=1e-11)


def test_time_zones_periods_and_dates_as_categories():
    days = pd.date_range("2024-01-01", periods=4)
    model = LinearRegression().fit(
        pd.DataFrame({"t": days.tz_localize("Asia/Tokyo")}), np.arange(4)
    )
    assert_allclose(
        model.predict(pl.DataFrame({"t": days.tz_localize("Asia/Tokyo").tz_convert("UTC")})),
        np.arange(4),
        atol=1e-12,
    )
    with pytest.raises(ValueError, match="now holds dates with no time zone"):
        model.predict(pd.DataFrame({"t": days}))
    assert (
        LinearRegression().fit(pd.DataFrame({"t": days.to_period()}), np.arange(4)).coefficient("t")
        == 1 / 86_400
    )
    model = LinearRegression().fit(
        pd.DataFrame({"t": pd.Categorical(days[[0, 1, 0, 1]], days[::-1])}), [1, 3, 1, 3]
    )
    assert (model.terms_, model.coef_) == (["t[2024-01-01]"], [-2])
    assert model.predict(pd.DataFrame({"t": pd.Categorical(days[:2].as_unit("ns"))})).tolist() == [
        1,
        3,
    ]


@pytest.mark.parametrize(
    "convert",
    [
        lambda f: f.astype("Sparse[float32]"),
        lambda f: f.astype("Float32"),
        pl.from_pandas,
        pa.table,
    ],
)
def test_single_precision_is_known_in_every_container(convert):
    a = np.r_[np.nan, regression(30, 1)[1]].astype(np.float32)
    with pytest.warns(RankWarning, match="rank 1 of 2"):
        LinearRegression(missing="drop").fit(
            convert(pd.DataFrame({"a": a, "b": 3.1 * a})), np.arange(31)
        )


def test_scoring_drops_the_rows_and_orders_the_targets_as_the_fit_did():
    columns, y = records()
    columns["town"][0], y[0] = "only without a target", np.nan
    X, y = pd.DataFrame(columns), pd.DataFrame({"u": y, "v": y**2})
    model = LinearRegression(missing="drop").fit(X, y)
    assert model.score(X, y[["v", "u"]]) == pytest.approx(
        np.mean([part.r2 for part in model.summary()])
    )


def test_a_column_that_changes_kind(frame):
    columns, y = records()
    model = LinearRegression().fit(frame(columns), y)
    with pytest.raises(ValueError, match=r"'size' held numbers .* now holds text such as 'big'"):
        model.predict(frame({**columns, "size": ["big"] * 60}))
    with pytest.raises(ValueError, match="must be a frame"):
        model.predict(np.zeros((2, 4)))


def test_differing_indexes_are_an_error():
    X, y = regression(10, 2)
    X, y = pd.DataFrame(X), pd.Series(y)
    with pytest.raises(
        ValueError, match="X and y have different indexes: row 0 is 0 in X and 9 in y"
    ):
        LinearRegression().fit(X, y[::-1])
    with pytest.raises(ValueError, match="X and sample_weight have different indexes"):
        LinearRegression().fit(X, y, y.abs()[::-1])
    with pytest.raises(ValueError, match="different indexes"):
        LinearRegression().fit(X, y).score(X, y[::-1])


class TestMissing:
    @pytest.fixture
    def gappy(self):
        columns, y = records()
        columns["size"][0] = columns["size"][1] = columns["rooms"][2] = columns["town"][
            3
        ] = columns["lift"][4] = None
        y[5] = np.nan
        return columns, y

    def test_raise_names_columns_and_counts(self, frame, gappy):
        counts = "2 in column 'size', 1 in column 'rooms', 1 in column 'town', 1 in column 'lift'"
        with pytest.raises(ValueError, match=counts):
            LinearRegression().fit(frame(gappy[0]), gappy[1])

    def test_drop(self, frame, gappy):
        columns, y = gappy
        columns["town"][0] = "only in a dropped row"
        model = LinearRegression(missing="drop").fit(frame(columns), y)
        complete = pd.DataFrame({name: values[6:] for name, values in columns.items()})
        expected = LinearRegression().fit(complete, y[6:])
        assert_allclose(
            [model.coef_, model.stderr_], [expected.coef_, expected.stderr_], rtol=1e-12
        )
        assert model.summary().n_dropped == 6
        assert_array_equal(np.isnan(model.predict(frame(columns))), np.arange(60) < 5)
        assert model.score(frame(columns), y) == pytest.approx(expected.summary().r2)

    def test_mean(self, frame, gappy):
        columns, y = gappy
        model = LinearRegression(missing="mean").fit(frame(columns), y)
        table = pd.DataFrame(columns).astype({"lift": float})
        filled = table.fillna({**table.drop(index=5).mean(numeric_only=True), "town": "~"})
        expected = LinearRegression().fit(filled.drop(index=5), np.delete(y, 5))
        assert model.terms_ == [term.replace("~", "<missing>") for term in expected.terms_]
        assert_allclose(model.predict(frame(columns)), expected.predict(filled), atol=1e-13)
        for row in (0, 3):
            one_row = frame({name: values[row : row + 1] for name, values in columns.items()})
            assert model.predict(one_row) == pytest.approx(expected.predict(filled)[row])

    def test_a_gap_in_a_column_of_one_level(self):
        X, y = pd.DataFrame({"x": [1.0, 2, 4, 5], "c": ["a", "a", "a", None]}), [1, 2, 4, 9]
        with pytest.raises(ValueError, match="1 in column 'c'"):
            LinearRegression().fit(X, y)
        assert_allclose(LinearRegression(missing="drop").fit(X, y).predict(X), [1, 2, 4, np.nan])

    @pytest.mark.parametrize(
        ("missing", "message"),
        [("drop", "none of the 3 rows is complete"), ("mean", "mean of in column 'b'")],
    )
    def test_an_empty_column(self, missing, message):
        with pytest.raises(ValueError, match=message):
            LinearRegression(missing=missing).fit(
                pd.DataFrame({"a": [1, 2, 3], "b": np.nan}), [1, 2, 3]
            )

    @pytest.mark.parametrize("missing", ["drop", "mean"])
    def test_infinity_is_never_missing(self, missing):
        with pytest.raises(ValueError, match="infinity at row 1, column 0"):
            LinearRegression(missing=missing).fit([[np.nan], [np.inf], [1], [2]], [1, 2, 3, 4])


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        lambda c: pd.DataFrame(c).astype({"a": np.float32}),
        pl.DataFrame,
        lambda c: pl.concat([pl.DataFrame(c)[:7001], pl.DataFrame(c)[7001:]], rechunk=False),
        lambda c: pa.Table.from_batches(pa.table(c).to_batches(9000)),
    ],
)
def test_numeric_columns_are_not_copied(make, monkeypatch):
    X, y = regression(50_000, 3)
    X = X.astype(np.float32).astype(float)
    table, seen, real = make(dict(zip("abc", X.T.copy(), strict=True))), [], _plumbfit.Table
    expected = LinearRegression().fit(X, y).coef_
    LinearRegression().fit(table, y)
    monkeypatch.setattr(
        _plumbfit, "Table", lambda *arguments: seen.append(arguments[1]) or real(*arguments)
    )
    tracemalloc.start()
    models = [LinearRegression().fit(table, y) for _ in range(2)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(models[0].coef_, expected)
    assert peak < X.nbytes / 10
    # Polars and Arrow allocate out of tracemalloc's sight, but two copies would not share memory.
    assert all(np.shares_memory(a[1][0], b[1][0]) for a, b in zip(*seen, strict=True))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pl.DataFrame({"a": [1.0]}).lazy(), r"collect\(\)"),
        (pl.DataFrame({"a": [[1], [2]]}), "column 'a' has dtype"),
        (pd.DataFrame({"a": [1j, 2j]}), "column 'a' has dtype complex"),
        (pd.DataFrame([[1, 2], [3, 5]], columns=["a", "a"]), "unique"),
        (pd.DataFrame({"a": [[1], [2]]}), "column 'a' holds neither"),
    ],
)
def test_unusable_frames(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        LinearRegression().fit(X, [1, 2])


@pytest.mark.parametrize("rows", [300, 40_000])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    "labels",
    [["JFK", "EWR", "Ås"], ["12345678a", "12345678b", "x"], ["bb", "a", "ccc"], ["", "a", "b"]],
    ids=["one width", "long", "the same width on average", "empty"],
)
def test_each_way_of_numbering_text_gives_the_same_fit(frame, labels, gaps, rows):
    codes = np.arange(rows) % 3
    text = [None if gaps and k % 7 == 0 else labels[code] for k, code in enumerate(codes)]
    X = frame({"c": [labels[0]] * 3 + text})[3:]
    if isinstance(X, pa.Table):
        X = pa.concat_tables([X[:101], X[:0], X[101:]])
    model = LinearRegression(missing="drop").fit(X, codes)
    assert model.terms_ == [f"c[{label}]" for label in sorted(labels)[1:]]
    assert_allclose(model.predict(frame({"c": labels})), [0, 1, 2], atol=1e-12)
    assert model.summary().n_dropped == text.count(None)


def test_chunks_with_dictionaries_of_their_own():
    chunks = [pa.array(part).dictionary_encode() for part in (["b", None, "a"], ["c", "a", "b"])]
    model = LinearRegression(missing="drop")
    model.fit(pa.table({"c": pa.chunked_array(chunks)}), [2, 9, 1, 3, 1, 2])
    assert (model.terms_, model.coef_.tolist()) == (["c[a]", "c[c]"], pytest.approx([-1, 1]))


def test_pandas_blocks_are_read_as_the_public_columns_are(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=60), "n": rng.integers(9, size=60)})
    X = X.assign(b=rng.normal(size=60), flag=rng.random(60) < 0.5).copy()
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(99, size=60), unit="D")
    mixed = X.assign(text=rng.choice([*"uvw"], 60), day=days, single=rng.random(60, np.float32))
    y = rng.normal(size=60)
    # This fails if pandas changes its internals, after which small frames are only slower.
    assert sorted(j for at, _ in from_pandas._stored_blocks(X) for j in at) == [0, 1, 2, 3]
    expected = [LinearRegression().fit(table, y) for table in (X, mixed)]
    monkeypatch.setattr(from_pandas, "_stored_blocks", lambda frame: frame.no_such_attribute)
    for table, model in zip((X, mixed), expected, strict=True):
        fallback = LinearRegression().fit(table, y)
        assert fallback.terms_ == model.terms_
        assert_array_equal(fallback.coef_, model.coef_)
