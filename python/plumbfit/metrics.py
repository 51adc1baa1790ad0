"""Regression metrics that agree with scikit-learn's."""

import math
from typing import Any, Literal

import numpy as np

from . import _plumbfit
from ._inputs.conversion.arguments import as_real, as_targets, as_weights
from ._inputs.parameters import check_choice
from .exceptions import warn_caller

__all__ = ["mean_absolute_error", "mean_squared_error", "r2_score", "root_mean_squared_error"]


def _score(
    metric: Literal["mae", "mse", "rmse", "r2"],
    y_true: Any,
    y_pred: Any,
    sample_weight: Any,
    multioutput: Any,
    force_finite: bool = True,
) -> Any:
    truth, predicted = as_targets(y_true, "y_true"), as_targets(y_pred, "y_pred")
    weights = as_weights(sample_weight, len(truth))
    scores = _plumbfit.score(truth, predicted, weights, metric=metric)
    values = scores.values
    if metric == "r2" and len(truth) < 2:
        from sklearn.exceptions import UndefinedMetricWarning

        warn_caller("R² is not well-defined with less than two samples.", UndefinedMetricWarning)
        return math.nan
    if not force_finite:
        constant = (np.nan, -np.inf)  # If the prediction is perfect, and if it is not.
        pairs = zip(values, scores.deviations, strict=True)
        values = [value if deviation else constant[value == 0] for value, deviation in pairs]
    if not isinstance(multioutput, str):
        shares = as_real(multioutput, "multioutput")
        if shares.shape != (len(values),):
            raise ValueError(
                f"multioutput has shape {shares.shape}, but there are {len(values)} targets"
            )
        return float(np.average(values, weights=shares))
    if multioutput == "raw_values":
        return np.array(values)
    if multioutput == "variance_weighted" and metric == "r2":
        deviations = scores.deviations
        variances = (np.array(deviations) / max(deviations)) ** 2 if any(deviations) else None
        return float(np.average(values, weights=variances))
    if multioutput != "uniform_average":
        raise ValueError(
            f'multioutput must be "uniform_average", "raw_values" or weights, not {multioutput!r}'
        )
    return sum(values) / len(values)


def mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The weighted mean of |y_true − y_pred|.

    Parameters
    ----------
    y_true, y_pred : arrays of shape (n,) or (n, targets)
    sample_weight : array of shape (n,), optional
    multioutput : {"uniform_average", "raw_values"} or array
        How to combine the targets. An array of shape (targets,) holds a weight for each.

    Returns
    -------
    float, or array of shape (targets,) for "raw_values"

    Examples
    --------
    >>> from plumbfit.metrics import mean_absolute_error
    >>> round(mean_absolute_error([1, 3, 4, 8], [1, 3, 5, 5]), 4)
    1.0
    """
    return _score("mae", y_true, y_pred, sample_weight, multioutput)


def mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The weighted mean of (y_true − y_pred)².

    Parameters
    ----------
    y_true, y_pred : arrays of shape (n,) or (n, targets)
    sample_weight : array of shape (n,), optional
    multioutput : {"uniform_average", "raw_values"} or array
        How to combine the targets. An array of shape (targets,) holds a weight for each.

    Returns
    -------
    float, or array of shape (targets,) for "raw_values"

    Examples
    --------
    >>> from plumbfit.metrics import mean_squared_error
    >>> round(mean_squared_error([1, 3, 4, 8], [1, 3, 5, 5]), 4)
    2.5
    """
    return _score("mse", y_true, y_pred, sample_weight, multioutput)


def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The root of each target's mean squared error.

    Parameters
    ----------
    y_true, y_pred : arrays of shape (n,) or (n, targets)
    sample_weight : array of shape (n,), optional
    multioutput : {"uniform_average", "raw_values"} or array
        How to combine the targets. An array of shape (targets,) holds a weight for each.

    Returns
    -------
    float, or array of shape (targets,) for "raw_values"

    Examples
    --------
    >>> from plumbfit.metrics import root_mean_squared_error
    >>> round(root_mean_squared_error([1, 3, 4, 8], [1, 3, 5, 5]), 4)
    1.5811
    """
    return _score("rmse", y_true, y_pred, sample_weight, multioutput)


def r2_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """The share of the variance explained.

    Parameters
    ----------
    y_true, y_pred : arrays of shape (n,) or (n, targets)
    sample_weight : array of shape (n,), optional
    multioutput : {"uniform_average", "raw_values", "variance_weighted"} or array
        How to combine the targets. An array of shape (targets,) holds a weight for each.
    force_finite : bool
        Whether a constant target scores 1 if it is predicted exactly and 0 otherwise, in place of
        NaN and −infinity.

    Returns
    -------
    float, or array of shape (targets,) for "raw_values"

    Examples
    --------
    >>> from plumbfit.metrics import r2_score
    >>> round(r2_score([1, 3, 4, 8], [1, 3, 5, 5]), 4)
    0.6154
    """
    check_choice("force_finite", force_finite, (True, False))
    return _score("r2", y_true, y_pred, sample_weight, multioutput, force_finite)
