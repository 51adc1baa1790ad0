"""Two-stage least squares, against exact arithmetic and the textbook's formulas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from dummy_oracle import Exact, without_singletons
from flint import fmpq
from numpy.testing import assert_allclose, assert_array_equal
from support import chosen_seeds, public_table

from plumbfit import RankWarning, diagnose, load, regress, save

KINDS = ["classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"]


def market(rows=200, seed=0, strength=1.0):
    """Generated: p and q share the noise of y, and three instruments move them."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 4)).cumsum(axis=1), columns=["x", "a", "b", "c"])
    noise = random.normal(size=rows) * (1 + abs(table.a))
    table["p"] = strength * (table.a + table.c) + table.x + noise + random.normal(size=rows)
    table["q"] = strength * table.b - noise / 2 + random.normal(size=rows)
    table["g"], table["h"] = random.integers(8, size=rows), random.integers(3, size=rows)
    table["w"] = random.uniform(0.5, 2, rows)
    return table.assign(y=1 + table.x - 2 * table.p + table.q + table.g + noise)


@pytest.mark.parametrize("seed", chosen_seeds(42))
def test_ten_digits_and_errors_to_eight(seed):
    random, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    table = market(40, seed, random.choice([1, 1e-2]))
    table[["x", "a", "p"]] += random.choice([0, 0, 2000, 1e9], 3)
    table["c"] = table.b + random.choice([1, 1e-5]) * table.c
    table[["p", "b"]] *= 2.0 ** random.choice([0, 0, 130, -130], 2)
    names = ["g", "h"][: seed % 3]
    table = table.iloc[without_singletons([table[name].to_numpy() for name in names], 40)]
    firm = np.arange(len(table)) % 11
    options = {"cluster": {"clusters": firm}, "HAC": {"max_lag": 2}}.get(kind, {})
    formula = f"y ~ x | {' + '.join(names) or 0} | p + q ~ a + b + c"
    model = regress(formula, table, weights="w", cov_type=kind, **options)
    effects = [table[name].to_numpy() for name in names]
    X, Z = table[["x", "p", "q"]].to_numpy(), table[["x", "a", "b", "c"]].to_numpy()
    exact = Exact(X, table.y.to_numpy(), table.w.to_numpy(), effects, Z)
    assert_allclose(model.coef_ / exact.classical(), exact.coef / exact.classical(), 1e-10, 1e-10)
    if kind == "cluster":
        correction = fmpq(11, 10) * fmpq(exact.rows - 1, exact.freedom)
        expected = exact.shared((firm[:, None] == firm) * 1, correction)
    elif kind == "HAC":
        units = effects[0] if effects else np.zeros(len(table))
        time = pd.Series(units).groupby(units).cumcount().to_numpy()
        kernel = np.maximum(3 - abs(time[:, None] - time), 0) * (units[:, None] == units)
        expected = exact.shared(kernel, fmpq(exact.rows, 3 * exact.freedom))
    else:
        expected = exact.classical() if kind == "classical" else exact.robust(kind)
    assert_allclose(model.stderr_, expected, rtol=1e-8)
    total = table.w @ (table.y - np.average(table.y, weights=table.w)) ** 2
    assert model.summary().r2 == pytest.approx(1 - float(exact.squares) / total, rel=1e-8)


def test_the_return_to_schooling():
    regions = " + ".join(f"reg66{k}" for k in range(2, 10))
    formula = f"lwage ~ exper + expersq + black + smsa + south + smsa66 + {regions} | educ ~ nearc4"
    model = regress(formula, public_table("wooldridge", "card"))
    row = model.summary()["educ"]
    assert_allclose([row.coef, row.stderr], [0.13150384, 0.05496367], atol=5e-9)
    assert model.first_stage_["educ"].partial_f == pytest.approx(13.255785, abs=5e-7)
    assert model.summary().overidentification is None
    assert "weak" not in str(model.summary())


def test_the_partial_f_allows_for_a_control():
    table = {"x": [1, 4, 2, 8, 5, 7, 3, 6], "y": [3, 1, 4, 1, 5, 9, 2, 6]}
    table |= {"z": [0, 1, 0, 1, 1, 1, 0, 0], "c": [1, 3, 2, 7, 5, 6, 3, 6]}
    model = regress("y ~ c | x ~ z", table)
    assert model.coefficient("x") == pytest.approx(-1.42803, abs=5e-6)
    assert model.first_stage_["x"].partial_f == pytest.approx(4.871, abs=5e-4)
    assert "The instruments are weak for x" in str(model.summary())


