"""`diagnose`, the pictures of an analysis, and tables for papers."""

import zipfile

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from statsmodels.stats.diagnostic import het_breuschpagan
from support import public_table, survey

from plumbfit import (
    GaussianBasis,
    LinearRegression,
    RankWarning,
    Ridge,
    diagnose,
    influence,
    plot,
    regress,
)
from plumbfit.plot._smoother import smooth

TABLE = survey().rename(index="row {}".format)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_house_prices():
    table = public_table("wooldridge", "hprice1")
    X = table[["lotsize", "sqrft", "bdrms"]]
    for found in (
        diagnose(regress("price ~ lotsize + sqrft + bdrms", table), table),
        diagnose(LinearRegression().fit(X, table.price), X, table.price),
    ):
        assert found.breusch_pagan == pytest.approx(14.092386, abs=5e-7)
        assert_allclose(found.vif, [1.037211, 1.418654, 1.396663], atol=5e-7)


def test_durbin_watson_follows_time():
    table = public_table("wooldridge", "prminwge").sample(frac=1, random_state=0)
    model = regress("lprepop ~ lmincov + lusgnp + lprgnp + t", table, time="year")
    assert diagnose(model, table).durbin_watson == pytest.approx(1.013709, abs=5e-7)


def test_weights_gaps_and_several_targets():
    table = TABLE.assign(x=TABLE.x.where(TABLE.firm != 3))
    found, kept = diagnose(regress("z + y ~ x + k", table, weights="w"), table), table.dropna()
    design = sm.add_constant(kept[["x", "k"]])
    theirs = sm.WLS(kept.y, design, kept.w).fit()
    assert_allclose(found.residuals[:, 1], theirs.resid.reindex(table.index), rtol=1e-9)
    assert_allclose(found.fitted[:, 1], theirs.fittedvalues.reindex(table.index), rtol=1e-9)
    expected = het_breuschpagan(theirs.wresid, design)[:2]
    assert_allclose([found.breusch_pagan[1], found.breusch_pagan_p[1]], expected, rtol=1e-9)
    assert found.durbin_watson[1] == pytest.approx(sm.stats.durbin_watson(theirs.wresid))
    assert found.to_frame().shape == (120, 4)


def test_residuals_keep_their_digits_beside_an_offset():
    table = TABLE.assign(y=(100 * TABLE.y).astype(np.int64))
    far = table.assign(y=table.y + 2**60)
    plain, moved = (diagnose(regress("y ~ x", own), own) for own in (table, far))
    assert_allclose(moved.residuals, plain.residuals, atol=1e-9)


def test_dependent_terms_and_perfect_fits():
    with pytest.warns(RankWarning):
        found = diagnose(regress("I(2*k) ~ k + firm + I(k + firm)", TABLE), TABLE)
    assert np.isnan([found.vif[2], found.breusch_pagan, found.durbin_watson]).all()
    assert found.vif[0] == pytest.approx(1 / (1 - TABLE.k.corr(TABLE.firm) ** 2))


def test_other_rows_and_models_are_refused():
    with pytest.raises(ValueError, match="needs the 120 rows"):
        diagnose(regress("y ~ x", TABLE), survey(seed=1))
    with pytest.raises(TypeError, match="not Ridge"):
        diagnose(Ridge().fit(TABLE[["x"]], TABLE.y), TABLE[["x"]], TABLE.y)


def test_the_smoother_is_lowess():
    x = np.random.default_rng(0).uniform(0, 5, 60)
    y = np.sin(x) + np.cos(40 * x) / 5 + 30 * (np.arange(60) == 7)
    expected = sm.nonparametric.lowess(y, x)
    assert_allclose(np.transpose(smooth(x, y)), expected, atol=0.01)


