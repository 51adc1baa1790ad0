"""The columns that a model takes. They are learned at the fit and kept for prediction."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ... import _plumbfit
from ..._wording import listed
from ...exceptions import warn_caller
from ..conversion.arrays import Array
from ..conversion.columns import Numbers
from .coding import CONTENTS, Column, Combination, Unseen, plain_column
from .features import Features, Table, matrix_table, read_features, unique_names


class TermGroup(NamedTuple):
    """The terms of one column, or of one term of a formula."""

    name: str
    positions: range
    variables: frozenset[str]  # Those that it is the product of.
    columns: frozenset[str]  # Those of the data that they are computed from.
    has_levels: bool = False


@dataclass(frozen=True)
class Schema:
    """The columns of an array of numbers have no entries in `columns`."""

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
            plain = _plain_schema(features.width)
            if features.is_numeric:
                return plain
            kinds = (column.kind for column in features.columns)
            return cls(plain.width, tuple(map(plain_column, plain.terms, kinds)))
        if text_names := (kinds_of_name := set(map(type, features.names))) <= {str}:
            names = tuple(features.names)
        else:
            names = tuple(map(str, features.names))
            text_names = all(issubclass(kind, str) for kind in kinds_of_name)
        if features.is_numeric:
            return numeric_schema(names, text_names)
        pairs = zip(names, features.columns, strict=True)
        columns = [Column.learn(*pair, present, missing_level, partial) for pair in pairs]
        return cls(len(names), _with_unique_terms(tuple(columns)), text_names)

    @property
    def names(self) -> list[str] | None:
        return [column.name for column in self.columns] or None

    @property
    def terms(self) -> list[str]:
        if not self.columns:
            return [f"x{j}" for j in range(self.width)]
        return [term for column in self.columns for term in column.terms]

    @property
    def input_width(self) -> int:
        return self.width

    @property
    def baselines(self) -> list[Column]:
        """The categories whose first level goes without a term."""
        return [column for column in self.columns if column.levels and column.baseline]

    @property
    def term_groups(self) -> list[TermGroup]:
        groups, start = [], 0
        for column in self.columns or map(plain_column, self.terms):
            positions, names = range(start, start + len(column.terms)), frozenset([column.name])
            groups.append(
                TermGroup(column.name, positions, names, names, column.kind == "category")
            )
            start = positions.stop
        return groups

    @property
    def instrument_counts(self) -> tuple[int, int]:
        """How many of the last terms are endogenous, and then how many are excluded instruments."""
        return 0, 0

    def without_instruments(self) -> "Schema":
        return self

    def averaged_effect(self, group: TermGroup) -> Array | None:
        """Rows of factors on the terms, for a group's effects averaged over the levels that it
        interacts with. None if those effects are its own terms."""
        return None

    @property
    def intercept_name(self) -> str:
        """What to call the intercept beside the terms, one of which may have taken its name."""
        name, terms = "intercept", self.terms
        while name in terms:
            name = f"({name})"
        return name

    def _with_columns(self, columns: Iterable[Column]) -> "Schema":
        new = tuple(columns)
        return self if new == self.columns else replace(self, columns=_with_unique_terms(new))

    def coded(self, intercept: bool, penalised: bool) -> "Schema":
        """Choose which categories have a baseline.

        Under a penalty none has, as the fit would depend on which level sorts first. Without an
        intercept, the first keeps all its levels to stand in for one.
        """
        if self.is_numeric:
            return self
        columns, baseline = list(self.columns), bool(intercept) and not penalised
        for j, column in enumerate(columns):
            if column.kind == "category":
                if column.baseline != baseline:
                    columns[j] = replace(column, baseline=baseline)
                baseline = not penalised
        return self._with_columns(columns)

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
        pairs = zip(self.columns, features.each_column(), strict=True)
        return self._with_columns(column.extended(values, present) for column, values in pairs)

    def restricted_to(self, features: Features, present: Array) -> "Schema":
        """The schema with only the levels that some of its own rows have, and no means."""
        if self.is_numeric:
            return replace(self, fill=None)
        pairs = zip(self.columns, features.each_column(), strict=True)
        return replace(
            self, columns=tuple(c.restricted_to(v, present) for c, v in pairs), fill=None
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
        if features is not X and self.is_numeric:
            self._warn_if_names_differ(X, features, owner)
        return features

    @property
    def takes_plain_arrays(self) -> bool:
        """Whether an array of numbers needs no coding, and no warning."""
        return self.is_numeric and not self.text_names

    def _warn_if_names_differ(self, X: Any, features: Features, owner: str) -> None:
        """Columns are then matched by position. Users filter on scikit-learn's wording."""
        if self.text_names and features.names is None:
            message = f"X does not have valid feature names, but {owner} was fitted with"
        elif not self.columns and hasattr(X, "columns") and str in map(type, features.names or ()):
            message = f"X has feature names, but {owner} was fitted without"
        else:
            return
        warn_caller(f"{message} feature names", UserWarning)

    def in_own_units(self, matrix: Array) -> Any:
        """X from a matrix whose times are in seconds, as the terms are."""
        if any(c.levels for c in self.columns) or matrix.shape[1] != self.width:
            return matrix
        if self.is_numeric:
            return Features(len(matrix), matrix, names=self.names) if self.text_names else matrix
        columns = [
            Numbers([values], c.kind) for c, values in zip(self.columns, matrix.T, strict=True)
        ]
        return Features(len(matrix), columns=columns, names=self.names)

    def _check_array(self, features: Features) -> None:
        """An array has no labels, and its numbers could be times in any unit."""
        for column in self.columns:
            if column.kind == "category" or (column.kind != "number" and features.is_numeric):
                also = "" if self.text_names else " or an array of that dtype"
                raise ValueError(
                    f"X must be a frame{also}, since the model's column {column.name!r} holds "
                    f"{CONTENTS[column.kind]}"
                )

    def encode(
        self, features: Features, present: Array | None = None, unseen: list[Unseen] | None = None
    ) -> Table:
        """The terms for each row. Numeric columns are not copied, nor are dummies ever stored."""
        if features.names is None and not self.is_numeric:
            self._check_array(features)
        if features.matrix is not None and self.is_numeric:
            return matrix_table(features.matrix, self.fill)
        columns = self.columns or [plain_column(str(name)) for name in features.names or ()]
        if (self.is_numeric and features.is_numeric) or not columns:
            return _plumbfit.Table(features.rows, features.number_blocks(), self.fill)
        pairs = zip(columns, features.each_column(), strict=True)
        blocks = [c.block(c.conformed(values), present, unseen) for c, values in pairs]
        return _plumbfit.Table(features.rows, blocks, self.fill)

    def encode_new(
        self, features: Features, present: Array | None, missing: str
    ) -> tuple[Features, Table]:
        """Encode rows for a fitted model, where a level that it never saw follows `missing`.

        Under "drop", the features that are returned mark the rows of such levels.
        """
        unseen: list[Unseen] = []
        table = self.encode(features, present, None if missing == "raise" else unseen)
        if not unseen:
            return features, table
        rows = warn_of_unseen(unseen, missing, "the model")
        return features if missing == "mean" else replace(features, unseen=rows), table


