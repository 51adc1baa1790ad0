"""The functions of a formula that work on each row alone.

They take and give floats, with NaN for a missing value. A truth is 0 or 1, and is missing if what
it was drawn from is.
"""

import ast
from collections.abc import Callable
from typing import Any

import numpy as np

from .transforms import TRANSFORMS


def _truth(test: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        is_missing = np.logical_or.reduce(np.broadcast_arrays(*map(np.isnan, operands)))
        return np.where(is_missing, np.nan, test(*operands))

    return apply


def _either(left: Any, right: Any) -> Any:
    """True if one side is, even where the other is missing."""
    return np.where((abs(left) > 0) | (abs(right) > 0), 1.0, 0 * left * right)


def _both(left: Any, right: Any) -> Any:
    return np.where((left == 0) | (right == 0), 0.0, 1 + 0 * left * right)


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    # `np.power` lacks the quick and exact ways of `**` for a square and a root.
    ast.Pow: lambda base, exponent: base**exponent,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    **dict.fromkeys([ast.BitAnd, ast.And], _both),
    **dict.fromkeys([ast.BitOr, ast.Or], _either),
    **dict.fromkeys([ast.Invert, ast.Not], _truth(np.logical_not)),
    ast.Eq: _truth(np.equal),
    ast.NotEq: _truth(np.not_equal),
    ast.Lt: _truth(np.less),
    ast.LtE: _truth(np.less_equal),
    ast.Gt: _truth(np.greater),
    ast.GtE: _truth(np.greater_equal),
}


def _of_one(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    # NumPy would take a second argument as the place to write its result.
    return lambda x: function(x)


_UNARY = (
    *("log1p", "log2", "log10", "exp", "expm1", "sqrt", "cbrt", "square", "abs", "sign"),
    *("floor", "ceil", "sin", "cos", "tan", "tanh", "arcsinh"),
)

ROW_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _of_one(getattr(np, name)) for name in _UNARY},
    "log": lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base),
    "power": OPERATORS[ast.Pow],
    "round": lambda x, decimals=0: np.round(x, int(decimals)),
    "minimum": lambda x, y: np.minimum(x, y),
    "maximum": lambda x, y: np.maximum(x, y),
    "clip": lambda x, low, high: np.clip(x, low, high),
    "where": lambda condition, x, y: np.where(
        np.isnan(condition), np.nan, np.where(condition, x, y)
    ),
    "isnan": lambda x: np.isnan(x) * 1.0,
    "nan_to_num": lambda x, nan=0: np.where(np.isnan(x), nan, x),
}

CONSTANTS = {"pi": np.float64(np.pi), "nan": np.float64(np.nan)}

# patsy's and formulaic's ways to name a reference level. Each gives the level itself.
REFERENCES: dict[str, Callable[..., Any]] = {
    "Treatment": lambda reference=None: reference,
    "contr.treatment": lambda base=None: base,
}

DOCUMENTED = frozenset({"I", "C", *ROW_FUNCTIONS, *CONSTANTS, *REFERENCES, *TRANSFORMS})
