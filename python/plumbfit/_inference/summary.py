"""The coefficient table and the statistics of a fit."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from scipy import special

from .. import _plumbfit
from .._fit_info import FitInfo
from .._inputs.conversion.arrays import Array
from .._inputs.parameters import check_number
from .._to_frame import to_frame
from .._wording import printable
from .names import match_name, position_of
from .notes import general_notes, missing_test_notes
from .report import Report, format_number, format_probability
from .results import ChiSquareTest, FTest, chi_square_test_of, f_test_of


def t_quantile(level: float, freedom: int) -> float:
    check_number("level", level, above=True)
    if level >= 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    return float(-special.stdtrit(freedom, (1 - level) / 2))


def t_tests(
    coef: Any, stderr: Any, fit: _plumbfit.Fit, is_perfect: bool, level: float
) -> tuple[Any, Any, Any, Any]:
    """t and p against 0, and the lower and upper confidence limits."""
    freedom = fit.test_freedom
    testable = stderr * np.nan if is_perfect else stderr
    with np.errstate(all="ignore"):
        t, margin = coef / testable, t_quantile(level, freedom) * testable
    return t, 2 * special.stdtr(freedom, -np.abs(t)), coef - margin, coef + margin


def summary_order(fit: _plumbfit.Fit) -> list[int]:
    """The core has the intercept last, and a summary has it first."""
    return [fit.features] * fit.has_intercept + list(range(fit.features))


def summary_terms(fit: _plumbfit.Fit, info: FitInfo) -> list[str]:
    return [info.schema.intercept_name] * fit.has_intercept + info.schema.terms


@dataclass(frozen=True, repr=False)
class Estimate:
    """One coefficient, or one combination of them.

    Attributes
    ----------
    term : str
    coef, stderr, t, p, lower, upper : float
        The estimate, its two-sided test against 0, and its confidence limits.

    Examples
    --------
    >>> from plumbfit import LinearRegression
    >>> LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 4, 8]).summary()["x0"]
    x0: 2.2 (std err 0.424264), t = 5.185, p = 0.0352, limits 0.374539 to 4.02546
    """

    term: str
    coef: float
    stderr: float
    t: float
    p: float
    lower: float
    upper: float

    def __repr__(self) -> str:
        coef, stderr, t, p, lower, upper = self._cells()
        estimate = f"{printable(self.term)}: {coef} (std err {stderr})"
        return f"{estimate}, t = {t}, p = {p}, limits {lower} to {upper}"

    def _cells(self) -> list[str]:
        estimates = map(format_number, (self.coef, self.stderr))
        limits = map(format_number, (self.lower, self.upper))
        return [*estimates, format_number(self.t, 4), format_probability(self.p), *limits]


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """One target's fit. It prints as a table, and `summary[term]` is one row, an `Estimate`.

    Attributes
    ----------
    target : str
    terms : list of str
        The intercept comes first.
    coef, stderr, t, p, lower, upper : arrays of shape (terms,)
        The estimates, their two-sided tests against 0, and their confidence limits at `level`.
    level : float
    cov_type : str
    n_clusters, cluster_columns : int
        With several columns of clusters, `n_clusters` is of the one with the fewest.
    n_rows, n_dropped, df_model, df_residual : int
    weighted : bool
        Whether the fit was given weights.
    f, f_p : float
        The test that every slope is 0.
    r2, adjusted_r2, residual_sd, log_likelihood, aic, bic : float
    max_lag : int
        Of a Newey-West covariance.
    omitted : tuple of str
        The terms of a formula that depend on those before them. They have NaN throughout.
    effects : tuple of (str, int)
        Each fixed effect, with its number of levels.
    n_singletons : int
        The rows that were dropped for being alone in a level of an effect.
    within_r2 : float
        The share of what the effects leave of the target that the terms explain. NaN without any.
    overidentification : ChiSquareTest or None
        Sargan's test, or Hansen's under a robust covariance, if there are instruments to spare.
    endogeneity : FTest or None
        With instruments, Wu and Hausman's test that least squares would do as well.
    notes : list of str
        Remarks, such as why a test is missing.

    Examples
    --------
    >>> from plumbfit import LinearRegression
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> model = LinearRegression().fit(X, y)
    >>> summary = model.summary()
    >>> summary.coef, summary.df_residual
    (array([0.7, 2.2]), 2)
    """

    target: str
    terms: list[str]
    coef: Array
    stderr: Array
    t: Array
    p: Array
    lower: Array
    upper: Array
    level: float
    cov_type: str
    n_clusters: int
    cluster_columns: int
    n_rows: int
    n_dropped: int
    weighted: bool
    df_model: int
    df_residual: int
    r2: float
    adjusted_r2: float
    f: float
    f_p: float
    residual_sd: float
    log_likelihood: float
    aic: float
    bic: float
    notes: list[str]
    max_lag: int = 0
    omitted: tuple[str, ...] = ()
    effects: tuple[tuple[str, int], ...] = ()
    n_singletons: int = 0
    within_r2: float = np.nan
    overidentification: ChiSquareTest | None = None
    endogeneity: FTest | None = None

    def __getitem__(self, term: str) -> Estimate:
        if not isinstance(term, str):
            raise TypeError(f"a summary's rows go by the term's name, not by {term!r}")
        return self._row(position_of(term, self.terms))

    __iter__ = None  # Python would otherwise ask for the rows 0, 1, 2 and so on.

    def __contains__(self, term: str) -> bool:
        return match_name(str(term), self.terms) is not None

    def _row(self, position: int) -> Estimate:
        numbers = (self.coef, self.stderr, self.t, self.p, self.lower, self.upper)
        return Estimate(self.terms[position], *(float(values[position]) for values in numbers))

    def _columns(self) -> list[tuple[str, Any]]:
        names = ("coef", "stderr", "t", "p", "lower", "upper")
        return [("term", self.terms), *((name, getattr(self, name)) for name in names)]

    def to_frame(self, backend: str = "pandas") -> Any:
        """The coefficient table as a frame.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}

        Returns
        -------
        frame with a row for each term

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> model = LinearRegression().fit(X, y)
        >>> model.summary().to_frame().columns.tolist()
        ['term', 'coef', 'stderr', 't', 'p', 'lower', 'upper']
        """
        return to_frame(self._columns(), backend)

    def _table(self) -> list[list[str]]:
        share = f"{100 * self.level:.10g}%"
        rows = [["term", "coef", "std err", "t", "p", f"{share} lower", f"{share} upper"]]
        omitted = set(self.omitted)
        for j, term in enumerate(self.terms):
            cells = ["omitted", *[""] * 5] if term in omitted else self._row(j)._cells()
            rows.append([term, *cells])
        return rows

    def _facts(self) -> list[list[str]]:
        dropped = f" ({self.n_dropped} dropped as incomplete)" if self.n_dropped else ""
        ways = f"{self.cluster_columns}-way, fewest " if self.cluster_columns > 1 else ""
        clusters = f" ({ways}{self.n_clusters} clusters)" if self.n_clusters else ""
        lags = f" (Newey-West, lag {self.max_lag})" if self.cov_type == "HAC" else ""
        facts = [
            ["Rows", f"{self.n_rows}{dropped}", "Covariance", self.cov_type + clusters + lags],
            ["R²", format_number(self.r2), "Adjusted R²", format_number(self.adjusted_r2)],
            ["Residual SD", format_number(self.residual_sd), "Residual df", str(self.df_residual)],
            [
                f"F ({self.df_model} df)",
                format_number(self.f),
                "p of F",
                format_probability(self.f_p),
            ],
            ["AIC", format_number(self.aic, 7), "BIC", format_number(self.bic, 7)],
        ]
        if self.endogeneity:
            del facts[-1]  # Two stages maximise no likelihood.
        if self.effects:
            facts.append(
                [
                    "Within R²",
                    format_number(self.within_r2),
                    "Singletons",
                    f"{self.n_singletons} dropped",
                ]
            )
        return facts

    def _report(self) -> Report:
        method = "Two-stage least squares" if self.endogeneity else "Linear regression"
        return Report(f"{method} of {self.target}", self._facts(), self._table(), self.notes)

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()


class Summaries(tuple[Summary, ...]):
    """A `Summary` for each target, which print and convert together.

    Examples
    --------
    >>> from plumbfit import LinearRegression
    >>> model = LinearRegression().fit([[0], [1], [2]], [[1, 0], [3, 1], [4, 5]])
    >>> [summary.target for summary in model.summary()]
    ['y0', 'y1']
    """

    def to_frame(self, backend: str = "pandas") -> Any:
        """The coefficient tables of all the targets as one frame.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}

        Returns
        -------
        frame with a row for each target and term

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> model = LinearRegression().fit([[0], [1], [2]], [[1, 0], [3, 1], [4, 5]])
        >>> model.summary().to_frame()["target"].tolist()
        ['y0', 'y0', 'y1', 'y1']
        """
        parts = [[("target", [part.target] * len(part.terms)), *part._columns()] for part in self]
        tables = [dict(columns) for columns in parts]
        stacked = [(name, np.concatenate([table[name] for table in tables])) for name in tables[0]]
        return to_frame(stacked, backend)

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self))

    def _repr_html_(self) -> str:
        return "".join(part._repr_html_() for part in self)


def _structure(info: FitInfo) -> dict[str, Any]:
    """A summary's fields for fixed effects and instruments."""
    fields: dict[str, Any] = {}
    if absorption := info.absorption:
        fields["effects"] = tuple((own.name, len(own.values)) for own in absorption.effects)
        fields["n_singletons"] = absorption.n_singletons
    if stages := info.stages:
        fields["endogeneity"] = f_test_of(stages.endogeneity)
        if stages.overidentification.df_num:
            fields["overidentification"] = chi_square_test_of(stages.overidentification)
    return fields


