"""Calling a function on each block of X together with the same rows of y and the weights.

Dask's optimiser moves a choice of columns ahead of everything that it can. Given X and y apart, it
may so read or shuffle their frame once for each, and the two copies need not have the same blocks
or the same order of rows. Nothing here lets it do that.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import dask.array
import numpy as np

from .conversion.alignment import index_of
from .conversion.arguments import as_real
from .conversion.arrays import is_dask

BlockFunction: TypeAlias = Callable[..., Any]

# How the keys begin of the steps that leave rows in an order that depends on timing, or on how the
# optimiser cut their frame.
_SHUFFLES = (
    *("diskshuffle-", "p2pshuffle-", "simpleshuffle-", "taskshuffle-"),
    *("broadcastjoin-", "hashjoinp2p-"),
)


def _is_array(values: Any) -> bool:
    return isinstance(values, dask.array.Array)


def _is_frame(values: Any) -> bool:
    return is_dask(values) and not _is_array(values)


def _unwrapped(values: Any) -> Any:
    """The Dask array inside a lazy xarray object, or else the values."""
    return values.data if hasattr(type(values), "dims") and is_dask(values) else values


def _has_known_rows(values: Any) -> bool:
    return _is_array(values) and not math.isnan(values.shape[0])


def _blocks(values: Any) -> list[Any]:
    if _is_array(values):
        return list(values.to_delayed().ravel())
    # Lowering and fusing keep every step that two frames share as one. Simplifying would not.
    return type(values)(values.expr.lower_completely().fuse()).to_delayed(optimize_graph=False)


def _aligned_frame(values: Any, name: str, X: Any) -> Any:
    if X.known_divisions and values.known_divisions and values.divisions != X.divisions:
        return values.repartition(divisions=X.divisions)
    if values.npartitions != X.npartitions:
        raise ValueError(
            f"X has {X.npartitions} blocks, but {name} has {values.npartitions}, and their sizes "
            "are unknown. Take both from one frame, or repartition them alike"
        )
    return values


def _aligned(values: Any, name: str, X: Any) -> Any:
    """`values` in the same blocks of rows as X."""
    if _is_frame(values):
        return _aligned_frame(values, name, X)
    if not is_dask(values):
        if not _has_known_rows(X):
            raise TypeError(
                f"{name} must be a Dask collection, as the sizes of X's blocks are unknown"
            )
        array = values if isinstance(values, np.ndarray) else as_real(values, name)
        values = dask.array.from_array(array, chunks=-1)
    values = values.rechunk({1: -1}) if values.ndim > 1 else values
    both_known = _has_known_rows(X) and _has_known_rows(values)
    if not both_known and values.npartitions == X.npartitions:
        return values
    # Dask joins Parquet files by the size of the chosen columns, so even two arrays of one frame
    # may be cut differently. Counting their rows takes a pass.
    sizes = X.chunks[0] if _has_known_rows(X) else dask.compute(*map(dask.delayed(len), _blocks(X)))
    values = values if _has_known_rows(values) else values.copy().compute_chunk_sizes()
    if len(values) != sum(sizes):
        raise ValueError(f"X has {sum(sizes)} rows, but {name} has {len(values)}")
    return values.rechunk({0: sizes})


def _shuffles(values: Any) -> set[str]:
    names = {key[0] if isinstance(key, tuple) else key for key in values.__dask_graph__()}
    return {name for name in names if str(name).startswith(_SHUFFLES)}


def _shuffled_apart(X: Any, others: dict[str, Any]) -> str | None:
    """The name of an argument that went through other shuffles than X did, if any."""
    if own := _shuffles(X):
        for name, values in others.items():
            if is_dask(values) and (theirs := _shuffles(values)) - own and own - theirs:
                return name
    return None


def _unpaired(name: str) -> ValueError:
    return ValueError(
        f"X and {name} were shuffled separately (by set_index, merge, sort_values or shuffle), so "
        "their rows may be in different orders. Take both from one frame after the shuffle, and "
        "pass them as frames: Dask repeats the shuffle for each array that it makes of a frame"
    )


def _paired_by_index(function: BlockFunction, name: str, *blocks: Any) -> Any:
    """Call the function only if the index proves that the rows are in one order."""
    first, *others = map(index_of, blocks)
    if not (first.is_unique and all(map(first.equals, others))):
        raise _unpaired(name)
    return function(*blocks)


def _on_columns(function: BlockFunction, choices: list[Any], frame: Any) -> Any:
    return function(*(frame[choice] for choice in choices))


def _map_arrays(function: BlockFunction, arrays: list[Any]) -> Any:
    # There must be no further input, not even the block's number: a task with two inputs is not
    # fused with the one that loads the block, and the scheduler may then move the block to it.
    operands: list[Any] = []
    for array, axes in zip(arrays, ("ij", "ik"[: arrays[1].ndim], "i"), strict=False):
        operands += [array, axes]
    output = "ijk"[: arrays[1].ndim + 1]
    meta = np.empty((0,) * len(output), object)
    return dask.array.blockwise(function, output, *operands, align_arrays=False, meta=meta)


def _map_partitions(function: BlockFunction, frame: Any, *others: Any) -> Any:
    options = {"meta": (None, object), "align_dataframes": False, "enforce_metadata": False}
    return frame.map_partitions(function, *others, **options)


def _common_frame(parts: list[Any]) -> Any:
    """The frame of which every part is a choice of columns, or None."""
    sources = {}
    for part in parts:
        source = part.expr
        while type(source).__name__ in ("Projection", "Drop"):
            source = source.frame
        sources[source._name] = source
    if len(sources) > 1 or source.ndim != 2 or len(set(source.columns)) < len(source.columns):
        return None
    return dask.dataframe.DataFrame(source)


def _map_columns(function: BlockFunction, frame: Any, parts: list[Any]) -> list[Any]:
    """Carry the parts as one frame, which Dask is free to optimise, and split each block."""
    choices = [part.name if part.ndim == 1 else list(part.columns) for part in parts]
    needed = {name for part in parts for name in (part.columns if part.ndim == 2 else [part.name])}
    frame = frame[[name for name in frame.columns if name in needed]]
    return _map_partitions(partial(_on_columns, function, choices), frame).to_delayed()


def map_blocks(function: BlockFunction, X: Any, **others: Any) -> list[Any]:
    """A delayed `function(X's block, the others' blocks...)` for each block of rows.

    The work is blockwise, so that Dask fuses it with the loading of the rows and moves none.
    """
    X, others = _unwrapped(X), {name: _unwrapped(values) for name, values in others.items()}
    if _is_array(X):
        X = X.rechunk({1: -1})
        others = {name: v.to_dask_array() if _is_frame(v) else v for name, v in others.items()}
    given = [X, *others.values()]
    all_frames = all(map(_is_frame, given))
    if all_frames and (frame := _common_frame(given)) is not None:
        return _map_columns(function, frame, given)
    if name := _shuffled_apart(X, others):
        # An index with no name is most often the fresh one that a merge gives each block.
        if not all_frames or X.index.name is None:
            raise _unpaired(name)
        function = partial(_paired_by_index, function, name)
    parts = [X, *(_aligned(values, name, X) for name, values in others.items())]
    if _is_array(X):
        return _blocks(_map_arrays(function, parts))
    if all_frames:
        return _blocks(_map_partitions(function, *parts))
    return [*map(dask.delayed(function), *map(_blocks, parts))]
