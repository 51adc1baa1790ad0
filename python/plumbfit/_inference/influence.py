"""How much each training row sways a fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._estimators.base import fit_info, prepare_as_fitted
from .._estimators.linear import LinearRegression, fit_with_covariance
from .._inputs.conversion.alignment import index_of
from .._inputs.conversion.arrays import Array
from .._to_frame import to_frame


@dataclass(frozen=True, eq=False)
class Influence:
    """An entry for each input row, NaN where the row was absent from the fit.

    Attributes
    ----------
    leverage : array of shape (n,)
    studentized, studentized_external, cooks_distance : arrays of shape (n,) or (n, targets)
        `studentized` uses the residual SD of all rows, and `studentized_external` that of the other
        rows. All three are NaN for a row of leverage 1.

    Examples
    --------
    >>> from plumbfit import LinearRegression, influence
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> rows = influence(LinearRegression().fit(X, y), X, y)
    >>> rows.cooks_distance.round(2)
    array([0.39, 0.  , 0.41, 2.12])
    """

    leverage: Array
    studentized: Array
    studentized_external: Array
    cooks_distance: Array
    index: Any = None  # That of X, if it was a pandas object.

    def to_frame(self, backend: str = "pandas") -> Any:
        """The measures as a frame. A pandas frame has the index of X.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}

        Returns
        -------
        frame with n rows

        Examples
        --------
        >>> from plumbfit import LinearRegression, influence
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> rows = influence(LinearRegression().fit(X, y), X, y)
        >>> rows.to_frame().columns.tolist()
        ['leverage', 'studentized', 'studentized_external', 'cooks_distance']
        """
        columns = []
        for name in ("leverage", "studentized", "studentized_external", "cooks_distance"):
            values = getattr(self, name)
            if values.ndim == 1:
                columns.append((name, values))
            else:
                columns += [(f"{name}_{t}", column) for t, column in enumerate(values.T)]
        return to_frame(columns, backend, self.index)


def influence(
    model: LinearRegression, X: Any, y: Any, sample_weight: Any = None, clusters: Any = None
) -> Influence:
    """Leverage, studentised residuals and Cook's distance of the rows that `model` fitted.

    Parameters
    ----------
    model : LinearRegression
    X : array, sparse matrix or frame of shape (n, p)
    y : array, series or frame of shape (n,) or (n, targets)
    sample_weight : array of shape (n,), optional
        With X and y, the same as in the fit.
    clusters : array, series or frame of shape (n,) or (n, ways), optional
        Needed only if the fit dropped rows for a missing cluster.

    Returns
    -------
    Influence

    Examples
    --------
    >>> from plumbfit import LinearRegression, influence
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> rows = influence(LinearRegression().fit(X, y), X, y)
    >>> rows.leverage
    array([0.7, 0.3, 0.3, 0.7])
    """
    if not isinstance(model, LinearRegression):
        raise TypeError(f"model must be a plumbfit.LinearRegression, not {type(model).__name__}")
    fit = fit_with_covariance(model)
    info = fit_info(model)
    data = prepare_as_fitted(model, X, y, sample_weight, clusters)
    result = fit.influence(data.x, data.targets, data.weights)
    measures = result.measures
    leverage, present = measures[:, 0], data.present
    if not result.matches_fit:
        data.moments()  # Raises if a value that is not finite is the cause.
        may_lack_cluster = info.n_clusters and data.n_dropped < info.n_dropped
        advice = ". If some rows had no cluster, pass clusters too" if may_lack_cluster else ""
        raise ValueError(
            f"influence needs the {fit.rows} rows that the model was fitted to, with the same "
            f"y and the same sample_weight, but these differ{advice}"
        )
    if present is not None:
        leverage[~present] = np.nan
    by_target = measures[:, 1:].reshape(data.rows, -1, 3)
    if np.ndim(model.coef_) == 1:
        by_target = by_target[:, 0]
    internal, external, cook = np.moveaxis(by_target, -1, 0)
    return Influence(leverage, internal, external, cook, index_of(X))
