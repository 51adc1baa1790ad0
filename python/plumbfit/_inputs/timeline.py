"""The `time` argument as an order of the rows, and a whole period for each."""

from typing import Any, NamedTuple

import numpy as np

from ..exceptions import warn_caller
from .conversion.arrays import Array, is_frame_like
from .conversion.columns import Numbers, Text, from_labels
from .conversion.frames import Source
from .conversion.labels import number_array
from .terms.features import read_features

_DAY = 86_400
_MONTH = 30.436875 * _DAY
# Months, and days in a time zone, differ in length. A step may miss a whole number of periods by
# this share of one, and is not checked beyond this many, where the misses add up.
_SLACK, _LONG_STEP = 0.2, 20
_STRAY_SHARE = 0.1  # Of the steps, this share may miss by more, as where a holiday moved a date.
# A step is cut short to one more than the lag, so with this limit their sum cannot overflow.
MOST_LAG = 2**30


class Timeline(NamedTuple):
    order: Array | None = None  # The present rows in time, unless that is all rows as they are.
    periods: Array | None = None  # The period of each of those, unless there is no gap.
    max_lag: int = 0


def read_time(time: Any, rows: int) -> Numbers:
    if is_frame_like(time):
        columns = Source.of(time, "time").columns("time")
    elif np.asarray(time).dtype.kind in "OUS":
        columns = [from_labels(number_array(time, "time"), "time")]
    else:
        columns = [*read_features(time, allow_1d=True).each_column()]
    if len(columns) != 1:
        raise ValueError(f"time must be one column, but has {len(columns)}")
    if isinstance(column := columns[0], Text):
        raise ValueError(
            f"time must hold numbers or dates, but holds text such as {column.order[:1]}. Parse "
            "it, or number the periods"
        )
    if len(values := column.whole()) != rows:
        raise ValueError(f"X has {rows} rows, but time has {len(values)}")
    return column


def default_lag(periods: int) -> int:
    """Newey and West's (1994) rule for Bartlett weights."""
    return int(4 * (periods / 100) ** (2 / 9))


def _exact_values(time: Numbers) -> Array:
    values = time.whole()
    if time.low is not None:
        return values.astype(np.longdouble) + time.low
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64, copy=False)


def order_in_time(time: Numbers | None, present: Array | None) -> Array | None:
    """The present rows from first to last, or None for all the rows as they stand."""
    rows = None if present is None or present.all() else np.flatnonzero(present)
    if time is not None:
        values = _exact_values(time) if rows is None else _exact_values(time)[rows]
        if not (is_finite := np.isfinite(values)).all():
            row = is_finite.argmin() if rows is None else rows[is_finite.argmin()]
            raise ValueError(f"time is missing or infinite at row {row}")
        if (values[1:] < values[:-1]).any():
            order = np.argsort(values, kind="stable")
            rows = order if rows is None else rows[order]
    return None if rows is None else rows.astype(np.uintp)


def _common_divisor(steps: Array) -> int | None:
    if steps.max() >= 2**62 or (steps != np.rint(steps)).any():
        return None
    return int(np.gcd.reduce(steps.astype(np.int64)))


def _period_length(steps: Array, is_calendar: bool) -> Any:
    """One period, from the steps between successive times."""
    least = steps.min()
    if least == steps.max():
        return least
    divisor = _common_divisor(steps)
    if divisor == least or (divisor and not is_calendar):
        return divisor
    short = np.quantile(steps, _STRAY_SHARE, method="lower")
    length = steps[(steps >= short) & (steps < 1.4 * short)].mean()
    if is_calendar and abs(length / _MONTH - 1) < 0.1:
        length = _MONTH
    counts = steps / length
    is_stray = (abs(counts - np.rint(counts)) > _SLACK) & (counts <= _LONG_STEP)
    if counts.min() > 0.5 and is_stray.mean() <= _STRAY_SHARE:
        return length
    if divisor and divisor % _DAY == 0:
        return divisor
    raise ValueError(
        "time is not evenly spaced, even allowing for gaps, so a lag has no length. Pass a whole "
        "number for each row's period, or leave time out to take the rows as they come"
    )


def _by_unit(order: Array | None, units: Array) -> tuple[Array, Array]:
    """The rows by unit and then in their order, and whether each step is to another unit."""
    rows = np.arange(len(units), dtype=np.uintp) if order is None else order
    rows = rows[np.argsort(units[rows], kind="stable")]
    return rows, np.diff(units[rows]) != 0


def _periods_between(time: Numbers, order: Array | None, is_new_unit: Array) -> tuple[Array, int]:
    """The periods from each row to the next, and the number of distinct times."""
    values = _exact_values(time) if order is None else _exact_values(time)[order]
    steps = np.diff(values)
    if (is_repeat := (steps == 0) & ~is_new_unit).any():
        place = int(is_repeat.argmax())
        first, second = (place, place + 1) if order is None else order[place : place + 2]
        raise ValueError(
            f"rows {first} and {second} have the same time, but Newey-West errors need one row for "
            "each period. For a panel, absorb its units as the first effect"
        )
    spacing = np.diff(np.unique(values)) if is_new_unit.any() else steps
    if not len(spacing):
        return np.ones(len(steps)), 1
    return np.rint(steps / _period_length(spacing, time.kind != "number")), len(spacing) + 1


def timeline_of(
    time: Numbers | None, present: Array | None, rows: int, max_lag: Any, units: Array | None = None
) -> Timeline:
    """Without `time`, the present rows follow each other with no gap. Rows of different `units`
    are further apart than any lag."""
    order = order_in_time(time, present)
    count = rows if order is None else len(order)
    is_new_unit = np.zeros(max(count - 1, 0), bool)
    if units is not None:
        order, is_new_unit = _by_unit(order, units)
        count = int(np.diff(np.flatnonzero(np.r_[True, is_new_unit, True])).max())
    elif time is None:
        return Timeline(order, None, default_lag(count) if max_lag is None else int(max_lag))
    steps = np.ones(len(is_new_unit))
    if time is not None:
        steps, count = _periods_between(time, order, is_new_unit)
    lag = default_lag(count) if max_lag is None else int(max_lag)
    within = steps[~is_new_unit]
    if within.max(initial=1) == 1:
        if not is_new_unit.any():
            return Timeline(order, None, lag)
    elif 0 < lag < (usual := np.quantile(within, _STRAY_SHARE, method="lower")):
        warn_caller(
            f"nearly all rows are {usual:.0f} or more periods apart, and max_lag is {lag}, so the "
            "errors allow for almost no correlation. Pass the number of each row's period as time",
            UserWarning,
        )
    steps = np.where(is_new_unit, lag + 1, np.minimum(steps, lag + 1))
    return Timeline(order, np.cumsum(np.r_[0, steps].astype(np.int64)), lag)
