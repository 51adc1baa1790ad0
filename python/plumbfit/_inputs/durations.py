"""A length of time, however it is written, as whole nanoseconds."""

import datetime
import re
from fractions import Fraction
from typing import Any

import numpy as np

_SECOND = 10**9
_SPELLINGS = {
    1: "ns nanosecond",
    10**3: "us µs microsecond",
    10**6: "ms millisecond",
    _SECOND: "s sec second",
    60 * _SECOND: "m min minute",
    3600 * _SECOND: "h hr hour",
    86_400 * _SECOND: "d day",
    604_800 * _SECOND: "w week",
}
_UNITS = {word: size for size, words in _SPELLINGS.items() for word in words.split()}
_UNITS |= {f"{word}s": size for word, size in _UNITS.items() if len(word) > 2}
_PART = r"\s*(\d+(?:\.\d+)?)\s*([^\W\d]+)\s*"


def _is_offset(value: Any) -> bool:
    return type(value).__module__ == "pandas._libs.tslibs.offsets"


def is_duration(value: Any) -> bool:
    return isinstance(value, str | datetime.timedelta | np.timedelta64) or _is_offset(value)


def _from_parts(parts: list[tuple[Any, str]]) -> int | None:
    # A capital M is a month, which has no one length.
    sizes = [None if unit in ("M", "MS") else _UNITS.get(unit.lower()) for _, unit in parts]
    if None in sizes:
        return None
    return round(
        sum(Fraction(count) * (size or 0) for (count, _), size in zip(parts, sizes, strict=True))
    )


def nanoseconds_of(value: Any, name: str) -> int:
    if hasattr(value, "to_timedelta64"):
        value = value.to_timedelta64()
    elif _is_offset(value):
        value = f"{value.n}{value.name}"
    if isinstance(value, str):
        is_sound = len(value) < 100 and re.fullmatch(f"(?:{_PART})+", value)
        length = _from_parts(re.findall(_PART, value)) if is_sound else None
    elif isinstance(value, np.timedelta64):
        unit, step = np.datetime_data(value.dtype)
        length = _from_parts([(int(value.astype(np.int64)) * step, unit)])
    else:
        length = value // datetime.timedelta(microseconds=1) * 1000
    if length is None or length <= 0:
        raise ValueError(
            f'{name} must be a duration above 0, such as "90d" or "1h30m", not {value!r}. The '
            "units are w, d, h, m, s, ms, us and ns; months and years have no one length"
        )
    return length
