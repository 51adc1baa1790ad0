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

    All but `leverage` have a column for each target if y is 2-D, and are NaN for a row of
    leverage 1. `studentized` uses the residual SD of all rows, and `studentized_external` that of
    the other rows.
    """

    leverage: Array
    studentized: Array
    studentized_external: Array
    cooks_distance: Array
    index: Any = None  # That of X, if it was a pandas object.

    def to_frame(self, backend: str = "pandas") -> Any:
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

    `clusters` is needed only if the fit dropped rows for a missing cluster.
    """
    if not isinstance(model, LinearRegression):
        raise TypeError(f"model must be a plumbfit.LinearRegression, not {type(model).__name__}")
    solution = fit_with_covariance(model)
    info = fit_info(model)
    data = prepare_as_fitted(model, X, y, sample_weight, clusters)
    measures, consistent = solution.influence(data.x, data.targets, data.weights)
    leverage, present = measures[:, 0], data.present
    if not consistent:
        data.moments()  # Raises if a value that is not finite is the cause.
        may_lack_cluster = info.n_clusters and data.n_dropped < info.n_dropped
        advice = ". If some rows had no cluster, pass clusters too" if may_lack_cluster else ""
        raise ValueError(
            f"influence needs the {solution.rows} rows that the model was fitted to, with the same "
            f"y and the same sample_weight, but these differ{advice}"
        )
    if present is not None:
        leverage[~present] = np.nan
    by_target = measures[:, 1:].reshape(data.rows, -1, 3)
    if np.ndim(model.coef_) == 1:
        by_target = by_target[:, 0]
    internal, external, cook = np.moveaxis(by_target, -1, 0)
    return Influence(leverage, internal, external, cook, index_of(X))
