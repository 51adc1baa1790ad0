"""Linear regression that is right by default, with a Rust core."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Importing these two registers the old module names of pickles, and the pool with threadpoolctl.
from . import _old_pickles, _threads  # noqa: F401
from ._operands import inv, matmul, solve
from ._plumbfit import __version__
from .exceptions import AccuracyWarning, MemoryLimitError, RankWarning, SingularMatrixError

if TYPE_CHECKING:
    from . import cinema, datasets, distributed, metrics, plot  # noqa: F401
    from ._batch.groups import fit_groups
    from ._batch.windows import fit_rolling
    from ._estimators.basis import GaussianBasis
    from ._estimators.descent import GradientDescentRegressor
    from ._estimators.formula import regress
    from ._estimators.lasso import ElasticNet, Lasso
    from ._estimators.lasso_cv import ElasticNetCV, LassoCV
    from ._estimators.linear import LinearRegression
    from ._estimators.paths import enet_path, lasso_path
    from ._estimators.ridge import Ridge
    from ._estimators.ridge_cv import RidgeCV
    from ._inference.diagnostics import diagnose
    from ._inference.influence import influence
    from ._io import load, save
    from ._moments import Moments
    from ._selection.basis_size import select_basis
    from ._selection.cross_validation import cross_validate

# Importing scikit-learn takes many times as long as NumPy, so these load on first use.
_LAZY = {
    "ElasticNet": "_estimators.lasso",
    "ElasticNetCV": "_estimators.lasso_cv",
    "GaussianBasis": "_estimators.basis",
    "GradientDescentRegressor": "_estimators.descent",
    "Lasso": "_estimators.lasso",
    "LassoCV": "_estimators.lasso_cv",
    "LinearRegression": "_estimators.linear",
    "Moments": "_moments",
    "Ridge": "_estimators.ridge",
    "RidgeCV": "_estimators.ridge_cv",
    "cross_validate": "_selection.cross_validation",
    "diagnose": "_inference.diagnostics",
    "enet_path": "_estimators.paths",
    "fit_groups": "_batch.groups",
    "fit_rolling": "_batch.windows",
    "influence": "_inference.influence",
    "lasso_path": "_estimators.paths",
    "load": "_io",
    "regress": "_estimators.formula",
    "save": "_io",
    "select_basis": "_selection.basis_size",
}
_SUBMODULES = ("cinema", "datasets", "distributed", "metrics", "plot")

__all__ = [
    "AccuracyWarning",
    "ElasticNet",
    "ElasticNetCV",
    "GaussianBasis",
    "GradientDescentRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "MemoryLimitError",
    "Moments",
    "RankWarning",
    "Ridge",
    "RidgeCV",
    "SingularMatrixError",
    "__version__",
    "cross_validate",
    "diagnose",
    "enet_path",
    "fit_groups",
    "fit_rolling",
    "influence",
    "inv",
    "lasso_path",
    "load",
    "matmul",
    "regress",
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
