"""Parsing a formula into its responses and terms.

formulaic expands the operators. Its parser evaluates parts of a formula to find their columns, so
it is shown only a stand-in name for each variable.
"""

import functools
from dataclasses import dataclass
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import Token

from .._wording import nearest_names
from .expressions import Expression

Term = tuple[int, ...]  # The positions of the variables that are multiplied.

_LONGEST_FORMULA = 100_000
_MOST_PRODUCTS = 100_000  # Each takes the parser some microseconds, before it removes repeats.
_PARSER = DefaultFormulaParser(include_intercept=True)


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    columns: tuple[str, ...]  # Those of the data that it mentions.
    reserved: tuple[str, ...]  # The columns that a dot does not stand for.
    responses: tuple[Expression, ...]
    variables: tuple[Expression, ...]
    terms: tuple[Term, ...]  # Main effects in the formula's order, then interactions by degree.
    intercept: bool

    def __reduce__(self) -> tuple[Any, ...]:
        return parse_formula, (self.text, self.columns, self.reserved)

    @property
    def expressions(self) -> tuple[Expression, ...]:
        return self.responses + self.variables

    def term_name(self, term: Term) -> str:
        return ":".join(self.variables[position].name for position in term)


def check_column(name: str, columns: tuple[str, ...], role: str = "the formula") -> None:
    if name not in columns:
        raise ValueError(
            f"{role} names {name!r}, which is not a column of the data"
            f"{nearest_names(name, columns, True)}"
        )


class _StandIns:
    """Rewrites a formula with the names v0, v1 and so on for its variables."""

    def __init__(self, columns: tuple[str, ...], reserved: tuple[str, ...]) -> None:
        self.columns, self.reserved = columns, reserved
        self.known = frozenset(columns)
        self.expressions: dict[str, Expression] = {}
        self.names: dict[str, str] = {}  # The stand-in for each expression's name.
        self.left_columns: set[str] | None = None  # Set once the ~ has been passed.
        self.left_has_arithmetic = False

    def _name_for(self, expression: Expression) -> str:
        for column in expression.columns:
            if column not in self.known:
                check_column(column, self.columns)
        stand_in = self.names.setdefault(expression.name, f"v{len(self.names)}")
        self.expressions.setdefault(stand_in, expression)
        return stand_in

    def used_columns(self) -> set[str]:
        return {name for expression in self.expressions.values() for name in expression.columns}

    def rewrite(self, token: Token) -> str:
        if token.token == "." and "." not in self.known:
            taken = {*(self.left_columns or ()), *self.reserved}
            others = [Expression.of_column(name) for name in self.columns if name not in taken]
            if self.left_columns is None or not others:
                raise ValueError("a dot stands for the other columns, on the right of the ~")
            return f"({' + '.join(map(self._name_for, others))})"
        if token.kind is Token.Kind.NAME:
            return self._name_for(Expression.of_column(token.token))
        if token.kind is Token.Kind.PYTHON:
            return self._name_for(Expression.parse(token.token, self.known))
        if token.kind is Token.Kind.OPERATOR and "~" in token.token and self.left_columns is None:
            self.left_columns = self.used_columns()
        elif token.kind is Token.Kind.OPERATOR and self.left_columns is None:
            self.left_has_arithmetic |= token.token != "+"
        return "%in%" if token.token == "in" else token.token


def _tokens(text: str) -> list[Token]:
    """formulaic's tokens, with a chain of methods as one."""
    tokens: list[Token] = []
    for token in tokenize(text):
        last = tokens[-1] if tokens else Token("~")
        is_attribute = token.token.startswith(".") and token.token[1:2].isidentifier()
        if is_attribute and last.kind is Token.Kind.PYTHON:
            token = Token(tokens.pop().token + token.token, kind="python")
        is_factor = token.token in ("0", "1") or last.token in ("**", "^")
        if (
            token.kind is Token.Kind.VALUE
            and token.token != "."
            and not (is_factor and token.token.isdecimal())
        ):
            raise ValueError(
                f"{token.token} is not a term. Put arithmetic inside I(), and an unusual column "
                "name inside backticks"
            )
        tokens.append(token)
    return tokens


