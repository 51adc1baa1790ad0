"""A regression for each group of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _plumbfit
from .._inputs.conversion.alignment import check_aligned
from .._inputs.conversion.arrays import Array, is_frame_like
from .._inputs.conversion.columns import label_text
from .._inputs.conversion.frames import Source
from .._inputs.conversion.grouping import is_list_of_series, number_labels
from .._inputs.conversion.labels import object_array
from .._inputs.dataset import check_size
from .._inputs.parameters import check_choice, check_number
from .._inputs.terms.coding import Unseen
from .._inputs.terms.schema import warn_of_unseen
from .._inputs.timeline import MOST_LAG, Timeline, default_lag
from .._to_frame import dtypes_for_joins
from .._wording import listed
from .results import Fits, infinite_rows, read_rows, split_records

_COV_TYPES = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")


def _text_of(label: Any) -> Any:
    return tuple(map(_text_of, label)) if isinstance(label, tuple) else label_text(label)


@dataclass(frozen=True, eq=False)
class GroupFits(Fits):
    """The `Fits` of `fit_groups`, which can predict.

    Attributes
    ----------
    keys : tuple of str
        The names of the columns of the groups.

    Examples
    --------
    >>> from plumbfit import fit_groups
    >>> fit_groups([0, 1, 2, 0, 1, 2], [1, 2, 3, 0, 3, 6], groups=list("aaabbb")).fitted
    array([1., 2., 3., 0., 3., 6.])
    """

    keys: tuple[str, ...] = ("group",)
    _source_dtypes: tuple[str, tuple[Any, ...]] = ("", ())
    _schema: Any = None
    _predictors: Any = None

    def _key_columns(self, joinable: bool) -> list[tuple[str, Any]]:
        assert self.groups is not None
        if not joinable or len(self.keys) == 1:
            return [(self.keys[0] if joinable else "group", self.groups)]
        parts = (object_array([*part]) for part in zip(*self.groups, strict=True))
        return [*zip(self.keys, parts, strict=True)]

    def _key_dtypes(self, backend: str) -> dict[str, Any]:
        library, dtypes = self._source_dtypes
        return dict(zip(self.keys, dtypes, strict=False)) if backend == library else {}

    def _codes_of(self, groups: Any, rows: int) -> Array:
        """Each row's position among the fitted groups, or -1."""
        assert self.groups is not None
        labels, codes = number_labels(groups, "groups", rows, np.zeros(rows, bool))
        if len(labels) and len(self.keys) > 1 and not isinstance(labels[0], tuple):
            raise ValueError(f"groups has one key, but the fit had {listed([*self.keys])}")
        exact = {label: k for k, label in enumerate(self.groups.tolist())}
        found = [exact.get(label, -1) for label in labels.tolist()]
        if -1 in found or self.groups.dtype != labels.dtype:
            # Dates and numbers are the same labels in another dtype.
            by_text = {_text_of(label): k for k, label in enumerate(self.groups)}
            is_time = "M" in (labels.dtype.kind, self.groups.dtype.kind)
            pairs = zip(labels, found, strict=True)
            found = [by_text.get(_text_of(own), -1) if k < 0 or is_time else k for own, k in pairs]
        positions = np.array([*found, -1], np.int32)[codes]
        if unseen := [str(label) for label, k in zip(labels, found, strict=True) if k < 0]:
            rows_unseen = (positions < 0) & (codes >= 0)
            warn_of_unseen([Unseen(", ".join(self.keys), unseen, rows_unseen)], "drop", "the fit")
        return positions

    def predict(self, X: Any, groups: Any) -> Array:
        """Predict each row by its own group's fit.

        Parameters
        ----------
        X : array or frame of shape (n, p) or (n,)
        groups : array or series of shape (n,), or frame of shape (n, keys)

        Returns
        -------
        array of shape (n,) or (n, targets)
            NaN for a row with a missing value, or one that its group's rows do not determine. A
            group that was not fitted gives NaN with a warning.

        Examples
        --------
        >>> from plumbfit import fit_groups
        >>> fits = fit_groups([0, 1, 2, 0, 1, 2], [1, 2, 3, 0, 3, 6], groups=list("aaabbb"))
        >>> fits.predict([10, 10], ["b", "a"])
        array([30., 11.])
        """
        check_aligned(X=X, groups=groups)
        features = self._schema.read(X, "fit_groups", allow_1d=True)
        check_size(features)
        names = _key_names(groups) if is_frame_like(groups) else ()
        if len(self.keys) > 1 and sorted(names) == sorted(self.keys):
            groups = Source.of(groups, "groups").select([*map(names.index, self.keys)]).values
        features, table = self._schema.encode_new(features, None, "drop")
        values = _plumbfit.predict_groups(
            *(table, np.empty((features.rows, 0)), None),
            codes=self._codes_of(groups, features.rows),
            predictors=self._predictors,
            targets=len(self.targets),
        )
        if features.lacks_labels:
            values[~features.complete_rows()] = np.nan
        return values if len(self.targets) > 1 else values[:, 0]


