"""Ordinary and weighted least squares, with inference."""

from typing import Any

import numpy as np

from .. import _plumbfit
from .._inputs.effects import Factor, read_absorb
from .._inputs.parameters import check_choice
from .least_squares import COV_TYPES, LeastSquaresModel
from .options import check_solver_options, within_n_jobs
from .solving import Objective
from .streaming import StreamingModel


class LinearRegression(StreamingModel, LeastSquaresModel):
    """Least squares that is accurate whatever the units, offsets or dtype.

    Parameters
    ----------
    fit_intercept : bool
    positive : bool
        Keep every coefficient but the intercept at 0 or above. There are then no standard errors.
    cov_type : {"classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"}
        The covariance behind standard errors, tests and intervals. "HAC" is Newey and West's.
    missing : {"raise", "drop", "mean"}
        Refuse missing values, leave their rows out, or fill them with the training means.
    max_lag : int, optional
        For "HAC", the most periods apart that two rows share noise. By default ⌊4·(n/100)^(2/9)⌋.
    n_jobs : int, optional
        The most threads to use in fitting and predicting. -1, like None, is all of them.
    tol, copy_X
        Checked, and without effect.

    Attributes
    ----------
    coef_, stderr_ : arrays of shape (p,) or (targets, p)
        A standard error is NaN where the data does not determine the coefficient.
    intercept_, intercept_stderr_ : floats, or arrays of shape (targets,)
    terms_ : list of str
        The name of each coefficient. A categorical column has several.
    rank_ : int
    condition_number_ : float
        Both are of X, scaled to unit norm and centred if there is an intercept.

    Examples
    --------
    >>> from plumbfit import LinearRegression
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> model = LinearRegression().fit(X, y)
    >>> model.coef_, model.stderr_.round(3)
    (array([2.2]), array([0.424]))
    >>> model.predict([[4]])
    array([9.5])
    """

    def __init__(
        self,
        fit_intercept: bool = True,
        positive: bool = False,
        cov_type: str = "classical",
        missing: str = "raise",
        max_lag: int | None = None,
        *,
        n_jobs: int | None = None,
        tol: float = 1e-6,
        copy_X: bool = True,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.cov_type = cov_type
        self.missing = missing
        self.max_lag = max_lag
        self.n_jobs = n_jobs
        self.tol = tol
        self.copy_X = copy_X

    @within_n_jobs
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        clusters: Any = None,
        *,
        time: Any = None,
        absorb: Any = None,
    ) -> "LinearRegression":
        """Fit by least squares, replacing any earlier fit.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
            Text and categorical columns of a frame become one term for each level but the first.
        y : array, series or frame of shape (n,) or (n, targets)
        sample_weight : array of shape (n,), optional
            Precision weights. A row of weight 0 is absent.
        clusters : array, series or frame of shape (n,) or (n, ways), optional
            The label of each row's cluster, for `cov_type="cluster"`. Several columns give multiway
            clustering.
        time : array or series of shape (n,), optional
            Each row's period or date, for `cov_type="HAC"`. By default the rows follow each other.
        absorb : array, series or frame of shape (n,) or (n, effects), or names of columns of X
            Fixed effects, which take the place of the intercept. A name may be such as "a^b", for
            each pair of levels. A term that they or the terms before it explain is omitted.

        Returns
        -------
        self

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> LinearRegression().fit(X, y, sample_weight=[1, 1, 0, 0]).coef_
        array([2.])
        >>> model = LinearRegression(cov_type="cluster").fit(X, y, clusters=["a", "a", "b", "c"])
        >>> model.summary().n_clusters
        3
        """
        check_solver_options(self)
        is_ordinary = self.cov_type == "classical" and self.positive is False
        is_ordinary = is_ordinary and clusters is None and time is None and absorb is None
        is_ordinary = is_ordinary and self.max_lag is None
        if is_ordinary and self._fit_plain(X, y, sample_weight, None):
            return self
        objective = self._objective()
        self._check_covariance(clusters)
        if time is not None and self.cov_type != "HAC":
            raise ValueError(f'time needs cov_type="HAC", not {self.cov_type!r}')
        effects: list[Factor] = []
        if absorb is not None:
            if self.positive:
                raise ValueError("positive=True cannot be combined with absorb")
            X, effects = read_absorb(X, absorb, y=y, sample_weight=sample_weight)
        data = self._prepare(X, y, sample_weight, clusters=clusters, time=time, effects=effects)
        self._store(*self._solve(data, objective), data.y.ndim == 1)
        return self

    def _objective(self) -> Objective:
        check_solver_options(self)
        objective = Objective.checked(self.fit_intercept, self.positive)
        check_choice("cov_type", self.cov_type, COV_TYPES)
        if self.positive and self.cov_type != "classical":
            raise ValueError("positive=True gives no standard errors, so it takes no cov_type")
        return objective

    def _check_one_pass(self) -> None:
        super()._check_one_pass()
        self._objective()
        if self.cov_type != "classical":
            raise ValueError(
                f"cov_type={self.cov_type!r} needs a second pass over the rows, which a stream "
                'cannot give. Use fit (a memory-mapped array works), or cov_type="classical"'
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        fit = self._core_fit
        clusters = self._stored_info.n_clusters if self._stored_info else 0
        # A pickle of format version 1 has the number of clusters only beside its fit.
        if fit and clusters and fit.test_freedom != clusters - 1:
            upgraded = {**fit.state(), "test_freedom": np.array([clusters - 1.0])}
            self._core_fit = _plumbfit.Fit(upgraded, fit.moments)
