"""Fitting and predicting, through every kind of input."""

import functools
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from generated import GRID, columns, errors, known, noise, paired_weights
from harness import OURS, Race, case, installed
from rivals import FAST, fitter
from scipy import sparse
from sklearn import linear_model, metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import plumbfit
from plumbfit import LinearRegression

SKLEARN = ["scikit-learn"]


def named(X):
    return {f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(X.T)}


FORMS = {
    "C order": lambda X: X,
    "Fortran order": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "float32": lambda X: X.astype(np.float32),
    "int64": lambda X: (GRID * X).astype(np.int64),
    "int16": lambda X: (GRID * X).astype(np.int16),
    "pandas": lambda X: pd.DataFrame(named(X)),
    "pandas, mixed dtypes": lambda X: pd.DataFrame(named(X)).astype({"x0": np.float32}),
    "Polars": lambda X: pl.DataFrame(named(X)),
    "Arrow": lambda X: pa.Table.from_batches(pa.table(named(X)).to_batches(65_536)),
}


def fit(rows, features, form="C order", weighted=False, dependent=False, **options):
    X, y, coef = known(rows, features, **options)
    if dependent:
        X, coef = np.c_[X, X[:, -1]], np.r_[coef[:-1], coef[-1] / 2, coef[-1] / 2]
    X, w = FORMS[form](X), paired_weights(rows) if weighted else None
    calls = {
        OURS: lambda: LinearRegression().fit(X, y, w).coef_,
        "scikit-learn": lambda: linear_model.LinearRegression().fit(X, y, w).coef_,
    }
    return Race(calls, coef / GRID if form.startswith("int") else coef)


def independent(rows, features):
    """The easiest columns there are, as a bound on what the suite's tables can reach."""
    X, y, coef = known(rows, features, condition=1)
    calls = {who: functools.partial(fitter(who), X, y) for who in installed(FAST)}
    return Race({OURS: lambda: LinearRegression().fit(X, y).coef_, **calls}, coef)


for rows, features, target in [
    (100, 4, 2),
    (10_000, 20, 2),
    (1_000_000, 10, 2),
    (200_000, 100, 2),
    (20_000, 1000, 1.3),
]:
    case(f"fit {rows:,}×{features:,}, independent", target, FAST, independent, rows, features)

for form in FORMS:
    case(f"fit 300,000×20, {form}", 10, SKLEARN, fit, 300_000, 20, form)
case("fit 300,000×20, weights", 10, SKLEARN, fit, 300_000, 20, weighted=True)
case("fit 300,000×20, 5 targets", 1, SKLEARN, fit, 300_000, 20, targets=5)
case("fit 300,000×20, κ = 1e4", 5, SKLEARN, fit, 300_000, 20, condition=1e4)
case("fit 300,000×20, κ = 1e8", 1, SKLEARN, fit, 300_000, 20, condition=1e8)
case("fit 300,000×21, dependent", 1, SKLEARN, fit, 300_000, 20, dependent=True)
for rows, features in [
    (1_000_000, 1),
    (500_000, 3),
    (3000, 7),
    (50_000, 37),
    (900, 131),
    (20_000, 257),
    (6000, 2000),
]:
    case(f"fit {rows:,}×{features:,}", 1, SKLEARN, fit, rows, features)
case("fit 10,000×501, κ = 1e4", 1, SKLEARN, fit, 10_000, 501, condition=1e4)
case("fit 6,000×2,000, κ = 1e4", 1, SKLEARN, fit, 6000, 2000, condition=1e4)
case("fit 5,000×10, 500 targets", 1, SKLEARN, fit, 5000, 10, targets=500)
for form in ("pandas", "Polars", "Arrow"):
    case(f"fit 100×4, {form}", 1, SKLEARN, fit, 100, 4, form)
    case(f"fit 3,000×300, {form}", 1, SKLEARN, fit, 3000, 300, form)


def estimator(name, rows, features, *arguments, density=None, **options):
    if density is None:
        X = columns(rows, features)
    else:
        random = np.random.default_rng(0)
        X = sparse.random_array((rows, features), density=density, random_state=random).tocsr()
    y = X @ noise(features) + errors(rows)
    calls = {
        OURS: lambda: getattr(plumbfit, name)(*arguments, **options).fit(X, y).coef_,
        "scikit-learn": lambda: getattr(linear_model, name)(*arguments, **options).fit(X, y).coef_,
    }
    return Race(calls)


