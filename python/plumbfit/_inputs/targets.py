"""y as numbers, with a name for each target."""

from typing import Any

import numpy as np

from .. import _plumbfit
from .conversion.arguments import as_targets
from .conversion.arrays import Array, as_array, is_frame_like, split_real
from .conversion.columns import Numbers, from_matrix
from .conversion.frames import Source, numbers_of, stacked
from .terms.features import Features, Table, number_block, unique_names


def _exact_table(columns: list[Numbers], array: Array) -> Table | None:
    """The columns as a table, if their array has lost digits."""
    if any(c.low is not None or c.pieces[0].dtype != array.dtype for c in columns):
        return _plumbfit.Table(len(array), [*map(number_block, columns)])
    return None


def read_targets(y: Any, order: tuple[str, ...]) -> tuple[Array, Table | None, tuple[str, ...]]:
    """y as an array of shape (n,) or (n, targets), as a table if that is more exact, and the name
    of each target. A frame is put in the `order` if it has those names."""
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype == np.float64:
        return y, None, default_target_names(1)
    if isinstance(y, Features):
        columns = [column for column in y.columns if isinstance(column, Numbers)]
        arrays = [column.whole() for column in columns]
        array = arrays[0] if len(arrays) == 1 else np.array(arrays).T
        return array, _exact_table(columns, array), tuple(y.names or ())
    if not is_frame_like(y):
        array, low = split_real(as_array(y, "y"), "y")
        names = default_target_names(array.shape[1] if as_targets(array, "y").ndim == 2 else 1)
        if low is None:
            return array, None, names
        return array, _exact_table(from_matrix(array.reshape(len(array), -1), low), array), names
    source = Source.of(y, "y")
    given = [source.own_name or "y"] if source.names is None else source.names
    names = tuple(unique_names(given, "y's columns"))
    if names != order and sorted(names) == sorted(order):
        source, names = source.select([*map(names.index, order)]), order
    array = stacked(source, columns := numbers_of(source, "y"))
    return array, _exact_table(columns, array), names


def default_target_names(count: int) -> tuple[str, ...]:
    return ("y",) if count == 1 else tuple(f"y{t}" for t in range(count))
