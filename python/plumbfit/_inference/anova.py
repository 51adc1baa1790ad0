"""The analysis of variance, of types 1, 2 and 3."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from .. import _plumbfit
from .._fit_info import FitInfo
from .._inputs.conversion.arrays import Array
from .._inputs.terms.schema import Schema, TermGroup
from .._to_frame import to_frame
from .._wording import listed, printable
from .notes import why_no_test
from .report import Report, format_number, format_probability


@dataclass(frozen=True, eq=False, repr=False)
class Anova:
    """One target's analysis of variance. It prints as a table.

    Attributes
    ----------
    target, cov_type : str
    kind : int
    terms : list of str
        Each column or term of the formula: main effects in order, then interactions.
    sum_sq, df, f, p : arrays of shape (terms,)
        The sums of squares are the same under any covariance. `f` and `p` use the model's.
    residual_sum_sq : float
    df_residual : int
    notes : list of str

    Examples
    --------
    >>> from plumbfit import LinearRegression
    >>> table = LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 4, 8]).anova()
    >>> table.terms, table.sum_sq.round(6)
    (['x0'], array([24.2]))
    """

    target: str
    cov_type: str
    kind: int
    terms: list[str]
    sum_sq: Array
    df: Array
    f: Array
    p: Array
    residual_sum_sq: float
    df_residual: int
    notes: list[str]

    def to_frame(self, backend: str = "pandas") -> Any:
        """The table as a frame.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}

        Returns
        -------
        frame with a row for each term

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> table = LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 4, 8]).anova()
        >>> table.to_frame().columns.tolist()
        ['term', 'sum_sq', 'df', 'f', 'p']
        """
        columns = [(name, getattr(self, name)) for name in ("sum_sq", "df", "f", "p")]
        return to_frame([("term", self.terms), *columns], backend)

    def _report(self) -> Report:
        rows = [["term", "sum of squares", "df", "F", "p"]]
        for term, squares, df, f, p in zip(
            self.terms, self.sum_sq, self.df, self.f, self.p, strict=True
        ):
            test = [format_number(f), format_probability(p)]
            rows.append([term, format_number(squares), str(df), *test])
        rows.append(
            ["residual", format_number(self.residual_sum_sq), str(self.df_residual), "", ""]
        )
        title = f"Analysis of variance of {self.target}, type {self.kind}"
        return Report(f"{title}, with the {self.cov_type} covariance", [], rows, self.notes)

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()


def _each_after_earlier(
    fit: _plumbfit.Fit, target: int, groups: list[TermGroup]
) -> list[_plumbfit.FTest]:
    last_first = [list(group.positions) for group in reversed(groups)]
    return _plumbfit.test_leaving_out(fit, target, [last_first])[0][::-1]


def _each_without_its_interactions(
    fit: _plumbfit.Fit, target: int, groups: list[TermGroup]
) -> list[_plumbfit.FTest]:
    interactions = [group for group in groups if len(group.variables) > 1]
    sequences = []
    for group in groups:
        higher = [other for other in interactions if group.variables < other.variables]
        sequences.append([[j for other in higher for j in other.positions], list(group.positions)])
    return [tests[1] for tests in _plumbfit.test_leaving_out(fit, target, sequences)]


def _each_after_all_others(
    fit: _plumbfit.Fit, target: int, groups: list[TermGroup], schema: Schema
) -> list[_plumbfit.FTest | None]:
    """None for a term whose average over the levels of others needs an empty cell."""
    sequences = [[list(group.positions)] for group in groups]
    tests: list[_plumbfit.FTest | None] = [
        test for [test] in _plumbfit.test_leaving_out(fit, target, sequences)
    ]
    for position, group in enumerate(groups):
        if (effect := schema.averaged_effect(group)) is not None:
            factors, zeros = np.c_[effect, np.zeros(len(effect))].ravel(), [0.0] * len(effect)
            tests[position] = _plumbfit.test_restrictions(
                fit, target, factors, zeros, omitted="unknown"
            )
    return tests


def anova(fit: _plumbfit.Fit, info: FitInfo, target: int, kind: int) -> Anova:
    if type(kind) is bool or kind not in (1, 2, 3):
        raise ValueError(f"kind must be 1, 2 or 3, not {kind!r}")
    groups = info.schema.term_groups
    tests: list[Any]
    if kind == 3:
        tests = _each_after_all_others(fit, target, groups, info.schema)
    else:
        choice = _each_after_earlier if kind == 1 else _each_without_its_interactions
        tests = choice(fit, target, groups)
    terms = [group.name for group in groups]
    sum_sq = np.array([test.squares if test else np.nan for test in tests])
    df = np.array([test.freedom if test else 0 for test in tests], int)
    f = np.array([test.f if test else np.nan for test in tests])
    causes = {
        "its average over the other terms' levels needs a cell that is empty, or a term that is "
        "dependent. Use kind=2.": np.isnan(sum_sq),
        "the other terms span all that it does.": (df == 0) & ~np.isnan(sum_sq),
        why_no_test(fit, info, target).partition(": ")[2]: (df > 0) & np.isnan(f),
    }
    notes = [
        f"No test of {printable(listed([terms[j] for j in np.flatnonzero(flags)]))}: {cause}"
        for cause, flags in causes.items()
        if flags.any()
    ]
    numbers = {name for group in groups if not group.has_levels for name in group.variables}
    crossed = {name for group in groups if len(group.variables) > 1 for name in group.variables}
    if kind == 3 and (at_zero := sorted(numbers & crossed)):
        notes.append(
            f"Terms that interact with {printable(listed(at_zero))} are tested where that is 0. "
            "Centre a number, or wrap a 0/1 column in C(), to test their average."
        )
    freedom, deviation = fit.residual_freedom, fit.statistics()[target].residual_sd
    return Anova(
        target=info.target_names[target],
        cov_type=info.cov_type,
        kind=int(kind),
        terms=terms,
        sum_sq=sum_sq,
        df=df,
        f=f,
        p=special.fdtrc(df, fit.test_freedom, f),
        residual_sum_sq=deviation * deviation * freedom if freedom else 0.0,
        df_residual=freedom,
        notes=notes,
    )
