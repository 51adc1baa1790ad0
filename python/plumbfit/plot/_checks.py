"""Pictures that check a fit's assumptions, and show the rows that sway it."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from scipy import special

from .. import _plumbfit
from .._estimators.least_squares import (
    LeastSquaresModel,
    check_plain,
    fit_with_covariance,
    training_data,
)
from .._inference.diagnostics import diagnostics_of
from .._inference.influence import influence_of
from .._inference.names import position_of
from .._inputs.conversion.alignment import index_of
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import Dataset
from .._inputs.parameters import check_number
from .._wording import listed, printable
from ._canvas import AS_TEXT, MOST_POINTS, axes_for, label_axes, scatter
from ._smoother import smooth

_GUIDE: dict[str, Any] = {"color": "0.5", "linestyle": ":", "linewidth": 1}
_LONGEST_LABEL = 24


def _one_target(model: LeastSquaresModel, X: Any, y: Any, sample_weight: Any) -> Dataset:
    check_plain(model, "this plot")
    data = training_data(model, X, y, sample_weight)
    if len(data.target_names) > 1:
        raise ValueError(f"this plot needs one target, but the model has {len(data.target_names)}")
    return data


def _worst_rows(badness: Array, count: int) -> Array:
    check_number("labels", count, whole=True)
    rows = np.flatnonzero(~np.isnan(badness))
    return rows[np.argsort(-badness[rows])[:count]]


def _draw_points(ax: Any, x: Array, y: Array, worst: Array, index: Any) -> list[Array]:
    """Scatter the points, and name the worst by their index or else their row number."""
    drawn = scatter(ax, x, y)
    worst = worst[np.isfinite(x[worst] + y[worst])]
    if np.isfinite(x + y).sum() > MOST_POINTS:
        ax.legend(loc="best", fontsize="small")
        ax.scatter(x[worst], y[worst], s=6, color="C0")
    middle, taken = (drawn[0].min() + drawn[0].max()) / 2, list[float]()
    for row in worst[np.argsort(-y[worst])]:
        # Going down, a label is pushed below the one before it if they would overlap.
        line = np.ptp(drawn[1]) / 22
        is_near = abs(x[worst] - x[row]) < np.ptp(drawn[0]) / 5
        height = min(y[row], taken[-1] - line) if taken and is_near.sum() > 1 else y[row]
        taken.append(height)
        side = -1 if x[row] > middle else 1
        ax.annotate(
            printable(str(row if index is None else index[row]))[:_LONGEST_LABEL],
            (x[row], height),
            (5 * side, 0),
            textcoords="offset points",
            horizontalalignment="right" if side < 0 else "left",
            verticalalignment="center",
            fontsize=8,
            **AS_TEXT,
        )
    return drawn


def _normal_quantiles(values: Array) -> Array:
    """The quantile of the standard normal distribution at each value's rank."""
    rows = np.flatnonzero(np.isfinite(values))
    quantiles = np.full(len(values), np.nan)
    shares = (np.arange(len(rows)) + 0.5) / len(rows)
    quantiles[rows[np.argsort(values[rows])]] = special.ndtri(shares)
    return quantiles


def _draw_cook_contours(ax: Any, parameters: int) -> None:
    ax.set_xlim(left=0)
    (_, right), (low, high) = ax.get_xlim(), ax.get_ylim()
    leverages = np.linspace(right / 200, min(right, 1), 200)
    for distance in (0.5, 1):
        bound = np.sqrt(distance * parameters * (1 - leverages) / leverages)
        for side in (bound, -bound):
            ax.plot(leverages, side, color="0.5", linestyle="--", linewidth=0.8)
            if low < side[-1] < high:
                place = (leverages[-1], side[-1])
                ax.annotate(f"Cook's {distance}", place, ha="right", color="0.4", fontsize=7)
    ax.set(xlim=(0, right), ylim=(low, high))


