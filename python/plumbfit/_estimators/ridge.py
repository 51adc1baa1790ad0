"""Least squares with a penalty on the squared coefficients."""

from typing import Any

import numpy as np

from .._inputs.conversion.arrays import Array
from .._inputs.parameters import checked_penalties
from .base import PenalisedModel
from .options import check_solver_options
from .solving import Objective, solve
from .streaming import StreamingModel


class Ridge(PenalisedModel, StreamingModel):
    """Minimises `Σ w·(y − Xβ − intercept)² + alpha·‖β‖²`, as scikit-learn's Ridge does.

    Parameters
    ----------
    alpha : float, or array of shape (targets,)
        The strength of the penalty, 0 or above.
    fit_intercept, positive, missing
        As in `LinearRegression`.
    solver, tol, max_iter, copy_X, random_state
        Checked, and without effect.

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
        *,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        copy_X: bool = True,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.missing = missing
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.random_state = random_state

    @property
    def solver_(self) -> str:
        """`solver` as given, since it has no effect; for "auto", the core's own choice."""
        chosen = self._fitted.solver
        return chosen if self.solver == "auto" else self.solver

    @property
    def n_iter_(self) -> Array:
        """1 for each target: the answer is final at the first try, whatever `max_iter` is."""
        return np.ones(self._fitted.targets, int)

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
        check_solver_options(self)
        is_one_alpha = type(self.alpha) in (float, int, np.float64) and 0 <= self.alpha < np.inf
        is_ordinary = is_one_alpha and self.positive is False
        if is_ordinary and self._fit_plain(X, y, sample_weight, self.alpha):
            return self
        data = self._prepare(X, y, sample_weight)
        self._store(solve(data, self._objective()), self._info_of(data), data.y.ndim == 1)
        return self

    def _objective(self) -> Objective:
        check_solver_options(self)
        objective = Objective.checked(self.fit_intercept, self.positive)
        return objective._replace(alphas=checked_penalties(self.alpha, "alpha", above=False))