def _key_names(groups: Any) -> tuple[str, ...]:
    if is_list_of_series(groups):
        return tuple(name for part in groups for name in _key_names(part))
    if not is_frame_like(groups):
        return ("group",)
    return tuple(str(name) for _, name in Source.of(groups, "groups").named_series("group"))


def _lags(cov_type: str, max_lag: Any, codes: Array, count: int) -> list[int]:
    """For Newey-West errors, each group's lag."""
    if max_lag is not None:
        check_number("max_lag", max_lag, whole=True)
        if cov_type != "HAC":
            raise ValueError(f'max_lag needs cov_type="HAC", not {cov_type!r}')
        return [min(int(max_lag), MOST_LAG)] * count
    if cov_type != "HAC":
        return []
    return [*map(default_lag, np.bincount(codes[codes >= 0], minlength=count).tolist())]


def fit_groups(
    X: Any,
    y: Any,
    groups: Any,
    sample_weight: Any = None,
    *,
    fit_intercept: bool = True,
    alpha: float = 0.0,
    cov_type: str = "classical",
    max_lag: int | None = None,
) -> GroupFits:
    """Fit each group of rows on its own. Rows with a missing value are left out.

    Parameters
    ----------
    X : array or frame of shape (n, p) or (n,)
    y : array, series or frame of shape (n,) or (n, targets)
    groups : array or series of shape (n,), or frame of shape (n, keys)
        The label of each row. Several keys give labels that are tuples.
    sample_weight : array of shape (n,), optional
        Precision weights. A row of weight 0 is absent.
    fit_intercept : bool
    alpha : float
        The penalty of `Ridge`.
    cov_type : {"classical", "HC0", "HC1", "HC2", "HC3", "HAC"}
        For "HAC", each group's rows follow each other in their order.
    max_lag : int, optional
        As in `LinearRegression`.

    Returns
    -------
    GroupFits
        A row for each of the sorted labels, `groups`.

    Examples
    --------
    >>> from plumbfit import fit_groups
    >>> fits = fit_groups([0, 1, 2, 0, 1, 2], [1, 2, 3, 0, 3, 6], groups=list("aaabbb"))
    >>> fits.groups.tolist(), fits.coef[:, 0]
    (['a', 'b'], array([1., 3.]))
    """
    check_choice("cov_type", cov_type, _COV_TYPES)
    check_aligned(X=X, y=y, sample_weight=sample_weight, groups=groups)
    data = read_rows(X, y, sample_weight, fit_intercept, alpha)
    if alpha and cov_type != "classical":
        raise ValueError("a penalty gives no standard errors, so alpha takes no cov_type")
    present = data.present
    labels, codes = number_labels(groups, "groups", data.rows, present)
    is_infinite = np.zeros(len(labels) + 1, np.uint8)  # The last is for rows without a label.
    is_infinite[codes[np.flatnonzero(infinite_rows(data))]] = 1
    used = codes if present is None else np.where(present, codes, np.int32(-1))
    covariance = _plumbfit.CovarianceSpec(cov_type, clusters=(), **Timeline()._asdict())
    found = _plumbfit.fit_groups(
        *(data.x, data.targets, data.weights, covariance),
        codes=used,
        is_infinite=is_infinite[:-1],
        lags=_lags(cov_type, max_lag, used, len(labels)),
        intercept=bool(fit_intercept),
        alpha=alpha,
    )
    predictors, count = found.predictors.ravel(), len(data.target_names)
    by_row = _plumbfit.predict_groups(
        data.x, data.targets, data.weights, codes=codes, predictors=predictors, targets=count
    )
    fitted, residuals = (by_row[:, :count], by_row[:, count:]) if count > 1 else by_row.T
    return GroupFits(
        **split_records(found.records, data),
        groups=labels,
        fitted=fitted,
        residuals=residuals,
        keys=_key_names(groups),
        _source_dtypes=dtypes_for_joins(groups),
        _schema=data.schema,
        _predictors=predictors,
    )
