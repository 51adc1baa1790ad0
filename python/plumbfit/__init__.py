"""Linear regression that is right by default, with a Rust core."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _threads  # noqa: F401  (registers the thread pool with threadpoolctl)
from ._operands import inv, matmul, solve
from ._plumbfit import __version__
from .exceptions import AccuracyWarning, MemoryLimitError, RankWarning, SingularMatrixError

if TYPE_CHECKING:
    from . import cinema, datasets, distributed, metrics, plot  # noqa: F401
    from ._basis import GaussianBasis, select_basis
    from ._descent import GradientDescentRegressor
    from ._influence import influence
    from ._io import load, save
    from ._linear import LinearRegression
    from ._many import fit_groups, fit_rolling
    from ._moments import Moments
    from ._ridge import Ridge, RidgeCV
    from ._validation import cross_validate

# Importing scikit-learn takes many times as long as NumPy, so these load on first use.
_LAZY = {
    "GaussianBasis": "_basis",
    "GradientDescentRegressor": "_descent",
    "LinearRegression": "_linear",
    "Moments": "_moments",
    "Ridge": "_ridge",
    "RidgeCV": "_ridge",
    "cross_validate": "_validation",
    "fit_groups": "_many",
    "fit_rolling": "_many",
    "influence": "_influence",
    "load": "_io",
    "save": "_io",
    "select_basis": "_basis",
}
_SUBMODULES = ("cinema", "datasets", "distributed", "metrics", "plot")

__all__ = [
    "AccuracyWarning",
    "GaussianBasis",
    "GradientDescentRegressor",
    "LinearRegression",
    "MemoryLimitError",
    "Moments",
    "RankWarning",
    "Ridge",
    "RidgeCV",
    "SingularMatrixError",
    "__version__",
    "cross_validate",
    "fit_groups",
    "fit_rolling",
    "influence",
    "inv",
    "load",
    "matmul",
    "save",
    "select_basis",
    "solve",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_LAZY[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
