"""How a model learns: the error surface of a line, and the functions and errors of a basis."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .. import _plumbfit
from .._estimators.base import schema_of
from .._inputs.conversion.arguments import as_real
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import prepare
from .._moments import contents_of, moments_of
from ._canvas import MOST_POINTS, axes_for, label_axes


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
    ax = axes_for(ax, True)
    ax.plot_surface(slopes, intercepts, errors, cmap="viridis", alpha=0.9)
    label_axes(ax, "slope", "intercept", "MSE")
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
    ax, top = axes_for(ax), errors.max()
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
        steps = np.unique(np.geomspace(1, len(path), MOST_POINTS).round().astype(int) - 1)
        ax.plot(*path[steps].T, color="C0", label=f"descent, {len(path) - 1:,} steps")
        ax.plot(*path[0], "o", color="C0", label="start")
    ax.plot(*best, "*", color="C1", markersize=12, label="least MSE")
    label_axes(ax, "slope", "intercept")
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
    grid, ax = np.linspace(centers[0] - width, centers[-1] + width, 400), axes_for(ax)
    X = np.broadcast_to(grid[:, None], (len(grid), len(names)))
    values = basis.transform(schema.in_own_units(X))
    ax.plot(grid, values.reshape(len(grid), len(names), -1)[:, feature])
    label_axes(ax, names[feature] if schema.columns else "x", "basis value")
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
    order, ax = np.argsort(selection.n_basis), axes_for(ax)
    train, validation = (
        np.sqrt(mse[order]) for mse in (selection.train_mse, selection.validation_mse)
    )
    ax.plot(selection.n_basis[order], train, "o-", label="training")
    ax.plot(selection.n_basis[order], validation, "s-", label="validation")
    ax.axvline(selection.best_n_basis, color="0.5", linestyle=":", label="best")
    if validation.max() > 20 * train.min() > 0:
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    label_axes(ax, "number of basis functions", "root mean squared error")
    ax.legend(loc="best")
    return ax
