"""One column of X or y, as numbers or as labels, whichever library it came from."""

import datetime
import numbers
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import numpy as np

from .arrays import Array, split_real
from .exact import low_parts, may_hold_rounded_integers, split_seconds
from .labels import Labels, count_codes, number_array, object_array, recode

Kind = Literal["number", "time", "zoned time", "duration", "category"]

# Chunks up to this long cost less to join than to hand over one by one.
SHORT_CHUNK = 4096


# Neither class is frozen, as that would triple the cost of making one for each column of a frame.
@dataclass(slots=True)
class Text:
    """A column of labels. A code is a position in `labels`, or -1 for a missing value."""

    labels: list[str]
    codes: Array
    declared: bool  # The dtype says that it is categorical.
    order: list[str]  # The labels in the order that a model gives its levels.
    were_numbers: bool = False  # Or booleans. Their spelling in a file is then lost.
    kind: Kind = "category"

    @classmethod
    def of(cls, found: Labels) -> "Text":
        if set(map(type, values := found.values.tolist())) <= {str}:
            order = values if found.ordered else sorted(values)
            return cls(values, found.codes, found.declared, order)
        found = found.sorted()
        names = [label_text(value) for value in found.values]
        labels, codes = list(dict.fromkeys(names)), found.codes
        if len(labels) < len(names):
            codes = recode(codes, number_array(names, "X").codes)
        were_numbers = all(isinstance(value, numbers.Real) for value in values)
        return cls(labels, codes, found.declared, labels, were_numbers)

    def counts(self, present: Array | None) -> dict[str, int]:
        """How many present rows have each label."""
        counts = count_codes(self.codes, len(self.labels), present).tolist()
        return dict(zip(self.labels, counts, strict=True))

    def used(self, present: Array | None) -> list[str]:
        """The labels of the present rows, in order."""
        if present is None and not self.declared:
            return self.order
        return [*filter(self.counts(present).get, self.order)]

    def has_gaps(self, present: Array | None = None) -> bool:
        return bool((self.codes if present is None else self.codes[present]).min(initial=0) < 0)

    @property
    def is_blank(self) -> bool:
        return bool(self.codes.max(initial=-1) < 0)

    def as_gaps(self, kind: Kind = "number") -> "Numbers":
        return Numbers([np.full(len(self.codes), np.nan)], kind)


@dataclass(slots=True)
class Numbers:
    """A column of numbers, in the pieces in which the frame stores it."""

    pieces: list[Array]
    kind: Kind = "number"
    low: Array | None = None  # What rounding to float64 took from each value of a single piece.

    def whole(self) -> Array:
        return self.pieces[0] if len(self.pieces) == 1 else np.concatenate(self.pieces)

    def as_text(self) -> Text:
        values = self.whole()
        if self.low is not None:
            pairs = zip(values.tolist(), self.low.tolist(), strict=True)
            values = object_array([int(a) + int(b) if b else a for a, b in pairs])
        return Text.of(number_array(values, "X")._replace(declared=True))


def label_text(value: Any) -> str:
    """A category's name, which does not depend on the library or the dtype that holds it."""
    if getattr(value, "nanoseconds", 0):
        value = value.to_timedelta64()
    if isinstance(value, np.datetime64 | np.timedelta64):
        if (coarse := value.astype(f"{value.dtype.kind}8[us]")) != value:
            return str(value).replace("T", " ")
        value = coarse.item()
    if isinstance(value, float | np.floating):
        # A gap turns integers into floats, and some libraries widen float32.
        single = abs(float(value)) < 1e38 and float(np.float32(value)) == value
        value = int(value) if value.is_integer() else np.float32(value) if single else value
    if isinstance(value, datetime.timedelta):
        value = datetime.timedelta(value.days, value.seconds, value.microseconds)
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.date) else str(value)


_MAY_BE_NUMBER = re.compile(r"\d|inf|nan", re.IGNORECASE)


def are_words(labels: list[str]) -> bool:
    """A quick test that no label could be a number or a date."""
    text = " ".join(labels).lower()
    return text.isascii() and not any(map(text.__contains__, (*"0123456789", "inf", "nan")))


def not_numbers(labels: list[str]) -> list[str]:
    """The labels that do not read as a number."""

    def reads(label: str) -> bool:
        try:
            float(label.replace(",", "").strip().strip("$€£%"))
        except ValueError:
            return False
        return "_" not in label

    # Searching first saves an exception for each ordinary word.
    return [label for label in labels if not (_MAY_BE_NUMBER.search(label) and reads(label))]


