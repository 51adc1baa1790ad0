"""Descent, bases, validation, inference, streams, groups and windows."""

import tempfile
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import statsmodels.api as sm
from generated import columns, errors, known, noise
from harness import OURS, Race, case
from reference import Reference
from sklearn import linear_model
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_score

import plumbfit
from plumbfit import GaussianBasis, GradientDescentRegressor, LinearRegression

NUMPY, SKLEARN, STATSMODELS = ["NumPy"], ["scikit-learn"], ["statsmodels"]


def descent(X, y, rate, tol, steps, start):
    def loop():
        coef, intercept = np.array(start[:-1], float), start[-1]
        for _ in range(steps):
            residuals = X @ coef + intercept - y
            slope, level = 2 * residuals @ X / len(y), 2 * residuals.mean()
            coef, intercept = coef - rate * slope, intercept - rate * level
            if max(np.abs(slope).max(), abs(level)) < tol:
                break
        return coef

    model = GradientDescentRegressor(rate, tol, steps)
    return Race({OURS: lambda: model.fit(X, y, None, start[:-1], start[-1]).coef_, "NumPy": loop})


heights = plumbfit.datasets.make_heights()
case(
    "descent, 19,624 steps",
    1000,
    NUMPY,
    descent,
    heights.age[:, None],
    heights.height,
    0.001,
    0.1,
    10**5,
    [10, 165],
)
case(
    "descent, 1,000 steps on 100,000×10",
    100,
    NUMPY,
    # A fixed rate diverges on offset columns, so these are independent and near zero.
    lambda: descent(*known(100_000, 10, condition=1)[:2], 0.01, 0, 1000, [0] * 11),
)


def default_descent():
    X, y, _ = known(20_000, 30)
    return Race(
        {
            OURS: lambda: GradientDescentRegressor().fit(X, y).coef_,
            "scikit-learn": lambda: linear_model.LinearRegression().fit(X, y).coef_,
        }
    )


case("descent, default, 20,000×30", 1, SKLEARN, default_descent)


def basis(rows, features, size):
    X = noise(rows, features)
    model = GaussianBasis(size).fit(X)
    centers, widths = model.centers_, model.widths_[:, None]
    return Race(
        {
            OURS: lambda: model.transform(X),
            "NumPy": lambda: np.exp(-((X[..., None] - centers) ** 2) / (2 * widths**2)),
        }
    )


case("basis 1,000,000×1, 10 centres", 3, NUMPY, basis, 1_000_000, 1, 10)
case("basis 20,000×15, 7 centres", 3, NUMPY, basis, 20_000, 15, 7)
case("basis 16×1, 4 centres", 1, NUMPY, basis, 16, 1, 4)


def refit_mse(X, y, cv):
    return -cross_val_score(
        linear_model.LinearRegression(), X, y, cv=cv, scoring="neg_mean_squared_error"
    )


def validation(rows, features, cv):
    X, y, _ = known(rows, features)
    return Race(
        {
            OURS: lambda: plumbfit.cross_validate(X, y, cv).mse,
            "scikit-learn": lambda: refit_mse(X, y, cv),
        }
    )


case("10-fold 100,000×20", 50, SKLEARN, validation, 100_000, 20, 10)
case(
    "shuffled 5-fold 20,000×150",
    1,
    SKLEARN,
    validation,
    20_000,
    150,
    KFold(5, shuffle=True, random_state=0),
)
case("leave-one-out 200×5", 1, SKLEARN, validation, 200, 5, LeaveOneOut())


def selection():
    x = noise(5000, 1)
    y = np.sin(x[:, 0]) + noise(5000)

    def by_refit():
        return [
            refit_mse(GaussianBasis(size).fit_transform(x), y, 5).mean() for size in range(2, 10)
        ]

    return Race(
        {OURS: lambda: plumbfit.select_basis(x, y, cv=5).validation_mse, "scikit-learn": by_refit}
    )


case("select_basis 5,000 rows", 1, SKLEARN, selection)


