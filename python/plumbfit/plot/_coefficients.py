"""Coefficients with their confidence intervals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._estimators.base import schema_of
from .._estimators.least_squares import fit_with_covariance
from .._inference.names import position_of
from .._inference.summary import Summary
from .._wording import printable
from ._canvas import AS_TEXT, axes_for, label_axes, legend

_MOST_TERMS = 100


def _named_summaries(models: Any, level: float) -> list[tuple[str, Summary, str]]:
    """A name, a summary and the intercept's term, for each model and target."""
    if not isinstance(models, Mapping):
        models = models if isinstance(models, list | tuple) else [models]
        models = {f"({number})": model for number, model in enumerate(models, 1)}
    found = []
    for name, model in models.items():
        fit_with_covariance(model)
        summary, intercept = model.summary(level), schema_of(model).intercept_name
        if isinstance(summary, Summary):
            found.append((str(name), summary, intercept))
        else:
            found += [(f"{name} {part.target}", part, intercept) for part in summary]
    return found


def coefficients(
    model: Any, terms: Any = None, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Each coefficient with its confidence interval, for one model or several side by side.

    Parameters
    ----------
    model : LinearRegression or the result of `regress`, or a list of them, or a dict by name
    terms : list of str, optional
        A category stands for its levels. By default all but the intercept and any omitted ones.
        At most 100 are drawn.
    level : float
        The confidence level, between 0 and 1.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from plumbfit import plot, regress
    >>> data = {"y": [1, 3, 4, 8, 9], "x": [0, 1, 2, 3, 4], "g": list("aabbb")}
    >>> ax = plot.coefficients([regress("y ~ x", data), regress("y ~ x + g", data)])
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['x', 'g[b]']
    """
    summaries = _named_summaries(model, level)
    known = [*dict.fromkeys(term for _, summary, _ in summaries for term in summary.terms)]
    if terms is None:
        wanted = {
            t for _, own, skip in summaries for t in own.terms if t not in (skip, *own.omitted)
        }
        names = [*filter(wanted.__contains__, known)] or known
    else:
        names = []
        for name in map(str, np.atleast_1d(terms)):
            levels = [term for term in known if term.startswith(f"{name}[") and ":" not in term]
            names += levels or [known[position_of(name, known)]]
    if not 0 < len(names) <= _MOST_TERMS:
        raise ValueError(
            f"there are {len(names)} terms; choose from 1 to {_MOST_TERMS} with terms="
        )
    is_new, ax = ax is None, axes_for(ax)
    if is_new:
        height = max(2.4, 1 + len(names) * (0.15 + 0.1 * len(summaries)))
        ax.figure.set_size_inches(6.4, height)
    for number, (name, summary, _) in enumerate(summaries):
        places = [place for place, term in enumerate(names) if term in summary.terms]
        own = [summary.terms.index(names[place]) for place in places]
        heights = np.array(places) + 0.6 * ((number + 0.5) / len(summaries) - 0.5)
        ax.hlines(heights, summary.lower[own], summary.upper[own], color=f"C{number}")
        ax.plot(summary.coef[own], heights, "o", color=f"C{number}", markersize=5, label=name)
    ax.axvline(0, color="0.5", linestyle=":", linewidth=1)
    ax.set_yticks(range(len(names)), [*map(printable, names)], **AS_TEXT)
    ax.set_ylim(len(names) - 0.5, -0.5)
    label_axes(ax, f"coefficient, with its {100 * level:.10g}% confidence interval")
    if len(summaries) > 1:
        legend(ax, loc="best")
    return ax
