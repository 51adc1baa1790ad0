"""The columns that a model takes. They are learned at the fit and kept for prediction."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .. import _plumbfit
from .arrays import Array
from .coding import Column, Combination, plain_column
from .columns import Numbers, Text
from .features import Features, Table, listed, matrix_table, read_features


@dataclass(frozen=True)
class Schema:
    """The columns of a plain array have no entries in `columns`."""

    width: int
    columns: tuple[Column, ...] = ()
    text_names: bool = False  # Whether every name was a string, as scikit-learn asks.
    fill: tuple[float, ...] | None = None  # For each term, what stands in for a missing value.
    is_numeric: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "is_numeric", all(c.kind == "number" for c in self.columns))

    @classmethod
    def learn(
        cls,
        features: Features,
        present: Array | None = None,
        *,
        missing_level: bool = False,
        partial: bool = False,
    ) -> "Schema":
        """Find each column's kind, and each category's levels among the present rows."""
        if features.names is None:
            return cls(features.width)
        names = tuple(map(str, features.names))
        text_names = all(issubclass(kind, str) for kind in set(map(type, features.names)))
        if features.is_numeric:
            return _numeric_schema(names, text_names)
        pairs = zip(names, features.columns, strict=True)
        columns = [Column.learn(*pair, present, missing_level, partial) for pair in pairs]
        return cls(len(names), tuple(columns), text_names)

    @property
    def names(self) -> list[str] | None:
        return [column.name for column in self.columns] or None

    @property
    def terms(self) -> list[str]:
        if not self.columns:
            return [f"x{j}" for j in range(self.width)]
        return [term for column in self.columns for term in column.terms]

    def _with_columns(self, columns: Iterable[Column]) -> "Schema":
        return self if (new := tuple(columns)) == self.columns else replace(self, columns=new)

    def for_intercept(self, intercept: bool) -> "Schema":
        """Without an intercept, the first category keeps all its levels to stand in for one."""
        if self.is_numeric:
            return self
        first = next((column for column in self.columns if column.kind == "category"), None)
        if first is None or first.baseline == intercept:
            return self
        return self._with_columns(
            replace(c, baseline=bool(intercept)) if c is first else c for c in self.columns
        )

    def check_same_names(self, other: "Schema") -> None:
        if self.names != other.names or self.width != other.width:
            first, second = (
                listed(s.names) if s.names else f"{s.width} unnamed" for s in (self, other)
            )
            raise ValueError(f"cannot merge moments of different columns: ({first}) and ({second})")

    def united(self, other: "Schema") -> "Schema":
        """The schema of both sets of rows together."""
        if self.fill != other.fill:
            raise ValueError("cannot merge moments whose missing values were filled differently")
        return self._with_columns(map(Column.united, self.columns, other.columns))

    def extended(self, features: Features, present: Array | None) -> "Schema":
        """The schema with any new levels in a further chunk of a stream."""
        if self.is_numeric or features.names is None:
            return self
        pairs = zip(self.columns, self._conformed(features), strict=True)
        return self._with_columns(
            c.united(Column.learn(c.name, values, present, False, True)) for c, values in pairs
        )

    def terms_from(self, old: "Schema") -> list[Combination]:
        """Each term from those of a schema with no more levels."""
        terms, start = [], 0
        for column, earlier in zip(self.columns, old.columns, strict=True):
            terms += column.terms_from(earlier, start)
            start += len(earlier.terms)
        return terms

    def read(
        self, X: Any, owner: str, *, fitting: bool = False, allow_1d: bool = False
    ) -> Features:
        """Read new rows, matching a frame's columns by name."""
        features = read_features(X, self.names, fitting=fitting, allow_1d=allow_1d)
        if features.width != self.width:
            raise ValueError(
                f"X has {features.width} features, but {owner} is expecting {self.width} "
                "features as input"
            )
        return features

    def _named_columns(self, features: Features) -> Sequence[Column]:
        return self.columns or [Column(str(name)) for name in features.names or ()]

    def _conformed(self, features: Features) -> list[Numbers | Text]:
        values = features.columns or [Numbers([column]) for column in features.matrix.T]
        return [*map(Column.conformed, self._named_columns(features), values)]

    def encode(self, features: Features, present: Array | None = None) -> Table:
        """The terms for each row. Numeric columns are not copied, nor are dummies ever stored."""
        if features.names is None and any(column.kind == "category" for column in self.columns):
            raise ValueError("X must be a frame, since the model has categorical columns")
        if features.matrix is not None and (self.is_numeric or features.names is None):
            return matrix_table(features.matrix, self.fill)
        if self.is_numeric and features.is_numeric:
            return _plumbfit.Table(features.rows, features.number_blocks(), self.fill)
        pairs = zip(self._named_columns(features), self._conformed(features), strict=True)
        return _plumbfit.Table(features.rows, [c.block(v, present) for c, v in pairs], self.fill)


@functools.lru_cache(maxsize=16)
def _numeric_schema(names: tuple[str, ...], text_names: bool) -> Schema:
    """Small frames are often fitted many times over, and this costs as much as the fit."""
    return Schema(len(names), tuple(map(plain_column, names)), text_names)
