"""The schema of a formula model: its variables, and the terms that are products of them."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .. import _plumbfit
from .._inputs.conversion.arrays import Array
from .._inputs.conversion.columns import Numbers
from .._inputs.terms.coding import Column, Unseen
from .._inputs.terms.features import Block, Features, Table, number_block, unique_names
from .._inputs.terms.schema import Schema, TermGroup
from ..exceptions import MemoryLimitError
from .evaluation import Memory
from .frame import Frame
from .products import Product, products_of
from .syntax import Formula
from .variables import compute

# A term spans a part of the model for each subset of its categories.
_MOST_CATEGORIES = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class FormulaSchema(Schema):
    """`columns` are the variables. A basis has several."""

    formula: Formula
    memory: Memory
    widths: tuple[int, ...]  # The number of columns of each variable.
    # For categories that are crossed, and have an empty cell: the cells that the fit did see.
    seen_cells: dict[tuple[int, ...], Array] = field(default_factory=dict)
    has_instruments: bool = False  # Whether they follow the terms, as they do only in the fit.

    def __post_init__(self) -> None:
        object.__setattr__(self, "is_numeric", False)

    @classmethod
    def learn_terms(
        cls,
        formula: Formula,
        memory: Memory,
        widths: tuple[int, ...],
        features: Features,
        present: Array | None,
        **options: bool,
    ) -> "FormulaSchema":
        """As `Schema.learn`, for the variables of a formula."""
        columns = Schema.learn(features, present, **options).columns
        schema = cls(
            len(columns),
            columns,
            True,
            formula=formula,
            memory=memory,
            widths=widths,
            has_instruments=bool(formula.endogenous),
        )
        crossed = {tuple(own.coding) for own in schema.products if len(own.coding) > 1}
        for categories in crossed:
            codes = {j: schema._codes(j, features, present, None) for j in categories}
            cells = schema._cells(dict.fromkeys(categories, False), codes)
            counts = np.bincount(np.maximum(cells if present is None else cells[present], 0))[1:]
            if np.count_nonzero(counts) < math.prod(len(columns[j].levels) for j in categories):
                schema.seen_cells[categories] = np.flatnonzero(counts) + 1
        return schema

    @functools.cached_property
    def products(self) -> list[Product]:
        formula, products, count = self.formula, [], 0
        terms = formula.terms + (formula.instruments if self.has_instruments else ())
        if max(map(len, terms), default=0) > _MOST_CATEGORIES:
            raise ValueError(f"a term can be a product of at most {_MOST_CATEGORIES} variables")
        for product in products_of(terms, formula.intercept, self.widths, self.columns):
            count += product.size(self.columns)
            try:
                _plumbfit.check_matrix(min(count, 2**31), min(2 * count, 2**31))
            except MemoryLimitError as error:
                name = formula.term_name(terms[product.term])
                raise MemoryLimitError(
                    f"with {name!r} the model has {count:,} terms, so {error}"
                ) from None
            products.append(product)
        return products

    @functools.cached_property
    def _terms(self) -> list[str]:
        names = [name for product in self.products for name in product.names(self.columns)]
        return unique_names(names, "the formula's terms")

    @property
    def terms(self) -> list[str]:
        return list(self._terms)

    @property
    def names(self) -> list[str]:
        """The columns of the data that a prediction needs."""
        expressions = self.formula.regressors + sum(self.formula.effects, ())
        return [*dict.fromkeys(name for own in expressions for name in own.columns)]

    @property
    def instrument_counts(self) -> tuple[int, int]:
        if not self.has_instruments:
            return 0, 0
        last = len(self.formula.terms)
        sizes = [(own.term, own.size(self.columns)) for own in self.products]
        endogenous = sum(size for term, size in sizes if 0 < last - term <= self.formula.endogenous)
        return endogenous, sum(size for term, size in sizes if term >= last)

    def without_instruments(self) -> "FormulaSchema":
        if not self.has_instruments:
            return self
        widths = self.widths[: len(self.formula.regressors)]
        crossed = {tuple(own.coding) for own in self.products if own.term < len(self.formula.terms)}
        return replace(
            self,
            width=sum(widths),
            columns=self.columns[: sum(widths)],
            fill=self.fill and self.fill[: len(self._terms) - self.instrument_counts[1]],
            widths=widths,
            seen_cells={key: cells for key, cells in self.seen_cells.items() if key in crossed},
            has_instruments=False,
        )

    @property
    def input_width(self) -> int:
        return len(self.names)

    @property
    def category_columns(self) -> set[str]:
        """The columns of the data that no variable takes as numbers."""
        starts = itertools.accumulate(self.widths, initial=0)
        numeric = {
            name
            for variable, start in zip(self.formula.regressors, starts, strict=False)
            if self.columns[start].kind != "category"
            for name in variable.columns
        }
        return set(self.names) - numeric

    @property
    def baselines(self) -> list[Column]:
        coded = {j for own in self.products for j, skips in own.coding.items() if skips}
        return [self.columns[j] for j in sorted(coded)]

    def _placed_products(self) -> list[tuple[Product, slice]]:
        ends = itertools.accumulate((own.size(self.columns) for own in self.products), initial=0)
        return [
            *zip(self.products, itertools.starmap(slice, itertools.pairwise(ends)), strict=True)
        ]

    @property
    def term_groups(self) -> list[TermGroup]:
        formula, groups = self.formula, []
        for position, placed in itertools.groupby(self._placed_products(), lambda own: own[0].term):
            products, places = zip(*placed, strict=True)
            variables = [formula.variables[v] for v in formula.terms[position]]
            group = TermGroup(
                name=formula.term_name(formula.terms[position]),
                positions=range(places[0].start, places[-1].stop),
                variables=frozenset(variable.name for variable in variables),
                columns=frozenset(name for variable in variables for name in variable.columns),
                has_levels=any(product.coding for product in products),
            )
            groups.append(group)
        return groups

    def averaged_effect(self, group: TermGroup) -> Array | None:
        placed, blocks, is_shared = self._placed_products(), [], False
        for product, place in placed:
            if not group.positions.start <= place.start < group.positions.stop:
                continue
            for subset in product.subsets():
                count = math.prod(len(self.columns[j].levels) - 1 for j in subset)
                rows = np.zeros((count, len(self._terms)))
                for other, other_place in placed:
                    if other.numbers == product.numbers and subset <= other.coding.keys():
                        rows[:, other_place] = other.averaged_contrasts(subset, self.columns)
                        is_shared |= other.term != product.term
                blocks.append(rows)
        return np.vstack(blocks) if is_shared else None

    def coded(self, intercept: bool, penalised: bool) -> "FormulaSchema":
        return self

    def read(
        self, X: Any, owner: str, *, fitting: bool = False, allow_1d: bool = False
    ) -> Features:
        if isinstance(X, Features):
            return X
        variables = compute(self.formula.regressors, Frame(X), self.memory)
        if variables.widths != self.widths:
            raise ValueError("the formula gives other columns for this data than it did in the fit")
        variables.warn_if_undefined()
        return variables.features

    def _codes(
        self, j: int, features: Features, present: Array | None, unseen: list[Unseen] | None
    ) -> Array:
        """Each row's level of a category, or a negative number if it has none that is known."""
        column = self.columns[j]
        _, [codes], _ = column.block(column.conformed(features.columns[j]), present, unseen)
        return codes

    def _cells(self, coding: dict[int, bool], codes: dict[int, Array]) -> Array:
        """Each row's term, counted from 1. It is 0 in a baseline, and -1 for an unknown level."""
        if [*coding.values()] == [True]:
            return codes[next(iter(coding))]
        cells: Any = np.int32(1)
        stride = 1
        for j, skips in coding.items():
            cells = cells + (codes[j] - np.int32(skips)) * np.int32(stride)
            stride *= len(self.columns[j].levels) - skips
        for j in filter(coding.get, coding):
            cells = cells * (codes[j] != 0)
        is_unknown = np.logical_or.reduce([codes[j] < 0 for j in coding])
        return np.where(is_unknown, np.int32(-1), cells)

    def _rows_in_empty_cells(
        self,
        categories: tuple[int, ...],
        codes: dict[int, Array],
        present: Array | None,
        unseen: list[Unseen] | None,
    ) -> Array:
        """The fit says nothing of an empty cell, so it counts as a level that was never seen."""
        cells = self._cells(dict.fromkeys(categories, False), codes)
        rows = (cells > 0) & ~np.isin(cells, self.seen_cells[categories])
        rows = rows if present is None else rows & present
        if not rows.any():
            return rows
        examples = np.flatnonzero(rows)[np.unique(cells[rows], return_index=True)[1]]
        name = ":".join(self.columns[j].name for j in categories)
        labels = [
            ":".join(str(self.columns[j].levels[codes[j][row]]) for j in categories)
            for row in examples
        ]
        if unseen is None:
            raise ValueError(
                f"{name!r} has the cell {labels[0]!r} at row {examples[0]}, which the model has "
                'not seen. A model with missing="drop" or missing="mean" accepts such rows'
            )
        unseen.append(Unseen(name, labels, rows))
        return rows

    def encode(
        self, features: Features, present: Array | None = None, unseen: list[Unseen] | None = None
    ) -> Table:
        codes, numbers = {}, {}
        for j, column in enumerate(self.columns):
            if column.kind == "category":
                codes[j] = self._codes(j, features, present, unseen)
            elif isinstance(values := column.conformed(features.columns[j]), Numbers):
                numbers[j] = values
        empty = {
            categories: self._rows_in_empty_cells(categories, codes, present, unseen)
            for categories in self.seen_cells
        }
        blocks: list[Block] = []
        for product in self.products:
            factors = [numbers[j] for j in product.numbers]
            if not product.coding:
                blocks.append(number_block(factors[0] if len(factors) == 1 else _times(factors)))
                continue
            cells = self._cells(product.coding, codes)
            if (rows := empty.get(tuple(product.coding))) is not None:
                cells = np.where(rows, np.int32(-1), cells)
            levels = product.size(self.columns) + 1
            if factors:
                blocks.append(("slopes", [cells, _times(factors).whole()], levels))
            else:
                blocks.append(("category", [cells], levels))
        return _plumbfit.Table(features.rows, blocks, self.fill)


def _times(factors: Sequence[Numbers]) -> Numbers:
    floats = (np.require(factor.whole(), np.float64, ["C", "A"]) for factor in factors)
    with np.errstate(all="ignore"):
        return Numbers([functools.reduce(np.multiply, floats)])
