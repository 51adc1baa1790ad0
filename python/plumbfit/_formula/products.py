"""How each term of a formula becomes columns that are independent by their form.

A term with the categories a and b spans one part of the model for each subset of them: a constant,
a's contrasts, b's, and those of both. It gets columns only for the parts that no earlier term with
the same numbers has. So `a:b` has the same rank with `a + b` before it as without.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .._inputs.conversion.arrays import Array
from .._inputs.terms.coding import Column

# For each category, by its column's position, whether its first level goes without a term.
Coding = dict[int, bool]


class Product(NamedTuple):
    """A product of columns of numbers, in each cell of some categories."""

    term: int  # The position of the formula's term.
    parts: tuple[int, ...]  # The columns, in the order of the term's name.
    numbers: tuple[int, ...]
    coding: Coding  # By rising position. The first category's levels change fastest.

    def size(self, columns: Sequence[Column]) -> int:
        return math.prod(len(columns[j].levels) - skips for j, skips in self.coding.items())

    def names(self, columns: Sequence[Column]) -> Iterator[str]:
        categories = [*reversed(self.coding)]
        levels = [
            [*map(columns[j].level_name, columns[j].levels[self.coding[j] :])] for j in categories
        ]
        numbers = {j: columns[j].terms[0] for j in self.numbers}
        for cell in itertools.product(*levels):
            names = {**numbers, **dict(zip(categories, cell, strict=True))}
            yield ":".join(map(names.__getitem__, self.parts))

    def subsets(self) -> list[frozenset[int]]:
        """The parts of the model that it spans."""
        fixed = frozenset(j for j, skips in self.coding.items() if skips)
        return [fixed.union(own) for own in _subsets([j for j in self.coding if j not in fixed])]

    def averaged_contrasts(self, subset: frozenset[int], columns: Sequence[Column]) -> Array:
        """How its coefficients enter the contrasts of some categories, averaged over the others."""
        factors: list[Any] = [np.ones((1, 1))]
        for j, skips in reversed(self.coding.items()):
            count = len(columns[j].levels)
            if j in subset:
                factors.append(np.c_[-np.ones(count - 1), np.eye(count - 1)][:, int(skips) :])
            else:
                factors.append(np.full((1, count - skips), 1 / count))
        return reduce(np.kron, factors)


def _subsets(items: Sequence[int]) -> Iterator[tuple[int, ...]]:
    sizes = range(len(items) + 1)
    return itertools.chain.from_iterable(itertools.combinations(items, size) for size in sizes)


def _codings(new_subsets: list[tuple[int, ...]]) -> list[Coding]:
    """Few codings that together span the subsets, which come smallest first.

    A coding and the same with one more category's contrasts are that category with all its levels.
    """
    codings = [dict.fromkeys(subset, True) for subset in new_subsets]
    while True:
        for shorter, longer in itertools.combinations(codings, 2):
            if len(longer) == len(shorter) + 1 and shorter.items() <= longer.items():
                longer[next(j for j in longer if j not in shorter)] = False
                codings.remove(shorter)
                break
        else:
            return codings


def products_of(
    terms: Sequence[tuple[int, ...]],
    intercept: bool,
    widths: Sequence[int],
    columns: Sequence[Column],
) -> Iterator[Product]:
    """The products of terms whose variables have `widths` of the `columns` each."""
    starts = [0, *itertools.accumulate(widths)]
    spanned: set[tuple[frozenset[int], tuple[int, ...]]] = (
        {(frozenset(), ())} if intercept else set()
    )
    for position, term in enumerate(terms):
        categories = sorted(starts[v] for v in term if columns[starts[v]].kind == "category")
        numeric = frozenset(v for v in term if starts[v] not in categories)
        new = [subset for subset in _subsets(categories) if (numeric, subset) not in spanned]
        spanned.update((numeric, subset) for subset in new)
        for coding in _codings(new):
            choices = [
                range(starts[v], starts[v + 1]) for v in term if v in numeric or starts[v] in coding
            ]
            for parts in itertools.product(*reversed(choices)):
                numbers = tuple(sorted(j for j in parts if j not in coding))
                yield Product(position, parts[::-1], numbers, coding)
