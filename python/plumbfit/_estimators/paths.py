"""The lasso's and the elastic net's coefficients along a path of penalties."""

from typing import Any

from .._inference.warnings import warn_of_inaccurate_path
from .._inputs.dataset import prepare
from .._selection.lasso_folds import Penalties, check_l1_ratio, read_alphas
from .options import SOLVER_OPTIONS
from .solving import Objective

# scikit-learn starts from these. The minimiser is the same without them.
_STARTS = ("Xy", "coef_init")


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: Any = None,
    n_alphas: int = 100,
    positive: bool = False,
    fit_intercept: bool = False,
    sample_weight: Any = None,
    missing: str = "raise",
    return_n_iter: bool = False,
    **options: Any,
) -> tuple[Any, ...]:
    """The exact coefficients of `ElasticNet` at many alphas.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n, p)
    y : array or series of shape (n,)
    l1_ratio, eps, positive, missing
        As in `ElasticNetCV`.
    alphas : int, or list of numbers, optional
        The length of a grid, or the values.
    n_alphas : int
        The length of the grid if `alphas` is None.
    fit_intercept : bool
        As in scikit-learn, by default there is none, and X and y should be centred.
    sample_weight : array of shape (n,), optional
    return_n_iter : bool
    **options
        scikit-learn's solver options, such as `tol` and `precompute`, which have no effect.

    Returns
    -------
    alphas : array of shape (alphas,)
        From the largest down.
    coefs : array of shape (terms, alphas)
    dual_gaps : array of shape (alphas,)
    n_iters : list of int
        Only with `return_n_iter`.

    Examples
    --------
    >>> from plumbfit import enet_path
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> enet_path(X, y, alphas=[1.5, 9], fit_intercept=True)[:2]
    (array([9. , 1.5]), array([[0., 1.]]))
    """
    for name, value in options.items():
        if name in SOLVER_OPTIONS:
            SOLVER_OPTIONS[name](name, value)
        elif name not in _STARTS:
            raise ValueError(f"{name!r} is not an argument of a path")
    check_l1_ratio(l1_ratio)
    objective = Objective.checked(fit_intercept, positive)
    grid = read_alphas(n_alphas if alphas is None else alphas, eps)
    data = prepare(X, y, sample_weight, missing=missing, intercept=fit_intercept, penalised=True)
    if len(data.target_names) > 1:
        raise ValueError(
            f"y has {len(data.target_names)} columns, but a path is of one target. For several, "
            "scikit-learn's is that of the multi-task lasso, which plumbfit does not have"
        )
    paths = Penalties(grid, objective.intercept, objective.positive, [l1_ratio]).solve(data)
    warn_of_inaccurate_path(paths.excess_error)
    values = paths.alphas
    coefs = paths.slopes(0, len(values))
    results = (values, coefs if data.y.ndim == 1 else coefs[None], paths.duality_gaps)
    return (*results, paths.rounds) if return_n_iter else results


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """The exact coefficients of `Lasso` at many alphas.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n, p)
    y : array or series of shape (n,)
    **options
        Those of `enet_path`, but for `l1_ratio`.

    Returns
    -------
    alphas, coefs, dual_gaps
        As from `enet_path`.

    Examples
    --------
    >>> from plumbfit import lasso_path
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
    >>> lasso_path(X, y, alphas=3, eps=0.25, fit_intercept=True)[:2]
    (array([2.75  , 1.375 , 0.6875]), array([[0.  , 1.1 , 1.65]]))
    """
    return enet_path(X, y, l1_ratio=1.0, **options)
