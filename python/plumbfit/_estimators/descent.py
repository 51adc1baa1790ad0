"""Linear regression by gradient descent."""

import math
from typing import Any

from sklearn.exceptions import ConvergenceWarning, DataConversionWarning

from .. import _plumbfit
from .._inputs.conversion.arguments import as_real
from .._inputs.parameters import check_number
from ..exceptions import warn_caller
from .base import LinearModel


class GradientDescentRegressor(LinearModel):
    """Minimises the mean squared error by descent. No step reads the rows.

    Parameters
    ----------
    learning_rate : "auto" or float
        "auto" standardises the features and picks the step and the momentum at each iteration
        (conjugate gradients). A number gives plain steepest descent on the raw features.
    tol : float or None
        With a numeric rate, stop after a step whose gradient had every component below `tol`.
        With "auto", stop when each coefficient's relative error is bounded by `tol`. None bounds
        that error in both cases, to give at least 6 digits.
    max_iter : int
    record_path : bool
    fit_intercept, missing
        As in `LinearRegression`.

    Attributes
    ----------
    n_iter_ : int
    converged_ : bool
    gradient_ : array of shape (p + 1,)
        The last gradient taken: the coefficients' and then the intercept's.
    path_ : array of shape (n_iter_ + 1, p + 1), or None without `record_path`
        The start and the point after each step, in the same order.

    Examples
    --------
    >>> from plumbfit import GradientDescentRegressor
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> model = GradientDescentRegressor().fit(X, y)
    >>> model.coef_.round(4), model.converged_
    (array([2.2]), True)
    """

    def __init__(
        self,
        learning_rate: float | str = "auto",
        tol: float | None = None,
        max_iter: int = 100_000,
        record_path: bool = False,
        fit_intercept: bool = True,
        missing: str = "raise",
    ) -> None:
        self.learning_rate = learning_rate
        self.tol = tol
        self.max_iter = max_iter
        self.record_path = record_path
        self.fit_intercept = fit_intercept
        self.missing = missing

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        coef_init: Any = None,
        intercept_init: Any = None,
    ) -> "GradientDescentRegressor":
        """Descend to the least mean squared error.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
        y : array or series of shape (n,)
        sample_weight : array of shape (n,), optional
            Precision weights. A row of weight 0 is absent.
        coef_init : array of shape (p,), optional
        intercept_init : float, optional
            With `coef_init`, the starting point. Both are 0 by default.

        Returns
        -------
        self

        Examples
        --------
        >>> from plumbfit import GradientDescentRegressor
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> model = GradientDescentRegressor(learning_rate=0.1, record_path=True)
        >>> model.fit(X, y, coef_init=[5], intercept_init=-1).path_[0]
        array([ 5., -1.])
        """
        rate = None if self.learning_rate == "auto" else self.learning_rate
        if rate is not None:
            check_number('learning_rate, unless "auto",', rate, above=True)
        if self.tol is not None:
            check_number("tol", self.tol)
        check_number("max_iter", self.max_iter, least=1, whole=True)
        data = self._prepare(X, y, sample_weight)
        if data.y.shape[1:] == (1,):
            warn_caller(
                "A column-vector y was passed when a 1d array was expected; using y.ravel()",
                DataConversionWarning,
            )
        start = self._start(data.x.shape[1], coef_init, intercept_init)
        descent = _plumbfit.descend(
            data.moments(),
            start,
            intercept=bool(self.fit_intercept),
            learning_rate=rate,
            tolerance=self.tol,
            max_steps=min(self.max_iter, 2**62),
            record_path=bool(self.record_path),
        )
        if not descent.converged:
            advice = "" if rate is None else ', or use learning_rate="auto"'
            warn_caller(
                f"gradient descent has not converged after max_iter={descent.steps} steps, and "
                f"the coefficients may be far off. Raise max_iter{advice}",
                ConvergenceWarning,
            )
        self._store(descent.fit, self._info_of(data), flat=True)
        self.n_iter_ = descent.steps
        self.converged_ = descent.converged
        self.gradient_ = descent.gradient
        self.path_ = descent.path.reshape(-1, len(start)) if self.record_path else None
        return self

    def _start(self, features: int, coef: Any, intercept: Any) -> list[float]:
        start: list[float] = []
        for name, values, size in (("coef_init", coef, features), ("intercept_init", intercept, 1)):
            given = [0.0] * size if values is None else as_real(values, name).ravel().tolist()
            if len(given) != size:
                raise ValueError(f"{name} has {len(given)} values, but the model needs {size}")
            if not all(map(math.isfinite, given)):
                raise ValueError(f"{name} contains NaN or infinity")
            start += given
        if start[-1] and not self.fit_intercept:
            raise ValueError("intercept_init needs fit_intercept=True")
        return start
