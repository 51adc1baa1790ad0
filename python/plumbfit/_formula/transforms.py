"""The functions of a formula that learn from the training rows.

Each takes finite values, and a `state` that it fills if that is empty and otherwise only reads.
A state holds numbers and arrays, so that a file can hold it too.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from formulaic import transforms

from .. import _plumbfit
from .._estimators.basis import GaussianBasis
from .._inputs.conversion.arrays import Array
from .._inputs.parameters import check_number

State: TypeAlias = dict[str, Any]

_MOST_COLUMNS = 1000
_MOST_DEGREE = 30


def _count(name: str, value: Any, most: int, least: int = 1) -> int:
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    check_number(name, value, least=least, whole=True)
    if value > most:
        raise ValueError(f"{name} must be at most {most}, not {value}")
    return int(value)


def scale(state: State, x: Array, center: Any = True, scale: Any = True, ddof: Any = 1) -> Array:
    if not state:
        middle = float(x.mean()) * center if isinstance(center, bool) else float(center)
        spread = float(scale) or 1.0
        if scale is True:
            if x.min() == x.max():
                raise ValueError("the values are all the same, so they have no spread to divide by")
            unit = np.abs(x - middle).max()  # So that no square overflows.
            spread = float(unit * np.sqrt((((x - middle) / unit) ** 2).sum() / (len(x) - ddof)))
        state.update(center=middle, scale=spread)
    return (x - state["center"]) / state["scale"]


def center(state: State, x: Array) -> Array:
    return scale(state, x, scale=False)


def poly(state: State, x: Array, degree: Any = 1, raw: bool = False) -> Array:
    degree = _count("degree", degree, _MOST_DEGREE)
    if raw:
        return np.vander(x, degree + 1, increasing=True)[:, 1:]
    if state:
        return np.asarray(transforms.poly(scale(state, x), degree, _state=dict(state)))
    if (distinct := len(np.unique(x))) <= degree:
        raise ValueError(f"degree {degree} needs more than {distinct} distinct values")
    # The polynomials are the same in any unit, and in this one their norms stay in range.
    learned: State = {}
    columns = np.asarray(transforms.poly(scale(state, x), degree, _state=learned))
    for name, by_degree in learned.items():
        state[name] = np.array([by_degree[k] for k in sorted(by_degree)])
    return columns


def _spline(
    function: Callable[..., Any], state: State, x: Array, df: Any, knots: Any, **options: Any
) -> Array:
    if df is not None:
        options["df"] = _count("df", df, _MOST_COLUMNS)
    if knots is not None:
        options["knots"] = sorted(np.ravel(knots).tolist())
    _plumbfit.check_matrix(len(x), options.get("df", 1))
    columns = function(x.astype(np.float64, copy=False), _state=state, **options)
    return np.array([*columns.values()]).T


def bs(
    state: State,
    x: Array,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    include_intercept: bool = False,
    lower_bound: Any = None,
    upper_bound: Any = None,
    extrapolation: str = "extend",
) -> Array:
    """B-splines. Beyond the training range their outer pieces go on, as in R."""
    return _spline(
        *(transforms.basis_spline, state, x, df, knots),
        degree=_count("degree", degree, _MOST_DEGREE, least=0),
        include_intercept=include_intercept,
        lower_bound=lower_bound,
        upper_bound=upper_bound,
        extrapolation=extrapolation,
    )


def _cubic(function: Callable[..., Any]) -> Callable[..., Array]:
    def spline(
        state: State,
        x: Array,
        df: Any = None,
        knots: Any = None,
        lower_bound: Any = None,
        upper_bound: Any = None,
        constraints: str | None = None,
    ) -> Array:
        bounds = {"lower_bound": lower_bound, "upper_bound": upper_bound}
        return _spline(function, state, x, df, knots, constraints=constraints, **bounds)

    return spline


cr = _cubic(transforms.natural_cubic_spline)
cc = _cubic(transforms.cyclic_cubic_spline)


def ns(state: State, x: Array, df: Any = None, knots: Any = None) -> Array:
    """Natural cubic splines that, with an intercept, span what those of R's `ns` do."""
    if (df is None) == (knots is None):
        raise ValueError("give either df or knots")
    if knots is None and not state:
        quantiles = np.quantile(x, np.linspace(0, 1, _count("df", df, _MOST_COLUMNS) + 1))
        knots = np.unique(quantiles)[1:-1].astype(np.float64)
    return cr(state, x, knots=knots, constraints="center")


def gaussian(
    state: State, x: Array, n_basis: Any = 5, domain: Any = None, width: Any = None
) -> Array:
    column = x.astype(np.float64).reshape(-1, 1)
    if not state:
        basis = GaussianBasis(_count("n_basis", n_basis, _MOST_COLUMNS), domain, width).fit(column)
        state.update(centers=basis.centers_.ravel(), widths=basis.widths_)
    return _plumbfit.gaussian_basis(column, state["centers"], state["widths"])


TRANSFORMS: dict[str, Callable[..., Array]] = {
    "scale": scale,
    "center": center,
    "poly": poly,
    "bs": bs,
    "ns": ns,
    "cr": cr,
    "cc": cc,
    "gaussian": gaussian,
}
