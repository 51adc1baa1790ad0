"""A regression for the window that ends at each row."""

import re
from typing import Any, NamedTuple

import numpy as np

from .. import _plumbfit
from .._inputs.conversion.alignment import check_aligned, index_of
from .._inputs.conversion.columns import Numbers
from .._inputs.conversion.grouping import number_labels
from .._inputs.durations import is_duration, nanoseconds_of
from .._inputs.parameters import check_number
from .._inputs.terms.features import Table, number_block
from .._inputs.timeline import read_time
from .results import Fits, infinite_rows, read_rows, split_records

_LONGEST = 10**100  # Any longer window or half-life is the same.


class Windows(NamedTuple):
    """Lengths are in rows, in the unit of a time that is a number, or else in nanoseconds."""

    length: tuple[float, float] | None  # Its nearest float, and what that leaves.
    half_life: float | None
    time: Table | None
    is_calendar: bool
    least_span: int  # A window needs so many rows, and so many of them present.
    least_rows: int


def _seems_months(value: Any, time: Numbers) -> bool:
    is_bare_minutes = isinstance(value, str) and re.fullmatch(r"\s*\d{1,2}\s*m\s*", value)
    if not is_bare_minutes:
        return False
    steps = np.diff(time.whole().ravel())
    return bool(steps.any()) and not (steps % 86_400).any()


def _length(name: str, value: Any, time: Numbers | None) -> Any:
    is_calendar = time is not None and time.kind != "number"
    if is_duration(value):
        if not is_calendar:
            lack = "there is no time" if time is None else "time holds plain numbers"
            raise ValueError(f"{name} is the duration {value!r}, but {lack}. Pass dates as time")
        if time is not None and _seems_months(value, time):
            raise ValueError(
                f"{name}={value!r} is in minutes, but time holds whole days. Months have no one "
                'length: write days, such as "90d"'
            )
        return nanoseconds_of(value, name)
    if is_calendar:
        raise ValueError(
            f'time holds dates, so {name} must be a duration such as "90d", not {value!r}. To '
            "count rows or periods, leave time out or number the periods. A window and a half-life "
            "are in the same measure"
        )
    check_number(name, value, above=True, whole=name == "window" and time is None)
    return min(value.item() if isinstance(value, np.generic) else value, _LONGEST)


def _windows(
    window: Any, half_life: Any, min_rows: Any, time: Numbers | None, rows: int
) -> Windows:
    length = None if window is None else _length("window", window, time)
    span = length if length and time is None else None
    if min_rows is not None:
        check_number("min_rows", min_rows, least=1, whole=True)
        if span and min_rows > span:
            raise ValueError(f"min_rows={min_rows} is more than window={window}")
    return Windows(
        length=length and (float(length), float(length - type(length)(float(length)))),
        half_life=None if half_life is None else float(_length("half_life", half_life, time)),
        time=None if time is None else _plumbfit.Table(rows, [number_block(time)]),
        is_calendar=time is not None and time.kind != "number",
        least_span=1 if min_rows else min(span or 1, rows + 1),
        least_rows=min(min_rows or 1, rows + 1),
    )


def fit_rolling(
    X: Any,
    y: Any,
    window: Any = None,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    time: Any = None,
    half_life: Any = None,
    alpha: float = 0.0,
    min_rows: int | None = None,
    fit_intercept: bool = True,
) -> Fits:
    """Fit, for each row, the window of rows that ends with it. No later row affects a result.

    Parameters
    ----------
    X : array or frame of shape (n, p) or (n,)
    y : array, series or frame of shape (n,) or (n, targets)
    window : int, duration or None
        A number of rows. With `time`, a duration: the window has the rows so far whose time is in
        (t − window, t]. None takes all the rows so far.
    sample_weight : array of shape (n,), optional
        Precision weights. A row of weight 0 is absent.
    groups : array or series of shape (n,), or frame of shape (n, keys), optional
        A window has only rows of its own group. The groups' rows may be interleaved.
    time : array or series of shape (n,), optional
        Dates or numbers, which must not fall within a group. With dates, a duration is a
        `timedelta`, a `timedelta64` or text such as "90d"; with numbers, a number.
    half_life : number or duration, optional
        A row's weight halves with each so many rows that follow it, or with so much time.
    alpha : float
        The penalty of `Ridge`.
    min_rows : int, optional
        Fit a window whenever it has this many usable rows. By default a window of rows must be
        full, if only with gaps, and any other needs only enough rows.
    fit_intercept : bool

    Returns
    -------
    Fits
        A row for each row of X, in its order.

    Examples
    --------
    >>> from plumbfit import fit_rolling
    >>> fits = fit_rolling([0, 1, 2, 3], [1, 3, 4, 8], window=3)
    >>> fits.coef[:, 0], fits.forecast.round(2)
    (array([nan, nan, 1.5, 2.5]), array([ nan,  nan,  nan, 5.67]))
    """
    check_aligned(X=X, y=y, sample_weight=sample_weight, groups=groups, time=time)
    data = read_rows(X, y, sample_weight, fit_intercept, alpha)
    times = None if time is None else read_time(time, data.rows)
    windows = _windows(window, half_life, min_rows, times, data.rows)
    grouping = None
    if groups is not None:
        labels, codes = number_labels(groups, "groups", data.rows, data.present)
        grouping = codes, len(labels)
    records = _plumbfit.fit_rolling(
        *(data.x, data.targets, data.weights, windows),
        groups=grouping,
        is_infinite=infinite_rows(data).view(np.uint8),
        intercept=bool(fit_intercept),
        alpha=alpha,
    )
    return Fits(**split_records(records, data), index=index_of(X))
