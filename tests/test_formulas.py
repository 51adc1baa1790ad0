"""`regress`: the formula language, against statsmodels and by hand."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import public_table, run_python, survey

from plumbfit import (
    GaussianBasis,
    LinearRegression,
    MemoryLimitError,
    RankWarning,
    influence,
    regress,
)

TABLE = survey()
SMALL = pd.DataFrame({"x": [1.0, 4, 2, 8, 5, 7, 3, 6], "y": [3, 1, 4, 1, 5, 9, 2, 6]})
NEW = survey(15, seed=1).assign(x=np.linspace(2, 8, 15), z=np.linspace(48, 52, 15))
LIBRARIES = {"pandas": lambda table: table, "polars": pl.from_pandas, "arrow": pa.table}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1",
        "y ~ x + a",
        "np.log(y) ~ np.sqrt(x) + I(x**2) + np.exp(-x)",
        "y ~ a*b*x",
        "y ~ (a + b + x)**2",
        "y ~ a:b",
        "y ~ a/b",
        "y ~ a:x",
        "y ~ x:z + a:b:x",
        "y ~ 0 + a*b",
        "y ~ x + a - 1",
        "y ~ a:b + a:C(k)",
        "y ~ a:b:C(k)",
        "y ~ C(k, Treatment(2)) * center(z)",
        "y ~ bs(x, df=5) * b",
        "y ~ cr(x, df=4) - 1",
        "y ~ I(x > 4) + I((a == 'q') & (z < 50)) + np.where(x < 2, z, 0)",
    ],
)
def test_a_formula_agrees_with_statsmodels(formula, library):
    table = survey(400)
    ours, theirs = regress(formula, LIBRARIES[library](table)), smf.ols(formula, table).fit()
    summary, new = ours.summary(), LIBRARIES[library](NEW)
    assert (len(summary.terms), summary.df_residual) == (len(theirs.params), theirs.df_resid)
    assert_allclose(ours.predict(new), theirs.predict(NEW), rtol=1e-9)
    assert_allclose(ours.predict_interval(new), theirs.get_prediction(NEW).conf_int(True), 1e-8)
    assert_allclose([summary.r2, summary.aic], [theirs.rsquared, theirs.aic], atol=1e-9)
    assert_allclose(np.sort(summary.stderr), np.sort(theirs.bse), rtol=1e-8)


VARIABLES = st.sets(st.sampled_from(["a", "b", "C(k)", "x", "poly(z, 2)"]), min_size=1, max_size=3)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(VARIABLES, min_size=1, max_size=4), st.booleans())
def test_any_terms_span_their_full_dummies_with_none_to_spare(terms, intercept):
    table = survey(500)
    columns = {name: pd.get_dummies(table[name.strip("C()")]) for name in ("a", "b", "C(k)")}
    z = table.z - table.z.mean()
    powers = np.linalg.qr(np.c_[z**0, z, z**2])[0][:, 1:]
    columns |= {"x": table[["x"]], "poly(z, 2)": powers}
    design = [np.ones((500, 1))] * intercept
    for term in terms:
        product = np.ones((500, 1))
        for name in term:
            product = (product[:, :, None] * np.asarray(columns[name])[:, None]).reshape(500, -1)
        design.append(product)
    design = np.hstack(design)
    coef, _, rank, _ = np.linalg.lstsq(design, table.y, rcond=1e-10)
    text = " + ".join([str(int(intercept)), *(":".join(sorted(term)) for term in terms)])
    model = regress(f"y ~ {text}", table)
    assert len(model.summary().terms) == rank
    assert_allclose(model.predict(table), design @ coef, atol=1e-8)


def test_the_wage_equation():
    formula = "log(wage) ~ educ + exper + tenure + I(exper**2) + I(tenure**2) + female*married"
    row = regress(formula, public_table("wooldridge", "wage1")).summary()["married"]
    assert_allclose([row.coef, row.stderr], [0.21267568, 0.05535718], atol=5e-9)


def test_terms_are_named_and_ordered():
    model = regress("y ~ b*poly(x,2) + C(k) + np.log( z ) - poly(x,2)", TABLE)
    slopes = [f"b[{level}]:poly(x, 2)[{power}]" for power in (1, 2) for level in "uv"]
    assert model.terms_ == ["b[v]", "C(k)[2]", "C(k)[3]", "np.log(z)", *slopes]
    assert (model.feature_names_in_.tolist(), model.n_features_in_) == (["b", "k", "z", "x"], 4)
    assert model.coefficient("log(z)") == model.summary()["np.log(z)"].coef == model.coef_[3]


def test_unusual_names():
    names = {"x": "floor area", "z": "Sepal.Length", "a": "class", "y": "yield", "w": "log"}
    table = TABLE.rename(columns=names)
    text = "log(yield) ~ `floor area` + sqrt(Q('floor area')) + I(Sepal.Length^2) + C(class) + log"
    model = regress(text, table)
    assert model.terms_[:3] == ["floor area", "sqrt(`floor area`)", "I(Sepal.Length ** 2)"]
    plain = regress("log(y) ~ x + sqrt(x) + I(z**2) + a + w", TABLE)
    assert_allclose(model.coef_, plain.coef_, rtol=1e-12)


def test_a_dot_stands_for_the_columns_that_have_no_other_part():
    model = regress("log(y) ~ . - k", TABLE, weights="w", clusters="firm")
    assert model.terms_ == ["x", "z", "a[q]", "a[r]", "b[v]"]


def test_several_responses():
    both = regress("y + log(z) ~ x + a", TABLE)
    assert [summary.target for summary in both.summary()] == ["y", "log(z)"]
    assert_allclose(both.coef_[1], regress("log(z) ~ x + a", TABLE).coef_, rtol=1e-11)


@pytest.mark.parametrize("cov_type", ["classical", "HC0", "HC3", "cluster", "HAC"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_an_intercept_alone(cov_type, offset):
    table = TABLE.assign(y=TABLE.y + offset)
    clusters = table.firm if cov_type == "cluster" else None
    model = regress("y ~ 1", table, weights="w", cov_type=cov_type, clusters=clusters)
    ones = LinearRegression(False, cov_type=cov_type).fit(
        np.ones((120, 1)), table.y, table.w, clusters
    )
    assert model.intercept_ == pytest.approx(np.average(table.y, weights=table.w), 1e-14)
    assert model.intercept_stderr_ == pytest.approx(ones.stderr_[0], 1e-8)
    assert_allclose(influence(model, table).leverage, table.w / table.w.sum())


@pytest.mark.parametrize("values", [[3.0], [3.0, 3.0, 3.0], [1.0, 2.0]])
def test_the_mean_of_very_few_rows(values):
    model = regress("y ~ 1", {"y": values}, cov_type="HC3")
    assert model.summary().coef.tolist() == [np.mean(values)]


def test_a_lone_category_of_one_level_gives_the_mean():
    table = SMALL.assign(g="only")
    for model in (regress("y ~ g", table), LinearRegression().fit(table[["g"]], table.y)):
        assert model.predict(table).tolist() == [3.875] * 8


def test_a_transform_remembers_its_data():
    predicted = regress("y ~ scale(x)", SMALL).predict({"x": [10, 12]})
    assert_allclose(predicted, [5.642857, 6.285714], atol=5e-7)


TRANSFORMS = ["scale(x)", "poly(x, 3)", "bs(x, 5)", "ns(x, 3)", "gaussian(x, 3)", "I(x - x.mean())"]


@pytest.mark.parametrize("term", [*TRANSFORMS, "poly(scale(log(x)), 2):b", "I(x / np.std(x))"])
def test_a_transform_learns_from_the_rows_of_the_fit_alone(term):
    table = TABLE.copy()
    table.loc[0, "x"], table.loc[1, ["x", "y"]], table.loc[2, ["x", "w"]] = (
        np.nan,
        (99, np.nan),
        (77, 0),
    )
    model, clean = (regress(f"y ~ {term}", rows, weights="w") for rows in (table, table[3:]))
    assert (model.summary().n_rows, model.summary().n_dropped) == (117, 2)
    assert_allclose(model.summary().coef, clean.summary().coef, rtol=1e-9)
    assert_allclose(model.predict(table[5:6]), model.predict(table)[5], rtol=1e-13)
    assert np.isnan(model.predict(table[:1]))


def test_bases_span_what_they_should():
    x, grid = TABLE.x.to_numpy(), np.linspace(0, 10, 7)

    def natural(values, knots=np.quantile(x, [0, 1 / 3, 2 / 3, 1])):  # noqa: B008
        cubes = np.maximum(values[:, None] - knots, 0) ** 3
        ramps = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.c_[values, ramps[:, :-1] - ramps[:, -1:]]

    bumps = GaussianBasis(4).fit(x[:, None])
    for term, basis in {
        "ns(x, df=3)": natural,
        "poly(x, 3)": lambda values: values[:, None] ** [1, 2, 3],
        "bs(x, df=3)": lambda values: values[:, None] ** [1, 2, 3],
        "gaussian(x, 4)": bumps.transform,
    }.items():
        expected = LinearRegression().fit(basis(x), TABLE.y).predict(basis(grid))
        assert_allclose(regress(f"y ~ {term}", TABLE).predict({"x": grid}), expected, rtol=1e-9)


def test_arithmetic_neither_overflows_nor_rounds_integers():
    small = SMALL.assign(x=(SMALL.x * 15).astype(np.int8))
    assert_array_equal(*(regress("y ~ I(x**2)", t).coef_ for t in (small, small.astype(float))))
    if np.finfo(np.longdouble).nmant >= 63:
        long = SMALL.assign(t=SMALL.x.astype(np.int64) + 1_700_000_000_000_000_000)
        for term in ("t", "I(t - 1700000000000000000)", "center(t)"):
            assert_allclose(regress(f"y ~ {term}", long).coef_, [9 / 28], rtol=1e-12)


def test_a_computed_category():
    model = regress("y ~ C(floor(x))", SMALL)
    with pytest.warns(UserWarning, match="has not seen the categories '20'"):
        assert_allclose(model.predict({"x": [2.5, 20]}), [4, np.nan])


@pytest.mark.parametrize(
    "call", ["Treatment('q')", "Treatment(reference='q')", "contr.treatment('q')", "ref='q'", "'q'"]
)
def test_a_reference_level(call):
    model, means = regress(f"y ~ C(a, {call})", TABLE), TABLE.groupby("a").y.mean()
    assert_allclose([model.intercept_, *model.coef_], [means.q, *(means[["p", "r"]] - means.q)])


def test_c_lifts_the_checks_on_text():
    table = TABLE.assign(code=TABLE.k.astype(str))
    with pytest.raises(ValueError, match="mostly numbers"):
        regress("y ~ code", table)
    assert regress("y ~ C(code)", table).terms_ == ["C(code)[2]", "C(code)[3]"]


@pytest.mark.parametrize(
    ("term", "dropped"),
    [
        ("I(x > 4)", 1),
        ("I(a == 'p')", 1),
        ("I(a in ['p', 'q']) + x:b", 2),
        ("where(a == 'p', x, 0)", 1),
        ("where(x > 4, 'high', 'low')", 1),
        ("np.digitize(x, [3, 6])", 1),
        ("isnan(x) + nan_to_num(x)", 0),
        ("x.fillna(0)", 0),
    ],
)
def test_a_gap_stays_a_gap_unless_the_formula_fills_it(term, dropped):
    table = TABLE.copy()
    table.loc[0, ["x", "a"]], table.loc[1, "a"] = (np.nan, "q"), None
    assert regress(f"y ~ {term}", table).summary().n_dropped == dropped


def test_a_value_that_is_not_defined_is_dropped_with_a_warning():
    with pytest.warns(UserWarning, match=r"sqrt\(x - 2\) is not defined in 1 rows, such as row 0"):
        assert regress("y ~ sqrt(x - 2)", SMALL).summary().n_rows == 7


def test_the_later_of_two_dependent_terms_is_omitted():
    table = TABLE.assign(total=TABLE.x + TABLE.k, same=7)
    with pytest.warns(RankWarning, match="omitted: 'same', 'k'"):
        model = regress("y ~ same + x + total + k + a", table, cov_type="HC3")
    summary, short = model.summary(), regress("y ~ x + total + a", table, cov_type="HC3").summary()
    assert summary.omitted == ("same", "k")
    assert np.isnan(summary["k"].coef)
    assert "omitted" in next(line for line in str(summary).splitlines() if line.startswith("k "))
    for term in short.terms:
        assert_allclose(*([s[term].coef, s[term].stderr] for s in (summary, short)), rtol=1e-9)
    assert (summary.df_residual, summary.f) == (short.df_residual, pytest.approx(short.f))


def test_more_terms_than_rows_are_omitted_too():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(10, 80))).add_prefix("c")
    with pytest.warns(RankWarning):
        assert len(regress("c0 ~ .", table).summary().omitted) == 70


def test_an_empty_cell_is_never_predicted():
    table = TABLE[(TABLE.a != "p") | (TABLE.b != "v")]
    with pytest.warns(RankWarning):
        model = regress("y ~ a*b", table)
    with pytest.warns(UserWarning, match="'p:v' in column 'a:b'"):
        predicted = model.predict({"a": ["p", "q"], "b": ["v", "v"]})
    assert_allclose(predicted, [np.nan, table.query("a == 'q' and b == 'v'").y.mean()])


def test_missing_values_may_be_refused_or_filled():
    table = TABLE.copy()
    table.loc[3, "x"] = np.nan
    with pytest.raises(ValueError, match=r"at row 3, column 'log\(x\)'"):
        regress("y ~ log(x)", table, missing="raise")
    filled = LinearRegression(missing="mean").fit(np.log(table[["x"]]), table.y)
    assert_allclose(regress("y ~ log(x)", table, missing="mean").coef_, filled.coef_)


@pytest.mark.parametrize("library", LIBRARIES)
def test_weights_and_clusters_go_by_name_or_by_value(library):
    data, X = LIBRARIES[library](TABLE), TABLE[["x", "a"]]
    expected = LinearRegression(cov_type="cluster").fit(X, TABLE.y, TABLE.w, TABLE[["firm", "k"]])
    for weights, clusters in [("w", ["firm", "k"]), (TABLE.w, ["firm", TABLE.k.to_numpy()])]:
        model = regress("y ~ x + a", data, weights=weights, clusters=clusters)
        assert_array_equal(model.stderr_, expected.stderr_)
    named = regress("y ~ x + a", data, weights="w", clusters=["firm", "k"])
    assert_array_equal(
        named.predict_interval(data), expected.predict_interval(X, sample_weight=TABLE.w)
    )
    assert_array_equal(
        influence(named, data).leverage, influence(expected, X, TABLE.y, TABLE.w).leverage
    )
    assert named.score(data) == expected.score(X, TABLE.y)


def cube(values):
    return values**3


def test_the_callers_functions_and_numbers_are_kept():
    limit = 4
    model = regress("y ~ cube(x) + maximum(x - limit, 0)", TABLE)
    limit += 1
    expected = regress("y ~ I(x**3) + maximum(x - 4, 0)", TABLE).predict(NEW)
    assert_allclose(
        [model.predict(NEW), pickle.loads(pickle.dumps(model)).predict(NEW)], [expected] * 2
    )


@pytest.mark.parametrize("term", ["x.rank()", "x.cumsum()", "x.expanding().mean()"])
def test_a_function_of_the_other_rows_cannot_predict(term):
    with pytest.raises(ValueError, match="depends on the other rows"):
        regress(f"y ~ {term}", TABLE).predict(NEW)


def test_a_lag_needs_rows_in_the_order_of_time():
    table = TABLE.assign(t=range(120))
    predicted = regress("y ~ x.rolling(3).mean()", table, time="t").predict(NEW)
    assert np.isnan(predicted).tolist() == [True] * 2 + [False] * 13
    with pytest.raises(ValueError, match="not the order of time"):
        regress("y ~ x.shift(1)", table[::-1], time="t")


@pytest.mark.parametrize(
    ("term", "flags"),
    [
        ("x > 4 & k == 1", (TABLE.x > 4) & (TABLE.k == 1)),
        ("k == 1 | a == 'q' & !(x < 3)", (TABLE.k == 1) | (TABLE.a == "q") & (TABLE.x >= 3)),
        ("day >= '2020-03-01'", TABLE.index >= 60),
        ("pd.Timestamp('2020-01-11') > day", TABLE.index < 10),
    ],
)
def test_conditions_mean_what_they_do_in_r(term, flags):
    table = TABLE.assign(day=pd.date_range("2020-01-01", periods=120), flag=flags)
    assert_array_equal(regress(f"y ~ I({term})", table).coef_, regress("y ~ flag", table).coef_)


def test_dates_are_not_taken_for_numbers():
    table = TABLE.assign(day=pd.date_range("2020-01-01", periods=120))
    with pytest.raises(ValueError, match="not with a number"):
        regress("y ~ I(day > 2020)", table)
    with pytest.raises(ValueError, match=r"'day' held dates .* but now holds numbers"):
        regress("y ~ poly(day, 2)", table).predict({"day": 2020})


def test_a_label_that_no_row_has_is_named():
    with pytest.warns(UserWarning, match="no row has 'P'. Did you mean 'p'"):
        regress("y ~ I(a in ['P', 'q'])", TABLE)


def test_the_data_is_never_changed():
    def spoil(values):
        values.iloc[0] = 0
        return values

    table = TABLE.copy()
    regress("y ~ spoil(x) + log(z, 10)", table)
    with pytest.raises(ValueError, match="too many positional"):
        regress("y ~ sqrt(x, z)", table)
    pd.testing.assert_frame_equal(table, TABLE)


def test_parsing_evaluates_nothing():
    calls = []
    with pytest.raises(ValueError, match="names 'typo'"):
        regress("{calls.append(1).real()} ~ typo", TABLE)
    assert not calls


per_row = np.arange(120)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ firn", {}, "names 'firn'.*Did you mean 'firm'"),
        ("y ~ log(Firm)", {}, "names 'Firm'.*Did you mean 'firm'"),
        ("y ~ sqr(x)", {}, "names 'sqr'.*Did you mean 'sqrt'"),
        ("y ~ x", {"clusters": "frim"}, "clusters names 'frim'.*Did you mean 'firm'"),
        ("y ~ x", {"weights": -TABLE.w}, "^weights contains a negative"),
        ("y ~ x", {"weights": TABLE.w[::-1]}, "data and weights have different indexes"),
        ("y ~ x", {"max_lag": 2}, 'max_lag needs cov_type="HAC"'),
        ("y ~ x", {"cov_type": "HC1", "clusters": "firm"}, "go together"),
        ("y ~ I(x + per_row)", {}, "has a value for each row"),
        ("x + z", {}, "needs a response"),
        ("", {}, "needs a response"),
        ("y ~ x +", {}, "cannot read the formula"),
        ("y ~ (x", {}, "cannot read the formula"),
        ("y ~ x z", {}, "Missing operator between `x` and `z`"),
        ("y ~ I(x +)", {}, "cannot read 'I"),
        ("y ~ 0", {}, "no terms"),
        ("y ~ 2:x", {}, "2 is not a term"),
        ("y ~ y + x", {}, "on both sides"),
        ("y ~ x^2", {}, r"write I\(x\*\*2\)"),
        ("y / x ~ z", {}, r"arithmetic inside I\(\)"),
        ("y - x ~ z", {}, r"arithmetic inside I\(\)"),
        ("a ~ x", {}, "the response 'a' must hold numbers"),
        ("y ~ log(a)", {}, r"log\(a\): it needs numbers, but has text such as 'p'"),
        ("y ~ log(k - 1)", {}, r"infinity at row \d+, column 'log\(k - 1\)'"),
        ("y ~ C(a, ref='s')", {}, "no row of the fit has the level 's'"),
        ("y ~ C(a, Sum)", {}, "names 'Sum'"),
        ("y ~ C(a, levels=['q', 'P'])", {}, "no row of the fit has the level 'P'"),
        ("y ~ factor(k)", {}, r"write C\(x"),
        ("y ~ x/100", {}, r"100 is not a term. Put arithmetic inside I\(\)"),
        ("y ~ poly(k, 3)", {}, "needs more than 3 distinct values"),
        ("y ~ poly(x, 10**9)", {}, "degree must be at most 30"),
        ("y ~ scale(0 * x)", {}, "no spread"),
        ("y ~ I(9**9**9**9)", {}, "a value for each row"),
        ("y ~ (x + z + a + b + k + w)**12", {}, "more than 100,000 terms"),
        ("y ~ I([v for v in x])", {}, "names 'v'"),
    ],
)
def test_a_fault_is_named(formula, options, message):
    with pytest.raises(ValueError, match=message):
        regress(formula, TABLE, **options)


def test_new_rows_must_be_a_frame_with_the_columns():
    model = regress("y ~ log(firm + 1)", TABLE)
    with pytest.raises(TypeError, match="needs a pandas, Polars or PyArrow frame"):
        model.predict(np.ones((3, 1)))
    with pytest.raises(ValueError, match=r"lacks .*'firm'. Did you mean 'Firm'"):
        model.predict({"Firm": [1]})


def test_too_many_cells_are_refused_by_name():
    codes = np.arange(5000)
    with pytest.raises(MemoryLimitError, match=r"'C\(a\):C\(b\)'"):
        regress("y ~ C(a):C(b)", {"y": codes, "a": codes % 1000, "b": codes // 5})


def test_memory_does_not_grow_with_rows_times_levels():
    code = """
        import resource, numpy as np, pandas as pd, plumbfit
        random = np.random.default_rng(0)
        table = pd.DataFrame(random.integers(20, size=(300_000, 3)), columns=["a", "b", "x"])
        table["y"], table["c"] = random.normal(size=300_000), random.integers(200, size=300_000)
        plumbfit.regress("y ~ C(a)", table[:100])
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        plumbfit.regress("y ~ C(a)*C(b) + x:C(c)", table).predict(table)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    assert int(run_python(code)) * 1024 < 300_000 * 600 * 8 / 15
