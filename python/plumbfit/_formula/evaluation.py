"""Computing a formula's variables from a frame."""

import ast
import builtins
import copy
import functools
import inspect
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import eq, ge, gt, le, lt, ne
from typing import Any

import numpy as np
import pandas as pd

from .._inputs.conversion.arrays import Array
from .._inputs.conversion.columns import Numbers, Text
from .._inputs.terms.coding import CONTENTS
from .._wording import listed, nearest_names
from ..exceptions import warn_caller
from . import values
from .expressions import Expression
from .frame import Frame
from .functions import CONSTANTS, DOCUMENTED, OPERATORS, REFERENCES, ROW_FUNCTIONS
from .transforms import TRANSFORMS, State

_HANDLES_GAPS = re.compile(r"\b(fillna|[fb]fill|isna|isnull|notna|notnull|isnan|nan_to_num)\(")

_ORDERINGS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: eq,
    ast.NotEq: ne,
    ast.Lt: lt,
    ast.LtE: le,
    ast.Gt: gt,
    ast.GtE: ge,
}

_ADVICE = {
    **dict.fromkeys(["factor", "as.factor", "relevel"], ". For a category, write C(x, ref=...)"),
    **dict.fromkeys(["TRUE", "FALSE"], ". Write True or False"),
    **dict.fromkeys(["Sum", "contr.sum"], ". A category has a baseline; anova(3) needs no other"),
    "offset": ". Subtract an offset from the response, as in I(y - x)",
    "ifelse": ". Write where(test, x, y)",
    "lag": ". Write x.shift(1)",
}


@dataclass
class Memory:
    """What a formula keeps from its fit, to compute the same variables for new rows."""

    outside: dict[str, Any] = field(default_factory=dict)  # The caller's numbers and functions.
    states: dict[str, State] = field(default_factory=dict)  # By the text of the call.
    kinds: dict[str, str] = field(default_factory=dict)  # Of the columns that are computed with.
    # The variables whose value in a row depends on which other rows there are, such as a rank.
    unrepeatable: list[str] = field(default_factory=list)
    lagged: list[str] = field(default_factory=list)  # Those that need the rows just before.


def outside_values(
    expressions: Sequence[Expression], frame: Frame, scope: Callable[[], Mapping[str, Any]]
) -> dict[str, Any]:
    """The caller's objects that the expressions name, as they are now."""
    found = {}
    for name in (name for own in expressions for name in own.outside_names()):
        root, *attributes = name.split(".")
        known = {**vars(builtins), "np": np, "numpy": np, "pd": pd, **scope()}
        try:
            value = functools.reduce(getattr, attributes, known[root])
        except (KeyError, AttributeError):
            advice = _ADVICE.get(name) or nearest_names(name, [*frame.names, *DOCUMENTED])
            raise ValueError(
                f"the formula names {name!r}, which is not a column of the data, a documented "
                f"function or a variable{advice}"
            ) from None
        if np.ndim(value) and len(value) == frame.rows:
            raise ValueError(
                f"the formula names {name!r}, which has a value for each row but is not a column "
                "of the data. Add it to the data"
            )
        found[name] = value if callable(value) else copy.deepcopy(value)
    return found


