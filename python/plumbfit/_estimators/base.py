"""What every fitted linear model can do: predict, score, and name its coefficients.

Members with a leading underscore are for subclasses. Other modules use the functions at the end,
which are not methods so that they stay out of the estimators' public interface.
"""

import copy
import sys
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from .. import _plumbfit
from .._fit_info import FitInfo, array_fit_info, frame_fit_info
from .._inference.names import position_of
from .._inference.warnings import warn_if_unreliable
from .._inputs.conversion.arguments import as_real
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import Dataset, check_size, plain_frame, prepare
from .._inputs.terms.features import Features, Table
from .._inputs.terms.schema import Schema
from .._moments import Moments, shows_weights
from .._old_pickles import OLD_ATTRIBUTES
from ..exceptions import MemoryLimitError, NotFiniteError, UnavailableError
from ..metrics import r2_score
from .options import defaults_of, within_n_jobs

Model = TypeVar("Model", bound="LinearModel")

MISSING_ADVICE = '. Set missing="drop" or missing="mean" on the estimator, or fill the gaps'
# Fitted attributes that grow with the rows or the steps, and that no prediction needs.
_RECORDS = ("cv_results_", "mse_path_", "path_coef_", "path_terms_")


class SchemaMixin:
    """The names and errors that scikit-learn expects of anything fitted to columns."""

    @property
    def _schema(self) -> Schema:
        raise NotImplementedError

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns, of shape (p,), if the fit was to a frame with string names."""
        if not self._schema.text_names:
            raise AttributeError("feature_names_in_ is set only by a frame with string names")
        return np.array(self._schema.names, dtype=object)


class LinearModel(SchemaMixin, RegressorMixin, BaseEstimator):
    fit_intercept: bool
    missing: str
    intercept_: Any
    n_jobs: int | None = None  # Only some estimators take it.
    _core_fit: _plumbfit.Fit | None = None  # None until a fit succeeds.
    # An unweighted fit to plain arrays leaves this None: building one costs as much as a small fit.
    _stored_info: FitInfo | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing != "raise"
        tags.target_tags.multi_output = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if is_compact(self):
            del state["coef_"]  # The core's fit has the same numbers.
            state["_has_flat_coef"] = self._has_1d_coef
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {OLD_ATTRIBUTES.get(name, name): value for name, value in state.items()}
        if "_has_flat_coef" in state:
            state["coef_"] = state["_core_fit"].coefficients(flat=state.pop("_has_flat_coef")).coef
        # An older pickle lacks the parameters that have been added since.
        super().__setstate__({**defaults_of(self), **state})
        # A pickle of format version 1 does not say whether there were weights.
        recorded = self._stored_info is not None and "weighted" in vars(self._stored_info)
        if self._core_fit and not recorded and shows_weights(self._core_fit):
            self._stored_info = replace(self._info, weighted=True)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_") and hasattr(self, "intercept_")

    @property
    def coef_(self) -> Array:
        """A coefficient for each of `terms_`, of shape (p,) or (targets, p)."""
        try:
            coef = self.__dict__["coef_"]
        except KeyError:
            raise AttributeError(
                f"{type(self).__name__} has no coef_ before it is fitted"
            ) from None
        info = self._stored_info
        if info is not None and not info.schema.is_numeric:
            _refuse_feature_selection(info.schema, sys._getframe(1).f_globals.get("__name__", ""))
        return coef

    @coef_.setter
    def coef_(self, values: Array) -> None:
        self.__dict__["coef_"] = values

    @coef_.deleter
    def coef_(self) -> None:
        del self.__dict__["coef_"]

    @property
    def column_importances_(self) -> Array:
        """For each column of X, the norm of its terms' coefficients over all targets."""
        coef, groups = np.atleast_2d(self.coef_), self._schema.term_groups
        return np.array([np.linalg.norm(coef[:, group.positions]) for group in groups])

    @property
    def _is_penalised(self) -> bool:
        """Whether a fit with the present parameters would keep every level of a category."""
        return False

    def _prepare(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> Dataset:
        options = {"missing": self.missing, "intercept": self.fit_intercept, **options}
        owner, penalised = type(self).__name__, self._is_penalised
        return prepare(
            X, y, sample_weight, owner=owner, penalised=penalised, advice=MISSING_ADVICE, **options
        )

    def _prepare_as_fitted(self, X: Any, y: Any, sample_weight: Any, **arguments: Any) -> Dataset:
        """Read rows with the columns, levels and policy for missing values of the fit."""
        known = {"missing": self._info.missing, **self._known_columns}
        return self._prepare(X, y, sample_weight, **arguments, **known)

    def _fit_plain(self, X: Any, y: Any, sample_weight: Any, alpha: float | None) -> bool:
        """Fit in one call to the core and return True, unless the inputs need the general path.

        `alpha` is a ridge penalty, or None for least squares.
        """
        if self.missing != "raise":
            return False
        info = None
        if type(X) is not np.ndarray and sample_weight is None and (frame := plain_frame(X, y)):
            X, y, names, target = frame
            info = frame_fit_info(names, target)
        try:
            plain = _plumbfit.fit_plain(X, y, sample_weight, self.fit_intercept, alpha)
        except (NotFiniteError, TypeError):
            return False  # The general path explains what is wrong.
        if plain is None:
            return False
        if not plain.is_clean:
            warn_if_unreliable(plain.fit, info.schema if info else Schema(plain.features))
        if sample_weight is not None:
            info = array_fit_info(plain.features, plain.fit.targets, True)
        self._core_fit = plain.fit
        self._stored_info = info
        self.__dict__["coef_"] = plain.coef
        self.intercept_ = plain.intercept
        self.n_features_in_ = plain.features
        return True

    def _store(
        self, fit: _plumbfit.Fit, info: FitInfo, flat: bool, more_rows: bool = False
    ) -> None:
        # Warnings come first: where they are errors, the model must stay as it was.
        warn_if_unreliable(fit, info.schema, more_rows=more_rows)
        self._store_estimates(fit, flat)
        self._core_fit, self._stored_info = fit, info
        self.n_features_in_ = info.schema.input_width

    def _store_estimates(self, fit: _plumbfit.Fit, flat: bool) -> None:
        estimates = fit.coefficients(flat=flat)
        self.coef_, self.intercept_ = estimates.coef, estimates.intercept

    def _info_of(self, data: Dataset, **covariance: Any) -> FitInfo:
        return FitInfo(
            data.schema,
            data.target_names,
            self.missing,
            data.n_dropped,
            weighted=data.weighted,
            **covariance,
        )

    def _current_fit(self) -> _plumbfit.Fit:
        """The fit, or else the coefficients that have been assigned since."""
        if not self.__sklearn_is_fitted__():
            raise self._not_fitted()
        if self._core_fit and self._core_fit.has_coefficients(self.coef_, self.intercept_):
            return self._core_fit
        slopes = np.atleast_2d(as_real(self.coef_, "coef_"))
        intercepts = np.zeros(len(slopes)) + as_real(self.intercept_, "intercept_")
        if self._core_fit and self._core_fit.has_coefficients(slopes, intercepts):
            return self._core_fit
        return _plumbfit.Fit.from_coefficients(slopes.ravel().tolist(), intercepts.tolist())

    @property
    def _fitted(self) -> _plumbfit.Fit:
        """The fit as it was computed, whatever has been assigned to `coef_` since."""
        if self._core_fit is None:
            raise self._not_fitted()
        if self._core_fit.solver == "assigned":
            raise UnavailableError("this model is compact: it keeps only what prediction needs")
        return self._core_fit

    @property
    def _trained_fit(self) -> _plumbfit.Fit:
        """The same with its covariance and moments, which an iterative solver puts off."""
        try:
            fit = self._fitted.completed()
        except MemoryLimitError as error:
            raise UnavailableError(f"that needs a direct solver, and {error}") from None
        if fit.solver == "iterative":
            raise UnavailableError("that needs the rows, which a pickle or a file does not keep")
        return fit

    @property
    def _info(self) -> FitInfo:
        if self._stored_info is not None:
            return self._stored_info
        model = self._current_fit()
        return array_fit_info(model.features, model.targets, False)

    @property
    def _schema(self) -> Schema:
        return self._info.schema

    @property
    def _known_columns(self) -> dict[str, Any]:
        """The options that make `_prepare` read new rows as the fit's were."""
        info = self._info
        return {"schema": info.schema, "target_names": info.target_names}

    @property
    def _has_1d_coef(self) -> bool:
        return np.ndim(self.coef_) == 1

    @property
    def terms_(self) -> list[str]:
        """The name of each coefficient in `coef_`."""
        return self._schema.terms

    @property
    def moments_(self) -> Moments:
        """The summary of the rows that were fitted."""
        if (core := self._trained_fit.moments) is None:
            raise AttributeError("this fit kept no moments: it had too many columns")
        info = self._info
        if info.absorption:
            raise AttributeError("a fit with fixed effects has no moments that rows could add to")
        return Moments(
            core, info.schema, info.target_names, self._has_1d_coef, info.n_dropped, info.weighted
        )

    def coefficient(self, name: str) -> Any:
        """The coefficient of one term.

        Parameters
        ----------
        name : str
            One of `terms_`, or "intercept".

        Returns
        -------
        float, or array of shape (targets,)
            NaN for a term that was omitted.

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> model = LinearRegression().fit(X, y)
        >>> print(round(model.coefficient("x0"), 6))
        2.2
        """
        terms = self.terms_
        position = position_of(name, [*terms, self._schema.intercept_name])
        if position == len(terms):
            return self.intercept_
        fit = self._current_fit()
        is_omitted = fit.omits_dependent and not fit.identified[position]
        return self.coef_[..., position][()] * (np.nan if is_omitted else 1)

    def compact(self: Model) -> Model:
        """A copy that keeps only what prediction needs, and so is small to pickle or save.

        It has no standard errors, summary or moments, and `partial_fit` cannot follow.

        Returns
        -------
        A model of the same class

        Examples
        --------
        >>> from plumbfit import Ridge
        >>> Ridge(alpha=5.0).fit([[0], [1], [2], [3]], [1, 3, 4, 8]).compact().predict([[4]])
        array([6.75])
        """
        fit = self._current_fit().compacted()
        model: Model = object.__new__(type(self))
        kept = {name: value for name, value in vars(self).items() if name not in _RECORDS}
        model.__dict__.update(copy.deepcopy(kept))
        model._core_fit, model._stored_info = fit, replace(self._info, stages=None)
        model._store_estimates(fit, np.ndim(self.intercept_) == 0 and self._has_1d_coef)
        model.coef_ = model.coef_.reshape(np.shape(self.coef_))
        return model

    def _read_new_rows(self, X: Any) -> tuple[Features, Table]:
        info = self._info
        features = info.schema.read(X, type(self).__name__)
        check_size(features)
        present = None
        if info.missing == "drop" and not info.schema.is_numeric:
            # A row that predicts NaN anyway needs no warning of a category that the fit never saw.
            present = features.complete_rows()
        return info.schema.encode_new(features, present, info.missing)

    def _apply_missing_policy(self, features: Features, results: Array) -> Array:
        """Apply the policy for missing values to results that are not all finite."""
        missing = self._info.missing
        if error := features.value_error(None, missing != "raise"):
            raise error
        if missing == "drop":
            results[~features.complete_rows()] = np.nan
        return results

    @within_n_jobs
    def predict(self, X: Any) -> Array:
        """Predict the targets of new rows.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
            A frame's columns are matched by name, and others are ignored.

        Returns
        -------
        array of shape (n,) or (n, targets)
            Under `missing="drop"`, a row with a missing value or an unseen category predicts NaN.

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> model = LinearRegression().fit(X, y)
        >>> model.predict([[4], [5]])
        array([ 9.5, 11.7])
        """
        fit, info = self._core_fit, self._stored_info
        if fit is not None and (info is None or info.schema.takes_plain_arrays):
            predictions = fit.predict_plain(X, self.coef_, self.intercept_)
            if predictions is not None:
                return predictions
        model = self._current_fit()
        features, table = self._read_new_rows(X)
        result = model.predict(table, flat=self._has_1d_coef)
        if result.all_finite and not features.lacks_labels:
            return result.values
        return self._apply_missing_policy(features, result.values)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions, leaving out the rows that a fit would drop.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
        y : array, series or frame of shape (n,) or (n, targets)
        sample_weight : array of shape (n,), optional

        Returns
        -------
        float
            The mean over the targets.

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> model = LinearRegression().fit(X, y)
        >>> round(model.score(X, y), 3)
        0.931
        """
        return self._score(X, y, sample_weight, None)

    def _score(self, X: Any, y: Any, sample_weight: Any, offsets: Array | None) -> float:
        """`offsets` are added to the predictions. A row is left out where they are NaN."""
        model = self._current_fit()
        absent = None if offsets is None else np.isnan(offsets[:, 0])
        data = self._prepare_as_fitted(X, y, sample_weight, absent=absent)
        with data.explained():
            predictions = model.predict(data.x, flat=False).values
            predictions = predictions if offsets is None else predictions + offsets
            return r2_score(data.y, predictions, sample_weight=data.weights)


class PenalisedModel(LinearModel):
    def _store_estimates(self, fit: _plumbfit.Fit, flat: bool) -> None:
        # As in scikit-learn, one target has flat coefficients even if y has two dimensions.
        super()._store_estimates(fit, flat)
        if fit.targets == 1:
            self.coef_ = self.coef_.ravel()


def _refuse_feature_selection(schema: Schema, reader: str) -> None:
    """scikit-learn's selectors take `coef_` to have an entry for each column, and offer no way to
    say otherwise, so they are known by the module that reads it."""
    if reader.startswith("sklearn.feature_selection") and any(
        len(group.positions) != 1 for group in schema.term_groups
    ):
        raise ValueError(
            "X has categories, so coef_ is by term and not by column. To select columns, pass "
            'importance_getter="column_importances_"'
        )


def is_compact(model: LinearModel) -> bool:
    """Whether the model has only coefficients, and those are still its fit's."""
    fit = model._core_fit
    is_bare = fit is not None and fit.solver == "assigned" and "coef_" in vars(model)
    return is_bare and model._current_fit() is fit


def schema_of(model: SchemaMixin) -> Schema:
    """The columns that a fitted model or transformer takes."""
    return model._schema


def fit_info(model: LinearModel) -> FitInfo:
    return model._info


def core_fit(model: LinearModel) -> _plumbfit.Fit:
    """The fit as it was computed, or one of the assigned coefficients if there was none."""
    return model._core_fit or model._current_fit()


def restore_fit(model: LinearModel, fit: _plumbfit.Fit, info: FitInfo) -> None:
    """Give a model what `core_fit` and `fit_info` returned for another."""
    model._core_fit = fit
    model._stored_info = info
