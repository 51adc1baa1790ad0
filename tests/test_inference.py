import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from support import regression, weights_for

from plumbfit import LinearRegression, RankWarning, influence

ROWS = 1500
CLUSTERS = np.random.default_rng(5).integers(40, size=ROWS)
COV_TYPES = ["classical", "HC0", "HC1", "HC2", "HC3", "cluster"]


def reference(X, y, weights=None, cov_type="classical", intercept=True, clusters=CLUSTERS):
    model = sm.WLS(y, sm.add_constant(X) if intercept else X, 1.0 if weights is None else weights)
    options = {"groups": clusters} if cov_type == "cluster" else None
    return model.fit(
        cov_type=cov_type.replace("classical", "nonrobust"), cov_kwds=options, use_t=True
    )


def fit(X, y, weights=None, cov_type="classical", intercept=True):
    clusters = CLUSTERS if cov_type == "cluster" else None
    return LinearRegression(intercept, cov_type=cov_type).fit(X, y, weights, clusters)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [None, weights_for(ROWS)])
@pytest.mark.parametrize("cov_type", COV_TYPES)
def test_agrees_with_statsmodels(cov_type, weights, intercept):
    X, y = regression(ROWS, 5, noise=15)
    model, theirs = (
        fit(X, y, weights, cov_type, intercept),
        reference(X, y, weights, cov_type, intercept),
    )
    ours = model.summary(0.9)
    table = [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, *theirs.conf_int(0.1).T]
    assert_allclose(
        [ours.coef, ours.stderr, ours.t, ours.p, ours.lower, ours.upper], table, rtol=1e-9
    )
    assert_allclose(
        [
            ours.r2,
            ours.adjusted_r2,
            ours.f,
            ours.f_p,
            ours.residual_sd**2,
            ours.aic,
            ours.bic,
            ours.df_residual,
        ],
        [
            theirs.rsquared,
            theirs.rsquared_adj,
            theirs.fvalue,
            theirs.f_pvalue,
            theirs.scale,
            theirs.aic,
            theirs.bic,
            theirs.df_resid,
        ],
        rtol=1e-9,
    )
    new_weights = weights_for(300, 7)
    prediction = theirs.get_prediction(theirs.model.exog[:300], weights=new_weights)
    if cov_type == "cluster":
        prediction.dist_args = (39,)
    assert_allclose(
        model.predict_interval(X[:300], 0.9, "confidence"),
        prediction.conf_int(alpha=0.1),
        rtol=1e-9,
    )
    assert_allclose(
        model.predict_interval(X[:300], sample_weight=new_weights),
        prediction.conf_int(obs=True),
        rtol=1e-9,
    )


@pytest.mark.parametrize("weights", [None, weights_for(60)])
def test_influence_agrees_with_statsmodels(weights):
    X, y = regression(60, 3)
    root = np.ones(60) if weights is None else np.sqrt(weights)
    theirs = sm.OLS(y * root, sm.add_constant(X) * root[:, None]).fit().get_influence()
    expected = [
        theirs.hat_matrix_diag,
        theirs.resid_studentized_internal,
        theirs.resid_studentized_external,
        theirs.cooks_distance[0],
    ]
    assert_allclose(influence(fit(X, y, weights), X, y, weights).to_frame().T, expected, rtol=1e-9)


def test_influence_needs_the_training_rows():
    (X, y), weights = regression(60, 3), weights_for(60)
    with pytest.raises(ValueError, match="same sample_weight"):
        influence(fit(X, y, weights), X, y)
    with pytest.raises(ValueError, match="same y"):
        influence(fit(X, y), X, y[::-1])
    with pytest.raises(ValueError, match="y contains NaN"):
        influence(fit(X, y, weights), X, np.r_[np.nan, y[1:]], weights)


