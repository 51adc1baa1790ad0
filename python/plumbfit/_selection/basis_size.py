"""Choosing the number of Gaussian basis functions by cross-validation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline

from .. import _plumbfit
from .._estimators.basis import GaussianBasis
from .._estimators.linear import LinearRegression
from .._estimators.solving import Objective, solve
from .._inputs.conversion.alignment import check_aligned
from .._inputs.conversion.arguments import as_real
from .._inputs.conversion.arrays import Array, is_frame_like
from .._inputs.conversion.frames import Source
from .._inputs.dataset import prepare
from .._to_frame import to_frame
from .cross_validation import validate


@dataclass(frozen=True, eq=False)
class BasisSelection:
    """The errors for each basis size, and the best model fitted to all the rows."""

    n_basis: Array
    train_mse: Array
    validation_mse: Array
    best_n_basis: int
    best_model: Pipeline

    def to_frame(self, backend: str = "pandas") -> Any:
        names = ("n_basis", "train_mse", "validation_mse")
        return to_frame([(name, getattr(self, name)) for name in names], backend)


def _as_columns(x: Any) -> Any:
    """x with two dimensions. A series becomes a frame, so that it keeps its name."""
    if not is_frame_like(x):
        array = as_real(x, "x")
        return array[:, None] if array.ndim == 1 else array
    source = Source.of(x, "x")
    if source.names is not None:
        return x
    series = nw.from_native(source.values, series_only=True)
    return series.alias(series.name or "x").to_frame().to_native()


def select_basis(
    x: Any,
    y: Any,
    n_basis: Iterable[int] = range(2, 10),
    *,
    domain: Any = None,
    width: Any = None,
    cv: Any = "loo",
    sample_weight: Any = None,
    groups: Any = None,
) -> BasisSelection:
    """Cross-validate a Gaussian basis of each size on x of shape (n,) or (n, p).

    `cv` is as in `cross_validate`. The default, leave-one-out, does not depend on the order of the
    rows. `best_model` is a pipeline of `GaussianBasis` and `LinearRegression`.
    """
    sizes = list(n_basis) if isinstance(n_basis, Iterable) else [n_basis]
    if not sizes:
        raise ValueError("n_basis is empty")
    check_aligned(x=x, y=y, sample_weight=sample_weight, groups=groups)
    x = _as_columns(x)
    cv = list(cv) if hasattr(cv, "__next__") else cv
    train, validation = [], []
    for size in sizes:
        data = prepare(GaussianBasis(size, domain, width).fit(x).transform(x), y, sample_weight)
        data, unit = data.with_unit_targets()
        predictions, _ = solve(data, Objective()).predict(data.x, False)
        train.append(np.mean(_plumbfit.score("mse", data.y, predictions, data.weights)[0]))
        validation.append(validate(data, cv, groups)[0].mean_mse)
    best = sizes[int(np.argmin(validation))]
    model = make_pipeline(GaussianBasis(best, domain, width), LinearRegression())
    model[-1].fit(model[0].fit_transform(x), y, sample_weight)
    with np.errstate(over="ignore"):
        errors = np.array([train, validation]) * unit * unit
    return BasisSelection(np.array(sizes), errors[0], errors[1], best, model)