def _count_products(node: Any) -> float:
    """A bound on the terms that the parser would make for part of a formula."""
    if node is None or isinstance(node, Token):
        return 1
    sizes = [_count_products(argument) for argument in node.args]
    symbol = node.operator.symbol
    if symbol in ("**", "^"):
        power = getattr(node.args[1], "token", "")
        if not power.isdecimal() or not 0 < int(power) <= 16:
            raise ValueError("a power of terms must be from 1 to 16")
        if isinstance(node.args[0], Token):
            raise ValueError("a power of one term is that term. For x squared, write I(x**2)")
        count = sizes[0] ** int(power)
    else:
        count = sum(sizes) + (sizes[0] * sizes[1] if symbol in ("*", ":") else 0)
    if count > _MOST_PRODUCTS:
        raise ValueError(f"the formula expands to more than {_MOST_PRODUCTS:,} terms")
    return count


def _expand(text: str, stand_ins: _StandIns) -> Any:
    """formulaic's terms for a formula, with stand-ins for the variables."""
    try:
        rewritten = " ".join(map(stand_ins.rewrite, _tokens(text)))
        _count_products(_PARSER.get_ast(rewritten))
        return _PARSER.get_terms(rewritten)
    except (FormulaicError, IndexError, TypeError) as error:
        cause = str(error).split("\n")[0]
        for stand_in, expression in stand_ins.expressions.items():
            cause = cause.replace(f"`{stand_in}`", f"`{expression.name}`")
        raise ValueError(f"cannot read the formula {text!r}: {cause}") from None
    except RecursionError:
        raise ValueError(
            "the formula has too many terms in a row; group them in brackets"
        ) from None


def _products(terms: Any, stand_ins: _StandIns) -> list[tuple[Expression, ...]]:
    """Each term's variables. The intercept has none."""
    products = []
    for term in terms:
        names = [factor.expr for factor in term.factors if factor.expr != "1"]
        if strays := [name for name in names if name not in stand_ins.expressions]:
            raise ValueError(f"{strays[0]} is not a term. Put arithmetic inside I()")
        products.append(tuple(stand_ins.expressions[name] for name in names))
    return products


@functools.lru_cache(maxsize=128)
def parse_formula(text: str, columns: tuple[str, ...], reserved: tuple[str, ...] = ()) -> Formula:
    """Parse a formula for data with these columns. Nothing in it is evaluated."""
    if len(text) > _LONGEST_FORMULA:
        raise ValueError(f"the formula has {len(text):,} characters; the most is 100,000")
    stand_ins = _StandIns(columns, reserved)
    sides = _expand(text, stand_ins)
    if not hasattr(sides, "lhs"):
        raise ValueError(f"the formula {text!r} needs a response and a ~, as in 'y ~ x'")
    if isinstance(sides.lhs, tuple) or isinstance(sides.rhs, tuple):
        raise ValueError("a formula cannot have parts after a |")
    responses = _products(sides.lhs, stand_ins)
    if stand_ins.left_has_arithmetic or {*map(len, responses)} != {1}:
        raise ValueError("each response must be one variable. Put arithmetic inside I()")
    products = sorted(_products(sides.rhs, stand_ins), key=len)
    if not products:
        raise ValueError(f"the formula {text!r} has no terms. For the mean alone, write '~ 1'")
    variables = [*dict.fromkeys(variable for product in products for variable in product)]
    for (response,) in responses:
        if response in variables:
            raise ValueError(f"{response.name!r} is on both sides of the formula")
    positions = {variable: position for position, variable in enumerate(variables)}
    used = stand_ins.used_columns()
    return Formula(
        text=text,
        columns=tuple(name for name in columns if name in used),
        reserved=reserved,
        responses=tuple(response for (response,) in responses),
        variables=tuple(variables),
        terms=tuple(tuple(map(positions.__getitem__, product)) for product in products if product),
        intercept=() in products,
    )
