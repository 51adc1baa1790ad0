"""Fitting Dask arrays and frames. Blocks are summarised in place, and only `Moments` travel."""

import math
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from ._inputs.arrays import as_real, is_dask
from ._inputs.dataset import prepare
from ._moments import Moments

if TYPE_CHECKING:
    from ._streaming import Model

try:
    import dask
    import dask.array
except ImportError as error:
    raise ImportError("plumbfit.distributed needs Dask: install plumbfit's dask extra") from error

__all__ = ["fit"]

# Summaries merged by one task. They are small, so the number of tasks matters more than the depth.
_FAN_IN = 8


def _summarize(
    options: dict[str, Any], block: Any, X: Any, y: Any, weights: Any = None
) -> list[Moments]:
    try:
        return [Moments._of(prepare(X, y, **{"sample_weight": weights, "stream": True, **options}))]
    except ValueError as error:
        if isinstance(error, MemoryError):
            raise
        raise ValueError(f"in block {block[0]}: {error}") from None


def _summarize_partition(
    *parts: Any, options: dict[str, Any], partition_info: Any = None
) -> list[Moments]:
    return _summarize(options, [partition_info["number"]], *parts)


def _has_known_rows(values: Any) -> bool:
    return isinstance(values, dask.array.Array) and not math.isnan(values.shape[0])


def _aligned(values: Any, name: str, X: Any) -> Any:
    """`values` as the same kind of collection as X, in the same blocks of rows."""
    if not is_dask(values):
        if not _has_known_rows(X):
            raise TypeError(
                f"{name} must be a Dask collection, as the sizes of X's blocks are unknown"
            )
        values = dask.array.from_array(as_real(values, name), chunks=-1)
    if _has_known_rows(X) and _has_known_rows(values):
        if len(values) != len(X):
            raise ValueError(f"X has {len(X)} rows, but {name} has {len(values)}")
        return values.rechunk((X.chunks[0], *values.shape[1:]))
    if all(getattr(part, "known_divisions", False) for part in (X, values)):
        return (
            values if values.divisions == X.divisions else values.repartition(divisions=X.divisions)
        )
    if isinstance(values, dask.array.Array) and values.ndim > 1:
        values = values.rechunk({1: -1})
    if values.npartitions != X.npartitions:
        raise ValueError(
            f"X has {X.npartitions} blocks, but {name} has {values.npartitions}, and their sizes "
            "are unknown. Take both from one frame, or repartition them alike"
        )
    if isinstance(X, dask.array.Array) == isinstance(values, dask.array.Array):
        return values
    return (
        values.to_dask_array()
        if isinstance(X, dask.array.Array)
        else values.to_dask_dataframe(index=X.index)
    )


def _summarize_blocks(options: dict[str, Any], X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """A delayed list of one summary for each block.

    The work is blockwise, so that Dask fuses it with the loading of X and y and moves neither.
    """
    if not is_dask(X):
        raise TypeError(f"X must be a Dask array or frame, not {type(X).__name__}")
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, but has {X.ndim}")
    if y is None or np.isscalar(y):
        raise ValueError(f"y must have a value for each row, not be {y!r}")
    if np.isscalar(sample_weight):
        options, sample_weight = {**options, "sample_weight": sample_weight}, None
    is_array = isinstance(X, dask.array.Array)
    parts = [X := X.rechunk({1: -1}) if is_array else X, _aligned(y, "y", X)]
    parts += [] if sample_weight is None else [_aligned(sample_weight, "sample_weight", X)]
    if not is_array:
        # Dask cannot push two selections of columns through categorize() at once, but can each.
        X, *parts[1:] = (part.optimize(fuse=False) for part in parts)
        options = {"options": options, "meta": (None, object), "align_dataframes": False}
        return X.map_partitions(
            _summarize_partition, *parts[1:], enforce_metadata=False, **options
        ).to_delayed()
    axes = ("ij", "ik"[: parts[1].ndim], "i")
    numbers = dask.array.arange(X.npartitions, chunks=1)
    operands = chain((numbers, "i"), *zip(parts, axes, strict=False))
    output = "ijk"[: parts[1].ndim + 1]
    meta = np.empty((0,) * len(output), object)
    blocks = dask.array.blockwise(
        partial(_summarize, options), output, *operands, align_arrays=False, meta=meta
    )
    return list(blocks.to_delayed().ravel())


def _merge(parts: list[Any]) -> list[Any]:
    return [sum(chain.from_iterable(parts))]


def fit(estimator: "Model", X: Any, y: Any, sample_weight: Any = None) -> "Model":
    """Fit a `LinearRegression` or `Ridge` to a Dask array or frame, and return it.

    It runs on the current Dask scheduler. Blocks merge in a fixed tree, so the result does not
    depend on which worker does what.
    """
    # Imported here, so that workers, which import this module, need not load scikit-learn.
    from ._streaming import StreamingModel

    if not isinstance(estimator, StreamingModel):
        raise TypeError(
            f"estimator must be a plumbfit LinearRegression or Ridge, not {estimator!r}"
        )
    estimator._check_one_pass()
    options = {"missing": estimator.missing, "intercept": estimator.fit_intercept}
    parts = _summarize_blocks(options, X, y, sample_weight)
    while len(parts) > 1:
        parts = [
            dask.delayed(_merge)(parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)
        ]
    return estimator.fit_moments(parts[0].compute()[0])
