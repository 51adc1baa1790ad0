"""Pictures of fits. Each function draws on `ax`, or on a new figure, and returns the Axes.

None calls `show`. Of more than 5,000 points, a fixed random sample is drawn, together with the
most extreme ones, and the legend says so. Fits and errors always use every row.
"""

from typing import Any

import numpy as np

from . import _plumbfit
from ._estimators.base import SchemaMixin, schema_of
from ._inputs.conversion.alignment import check_aligned
from ._inputs.conversion.arguments import as_real
from ._inputs.conversion.arrays import Array, is_frame_like
from ._inputs.conversion.frames import Source
from ._inputs.dataset import prepare
from ._inputs.terms.features import read_features
from ._moments import contents_of, moments_of

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("plumbfit.plot needs matplotlib: install plumbfit's plot extra") from error

__all__ = [
    "basis_errors",
    "basis_functions",
    "fit",
    "mse_contours",
    "mse_surface",
    "plane",
    "predicted_vs_actual",
    "residuals",
]

# Many more extremes than this would look like clusters beside the sample.
_MOST_POINTS, _EXTREMES = 5000, 3


def _axes(ax: Any, three_d: bool = False) -> Any:
    if ax is None:
        return pyplot.figure(layout="constrained").add_subplot(projection="3d" if three_d else None)
    if three_d != (ax.name == "3d"):
        raise ValueError(f'ax must be made {"with" if three_d else "without"} projection="3d"')
    return ax


def _label(ax: Any, *names: str) -> None:
    for axis, name in zip("xyz", names, strict=False):
        # Without this, a name with two dollar signs would be typeset as mathematics.
        getattr(ax, f"set_{axis}label")(name, parse_math=False, usetex=False)
    if ax.name == "3d":
        # Fewer ticks and a smaller box keep the labels apart and inside the figure.
        for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
            axis.set_major_locator(MaxNLocator(4))
            axis.labelpad = 9
        ax.set_box_aspect(None, zoom=0.88)


def _column(values: Any, argument: str, default: str) -> tuple[Array, str]:
    """One column of numbers, and its name."""
    array = as_real(values, argument).astype(np.float64, copy=False)
    if array.ndim == 0 or array.size != len(array):
        raise ValueError(f"{argument} must be one column, but has shape {array.shape}")
    if is_frame_like(values):
        source = Source.of(values, argument)
        default = str(source.names[0] if source.names else source.own_name or default)
    return array.ravel(), default


def _scatter(ax: Any, *coordinates: Array) -> list[Array]:
    """Draw the complete points, or a sample of them, and return those drawn."""
    if len({len(values) for values in coordinates}) > 1:
        raise ValueError(f"X has {len(coordinates[0])} rows, but y has {len(coordinates[-1])}")
    complete = np.logical_and.reduce([np.isfinite(values) for values in coordinates])
    points = [values if complete.all() else values[complete] for values in coordinates]
    count, label = len(points[0]), "data"
    if count == 0:
        raise ValueError("there is no complete row to plot")
    if count > _MOST_POINTS:
        rows = [np.random.default_rng(0).choice(count, _MOST_POINTS, replace=False)]
        for values in points:
            order = np.argpartition(values, [_EXTREMES, count - _EXTREMES])
            rows += [order[:_EXTREMES], order[-_EXTREMES:]]
        chosen = np.unique(np.concatenate(rows))
        points, label = [values[chosen] for values in points], f"{len(chosen):,} of {count:,} rows"
    crowded = count > 500
    ax.scatter(
        *points, s=6 if crowded else 24, alpha=0.35 if crowded else 0.9, linewidths=0, label=label
    )
    return points


def _predict(model: Any, *columns: Array, names: list[str] | None = None) -> Array:
    """Predictions for a grid, whose columns are put in the model's order if both have names."""
    known = list(getattr(model, "feature_names_in_", ()))
    if names is not None and sorted(names) == sorted(known):
        columns = tuple(columns[names.index(name)] for name in known)
    X = np.column_stack(columns)
    first_step = model[0] if hasattr(model, "steps") else model
    if isinstance(first_step, SchemaMixin):
        X = schema_of(first_step).in_own_units(X)
    return _column(model.predict(X), "the prediction", "")[0]