ALPHAS = np.logspace(-2, 4, 20)
case("RidgeCV 40,000×60, 20 alphas", 4, SKLEARN, estimator, "RidgeCV", 40_000, 60, ALPHAS)
case("RidgeCV 3,000×700, 20 alphas", 1, SKLEARN, estimator, "RidgeCV", 3000, 700, ALPHAS)
case("RidgeCV 300×5,000, 20 alphas", 1, SKLEARN, estimator, "RidgeCV", 300, 5000, ALPHAS)
case("RidgeCV 5,000×30, 5-fold", 1, SKLEARN, estimator, "RidgeCV", 5000, 30, ALPHAS, cv=5)
case("Ridge 100×4", 1, SKLEARN, estimator, "Ridge", 100, 4)
case("Ridge 50,000×90", 1, SKLEARN, estimator, "Ridge", 50_000, 90)
case("Ridge 200×50,000", 1, SKLEARN, estimator, "Ridge", 200, 50_000)
case("fit 200×50,000", 1, SKLEARN, estimator, "LinearRegression", 200, 50_000)
case("fit 50×200", 1, SKLEARN, estimator, "LinearRegression", 50, 200)
case(
    "fit 50,000×30, positive", 1, SKLEARN, estimator, "LinearRegression", 50_000, 30, positive=True
)
case("fit 2,000×400, positive", 1, SKLEARN, estimator, "LinearRegression", 2000, 400, positive=True)
case(
    "fit sparse 200,000×300, 1%",
    1,
    SKLEARN,
    estimator,
    "LinearRegression",
    200_000,
    300,
    density=0.01,
)


def messy(rows):
    X, y, _ = known(rows, 6)
    frame = pd.DataFrame(named(X)).mask(noise(rows, 6) > 2)
    frame["town"] = np.random.default_rng(0).choice([f"town {k}" for k in range(12)], rows)
    coder = make_column_transformer(
        (SimpleImputer(), list(named(X))),
        (OneHotEncoder(drop="first", sparse_output=False), ["town"]),
    )
    pipeline = make_pipeline(coder, linear_model.LinearRegression())
    return Race(
        {
            OURS: lambda: LinearRegression(missing="mean").fit(frame, y).coef_,
            "scikit-learn": lambda: pipeline.fit(frame, y)[-1].coef_,
        }
    )


case("fit 200,000 rows with gaps and text", 1, SKLEARN, messy, 200_000)


def predict(rows, features, form="C order", targets=None):
    convert = sparse.csr_array if form == "sparse" else FORMS[form]
    X, y, _ = known(2 * features + 200, features, targets)
    ours, theirs = (
        LinearRegression().fit(convert(X), y),
        linear_model.LinearRegression().fit(convert(X), y),
    )
    theirs.coef_, theirs.intercept_ = ours.coef_, ours.intercept_
    new = convert(columns(rows, features) * (noise(rows, features) > 2 if form == "sparse" else 1))
    return Race({OURS: lambda: ours.predict(new), "scikit-learn": lambda: theirs.predict(new)})


case("predict 1×20", 20, SKLEARN, predict, 1, 20)
case("predict 1,000,000×20", 1.5, SKLEARN, predict, 1_000_000, 20)
for form in ("Fortran order", "float32", "pandas", "Polars"):
    case(f"predict 1,000,000×7, {form}", 1.5, SKLEARN, predict, 1_000_000, 7, form)
for form in ("pandas", "pandas, mixed dtypes", "Polars", "Arrow"):
    case(f"predict 1×20, {form}", 1, SKLEARN, predict, 1, 20, form)
for rows, features, form in [
    (1, 2000, "C order"),
    (1000, 33, "C order"),
    (5000, 2000, "C order"),
    (5000, 2000, "Fortran order"),
    (2000, 500, "Polars"),
    (100_000, 300, "sparse"),
]:
    case(f"predict {rows:,}×{features:,}, {form}", 1, SKLEARN, predict, rows, features, form)
case("predict 50,000×50, 40 targets", 1, SKLEARN, predict, 50_000, 50, targets=40)


def metric(name, rows):
    truth, predicted = noise(2, rows)
    ours, theirs = getattr(plumbfit.metrics, name), getattr(metrics, name)
    return Race(
        {OURS: lambda: ours(truth, predicted), "scikit-learn": lambda: theirs(truth, predicted)}
    )


for name in plumbfit.metrics.__all__:
    case(f"{name} 300,000", 4, SKLEARN, metric, name, 300_000)
case("r2_score 20", 1, SKLEARN, metric, "r2_score", 20)


def start_up():
    def run(code):
        return lambda: subprocess.run([sys.executable, "-c", code], check=True).returncode

    return Race(
        {
            OURS: run("import plumbfit; plumbfit.solve([[2, 1], [1, 3]], [5, 10])"),
            "NumPy": run("import numpy"),
        }
    )


case("import and solve, beside import numpy", 0.77, ["NumPy"], start_up)


def scaling(rows, features):
    X, y, coef = known(10 * rows, features)
    tenths = [
        (np.r_[a, b], np.r_[c, d])
        for a, b, c, d in zip(
            *np.split(np.array(np.split(X, 20)), 2),
            *np.split(np.array(np.split(y, 20)), 2),
            strict=True,
        )
    ]
    calls = {
        OURS: lambda: LinearRegression().fit(X, y).coef_,
        "ten tenths": lambda: [LinearRegression().fit(*tenth).coef_ for tenth in tenths][0],  # noqa: RUF015
    }
    return Race(calls, coef)


case("fit 3,000,000×20, beside its tenths", 0.91, ["ten tenths"], scaling, 300_000, 20)
