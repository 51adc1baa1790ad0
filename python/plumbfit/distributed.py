"""Fitting Dask arrays and frames. Blocks are summarised in place, and only `Moments` travel."""

from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from ._inputs.conversion.arrays import is_dask
from ._inputs.dataset import prepare
from ._moments import moments_of

if TYPE_CHECKING:
    from ._estimators.streaming import Model

try:
    import dask

    from ._inputs.dask_blocks import map_blocks
except ImportError as error:
    raise ImportError("plumbfit.distributed needs Dask: install plumbfit's dask extra") from error

__all__ = ["fit"]

# Summaries merged by one task. They are small, so the number of tasks matters more than the depth.
_FAN_IN = 8


def _summarize(options: dict[str, Any], X: Any, y: Any, weights: Any = None) -> list[Any]:
    """A block's summary, or its error, which waits for a task that knows the block's number."""
    try:
        return [moments_of(prepare(X, y, **{"sample_weight": weights, "stream": True, **options}))]
    except MemoryError:
        raise
    except ValueError as error:
        return [ValueError(str(error))]


def _summarize_blocks(options: dict[str, Any], X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """A delayed list of one summary for each block."""
    if not is_dask(X):
        raise TypeError(f"X must be a Dask array or frame, not {type(X).__name__}")
    if X.ndim != 2 and not hasattr(X, "to_frame"):
        raise ValueError(f"X must have 2 dimensions, but has {X.ndim}")
    if y is None or np.isscalar(y):
        raise ValueError(f"y must have a value for each row, not be {y!r}")
    if sample_weight is None or np.isscalar(sample_weight):
        return map_blocks(partial(_summarize, {**options, "sample_weight": sample_weight}), X, y=y)
    return map_blocks(partial(_summarize, options), X, y=y, sample_weight=sample_weight)


def _merge(parts: list[Any], first: int) -> list[Any]:
    for block, [part] in enumerate(parts, first):
        if isinstance(part, ValueError):
            raise ValueError(f"in block {block}: {part}")
    return [sum(chain.from_iterable(parts))]


def _merge_round(parts: list[Any]) -> list[Any]:
    return [dask.delayed(_merge)(parts[i : i + _FAN_IN], i) for i in range(0, len(parts), _FAN_IN)]


def fit(estimator: "Model", X: Any, y: Any, sample_weight: Any = None) -> "Model":
    """Fit an estimator to a Dask array or frame, and return it.

    It runs on the current Dask scheduler. Blocks merge in a fixed tree, so the result does not
    depend on which worker does what.

    Parameters
    ----------
    estimator : LinearRegression, Ridge, Lasso or ElasticNet
    X : Dask array or frame of shape (n, p)
    y : array, series or frame of shape (n,) or (n, targets)
    sample_weight : array of shape (n,), optional

    Returns
    -------
    estimator

    Examples
    --------
    >>> import dask.array as da
    >>> from plumbfit import LinearRegression, distributed
    >>> X = da.arange(100, chunks=25)[:, None]
    >>> distributed.fit(LinearRegression(), X, 2 * X[:, 0] + 1).coef_
    array([2.])
    """
    # Imported here, so that workers, which import this module, need not load scikit-learn.
    from ._estimators.streaming import StreamingModel, check_one_pass

    if not isinstance(estimator, StreamingModel):
        raise TypeError(
            f"estimator must be a plumbfit LinearRegression, Ridge, Lasso or ElasticNet, not "
            f"{estimator!r}"
        )
    check_one_pass(estimator)
    options = {"missing": estimator.missing, "intercept": estimator.fit_intercept}
    parts = _merge_round(_summarize_blocks(options, X, y, sample_weight))
    while len(parts) > 1:
        parts = _merge_round(parts)
    return estimator.fit_moments(parts[0].compute()[0])
