"""Least squares with a penalty on the squared coefficients."""

from typing import Any

import numpy as np

from .. import _plumbfit
from .._fit_info import FitInfo
from .._inference.warnings import warn_of_inaccurate_leave_one_out
from .._inputs.conversion.arguments import as_real
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import Dataset
from .._inputs.parameters import check_number
from .._selection.cross_validation import fold_errors
from .._selection.folds import Folds
from .._selection.splits import check_groups, is_leave_one_out
from .base import LinearModel
from .solving import Objective, solve
from .streaming import StreamingModel


def _penalties(values: Any, name: str, *, above: bool) -> list[float]:
    if type(values) is float and 0 < values < np.inf:
        return [values]
    array = np.atleast_1d(as_real(values, name))
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be a number or a list of them, not {values!r}")
    penalties = array.astype(float).tolist()
    for penalty in penalties:
        check_number(name, penalty, above=above)
    return penalties


class Ridge(StreamingModel):
    """Minimises `Σ w·(y − Xβ − intercept)² + alpha·‖β‖²`, as scikit-learn's Ridge does.

    Parameters
    ----------
    alpha : float, or array of shape (targets,)
        The strength of the penalty, 0 or above.
    fit_intercept, positive, missing
        As in `LinearRegression`.

    Attributes
    ----------
    coef_ : array of shape (p,) or (targets, p)
    intercept_ : float, or array of shape (targets,)
    terms_ : list of str
        The name of each coefficient. Under a penalty, every level of a category has one.

    Examples
    --------
    >>> from plumbfit import Ridge
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> Ridge(alpha=5.0).fit(X, y).coef_
    array([1.1])
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        fit_intercept: bool = True,
        positive: bool = False,
        missing: str = "raise",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.missing = missing

    @property
    def _is_penalised(self) -> bool:
        return bool(self.alpha if isinstance(self.alpha, float) else np.count_nonzero(self.alpha))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Ridge":
        """Fit with the penalty, replacing any earlier fit.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
        y : array, series or frame of shape (n,) or (n, targets)
        sample_weight : array of shape (n,), optional
            Precision weights. A row of weight 0 is absent.

        Returns
        -------
        self

        Examples
        --------
        >>> from plumbfit import Ridge
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> Ridge(alpha=5.0).fit(X, y).predict([[4]])
        array([6.75])
        """
        is_one_alpha = type(self.alpha) in (float, int, np.float64) and 0 <= self.alpha < np.inf
        is_ordinary = is_one_alpha and self.positive is False
        if is_ordinary and self._fit_plain(X, y, sample_weight, self.alpha):
            return self
        data = self._prepare(X, y, sample_weight)
        self._store(solve(data, self._objective()), self._info_of(data), flat=True)
        return self

    def _store(
        self, fit: _plumbfit.Fit, info: FitInfo, flat: bool, more_rows: bool = False
    ) -> None:
        # scikit-learn's Ridge gives a single target flat coefficients, even if y has 2 dimensions.
        super()._store(fit, info, True, more_rows)

    def _objective(self) -> Objective:
        objective = Objective.checked(self.fit_intercept, self.positive)
        return objective._replace(alphas=_penalties(self.alpha, "alpha", above=False))


class RidgeCV(LinearModel):
    """`Ridge` with the best of `alphas`, by exact cross-validation.

    Parameters
    ----------
    alphas : list of numbers
    cv : None, int, splitter or list of splits
        None or "loo" is leave-one-out, which minimises the squared error. Otherwise the mean R²
        over the folds is maximised. Both are as in scikit-learn.
    store_cv_results : bool
        Keep each row's squared leave-one-out error for each alpha, as `cv_results_`.
    fit_intercept, missing
        As in `LinearRegression`.

    Attributes
    ----------
    alpha_ : float
    best_score_ : float
        The negative mean squared error, or the mean R².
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

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        fit_intercept: bool = True,
        cv: Any = None,
        store_cv_results: bool = False,
        missing: str = "raise",
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.store_cv_results = store_cv_results
        self.missing = missing

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "RidgeCV":
        """Choose alpha, then fit all the rows with it.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
        y : array, series or frame of shape (n,) or (n, targets)
        sample_weight : array of shape (n,), optional
            Precision weights. A row of weight 0 is absent.
        groups : array of shape (n,), optional
            Passed to the splitter.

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
        alphas = _penalties(self.alphas, "alphas", above=one_out)
        if self.store_cv_results and not one_out:
            raise ValueError("store_cv_results needs leave-one-out, which is cv=None")
        check_groups(self.cv, groups)
        data = self._prepare(X, y, sample_weight, groups=groups)
        intercept, errors = bool(self.fit_intercept), None
        scored, unit = data.with_unit_targets()
        if one_out:
            errors, scores = self._leave_one_out(scored, alphas)
        else:
            scores = self._mean_r2(scored, alphas, groups)
        if not np.isfinite(scores).any():
            raise ValueError("no alpha has a finite score: each fold needs 2 test rows or more")
        best = int(np.nanargmax(scores))
        fit = solve(data, Objective(intercept, [alphas[best]]))
        self._store(fit, self._info_of(data), flat=True)
        score = float(scores[best])
        self.alpha_, self.best_score_ = alphas[best], score * unit * unit if one_out else score
        self.__dict__.pop("cv_results_", None)
        if errors is not None and self.store_cv_results:
            self.cv_results_ = (errors[:, 0] if data.y.ndim == 1 else errors) * unit * unit
        return self

    def _mean_r2(self, data: Dataset, alphas: list[float], groups: Any) -> Array:
        """Each alpha's R², averaged over the targets and the folds that have one."""
        _, r2 = fold_errors(Folds(data, bool(self.fit_intercept), alphas), self.cv, groups)
        by_fold = r2.mean(axis=2)
        has_score = ~np.isnan(by_fold).all(axis=1)
        return by_fold[has_score].mean(axis=0) if has_score.any() else by_fold[0]

    def _leave_one_out(self, data: Dataset, alphas: list[float]) -> tuple[Array, Array]:
        """The squared errors by row, target and alpha, if wanted, and each alpha's score."""
        ascending, order = np.unique(alphas, return_inverse=True)
        folds = Folds(data, bool(self.fit_intercept), ascending.tolist())
        alike = folds.rows_learn_alike
        with data.explained():
            result = _plumbfit.ridge_errors(
                data.x,
                data.targets,
                data.weights,
                intercept=folds.intercept,
                alphas=ascending.tolist(),
                keep_rows=bool(self.store_cv_results) or not alike,
            )
        errors, means = result.squares, result.mean_squares
        if not result.is_accurate:
            warn_of_inaccurate_leave_one_out()
        if not alike:
            weights = np.ones(data.rows) if data.weights is None else data.weights
            weights = weights.astype(np.float64)[:, None, None]
            squares = errors.swapaxes(1, 2) / np.where(weights == 0, 1, weights)
            errors = (folds.row_errors(squares) * weights).swapaxes(1, 2)
            if (left_out := np.isnan(errors)).all():
                raise ValueError("no row can be scored: each has a category that no other row has")
            means, errors[left_out] = np.nanmean(errors, axis=(0, 1)).tolist(), 0
        return errors[..., order], -np.asarray(means)[order]
