"""Many small regressions at once: one for each group, or for each window."""

import datetime
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _plumbfit
from .._inputs.conversion.alignment import check_aligned, index_of
from .._inputs.conversion.arrays import Array
from .._inputs.conversion.grouping import number_labels
from .._inputs.dataset import Dataset, prepare
from .._inputs.parameters import check_number
from .._inputs.terms.features import INFINITE
from .._to_frame import to_frame

_STATUSES = np.array([*_plumbfit.STATUS_NAMES, "infinite"], dtype=object)


@dataclass(frozen=True, eq=False)
class Fits:
    """A row of results for each of m groups or windows.

    Attributes
    ----------
    coef, stderr : arrays of shape (m, p)
        A column for each of `terms`.
    intercept, intercept_stderr, r2 : arrays of shape (m,)
    n_rows : array of shape (m,)
        The rows used, which leaves out those with a missing value or a weight of 0.
    status : array of str of shape (m,)
        "ok"; "inaccurate" if the condition number is past 1e9, so that fewer than 12 digits may be
        right; or, with estimates of NaN, "too_few_rows", "dependent" (columns), "infinite" (a
        value) or "out_of_range" (a coefficient).
    terms : list of str
    groups : array of shape (m,), or None for windows

    Examples
    --------
    >>> from plumbfit import fit_groups
    >>> fits = fit_groups([0, 1, 2, 0, 1, 2], [1, 2, 3, 0, 3, 6], groups=list("aaabbb"))
    >>> fits.status.tolist(), fits.n_rows.tolist()
    (['ok', 'ok'], [3, 3])
    """

    coef: Array
    intercept: Array
    stderr: Array
    intercept_stderr: Array
    r2: Array
    n_rows: Array
    status: Array
    terms: list[str]
    groups: Array | None = None
    index: Any = None  # For windows, that of X if it was a pandas object.

    def to_frame(self, backend: str = "pandas") -> Any:
        """The results as a frame.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}

        Returns
        -------
        frame with a row for each group or window

        Examples
        --------
        >>> from plumbfit import fit_groups
        >>> fits = fit_groups([0, 1, 2, 0, 1, 2], [1, 2, 3, 0, 3, 6], groups=list("aaabbb"))
        >>> fits.to_frame().columns.tolist()
        ['group', 'status', 'n_rows', 'r2', 'intercept', 'x0', 'intercept_stderr', 'x0_stderr']
        """
        columns: list[tuple[str, Any]] = [] if self.groups is None else [("group", self.groups)]
        columns += [(name, getattr(self, name)) for name in ("status", "n_rows", "r2", "intercept")]
        columns += [
            *zip(self.terms, self.coef.T, strict=True),
            ("intercept_stderr", self.intercept_stderr),
        ]
        columns += zip((f"{term}_stderr" for term in self.terms), self.stderr.T, strict=True)
        return to_frame(columns, backend, self.index)


def _prepare(X: Any, y: Any, sample_weight: Any, intercept: bool) -> Dataset:
    data = prepare(
        X, y, sample_weight, missing="drop", intercept=intercept, allow_1d=True, drop_infinite=True
    )
    if len(data.target_names) != 1:
        raise ValueError(f"y must be one target, but has shape {data.y.shape}")
    return data


def _fits(
    records: _plumbfit.BatchFits, data: Dataset, infinite: Any, groups: Array | None = None
) -> Fits:
    """Split the core's records, blanking those that `infinite` selects."""
    estimates = records.estimates
    if infinite is not None:
        estimates[infinite] = np.nan
        records.statuses[infinite] = len(_STATUSES) - 1
    p = data.x.shape[1]
    return Fits(
        coef=estimates[:, :p],
        intercept=estimates[:, p],
        stderr=estimates[:, p + 1 : 2 * p + 1],
        intercept_stderr=estimates[:, 2 * p + 1],
        r2=estimates[:, -1],
        n_rows=records.rows,
        status=_STATUSES.take(records.statuses),
        terms=data.schema.terms,
        groups=groups,
    )


