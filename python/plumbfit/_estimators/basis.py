"""Gaussian basis functions."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from .. import _plumbfit
from .._inputs.conversion.arguments import as_real
from .._inputs.conversion.arrays import Array, is_sparse
from .._inputs.dataset import check_size
from .._inputs.parameters import check_number
from .._inputs.terms.features import Features, read_features
from .._inputs.terms.schema import Schema
from ..exceptions import NotFiniteError
from .base import SchemaMixin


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

    Examples
    --------
    >>> from plumbfit import GaussianBasis
    >>> GaussianBasis(n_basis=2).fit_transform([[0], [10]]).round(2)
    array([[1.  , 0.61],
           [0.61, 1.  ]])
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
        """Place the centres and choose the widths.

        Parameters
        ----------
        X : array or frame of shape (n, p)
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> from plumbfit import GaussianBasis
        >>> basis = GaussianBasis(n_basis=3).fit([[0], [10]])
        >>> basis.centers_, basis.widths_
        (array([[ 0.,  5., 10.]]), array([5.]))
        """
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
        """The value of each basis function at each row.

        Parameters
        ----------
        X : array or frame of shape (n, p)

        Returns
        -------
        array of shape (n, p · n_basis)
            Each feature's columns are together.

        Examples
        --------
        >>> from plumbfit import GaussianBasis
        >>> basis = GaussianBasis(n_basis=3).fit([[0], [10]])
        >>> basis.transform([[5]]).round(2)
        array([[0.61, 1.  , 0.61]])
        """
        if type(X) is np.ndarray and X.ndim == 2 and len(X) and self._schema.takes_plain_arrays:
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
        """The names of the columns that `transform` gives.

        Parameters
        ----------
        input_features : list of p str, optional
            The names of the features. By default, those seen in `fit`.

        Returns
        -------
        array of str of shape (p · n_basis,)

        Examples
        --------
        >>> from plumbfit import GaussianBasis
        >>> basis = GaussianBasis(n_basis=3).fit([[0], [10]])
        >>> basis.get_feature_names_out(["age"]).tolist()
        ['age_gauss0', 'age_gauss1', 'age_gauss2']
        """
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


def restore_schema(basis: GaussianBasis, schema: Schema) -> None:
    """Give a basis the columns that `schema_of` returned for another."""
    basis._fitted_schema = schema