def summarize(fit: _plumbfit.Fit, info: FitInfo, level: float) -> list[Summary]:
    """A summary for each target."""
    freedom, has_intercept, order = fit.test_freedom, fit.has_intercept, summary_order(fit)
    absorption = info.absorption
    estimates = fit.coefficients(flat=False)
    coefs = np.column_stack([estimates.coef, estimates.intercept])[:, order]
    errors = fit.standard_errors()[:, order]
    rows, parameters = fit.rows, fit.rank + has_intercept + fit.absorbed_parameters
    df_model, identified = fit.model_freedom, np.array(fit.identified)[order]
    terms = summary_terms(fit, info)
    is_omitted = ~identified & fit.omits_dependent
    coefs[:, is_omitted] = np.nan
    spread = (rows - (fit.spans_constant or bool(absorption))) / (fit.residual_freedom or np.nan)
    summaries = []
    for name, coef, stderr, statistics in zip(
        info.target_names, coefs, errors, fit.statistics(), strict=True
    ):
        untested = list(compress(terms, identified & np.isnan(stderr)))
        t, p, lower, upper = t_tests(coef, stderr, fit, statistics.is_perfect, level)
        summaries.append(
            Summary(
                target=name,
                terms=terms,
                coef=coef,
                stderr=stderr,
                t=t,
                p=p,
                lower=lower,
                upper=upper,
                level=level,
                cov_type=info.cov_type,
                n_clusters=info.n_clusters,
                cluster_columns=info.cluster_columns,
                n_rows=rows,
                n_dropped=info.n_dropped,
                weighted=info.weighted,
                df_model=df_model,
                df_residual=fit.residual_freedom,
                r2=statistics.r2,
                adjusted_r2=1 - (1 - statistics.r2) * spread,
                f=statistics.f,
                f_p=float(special.fdtrc(df_model, freedom, statistics.f)),
                residual_sd=statistics.residual_sd,
                log_likelihood=statistics.log_likelihood,
                aic=2 * parameters - 2 * statistics.log_likelihood,
                bic=float(np.log(rows)) * parameters - 2 * statistics.log_likelihood,
                notes=missing_test_notes(fit, info, untested, statistics.f, statistics.is_perfect)
                + general_notes(fit, info),
                max_lag=info.max_lag,
                omitted=tuple(compress(terms, is_omitted)),
                within_r2=statistics.within_r2 if absorption else np.nan,
                **_structure(info),
            )
        )
    return summaries