def inference(what, rows=100_000, features=20):
    X, y, _ = known(rows, features)
    y, design, clusters = y + 30 * noise(rows), sm.add_constant(X), np.arange(rows) % 97
    ours, theirs = LinearRegression().fit(X, y), sm.OLS(y, design).fit()

    def summarized(model, stderr):
        str(model.summary())
        return stderr(model)

    def their_influence(model=theirs):
        rows = model.get_influence()
        return rows.hat_matrix_diag, rows.resid_studentized_internal, rows.cooks_distance[0]

    def our_influence(model=ours):
        rows = plumbfit.influence(model, X, y)
        return rows.leverage, rows.studentized, rows.cooks_distance

    calls = {
        "summary": (
            lambda: summarized(LinearRegression().fit(X, y), lambda model: model.stderr_),
            lambda: summarized(sm.OLS(y, design).fit(), lambda model: model.bse[1:]),
        ),
        "HC3": (
            lambda: LinearRegression(cov_type="HC3").fit(X, y).stderr_,
            lambda: sm.OLS(y, design).fit(cov_type="HC3").bse[1:],
        ),
        "clusters": (
            lambda: LinearRegression(cov_type="cluster").fit(X, y, clusters=clusters).stderr_,
            lambda: (
                sm.OLS(y, design).fit(cov_type="cluster", cov_kwds={"groups": clusters}).bse[1:]
            ),
        ),
        "influence": (our_influence, their_influence),
        "fit and influence": (
            lambda: our_influence(LinearRegression().fit(X, y)),
            lambda: their_influence(sm.OLS(y, design).fit()),
        ),
        "intervals": (
            lambda: ours.predict_interval(X),
            lambda: theirs.get_prediction(design).conf_int(obs=True),
        ),
    }
    return Race(dict(zip((OURS, "statsmodels"), calls[what], strict=True)))


for what, target in {
    "summary": 20,
    "HC3": 15,
    "clusters": 1,
    "influence": 20,
    "fit and influence": 20,
    "intervals": 5,
}.items():
    case(f"{what} 100,000×20", target, STATSMODELS, inference, what)
    case(f"{what} 200×3", 1, STATSMODELS, inference, what, 200, 3)
    case(f"{what} 5,000×400", 1, STATSMODELS, inference, what, 5000, 400)


def stream(rows, features, chunk):
    X, y, coef = known(rows, features)

    def chunks():
        model = LinearRegression()
        for start in range(0, rows, chunk):
            model.partial_fit(X[start : start + chunk], y[start : start + chunk])
        return model.coef_

    # SGD diverges on offset columns, so it gets them standardised, outside the timing.
    spreads = X.std(axis=0)
    scaled = (X - X.mean(axis=0)) / spreads

    def one_epoch():
        model = linear_model.SGDRegressor(random_state=0)
        for start in range(0, rows, chunk):
            model.partial_fit(scaled[start : start + chunk], y[start : start + chunk])
        return model.coef_ / spreads

    return Race({OURS: chunks, "SGDRegressor": one_epoch}, coef)


case("partial_fit 500,000×20 in 50 chunks", 1, ["SGDRegressor"], stream, 500_000, 20, 10_000)
case("partial_fit 500×5, row by row", 1, ["SGDRegressor"], stream, 500, 5, 1)


def round_trip():
    X, y, _ = known(1000, 20)
    ours, theirs, folder = (
        LinearRegression().fit(X, y),
        sm.OLS(y, sm.add_constant(X)).fit(),
        tempfile.TemporaryDirectory(),
    )

    def path():
        return Path(folder.name, "model")

    calls = {
        OURS: lambda: plumbfit.save(ours, path()) or plumbfit.load(path()).coef_,
        "statsmodels": lambda: joblib.dump(theirs, path()) and joblib.load(path()).params[1:],
    }
    return Race(calls)


case("save and load, 20 features", 1, STATSMODELS, round_trip)


