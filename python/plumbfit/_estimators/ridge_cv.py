"""Ridge with its penalty chosen by cross-validation."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import UNUSED

from .. import _plumbfit
from .._inference.warnings import warn_of_inaccurate_leave_one_out
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import Dataset
from .._inputs.parameters import check_choice, checked_penalties
from .._selection.cross_validation import fold_errors
from .._selection.folds import RidgeFolds
from .._selection.routing import is_routing_enabled, route, router_of
from .._selection.splits import check_groups, is_leave_one_out, split_by
from .base import PenalisedModel
from .options import check_solver_options
from .ridge import Ridge
from .solving import Objective, solve


class _Predicted(RegressorMixin, BaseEstimator):
    """Shows a scorer predictions that have been made already, which it passes as X."""

    def predict(self, X: Array) -> Array:
        return X


class RidgeCV(PenalisedModel):
    """`Ridge` with the best of `alphas`, by exact cross-validation.

    Parameters
    ----------
    alphas : list of numbers
    cv : None, int, splitter or list of splits
        None or "loo" is leave-one-out, which minimises the squared error. Otherwise the mean R²
        over the folds is maximised. Both are as in scikit-learn.
    store_cv_results : bool
        Keep each row's squared leave-one-out error for each alpha, as `cv_results_`; or with
        `scoring`, its prediction.
    scoring : str or callable, optional
        A scikit-learn scorer to maximise instead.
    alpha_per_target : bool
        Choose an alpha for each target. It needs leave-one-out.
    fit_intercept, missing
        As in `LinearRegression`.
    gcv_mode
        Checked, and without effect.

    Attributes
    ----------
    alpha_ : float, or array of shape (targets,)
    best_score_ : float, or array of shape (targets,)
        The negative mean squared error, the mean R², or the score.
    cv_results_ : array of shape (n, alphas) or (n, targets, alphas)
    coef_, intercept_, terms_
        As in `Ridge`.

    Examples
    --------
    >>> from plumbfit import RidgeCV
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> RidgeCV(alphas=[0.1, 100.0]).fit(X, y).alpha_
    0.1
    """

    _is_penalised = True
    __metadata_request__fit: ClassVar = {"groups": UNUSED}  # They are the splitter's to ask for.

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        fit_intercept: bool = True,
        cv: Any = None,
        store_cv_results: bool = False,
        missing: str = "raise",
        *,
        scoring: Any = None,
        alpha_per_target: bool = False,
        gcv_mode: str | None = None,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.store_cv_results = store_cv_results
        self.missing = missing
        self.scoring = scoring
        self.alpha_per_target = alpha_per_target
        self.gcv_mode = gcv_mode

    def get_metadata_routing(self) -> Any:
        """Where scikit-learn's routing takes the arguments of `fit`.

        Returns
        -------
        MetadataRouter

        Examples
        --------
        >>> from sklearn.model_selection import GroupKFold
        >>> from plumbfit import RidgeCV
        >>> RidgeCV(cv=GroupKFold()).get_metadata_routing().consumes("fit", ["groups"])
        {'groups'}
        """
        return router_of(self, self._scorer())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> "RidgeCV":
        """Choose alpha, then fit all the rows with it.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
        y : array, series or frame of shape (n,) or (n, targets)
        sample_weight : array of shape (n,), optional
            Precision weights. A row of weight 0 is absent.
        groups : array of shape (n,), optional
            Passed to the splitter.
        **params
            Anything else that metadata routing takes to the splitter or the scorer.

        Returns
        -------
        self

        Examples
        --------
        >>> from plumbfit import RidgeCV
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> RidgeCV(store_cv_results=True).fit(X, y).cv_results_.shape
        (4, 3)
        """
        one_out = self.cv is None or is_leave_one_out(self.cv)
        alphas = checked_penalties(self.alphas, "alphas", above=one_out)
        self._check_options(one_out)
        check_groups(self.cv, groups)
        routed, scorer = route(self, sample_weight, groups, params), self._scorer()
        data = self._prepare(X, y, sample_weight, groups=groups)
        scored, unit = data.with_unit_targets()
        results: Any = None
        if one_out and scorer is None:
            results, scores = self._squared_errors(scored, alphas)
        elif one_out:
            results = self._predictions(data, alphas)
            scores = self._scores_of(results, data, scorer, routed.score)
        elif scorer is None:
            scores = self._mean_r2(scored, alphas, split_by(self.cv, X, y, **routed.split))
        else:
            cv = split_by(self.cv, X, y, **routed.split)
            scores = self._search(X, y, sample_weight, alphas, cv, {**params, **routed.score})
        if not np.isfinite(scores).any(axis=0).all():
            raise ValueError("no alpha has a finite score: each fold needs 2 test rows or more")
        best = np.nanargmax(scores, axis=0)
        chosen, score = np.take(alphas, best), np.nanmax(scores, axis=0)
        fit = solve(data, Objective(bool(self.fit_intercept), chosen.tolist()))
        self._store(fit, self._info_of(data), data.y.ndim == 1)
        if one_out and scorer is None and unit != 1:
            with np.errstate(over="ignore"):
                score, results = score * unit * unit, results * unit * unit
        self.alpha_, self.best_score_ = (
            own if len(own) > 1 else own.item() for own in (chosen, score)
        )
        self.__dict__.pop("cv_results_", None)
        if results is not None and self.store_cv_results:
            self.cv_results_ = results[:, 0] if data.y.ndim == 1 else results
        return self

    def _check_options(self, one_out: bool) -> None:
        check_solver_options(self)
        for name in ("store_cv_results", "alpha_per_target"):
            check_choice(name, getattr(self, name), (True, False))
            if getattr(self, name) and not one_out:
                raise ValueError(f"{name} needs leave-one-out, which is cv=None")

    def _scorer(self) -> Any:
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be a scorer or the name of one, not {self.scoring!r}")
        return None if self.scoring is None else check_scoring(self, self.scoring)

    def _combined(self, by_target: Array) -> Array:
        """Scores by alpha, with a column for each choice that is to be made."""
        return by_target if self.alpha_per_target else by_target.mean(axis=1, keepdims=True)

    def _mean_r2(self, data: Dataset, alphas: list[float], cv: Any) -> Array:
        """Each alpha's R², averaged over the targets and the folds that have one."""
        _, r2 = fold_errors(RidgeFolds(data, bool(self.fit_intercept), alphas), cv)
        by_fold = r2.mean(axis=2, keepdims=True)
        has_score = ~np.isnan(by_fold).all(axis=(1, 2))
        return by_fold[has_score].mean(axis=0) if has_score.any() else by_fold[0]

    def _search(
        self, X: Any, y: Any, weights: Any, alphas: list[float], cv: Any, params: dict[str, Any]
    ) -> Array:
        """A scorer may ask anything of each fold's model, so each is fitted."""
        from sklearn.model_selection import GridSearchCV

        # X has no gaps by now under "raise", and a level that only a fold lacks is no error.
        missing = "mean" if self.missing == "raise" else self.missing
        ridge = Ridge(fit_intercept=self.fit_intercept, missing=missing)
        if is_routing_enabled():
            ridge.set_fit_request(sample_weight=True)
        search = GridSearchCV(
            ridge,
            {"alpha": alphas},
            scoring=self._scorer(),
            cv=cv,
            refit=False,
            error_score="raise",
        )
        search.fit(X, y, **params | ({} if weights is None else {"sample_weight": weights}))
        return search.cv_results_["mean_test_score"][:, None]

    def _left_out(self, folds: RidgeFolds, keep_rows: bool) -> _plumbfit.RidgeErrors:
        data = folds.data
        with data.explained(saving_memory="If X is sparse, cv=5 needs no such matrix"):
            result = _plumbfit.ridge_errors(
                *(data.x, data.targets, data.weights),
                intercept=folds.intercept,
                alphas=folds.alphas,
                keep_rows=keep_rows,
            )
        if not result.is_accurate:
            warn_of_inaccurate_leave_one_out()
        return result

    def _squared_errors(self, data: Dataset, alphas: list[float]) -> tuple[Any, Array]:
        """The weighted squared errors by row, target and alpha, if wanted, and the scores."""
        ascending, order = np.unique(alphas, return_inverse=True)
        folds = RidgeFolds(data, bool(self.fit_intercept), ascending.tolist())
        alike = folds.rows_learn_alike
        result = self._left_out(folds, bool(self.store_cv_results) or not alike)
        errors = np.square(result.errors, out=result.errors)
        means = np.reshape(result.mean_squares, (len(ascending), -1))
        if not alike:
            weights = np.ones(data.rows) if data.weights is None else data.weights
            weights = weights.astype(np.float64)[:, None, None]
            squares = errors.swapaxes(1, 2) / np.where(weights == 0, 1, weights)
            errors = (folds.row_errors(squares) * weights).swapaxes(1, 2)
            if (left_out := np.isnan(errors)).all():
                raise ValueError("no row can be scored: each has a category that no other row has")
            means, errors[left_out] = np.nanmean(errors, axis=0).T, 0
        return errors[..., order], -self._combined(means[order])

    def _predictions(self, data: Dataset, alphas: list[float]) -> Array:
        """By row, target and alpha, the prediction from all other rows. Absent rows get NaN."""
        ascending, order = np.unique(alphas, return_inverse=True)
        folds = RidgeFolds(data, bool(self.fit_intercept), ascending.tolist())
        weights = np.ones(data.rows) if data.weights is None else data.weights.astype(np.float64)
        roots = np.sqrt(np.where(weights == 0, np.nan, weights))[:, None, None]
        values = data.y.reshape(data.rows, -1, 1) - self._left_out(folds, True).errors / roots
        for row in folds.rows_that_teach():
            values[row] = folds.predictions_without(row)
        return values[..., order]

    def _scores_of(
        self, predictions: Array, data: Dataset, scorer: Any, params: dict[str, Any]
    ) -> Array:
        scored = ~np.isnan(predictions).any(axis=(1, 2))
        if not scored.all():
            params = {
                name: np.asarray(value)[scored] if np.shape(value)[:1] == scored.shape else value
                for name, value in params.items()
            }
        predictions, y = predictions[scored], data.y[scored].reshape(np.count_nonzero(scored), -1)
        is_flat = self.alpha_per_target or data.y.ndim == 1
        targets = [*range(y.shape[1])] if is_flat else [slice(None)]
        return np.array(
            [
                [scorer(_Predicted(), own[:, t], y[:, t], **params) for t in targets]
                for own in np.moveaxis(predictions, 2, 0)
            ]
        )
