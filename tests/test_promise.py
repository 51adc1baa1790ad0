"""The accuracy promise, on seeded random problems against exact arithmetic.

PLUMBFIT_CASES sets how many there are.
"""

import os
import warnings
from collections import Counter

import numpy as np
import pytest
from exact import exact_fit
from support import conditioned

from plumbfit import AccuracyWarning, LinearRegression, Moments, RankWarning

CASES = int(os.environ.get("PLUMBFIT_CASES", 1000))
BATCHES = 10


def random_problem(random):
    p = int(random.integers(1, 9))
    n = p + 2 + int(random.choice([3, 30, 300, 6000], p=[0.3, 0.4, 0.27, 0.03]) * random.random())
    X = conditioned(
        n, p, 10 ** random.choice([random.uniform(0, 2), random.uniform(0, 12)]), random
    )
    shape = random.integers(6)
    if shape == 0:
        X = np.round(X * 10 ** random.integers(0, 4))
    elif shape == 1:
        X[:, 0] = random.random(n) < 0.3
    elif shape == 2:
        X *= np.exp(2 * random.normal(size=(n, 1)))
    signal = X @ (random.normal(size=p) * 10 ** random.uniform(-2, 2, p))
    y = signal + random.choice([0, 1e-9, 1e-4, 1, 1, 1e3]) * signal.std() * random.normal(size=n)
    if random.random() < 0.5:
        X = X + random.normal(size=p) * 10 ** random.uniform(0, random.choice([2, 9]), p)
        y = y + random.normal() * 10 ** random.uniform(0, 9)
    if random.random() < 0.15:
        X = X.astype(np.float32)
    else:
        span, center = [(0, 0), (8, 0), (50, 0), (50, 140), (50, -140)][random.integers(5)]
        X, y = (
            X * 10 ** (center + random.uniform(-span, span, p)),
            y * 10 ** (center + random.uniform(-span, span)),
        )
    weights = None
    if random.random() < 0.4:
        weights = 10 ** random.uniform(0, random.choice([1, 8]), n) * 10.0 ** random.choice(
            [0, 0, 100, -100]
        )
        weights[p + 2 :][random.random(n - p - 2) < 0.2] = 0
    return np.asarray(X, order=random.choice(["C", "F"])), y, weights, bool(random.random() < 0.85)


def fit_somehow(model, X, y, weights, random):
    """Fit by one of the routes, and return the warnings that concern the final result."""
    route = random.choice(["fit", "fit", "partial_fit", "fit then partial_fit", "merge"])
    cuts = np.sort(random.integers(1, len(X), random.choice([1, 3, min(len(X), 40)])))
    if route == "fit then partial_fit":
        cuts = np.maximum(cuts, X.shape[1] + 1)
    chunks = [
        (X[r], y[r], None if weights is None else weights[r])
        for r in np.split(np.arange(len(X)), cuts)
    ]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if route == "fit":
            model.fit(X, y, weights)
        elif route == "merge":
            model.fit_moments(sum(Moments.from_data(*chunk) for chunk in chunks))
        else:
            for index, chunk in enumerate(chunks):
                caught.clear()
                (model.fit if index == 0 and route != "partial_fit" else model.partial_fit)(*chunk)
    return route, [warning.category for warning in caught]


def check_case(seed):
    random = np.random.default_rng(seed)
    X, y, weights, intercept = random_problem(random)
    model = LinearRegression(fit_intercept=intercept)
    route, warned = fit_somehow(model, X, y, weights, random)
    assert set(warned) <= {RankWarning, AccuracyWarning}
    try:
        exact = exact_fit(X, y, weights, intercept)
    except ZeroDivisionError:
        assert RankWarning in warned
        return "dependent"
    if warned:
        assert exact.condition > 1e9 or (exact.clearance < 3 and RankWarning in warned)
        return "warned"
    assert exact.error(model.coef_) < 1e-12
    assert exact.intercept_error(model.intercept_) < 1e-12
    # A summary holds 32 digits, so without the rows a residual sum of squares needs 8 of them.
    floor = (
        1e-40 if route == "fit" else 1e-21 * max(1, float(exact.size / exact.target_spread) ** 2)
    )
    if exact.unexplained > floor:
        assert exact.stderr_error(model.stderr_) < 1e-8
    return "kept" if exact.condition <= 1e9 else "kept past 1e9"


@pytest.mark.parametrize("batch", range(BATCHES))
def test_every_fit_keeps_the_promise_or_warns_with_cause(batch):
    outcomes = Counter()
    for seed in range(batch, CASES, BATCHES):
        try:
            outcomes[check_case(seed)] += 1
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error
    print(dict(outcomes))  # Shown by `pytest -s`, for the table in docs/numerics.md.
    assert outcomes["kept"] > outcomes.total() / 2
