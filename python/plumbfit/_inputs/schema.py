"""How the columns of X become the terms of a model. It is learned once and kept for prediction."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _plumbfit
from .arrays import Array
from .features import Block, Features, Table, listed, matrix_table, number_block, read_features
from .frames import Kind, Numbers, Text, not_numbers
from .labels import recode

# Text with this many distinct values, in fewer than twice as many rows, is taken for identifiers.
_MANY_LABELS = 8
_UNITS = {"number": "", "time": "[seconds since 1970]", "duration": "[seconds]"}
_CONTENTS = {"number": "numbers", "time": "dates", "duration": "durations", "category": "text"}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    levels: tuple[str | None, ...] = ()  # None is the level of missing values.
    baseline: bool = True  # Whether the first level goes without a term.

    @property
    def terms(self) -> list[str]:
        if self.kind != "category":
            return [self.name + _UNITS[self.kind]]
        levels = self.levels[self.baseline :]
        return [f"{self.name}[{'missing' if level is None else level}]" for level in levels]

    def block(self, values: Numbers | Text, present: Array | None, advice: str) -> Block:
        if isinstance(values, Numbers) and values.kind == self.kind:
            return number_block(values)
        if isinstance(values, Numbers) and np.isnan(values.whole()).all():
            # A column with no values at all has whatever dtype its reader fell back on.
            if self.kind != "category":
                return number_block(values)
            values = Text([], np.full(len(values.whole()), -1, np.int32), declared=False)
        elif isinstance(values, Numbers) and (values.kind, self.kind) == ("number", "category"):
            values = values.as_text()
        if isinstance(values, Numbers) or self.kind != "category":
            examples = not_numbers(values.labels)[:1] if isinstance(values, Text) else []
            raise ValueError(
                f"column {self.name!r} held {_CONTENTS[self.kind]} when the model was fitted, but "
                f"now holds {_CONTENTS[values.kind]}{''.join(f' such as {e!r}' for e in examples)}"
            )
        return ("category", [self._codes(values, present, advice)], len(self.terms) + 1)

    def _codes(self, values: Text, present: Array | None, advice: str) -> Array:
        known = {level: code for code, level in enumerate(self.levels, not self.baseline)}
        unseen = -2
        new_codes = [known.get(label, unseen) for label in values.labels]
        codes = recode(values.codes, new_codes, missing=known.get(None, -1))
        if unseen in new_codes:
            rows = codes == unseen if present is None else (codes == unseen) & present
            if rows.any():
                raise ValueError(
                    f"column {self.name!r} has the category "
                    f"{values.labels[values.codes[rows.argmax()]]!r} at row {rows.argmax()}, which "
                    f"the model has not seen (it knows {listed([*map(repr, self.levels)])}){advice}"
                )
        return codes


def _check_text(name: str, labels: list[str], counts: Array) -> None:
    """Refuse text that is unlikely to be meant as categories."""
    used = {label: int(count) for label, count in zip(labels, counts, strict=True) if count}
    total, advice = (
        sum(used.values()),
        "or give it a categorical dtype if its values are categories",
    )
    others = not_numbers(list(used)[:100_000])
    if len(used) <= 100_000 and 2 * sum(used[label] for label in others) < total:
        strays = f", apart from {listed([*map(repr, others)], 5)}" if others else ""
        raise ValueError(
            f"column {name!r} is text that is mostly numbers{strays}. Convert it to numbers (for "
            f"example with na_values or null_values in read_csv), {advice}"
        )
    if len(used) >= _MANY_LABELS and 2 * len(used) > total:
        raise ValueError(
            f"column {name!r} is text that is nearly unique per row ({len(used)} values in "
            f"{total} rows), like a name or an identifier. Drop it, {advice}"
        )


@dataclass(frozen=True)
class Schema:
    """The columns that a model takes. Those of a plain array have no entries in `columns`."""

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
        present: Array | None,
        *,
        intercept: bool,
        missing_level: bool,
        keep_unused: bool,
    ) -> "Schema":
        """Find each column's kind, and each category's levels among the present rows."""
        if features.names is None:
            return cls(features.width)
        names = [str(name) for name in features.names]
        columns = [Column(name) for name in names]
        for position, values in enumerate(features.columns):
            if isinstance(values, Numbers):
                columns[position] = Column(names[position], values.kind)
                continue
            codes = values.codes if present is None else values.codes[present]
            counts = np.bincount(codes + 1, minlength=len(values.labels) + 1)
            if not values.declared:
                _check_text(names[position], values.labels, counts[1:])
            kept = (counts[1:] > 0) | (keep_unused and values.declared)
            levels: list[str | None] = [values.labels[code] for code in np.flatnonzero(kept)]
            levels += [None] * bool(missing_level and counts[0])
            # Without an intercept, the first category's levels stand in for one.
            columns[position] = Column(names[position], "category", tuple(levels), intercept)
            intercept = True
        return cls(len(names), tuple(columns), all(isinstance(n, str) for n in features.names))

    @property
    def names(self) -> list[str] | None:
        return [column.name for column in self.columns] or None

    @property
    def terms(self) -> list[str]:
        if not self.columns:
            return [f"x{j}" for j in range(self.width)]
        return [term for column in self.columns for term in column.terms]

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

    def encode(self, features: Features, present: Array | None = None, advice: str = "") -> Table:
        """The terms for each row. Numeric columns are not copied, nor are dummies ever stored."""
        values = features.columns
        if features.matrix is not None:
            coded = any(column.kind == "category" for column in self.columns)
            if self.is_numeric or (features.names is None and not coded):
                return matrix_table(features.matrix, self.fill)
            if features.names is None:
                raise ValueError("X must be a frame, since the model has categorical columns")
            values = [Numbers([column]) for column in features.matrix.T]
        columns = self.columns or [Column(str(name)) for name in features.names or ()]
        blocks = [c.block(v, present, advice) for c, v in zip(columns, values, strict=True)]
        return _plumbfit.Table(features.rows, blocks, self.fill)