def diagnostics(
    model: LeastSquaresModel,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    ax: Any = None,
    labels: int = 3,
) -> Any:
    """Four panels of residuals: against the fit, a normal Q-Q plot, their size, and leverage.

    Parameters
    ----------
    model : LinearRegression, or the result of `regress`
    X : array, sparse matrix or frame of shape (n, p)
        The rows that were fitted. A formula model takes its frame alone.
    y : array or series of shape (n,)
    sample_weight : array of shape (n,), optional
        The same as in the fit.
    ax : four matplotlib Axes, optional
        By default, those of a new figure.
    labels : int
        How many of the worst rows to name in each panel, by a pandas index or else by number.

    Returns
    -------
    array of four Axes

    Examples
    --------
    >>> from plumbfit import LinearRegression, plot
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> plot.diagnostics(LinearRegression().fit(X, y), X, y).shape
    (2, 2)
    """
    data, index = _one_target(model, X, y, sample_weight), index_of(X)
    checks, rows = diagnostics_of(model, data), influence_of(model, data)
    fitted, residuals, t = checks.fitted.ravel(), checks.residuals.ravel(), rows.studentized.ravel()
    if not np.isfinite(t).any():
        raise ValueError("there are no residuals to plot: the fit is perfect")
    if data.weights is not None:
        residuals = residuals * np.sqrt(data.weights.astype(np.float64))
    outlying = _worst_rows(abs(t), labels)
    if ax is None:
        ax = pyplot.figure(figsize=(9, 7), layout="constrained").subplots(2, 2)
    if np.size(ax) != 4:
        raise ValueError(f"ax must be four Axes, not {np.size(ax)}")
    first, normal, spread, leverage = np.ravel(ax)
    along, standardized = f"fitted {data.target_names[0]}", "standardised residual"
    residual = "weighted residual" if data.weighted else "residual"
    swaying = _worst_rows(rows.cooks_distance.ravel(), labels)
    for panel, title, names, points, worst in [
        (first, "Residuals against the fit", (along, residual), (fitted, residuals), outlying),
        (
            normal,
            "Normal Q-Q",
            ("normal quantile", standardized),
            (_normal_quantiles(t), t),
            outlying,
        ),
        (
            spread,
            "Scale and location",
            (along, f"√|{standardized}|"),
            (fitted, abs(t) ** 0.5),
            outlying,
        ),
        (
            leverage,
            "Residuals against leverage",
            ("leverage", standardized),
            (rows.leverage, t),
            swaying,
        ),
    ]:
        drawn = _draw_points(panel, *points, worst, index)
        if panel is not normal:
            panel.plot(*smooth(*drawn), color="C1", label="smoother")
        panel.set_title(title, fontsize="medium")
        label_axes(panel, *names)
    first.axhline(0, **_GUIDE)
    leverage.axhline(0, **_GUIDE)
    normal.axline((0, 0), slope=1, color="C1", linewidth=1)
    fit = fit_with_covariance(model)
    _draw_cook_contours(leverage, fit.rank + fit.has_intercept)
    return np.asarray(ax)


def added_variable(
    model: LeastSquaresModel,
    X: Any,
    y: Any = None,
    term: str | None = None,
    sample_weight: Any = None,
    ax: Axes | None = None,
    labels: int = 3,
) -> Axes:
    """The target against one term, after all the other terms are taken out of both.

    The line through them has the term's coefficient as its slope.

    Parameters
    ----------
    model : LinearRegression, or the result of `regress`
    X : array, sparse matrix or frame of shape (n, p)
        The rows that were fitted.
    y : array or series of shape (n,)
        A formula model needs none, and the term may follow its frame directly.
    term : str
        One of `terms_`. It may be left out if there is only one.
    sample_weight : array of shape (n,), optional
        The same as in the fit.
    ax : matplotlib Axes, optional
        By default, those of a new figure.
    labels : int
        How many of the rows that pull most on the slope to name.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from plumbfit import plot, regress
    >>> data = {"y": [1, 3, 4, 8, 9], "x": [0, 1, 2, 3, 4], "g": list("aabbb")}
    >>> plot.added_variable(regress("y ~ x + g", data), data, "x").get_xlabel()
    'x, given the other terms'
    """
    if isinstance(y, str) and term is None:
        y, term = None, y
    data, terms = _one_target(model, X, y, sample_weight), model.terms_
    if term is None and len(terms) != 1:
        raise ValueError(f"name the term to draw: one of {listed([*map(repr, terms)])}")
    fit, position = fit_with_covariance(model), 0 if term is None else position_of(term, terms)
    if not fit.identified[position]:
        raise ValueError(
            f"{terms[position]!r} depends on the other terms, so nothing is left of it"
        )
    residuals = diagnostics_of(model, data).residuals.ravel()
    xs, slope = _plumbfit.partial_feature(fit, data.x, position), np.ravel(model.coef_)[position]
    pulls = abs(xs * residuals) * (1 if data.weights is None else data.weights)
    worst, ax = _worst_rows(pulls, labels), axes_for(ax)
    drawn, _ = _draw_points(ax, xs, residuals + slope * xs, worst, index_of(X))
    ends = np.array([drawn.min(), drawn.max()])
    ax.plot(ends, slope * ends, color="C1", label=f"slope {slope:.4g}")
    label_axes(
        ax, *(f"{name}, given the other terms" for name in (terms[position], *data.target_names))
    )
    ax.legend(loc="best")
    return ax
