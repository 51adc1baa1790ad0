"""The lasso and the elastic net with their penalty chosen by cross-validation."""

from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.metadata_routing import UNUSED

from .._inference.warnings import warn_of_inaccurate_path
from .._inputs.conversion.arguments import as_real
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import Dataset
from .._inputs.terms.schema import warn_of_unseen
from .._selection.lasso_folds import Grid, LassoFolds, Penalties, check_l1_ratio, read_alphas
from .._selection.routing import route, router_of
from .._selection.splits import check_groups, is_leave_one_out, make_splits, split_by
from ..exceptions import warn_caller
from .lasso import SparseModel
from .options import check_solver_options, within_n_jobs
from .solving import Objective


def _warn_if_grid_is_short(errors: Array, grid: Grid) -> None:
    """A column in large units starts the grid so high that it ends before the others enter."""
    earlier = errors[-1 - len(errors) // 10]
    if errors[-1] == errors.min() and errors[-1] < 0.98 * earlier:
        warn_caller(
            "the least alpha of the grid is the best, and the folds' error is still falling there. "
            f"Standardise the columns, or set eps below {grid.least_share:g}",
            UserWarning,
        )


class ElasticNetCV(SparseModel):
    """`ElasticNet` at the alpha, and the ratio, with the least mean squared error over the folds.

    Parameters
    ----------
    l1_ratio : float, or a list of them to choose from
    eps : float
        The least alpha of a grid, as a share of the largest.
    alphas : int, or list of numbers
        The length of a grid that starts where every coefficient is 0, or the values to try.
    cv : None, int, "loo", splitter or list of splits
        None is five unshuffled folds.
    n_jobs : int, optional
        The most threads to use.
    fit_intercept, positive, missing
        As in `LinearRegression`.
    precompute, max_iter, tol, copy_X, verbose, random_state, selection
        Checked, and without effect.

    Attributes
    ----------
    alpha_, l1_ratio_ : floats
    alphas_ : array of shape (alphas,), or (ratios, alphas) for several grids
    mse_path_ : array of shape (alphas, folds) or (ratios, alphas, folds)
    path_terms_ : array of shape (m,)
        The positions of the terms that are not 0 somewhere on the chosen ratio's path.
    path_coef_ : array of shape (m, alphas)
        Their coefficients along it, from all the rows.
    coef_, intercept_, terms_, n_iter_, dual_gap_
        As in `ElasticNet`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from plumbfit import ElasticNetCV
    >>> model = ElasticNetCV(l1_ratio=[0.5, 1.0]).fit(*load_diabetes(return_X_y=True))
    >>> model.l1_ratio_, model.mse_path_.shape
    (1.0, (2, 100, 5))
    """

    _is_penalised = True
    __metadata_request__fit: ClassVar = {"groups": UNUSED}  # They are the splitter's to ask for.

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        positive: bool = False,
        cv: Any = None,
        missing: str = "raise",
        n_jobs: int | None = None,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        verbose: int = 0,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.cv = cv
        self.missing = missing
        self.n_jobs = n_jobs
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.verbose = verbose
        self.random_state = random_state
        self.selection = selection

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def get_metadata_routing(self) -> Any:
        """Where scikit-learn's routing takes the arguments of `fit`.

        Returns
        -------
        MetadataRouter

        Examples
        --------
        >>> from sklearn.model_selection import GroupKFold
        >>> from plumbfit import LassoCV
        >>> LassoCV(cv=GroupKFold()).get_metadata_routing().consumes("fit", ["groups"])
        {'groups'}
        """
        return router_of(self)

    def _penalties(self) -> Penalties:
        check_solver_options(self)
        ratios = np.atleast_1d(as_real(self.l1_ratio, "l1_ratio")).astype(float).ravel().tolist()
        if not ratios:
            raise ValueError("l1_ratio is empty; it needs at least one value")
        for ratio in ratios:
            check_l1_ratio(ratio)
        objective = Objective.checked(self.fit_intercept, self.positive)
        alphas = read_alphas(self.alphas, self.eps, len(ratios))
        return Penalties(alphas, objective.intercept, objective.positive, ratios)

    def _check_one_target(self, data: Dataset) -> None:
        if len(data.target_names) > 1:
            raise ValueError(
                f"y has {len(data.target_names)} columns, but {type(self).__name__} takes one "
                "target. Fit each on its own, or use scikit-learn's MultiOutputRegressor"
            )
        if data.y.ndim == 2:
            warn_caller(
                "A column-vector y was passed when a 1d array was expected; using y.ravel()",
                DataConversionWarning,
            )

    @within_n_jobs
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> "ElasticNetCV":
        """Choose the penalty, and keep the fit of all the rows at it.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
        y : array or series of shape (n,)
        sample_weight : array of shape (n,), optional
            They apply to the fits and the errors alike. A row of weight 0 is absent.
        groups : array of shape (n,), optional
            Passed to the splitter.
        **params
            Anything else that metadata routing takes to the splitter.

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn.datasets import load_diabetes
        >>> from plumbfit import LassoCV
        >>> round(LassoCV().fit(*load_diabetes(return_X_y=True)).alpha_, 5)
        0.00375
        """
        penalties = self._penalties()
        check_groups(self.cv, groups)
        routed = route(self, sample_weight, groups, params)
        data = self._prepare(X, y, sample_weight, groups=groups)
        self._check_one_target(data)
        cv = data.rows if is_leave_one_out(self.cv) else 5 if self.cv is None else self.cv
        folds = LassoFolds(data, penalties)
        paths, errors = folds.validate(make_splits(split_by(cv, X, y, **routed.split), data.rows))
        if not (scored := errors[~np.isnan(errors).all(axis=1)]).size:
            raise ValueError("no fold has a test row that can be scored")
        # Dividing first keeps the squares in range.
        means = np.square(scored / (scored.max() or 1)).mean(axis=0)
        best = int(means.argmin())
        if isinstance(grid := penalties.alphas, Grid):
            _warn_if_grid_is_short(means.reshape(-1, grid.size)[best // grid.size], grid)
        if folds.unseen:
            warn_of_unseen(folds.unseen, self.missing, "a training fold")
        warn_of_inaccurate_path(folds.excess_error)
        self._store_point(paths, best, self._info_of(data), True)

        alphas = paths.alphas.reshape(len(penalties.l1_ratios), -1)
        ratio, count = best // alphas.shape[1], alphas.shape[1]
        self.alpha_ = float(alphas.flat[best])
        self.alphas_ = (
            alphas[0] if len(alphas) == 1 or isinstance(penalties.alphas, list) else alphas
        )
        if "l1_ratio" in self.get_params():
            self.l1_ratio_ = penalties.l1_ratios[ratio]
        with np.errstate(over="ignore"):
            self.mse_path_ = np.squeeze(np.square(errors.T).reshape(*alphas.shape, -1))
        slopes = paths.slopes(ratio * count, count)
        self.path_terms_ = np.flatnonzero(slopes.any(axis=1))
        self.path_coef_ = slopes[self.path_terms_]
        return self


class LassoCV(ElasticNetCV):
    """`Lasso` at the alpha with the least mean squared error over the folds.

    Parameters
    ----------
    eps, alphas, cv, n_jobs, fit_intercept, positive, missing
        As in `ElasticNetCV`.
    precompute, max_iter, tol, copy_X, verbose, random_state, selection
        Checked, and without effect.

    Attributes
    ----------
    alpha_, alphas_, mse_path_, path_terms_, path_coef_, coef_, intercept_, terms_
        As in `ElasticNetCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from plumbfit import LassoCV
    >>> LassoCV(alphas=20).fit(*load_diabetes(return_X_y=True)).mse_path_.shape
    (20, 5)
    """

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        positive: bool = False,
        cv: Any = None,
        missing: str = "raise",
        n_jobs: int | None = None,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        verbose: int = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            l1_ratio=1.0,
            eps=eps,
            alphas=alphas,
            fit_intercept=fit_intercept,
            positive=positive,
            cv=cv,
            missing=missing,
            n_jobs=n_jobs,
            precompute=precompute,
            max_iter=max_iter,
            tol=tol,
            copy_X=copy_X,
            verbose=verbose,
            random_state=random_state,
            selection=selection,
        )