def test_the_four_panels_name_the_worst_rows():
    table = TABLE.rename(index={"row 5": "$x_$"})
    table.loc["$x_$", ["x", "y"]] = 20, 0
    model = regress("y ~ x + a", table)
    panels, rows = plot.diagnostics(model, table).ravel(), influence(model, table)
    for panel in panels:
        assert "$x_$" in [text.get_text() for text in panel.texts]
    assert_allclose(panels[3].collections[0].get_offsets(), np.c_[rows.leverage, rows.studentized])
    assert [panel.lines[0].get_label() for panel in panels[[0, 2, 3]]] == ["smoother"] * 3
    panels[0].figure.canvas.draw()


def test_added_variable_points_are_two_sets_of_residuals():
    ax = plot.added_variable(regress("y ~ x + z + a", TABLE, weights="w"), TABLE, "z")
    expected = diagnose(regress("z + y ~ x + a", TABLE, weights="w"), TABLE).residuals
    assert_allclose(ax.collections[0].get_offsets(), expected, atol=1e-10)


def test_coefficients_are_drawn_with_their_intervals():
    model = regress("y ~ x + a", TABLE)
    ax, summary = (
        plot.coefficients({"$a$": model, "b": regress("y ~ z", TABLE)}, level=0.9),
        model.summary(0.9),
    )
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x", "a[q]", "a[r]", "z"]
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert_allclose(ends, np.c_[summary.lower, summary.upper][1:])
    ax.figure.canvas.draw()


def band_of(ax):
    heights = ax.collections[-1].get_paths()[0].vertices[:, 1]
    return [heights.min(), heights.max()]


def test_a_fit_has_a_confidence_band():
    x, grid = TABLE[["x"]].to_numpy(), np.linspace(TABLE.x.min(), TABLE.x.max(), 400)
    model = regress("y ~ gaussian(x, 3)", TABLE)
    limits = model.predict_interval({"x": grid}, kind="confidence")
    pipeline = make_pipeline(GaussianBasis(3), LinearRegression()).fit(x, TABLE.y)
    for ax in (plot.fit(model, pl.from_pandas(TABLE)), plot.fit(pipeline, x, TABLE.y)):
        assert_allclose(band_of(ax), [limits.min(), limits.max()], rtol=1e-9)
    assert len(plot.fit(model, TABLE, level=None).collections) == 1
    assert len(plot.fit(Ridge().fit(x, TABLE.y), x, TABLE.y).collections) == 1


def test_a_formula_is_drawn_along_one_column_by_level():
    model = regress("log(y) ~ x*a + z", TABLE)
    with pytest.raises(ValueError, match="name a column of numbers to draw along: one of 'x', 'z'"):
        plot.fit(model, TABLE)
    ax = plot.fit(model, TABLE, "x")
    assert [line.get_label() for line in ax.lines] == ["a = p", "a = q", "a = r"]
    xs, heights = ax.lines[1].get_data()
    assert_allclose(heights, model.predict({"x": xs, "a": "q", "z": TABLE.z.median()}))
    assert plot.plane(regress("y ~ x*z", TABLE), TABLE).get_ylabel() == "z"
    assert plot.residuals(model, TABLE).get_xlabel() == "predicted log(y)"


def test_maketables_writes_latex_html_and_word(tmp_path):
    ETable = pytest.importorskip("maketables").ETable
    table = TABLE.assign(**{"<b>z": TABLE.z})
    first = regress("y ~ x + `<b>z`", table, clusters="firm")
    second = LinearRegression(cov_type="HC1").fit(table[["x", "a"]], table.y)
    paper = ETable([first, second], model_stats=["N", "r2", "se_type"])
    paper.save(type="docx", file_name=str(tmp_path / "table.docx"), show=False)
    word = zipfile.ZipFile(tmp_path / "table.docx").read("word/document.xml").decode()
    html = paper.make(type="gt").as_raw_html()
    for text in (paper.make(type="tex"), html, word):
        for expected in (f"{first.coef_[0]:.3f}", f"({second.stderr_[1]:.3f})", "by: firm", "HC1"):
            assert expected in text
    assert "<b>z" not in html