def test_a_row_of_leverage_one():
    X, y = regression(60, 3)
    X = np.c_[X, np.arange(60) == 4]
    model = fit(X, y, cov_type="HC3")
    assert_allclose(
        model.stderr_[:3],
        reference(np.delete(X[:, :3], 4, 0), np.delete(y, 4), None, "HC3").bse[1:],
        rtol=1e-9,
    )
    assert model.stderr_[3] > model.summary().residual_sd
    assert np.flatnonzero(np.isnan(influence(model, X, y).cooks_distance)).tolist() == [4]


def test_zero_weights_leave_the_degrees_of_freedom():
    x, y = np.arange(10.0)[:, None], np.array([1, 3, 2, 5, 4, 9, 9, 9, 9, 9])
    summary = fit(x, y, np.arange(10) < 5).summary()
    assert (summary.df_residual, summary.n_rows, round(summary.stderr[1], 3)) == (3, 5, 0.346)
    assert summary.aic == pytest.approx(reference(x[:5], y[:5]).aic, rel=1e-12)


@pytest.mark.parametrize("cov_type", COV_TYPES)
def test_no_statistic_depends_on_units_or_offsets(cov_type):
    X, y = regression(ROWS, 4, noise=15)
    X = np.round(X * 64)
    moved = (X + np.array([2.0**40, 0, -1e9, 5])) * 2.0 ** np.array([0, 600, -600, 3])
    results = []
    for features in (X, moved):
        model = fit(features, y, None, cov_type)
        s, rows = model.summary(), influence(model, features, y)
        scalars = [s.r2, s.f, s.aic, s.residual_sd, model.condition_number_]
        results.append(
            np.r_[
                s.t[1:],
                scalars,
                model.predict_interval(features).ravel(),
                rows.leverage,
                rows.cooks_distance,
            ]
        )
    assert_allclose(*results, rtol=1e-9)


@pytest.mark.parametrize("cov_type", ["classical", "HC3", "cluster"])
def test_ill_conditioning_costs_no_digits(cov_type):
    """Adding a huge multiple of one column to the others is exact here, and keeps their errors."""
    X, y = regression(ROWS, 3, noise=15)
    X = np.round(X * 64)
    mixed = X + 2.0**28 * X[:, :1] * [0, 1, 1]
    plain, model = fit(X, y, None, cov_type), fit(mixed, y, None, cov_type)
    assert model.condition_number_ > 1e8
    assert_allclose(model.stderr_[1:], plain.stderr_[1:], rtol=1e-10)
    assert_allclose(model.predict_interval(mixed), plain.predict_interval(X), rtol=1e-10)
    assert_allclose(
        influence(model, mixed, y).leverage, influence(plain, X, y).leverage, rtol=1e-10
    )


@pytest.mark.parametrize("cov_type", ["classical", "HC1", "cluster"])
def test_each_target_is_its_own_fit(cov_type):
    X, y = regression(ROWS, 3, 2)
    both, second = fit(X, y, None, cov_type), fit(X, y[:, 1], None, cov_type)
    assert_allclose(both.stderr_[1], second.stderr_, rtol=1e-11)
    assert_allclose(both.predict_interval(X)[:, 1], second.predict_interval(X), atol=1e-12)
    assert_allclose(
        influence(both, X, y).studentized[:, 1],
        influence(second, X, y[:, 1]).studentized,
        atol=1e-12,
    )
    assert both.summary()[1].f == pytest.approx(second.summary().f, rel=1e-10)
    assert both.summary().to_frame()["target"].tolist() == ["y0"] * 4 + ["y1"] * 4


