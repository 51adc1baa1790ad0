"""The rivals' ways to fit least squares with an intercept."""

import statsmodels.api as sm
from sklearn import linear_model

FAST = ["Ridge", "intelex", "polars-ds"]
SLOW = ["scikit-learn", "statsmodels"]


def for_size(rows, features):
    """The slow rivals are never the fastest, so they race only where they take little time."""
    return [*SLOW, *FAST] if rows * features <= 4_000_000 else FAST


def fitter(who):
    """A function from X and y to the coefficients. Imports happen here, outside the timing."""
    if who == "intelex":
        from sklearnex.linear_model import LinearRegression

        return lambda X, y: LinearRegression().fit(X, y).coef_
    if who == "polars-ds":
        from polars_ds.linear_models import LR

        return lambda X, y: LR(has_bias=True).fit(X, y).coeffs()
    return {
        "scikit-learn": lambda X, y: linear_model.LinearRegression().fit(X, y).coef_,
        "Ridge": lambda X, y: linear_model.Ridge(0, solver="cholesky").fit(X, y).coef_,
        "statsmodels": lambda X, y: sm.OLS(y, sm.add_constant(X)).fit().params[1:],
    }[who]
