"""How much each training row sways a fit."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _plumbfit
from ._inputs.arrays import Array
from ._inputs.frames import to_frame
from ._linear import LinearRegression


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

    def to_frame(self, backend: str = "pandas") -> Any:
        columns = []
        for name, values in vars(self).items():
            many = (
                [(f"{name}_{t}", column) for t, column in enumerate(values.T)]
                if values.ndim > 1
                else []
            )
            columns += many or [(name, values)]
        return to_frame(columns, backend)


def influence(model: LinearRegression, X: Any, y: Any, sample_weight: Any = None) -> Influence:
    """Leverage, studentised residuals and Cook's distance of the rows that `model` was fitted to."""
    if not isinstance(model, LinearRegression):
        raise TypeError(f"model must be a plumbfit.LinearRegression, not {type(model).__name__}")
    solution, details = model._fit_with_covariance(), model._details
    data = model._prepare(X, y, sample_weight, schema=details.schema, missing=details.missing)
    measures = solution.influence(data.x, data.y, data.weights)
    leverage, present = measures[:, 0], data.present
    total, parameters = leverage.sum(), solution.rank + solution.has_intercept
    if not math.isfinite(total) or _plumbfit.flag_rows(data.y, data.weights)[0].any():
        data.moments()  # Raises, naming the value, unless it only overflowed.
    rows = data.rows if present is None else np.count_nonzero(present)
    # The leverages of the training rows, and of hardly any others, add up to the parameters.
    if rows != solution.rows or not math.isclose(total, parameters, rel_tol=1e-6):
        raise ValueError(
            f"influence needs the {solution.rows} rows that the model was fitted to, with the same "
            f"sample_weight, but these {rows} rows or their weights differ"
        )
    if present is not None:
        leverage[~present] = np.nan
    by_target = measures[:, 1:].reshape(data.rows, -1, 3)
    return Influence(leverage, *np.moveaxis(by_target[:, 0] if model._flat else by_target, -1, 0))
