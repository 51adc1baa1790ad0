"""Gaussian basis functions, and choosing how many to use."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline, make_pipeline

from .. import _plumbfit
from .._inputs.conversion.alignment import check_aligned
from .._inputs.conversion.arguments import as_real
from .._inputs.conversion.arrays import Array, is_frame_like, is_sparse
from .._inputs.conversion.frames import Source
from .._inputs.dataset import check_size, prepare
from .._inputs.terms.features import Features, read_features
from .._inputs.terms.schema import Schema
from .._selection.cross_validation import validate
from .._to_frame import to_frame
from ..exceptions import NotFiniteError
from .base import SchemaMixin
from .linear import LinearRegression
from .solving import Objective, check_number, solve


class GaussianBasis(SchemaMixin, TransformerMixin, BaseEstimator):
    """Turns each feature into `n_basis` bumps, `exp(−(x − μ)² / 2s²)`.

    Parameters
    ----------
    n_basis : int
        The number of centres μ, spaced evenly over the domain with its ends included. A single
        centre sits in the middle.
    domain : (low, high), one such pair for each feature, or None for the training range
    width : float, one for each feature, or None
        s. By default it is the spacing of the centres, or 1 for a constant feature.

    Attributes
    ----------
    centers_ : array of shape (p, n_basis)
    widths_ : array of shape (p,)
    """

    _fitted_schema: Schema | None = None

    def __init__(self, n_basis: int = 5, domain: Any = None, width: Any = None) -> None:
        self.n_basis = n_basis
        self.domain = domain
        self.width = width

    @property
    def _schema(self) -> Schema:
        if self._fitted_schema is None:
            raise self._not_fitted()
        return self._fitted_schema

    def fit(self, X: Any, y: Any = None) -> "GaussianBasis":
        """Place the centres for X of shape (n, p)."""
        check_number("n_basis", self.n_basis, least=1, whole=True)
        features = _dense(read_features(X))
        _plumbfit.check_matrix(features.width, min(self.n_basis, 2**62))
        for position, column in enumerate(features.columns):
            if column.kind == "category":
                raise ValueError(f"{features.describe(position)} holds text, not numbers")
        schema = Schema.learn(features)
        ranges = _plumbfit.column_ranges(schema.encode(features))
        if not np.isfinite(ranges).all():
            raise features.value_error(None, False) or AssertionError
        if self.domain is not None:
            ranges = _per_feature(self.domain, "domain", (features.width, 2))
            if not (ranges[:, 0] < ranges[:, 1]).all():
                raise ValueError(f"domain must be (low, high) with low < high, not {self.domain!r}")
        low, high = ranges.T
        gaps = max(self.n_basis - 1, 1)
        widths = np.where(high > low, high / gaps - low / gaps, 1.0)
        if self.width is not None:
            widths = _per_feature(self.width, "width", (features.width,))
        if not ((widths > 1e-300) & (widths < np.inf)).all():
            raise ValueError(f"width must be above 0 and finite, not {widths.tolist()}")
        if self.n_basis == 1:
            centers = (low / 2 + high / 2)[:, None]
        else:
            centers = np.linspace(low, high, self.n_basis, axis=1)
        self.centers_, self.widths_ = np.ascontiguousarray(centers), widths
        self._fitted_schema, self.n_features_in_ = schema, features.width
        return self

    def transform(self, X: Any) -> Array:
        """The basis values, of shape (n, p · n_basis), with each feature's columns together."""
        if type(X) is np.ndarray and X.ndim == 2 and len(X) and self._schema.is_numeric:
            with suppress(ValueError, TypeError):  # The general path explains what is wrong.
                return _plumbfit.gaussian_basis(X, self.centers_.ravel(), self.widths_)
        features = _dense(
            self._schema.read(X, type(self).__name__, allow_1d=self._schema.width == 1)
        )
        try:
            table = self._schema.encode(features)
            return _plumbfit.gaussian_basis(table, self.centers_.ravel(), self.widths_)
        except NotFiniteError as error:
            raise features.value_error(None, False) or error from None

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Names such as `age_gauss0`, `age_gauss1`, and so on."""
        names = self._schema.names or self._schema.terms
        if input_features is not None:
            if len(input_features) != len(names):
                raise ValueError(f"input_features should have length equal to {len(names)}")
            if self._schema.text_names and list(input_features) != names:
                raise ValueError("input_features is not equal to feature_names_in_")
            names = list(input_features)
        count = self.centers_.shape[1]
        return np.array([f"{name}_gauss{k}" for name in names for k in range(count)], dtype=object)


def _dense(features: Features) -> Features:
    if is_sparse(features.matrix):
        raise TypeError("X cannot be sparse, as its basis values are not; pass X.toarray()")
    check_size(features)
    return features


def _per_feature(values: Any, name: str, shape: tuple[int, ...]) -> Array:
    array = as_real(values, name)
    if array.shape not in (shape, shape[1:]) or not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, of shape {shape[1:]} or {shape}, not {values!r}")
    return np.broadcast_to(array, shape).astype(np.float64)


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
    if is_frame_like(x):
        frame = nw.from_native(Source.of(x, "x").values, allow_series=True)
        x = (
            x
            if hasattr(frame, "columns")
            else frame.alias(frame.name or "x").to_frame().to_native()
        )
    elif (x := as_real(x, "x")).ndim == 1:
        x = x[:, None]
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