@pytest.mark.parametrize("cov_type", ["classical", "HC1"])
@pytest.mark.parametrize("effects", ["", "| g"])
def test_the_tests_follow_their_definitions(cov_type, effects):
    table = market()
    model = regress(f"y ~ x {effects} | p + q ~ a + b + c", table, cov_type=cov_type)
    summary, residuals = model.summary(), diagnose(model, table).residuals
    assert_allclose(
        residuals, table.y - model.predict(table.drop(columns=["a", "b", "c"])), atol=1e-10
    )
    given = np.c_[table.x, pd.get_dummies(table.g if effects else 0 * table.g)]
    Z, X = np.c_[table[["a", "b", "c"]], given], np.c_[table[["p", "q"]], given]
    kind = {"classical": "nonrobust"}.get(cov_type, cov_type)

    first = sm.OLS(table.q.to_numpy(), Z).fit(cov_type=kind)
    stage = model.first_stage_["q"]
    assert stage.partial_f == pytest.approx(first.f_test(np.eye(Z.shape[1])[:3]).fvalue)
    assert [stage.summary["b"].stderr, stage.summary.r2] == pytest.approx(
        [first.bse[1], first.rsquared]
    )

    surprises = X[:, :2] - Z @ np.linalg.lstsq(Z, X[:, :2], rcond=None)[0]
    controlled = sm.OLS(table.y.to_numpy(), np.c_[surprises, X]).fit(cov_type=kind)
    expected = controlled.f_test(np.eye(X.shape[1] + 2)[:2])
    assert [summary.endogeneity.f, summary.endogeneity.p] == pytest.approx(
        [expected.fvalue, expected.pvalue]
    )

    if cov_type == "classical":
        expected = (200 - 8 * bool(effects)) * sm.OLS(residuals, Z).fit().rsquared
    else:
        # Hansen's J is the least value of the criterion of two-step GMM.
        root = np.linalg.cholesky(np.linalg.inv(Z.T * residuals**2 @ Z)).T @ Z.T
        [expected] = np.linalg.lstsq(root @ X, root @ table.y, rcond=None)[1]
        expected *= 1 - 8 * bool(effects) / 200
    assert summary.overidentification.statistic == pytest.approx(expected)
    assert summary.overidentification.df == 1


@pytest.mark.parametrize("effects", ["", "| g"])
def test_hansens_statistic_has_no_correction_of_its_covariance(effects):
    table, formula = market().assign(row=range(200)), f"y ~ x {effects} | p + q ~ a + b + c"
    options = [{"cov_type": "HC1"}, {"clusters": "row"}, {"cov_type": "HAC", "max_lag": 0}]
    tests = [regress(formula, table, **own).summary().overidentification for own in options]
    assert [own.statistic for own in tests[1:]] == pytest.approx([tests[0].statistic] * 2)


@pytest.mark.parametrize("cov_type", KINDS[:5])
@pytest.mark.parametrize("column", ["y", "x", "p", "a"])
def test_a_dropped_row_leaves_no_trace(column, cov_type):
    table = market()
    table.loc[7, column] = np.nan
    for formula in ("y ~ x | p ~ a + c", "y ~ x | g | p ~ a + c"):
        fits = [regress(formula, own, cov_type=cov_type) for own in (table, table.dropna())]
        assert np.isfinite(fits[0].stderr_).all()
        assert_allclose(fits[0].stderr_, fits[1].stderr_, rtol=1e-9)


def test_terms_of_any_kind_may_be_endogenous_or_instruments(tmp_path):
    table = market(400).assign(a=lambda own: own.a.where(own.index != 5))
    model = regress("y ~ x + C(h) | (p + p:C(h) ~ poly(a, 2)*C(h) + C(g) + x)", table)
    assert model.terms_ == ["x", "C(h)[1]", "C(h)[2]", "p", "p:C(h)[1]", "p:C(h)[2]"]
    assert (model.first_stage_["p"].df_num, model.summary().n_dropped) == (13, 1)
    assert np.isnan(diagnose(model, table).residuals).sum() == 1
    save(model, tmp_path / "model.json")
    again, new = load(tmp_path / "model.json"), table[["x", "h", "p"]]
    assert_array_equal(again.predict_interval(new), model.predict_interval(new))
    assert repr((again.summary(), again.first_stage_)) == repr(
        (model.summary(), model.first_stage_)
    )


def test_an_endogenous_term_that_the_effects_absorb_needs_no_instrument():
    with pytest.warns(RankWarning, match=r"omitted: 'I\(g \*\* 2\)'"):
        model = regress("y ~ x | g | I(g**2) + p ~ a", market())
    assert_allclose(model.coef_[[0, 2]], regress("y ~ x | g | p ~ a", market()).coef_)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x | p + q ~ a", "2 endogenous terms but 1 instruments"),
        ("y ~ x | p ~ x", "1 endogenous terms but 0 instruments"),
        ("y ~ x | p + q ~ a + I(a - x)", "2 endogenous terms but 1 instruments that add to"),
        ("y ~ x | g | p ~ I(g**2)", "1 endogenous terms but 0 instruments that add to"),
        ("y ~ x + p | p ~ a", "'p' is endogenous"),
        ("y ~ x | p ~ a + p", "'p' is endogenous"),
        ("y ~ x | p ~ y", "on both sides"),
        ("y + q ~ x | p ~ a", "need one target"),
        ("y ~ x | ~ a", "nothing on one side"),
    ],
)
def test_a_fault_is_named(formula, message):
    with pytest.raises(ValueError, match=message):
        regress(formula, market())


def test_an_instrument_that_explains_nothing_is_an_error():
    table = {"y": [3, 1, 4, 1], "p": [1, 1, 2, 2], "z": [0, 1, 0, 1]}
    with pytest.raises(ValueError, match="identify only 0"):
        regress("y ~ 1 | p ~ z", table)
