"""The data beside what a model predicts."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._estimators.base import SchemaMixin, schema_of
from .._estimators.formula import FormulaRegression, response_of
from .._estimators.least_squares import LeastSquaresModel, has_intervals
from .._formula.frame import Frame
from .._inputs.conversion.alignment import check_aligned
from .._inputs.conversion.arguments import as_real
from .._inputs.conversion.arrays import Array
from .._inputs.terms.features import read_features
from ._canvas import AS_TEXT, MOST_POINTS, axes_for, label_axes, legend, one_column, scatter
from ._slices import slices_of


def _required(y: Any) -> Any:
    if y is None:
        raise ValueError("y is required, unless the model was fitted with a formula")
    return y


def _actual(model: Any, X: Any, y: Any) -> tuple[Array, str]:
    """The target's values, and its name."""
    if isinstance(model, FormulaRegression) and y is None:
        return response_of(model, X)
    check_aligned(X=X, y=_required(y))
    return one_column(y, "y", "y")


def _grid(model: Any, *columns: Array, names: list[str] | None = None) -> Any:
    """X for a grid, whose columns are put in the model's order if both have names."""
    known = list(getattr(model, "feature_names_in_", ()))
    if names is not None and sorted(names) == sorted(known):
        columns = tuple(columns[names.index(name)] for name in known)
    X = np.column_stack(columns)
    first_step = model[0] if hasattr(model, "steps") else model
    if isinstance(first_step, SchemaMixin):
        X = schema_of(first_step).in_own_units(X)
    return X


def _predict(model: Any, X: Any) -> Array:
    return one_column(model.predict(X), "the prediction", "")[0]


def _confidence_limits(model: Any, X: Any, level: float | None) -> Array | None:
    """The limits for the mean, if the model, or the last step of a pipeline, has them."""
    last = model[-1] if hasattr(model, "steps") else model
    if level is None or not isinstance(last, LeastSquaresModel) or not has_intervals(last):
        return None
    if last is not model and len(model) > 1:
        X = model[:-1].transform(X)
    return last.predict_interval(X, level, "confidence").reshape(-1, 2)


def _draw_curve(
    ax: Axes, model: Any, X: Any, xs: Array, level: float | None, color: str, label: str
) -> None:
    ax.plot(xs, _predict(model, X), color=color, label=label)
    limits = _confidence_limits(model, X, level)
    if level is not None and limits is not None and np.isfinite(limits).any():
        name = f"{100 * level:.10g}% confidence" if label == "fit" else None
        ax.fill_between(xs, *limits.T, color=color, alpha=0.25, linewidth=0, label=name)


def _keep_data_in_view(ax: Axes, ys: Array) -> None:
    """An overfitted curve, or its band, can swing so far that it would flatten the data."""
    low, high = np.nanmin(ys), np.nanmax(ys)
    if ax.dataLim.height > 3 * (high - low) > 0:
        ax.set_ylim(low - (high - low) / 2, high + (high - low) / 2)


def _fit_formula(
    model: FormulaRegression, data: Any, column: Any, ax: Axes | None, level: float | None
) -> Axes:
    (ys, y_name), view = response_of(model, data), slices_of(model, data, column)
    ax = axes_for(ax)
    for number, part in enumerate(view.slices):
        is_alone = len(view.slices) == 1
        style: dict[str, Any] = {} if is_alone else {"color": f"C{number}"}
        if not is_alone and np.count_nonzero(part.rows) <= MOST_POINTS:
            style["label"] = None  # The legend need only say where the points are a sample.
        scatter(ax, view.xs[part.rows], ys[part.rows], **style)
        color = "C1" if is_alone else f"C{number}"
        _draw_curve(ax, model, part.grid, part.xs, level, color, "fit" if is_alone else part.label)
    _keep_data_in_view(ax, ys[np.isfinite(ys)])
    if view.is_date:
        ax.xaxis_date()
    label_axes(ax, view.name, y_name)
    ax.set_title(view.held, fontsize="small", wrap=True, **AS_TEXT)
    legend(ax, loc="best")
    return ax


