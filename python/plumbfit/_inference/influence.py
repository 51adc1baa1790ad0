"""How much each training row sways a fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._estimators.least_squares import (
    LeastSquaresModel,
    check_plain,
    fit_with_covariance,
    not_the_training_rows,
    training_data,
)
from .._inputs.conversion.alignment import index_of
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import Dataset
from .._to_frame import by_target, to_frame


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
        names = ("leverage", "studentized", "studentized_external", "cooks_distance")
        return to_frame(
            by_target([(name, getattr(self, name)) for name in names]), backend, self.index
        )


def influence(
    model: LeastSquaresModel,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    clusters: Any = None,
    time: Any = None,
) -> Influence:
    """Leverage, studentised residuals and Cook's distance of the rows that `model` fitted.

    Parameters
    ----------
    model : LinearRegression, or the result of `regress`
    X : array, sparse matrix or frame of shape (n, p)
        A formula model takes its frame alone.
    y : array, series or frame of shape (n,) or (n, targets)
    sample_weight : array of shape (n,), optional
        With X and y, the same as in the fit.
    clusters : array, series or frame of shape (n,) or (n, ways), optional
        Needed only if the fit dropped rows for a missing cluster.
    time : array or series of shape (n,), optional
        Needed only if the fit dropped rows for a missing time.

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
    check_plain(model, "influence")
    data = training_data(model, X, y, sample_weight, clusters=clusters, time=time)
    return influence_of(model, data, index_of(X))


def influence_of(model: LeastSquaresModel, data: Dataset, index: Any = None) -> Influence:
    fit = fit_with_covariance(model)
    result = fit.influence(data.x, data.targets, data.weights)
    measures = result.measures
    leverage, present = measures[:, 0], data.present
    if not result.matches_fit:
        raise not_the_training_rows(model, data, "influence")
    if present is not None:
        leverage[~present] = np.nan
    per_target = measures[:, 1:].reshape(data.rows, -1, 3)
    if np.ndim(model.coef_) == 1:
        per_target = per_target[:, 0]
    internal, external, cook = np.moveaxis(per_target, -1, 0)
    return Influence(leverage, internal, external, cook, index)
