"""X as it was passed, read but not yet coded."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from ... import _plumbfit
from ..._wording import listed
from ...exceptions import NotFiniteError
from ..conversion.arguments import as_real
from ..conversion.arrays import Array, as_array, is_dask, is_frame_like, is_sparse, split_real
from ..conversion.columns import Kind, Numbers, Text, from_matrix
from ..conversion.exact import low_parts, may_hold_rounded_integers
from ..conversion.frames import Source

Table: TypeAlias = Array | _plumbfit.Table
Block: TypeAlias = tuple[str, list[Array], int]

_TIME_KINDS: dict[str, Kind] = {"M": "time", "m": "duration"}

MISSING, INFINITE = 1, 2  # The bits of a row's flag.


def number_block(column: Numbers) -> Block:
    if column.low is not None:
        return ("split", [column.whole(), column.low], 0)
    return ("dense" if len(column.pieces) == 1 else "pieces", column.pieces, 0)


def _gap_block(column: Any) -> Block:
    return ("category", [np.minimum(column.codes, 0, dtype=np.int32)], 2)


def _sparse_block(matrix: Any) -> Block:
    source = as_real(matrix.data, "X")
    arrays = [np.require(source, np.float64, ["C", "A"]), source]
    arrays += [
        np.require(indices, requirements=["C", "A"]) for indices in (matrix.indices, matrix.indptr)
    ]
    return ("sparse", arrays, matrix.shape[1])


def _sparse_blocks(matrix: Any) -> list[Block]:
    """The core keeps sparse values as float64, so a column that this would round is made dense."""
    values = matrix.data
    long = values.dtype.kind in "iu" and may_hold_rounded_integers(values)
    if not long or (low := low_parts(values, values.astype(np.float64))) is None:
        return [_sparse_block(matrix)]
    by_column, blocks, start = matrix.tocsc(), list[Block](), 0
    for j in np.unique(matrix.indices[low != 0]).tolist():
        blocks += [_sparse_block(by_column[:, start:j].tocsr())] if start < j else []
        blocks.append(("dense", [by_column[:, j : j + 1].toarray()], 0))
        start = j + 1
    return [*blocks, _sparse_block(by_column[:, start:].tocsr())]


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
    return _plumbfit.Table(matrix.shape[0], _sparse_blocks(matrix), fill)


# Not frozen, as that would slow every small fit.
@dataclass(slots=True)
class Features:
    """Either one matrix, dense or sparse, or the separate columns of a frame."""

    rows: int
    matrix: Any = None
    columns: Sequence[Numbers | Text] = ()
    names: Sequence[Any] | None = None
    unseen: Array | None = None  # The rows to treat as incomplete, for a label new to the model.
    is_computed: bool = False  # The columns are a formula's variables, so there may be none.
    is_numeric: bool = field(init=False)  # No column holds labels or times.

    def __post_init__(self) -> None:
        self.is_numeric = not self.columns or {c.kind for c in self.columns} == {"number"}

    @property
    def width(self) -> int:
        return len(self.columns) if self.matrix is None else self.matrix.shape[1]

    @property
    def lacks_labels(self) -> bool:
        if self.unseen is not None:
            return True
        return not self.is_numeric and any(
            isinstance(c, Text) and c.has_gaps() for c in self.columns
        )

    def each_column(self) -> Sequence[Numbers | Text]:
        return self.columns or [Numbers([column]) for column in self.matrix.T]

    def describe(self, column: int) -> str:
        return f"column {column}" if self.names is None else f"column {self.names[column]!r}"

    def gaps(self) -> Table:
        """A column for each of X's, with NaN where that is missing."""
        if self.matrix is not None:
            return matrix_table(self.matrix)
        return _plumbfit.Table(self.rows, self.number_blocks())

    def number_blocks(self) -> list[Block]:
        """The columns for the core, with labels as 0, or as NaN where they are missing."""
        return [number_block(c) if type(c) is Numbers else _gap_block(c) for c in self.columns]

    def complete_rows(self) -> Array:
        complete = _plumbfit.flag_rows(self.gaps(), None).flags == 0
        return complete if self.unseen is None else complete & ~self.unseen

    def value_error(
        self, weights: Array | None, missing_is_fine: bool, name: str = "X"
    ) -> NotFiniteError | None:
        """The error for an infinity or a missing value in a present row, if there is one."""
        table = self.gaps()
        found = _plumbfit.flag_rows(table, weights)
        flags, counts = found.flags, found.missing_counts
        infinite = bool((flags & INFINITE).any())
        if not infinite and (missing_is_fine or not flags.any()):
            return None
        row = int((flags & (INFINITE if infinite else MISSING)).astype(bool).argmax())
        values = _plumbfit.row_values(table, row)
        column = int((np.isinf(values) if infinite else np.isnan(values)).argmax())
        place = f"at row {row}, {self.describe(column)}"
        if infinite:
            return NotFiniteError(
                f"{name} contains infinity {place}", name, row, column, is_infinite=True
            )
        each = [f"{count} in {self.describe(j)}" for j, count in enumerate(counts) if count]
        message = f"{name} contains NaN or a missing value {place} (missing: {listed(each, 40)})"
        return NotFiniteError(message, name, row, column)