def fit(model: Any, x: Any, y: Any, ax: Axes | None = None) -> Axes:
    """The data, and the line or curve that a model of one feature fits to it.

    Parameters
    ----------
    model : fitted estimator or pipeline
    x, y : arrays or series of shape (n,)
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
    >>> ax = plot.fit(model, X, y)
    """
    check_aligned(x=x, y=y)
    (xs, x_name), (ys, y_name), ax = _column(x, "x", "x"), _column(y, "y", "y"), _axes(ax)
    xs, ys = _scatter(ax, xs, ys)
    grid = np.linspace(xs.min(), xs.max(), 400)
    curve, margin = _predict(model, grid), np.ptp(ys) / 2
    ax.plot(grid, curve, color="C1", label="fit")
    if np.ptp(curve) > 6 * margin > 0:
        # An overfitted curve can swing so far that it would flatten the data.
        ax.set_ylim(ys.min() - margin, ys.max() + margin)
    _label(ax, x_name, y_name)
    ax.legend(loc="best")
    return ax


def plane(model: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """Data with two features in 3-D, and the surface that the model fits to it.

    Parameters
    ----------
    model : fitted estimator or pipeline
    X : array or frame of shape (n, 2)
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
    check_aligned(X=X, y=y)
    matrix, (ys, y_name) = as_real(X, "X"), _column(y, "y", "y")
    if matrix.ndim != 2 or matrix.shape[1] != 2:
        raise ValueError(f"X must have two columns, but has shape {matrix.shape}")
    names, ax = [str(name) for name in read_features(X).names or ("x0", "x1")], _axes(ax, True)
    first, second, _ = _scatter(ax, matrix[:, 0], matrix[:, 1], ys)
    grid = np.meshgrid(*(np.linspace(values.min(), values.max(), 13) for values in (first, second)))
    heights = _predict(model, grid[0].ravel(), grid[1].ravel(), names=names).reshape(grid[0].shape)
    ax.plot_surface(*grid, heights, color="C1", alpha=0.25, edgecolor="C1", linewidth=0.3)
    _label(ax, *names, y_name)
    if len(first) < len(ys):
        ax.legend(loc="upper left")
    return ax


def _mse_grid(x: Any, y: Any, path: Array | None, size: int) -> tuple[Array, Array, Array, Array]:
    """Slopes, intercepts and the MSE on a grid around the best line and the path; and that line."""
    data = prepare(x, y, allow_1d=True)
    if data.x.shape[1] != 1 or len(data.target_names) != 1:
        raise ValueError("the MSE can be drawn only for one feature and one target")
    moments = moments_of(data)
    core = contents_of(moments).core
    least_squares = _plumbfit.fit_moments(core, intercept=True, alphas=[0.0], positive=False)
    line = least_squares.coefficients(flat=True)
    best = np.append(line.coef, line.intercept)
    x_spread, y_spread = (spread or 1.0 for spread in core.deviations)
    reach = 2 * y_spread * np.array([1, np.hypot(x_spread, moments.means[0])]) / x_spread
    low, high = best - reach, best + reach
    if path is not None:
        low, high = (
            np.minimum(low, path.min(axis=0) - reach / 4),
            np.maximum(high, path.max(axis=0) + reach / 4),
        )
    slopes, intercepts = np.meshgrid(*np.linspace(low, high, size, axis=1))
    return slopes, intercepts, moments.mse(slopes[..., None], intercepts), best


def mse_surface(x: Any, y: Any, ax: Any = None) -> Any:
    """The MSE of a line, in 3-D over its slope and intercept.

    Parameters
    ----------
    x, y : arrays or series of shape (n,)
    ax : matplotlib Axes3D, optional
        By default, those of a new figure.

    Returns
    -------
    Axes3D

    Examples
    --------
    >>> from plumbfit import plot
    >>> ax = plot.mse_surface([0, 1, 2, 3], [1, 3, 4, 8])
    """
    slopes, intercepts, errors, _ = _mse_grid(x, y, None, 50)
    ax = _axes(ax, True)
    ax.plot_surface(slopes, intercepts, errors, cmap="viridis", alpha=0.9)
    _label(ax, "slope", "intercept", "MSE")
    return ax


def mse_contours(x: Any, y: Any, path: Any = None, ax: Axes | None = None) -> Axes:
    """Contours of a line's MSE over its slope and intercept.

    Parameters
    ----------
    x, y : arrays or series of shape (n,)
    path : GradientDescentRegressor, or array of shape (steps, 2), optional
        A descent to draw: a model fitted with `record_path=True`, or its `path_`.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from plumbfit import GradientDescentRegressor, plot
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> descent = GradientDescentRegressor(0.1, record_path=True).fit(X, y)
    >>> ax = plot.mse_contours(X, y, path=descent)
    """
    if hasattr(path, "path_"):
        if path.path_ is None:
            raise ValueError("the model has no path; fit it with record_path=True")
        path = path.path_
    if path is not None and (path := as_real(path, "path")).shape[1:] != (2,):
        raise ValueError(f"path must have a slope and an intercept per row, not shape {path.shape}")
    slopes, intercepts, errors, best = _mse_grid(x, y, path, 160)
    ax, top = _axes(ax), errors.max()
    levels = np.unique(
        [float(f"{v:.1g}") for v in np.geomspace(max(1.5 * errors.min(), top / 1e4), top, 8)]
    )
    ax.clabel(
        ax.contour(slopes, intercepts, errors, levels, colors="0.55", linewidths=0.8),
        fmt="%g",
        fontsize=8,
    )
    if path is not None:
        # A descent moves most at the start, so that is where a long path keeps its detail.
        steps = np.unique(np.geomspace(1, len(path), _MOST_POINTS).round().astype(int) - 1)
        ax.plot(*path[steps].T, color="C0", label=f"descent, {len(path) - 1:,} steps")
        ax.plot(*path[0], "o", color="C0", label="start")
    ax.plot(*best, "*", color="C1", markersize=12, label="least MSE")
    _label(ax, "slope", "intercept")
    ax.legend(loc="lower left")
    return ax


def basis_functions(basis: Any, feature: int = 0, ax: Axes | None = None) -> Axes:
    """The functions of a basis for one of its features.

    Parameters
    ----------
    basis : fitted GaussianBasis, or a pipeline that starts with one
    feature : int
        The feature's position.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from plumbfit import GaussianBasis, plot
    >>> ax = plot.basis_functions(GaussianBasis(n_basis=3).fit([[0], [10]]))
    >>> len(ax.lines)
    3
    """
    basis = basis[0] if hasattr(basis, "steps") else basis
    schema = schema_of(basis)
    names = schema.terms
    if feature not in range(len(names)):
        raise ValueError(f"feature must be a column number below {len(names)}, not {feature!r}")
    centers, width = basis.centers_[feature], basis.widths_[feature]
    grid, ax = np.linspace(centers[0] - width, centers[-1] + width, 400), _axes(ax)
    X = np.broadcast_to(grid[:, None], (len(grid), len(names)))
    values = basis.transform(schema.in_own_units(X))
    ax.plot(grid, values.reshape(len(grid), len(names), -1)[:, feature])
    _label(ax, names[feature] if schema.columns else "x", "basis value")
    return ax


def basis_errors(selection: Any, ax: Axes | None = None) -> Axes:
    """Training and validation error against basis size.

    Parameters
    ----------
    selection : BasisSelection
        The result of `select_basis`.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from plumbfit import datasets, plot, select_basis
    >>> age, height, _ = datasets.make_heights()
    >>> ax = plot.basis_errors(select_basis(age, height))
    """
    order, ax = np.argsort(selection.n_basis), _axes(ax)
    train, validation = (
        np.sqrt(mse[order]) for mse in (selection.train_mse, selection.validation_mse)
    )
    ax.plot(selection.n_basis[order], train, "o-", label="training")
    ax.plot(selection.n_basis[order], validation, "s-", label="validation")
    ax.axvline(selection.best_n_basis, color="0.5", linestyle=":", label="best")
    if validation.max() > 20 * train.min() > 0:
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    _label(ax, "number of basis functions", "root mean squared error")
    ax.legend(loc="best")
    return ax


def _predicted_and_actual(model: Any, X: Any, y: Any) -> tuple[Array, Array, str]:
    check_aligned(X=X, y=y)
    (actual, name), (predicted, _) = (
        _column(y, "y", "y"),
        _column(model.predict(X), "the prediction", ""),
    )
    if len(actual) != len(predicted):
        raise ValueError(f"X has {len(predicted)} rows, but y has {len(actual)}")
    return predicted, actual, name


def residuals(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Residuals against predictions.

    Parameters
    ----------
    model : fitted estimator or pipeline
    X : array, sparse matrix or frame of shape (n, p)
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
    (predicted, actual, name), ax = _predicted_and_actual(model, X, y), _axes(ax)
    drawn = _scatter(ax, predicted, actual - predicted)[0]
    ax.axhline(0, color="C1")
    _label(ax, f"predicted {name}", "residual")
    if len(drawn) < len(actual):
        ax.legend(loc="upper left")
    return ax


def predicted_vs_actual(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Predictions against the actual values, with the line on which they would be equal.

    Parameters
    ----------
    model : fitted estimator or pipeline
    X : array, sparse matrix or frame of shape (n, p)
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
    (predicted, actual, name), ax = _predicted_and_actual(model, X, y), _axes(ax)
    drawn = _scatter(ax, actual, predicted)
    ends = [np.min(drawn), np.max(drawn)]
    ax.plot(ends, ends, color="C1", label="equal")
    _label(ax, f"actual {name}", f"predicted {name}")
    ax.legend(loc="upper left")
    return ax