def fit_groups(
    X: Any, y: Any, groups: Any, sample_weight: Any = None, *, fit_intercept: bool = True
) -> Fits:
    """Fit each group of rows on its own. Rows with a missing value are left out.

    Parameters
    ----------
    X : array or frame of shape (n, p) or (n,)
    y : array or series of shape (n,)
    groups : array or series of shape (n,), or frame of shape (n, keys)
        The label of each row. Several keys give labels that are tuples.
    sample_weight : array of shape (n,), optional
        Precision weights. A row of weight 0 is absent.
    fit_intercept : bool

    Returns
    -------
    Fits
        A row for each of the sorted labels, `Fits.groups`.

    Examples
    --------
    >>> from plumbfit import fit_groups
    >>> fits = fit_groups([0, 1, 2, 0, 1, 2], [1, 2, 3, 0, 3, 6], groups=list("aaabbb"))
    >>> fits.groups.tolist(), fits.coef[:, 0]
    (['a', 'b'], array([1., 3.]))
    """
    check_aligned(X=X, y=y, sample_weight=sample_weight, groups=groups)
    data = _prepare(X, y, sample_weight, fit_intercept)
    present = data.present
    labels, codes = number_labels(groups, "groups", data.rows, present)
    infinite = None if data.dropped is None else codes[(data.dropped >= INFINITE) & (codes >= 0)]
    used = codes if present is None else np.where(present, codes, np.int32(-1))
    records = _plumbfit.fit_groups(
        data.x,
        data.targets,
        data.weights,
        codes=used,
        count=len(labels),
        intercept=bool(fit_intercept),
    )
    return _fits(records, data, infinite, labels)


def fit_rolling(
    X: Any,
    y: Any,
    window: int | None,
    sample_weight: Any = None,
    *,
    min_rows: int | None = None,
    fit_intercept: bool = True,
) -> Fits:
    """Fit, for each row, the window of rows that ends with it.

    Parameters
    ----------
    X : array or frame of shape (n, p) or (n,)
    y : array or series of shape (n,)
    window : int or None
        The number of rows in a window. None takes all the rows so far.
    sample_weight : array of shape (n,), optional
        Precision weights. A row of weight 0 is absent.
    min_rows : int, optional
        Fit a window whenever it has this many usable rows. By default the rows before the first
        full window get NaN, and a window with gaps is fitted to what is left.
    fit_intercept : bool

    Returns
    -------
    Fits
        A row for each row of X.

    Examples
    --------
    >>> from plumbfit import fit_rolling
    >>> fit_rolling([0, 1, 2, 3], [1, 3, 4, 8], window=3).coef[:, 0]
    array([nan, nan, 1.5, 2.5])
    """
    if isinstance(window, np.timedelta64 | datetime.timedelta):
        raise ValueError(f"window is a number of rows, so it cannot be the duration {window!r}")
    if window is not None:
        check_number("window, unless None,", window, least=1, whole=True)
    if min_rows is not None:
        check_number("min_rows", min_rows, least=1, whole=True)
        if window is not None and min_rows > window:
            raise ValueError(f"min_rows={min_rows} is more than window={window}")
    data = _prepare(X, y, sample_weight, fit_intercept)
    length, beyond = min(window or data.rows, data.rows), data.rows + 1
    records = _plumbfit.fit_rolling(
        data.x,
        data.targets,
        data.weights,
        length=length,
        least_span=1 if min_rows else min(window or 1, beyond),
        least_rows=min(min_rows or 1, beyond),
        intercept=bool(fit_intercept),
    )
    infinite = None
    if data.dropped is not None:
        rows = np.arange(data.rows)
        last_seen = np.maximum.accumulate(np.where(data.dropped >= INFINITE, rows, -length))
        infinite = rows - last_seen < length
    return replace(_fits(records, data, infinite), index=index_of(X))
