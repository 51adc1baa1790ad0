"""Cleveland's LOWESS, as a guide to the eye."""

import numpy as np

from .._inputs.conversion.arrays import Array

_SPAN = 2 / 3  # The share of the points that each local line draws on.
_GRID_POINTS = 60
_ROBUST_ROUNDS = 3


def _local_lines(x: Array, y: Array, weights: Array, grid: Array) -> Array:
    """At each point of the grid, the height of a weighted line through the points near it."""
    gaps = x - grid[:, None]
    reach = np.quantile(abs(gaps), _SPAN, axis=1, keepdims=True, method="lower")
    near = weights * np.clip(1 - (abs(gaps) / (1.001 * reach + 1e-12)) ** 3, 0, None) ** 3
    near /= near.sum(axis=1, keepdims=True)
    middle = (near * gaps).sum(axis=1)
    centered = gaps - middle[:, None]
    spread = (near * centered**2).sum(axis=1)
    slopes = np.where(spread > 1e-6, (near * centered) @ y / spread, 0)
    return near @ y - slopes * middle


def smooth(x: Array, y: Array) -> tuple[Array, Array]:
    """A curve through the points that outliers hardly move, unless x has no spread."""
    if not (spread := np.ptp(x)):
        return x[:0], y[:0]
    grid = np.unique(np.quantile(x, np.linspace(0, 1, _GRID_POINTS), method="nearest"))
    unit_x, unit_grid = (x - grid[0]) / spread, (grid - grid[0]) / spread
    with np.errstate(all="ignore"):
        curve = _local_lines(unit_x, y, np.ones(len(x)), unit_grid)
        for _ in range(_ROBUST_ROUNDS):
            errors = abs(y - np.interp(unit_x, unit_grid, curve))
            weights = np.clip(1 - (errors / (6 * np.median(errors))) ** 2, 0, None) ** 2
            robust = _local_lines(unit_x, y, weights, unit_grid)
            curve = np.where(np.isfinite(robust), robust, curve)
    return grid, curve