def test_labels_and_weights_follow_dropped_rows():
    (X, y), weights = regression(ROWS, 3), weights_for(ROWS)
    keep, labels = CLUSTERS != 7, np.array([f"school {k}" for k in CLUSTERS], dtype=object)
    X[~keep, 1], labels[np.argmin(keep)] = np.nan, None
    model = LinearRegression(cov_type="cluster", missing="drop").fit(X, y, weights, labels)
    theirs = reference(X[keep], y[keep], weights[keep], "cluster", clusters=CLUSTERS[keep])
    assert_allclose(
        [model.summary().stderr, model.summary().p], [theirs.bse, theirs.pvalues], rtol=1e-9
    )
    assert f"{(~keep).sum()} dropped" in str(model.summary())
    limits = model.predict_interval(X, sample_weight=1)
    assert_array_equal(np.isnan(limits).all(axis=1), ~keep)
    assert_array_equal(np.isnan(influence(model, X, y, weights).leverage), ~keep)


@pytest.mark.parametrize("cov_type", ["classical", "HC2"])
def test_dependent_columns_keep_the_other_statistics(cov_type):
    X, y = regression(ROWS, 3)
    with pytest.warns(RankWarning):
        model = fit(np.c_[X, X[:, 0]], y, None, cov_type)
    ours, theirs = model.summary(), reference(X, y, None, cov_type)
    assert_allclose(
        [*ours.stderr[[0, 2, 3]], ours.f, ours.aic],
        [*theirs.bse[[0, 2, 3]], theirs.fvalue, theirs.aic],
        rtol=1e-9,
    )
    assert np.isnan(ours.p[[1, 4]]).all()
    limits = model.predict_interval([[1e6, 2, 3, 1e6], [1, 2, 3, 1.001]])
    assert_allclose(
        limits,
        [theirs.get_prediction([1, 1e6, 2, 3]).conf_int(obs=True)[0], [np.nan] * 2],
        rtol=1e-9,
    )


def test_a_constant_column_counts_as_an_intercept():
    X, y = regression(50, 3)
    ours, theirs = fit(sm.add_constant(X), y, intercept=False).summary(), reference(X, y)
    assert_allclose(
        [ours.r2, ours.f, ours.df_model], [theirs.rsquared, theirs.fvalue, 3], rtol=1e-9
    )


def test_no_residual_freedom_gives_no_errors():
    summary = fit(np.array([[0.0], [1.0]]), np.array([1.0, 3.0])).summary()
    assert np.isnan([*summary.stderr, summary.adjusted_r2, summary.f]).all()


def test_the_summary_prints_significant_digits_and_escapes_names():
    X, y = regression(50, 2)
    frame = pd.DataFrame(X * [1e-30, 1e30], columns=["<script>alert(1)</script>", "two\nlines"])
    model = LinearRegression().fit(frame, pd.Series(y, name="<b>"))
    text, markup = str(model.summary()), model.summary()._repr_html_()
    assert all(f"{value:.6g}" in text for value in (*model.coef_, *model.stderr_))
    assert "two\\nlines" in text
    assert "&lt;script&gt;" in markup
    assert "<script>" not in markup
    assert "<b>" not in markup
    assert model.summary().to_frame("polars")["term"].to_list() == ["intercept", *frame.columns]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: LinearRegression(cov_type="cluster").fit(X, y), "go together"),
        (lambda X, y: LinearRegression().fit(X, y, clusters=y), "go together"),
        (
            lambda X, y: LinearRegression(cov_type="cluster").fit(X, y, clusters=[1, 2]),
            "20 rows, but clusters has 2",
        ),
        (
            lambda X, y: LinearRegression(cov_type="cluster").fit(X, y, clusters=[1] * 20),
            "at least 2 clusters",
        ),
        (
            lambda X, y: LinearRegression(cov_type="cluster").fit(X, y, clusters=[None] + [1] * 19),
            "missing label at row 0",
        ),
        (lambda X, y: fit(X, y).predict_interval(X, 95), "level"),
        (lambda X, y: fit(X, y).predict_interval(X, kind="mean"), "kind"),
        (lambda X, y: fit(X, y).predict_interval(X * np.nan), "NaN"),
        (
            lambda X, y: LinearRegression(positive=True).fit(X, y).predict_interval(X),
            "no covariance",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(*regression(20, 2))
