"""Least squares with a penalty on the squared coefficients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _plumbfit
from ._base import LinearModel
from ._inputs.arrays import Array, as_real
from ._inputs.dataset import Dataset
from ._solving import MOST_FEATURES_RETRIED, Objective, check_number, solve
from ._streaming import StreamingModel
from ._validation import check_groups, fold_errors, is_leave_one_out


def _penalties(values: Any, name: str, *, above: bool) -> list[float]:
    array = np.atleast_1d(as_real(values, name))
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be a number or a list of them, not {values!r}")
    penalties = array.astype(float).tolist()
    for penalty in penalties:
        check_number(name, penalty, above=above)
    return penalties


class Ridge(StreamingModel):
    """Minimises `Σ w·(y − Xβ − intercept)² + alpha·‖β‖²`, as scikit-learn's Ridge does.

    `alpha` is a number, or one for each target. The other parameters, the inputs and the
    attributes `coef_`, `intercept_` and `terms_` are those of `LinearRegression`.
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Ridge":
        """Fit X of shape (n, p) to y of shape (n,) or (n, targets)."""
        data = self._prepare(X, y, sample_weight)
        solution = self._solve(lambda objective: solve(data, objective))
        self._store(solution, self._context_of(data), flat=True)
        return self

    def _store(
        self, solution: _plumbfit.Solution, context: Any, flat: bool, warn: bool = True
    ) -> None:
        # scikit-learn's Ridge gives a single target flat coefficients, even if y has 2 dimensions.
        super()._store(solution, context, True, warn)

    def _solve_moments(self, moments: _plumbfit.Moments) -> _plumbfit.Solution:
        return self._solve(lambda objective: moments.solve(*objective))

    def _solve(self, solver: Callable[[Objective], _plumbfit.Solution]) -> _plumbfit.Solution:
        objective = Objective.checked(self.fit_intercept, self.positive)
        alphas = _penalties(self.alpha, "alpha", above=False)
        solution = solver(objective._replace(alpha=alphas[0]))
        if len(alphas) not in (1, solution.targets):
            raise ValueError(
                f"alpha has {len(alphas)} values, but y has {solution.targets} targets"
            )
        for alpha in set(alphas) - {alphas[0]}:
            targets = [target for target, own in enumerate(alphas) if own == alpha]
            solution = solution.with_targets_of(solver(objective._replace(alpha=alpha)), targets)
        return solution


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

    Attributes
    ----------
    alpha_ : float
    best_score_ : float
        The negative mean squared error, or the mean R².
    """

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
        """Choose alpha, then fit all the rows with it. `groups` goes to the splitter."""
        one_out = self.cv is None or is_leave_one_out(self.cv)
        alphas = _penalties(self.alphas, "alphas", above=one_out)
        if self.store_cv_results and not one_out:
            raise ValueError("store_cv_results needs leave-one-out, which is cv=None")
        check_groups(self.cv, groups)
        data = self._prepare(X, y, sample_weight)
        objectives = [Objective(bool(self.fit_intercept), alpha) for alpha in alphas]
        errors, moments, (scored, unit) = None, None, data.with_unit_targets()
        if one_out:
            moments = None if data.is_wide else scored.moments()
            errors, scores = self._leave_one_out(scored, moments, alphas)
            if moments is None and np.isnan(scores).any():
                if data.x.shape[1] > MOST_FEATURES_RETRIED:
                    raise ValueError(
                        f"alpha={alphas[np.isnan(scores).argmax()]} is too small to be scored "
                        "beside the largest columns of X. Bring them to similar units first"
                    )
                errors, scores = self._leave_one_out(scored, moments := scored.moments(), alphas)
        else:
            r2 = fold_errors(scored, self.cv, groups, objectives).r2.mean(axis=2)
            scores = r2[~np.isnan(r2).all(axis=1)].mean(axis=0) if not np.isnan(r2).all() else r2[0]
        if not np.isfinite(scores).any():
            raise ValueError("no alpha has a finite score: each fold needs 2 test rows or more")
        best = int(np.nanargmax(scores))
        solution = (
            moments.solve(*objectives[best])
            if moments and unit == 1
            else solve(data, objectives[best])
        )
        self._store(solution, self._context_of(data), flat=True)
        score = float(scores[best])
        self.alpha_, self.best_score_ = alphas[best], score * unit * unit if one_out else score
        self.__dict__.pop("cv_results_", None)
        if errors is not None and self.store_cv_results:
            self.cv_results_ = (errors[:, 0] if data.y.ndim == 1 else errors) * unit * unit
        return self

    def _leave_one_out(
        self, data: Dataset, moments: _plumbfit.Moments | None, alphas: list[float]
    ) -> tuple[Array, Array]:
        """The squared errors by row, target and alpha, if wanted, and each alpha's score."""
        present, intercept = data.present, bool(self.fit_intercept)
        rows = data.rows if present is None else int(np.count_nonzero(present))
        if rows == 1:
            raise ValueError("leave-one-out needs at least 2 rows, but there is 1 sample")
        ascending, order = np.unique(alphas, return_inverse=True)
        with data.explained():
            if moments is None:
                kept = _plumbfit.wide_ridge_errors(
                    *data.transposed(), intercept, ascending.tolist()
                )
                errors, sums = np.zeros((data.rows, *kept.shape[1:])), kept.sum(axis=(0, 1))
                errors[slice(None) if present is None else present] = kept
            else:
                arguments = (moments, intercept, ascending.tolist(), bool(self.store_cv_results))
                errors, sums = _plumbfit.ridge_errors(data.x, data.y, data.weights, *arguments)
        return errors[..., order], -np.asarray(sums)[order] / (rows * errors.shape[1])
