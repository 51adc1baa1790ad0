"""The errors and warnings of plumbfit."""

import sys
import warnings
from types import FrameType

import numpy as np


class SingularMatrixError(np.linalg.LinAlgError):
    """The matrix is singular to working precision, however its rows and columns are scaled.

    Examples
    --------
    >>> import plumbfit
    >>> try:
    ...     plumbfit.inv([[1, 2], [2, 4]])
    ... except plumbfit.SingularMatrixError:
    ...     print("singular")
    singular
    """


class MemoryLimitError(MemoryError, ValueError):
    """The problem's working matrix would pass the memory limit.

    Examples
    --------
    >>> import plumbfit, scipy.sparse
    >>> X = scipy.sparse.eye(2_000_000, format="csr")
    >>> try:
    ...     plumbfit.Moments.from_data(X, X.diagonal())
    ... except plumbfit.MemoryLimitError:
    ...     print("too many columns")
    too many columns
    """


class NotFiniteError(ValueError):
    """An argument holds NaN or infinity. The attributes tell where the first is, and which."""

    def __init__(
        self,
        message: str,
        argument: str = "",
        row: int = 0,
        column: int = 0,
        is_infinite: bool = False,
    ) -> None:
        super().__init__(message)
        self.argument, self.row, self.column = argument, row, column
        self.is_infinite = is_infinite


class UnavailableError(ValueError, AttributeError):
    """A model lacks something. It is both kinds, so that `hasattr` says no and a call says why."""


class RankWarning(UserWarning):
    """Some columns are linearly dependent, so the data does not determine their coefficients.

    Examples
    --------
    >>> import warnings
    >>> from plumbfit import LinearRegression
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always")
    ...     model = LinearRegression().fit([[0, 0], [1, 2], [2, 4]], [1, 3, 4])
    >>> caught[0].category.__name__
    'RankWarning'
    """


class AccuracyWarning(UserWarning):
    """The data is so ill-conditioned that the promised digits may not all be right.

    Examples
    --------
    >>> import warnings
    >>> import numpy as np
    >>> from plumbfit import LinearRegression
    >>> x = np.linspace(0, 1, 100)
    >>> powers = x[:, None] ** np.arange(1, 19)
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always")
    ...     model = LinearRegression().fit(powers, np.cos(40 * x))
    >>> caught[0].category.__name__
    'AccuracyWarning'
    """


def outside_frame() -> tuple[FrameType | None, int]:
    """The first frame of the stack outside this package, and how many calls lie between."""
    depth = 0
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__name__", "").startswith("plumbfit."):
        depth, frame = depth + 1, frame.f_back
    return frame, depth


def warn_caller(message: str, category: type[Warning]) -> None:
    """Warn at the first line outside this package, however deep the call."""
    warnings.warn(message, category, stacklevel=outside_frame()[1] + 1)
