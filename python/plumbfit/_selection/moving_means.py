"""Leave-one-out errors where each row that is left out moves the means that fill the gaps.

A refit for each row would take time in the square of the rows. But a fold's column is the whole
data's plus a multiple of its gaps' indicator. So the core regresses the k columns with gaps, their
indicators and y on the other columns, and what is left for each row is a system of k equations.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _plumbfit
from .._inputs.conversion.arrays import Array, is_sparse
from .._inputs.dataset import Dataset
from .._inputs.terms.features import Features, Table
from .._inputs.terms.schema import Schema

_ROUNDING = 1e-15
_TOLERANCE = 1e-9
_MOST_INFLATION = 1e3  # Of a residual, by 1 / (1 − leverage).
_BATCH = 1 << 18  # Entries of the small systems that are held at once.


def _other_columns(data: Dataset, gappy: list[int]) -> Table:
    features, known = data.features, data.schema.columns
    others = sorted(set(range(features.width)) - set(gappy))
    if not others:
        return np.zeros((data.rows, 1))
    if (matrix := features.matrix) is not None:
        matrix = matrix.tocsr() if is_sparse(matrix) else matrix
        return Schema(len(others)).encode(Features(data.rows, matrix[:, others]))
    schema = Schema(len(others), tuple(known[j] for j in others) if known else ())
    columns = [features.columns[j] for j in others]
    return schema.encode(Features(data.rows, columns=columns, names=schema.names), data.present)


def _shifted(features: Features, chosen: list[int], weights: Array, centre: bool) -> list[Array]:
    """Some columns of numbers less their means, with NaN at the gaps, and what to add back."""
    high, low = features.numbers(chosen)
    means = np.array(_plumbfit.observed_means(high, weights))
    return [high - means + low, means * (not centre)]


def errors_with_moving_means(
    data: Dataset, gappy: list[int], intercept: bool, alphas: Sequence[float]
) -> Array:
    """Squared errors by row, alpha and target. They are NaN where rounding could show."""
    weights = np.ones(data.rows) if data.weights is None else data.weights.astype(np.float64)
    y = Features(data.rows, data.y.reshape(data.rows, -1).astype(np.float64))
    squares = np.full((data.rows, len(alphas), y.width), np.nan)
    used = y.matrix[weights != 0]
    if data.exact_y is not None and (abs(used[0]) > 1e4 * np.ptp(used, axis=0)).any():
        return squares  # The array of y has lost digits that count.
    others, k, present = _other_columns(data, gappy), len(gappy), np.flatnonzero(weights)
    with np.errstate(all="ignore"):
        x, x_means = _shifted(data.features, gappy, weights, intercept)
        gaps = np.isnan(x)
        x[gaps] = 0
        shares = weights[:, None] * ~gaps
        shares /= shares.sum(axis=0)
        moves = np.where(shares <= 0.5, -x * shares / (1 - shares), np.nan)
        centred, y_means = _shifted(y, [*range(y.width)], weights, intercept)
        targets = np.c_[x + x_means, gaps, centred + y_means]
        targets[weights == 0] = 0
        norms = np.sqrt(weights @ targets**2)
        if not (norms < 1e150).all() or (targets[:, norms < 1e-150] != 0).any():
            return squares
        norms[norms == 0] = 1
        targets /= norms
        moves *= norms[k : 2 * k] / norms[:k]
        for a, alpha in enumerate(alphas):
            left_out, fit, _ = _plumbfit.leave_one_out_errors(
                others, targets, weights, intercept, alpha
            )
            residuals = (targets - fit.predict(others, False)[0])[present]
            inflation = np.sqrt(left_out[present].sum(axis=1) / (residuals**2).sum(axis=1))
            inflation[inflation > _MOST_INFLATION] = np.nan
            slopes, weighted = fit.coefficients(False)[0], residuals * weights[present, None]
            cross = weighted.T @ residuals + alpha * slopes @ slopes.T
            errors, penalties = residuals * inflation[:, None], alpha / norms[:k] ** 2
            step = _BATCH // len(cross) ** 2 + 1
            for start in range(0, len(present), step):
                part = slice(start, start + step)
                rows = present[part]
                own = cross - weighted[part, :, None] * errors[part, None, :]
                solved = _solved(own, errors[part], moves[rows], penalties, weights.sum())
                squares[rows, a] = (solved * norms[2 * k :]) ** 2
    return squares


def _solved(cross: Array, errors: Array, moves: Array, penalties: Array, weight: float) -> Array:
    """Each row's error, from its fold's cross-products and its own errors on the other columns.

    The columns, of unit norm, are those with gaps, then their indicators, then y.
    """
    k = len(penalties)

    def filled(values: Array) -> Array:
        return values[:, :k] + moves[:, :, None] * values[:, k : 2 * k]

    products, row, sizes = filled(cross), filled(errors[:, :, None]), 1 + np.abs(moves)
    # A penalty the size of the rounding lets columns be dependent.
    system = filled(products.swapaxes(1, 2))
    system[:, range(k), range(k)] += penalties + _ROUNDING * sizes**2
    sound: Any = np.isfinite(system).all(axis=(1, 2))
    sound[sound] = np.linalg.slogdet(system[sound])[0] > 0
    system[~sound] = np.eye(k)
    solutions = np.linalg.solve(system, np.concatenate([row, products[:, :, 2 * k :]], axis=2))
    result = errors[:, 2 * k :] - (row * solutions[:, :, 1:]).sum(axis=1)
    reach = (np.abs(solutions) * sizes[:, :, None]).sum(axis=1)
    bound = _ROUNDING * reach[:, :1] * (1 + reach[:, 1:])
    # Near a perfect fit, a refit's own prediction would be rounded about as much.
    allowed = _TOLERANCE * np.abs(result) + 1e-12 / np.sqrt(weight)
    return np.where(sound[:, None] & (bound <= allowed), result, np.nan)