def fit(
    model: Any, x: Any, y: Any = None, ax: Axes | None = None, level: float | None = 0.95
) -> Axes:
    """The data, the line or curve that a model fits to it, and a confidence band if it has one.

    A formula model is drawn along one column of numbers, with a curve for each level of its first
    category if that has 8 or fewer. Other columns are held at their median or commonest value.

    Parameters
    ----------
    model : fitted estimator or pipeline
    x, y : arrays or series of shape (n,)
        For a formula model, its frame, and the name of the column to draw along if it has several.
    ax : matplotlib Axes, optional
        By default, those of a new figure.
    level : float or None
        The confidence level of the band, or None for no band.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from plumbfit import LinearRegression, plot
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> model = LinearRegression().fit(X, y)
    >>> ax = plot.fit(model, X, y)
    """
    if isinstance(model, FormulaRegression):
        return _fit_formula(model, x, y, ax, level)
    check_aligned(x=x, y=_required(y))
    (xs, x_name), (ys, y_name), ax = one_column(x, "x", "x"), one_column(y, "y", "y"), axes_for(ax)
    xs, ys = scatter(ax, xs, ys)
    grid = np.linspace(xs.min(), xs.max(), 400)
    _draw_curve(ax, model, _grid(model, grid), grid, level, "C1", "fit")
    _keep_data_in_view(ax, ys)
    label_axes(ax, x_name, y_name)
    ax.legend(loc="best")
    return ax


def plane(model: Any, X: Any, y: Any = None, ax: Any = None) -> Any:
    """Data with two features in 3-D, and the surface that the model fits to it.

    Parameters
    ----------
    model : fitted estimator or pipeline
    X : array or frame of shape (n, 2)
        A formula model of two columns takes its frame alone.
    y : array or series of shape (n,)
    ax : matplotlib Axes3D, optional
        By default, those of a new figure.

    Returns
    -------
    Axes3D

    Examples
    --------
    >>> from plumbfit import LinearRegression, plot
    >>> X, y = [[0, 0], [1, 0], [0, 1], [1, 1]], [1, 3, 4, 8]
    >>> ax = plot.plane(LinearRegression().fit(X, y), X, y)
    """
    is_formula = isinstance(model, FormulaRegression)
    ys, y_name = _actual(model, X, y)
    if is_formula:
        X = Frame(X).select(*model.feature_names_in_)
    matrix = as_real(X, "X")
    if matrix.ndim != 2 or matrix.shape[1] != 2:
        raise ValueError(f"X must have two columns, but has shape {matrix.shape}")
    names, ax = [str(name) for name in read_features(X).names or ("x0", "x1")], axes_for(ax, True)
    first, second, _ = scatter(ax, matrix[:, 0], matrix[:, 1], ys)
    grid = np.meshgrid(*(np.linspace(values.min(), values.max(), 13) for values in (first, second)))
    columns = [values.ravel() for values in grid]
    rows = (
        dict(zip(names, columns, strict=True))
        if is_formula
        else _grid(model, *columns, names=names)
    )
    heights = _predict(model, rows).reshape(grid[0].shape)
    ax.plot_surface(*grid, heights, color="C1", alpha=0.25, edgecolor="C1", linewidth=0.3)
    label_axes(ax, *names, y_name)
    if len(first) < len(ys):
        ax.legend(loc="upper left")
    return ax


def _predicted_and_actual(model: Any, X: Any, y: Any) -> tuple[Array, Array, str]:
    actual, name = _actual(model, X, y)
    predicted = _predict(model, X)
    if len(actual) != len(predicted):
        raise ValueError(f"X has {len(predicted)} rows, but y has {len(actual)}")
    return predicted, actual, name


def residuals(model: Any, X: Any, y: Any = None, ax: Axes | None = None) -> Axes:
    """Residuals against predictions.

    Parameters
    ----------
    model : fitted estimator or pipeline
    X : array, sparse matrix or frame of shape (n, p)
        A formula model takes its frame alone.
    y : array or series of shape (n,)
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from plumbfit import LinearRegression, plot
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> model = LinearRegression().fit(X, y)
    >>> ax = plot.residuals(model, X, y)
    """
    (predicted, actual, name), ax = _predicted_and_actual(model, X, y), axes_for(ax)
    drawn = scatter(ax, predicted, actual - predicted)[0]
    ax.axhline(0, color="C1")
    label_axes(ax, f"predicted {name}", "residual")
    if len(drawn) < len(actual):
        ax.legend(loc="upper left")
    return ax


def predicted_vs_actual(model: Any, X: Any, y: Any = None, ax: Axes | None = None) -> Axes:
    """Predictions against the actual values, with the line on which they would be equal.

    Parameters
    ----------
    model : fitted estimator or pipeline
    X : array, sparse matrix or frame of shape (n, p)
        A formula model takes its frame alone.
    y : array or series of shape (n,)
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from plumbfit import LinearRegression, plot
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> model = LinearRegression().fit(X, y)
    >>> ax = plot.predicted_vs_actual(model, X, y)
    """
    (predicted, actual, name), ax = _predicted_and_actual(model, X, y), axes_for(ax)
    drawn = scatter(ax, actual, predicted)
    ends = [np.min(drawn), np.max(drawn)]
    ax.plot(ends, ends, color="C1", label="equal")
    label_axes(ax, f"actual {name}", f"predicted {name}")
    ax.legend(loc="upper left")
    return ax
