"""The arguments that scikit-learn's estimators take and that do not change the model."""

import functools
import inspect
import numbers
import operator
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np

from .. import _plumbfit
from .._inputs.parameters import check_choice, check_number

Method = TypeVar("Method", bound=Callable[..., Any])

_RIDGE_SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


def _check_flag(name: str, value: Any) -> None:
    check_choice(name, value, (True, False))


def _check_seed(name: str, value: Any) -> None:
    if not isinstance(value, np.random.RandomState):
        check_number(name, value, whole=True)


def _check_precompute(name: str, value: Any) -> None:
    if np.ndim(value) != 2:
        check_choice(name, value, (True, False, "auto"))


def _check_verbosity(name: str, value: Any) -> None:
    check_number(name, int(value) if isinstance(value, bool | np.bool_) else value, whole=True)


def _or_none(check: Callable[[str, Any], None]) -> Callable[[str, Any], None]:
    return lambda name, value: None if value is None else check(name, value)


# These only steer scikit-learn's solvers. Each is checked, and then has no effect: the core chooses
# its own way, always to full accuracy, and never writes to X.
SOLVER_OPTIONS: dict[str, Callable[[str, Any], None]] = {
    "check_input": _check_flag,
    "copy_X": _check_flag,
    "gcv_mode": _or_none(functools.partial(check_choice, choices=("auto", "svd", "eigen"))),
    "max_iter": _or_none(functools.partial(check_number, least=1, whole=True)),
    "precompute": _check_precompute,
    "random_state": _or_none(_check_seed),
    "selection": functools.partial(check_choice, choices=("cyclic", "random")),
    "solver": functools.partial(check_choice, choices=_RIDGE_SOLVERS),
    "tol": check_number,
    "verbose": _check_verbosity,
    "warm_start": _check_flag,
}


def defaults_of(model: Any) -> dict[str, Any]:
    """The default of each of an estimator's parameters that has one."""
    cls: type = type(model)
    return _defaults(cls)


@functools.cache
def _defaults(cls: type) -> dict[str, Any]:
    parameters = inspect.signature(cls).parameters.values()
    return {own.name: own.default for own in parameters if own.default is not own.empty}


@functools.cache
def _option_defaults(cls: type) -> tuple[tuple[str, Any], ...]:
    return tuple(item for item in _defaults(cls).items() if item[0] in SOLVER_OPTIONS)


def check_solver_options(model: Any) -> None:
    cls: type = type(model)
    for name, default in _option_defaults(cls):
        if (value := getattr(model, name)) is not default:
            SOLVER_OPTIONS[name](name, value)


@contextmanager
def thread_limit(n_jobs: Any) -> Iterator[None]:
    """As in joblib, -1 is every processor, -2 all but one, and so on."""
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}")
    count = operator.index(n_jobs)
    count = count if count > 0 else (os.cpu_count() or 1) + 1 + count
    before = _plumbfit.replace_thread_limit(min(max(count, 1), 2**31))
    try:
        yield
    finally:
        _plumbfit.replace_thread_limit(before)


def within_n_jobs(method: Method) -> Method:
    """Run an estimator's method on no more threads than its `n_jobs` allows."""

    @functools.wraps(method)
    def limited(self: Any, *arguments: Any, **options: Any) -> Any:
        if self.n_jobs is None:
            return method(self, *arguments, **options)
        with thread_limit(self.n_jobs):
            return method(self, *arguments, **options)

    return cast(Method, limited)
