"""Checks of a fit's assumptions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from .. import _plumbfit
from .._estimators.base import fit_info
from .._estimators.least_squares import (
    LeastSquaresModel,
    fit_with_covariance,
    not_the_training_rows,
    training_data,
)
from .._inputs.conversion.alignment import index_of
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import Dataset
from .._inputs.timeline import order_in_time
from .._to_frame import by_target, to_frame
from .report import Report, format_number, format_probability


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """Residuals, and checks for collinearity, uneven noise and noise that persists.

    With several targets, all but `terms`, `vif` and `breusch_pagan_df` have a last axis for them.

    Attributes
    ----------
    residuals, fitted : arrays of shape (n,)
        NaN where the row was absent from the fit. The residuals are not weighted.
    terms : list of str
    vif : array of shape (terms,)
        The variance inflation factor of each term but the intercept. It is infinite for a dependent
        term, and NaN for an omitted one.
    breusch_pagan, breusch_pagan_p : float
        Koenker's statistic, n·R² of the weighted squared residuals on the terms, and its p-value.
    breusch_pagan_df : int
    durbin_watson : float
        Of the weighted residuals, in the order of time. It is near 2 if they are uncorrelated.
        With fixed effects it is NaN, as the rows are not one series.

    Examples
    --------
    >>> from plumbfit import LinearRegression, diagnose
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> round(diagnose(LinearRegression().fit(X, y), X, y).durbin_watson, 4)
    2.6222
    """

    residuals: Array
    fitted: Array
    terms: list[str]
    vif: Array
    breusch_pagan: Any
    breusch_pagan_p: Any
    breusch_pagan_df: int
    durbin_watson: Any
    index: Any = None  # That of X, if it was a pandas object.

    def to_frame(self, backend: str = "pandas") -> Any:
        """The fitted values and residuals as a frame. A pandas frame has the index of X.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}

        Returns
        -------
        frame with n rows

        Examples
        --------
        >>> from plumbfit import LinearRegression, diagnose
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> diagnose(LinearRegression().fit(X, y), X, y).to_frame().columns.tolist()
        ['fitted', 'residuals']
        """
        columns = [("fitted", self.fitted), ("residuals", self.residuals)]
        return to_frame(by_target(columns), backend, self.index)

    def _report(self) -> Report:
        def each(values: Any, formatter: Any = format_number) -> str:
            return ", ".join(map(formatter, np.atleast_1d(values)))

        test = f"Breusch-Pagan ({self.breusch_pagan_df} df)"
        facts = [
            [test, each(self.breusch_pagan), "p", each(self.breusch_pagan_p, format_probability)],
            ["Durbin-Watson", each(self.durbin_watson), "", ""],
        ]
        rows = [
            [term, format_number(vif, 4)] for term, vif in zip(self.terms, self.vif, strict=True)
        ]
        return Report("Diagnostics", facts, [["term", "VIF"], *rows], [])

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()


def diagnose(
    model: LeastSquaresModel,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    clusters: Any = None,
    time: Any = None,
    absorb: Any = None,
) -> Diagnostics:
    """Residuals, variance inflation factors, and the Breusch-Pagan and Durbin-Watson statistics.

    Parameters
    ----------
    model : LinearRegression, or the result of `regress`
    X : array, sparse matrix or frame of shape (n, p)
        The rows that were fitted. A formula model takes its frame alone.
    y : array, series or frame of shape (n,) or (n, targets)
    sample_weight : array of shape (n,), optional
        The same as in the fit.
    clusters : array, series or frame of shape (n,) or (n, ways), optional
        Needed only if the fit dropped rows for a missing cluster.
    time : array or series of shape (n,), optional
        The order of the rows for Durbin-Watson. By default, that in which they stand.
    absorb : array, series or frame of shape (n,) or (n, effects), optional
        The levels of any fixed effects, unless X has their columns.

    Returns
    -------
    Diagnostics

    Examples
    --------
    >>> from plumbfit import LinearRegression, diagnose
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> diagnose(LinearRegression().fit(X, y), X, y).residuals.round(6)
    array([ 0.3,  0.1, -1.1,  0.7])
    """
    data = training_data(model, X, y, sample_weight, absorb, clusters=clusters, time=time)
    return diagnostics_of(model, data, index_of(X))


def diagnostics_of(model: LeastSquaresModel, data: Dataset, index: Any = None) -> Diagnostics:
    fit, present = fit_with_covariance(model), data.present
    with data.explained():
        order = order_in_time(data.time, present)
        found = _plumbfit.diagnose(fit, data.x, data.targets, data.weights, order)
    if found is None:
        raise not_the_training_rows(model, data, "diagnose")
    residuals, fitted = found.residuals, fit.predict(data.x, flat=False).values
    serial = np.array(found.durbin_watson)
    if data.effect_sums is not None:
        fitted, serial = fitted + data.effect_sums, serial * np.nan
    if present is not None:
        residuals[~present] = fitted[~present] = np.nan
    targets = 0 if np.ndim(model.coef_) == 1 else slice(None)
    freedom = found.breusch_pagan_freedom
    statistics = np.array(found.breusch_pagan) if freedom else np.full(fit.targets, np.nan)
    return Diagnostics(
        residuals=residuals[:, targets],
        fitted=fitted[:, targets],
        terms=fit_info(model).schema.terms,
        vif=np.array(found.variance_inflation),
        breusch_pagan=statistics[targets] if targets else float(statistics[0]),
        breusch_pagan_p=special.chdtrc(freedom, statistics)[targets],
        breusch_pagan_df=freedom,
        durbin_watson=serial if targets else float(serial[0]),
        index=index,
    )
