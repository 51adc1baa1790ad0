"""The lasso's coefficients, and its error on the folds, against the penalty."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from sklearn.utils.validation import check_is_fitted

from .._estimators.lasso import ElasticNet
from .._estimators.lasso_cv import ElasticNetCV
from .._estimators.paths import enet_path
from .._inputs.conversion.arrays import Array
from ._canvas import axes_for, label_axes, legend

_MOST_NAMED = 10  # The colours of matplotlib's cycle.
_CHOSEN = {"color": "0.3", "linestyle": "--", "linewidth": 1}


def _draw_coefficients(
    ax: Any, alphas: Array, coefs: Array, terms: list[str], chosen: float
) -> None:
    """Name the terms that enter first. Sizes depend on units, so they cannot choose."""
    order = np.argsort((coefs != 0).argmax(axis=1), kind="stable")
    named, others = order[:_MOST_NAMED], order[_MOST_NAMED:]
    lines = [ax.plot(alphas, coefs[j], color=f"C{k}", zorder=3)[0] for k, j in enumerate(named)]
    labels = [terms[j] for j in named]
    if len(others):
        lines.append(ax.plot(alphas, coefs[others].T, color="0.75", linewidth=0.7)[0])
        labels.append(f"{len(others)} more")
    ax.axvline(chosen, **_CHOSEN)
    ax.set_xscale("log")
    label_axes(ax, "alpha", "coefficient")
    if lines:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        legend(ax, handles=lines, labels=labels, fontsize="small", **place)


def _draw_errors(ax: Any, alphas: Array, errors: Array, chosen: float) -> None:
    errors = errors[:, ~np.isnan(errors).all(axis=0)]
    mean, folds = errors.mean(axis=1), errors.shape[1]
    ax.plot(alphas, mean, label=f"mean of {folds} folds")
    if folds > 1:
        spread = errors.std(axis=1, ddof=1) / np.sqrt(folds)
        style = {"alpha": 0.25, "linewidth": 0, "label": "± 1 standard error"}
        ax.fill_between(alphas, mean - spread, mean + spread, **style)
    ax.axvline(chosen, label=f"alpha = {chosen:.3g}", **_CHOSEN)
    ax.set_xscale("log")
    label_axes(ax, "alpha", "validation MSE")
    legend(ax, loc="upper left")


def _validated(model: ElasticNetCV, ax: Any) -> Any:
    if ax is None:
        ax = pyplot.figure(figsize=(7, 6), layout="constrained").subplots(2, sharex=True)
    if np.size(ax) != 2:
        raise ValueError(f"ax must be two Axes for a cross-validated model, but has {np.size(ax)}")
    ratios = np.ravel(model.l1_ratio).tolist()
    ratio = ratios.index(getattr(model, "l1_ratio_", 1.0))
    alphas = model.alphas_[ratio] if model.alphas_.ndim == 2 else model.alphas_
    terms = model.terms_
    names = [terms[int(j)] for j in model.path_terms_]
    top, bottom = np.ravel(ax)
    _draw_coefficients(top, alphas, model.path_coef_, names, model.alpha_)
    errors = np.reshape(model.mse_path_, (len(ratios), len(alphas), -1))
    _draw_errors(bottom, alphas, errors[ratio], model.alpha_)
    return ax


def path(
    model: Any, X: Any = None, y: Any = None, sample_weight: Any = None, ax: Any = None
) -> Any:
    """Coefficients against alpha, and after cross-validation the folds' error too.

    Parameters
    ----------
    model : fitted LassoCV, ElasticNetCV, Lasso or ElasticNet
    X : array, sparse matrix or frame of shape (n, p), optional
    y : array or series of shape (n,), optional
    sample_weight : array of shape (n,), optional
        The training data. A cross-validated model keeps its path, and needs none.
    ax : matplotlib Axes, optional
        Two for a cross-validated model. By default, those of a new figure.

    Returns
    -------
    Axes, or an array of two

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from plumbfit import LassoCV, plot
    >>> axes = plot.path(LassoCV().fit(*load_diabetes(return_X_y=True, as_frame=True)))
    """
    if not isinstance(model, ElasticNet | ElasticNetCV):
        raise TypeError(f"model must be a lasso or an elastic net, not {type(model).__name__}")
    check_is_fitted(model)
    if isinstance(model, ElasticNetCV):
        if not hasattr(model, "path_coef_"):
            raise ValueError("a compact model does not keep its path")
        return _validated(model, ax)
    if X is None or y is None:
        raise ValueError("X and y are required, unless the model was cross-validated")
    if not model.l1_ratio:
        raise ValueError(
            "with l1_ratio=0 no alpha makes every coefficient 0, so a path has no start"
        )
    options = {name: getattr(model, name) for name in ("fit_intercept", "positive", "missing")}
    alphas, coefs, _ = enet_path(
        X, y, l1_ratio=model.l1_ratio, sample_weight=sample_weight, **options
    )
    coefs, terms = coefs.reshape(-1, len(alphas)), model.terms_
    if len(coefs) != len(terms):
        raise ValueError(f"X has {len(coefs)} terms, but the model has {len(terms)}")
    used, ax = np.flatnonzero(coefs.any(axis=1)), axes_for(ax)
    _draw_coefficients(ax, alphas, coefs[used], [terms[j] for j in used], model.alpha)
    return ax
