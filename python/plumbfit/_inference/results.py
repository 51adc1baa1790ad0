"""The results of tests."""

from dataclasses import dataclass

from scipy import special

from .._fit_info import Statistic
from .report import format_number, format_probability


@dataclass(frozen=True, repr=False)
class FTest:
    """A Wald test, under the model's covariance.

    Attributes
    ----------
    f, p : float
        Both are NaN if no test is possible, and `note` then says why.
    df_num : int
        The number of independent restrictions.
    df_den : int
    note : str

    Examples
    --------
    >>> from plumbfit import LinearRegression
    >>> LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 4, 8]).test("x0 = 2")
    F(1, 2) = 0.222222, p = 0.684
    """

    f: float
    p: float
    df_num: int
    df_den: int
    note: str = ""

    def __repr__(self) -> str:
        test = f"F({self.df_num}, {self.df_den}) = {format_number(self.f)}"
        return f"{test}, p = {format_probability(self.p)}{self.note and '. ' + self.note}"


@dataclass(frozen=True, repr=False)
class ChiSquareTest:
    """A test whose statistic has the χ² distribution.

    Attributes
    ----------
    statistic, p : float
    df : int

    Examples
    --------
    >>> from plumbfit import regress
    >>> data = {"y": [3, 1, 4, 1, 5], "x": [1, 4, 2, 8, 5], "a": [0, 1, 0, 1, 1], "b": range(5)}
    >>> regress("y ~ 1 | x ~ a + b", data).summary().overidentification.df
    1
    """

    statistic: float
    p: float
    df: int

    def __repr__(self) -> str:
        return f"χ²({self.df}) = {format_number(self.statistic)}, p = {format_probability(self.p)}"


def f_test_of(found: Statistic, note: str = "") -> FTest:
    p = float(special.fdtrc(found.df_num, found.df_den, found.f))
    return FTest(found.f, p, found.df_num, found.df_den, note)


def chi_square_test_of(found: Statistic) -> ChiSquareTest:
    statistic = found.f * found.df_num
    return ChiSquareTest(statistic, float(special.chdtrc(found.df_num, statistic)), found.df_num)
