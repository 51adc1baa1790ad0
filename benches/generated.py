"""Generated data. Like real columns, these are correlated and offset, and have a few outliers."""

import numpy as np

GRID = 256  # `known` gives multiples of 1/GRID. Times GRID, its usual columns fit in int16.


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def neighbours(rows, features, correlation, random):
    """Columns of mean 0 and variance 1, each correlated with the one before."""
    columns = random.normal(size=(features, rows))
    for j in range(1, features):
        columns[j] = correlation * columns[j - 1] + np.sqrt(1 - correlation**2) * columns[j]
    return np.ascontiguousarray(columns.T)


def with_outliers(values, random):
    """Make one row in a thousand, and at least one, ten times as large. Works in place."""
    values[random.choice(len(values), 1 + len(values) // 1000, replace=False)] *= 10
    return values


def columns(rows, features, seed=0):
    """Neighbours correlated 0.95, means up to 50 standard deviations from zero, and outliers."""
    random = np.random.default_rng(seed)
    X = with_outliers(neighbours(rows, features, 0.95, random), random)
    return X + random.integers(5, 51, features)


def errors(*shape):
    """What a model leaves unexplained: noise with outliers."""
    return with_outliers(noise(*shape), np.random.default_rng(1))


def known(rows, features, targets=None, condition=None):
    """X, y and the coefficients that exact least squares gives for them.

    Values lie on a binary grid, so every sum is exact, and each row comes twice with opposite
    residuals. X is as `columns` gives it, unless a condition number is asked for: then the columns
    are near zero and independent but for a common factor, which a condition of 1 leaves out.
    """
    random, shape = np.random.default_rng(2), () if targets is None else (targets,)
    if condition is None:
        half = columns(rows // 2, features)
    else:
        half = random.normal(size=(rows // 2, features)) + random.integers(-2, 3, features)
        half += (condition - 1) / features**0.5 * random.normal(size=(rows // 2, 1))
    half, residuals = (np.round(GRID * v) / GRID for v in (half, errors(rows // 2, *shape)))
    coef = (
        random.integers(1, 17, (features, *shape)) * random.choice([-1, 1], (features, *shape)) / 8
    )
    return np.r_[half, half], np.r_[half @ coef + residuals, half @ coef - residuals] + 3, coef.T


def paired_weights(rows):
    """Weights that keep the exact answer of `known`."""
    return np.tile(np.random.default_rng(1).uniform(0.5, 2, rows // 2), 2)
