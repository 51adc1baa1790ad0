"""Generated tables for the suite, each with one of the difficulties that real ones mix."""

import numpy as np
import pandas as pd
from generated import columns, errors, neighbours, noise


def with_target(X):
    return X, X @ noise(X.shape[1]) + noise(len(X))


def offset(rows, features):
    return with_target(noise(rows, features) + 100)


def weak_signal(rows, features):
    """The columns explain a ten-thousandth of the variance of y."""
    X = noise(rows, features)
    return X, X @ noise(features) * 0.01 / np.sqrt(features) + noise(rows)


def correlated(rows, features):
    return with_target(neighbours(rows, features, 0.99, np.random.default_rng(0)))


def outliers(rows, features):
    """Outliers in X and y, in columns whose units span six orders of magnitude."""
    X = columns(rows, features)
    return X * np.geomspace(1e-2, 1e4, features), X @ noise(features) + errors(rows)


def embeddings(rows, features, targets):
    """Like a neural network's float32 outputs: off centre, and mostly in a few directions."""
    rotation = np.linalg.qr(noise(features, features))[0]
    X = noise(rows, features) @ (rotation * np.arange(1, features + 1) ** -0.775).T
    X = X / X.std() + noise(features)
    y = X @ noise(features, targets) / np.sqrt(features) + noise(rows, targets)
    return X.astype(np.float32), y.astype(np.float32)


def many_targets(rows, features, targets):
    X = columns(rows, features)
    return X, X @ noise(features, targets) + errors(rows, targets)


def many_levels(rows, numbers, levels):
    """A frame of numeric columns and one categorical column."""
    X, y = with_target(columns(rows, numbers))
    codes = np.random.default_rng(1).integers(levels, size=rows)
    frame = pd.DataFrame(X).add_prefix("x")
    frame["shop"] = pd.Categorical.from_codes(codes, [f"shop {k:04}" for k in range(levels)])
    return frame, y + noise(levels)[codes]
