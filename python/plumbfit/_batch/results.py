"""The results of many small fits, and the reading of their rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _plumbfit
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import Dataset, prepare
from .._inputs.parameters import check_number
from .._inputs.terms.features import INFINITE
from .._to_frame import to_frame

_STATUSES = np.array(_plumbfit.STATUS_NAMES, dtype=object)
_HEADER = 2  # A record starts with its number of rows and its status.


@dataclass(frozen=True, eq=False)
class Fits:
    """A row of results for each of m groups or windows.

    With a 2-D y of several targets, every array of numbers but `n_rows` has them as a second axis.

    Attributes
    ----------
    coef, stderr : arrays of shape (m, p)
        A column for each of `terms`. Ridge has no standard errors.
    intercept, intercept_stderr, r2 : arrays of shape (m,)
    n_rows : array of shape (m,)
        The rows used, which leaves out those with a missing value or a weight of 0.
    status : array of str of shape (m,)
        "ok"; "dependent" if some coefficients are not determined, and those are NaN; "inaccurate"
        if fewer than 12 digits may be right; or, with all estimates NaN, "too_few_rows",
        "infinite" (a value) or "out_of_range" (a coefficient).
    fitted, residuals : arrays of shape (n,)
        For each row of X, by its own group's fit or by that of the window that ends with it.
    forecast : array of shape (n,), or None for groups
        Each row's prediction by the window before its own.
    terms, targets : lists of str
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
    # Pickles of version 0.1.0 lack the rest.
    targets: tuple[str, ...] = ("y",)
    fitted: Any = None
    residuals: Any = None
    forecast: Any = None

    def _key_columns(self, joinable: bool) -> list[tuple[str, Any]]:
        return [] if self.groups is None else [("group", self.groups)]

    def _key_dtypes(self, backend: str) -> dict[str, Any]:
        return {}

    def _estimates(self, target: Any, joinable: bool) -> list[tuple[str, Any]]:
        suffix = "_coef" if joinable else ""
        columns = [("r2", self.r2[target]), (f"intercept{suffix}", self.intercept[target])]
        columns += zip((term + suffix for term in self.terms), self.coef[target].T, strict=True)
        columns.append(("intercept_stderr", self.intercept_stderr[target]))
        columns += zip(
            (f"{term}_stderr" for term in self.terms), self.stderr[target].T, strict=True
        )
        if joinable and self.forecast is not None:
            by_row = {"fitted": self.fitted, "residual": self.residuals, "forecast": self.forecast}
            columns += [(name, values[target]) for name, values in by_row.items()]
        return columns

    def to_frame(self, backend: str = "pandas", joinable: bool = False) -> Any:
        """The results as a frame. In Polars and Arrow, what is not determined is null.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
        joinable : bool
            Name the columns so that they can go beside the source's: a term's coefficient is
            `term_coef`, and each key of the groups has its own name. Windows also get `fitted`,
            `residual` and `forecast`.

        Returns
        -------
        frame with a row for each group or window
            With several targets, each one's columns start with its name.

        Examples
        --------
        >>> from plumbfit import fit_groups
        >>> fits = fit_groups([0, 1, 2, 0, 1, 2], [1, 2, 3, 0, 3, 6], groups=list("aaabbb"))
        >>> fits.to_frame().columns.tolist()
        ['group', 'status', 'n_rows', 'r2', 'intercept', 'x0', 'intercept_stderr', 'x0_stderr']
        """
        columns = [*self._key_columns(joinable), ("status", self.status), ("n_rows", self.n_rows)]
        if self.r2.ndim == 1:
            columns += self._estimates(slice(None), joinable)
        for t, target in enumerate(self.targets if self.r2.ndim > 1 else ()):
            own = self._estimates((slice(None), t), joinable)
            columns += [(f"{target}_{name}", values) for name, values in own]
        return to_frame(columns, backend, self.index, self._key_dtypes(backend) if joinable else {})


def read_rows(X: Any, y: Any, sample_weight: Any, intercept: bool, alpha: Any) -> Dataset:
    check_number("alpha", alpha)
    options = {"intercept": intercept, "penalised": alpha > 0, "allow_1d": True}
    return prepare(X, y, sample_weight, missing="drop", drop_infinite=True, **options)


def infinite_rows(data: Dataset) -> Array:
    """A flag for each row, or none if no row was dropped."""
    return np.zeros(0, bool) if data.dropped is None else data.dropped >= INFINITE


def split_records(records: Array, data: Dataset) -> dict[str, Any]:
    """The fields of `Fits` that the core's records hold."""
    p, count = data.x.shape[1], len(data.target_names)
    values = records[:, _HEADER:].reshape(
        len(records), count, (records.shape[1] - _HEADER) // count
    )
    values = values if count > 1 else values[:, 0]
    fields = {"coef": values[..., :p], "stderr": values[..., p + 1 : 2 * p + 1]}
    fields["intercept"] = values[..., p]
    later = ("intercept_stderr", "r2", "fitted", "residuals", "forecast")
    fields |= zip(later, np.moveaxis(values[..., 2 * p + 1 :], -1, 0), strict=False)
    header = records[:, :_HEADER].astype(np.int64)
    return {
        **fields,
        "n_rows": header[:, 0],
        "status": _STATUSES.take(header[:, 1]),
        "terms": data.schema.terms,
        "targets": data.target_names,
    }