def as_guessed(label: str) -> str | None:
    """What a label becomes once a reader of files has taken it for a number or a boolean."""
    if label.lower() in ("true", "false"):
        return label.capitalize()
    for kind in (int, float) if _MAY_BE_NUMBER.search(label) and "_" not in label else ():
        with suppress(ValueError):
            return label_text(kind(label))
    return None


_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"[0-3]?\d", r"[12]\d{3}"
_DATE_FORMS = (
    rf"{_YEAR}[-/.]([01]?\d|{_MONTH})[-/.]{_DAY}",
    rf"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}|{_DAY}/{_DAY}/\d\d|[0-3]\d[-.][01]\d[-.]\d\d",
    rf"{_DAY}(st|nd|rd|th)?[-/ ]?{_MONTH}[-/, ]*({_YEAR}|\d\d)",
    rf"{_MONTH}[-/ ]({_DAY}(st|nd|rd|th)?[-/, ]+)?{_YEAR}",
    rf"{_YEAR}[-/](0[1-9]|1[0-2])|{_YEAR}[01]\d[0-3]\d(?=[ T])",
)
# A weekday may come before the date, and a time of day after it.
_DATE = re.compile(
    rf"\s*((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({'|'.join(_DATE_FORMS)})(,?[ T]\d.*)?\s*",
    re.IGNORECASE,
)


def dates_among(labels: list[str]) -> list[str]:
    """The labels that read as a date."""
    return [*filter(_DATE.fullmatch, labels)]


def not_usable(name: Any, dtype: Any) -> ValueError:
    return ValueError(f"column {name!r} has dtype {dtype}, not numbers")


def from_times(values: Array, zoned: bool = False) -> Numbers:
    """A column of datetime64 or timedelta64."""
    high, low = split_seconds(values)
    kind: Kind = "duration" if values.dtype.kind == "m" else "zoned time" if zoned else "time"
    return Numbers([high], kind, low)


def from_rounded(high: Array, exact: Callable[[], Array]) -> Numbers:
    """A column that had to become float64. `exact` gives its values, with anything at the gaps."""
    return Numbers(
        [high], low=low_parts(exact(), high) if may_hold_rounded_integers(high) else None
    )


def from_matrix(high: Array, low: Array | None, kind: Kind = "number") -> list[Numbers]:
    lows = [None] * high.shape[1] if low is None else low.reshape(high.shape).T.copy()
    return [
        Numbers([column], kind, low if low is not None and low.any() else None)
        for column, low in zip(high.T, lows, strict=True)
    ]


def _numpy_time(value: Any, kind: str) -> Any:
    if getattr(value, "tzinfo", None):
        value = value.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    # pandas' times are Python's with nanoseconds added, which NumPy would overlook.
    return value.to_numpy() if hasattr(value, "to_numpy") else np.array(value, f"{kind}8")[()]


def _from_objects(values: Array, codes: Array, name: Any) -> Numbers | None:
    """Numbers or times that a column of Python objects holds."""
    if str in (types := set(map(type, values))):
        return None

    def all_are(kind: Any) -> bool:
        return all(issubclass(own, kind) for own in types)

    if all_are(numbers.Real | Decimal | np.bool_) and np.timedelta64 not in types:
        high, low = split_real(np.append(values.astype(object), np.nan), "X")
        return Numbers([high.take(codes)], low=None if low is None else low.take(codes))
    kind = "M" if all_are(datetime.date | np.datetime64) else "m"
    if kind == "m" and not all_are(datetime.timedelta | np.timedelta64):
        return None
    zoned, *mixed = {getattr(value, "tzinfo", None) is not None for value in values}
    if mixed:
        raise ValueError(f"column {name!r} mixes dates with a time zone and dates with none")
    times = [*(_numpy_time(value, kind) for value in values), np.array("NaT", f"{kind}8")[()]]
    return from_times(np.array(times).take(codes), zoned)


def from_labels(found: Labels, name: Any) -> Numbers | Text:
    """A column whose dtype is not numeric. Python objects may still be numbers or times."""
    may_convert = not found.declared and len(found.values)
    if may_convert and (converted := _from_objects(found.values, found.codes, name)):
        return converted
    return Text.of(found)
