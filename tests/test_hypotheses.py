"""`covariance`, `test`, `contrast` and `anova`, against statsmodels and against refits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from support import public_table, survey

from plumbfit import LinearRegression, RankWarning, regress

TABLE = survey()
Y = [3, 1, 4, 1, 5, 9, 2, 6]
COVARIANCES = {
    "classical": ({}, {}),
    **{kind: ({"cov_type": kind}, {"cov_type": kind}) for kind in ("HC0", "HC1", "HC2", "HC3")},
    "cluster": ({"clusters": "firm"}, {"cov_type": "cluster", "cov_kwds": {"groups": TABLE.firm}}),
    "HAC": (
        {"cov_type": "HAC", "max_lag": 3},
        {"cov_type": "HAC", "cov_kwds": {"maxlags": 3, "use_correction": True}},
    ),
}


def both(formula, kind, their_formula=None):
    ours, theirs = COVARIANCES[kind]
    model = smf.wls(their_formula or formula, TABLE, weights=TABLE.w).fit(use_t=True, **theirs)
    return regress(formula, TABLE, weights="w", **ours), model


@pytest.mark.parametrize("kind", COVARIANCES)
def test_tests_and_contrasts_agree_with_statsmodels(kind):
    ours, theirs = both("y ~ a + x + z + x:z", kind)
    assert_allclose(ours.covariance(), theirs.cov_params(), rtol=1e-7)
    claims = {
        "x = 0, z = 0.3": "x = 0, z = 0.3",
        "a[q] = a[r] = 2": "a[T.q] = 2, a[T.r] = 2",
        "2*x - (z + 1)/4 = intercept": "2*x - z/4 - 0.25 = Intercept",
        "a": "a[T.q] = 0, a[T.r] = 0",
        "x": "x = 0, x:z = 0",
        "z:x": "x:z = 0",
        "x = 1, 2*x = 2": "x = 1",
    }
    for claim, their_claim in claims.items():
        test, expected = ours.test(claim), theirs.f_test(their_claim)
        assert (test.df_num, test.df_den) == (expected.df_num, expected.df_denom)
        assert_allclose([test.f, test.p], [expected.fvalue, expected.pvalue], rtol=1e-6)
    row, expected = ours.contrast("2*x - a[q] + 1", 0.9), theirs.t_test([0, -1, 0, 2, 0, 0])
    assert_allclose([row.coef - 1, row.stderr], [expected.effect[0], expected.sd[0, 0]], rtol=1e-8)
    assert_allclose([row.lower - 1, row.upper - 1], expected.conf_int(0.1)[0], rtol=1e-8)


def test_the_wage_equation():
    formula = "log(wage) ~ educ + exper + tenure + I(exper**2) + I(tenure**2) + female*married"
    table = public_table("wooldridge", "wage1")
    for cov_type, expected in {"classical": 13.066999, "HC1": 13.615435}.items():
        model = regress(formula, table, cov_type=cov_type)
        for claim in ("exper = 0, I(exper**2) = 0", "exper", ["exper", "I(exper^2)"]):
            assert model.test(claim).f == pytest.approx(expected, abs=5e-7)


def test_a_matrix_goes_with_its_values():
    model, matrix = LinearRegression().fit(TABLE[["x", "z"]], TABLE.y), [[0, 1, 0], [0, 0, 2]]
    assert (
        model.test(matrix, [1, 0.5]) == model.test((matrix, [1, 0.5])) == model.test("x=1, 2*z=.5")
    )
    assert model.test(matrix).f == pytest.approx(model.summary().f, 1e-12)
    assert model.contrast([0, 1, 0]).p == pytest.approx(model.summary()["x"].p, 1e-12)


def test_labelled_factors_go_by_name():
    model = regress("y ~ x + z", TABLE)
    for factors in ({"z": 2, "x": -1}, pd.Series({"z": 2, "x": -1, "intercept": 0})):
        assert model.contrast(factors).t == model.contrast("2*z - x").t
    assert model.test(pd.DataFrame({"z": [1, 0], "x": [0, 1]})) == model.test("(z = 0), (x = 0)")


def test_names_may_hold_operators():
    table = TABLE.rename(columns={"x": "a-b", "z": "cost, total", "w": "1"})
    table["b"] = table.b.map({"u": "<5", "v": "5, or more"})
    model = LinearRegression().fit(table[["a-b", "cost, total", "1", "b"]], table.y)
    expected = model.test([[0, 1, -1, 0, 0], [0, 0, 0, 1, -2]], [0, 1])
    assert model.test("a-b = cost, total, `1` = 2*b[<5] + 1") == expected


@pytest.mark.parametrize("cov_type", ["classical", "HC3"])
@pytest.mark.parametrize(("offset", "unit"), [(10**15, 1), (0, 2.0**500), (0, 2.0**-500)])
def test_offsets_and_units_change_no_test(cov_type, offset, unit):
    X = np.c_[np.arange(120), np.arange(120) ** 2 % 17]
    moved = (X + np.array([offset, 0])) * unit
    plain, model = (LinearRegression(cov_type=cov_type).fit(own, TABLE.y) for own in (X, moved))
    for claim in ("x0 = x1", "intercept = 0, x0 = 0, x1 = 0"):
        assert model.test(claim).f == pytest.approx(plain.test(claim).f, 1e-9)
    at_row, expected = model.contrast([1, *moved[3]]), plain.contrast([1, *X[3]])
    assert_allclose([at_row.coef, at_row.stderr], [expected.coef, expected.stderr], rtol=1e-9)


def test_only_what_the_data_determines_is_tested():
    X = TABLE[["x", "z"]].assign(twice=2 * TABLE.x)
    short = LinearRegression().fit(X[["x", "z"]], TABLE.y)
    with pytest.warns(RankWarning):
        model = LinearRegression().fit(X, TABLE.y)
    assert model.contrast("x + 2*twice").t == pytest.approx(short.summary()["x"].t, 1e-9)
    assert model.test("x, twice").f == pytest.approx(short.test("x").f, 1e-9)
    assert np.isnan(model.covariance()).sum() == 12
    with pytest.raises(ValueError, match="dependent terms: 'x'"):
        model.test("x = 0")
    with pytest.raises(ValueError, match="the other terms span all"):
        model.test("x")
    with pytest.warns(RankWarning):
        omitting = regress("y ~ x + z + I(2*x)", TABLE)
    assert omitting.test("x = 1").f == pytest.approx(short.test("x = 1").f, 1e-9)
    with pytest.raises(ValueError, match="omitted terms"):
        omitting.contrast("I(2*x)")


def test_there_is_no_test_from_noise():
    few = regress("y ~ a + x + z", TABLE, clusters="k")
    assert np.isfinite(few.test("a").f)
    assert np.isnan((test := few.test("a, x")).p)
    assert "too few clusters" in test.note
    perfect = regress("I(2*k + 1) ~ k + firm", TABLE)
    assert np.isnan([perfect.test("firm").f, perfect.contrast("firm").p, *perfect.anova().f]).all()
    grid = {"y": [1, -1, -1, 1], "a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}
    negative = regress("y ~ 1", grid, clusters=["a", "b"])
    assert np.isnan([negative.test("intercept = 1").f, negative.contrast("intercept").t]).all()
    assert "No test" in negative.summary().notes[0]


def test_each_target_gets_its_answer():
    model, second = regress("y + z ~ x + a", TABLE), regress("z ~ x + a", TABLE)
    assert_allclose(model.covariance()[1], second.covariance(), rtol=1e-10)
    assert model.test("a")[1].f == pytest.approx(second.test("a").f)
    assert model.contrast("2*x")[1].coef == pytest.approx(2 * second.coef_[0])
    assert_allclose(model.anova(1)[1].sum_sq, second.anova(1).sum_sq)


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("exp = 0", "no term 'exp'"),
        ("firn", "Did you mean 'firm'"),
        ("x*firm = 0", "not a sum of multiples"),
        ("x = 0, x = 1", "contradict"),
        ("x =", "something on each side"),
        ("x > 0", "it has '>'"),
        ("1 = 1", "restricts no term"),
        ("", "empty"),
        ([[1, 0]], r"shape \(1, 2\), but needs a column for each of the 3 terms"),
        ([[np.nan, 0, 1]], "NaN"),
    ],
)
def test_a_bad_hypothesis_is_named(hypothesis, message):
    with pytest.raises(ValueError, match=message):
        regress("y ~ x + firm", TABLE).test(hypothesis)


def test_tooth_growth():
    table = regress("len ~ supp*C(dose)", public_table("datasets", "ToothGrowth")).anova()
    assert (table.terms, table.df.tolist()) == (["supp", "C(dose)", "supp:C(dose)"], [1, 2, 2])
    assert_allclose(table.f, [15.571979, 91.999965, 4.106991], atol=5e-7)


@pytest.mark.parametrize("covariance", ["classical", "HC3", "cluster", "HAC"])
@pytest.mark.parametrize("kind", [1, 2, 3])
@pytest.mark.parametrize("formula", ["A*B", "A*B*x", "A + A:B", "A*B + A*C(k, Sum) + z"])
def test_anova_agrees_with_statsmodels_under_any_coding(formula, kind, covariance):
    coded = "y ~ " + formula.replace("A", "C(a, Sum)").replace("B", "C(b, Sum)")
    tables = []
    for a, b in (("a", "b"), ("C(a, ref='r')", "C(b, ref='v')")):
        text = "y ~ " + formula.replace("A", a).replace("B", b).replace(", Sum", "")
        ours, theirs = both(text, covariance, coded)
        tables.append(ours.anova(kind))
    assert_allclose(tables[0].f, tables[1].f, rtol=1e-8)
    if kind == 1:
        # Each step is the difference of two residual sums of squares.
        terms = tables[0].terms
        fits = [
            smf.wls(f"y ~ {'+'.join(['1', *terms[:k]])}", TABLE, weights=TABLE.w).fit()
            for k in range(len(terms) + 1)
        ]
        assert_allclose(tables[0].sum_sq, -np.diff([fit.ssr for fit in fits]), rtol=1e-8)
        assert tables[0].f @ tables[0].df == pytest.approx(theirs.fvalue * theirs.df_model, 1e-7)
    else:
        expected = sm.stats.anova_lm(theirs, typ=kind).drop(
            ["Intercept", "Residual"], errors="ignore"
        )
        assert_allclose(np.sort(tables[0].f), np.sort(expected["F"]), rtol=1e-6)


def test_type_3():
    table = pd.DataFrame({"y": Y, "a": list("ppppqqqq"), "b": list("uuuvuvvv")})
    for formula in ("y ~ a*b", "y ~ C(a, ref='q')*C(b, ref='v')"):
        assert regress(formula, table).anova(3).sum_sq[0] == pytest.approx(18.375)


@pytest.mark.filterwarnings("ignore::plumbfit.RankWarning")
def test_nested_labels():
    table = pd.DataFrame({"y": Y, "a": list("ppppqqqq"), "b": list("ssttuuvv")})
    for formula, kind in (("y ~ a + b", 1), ("y ~ a/b", 1), ("y ~ a/b", 2)):
        found = regress(formula, table).anova(kind)
        assert_allclose([found.sum_sq, found.df], [[21.125, 9.25], [1, 2]])
    for model in (regress("y ~ a + b", table), LinearRegression().fit(table[["a", "b"]], Y)):
        found = model.anova(2)
        assert_allclose([found.sum_sq, found.df], [[0, 9.25], [0, 2]])
        assert "No test of a: the other terms span" in found.notes[0]


@pytest.mark.filterwarnings("ignore::plumbfit.RankWarning")
@pytest.mark.parametrize("rows", [120, 30_000])
def test_anova_with_an_empty_cell(rows):
    table = survey(rows).query("a != 'p' or b != 'u'")

    def left(terms):
        return regress(f"y ~ x + {terms}", table).anova().residual_sum_sq

    model = regress("y ~ x + a*b", table)
    steps = [left("b") - left("a + b"), left("a") - left("a + b"), left("a + b") - left("a*b")]
    assert_allclose(model.anova(2).sum_sq[1:], steps, rtol=1e-7)
    assert model.anova(2).df.tolist() == [1, 2, 1, 1]
    assert np.isnan(model.anova(3).f).tolist() == [False, True, True, False]
    assert "cell that is empty" in str(model.anova(3))
