"""Ordinary and weighted least squares, with inference."""

from typing import Any

import numpy as np

from .. import _plumbfit
from .._inference.summary import Summaries, Summary, summarize, t_quantile
from .._inputs.conversion.alignment import check_aligned
from .._inputs.conversion.arguments import as_weights
from .._inputs.conversion.arrays import Array
from .._inputs.parameters import check_choice
from .solving import Objective, solve
from .streaming import StreamingModel

COV_TYPES = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster")


class LinearRegression(StreamingModel):
    """Least squares that is accurate whatever the units, offsets or dtype.

    Parameters
    ----------
    fit_intercept : bool
    positive : bool
        Keep every coefficient but the intercept at 0 or above. There are then no standard errors.
    cov_type : {"classical", "HC0", "HC1", "HC2", "HC3", "cluster"}
        The covariance behind standard errors, tests and intervals.
    missing : {"raise", "drop", "mean"}
        Refuse missing values, leave their rows out, or fill them with the training means.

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
    ) -> None:
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.cov_type = cov_type
        self.missing = missing

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, clusters: Any = None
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
        is_ordinary = self.cov_type == "classical" and self.positive is False and clusters is None
        if is_ordinary and self._fit_plain(X, y, sample_weight, None):
            return self
        return self._fit_any_input(X, y, sample_weight, clusters)

    def _fit_any_input(
        self, X: Any, y: Any, sample_weight: Any, clusters: Any
    ) -> "LinearRegression":
        """The general path, which converts every input and explains every error."""
        objective = self._objective()
        if (self.cov_type == "cluster") != (clusters is not None):
            raise ValueError('cov_type="cluster" and the clusters argument of fit go together')
        data = self._prepare(X, y, sample_weight, clusters=clusters)
        fit = solve(data, objective, self.cov_type)
        n_clusters = fit.test_freedom + 1 if data.clusters and fit.has_covariance else 0
        clustering = {"n_clusters": n_clusters, "cluster_columns": len(data.clusters) or 1}
        info = self._info_of(data, cov_type=self.cov_type, **clustering)
        self._store(fit, info, data.y.ndim == 1)
        return self

    def _objective(self) -> Objective:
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

    @property
    def stderr_(self) -> Array:
        """The standard errors of `coef_`, in its shape."""
        errors = self._trained_fit.standard_errors()[:, :-1]
        return errors[0] if self._has_1d_coef else errors

    @property
    def intercept_stderr_(self) -> Any:
        """The standard error of `intercept_`, in its shape."""
        errors = self._trained_fit.standard_errors()[:, -1]
        return float(errors[0]) if self._has_1d_coef else errors

    @property
    def rank_(self) -> int:
        """The number of linearly independent terms, not counting the intercept."""
        return self._trained_fit.rank

    @property
    def condition_number_(self) -> float:
        """The condition number of X, scaled to unit norm and centred if there is an intercept."""
        return self._trained_fit.condition()

    def _unaltered_fit(self) -> _plumbfit.Fit:
        if self._current_fit() is not self._trained_fit:
            raise ValueError("coef_ or intercept_ has been changed since the fit; fit again")
        return self._trained_fit

    def summary(self, level: float = 0.95) -> Summary | Summaries:
        """The coefficient table and the statistics of the fit.

        Parameters
        ----------
        level : float
            The confidence level of the intervals, between 0 and 1.

        Returns
        -------
        Summary, or a tuple of them for several targets

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> model = LinearRegression().fit(X, y)
        >>> summary = model.summary()
        >>> summary.terms, summary.p.round(3)
        (['intercept', 'x0'], array([0.471, 0.035]))
        """
        parts = summarize(self._unaltered_fit(), self._info, level)
        return parts[0] if len(parts) == 1 else Summaries(parts)

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "prediction", sample_weight: Any = None
    ) -> Array:
        """Lower and upper limits for each row.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
        level : float
            The confidence level, between 0 and 1.
        kind : {"prediction", "confidence"}
            Limits for a new observation, or for the mean.
        sample_weight : array of shape (n,), optional
            The precision weights of the new observations. They are required if the fit had weights,
            and are otherwise 1.

        Returns
        -------
        array of shape (n, 2) or (n, targets, 2)
            If columns were dependent in the fit, a row that breaks the dependency gets NaN: the
            data says nothing about it.

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> model = LinearRegression().fit(X, y)
        >>> model.predict_interval([[1.5]], kind="confidence").round(2)
        array([[1.96, 6.04]])
        """
        check_choice("kind", kind, ("prediction", "confidence"))
        fit = fit_with_covariance(self)
        quantile = t_quantile(level, fit.test_freedom)
        observation = kind == "prediction"
        info = self._info
        blank = None  # The rows whose weight is missing.
        if observation and info.weighted and sample_weight is None:
            raise ValueError(
                "the model was fitted with weights, so a prediction interval needs the new rows' "
                'weights too. Pass them as sample_weight, or use kind="confidence" for the mean'
            )
        check_aligned(X=X, sample_weight=sample_weight)
        features, table = self._read_new_rows(X)
        if (weights := as_weights(sample_weight, features.rows)) is not None:
            if info.missing == "drop":
                weights = np.where(blank := np.isnan(weights), 1, weights)
            _plumbfit.check_weights(weights)
            weights = np.require(weights, np.float64, ["C", "A"])
        limits = fit.intervals(table, weights, kind=kind, quantile=quantile)
        if features.lacks_labels or not np.isfinite(limits).all():
            limits = self._apply_missing_policy(features, limits)
        if observation and blank is not None:
            limits[blank] = np.nan
        return limits[:, 0] if self._has_1d_coef else limits


def fit_with_covariance(model: LinearRegression) -> _plumbfit.Fit:
    """The model's fit, if tests and intervals can be drawn from it."""
    fit = model._unaltered_fit()
    if not fit.has_covariance:
        raise ValueError(
            "this model has no covariance: it has positive=True, or more columns than rows"
        )
    return fit