def warn_of_unseen(unseen: list[Unseen], missing: str, subject: str) -> Array:
    """Name the labels in one warning, and return which rows have one."""
    rows = functools.reduce(np.logical_or, (found.rows for found in unseen))
    labels: dict[str, dict[str, None]] = {}
    for found in unseen:
        labels.setdefault(found.column, {}).update(dict.fromkeys(map(repr, found.labels)))
    each = [f"{listed([*own], 10)} in column {column!r}" for column, own in labels.items()]
    result = "missing" if missing == "drop" else "the mean of its column's levels"
    warn_caller(
        f"{subject} has not seen the categories {'; '.join(each)} "
        f"({np.count_nonzero(rows)} of {len(rows)} rows). Each counts as {result}",
        UserWarning,
    )
    return rows


def _with_unique_terms(columns: tuple[Column, ...]) -> tuple[Column, ...]:
    # Only a bracket in a name, or the level of missing values, can give two terms one name.
    if any("[" in column.name or None in column.levels for column in columns):
        terms = [term for column in columns for term in replace(column, baseline=False).terms]
        unique_names(terms, "the terms that X's columns become")
    return columns


_plain_schema = functools.lru_cache(maxsize=16)(Schema)


@functools.lru_cache(maxsize=16)
def numeric_schema(names: tuple[str, ...], text_names: bool) -> Schema:
    """Small frames are often fitted many times over, and this costs as much as the fit."""
    return Schema(len(names), tuple(map(plain_column, names)), text_names)