def on_dask():
    import dask.array as da
    from dask_ml import linear_model as dask_models

    X, y, coef = known(1_000_000, 20)
    X, y = da.from_array(X, (100_000, 20)).persist(), da.from_array(y, 100_000).persist()
    unpenalised = dask_models.LinearRegression(solver="newton", penalty=None)
    return Race(
        {
            OURS: lambda: plumbfit.distributed.fit(LinearRegression(), X, y).coef_,
            "dask-ml": lambda: unpenalised.fit(X, y).coef_,
        },
        coef,
    )


case("Dask 1,000,000×20 in 10 blocks", 5, ["dask-ml"], on_dask)


def many(rows, features, groups=None, window=None, half_life=None, text=False):
    """The answers compared are those of the last group, or of the last row's window."""
    X = columns(rows, features)
    y = X.sum(axis=1) + errors(rows)
    frame, names = pl.DataFrame(X), [f"column_{j}" for j in range(features)]
    is_rolling = bool(window or half_life)
    codes = np.random.default_rng(0).integers(groups or 1, size=rows)
    labels = pl.Series("g", np.arange(rows) % (groups or 1) if is_rolling else codes)
    frame = frame.with_columns(labels.cast(pl.String) if text else labels, y=y)
    last_label = frame["g"][-1] if is_rolling else frame["g"].max()
    last_rows = np.flatnonzero(frame["g"] == last_label)[-(window or rows) :]
    if half_life:
        weights = 0.5 ** (np.arange(100 * half_life)[::-1] / half_life)
        recent = X[-len(weights) :], y[-len(weights) :]
        exact = plumbfit.LinearRegression().fit(*recent, weights).coef_
    else:
        exact = Reference(X[last_rows], y[last_rows]).coef

    def ours():
        if not is_rolling:
            return plumbfit.fit_groups(frame[names], frame["y"], frame["g"]).coef[-1]
        options = {"groups": frame["g"] if groups else None, "half_life": half_life}
        return plumbfit.fit_rolling(frame[names], frame["y"], window, **options).coef[-1]

    def last(expression):
        if is_rolling:
            result = frame.select((expression.over("g") if groups else expression).alias("c"))
        else:
            result = frame.group_by("g").agg(expression.alias("c")).sort("g")
        value = result["c"][-1]
        return list(value.get("coeffs", value.values()) if isinstance(value, dict) else value)[
            :features
        ]

    def by_polars_ds():
        import polars_ds

        # By default `lin_reg` takes these offset columns for singular, and returns null.
        options = {"target": "y", "add_bias": True}
        return last(
            polars_ds.rolling_lin_reg(*names, window_size=window, **options)
            if is_rolling
            else polars_ds.lin_reg(*names, singular_x_tol=0.0, **options)
        )

    def by_polars_ols():
        import polars_ols  # noqa: F401

        models, options = pl.col("y").least_squares, {"add_intercept": True, "mode": "coefficients"}
        inputs = [pl.col(name) for name in names]
        if half_life:
            return last(models.rls(*inputs, half_life=half_life, **options))
        return last(
            models.rolling_ols(*inputs, window_size=window, **options)
            if is_rolling
            else models.ols(*inputs, **options)
        )

    return Race({OURS: ours, "polars-ds": by_polars_ds, "polars-ols": by_polars_ols}, exact)


POLARS = ["polars-ds", "polars-ols"]
case("5,000 groups, 400,000×4", 2, POLARS, many, 400_000, 4, groups=5000)
case("5,000 text groups, 400,000×4", 2, POLARS, many, 400_000, 4, groups=5000, text=True)
case("7 groups, 400,000×15", 2, POLARS, many, 400_000, 15, groups=7)
case("window of 200, 400,000×4", 2, POLARS, many, 400_000, 4, window=200)
case("window of 12, 100,000×2", 1, POLARS, many, 100_000, 2, window=12)
case("window of 500, 30,000×25", 1.5, POLARS, many, 30_000, 25, window=500)
case("window of 60 in 500 groups, 630,000×3", 3, POLARS, many, 630_000, 3, groups=500, window=60)
case("half-life of 50, 400,000×4", 2, ["polars-ols"], many, 400_000, 4, half_life=50)
