"""Models that a summary alone determines, and so can be fitted a chunk at a time."""

from typing import TYPE_CHECKING, Any, TypeVar

from .. import _plumbfit
from .._fit_info import FitInfo
from .._moments import Moments, check_streamable, coded_for_fit, contents_of, moments_of
from ..exceptions import UnavailableError
from .base import LinearModel
from .options import within_n_jobs
from .solving import Objective

Method = TypeVar("Method")
Model = TypeVar("Model", bound="StreamingModel")


if TYPE_CHECKING:

    def _if_one_pass(method: Method) -> Method: ...

else:

    class _if_one_pass:
        """Hides a method from scikit-learn's tools where the settings rule it out."""

        def __init__(self, method: Method) -> None:
            self.method = method

        def __get__(self, model: Any, owner: Any = None) -> Any:
            if model is not None:
                try:
                    model._check_one_pass()
                except ValueError as error:
                    raise UnavailableError(str(error)) from None
            return self.method.__get__(model, owner)


class StreamingModel(LinearModel):
    # The start of a stream that cannot be fitted yet: it has no row, or only one level.
    _pending_moments: Any = None

    def _objective(self) -> Objective:
        raise NotImplementedError

    def _check_one_pass(self) -> None:
        """Refuse settings that need to see the rows twice."""
        check_streamable(self.missing)

    def _summarize(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> Moments:
        data = self._prepare(X, y, sample_weight, stream=True, **options)
        return moments_of(data, self._core_fit and self._trained_fit.moments)

    def _store_moments(self, moments: Moments, more_rows: bool) -> None:
        contents = contents_of(coded_for_fit(moments, self.fit_intercept, self._is_penalised))
        info = FitInfo(
            contents.schema,
            contents.target_names,
            self.missing,
            moments.n_dropped,
            weighted=contents.weighted,
        )
        self._fit_summary(contents.core, info, contents.has_1d_target, more_rows)

    def _fit_summary(
        self, moments: _plumbfit.Moments, info: FitInfo, flat: bool, more_rows: bool
    ) -> None:
        self._store(self._objective().fit(moments), info, flat, more_rows)

    @within_n_jobs
    def fit_moments(self: Model, moments: Moments) -> Model:
        """Fit the rows that `moments` summarises, replacing any earlier fit.

        Parameters
        ----------
        moments : Moments

        Returns
        -------
        self

        Examples
        --------
        >>> from plumbfit import LinearRegression, Moments
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> LinearRegression().fit_moments(Moments.from_data(X, y)).coef_
        array([2.2])
        """
        if not isinstance(moments, Moments):
            raise TypeError(f"moments must be a plumbfit.Moments, not {type(moments).__name__}")
        self._check_one_pass()
        self._store_moments(moments, more_rows=False)
        return self

    @_if_one_pass
    @within_n_jobs
    def partial_fit(self: Model, X: Any, y: Any, sample_weight: Any = None) -> Model:
        """Add rows to the fit. The result is that of `fit` on all the rows so far.

        A chunk that raises leaves the model as it was. There is no `RankWarning` while the rows
        are still fewer than the coefficients.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
        y : array, series or frame of shape (n,) or (n, targets)
        sample_weight : array of shape (n,), optional
            Precision weights. A row of weight 0 is absent.

        Returns
        -------
        self

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> model = LinearRegression().partial_fit([[0], [1]], [1, 3])
        >>> model.partial_fit([[2], [3]], [4, 8]).coef_
        array([2.2])
        """
        self._check_one_pass()
        if self._core_fit is None and self._pending_moments is None:
            moments = self._summarize(X, y, sample_weight)
        elif self._core_fit is None:
            pending = self._pending_moments
            known = {"schema": contents_of(pending).schema} if pending.n_rows else {}
            moments = pending + self._summarize(X, y, sample_weight, **known)
        elif self._info.absorption:
            raise ValueError(
                "this model has fixed effects, which need all the rows at once; use fit"
            )
        elif self._trained_fit.moments is None:
            raise ValueError(
                "this model has too many columns to have kept moments that rows could add to. Use "
                "partial_fit from the first chunk on"
            )
        else:
            moments = self.moments_ + self._summarize(X, y, sample_weight, **self._known_columns)
        if moments.n_rows and contents_of(moments).core.shape[1]:
            self._store_moments(moments, more_rows=True)
            self._pending_moments = None
        else:
            self._pending_moments = moments
        return self


def check_one_pass(model: StreamingModel) -> None:
    """Raise a `ValueError` if the model's settings need more than a summary of the rows."""
    model._check_one_pass()
