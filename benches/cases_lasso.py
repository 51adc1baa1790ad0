"""The lasso, and large sparse problems.

Every rival gets the same alphas and unstandardised columns, and keeps its other defaults. A call
gives an alpha and the coefficients at it: the last of a path, or the one that the folds chose.
"""

import functools

import numpy as np
import pandas as pd
from generated import errors, neighbours, noise
from harness import OURS, Race, case
from r_rivals import RCall, in_r
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder, scale
from tables_real import from_r

import plumbfit

WIDE = np.longdouble
RIVALS = ["scikit-learn", "adelie", *in_r("glmnet")]


def generated(rows, features):
    """Neighbours correlated 0.5, up to 20 true terms, and noise with outliers."""
    random = np.random.default_rng(0)
    X, count = neighbours(rows, features, 0.5, random), min(features // 2, 20)
    terms = random.choice(features, count, replace=False)
    return X, X[:, terms] @ random.normal(size=count) + errors(rows)


def real(name):
    """Standardised, as users do before a lasso."""
    if name == "diabetes":
        X, y = load_diabetes(return_X_y=True)
    elif name == "Ames":
        table = from_r("modeldata", "ames").drop(columns="rownames", errors="ignore")
        y = np.log(table.pop("Sale_Price").to_numpy(float))
        X = pd.get_dummies(table, drop_first=True).to_numpy(float)
    else:
        genes = from_r("ISLR", "NCI60").filter(like="data.").to_numpy(float)
        X, y = genes[:, 1:], genes[:, 0]
    return scale(X), y


def lasso_error(X, y, answer):
    """Against the solution on a support whose optimality conditions are checked here."""
    alpha, coef = answer[0], answer[1:]
    signs = np.sign(plumbfit.Lasso(alpha).fit(X, y).coef_)
    used, exact = X[:, signs != 0], np.zeros(len(signs), WIDE)
    products, wide = used.T @ used, used.astype(WIDE)
    for _ in range(3):
        residuals = y - wide @ exact[signs != 0]
        gradient = wide.T @ residuals - len(y) * alpha * signs[signs != 0]
        exact[signs != 0] += np.linalg.solve(products, gradient.astype(float))
    assert (np.sign(exact) == signs).all()
    assert np.abs(X.T @ residuals.astype(float)).max() <= len(y) * alpha * (1 + 1e-9)
    # Of two equal columns either may be used, so the fitted values are compared.
    return float(np.linalg.norm(X @ (coef - exact).astype(float)) / np.linalg.norm(y - residuals))


def lasso(work, source, *arguments):
    X, y = source(*arguments)
    X, y = X - X.mean(axis=0), y - y.mean()
    alphas = np.abs(X.T @ y).max() / len(y) * np.geomspace(1, 1e-3, 100)
    alphas = alphas[[42]] if work == "one" else alphas  # About a twentieth of the largest.

    def python(library):
        if work == "path":
            return np.r_[alphas[-1], library.lasso_path(X, y, alphas=alphas)[1][:, -1]]
        if work == "one":
            return np.r_[alphas, library.Lasso(alphas[0]).fit(X, y).coef_]
        model = library.LassoCV(alphas=alphas, cv=5).fit(X, y)
        return np.r_[model.alpha_, model.coef_]

    def celer():
        import celer

        return python(celer)

    def adelie():
        import adelie

        options = {"lmda_path": alphas, "progress_bar": False, "early_exit": False, "n_threads": 1}
        state = adelie.grpnet(np.asfortranarray(X), adelie.glm.gaussian(y), **options)
        return np.r_[state.lmdas[-1], state.betas[[-1]].toarray()[0]]

    calls = {OURS: lambda: python(plumbfit), "scikit-learn": lambda: python(linear_model)}
    calls |= {"celer": celer, "adelie": adelie}
    if in_r("glmnet"):
        setup = "library(glmnet); X <- matrix(given$X, length(given$y))"
        common = "X, given$y, lambda = given$alphas, standardize = FALSE"
        call = f"f <- glmnet({common}); k <- length(f$lambda); c(f$lambda[k], f$beta[, k])"
        if work == "folds":
            folds = "foldid = sort(rep_len(1:5, nrow(X)))"
            call = f"f <- cv.glmnet({common}, {folds}); k <- f$index[1]"
            call += "; c(f$lambda[k], f$glmnet.fit$beta[, k])"
        calls["glmnet"] = RCall({"X": X, "y": y, "alphas": alphas}, setup, call)
    return Race(calls, error=functools.partial(lasso_error, X, y), promise=1e-10)


WORK = {
    "path": ("lasso path", RIVALS),
    "one": ("Lasso", ["celer", *RIVALS]),
    "folds": ("LassoCV 5-fold", ["scikit-learn", *in_r("glmnet")]),
}
for work, rows, features, target in [
    ("path", 442, 10, 5),
    ("path", 100_000, 100, 1.5),
    ("path", 10_000, 1000, 1.3),
    ("path", 200, 10_000, 2),
    ("one", 10_000, 1000, 2),
    ("one", 200, 10_000, 2),
    ("folds", 100_000, 100, 10),
    ("folds", 10_000, 1000, 3),
    ("folds", 200, 10_000, 2),
]:
    name, rivals = WORK[work]
    case(f"{name} {rows:,}×{features:,}", target, rivals, lasso, work, generated, rows, features)
for table, shape in {"diabetes": "442×10", "Ames": "2,930×272", "NCI60": "64×6,829"}.items():
    for work in ("path", "folds"):
        name, rivals = WORK[work]
        case(f"{name} {table} {shape}", 2, rivals, lasso, work, real, table)


def tweets(rows):
    """Words and pairs of them, and the logarithm of the retweets."""
    table = from_r("dslabs", "trump_tweets")[:rows]
    words = TfidfVectorizer(ngram_range=(1, 2), max_features=60_000).fit_transform(table["text"])
    return sparse.csr_array(words), np.log1p(table["retweet_count"].to_numpy(float))


def documents(rows):
    """Generated TF-IDF of 100 words each, drawn by Zipf's law from 60,000."""
    random, odds = np.random.default_rng(0), 1 / np.arange(5, 60_005)
    words = random.choice(60_000, 100 * rows, p=odds / odds.sum())
    counts = sparse.csr_array((np.ones(len(words)), (np.arange(rows).repeat(100), words)))
    X = counts * (1 + np.log((1 + rows) / (1 + (counts > 0).sum(axis=0))))
    X = sparse.csr_array(X / np.sqrt(X.power(2).sum(axis=1))[:, None])
    return X, X @ noise(X.shape[1]) + errors(rows) / 2


def scattered(rows):
    X = sparse.random_array((rows, 3000), density=0.002, random_state=np.random.default_rng(0))
    return X.tocsr(), X @ noise(3000) + errors(rows)


def flights(rows):
    table = from_r("nycflights13", "flights").dropna(subset=["arr_delay", "tailnum"])[:rows]
    levels = OneHotEncoder(drop="first").fit_transform(table[["tailnum", "dest", "month", "hour"]])
    X = sparse.hstack([sparse.csr_array(table[["dep_delay"]].to_numpy(float)), levels], "csr")
    return sparse.csr_array(X), table["arr_delay"].to_numpy(float)


def sparse_error(X, y, alpha, coef):
    """Of the standardised coefficients: the correction that residuals in long double call for."""
    wide, means = X.astype(WIDE), X.mean(axis=0)
    residuals = y - wide @ coef.astype(WIDE)
    gradient = (wide.T @ (residuals - residuals.mean()) - alpha * coef).astype(float)
    squares = X.power(2).sum(axis=0) - len(y) * means**2

    def times(values):
        return X.T @ (X @ values - means @ values) + alpha * values

    matrix = sparse.linalg.LinearOperator((len(coef),) * 2, times, dtype=float)
    options = {"rtol": 1e-6, "M": sparse.diags_array(1 / (squares + alpha))}
    change, failure = sparse.linalg.cg(matrix, gradient, **options)
    assert not failure
    return float(np.sqrt(change**2 @ squares / (coef**2 @ squares)))


def large_sparse(source, rows, alpha, tolerance):
    X, y = source(rows)
    name, arguments = ("Ridge", [alpha]) if alpha else ("LinearRegression", [])
    options = {} if tolerance is None else {"tol": tolerance}
    calls = {
        OURS: lambda: getattr(plumbfit, name)(*arguments).fit(X, y).coef_,
        "scikit-learn": lambda: getattr(linear_model, name)(*arguments, **options).fit(X, y).coef_,
    }
    return Race(calls, error=functools.partial(sparse_error, X, y, alpha))


for name, *arguments in [
    ("Ridge sparse TF-IDF 20,000×60,000", documents, 20_000, 1.0),
    ("Ridge sparse TF-IDF 5,000×60,000", documents, 5000, 1.0),
    ("Ridge sparse tweets 20,761×60,000", tweets, None, 1.0),
    ("fit sparse 50,000×3,000, 0.2%", scattered, 50_000, 0.0),
    ("fit sparse flights 327,346×4,169", flights, None, 0.0),
]:
    case(name, 0.7, ["scikit-learn"], large_sparse, *arguments, None)
    case(f"{name}, rival at tol 1e-13", 2, ["scikit-learn"], large_sparse, *arguments, 1e-13)
