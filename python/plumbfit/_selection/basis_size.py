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
from .splits import check_groups, split_by


@dataclass(frozen=True, eq=False)
class BasisSelection:
    """The errors for each basis size, and the best model fitted to all the rows.

    Attributes
    ----------
    n_basis, train_mse, validation_mse : arrays of shape (sizes,)
    best_n_basis : int
        The size with the least validation error.
    best_model : Pipeline
        A `GaussianBasis` and a `LinearRegression`.

    Examples
    --------
    >>> from plumbfit import datasets, select_basis
    >>> age, height, _ = datasets.make_heights()
    >>> selection = select_basis(age, height, n_basis=[2, 3, 9])
    >>> selection.best_model.predict([[10], [15]]).shape
    (2,)
    """

    n_basis: Array
    train_mse: Array
    validation_mse: Array
    best_n_basis: int
    best_model: Pipeline

    def to_frame(self, backend: str = "pandas") -> Any:
        """The errors as a frame.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}

        Returns
        -------
        frame with a row for each size

        Examples
        --------
        >>> from plumbfit import datasets, select_basis
        >>> age, height, _ = datasets.make_heights()
        >>> selection = select_basis(age, height, n_basis=[2, 3, 9])
        >>> selection.to_frame().columns.tolist()
        ['n_basis', 'train_mse', 'validation_mse']
        """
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
    """Cross-validate a Gaussian basis of each size, and fit the best.

    Parameters
    ----------
    x : array, series or frame of shape (n,) or (n, p)
    y : array, series or frame of shape (n,) or (n, targets)
    n_basis : iterable of int
        The sizes to try.
    domain, width
        As in `GaussianBasis`.
    cv : int, "loo", splitter or list of splits
        As in `cross_validate`. The default, leave-one-out, does not depend on the order of the
        rows.
    sample_weight : array of shape (n,), optional
    groups : array of shape (n,), optional
        Passed to the splitter.

    Returns
    -------
    BasisSelection

    Examples
    --------
    >>> from plumbfit import datasets, select_basis
    >>> age, height, _ = datasets.make_heights()
    >>> selection = select_basis(age, height, n_basis=[2, 3, 9])
    >>> selection.best_n_basis
    2
    """
    sizes = list(n_basis) if isinstance(n_basis, Iterable) else [n_basis]
    if not sizes:
        raise ValueError("n_basis is empty")
    check_aligned(x=x, y=y, sample_weight=sample_weight, groups=groups)
    check_groups(cv, groups)
    cv = split_by(cv, x, y, groups=groups)
    x = _as_columns(x)
    cv = list(cv) if hasattr(cv, "__next__") else cv
    train, validation = [], []
    for size in sizes:
        data = prepare(GaussianBasis(size, domain, width).fit(x).transform(x), y, sample_weight)
        data, unit = data.with_unit_targets()
        predictions = solve(data, Objective()).predict(data.x, flat=False).values
        scores = _plumbfit.score(data.y, predictions, data.weights, metric="mse")
        train.append(np.mean(scores.values))
        validation.append(validate(data, cv)[0].mean_mse)
    best = sizes[int(np.argmin(validation))]
    model = make_pipeline(GaussianBasis(best, domain, width), LinearRegression())
    model[-1].fit(model[0].fit_transform(x), y, sample_weight)
    with np.errstate(over="ignore"):
        errors = np.array([train, validation]) * unit * unit
    return BasisSelection(np.array(sizes), errors[0], errors[1], best, model)
