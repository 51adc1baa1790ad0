"""X as it was passed, read but not yet coded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from .. import _plumbfit
from ..exceptions import NotFiniteError
from .arrays import Array, as_real, is_dask, is_frame_like, is_sparse
from .columns import Numbers, Text, read_column
from .frames import as_matrix, wrap

Table: TypeAlias = "Array | _plumbfit.Table"
Block: TypeAlias = tuple[str, list[Array], int]

MISSING, INFINITE = 1, 2  # The bits of a row's flag.


def listed(items: Sequence[str], most: int = 20) -> str:
    """Items for a message, cut short if there are many."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def number_block(column: Numbers) -> Block:
    if column.low is not None:
        return ("split", [column.whole(), column.low], 0)
    return ("dense" if len(column.pieces) == 1 else "pieces", column.pieces, 0)


def matrix_table(matrix: Any, fill: Sequence[float] | None = None) -> Table:
    """The table for an array or a sparse matrix."""
    if not is_sparse(matrix):
        return (
            matrix if fill is None else _plumbfit.Table(len(matrix), [("dense", [matrix], 0)], fill)
        )
    matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    source = as_real(matrix.data, "X")
    arrays = [np.require(source, np.float64, ["C", "A"]), source]
    arrays += [
        np.require(indices, requirements=["C", "A"]) for indices in (matrix.indices, matrix.indptr)
    ]
    return _plumbfit.Table(matrix.shape[0], [("sparse", arrays, matrix.shape[1])], fill)


@dataclass(frozen=True)
class Features:
    """Either one matrix, dense or sparse, or the separate columns of a frame."""

    rows: int
    matrix: Any = None
    columns: Sequence[Numbers | Text] = ()
    names: Sequence[Any] | None = None

    @property
    def width(self) -> int:
        return len(self.columns) if self.matrix is None else self.matrix.shape[1]

    @property
    def lacks_labels(self) -> bool:
        return any(isinstance(c, Text) and c.codes.min(initial=0) < 0 for c in self.columns)

    def describe(self, column: int) -> str:
        return f"column {column}" if self.names is None else f"column {self.names[column]!r}"

    def gaps(self) -> Table:
        """A column for each of X's, with NaN where that is missing."""
        if self.matrix is not None:
            return matrix_table(self.matrix)
        blank = np.array([0, np.nan], np.float32)
        columns = [
            Numbers([blank.take((c.codes < 0).view(np.uint8))]) if isinstance(c, Text) else c
            for c in self.columns
        ]
        return _plumbfit.Table(self.rows, [number_block(column) for column in columns])

    def complete_rows(self) -> Array:
        return _plumbfit.flag_rows(self.gaps(), None)[0] == 0

    def value_error(
        self, weights: Array | None, missing_is_fine: bool, name: str = "X"
    ) -> NotFiniteError | None:
        """The error for an infinity or a missing value in a present row, if there is one."""
        table = self.gaps()
        flags, counts = _plumbfit.flag_rows(table, weights)
        infinite = bool((flags & INFINITE).any())
        if not infinite and (missing_is_fine or not flags.any()):
            return None
        row = int((flags & (INFINITE if infinite else MISSING)).astype(bool).argmax())
        values = _plumbfit.row_values(table, row)
        column = int((np.isinf(values) if infinite else np.isnan(values)).argmax())
        place = f"at row {row}, {self.describe(column)}"
        if infinite:
            return NotFiniteError(f"{name} contains infinity {place}", name, row, column)
        each = [f"{count} in {self.describe(j)}" for j, count in enumerate(counts) if count]
        message = f"{name} contains NaN or a missing value {place} (missing: {listed(each, 40)})"
        return NotFiniteError(message, name, row, column)


def _select(frame: Any, wanted: Sequence[str], allow_extra: bool) -> Any:
    positions = {str(name): position for position, name in enumerate(frame.columns)}
    if absent := [repr(name) for name in wanted if name not in positions]:
        raise ValueError(f"X lacks columns that the model was fitted with: {listed(absent)}")
    if not allow_extra and (extra := sorted(map(repr, positions.keys() - set(wanted)))):
        raise ValueError(f"X has columns that the earlier rows did not: {listed(extra)}")
    return frame[:, [positions[name] for name in wanted]]


def read_features(
    X: Any, wanted: Sequence[str] | None = None, *, fitting: bool = True, allow_1d: bool = False
) -> Features:
    """Read X. From a frame, take only the `wanted` columns, in that order; rows
    for `fitting` may have no others."""
    if is_dask(X):
        raise TypeError("X is a Dask collection; use plumbfit.distributed.fit, or call .compute()")
    if is_frame_like(X):
        frame = wrap(X, "X")
        if isinstance(frame, nw.Series) and allow_1d:
            frame = frame.alias(frame.name or (wanted or ["x"])[0]).to_frame()
        if isinstance(frame, nw.DataFrame):
            names = frame.columns
            if wanted is not None and names != wanted:
                frame = _select(frame, wanted, allow_extra=not fitting)
                names = frame.columns
            if (matrix := as_matrix(frame, fitting)) is not None:
                return Features(len(frame), matrix, names=names)
            columns = [read_column(series) for series in frame.iter_columns()]
            return Features(len(frame), columns=columns, names=names)
    matrix = X if is_sparse(X) else as_real(X, "X")
    if matrix.ndim == 1 and allow_1d:
        matrix = matrix.reshape(-1, 1)
    if matrix.ndim != 2:
        raise ValueError(
            f"X must have 2 dimensions, but has shape {matrix.shape}. Reshape your data: "
            "X.reshape(-1, 1) or frame[[name]] for one feature, X.reshape(1, -1) for one row"
        )
    # A sparse matrix can claim more columns than there is room to keep a few numbers for.
    _plumbfit.check_matrix(matrix.shape[1], 32)
    return Features(matrix.shape[0], matrix)
