"""The fixed effects of a fitted model, and their sum for new rows."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from . import _plumbfit
from ._inputs.conversion.arrays import Array
from ._inputs.conversion.columns import label_text
from ._inputs.conversion.labels import object_array
from ._inputs.effects import Factor
from ._inputs.terms.coding import Unseen
from ._inputs.terms.schema import warn_of_unseen
from ._wording import listed


def are_numbers(labels: Array) -> bool:
    return labels.dtype.kind in "iufb"


def as_texts(labels: Array) -> Array:
    """Labels in a spelling that does not depend on the library or dtype that held them."""
    return object_array([*map(label_text, labels)])


def _index(labels: Sequence[Array], names: Sequence[str] | None = None) -> Any:
    import pandas as pd

    if len(labels) > 1:
        return pd.MultiIndex.from_arrays(labels, names=names)
    return pd.Index(labels[0], name=names and names[0], tupleize_cols=False)


@dataclass(frozen=True, eq=False)
class FixedEffect:
    columns: tuple[str, ...]
    labels: tuple[Array, ...]  # For each column, its label in each level that the fit used.
    values: Array  # By level and target.
    means: Array  # For each target, the mean over the rows of the fit.

    @property
    def name(self) -> str:
        return "^".join(self.columns)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_indexes"}

    @functools.cached_property
    def _indexes(self) -> dict[tuple[bool, ...], Any]:
        """By which of the columns are compared as numbers."""
        return {}

    def levels_of(self, factor: Factor) -> Array:
        """Each new row's level, or -1 if it has no label and -2 if the fit never saw it."""
        pairs = zip(self.labels, factor.labels, strict=True)
        numeric = tuple(are_numbers(own) and are_numbers(new) for own, new in pairs)

        def comparable(labels: tuple[Array, ...]) -> Any:
            parts = zip(labels, numeric, strict=True)
            return _index([own + 0 if is_number else as_texts(own) for own, is_number in parts])

        if numeric not in self._indexes:
            self._indexes[numeric] = comparable(self.labels)
        if not self._indexes[numeric].is_unique:
            raise ValueError(f"the effect {self.name!r} has labels that are the same as text")
        found = self._indexes[numeric].get_indexer(comparable(factor.labels))
        return np.append(np.where(found < 0, -2, found), -1)[factor.codes]

    def to_pandas(self, target_names: Sequence[str]) -> Any:
        import pandas as pd

        table = pd.DataFrame(self.values, _index(self.labels, self.columns), [*target_names])
        is_mixed = any(len(set(map(type, own))) > 1 for own in self.labels if own.dtype == object)
        table = table if is_mixed else table.sort_index()
        return table if len(target_names) > 1 else table.iloc[:, 0]


class Link(NamedTuple):
    """Two effects whose levels fall into sets that no row joins."""

    pair: tuple[int, int]
    sets: tuple[Array, Array]  # For each of the two, each level's set.


@dataclass(frozen=True, eq=False)
class Absorption:
    effects: tuple[FixedEffect, ...]
    links: tuple[Link, ...]
    n_singletons: int
    absorbed_terms: tuple[str, ...]  # Those of which the effects leave nothing.

    @classmethod
    def of(
        cls,
        found: _plumbfit.Effects,
        factors: Sequence[Factor],
        n_singletons: int,
        terms: list[str],
    ) -> "Absorption":
        effects, used, by_target = [], [], found.values
        for e, (factor, shares) in enumerate(zip(factors, found.shares, strict=True)):
            used.append(np.flatnonzero(shares))
            values = np.column_stack([own[e][used[e]] for own in by_target])
            labels = tuple(own[used[e]] for own in factor.labels)
            means = (shares[used[e], None] * values).sum(axis=0)
            effects.append(FixedEffect(factor.columns, labels, values, means))
        links = []
        for components in found.components:
            (a, b), (first, second) = components.pair, components.labels
            links.append(Link((a, b), (first[used[a]], second[used[b]])))
        absorbed = (term for term, flag in zip(terms, found.is_absorbed, strict=True) if flag)
        return cls(tuple(effects), tuple(links), n_singletons, tuple(absorbed))

    def _unseen(self, factors: Sequence[Factor], levels: list[Array]) -> list[Unseen]:
        """The levels that the fit never saw, and the pairs of levels that it never connected."""

        def labels(rows: Array, *chosen: Factor) -> list[str]:
            parts = [own[factor.codes[rows][:100]] for factor in chosen for own in factor.labels]
            return [*dict.fromkeys(map("^".join, zip(*map(as_texts, parts), strict=True)))]

        unseen = [
            Unseen(effect.name, labels(own == -2, factor), own == -2)
            for effect, factor, own in zip(self.effects, factors, levels, strict=True)
            if own.min(initial=0) == -2
        ]
        for (a, b), (first, second) in self.links:
            sets = first[np.maximum(levels[a], 0)], second[np.maximum(levels[b], 0)]
            if (rows := (levels[a] >= 0) & (levels[b] >= 0) & (sets[0] != sets[1])).any():
                name = f"{self.effects[a].name} with {self.effects[b].name}"
                unseen.append(Unseen(name, labels(rows, factors[a], factors[b]), rows))
                levels[a], levels[b] = (np.where(rows, -2, levels[e]) for e in (a, b))
        return unseen

    def sums(self, factors: Sequence[Factor], missing: str | None) -> Array:
        """By row and target. An unknown level follows `missing`, or with None gives NaN quietly."""
        if len(factors) != len(self.effects):
            names = listed([effect.name for effect in self.effects])
            raise ValueError(
                f"absorb has {len(factors)} columns, but the model's effects are {names}"
            )
        levels = [effect.levels_of(own) for effect, own in zip(self.effects, factors, strict=True)]
        unseen = self._unseen(factors, levels)
        if missing == "raise":
            _refuse_unknown(self.effects, levels, unseen)
        elif unseen and missing:
            warn_of_unseen(unseen, missing, "the model")
        total = np.zeros((len(levels[0]), 1))
        for effect, own in zip(self.effects, levels, strict=True):
            unknown = effect.means * (1 if missing == "mean" else np.nan)
            total = total + np.vstack([effect.values, unknown, unknown])[own]
        return total


def _refuse_unknown(
    effects: Sequence[FixedEffect], levels: list[Array], unseen: list[Unseen]
) -> None:
    advice = 'A model with missing="drop" or missing="mean" accepts such rows'
    if unseen:
        name, labels, rows = unseen[0]
        if all(name != effect.name for effect in effects):
            raise ValueError(
                f"row {rows.argmax()} has the levels {labels[0]!r} of {name}, which no chain of "
                f"the fit's rows connects, so their sum is unknown. {advice}"
            )
        raise ValueError(
            f"the effect {name!r} has the level {labels[0]!r} at row {rows.argmax()}, which the "
            f"model has not seen, or dropped as a singleton. {advice}"
        )
    for effect, own in zip(effects, levels, strict=True):
        if (own < 0).any():
            raise ValueError(
                f"the effect {effect.name!r} has no label at row {own.argmin()}. {advice}"
            )
