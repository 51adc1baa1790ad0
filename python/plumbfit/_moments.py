"""The mergeable summary that every model is computed from."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from . import _plumbfit
from ._inputs.conversion.arguments import as_real
from ._inputs.conversion.arrays import Array
from ._inputs.dataset import Dataset, prepare
from ._inputs.parameters import check_choice
from ._inputs.targets import default_target_names
from ._inputs.terms.schema import Schema
from ._wording import listed


def check_streamable(missing: Any) -> None:
    if missing == "mean":
        raise ValueError(
            'missing="mean" needs the means before the first row is used, which a stream cannot '
            'give. Use missing="drop", or fill the gaps first'
        )
    check_choice("missing", missing, ("raise", "drop"))


def shows_weights(core: _plumbfit.Fit | _plumbfit.Moments) -> bool:
    """Whether some weight was neither 0 nor 1. Only ones have a mean of 1 and a product of 1."""
    state = core.state()
    rows, total, log_weight = (state[key].item() for key in ("rows", "weight", "log_weight"))
    if not rows or total <= 0:
        return False
    log_mean = math.log2(total / rows) + state["exponents"][-1]
    return bool(max(abs(log_mean), abs(log_weight) / rows) > 1e-14)


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """The total weight, means and centred cross-products of `[X y]`, in double-double.

    Build one with `from_data`, merge them with `+` or `sum`, and fit one with an estimator's
    `fit_moments`. Its size depends on the columns alone, and it is immutable and picklable.

    Attributes
    ----------
    n_rows, n_dropped : int
    total_weight : float
    terms : list of str
    means : array of shape (p + targets,)

    Examples
    --------
    >>> from plumbfit import Moments
    >>> Moments.from_data([[0], [1]], [1, 3]) + Moments.from_data([[2], [3]], [4, 8])
    Moments(rows=4, features=1, targets=1)
    """

    _core: _plumbfit.Moments
    _schema: Schema
    _target_names: tuple[str, ...]
    _flat: bool  # Whether y had one dimension.
    n_dropped: int = 0
    _weighted: bool = False  # Whether the user gave weights for any of the rows.

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_weighted" not in state:  # A pickle of format version 1.
            vars(self)["_weighted"] = shows_weights(self._core)

    @classmethod
    def from_data(
        cls, X: Any, y: Any, sample_weight: Any = None, *, missing: str = "raise"
    ) -> "Moments":
        """Summarise some rows, of which there may be none.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
        y : array, series or frame of shape (n,) or (n, targets)
        sample_weight : array of shape (n,), optional
            Precision weights. A row of weight 0 is absent.
        missing : {"raise", "drop"}
            Refuse missing values, or leave their rows out.

        Returns
        -------
        Moments

        Examples
        --------
        >>> from plumbfit import Moments
        >>> moments = Moments.from_data([[0], [1], [2], [3]], [1, 3, 4, 8])
        >>> moments.means
        array([1.5, 4. ])
        """
        check_streamable(missing)
        return moments_of(
            prepare(X, y, sample_weight, missing=missing, stream=True, owner="Moments")
        )

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        self._schema.check_same_names(other._schema)
        own_names, names = self._target_names, other._target_names
        unnamed = default_target_names(len(names)) in (own_names, names)
        if len(own_names) != len(names) or (own_names != names and not unnamed):
            both = f"({listed(own_names)}) and ({listed(names)})"
            raise ValueError(f"cannot merge moments of different targets: {both}")
        dropped = self.n_dropped + other.n_dropped
        if not (self.n_rows and other.n_rows):
            return replace(self if self.n_rows else other, n_dropped=dropped)
        schema = self._schema.united(other._schema)
        core = self._recoded(schema)._core.merged(other._recoded(schema)._core)
        return Moments(
            core, schema, own_names, self._flat, dropped, self._weighted or other._weighted
        )

    def __radd__(self, other: Any) -> "Moments":
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def _recoded(self, schema: Schema) -> "Moments":
        """The same rows under more levels or another baseline, which is a linear map of terms."""
        if schema == self._schema:
            return self
        return replace(
            self, _core=self._core.recoded(schema.terms_from(self._schema)), _schema=schema
        )

    @property
    def n_rows(self) -> int:
        """The number of rows with a weight other than 0."""
        return self._core.shape[0]

    @property
    def total_weight(self) -> float:
        """The sum of the weights, which is `n_rows` if there were none."""
        return self._core.weight

    @property
    def terms(self) -> list[str]:
        """The name of each coefficient that a model of these columns has."""
        return self._schema.terms

    @property
    def means(self) -> Array:
        """The weighted mean of each term, and then of each target."""
        return np.array(self._core.means)

    def _loss(self, coef: Any, intercept: Any) -> Array:
        _, features, targets = self._core.shape
        if targets != 1:
            raise ValueError(f"the MSE at given weights needs one target, but there are {targets}")
        slopes, offsets = np.atleast_1d(as_real(coef, "coef")), as_real(intercept, "intercept")
        if slopes.shape[-1] != features:
            raise ValueError(f"coef has {slopes.shape[-1]} values, but X has {features} features")
        points = np.empty((*np.broadcast_shapes(slopes.shape[:-1], offsets.shape), features + 1))
        points[..., :-1], points[..., -1] = slopes, offsets
        return self._core.loss(0, points.ravel()).reshape(*points.shape[:-1], features + 2)

    def mse(self, coef: Any, intercept: Any = 0.0) -> Any:
        """The mean squared error of one target at the given coefficients.

        Parameters
        ----------
        coef : array of shape (..., p)
        intercept : float, or array of shape (...)
            The leading dimensions of the two are broadcast.

        Returns
        -------
        float, or array of shape (...)

        Examples
        --------
        >>> from plumbfit import Moments
        >>> moments = Moments.from_data([[0], [1], [2], [3]], [1, 3, 4, 8])
        >>> moments.mse([[2.2], [0]], [0.7, 4])
        array([0.45, 6.5 ])
        """
        return self._loss(coef, intercept)[..., 0][()]

    def gradient(self, coef: Any, intercept: Any = 0.0) -> Array:
        """The gradient of `mse`.

        Parameters
        ----------
        coef : array of shape (..., p)
        intercept : float, or array of shape (...)
            The leading dimensions of the two are broadcast.

        Returns
        -------
        array of shape (..., p + 1)
            The intercept's part is last.

        Examples
        --------
        >>> from plumbfit import Moments
        >>> moments = Moments.from_data([[0], [1], [2], [3]], [1, 3, 4, 8])
        >>> moments.gradient([0], 0)
        array([-17.5,  -8. ])
        """
        return self._loss(coef, intercept)[..., 1:]

    def __repr__(self) -> str:
        rows, features, targets = self._core.shape
        return f"Moments(rows={rows}, features={features}, targets={targets})"


def moments_of(data: Dataset, earlier: _plumbfit.Moments | None = None) -> Moments:
    """Summarise prepared rows. `earlier` is that of the chunks before them in a stream."""
    return Moments(
        data.moments(earlier),
        data.schema,
        data.target_names,
        data.y.ndim == 1,
        data.n_dropped,
        data.weighted,
    )


class Contents(NamedTuple):
    """What an estimator needs of a `Moments`, which shows users none of it."""

    core: _plumbfit.Moments
    schema: Schema
    target_names: tuple[str, ...]
    has_1d_target: bool
    weighted: bool


def contents_of(moments: Moments) -> Contents:
    return Contents(
        moments._core, moments._schema, moments._target_names, moments._flat, moments._weighted
    )


def coded_for_fit(moments: Moments, intercept: bool, penalised: bool) -> Moments:
    """The same rows, with the baselines of categories that such a fit uses."""
    return moments._recoded(moments._schema.coded(intercept, penalised))
