"""How one column of X becomes terms of a model."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..._wording import listed
from ..conversion.arrays import Array
from ..conversion.columns import (
    Kind,
    Numbers,
    Text,
    are_words,
    as_guessed,
    dates_among,
    not_numbers,
)
from ..conversion.labels import recode
from .features import Block, number_block

# A term as a constant plus multiples of other terms, each given by its position.
Combination = tuple[float, list[tuple[int, float]]]

_FEW_LABELS = 20
_UNITS = {"number": "", "duration": "[seconds]"}
CONTENTS = {
    "number": "numbers",
    "time": "dates with no time zone",
    "zoned time": "dates with a time zone",
    "duration": "durations",
    "category": "text",
}


_DTYPE_ADVICE = "give it a categorical dtype if it holds categories"


def _check_unparsed(name: str, values: Text, used: list[str], present: Array | None) -> None:
    """Refuse text that is mostly dates or numbers."""
    labels, sample = used[:100_000], used[:: len(used) // 32 + 1]
    if (dates := dates_among(sample)) and 2 * len(dates) >= len(sample):
        raise ValueError(
            f"column {name!r} is text that holds dates, such as {dates[0]!r}. Parse it (with "
            "to_datetime, or parse_dates in read_csv; Dask turns date objects into text, so it "
            f"needs this for them too), or {_DTYPE_ADVICE}"
        )
    others = not_numbers(labels)
    mostly_numbers = len(labels) > max(_FEW_LABELS, 2 * len(others))
    if len(others) < len(labels) and not mostly_numbers:
        rows_of = values.counts(present).__getitem__
        mostly_numbers = 2 * sum(map(rows_of, others)) < sum(map(rows_of, labels))
    if mostly_numbers:
        strays = f", apart from {listed([*map(repr, others)], 5)}" if others else ""
        raise ValueError(
            f"column {name!r} is text that is mostly numbers{strays}. Convert it to numbers (for "
            f"example with na_values or null_values in read_csv), or {_DTYPE_ADVICE}"
        )


def _check_text(
    name: str, values: Text, used: list[str], present: Array | None, partial: bool
) -> None:
    """Refuse text that is unlikely to be meant as categories, given its `used` labels.

    A few rows of a stream may well be all different, so a `partial` view must show many labels.
    """
    if not are_words(used):
        _check_unparsed(name, values, used, present)
    rows_per_label = 5 if len(used) >= 100 else 2 if len(used) >= 8 and not partial else 0
    if not rows_per_label:
        return
    total = np.count_nonzero(
        values.codes >= 0 if present is None else (values.codes >= 0) & present
    )
    if total < rows_per_label * len(used):
        raise ValueError(
            f"column {name!r} is text that is nearly unique per row ({len(used)} values in "
            f"{total} rows), like a name or an identifier. Drop it, or {_DTYPE_ADVICE}"
        )


_GUESS_ADVICE = (
    "A reader that guesses each chunk's dtype turns codes such as 01 into numbers. Give the column "
    "one dtype throughout, such as dtype=str in read_csv"
)


def _check_spelling(name: str, numbers: Iterable[str | None], levels: Iterable[str | None]) -> None:
    """Refuse labels that were numbers, if one could be a level spelled in another way."""
    numbers = set(numbers) - {None}
    for level in filter(None, levels):
        if (guess := as_guessed(level)) != level and guess in numbers:
            raise ValueError(
                f"column {name!r} has {guess} in some rows and the category {level!r} in others, "
                f"which may or may not be the same. {_GUESS_ADVICE}"
            )


class Unseen(NamedTuple):
    """The labels of a column that the fit never saw, and the rows that have one."""

    column: str
    labels: list[str]
    rows: Array


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    levels: tuple[str | None, ...] = ()  # Those seen. None is the level of missing values.
    baseline: bool = True  # Whether the first level goes without a term.
    order: tuple[str, ...] = ()  # The order that the dtype declares, unless that is alphabetical.
    were_numbers: bool = field(default=False, compare=False)  # Some of the levels, that is.

    @classmethod
    def learn(
        cls,
        name: str,
        values: Numbers | Text,
        present: Array | None,
        missing_level: bool,
        partial: bool,
    ) -> "Column":
        if isinstance(values, Numbers):
            return plain_column(name, values.kind)
        used = values.used(present)
        if not values.declared:
            _check_text(name, values, used, present, partial)
        order = () if values.order == sorted(values.order) else tuple(values.order)
        levels = (*used, None) if missing_level and values.has_gaps(present) else tuple(used)
        return cls(name, "category", levels, order=order, were_numbers=values.were_numbers)

    def level_name(self, level: str | None) -> str:
        return f"{self.name}[{'<missing>' if level is None else level}]"

    @property
    def terms(self) -> list[str]:
        if self.kind == "category":
            return [self.level_name(level) for level in self.levels[self.baseline :]]
        return [self.name + _UNITS.get(self.kind, "[seconds since 1970]")]

    @property
    def used_order(self) -> list[str]:
        """The declared order without the labels that no row had, which a file must not reveal."""
        return [*filter(set(self.levels).__contains__, self.order)]

    def united(self, other: "Column") -> "Column":
        """The column with the other's levels too, in the order that one fit of both would give."""
        if self.kind != other.kind:
            raise ValueError(
                f"cannot merge moments whose column {self.name!r} holds {CONTENTS[self.kind]} in "
                f"one and {CONTENTS[other.kind]} in the other"
            )
        if set(other.levels) <= set(self.levels):
            return self
        for first, second in ((self, other), (other, self)):
            if first.were_numbers:
                _check_spelling(self.name, first.levels, second.levels)
        # A loaded model knows only part of the declared order.
        fuller = other.order if set(self.order) < set(other.order) else self.order + other.order
        order, seen = tuple(dict.fromkeys(fuller)), {*self.levels, *other.levels}
        ranked = dict.fromkeys(
            [*order, *sorted(level for level in seen if level is not None), None]
        )
        levels = tuple(level for level in ranked if level in seen)
        were_numbers = self.were_numbers or other.were_numbers
        return replace(self, levels=levels, order=order, were_numbers=were_numbers)

    def extended(self, values: Numbers | Text, present: Array | None) -> "Column":
        """The column with any new levels in a further chunk of a stream."""
        if isinstance(text := self.conformed(values), Numbers):
            return self
        if not (new := sorted(set(text.used(present)) - set(self.levels))):
            return self
        if isinstance(values, Numbers) and not_numbers([*filter(None, self.levels)]):
            raise ValueError(
                f"column {self.name!r} held text, but now holds numbers such as {new[0]}, which "
                f"is none of its categories. {_GUESS_ADVICE}"
            )
        # The column is known to hold labels, so a chunk may have a few that look like numbers.
        text = replace(text, declared=True) if len(new) <= _FEW_LABELS else text
        return self.united(Column.learn(self.name, text, present, False, True))

    def restricted_to(self, values: Numbers | Text, present: Array) -> "Column":
        """The column with only the levels that some of its own rows have."""
        if isinstance(values, Numbers):
            return self
        seen = {*values.used(present), *[None] * values.has_gaps(present)}
        return replace(self, levels=tuple(filter(seen.__contains__, self.levels)))

    def terms_from(self, old: "Column", start: int) -> list[Combination]:
        """The terms from those of `old`, which has no other levels and begins at `start`."""
        if self.kind != "category":
            return [(0, [(start, 1)])]
        dummies = {level: j for j, level in enumerate(old.levels[old.baseline :], start)}
        known: dict[str | None, Combination] = {
            level: (0, [(j, 1)]) for level, j in dummies.items()
        }
        if old.baseline and old.levels:
            known[old.levels[0]] = (1, [(j, -1) for j in dummies.values()])
        return [known.get(level, (0, [])) for level in self.levels[self.baseline :]]

    def _as_text(self, values: Numbers) -> Text:
        text, truth = values.as_text(), {"0": "False", "1": "True"}
        # A gap turns booleans into floats.
        known = set(self.levels) & {*truth, *truth.values()}
        if known and known.isdisjoint(truth) and set(text.labels) <= set(truth):
            labels = [truth[label] for label in text.labels]
            return replace(text, labels=labels, order=labels)
        return text

    def conformed(self, values: Numbers | Text) -> Numbers | Text:
        """New values as this column's kind."""
        if values.kind != self.kind:
            # A column with no values at all has whatever dtype its reader fell back on.
            if isinstance(values, Numbers):
                blank = np.isnan(values.whole()).all()
                if self.kind == "category" and (blank or values.kind == "number"):
                    values = self._as_text(values)
                elif blank:
                    values = replace(values, kind=self.kind)
            elif values.is_blank:
                values = values.as_gaps(self.kind)
        if values.kind == self.kind:
            if isinstance(values, Text) and values.were_numbers and not self.were_numbers:
                _check_spelling(self.name, values.labels, self.levels)
            return values
        examples = not_numbers(values.order)[:1] if isinstance(values, Text) else []
        raise ValueError(
            f"column {self.name!r} held {CONTENTS[self.kind]} when the model was fitted, but now "
            f"holds {CONTENTS[values.kind]}{''.join(f' such as {e!r}' for e in examples)}"
        )

    def block(
        self, values: Numbers | Text, present: Array | None, found: list[Unseen] | None
    ) -> Block:
        """The column for the core. An unseen label is an error, unless there is a list of those
        `found` to add it to; the core then takes it for a gap."""
        if isinstance(values, Numbers):
            return number_block(values)
        known = {level: code for code, level in enumerate(self.levels, not self.baseline)}
        unseen = -2
        new_codes = [known.get(label, unseen) for label in values.labels]
        if None not in known and new_codes == list(range(len(new_codes))):
            codes = np.require(values.codes, np.int32, ["C", "A"])
        else:
            codes = recode(values.codes, new_codes, missing=known.get(None, -1))
        if unseen in new_codes:
            rows = codes == unseen if present is None else (codes == unseen) & present
            if rows.any() and found is not None:
                found.append(Unseen(self.name, values.used(rows), rows))
            elif rows.any():
                raise ValueError(
                    f"column {self.name!r} has the category "
                    f"{values.labels[values.codes[rows.argmax()]]!r} at row {rows.argmax()}, which "
                    f"the model has not seen (it knows {listed([*map(repr, self.levels)])}). A "
                    'model with missing="drop" or missing="mean" accepts such rows'
                )
        return ("category", [codes], len(self.levels[self.baseline :]) + 1)


@functools.lru_cache(maxsize=4096)
def plain_column(name: str, kind: Kind = "number") -> Column:
    """A column with no levels. Making one for each column would double the time of a small fit."""
    return Column(name, kind)