def _call(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    try:
        return function(*arguments, **keywords)
    except TypeError:
        # This raises in plainer words, if the arguments are the cause.
        inspect.signature(function).bind(*arguments, **keywords)
        raise


class Evaluation:
    """One expression on one frame.

    While `learning`, transforms fill the memory from the `present` rows.
    """

    def __init__(
        self,
        expression: Expression,
        frame: Frame,
        memory: Memory,
        learning: bool = False,
        present: Array | None = None,
    ) -> None:
        self.expression, self.frame, self.memory = expression, frame, memory
        self.learning, self.present = learning, present
        self.is_foreign = False  # Whether a function of the user's had a part.

    def columns(self) -> list[Numbers | Text]:
        expression = self.expression
        if name := expression.column_of(expression.tree):
            return [self.frame.column(name)]
        try:
            with np.errstate(all="ignore"):
                columns = values.as_columns(self._value(expression.tree), self.frame.rows)
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            raise ValueError(f"cannot compute {expression.name}: {error}") from error
        # Most functions would give a missing value some result or other.
        is_careless = self.is_foreign and not _HANDLES_GAPS.search(expression.name)
        if is_careless and (gaps := self.input_gaps()).any():
            return [values.with_gaps(column, gaps) for column in columns]
        return columns

    def input_gaps(self) -> Array:
        """The rows that lack a column which the expression uses."""
        gaps = np.zeros(self.frame.rows, bool)
        for name in self.expression.columns:
            gaps |= values.gaps_in(self.frame.column(name))
        return gaps

    def _column(self, name: str) -> Numbers | Text:
        """Arithmetic takes a date as seconds, so a column must keep the kind that it had."""
        column = self.frame.column(name)
        if self.learning:
            self.memory.kinds[name] = column.kind
        kind = self.memory.kinds.get(name, column.kind)
        is_other = kind != column.kind and "category" not in (kind, column.kind)
        if is_other and not values.gaps_in(column).all():
            raise ValueError(
                f"column {name!r} held {CONTENTS[kind]} when the model was fitted, but now holds "
                f"{CONTENTS[column.kind]}"
            )
        return column

    def _value(self, node: ast.expr) -> Any:
        expression = self.expression
        if column := expression.column_of(node):
            return self._column(column)
        if name := expression.documented_name(node):
            if name in CONSTANTS:
                return CONSTANTS[name]
            if name in REFERENCES:
                return None
            raise ValueError(f"{name} is a function{nearest_names(name, self.frame.names)}")
        if name := expression.dotted_name(node):
            value = self.memory.outside[name]
            if callable(value) and hasattr(builtins, name):
                raise ValueError(f"{name!r} is not a column{nearest_names(name, self.frame.names)}")
            return value
        match node:
            case ast.Constant():
                return node.value
            case ast.List() | ast.Tuple():
                return [*map(self._value, node.elts)]
            case ast.UnaryOp():
                return self._operate(node.op, self._value(node.operand))
            case ast.BinOp():
                return self._operate(node.op, self._value(node.left), self._value(node.right))
            case ast.BoolOp():
                operate = functools.partial(self._operate, node.op)
                return functools.reduce(operate, map(self._value, node.values))
            case ast.Compare():
                sides = itertools.pairwise([node.left, *node.comparators])
                tests = (self._compare(op, *pair) for op, pair in zip(node.ops, sides, strict=True))
                return functools.reduce(OPERATORS[ast.And], tests)
            case ast.Call() if name := expression.documented_name(node.func):
                return self._documented_call(name, node)
        return self._foreign_value(node)

    def _operate(self, operator: ast.AST, *operands: Any) -> Any:
        if type(operator) not in OPERATORS:
            raise ValueError(f"a formula has no operator {type(operator).__name__}")
        return OPERATORS[type(operator)](*map(values.as_floats, operands))

    def _has_label(self, value: Any, labels: list[Any]) -> Array:
        if self.learning and self.present is None and isinstance(value, Text):
            for label in sorted({*map(values.label_of, labels)} - {*value.labels}):
                advice = nearest_names(label, value.labels)
                warn_caller(f"in {self.expression.name}, no row has {label!r}{advice}", UserWarning)
        return values.has_label(value, labels, self.frame.rows)

    def _compare_dates(self, operator: ast.cmpop, nodes: list[ast.expr]) -> Array:
        """pandas reads the text of a date, in the column's time zone, and refuses a number."""
        sides = [*map(self._for_user, nodes)]
        sides = [pd.to_datetime(s) if getattr(s, "dtype", "") == "O" else s for s in sides]
        if any(isinstance(side, int | float) for side in sides):
            raise ValueError("compare a date with a date, such as '2008-01-31', not with a number")
        result = np.asarray(_ORDERINGS[type(operator)](*sides), np.float64)
        return np.where(pd.isna(sides[0]) | pd.isna(sides[1]), np.nan, result)

    def _compare(self, operator: ast.cmpop, *nodes: ast.expr) -> Any:
        left, right = map(self._value, nodes)
        has_date = any(isinstance(side, Numbers) and "time" in side.kind for side in (left, right))
        if has_date and type(operator) in _ORDERINGS:
            return self._compare_dates(operator, [*nodes])
        if isinstance(operator, ast.In | ast.NotIn):
            matches = self._has_label(left, [right] if isinstance(right, str) else list(right))
            return matches if isinstance(operator, ast.In) else 1 - matches
        left, right = (right, left) if isinstance(left, str) else (left, right)
        if not (isinstance(operator, ast.Eq | ast.NotEq) and values.is_text(left)):
            return self._operate(operator, left, right)
        if values.is_text(right) and not isinstance(right, str):
            first, second = values.as_objects(left), values.as_objects(right)
            matches = np.where(pd.isna(first) | pd.isna(second), np.nan, first == second)
        else:
            matches = self._has_label(left, [right])
        return matches if isinstance(operator, ast.Eq) else 1 - matches

    def _documented_call(self, name: str, node: ast.Call) -> Any:
        arguments = [*map(self._value, node.args)]
        keywords = {str(keyword.arg): self._value(keyword.value) for keyword in node.keywords}
        if name == "I":
            return _call(lambda x: x, *arguments, **keywords)
        if name == "C":
            return _call(self._category, node, *arguments, **keywords)
        if name in REFERENCES:
            return _call(REFERENCES[name], *arguments, **keywords)
        if name in TRANSFORMS:
            return _call(self._transform, name, node, *arguments, **keywords)
        if name in CONSTANTS:
            raise ValueError(f"{name} is not a function")
        if name == "where" and len(arguments) == 3 and any(map(values.is_text, arguments[1:])):
            condition = values.as_floats(arguments[0])
            labels = np.where(condition, *map(values.as_objects, arguments[1:]))
            return np.where(np.isnan(condition), np.array(None), labels)
        numbers = {key: values.as_floats(value) for key, value in keywords.items()}
        return _call(ROW_FUNCTIONS[name], *map(values.as_floats, arguments), **numbers)

    def _category(
        self, node: ast.Call, x: Any, /, reference: Any = None, ref: Any = None, levels: Any = None
    ) -> Text:
        column = self.expression.column_of(node.args[0])
        if column and isinstance(x, Numbers) and x.kind != "number":
            x = Text.of(self.frame.labels(column))
        text = values.as_text(x, self.frame.rows)
        leading = [level for level in (reference, ref) if level is not None]
        if not (self.learning and (leading or levels is not None)):
            return text
        # This has the rows looked at again if some are dropped, as a transform's state does.
        self.memory.states[self.expression.text_of(node)] = {}
        used = text.used(self.present)
        first = [*map(values.label_of, [*leading, *([] if levels is None else levels)])]
        for level in first:
            if level not in (used if level == first[0] else text.labels):
                known = listed([*map(repr, used)])
                raise ValueError(f"no row of the fit has the level {level!r}; they have {known}")
        return replace(text, order=[*dict.fromkeys([*first, *text.order])])

    def _transform(
        self, name: str, node: ast.Call, x: Any, /, *arguments: Any, **keywords: Any
    ) -> Array:
        x = values.as_floats(x)
        if x.shape != (self.frame.rows,):
            raise ValueError(f"{name} takes one column")
        key, is_finite = self.expression.text_of(node), np.isfinite(x)
        is_used = is_finite if self.present is None else is_finite & self.present
        is_new = self.learning and key not in self.memory.states
        state = self.memory.states.setdefault(key, {}) if is_new else self.memory.states[key]

        def apply(rows: Array) -> Array:
            return _call(TRANSFORMS[name], state, rows, *arguments, **keywords)

        if is_used.all():
            return apply(x)
        if is_new and not is_used.any():
            raise ValueError("no row has a value")
        known = apply(x[is_used] if is_used.any() else np.zeros(1))
        result = np.empty((len(x), *known.shape[1:]), known.dtype)
        result.T[:] = np.where(is_finite, np.nan, x)
        result[is_used] = known
        return result

    def _for_user(self, node: ast.expr) -> Any:
        if column := self.expression.column_of(node):
            return self.frame.pandas_series(column)
        if name := self.expression.dotted_name(node):
            return self.memory.outside[name] if name in self.memory.outside else self._value(node)
        return values.as_pandas(self._value(node))

    def _foreign_value(self, node: ast.expr) -> Any:
        """What pandas, or a function of the user's, makes of some columns."""
        self.is_foreign = True
        match node:
            case ast.Attribute():
                return getattr(self._for_user(node.value), node.attr)
            case ast.Subscript():
                return self._for_user(node.value)[self._for_user(node.slice)]
            case ast.Slice():
                parts = (node.lower, node.upper, node.step)
                return slice(*(part and self._value(part) for part in parts))
            case ast.Call():
                return self._foreign_call(node)
        raise ValueError(f"a formula cannot hold {self.expression.text_of(node)}")

    def _foreign_call(self, node: ast.Call) -> Any:
        """A number that is drawn from the rows, such as their mean, is kept from the fit."""
        key = self.expression.text_of(node)
        if key in self.memory.states:
            return self.memory.states[key]["value"]
        arguments = [*map(self._for_user, node.args)]
        keywords = {str(keyword.arg): self._for_user(keyword.value) for keyword in node.keywords}
        function = self._for_user(node.func)
        result = function(*arguments, **keywords)
        if not (self.learning and np.isscalar(result)):
            return result
        if self.present is not None:
            present = self.present

            def kept(value: Any) -> Any:
                return value[present] if isinstance(value, pd.Series) else value

            if isinstance(owner := getattr(function, "__self__", None), pd.Series):
                function = getattr(kept(owner), function.__name__)
            result = function(*map(kept, arguments), **keywords)
        self.memory.states[key] = {"value": result}
        return result
