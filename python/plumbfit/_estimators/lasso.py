"""Least squares with a penalty on the coefficients' sizes, which sets some of them to 0."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils.metadata_routing import UNUSED

from .. import _plumbfit
from .._fit_info import FitInfo
from .._inputs.conversion.arrays import Array
from .._inputs.parameters import check_number
from .._selection.lasso_folds import Penalties, check_l1_ratio
from .base import PenalisedModel
from .options import SOLVER_OPTIONS, check_solver_options
from .solving import Objective, solve
from .streaming import StreamingModel


class SparseModel(PenalisedModel):
    """What the lasso and the elastic net keep, with or without cross-validation."""

    positive: bool

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a SciPy CSR matrix with a row for each target."""
        from scipy import sparse

        return sparse.csr_matrix(np.atleast_2d(self.coef_))

    def _store_point(
        self, paths: _plumbfit.LassoPaths, index: int, info: FitInfo, flat: bool
    ) -> None:
        self._store(paths.fit(index), info, flat)
        count = len(paths.alphas)
        self._store_progress(paths.rounds[index::count], paths.duality_gaps[index::count])

    def _store_progress(self, rounds: list[int], gaps: Array) -> None:
        self.n_iter_ = rounds if len(rounds) > 1 else rounds[0]
        self.dual_gap_ = gaps if len(gaps) > 1 else gaps[0]


class ElasticNet(SparseModel, StreamingModel):
    """The exact minimiser of scikit-learn's elastic net objective.

    That is `Σ w·(y − Xβ − intercept)² / (2·Σw) + alpha·(l1_ratio·‖β‖₁ + (1 − l1_ratio)·‖β‖²/2)`.

    Parameters
    ----------
    alpha : float
        The strength of the penalty, 0 or above.
    l1_ratio : float
        From 0, which is ridge, to 1, which is the lasso.
    fit_intercept, positive, missing
        As in `LinearRegression`.
    precompute, max_iter, copy_X, tol, warm_start, random_state, selection
        Checked, and without effect.

    Attributes
    ----------
    coef_ : array of shape (p,) or (targets, p)
    intercept_ : float, or array of shape (targets,)
    terms_ : list of str
        The name of each coefficient. Under a penalty, every level of a category has one.
    n_iter_ : int, or a list for several targets
        How often the optimality conditions were checked.
    dual_gap_ : float, or array of shape (targets,)

    Examples
    --------
    >>> from plumbfit import ElasticNet
    >>> X, y = [[0, 1], [1, 0], [2, 1], [3, 0]], [1, 3, 4, 8]
    >>> ElasticNet(alpha=1.5).fit(X, y).coef_
    array([1., 0.])
    """

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        positive: bool = False,
        missing: str = "raise",
        precompute: Any = False,
        max_iter: int | None = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.missing = missing
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.selection = selection

    @property
    def _is_penalised(self) -> bool:
        return bool(self.alpha != 0)

    def _penalties(self) -> Penalties:
        check_solver_options(self)
        check_number("alpha", self.alpha)
        check_l1_ratio(self.l1_ratio)
        objective = Objective.checked(self.fit_intercept, self.positive)
        return Penalties([self.alpha], objective.intercept, objective.positive, [self.l1_ratio])

    def _ridge_objective(self, total_weight: float) -> Objective:
        """What is left to minimise where nothing penalises the sizes."""
        alpha = float(self.alpha * total_weight)
        return Objective(bool(self.fit_intercept), [alpha], bool(self.positive))

    def _store_ridge(self, fit: _plumbfit.Fit, info: FitInfo, flat: bool, more_rows: bool) -> None:
        self._store(fit, info, flat, more_rows)
        # A direct solution takes one step, and leaves no gap.
        self._store_progress([1] * fit.targets, np.zeros(fit.targets))

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True
    ) -> "ElasticNet":
        """Fit with the penalty, replacing any earlier fit.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
        y : array, series or frame of shape (n,) or (n, targets)
            Each target is fitted on its own.
        sample_weight : array of shape (n,), optional
            Precision weights. A row of weight 0 is absent.
        check_input : bool
            Without effect: the input is always checked.

        Returns
        -------
        self

        Examples
        --------
        >>> from plumbfit import Lasso
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> Lasso(alpha=1.5).fit(X, y).predict([[4]])
        array([6.5])
        """
        penalties = self._penalties()
        SOLVER_OPTIONS["check_input"]("check_input", check_input)
        data = self._prepare(X, y, sample_weight)
        info, flat = self._info_of(data), data.y.ndim == 1
        if self.alpha and self.l1_ratio:
            self._store_point(penalties.solve(data), 0, info, flat)
        else:
            objective = self._ridge_objective(data.total_weight())
            self._store_ridge(solve(data, objective), info, flat, False)
        return self

    def _fit_summary(
        self, moments: _plumbfit.Moments, info: FitInfo, flat: bool, more_rows: bool
    ) -> None:
        penalties = self._penalties()
        if self.alpha and self.l1_ratio:
            paths = _plumbfit.lasso_paths_of_moments(moments, **penalties._asdict())
            self._store_point(paths, 0, info, flat)
        else:
            fit = self._ridge_objective(moments.weight).fit(moments)
            self._store_ridge(fit, info, flat, more_rows)


class Lasso(ElasticNet):
    """The exact minimiser of `Σ w·(y − Xβ − intercept)² / (2·Σw) + alpha·‖β‖₁`.

    Parameters
    ----------
    alpha : float
        The strength of the penalty, 0 or above.
    fit_intercept, positive, missing
        As in `LinearRegression`.
    precompute, max_iter, copy_X, tol, warm_start, random_state, selection
        Checked, and without effect.

    Attributes
    ----------
    coef_, intercept_, terms_, n_iter_, dual_gap_
        As in `ElasticNet`.

    Examples
    --------
    >>> from plumbfit import Lasso
    >>> X, y = [[0, 1], [1, 0], [2, 1], [3, 0]], [1, 3, 4, 8]
    >>> Lasso(alpha=1.5).fit(X, y).coef_
    array([1., 0.])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        missing: str = "raise",
        precompute: Any = False,
        max_iter: int | None = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            positive=positive,
            missing=missing,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            random_state=random_state,
            selection=selection,
        )