def unique_names(names: Sequence[Any], what: str = "X's columns") -> list[str]:
    """The names as text, in which form no two may be the same."""
    texts = [*map(str, names)]
    if len(set(texts)) < len(texts):
        [(name, _)] = Counter(texts).most_common(1)
        raise ValueError(f"the names of {what} must be unique as text, but {name!r} comes twice")
    return texts


def _select(frame: Source, wanted: Sequence[str], allow_extra: bool) -> Source:
    positions = {name: j for j, name in enumerate(unique_names(frame.names or ()))}
    if absent := [repr(name) for name in wanted if name not in positions]:
        raise ValueError(f"X lacks columns that the model was fitted with: {listed(absent)}")
    if not allow_extra and (extra := sorted(map(repr, positions.keys() - set(wanted)))):
        raise ValueError(f"X has columns that the earlier rows did not: {listed(extra)}")
    return frame.select([positions[name] for name in wanted])


def _read_frame(frame: Source, wanted: Sequence[str] | None, fitting: bool) -> Features:
    if wanted is None:
        unique_names(frame.names or ())
    elif frame.names != wanted:
        frame = _select(frame, wanted, allow_extra=not fitting)
    if (matrix := frame.reader.as_matrix(frame.values, fitting)) is not None:
        return Features(len(matrix), matrix, names=frame.names)
    return Features(len(frame.values), columns=frame.columns("X"), names=frame.names)


def _read_series(series: Source, wanted: Sequence[str] | None) -> Features:
    [(_, name)] = series.named_series(wanted[0] if wanted else "x")
    if wanted is not None and (absent := [repr(other) for other in wanted if other != str(name)]):
        raise ValueError(
            f"X lacks columns that the model was fitted with: {listed(absent)}. A series is one "
            "column; pass a row as a frame, such as frame.iloc[[0]]"
        )
    return Features(len(series.values), columns=series.columns(name), names=[name])


def read_features(
    X: Any, wanted: Sequence[str] | None = None, *, fitting: bool = True, allow_1d: bool = False
) -> Features:
    """Read X. From a frame, take only the `wanted` columns, in that order; rows
    for `fitting` may have no others."""
    if isinstance(X, Features):
        return X
    if is_dask(X):
        raise TypeError("X is a Dask collection; use plumbfit.distributed.fit, or call .compute()")
    if is_frame_like(X):
        source = Source.of(X, "X")
        if source.names is not None:
            return _read_frame(source, wanted, fitting)
        return _read_series(source, wanted)
    matrix, low = (X, None) if is_sparse(X) else split_real(X := as_array(X, "X"), "X")
    if matrix.ndim == 1 and allow_1d:
        matrix = matrix.reshape(-1, 1)
    if matrix.ndim != 2:
        raise ValueError(
            f"X must have 2 dimensions, but has shape {matrix.shape}. Reshape your data: "
            "X.reshape(-1, 1) for one feature, X.reshape(1, -1) for one row"
        )
    # A sparse matrix can claim more columns than there is room to keep a few numbers for.
    _plumbfit.check_matrix(matrix.shape[1], 32)
    kind = _TIME_KINDS.get(X.dtype.kind, "number")
    if low is None and kind == "number":
        return Features(matrix.shape[0], matrix)
    return Features(len(matrix), columns=from_matrix(matrix, low, kind))
