"""Parsing a formula into its responses and terms.

formulaic expands the operators. Its parser evaluates parts of a formula to find their columns, so
it is shown only a stand-in name for each variable.
"""

import functools
import itertools
import re
from dataclasses import dataclass
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import Token

from .._wording import nearest_names
from .expressions import Expression

Term = tuple[int, ...]  # The positions of the variables that are multiplied.
Product = tuple[Expression, ...]

_LONGEST_FORMULA = 100_000
_MOST_PRODUCTS = 100_000  # Each takes the parser some microseconds, before it removes repeats.
_VARYING_SLOPE = re.compile(r"\w+\[.*\]")  # As fixest writes it.
_PARSER = DefaultFormulaParser(include_intercept=True)


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    columns: tuple[str, ...]  # Those of the data that it mentions.
    reserved: tuple[str, ...]  # The columns that a dot does not stand for.
    responses: tuple[Expression, ...]
    variables: tuple[Expression, ...]  # Those that only the instruments use come last.
    # Main effects in the formula's order, then interactions by degree, then the endogenous terms.
    terms: tuple[Term, ...]
    intercept: bool  # Or else effects that stand for one.
    effects: tuple[tuple[Expression, ...], ...]
    endogenous: int  # The number of such terms.
    instruments: tuple[Term, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return parse_formula, (self.text, self.columns, self.reserved)

    @property
    def expressions(self) -> tuple[Expression, ...]:
        return self.responses + self.variables + sum(self.effects, ())

    @property
    def regressors(self) -> tuple[Expression, ...]:
        """The variables of the terms, which are all that a prediction needs."""
        return self.variables[: len({position for term in self.terms for position in term})]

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

    def _name_for(self, expression: Expression) -> str:
        for column in expression.columns:
            if column not in self.known:
                check_column(column, self.columns)
        stand_in = self.names.setdefault(expression.name, f"v{len(self.names)}")
        self.expressions.setdefault(stand_in, expression)
        return stand_in

    def used_columns(self) -> set[str]:
        return {name for expression in self.expressions.values() for name in expression.columns}

    def expression_of(self, token: Token) -> Expression | None:
        if token.token == "." and "." not in self.known:
            return None
        if token.kind is Token.Kind.NAME:
            return self.expressions[self._name_for(Expression.of_column(token.token))]
        if token.kind is Token.Kind.PYTHON:
            return self.expressions[self._name_for(Expression.parse(token.token, self.known))]
        return None

    def set_aside(self, tokens: list[Token]) -> None:
        """Keep a dot from standing for the columns of these."""
        for expression in filter(None, map(self.expression_of, tokens)):
            self.reserved += expression.columns

    def rewrite(self, token: Token) -> str:
        if expression := self.expression_of(token):
            return self.names[expression.name]
        if token.token != ".":
            return "%in%" if token.token == "in" else token.token
        others = [Expression.of_column(name) for name in self.columns if name not in self.reserved]
        if not others:
            raise ValueError("a dot stands for the other columns, but there are none")
        return f"({' + '.join(map(self._name_for, others))})"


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


def _is_tilde(token: Token) -> bool:
    return token.kind is Token.Kind.OPERATOR and "~" in token.token


def _parts(tokens: list[Token]) -> list[list[Token]]:
    """The tokens between bars."""
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.kind is Token.Kind.OPERATOR and token.token == "|":
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _sides(tokens: list[Token], stand_ins: _StandIns) -> tuple[list[Product], list[Product]]:
    """The terms on each side of a ~."""
    rewritten = " ".join(map(stand_ins.rewrite, tokens))
    _count_products(_PARSER.get_ast(rewritten))
    sides = _PARSER.get_terms(rewritten)
    return _products(sides.lhs, stand_ins), sorted(_products(sides.rhs, stand_ins), key=len)


def _is_varying_slope(effect: Expression, stand_ins: _StandIns) -> bool:
    return effect.name not in stand_ins.known and bool(_VARYING_SLOPE.fullmatch(effect.name))


def _effects(tokens: list[Token], stand_ins: _StandIns) -> list[Product]:
    """Effects joined by +, each of variables joined by ^ or a colon."""
    if [token.token for token in tokens] in (["0"], ["1"]):
        return []
    variables = [*filter(None, map(stand_ins.expression_of, tokens[::2]))]
    joins = ["+", *(token.token for token in tokens[1::2])]
    if 2 * len(variables) != len(tokens) + 1 or not set(joins) <= {"+", "^", ":"}:
        raise ValueError("after a |, write effects as in 'firm + state^year'")
    if slopes := [own.name for own in variables if _is_varying_slope(own, stand_ins)]:
        raise ValueError(
            f"{slopes[0]!r} asks for a slope for each level, which cannot be absorbed. Make it a "
            "term, as in 'C(firm):year'"
        )
    effects: list[Product] = []
    for join, variable in zip(joins, variables, strict=True):
        effects.append((variable,) if join == "+" else (*effects.pop(), variable))
    return [*dict.fromkeys(effects)]


def _products(terms: Any, stand_ins: _StandIns) -> list[Product]:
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
    try:
        return _parse(text, stand_ins)
    except (FormulaicError, IndexError, TypeError, AttributeError) as error:
        cause = str(error).split("\n")[0]
        for stand_in, expression in stand_ins.expressions.items():
            cause = cause.replace(f"`{stand_in}`", f"`{expression.name}`")
        raise ValueError(f"cannot read the formula {text!r}: {cause}") from None
    except RecursionError:
        raise ValueError(
            "the formula has too many terms in a row; group them in brackets"
        ) from None


def _instrumented(
    tokens: list[Token], stand_ins: _StandIns, exogenous: list[Product]
) -> tuple[list[Product], list[Product]]:
    """The endogenous terms, and the instruments that are not among the exogenous ones."""
    if tokens[0].token == "(" and tokens[-1].token == ")" and len(tokens) > 2:
        depths = itertools.accumulate(
            (own.token == "(") - (own.token == ")") for own in tokens[:-1]
        )
        tokens = tokens[1:-1] if all(depths) else tokens
    endogenous, instruments = ([*filter(None, side)] for side in _sides(tokens, stand_ins))
    if not endogenous:
        raise ValueError("instruments need an endogenous term, as in 'y ~ x | endogenous ~ z'")
    others = [*map(set, exogenous + instruments)]
    for term in endogenous:
        if set(term) in others:
            name = ":".join(variable.name for variable in term)
            raise ValueError(
                f"{name!r} is endogenous, so it cannot be another term or an instrument"
            )
    return endogenous, [term for term in instruments if set(term) not in others[: len(exogenous)]]


def _parse(text: str, stand_ins: _StandIns) -> Formula:
    reserved = stand_ins.reserved
    tokens = _tokens(text)
    # Operators that touch are one token.
    if any(_is_tilde(token) and "|" in token.token for token in tokens):
        raise ValueError(
            f"the formula {text!r} has a ~ with nothing on one side; for none, write 1"
        )
    main, *later = _parts(tokens)
    left = [*itertools.takewhile(lambda token: not _is_tilde(token), main)]
    if not 0 < len(left) < len(main):
        raise ValueError(f"the formula {text!r} needs a response and a ~, as in 'y ~ x'")
    staged = [part for part in later if any(map(_is_tilde, part))]
    if len(staged) > 1 or len(later) - len(staged) > 1:
        raise ValueError("a formula's parts are 'y ~ terms | effects | endogenous ~ instruments'")
    for part in (left, *later):
        stand_ins.set_aside(part)
    responses, products = _sides(main, stand_ins)
    has_arithmetic = any(own.kind is Token.Kind.OPERATOR and own.token != "+" for own in left)
    if has_arithmetic or {*map(len, responses)} != {1}:
        raise ValueError("each response must be one variable. Put arithmetic inside I()")
    effects = [own for part in later if part not in staged for own in _effects(part, stand_ins)]
    endogenous, instruments = _instrumented(staged[0], stand_ins, products) if staged else ([], [])
    if not (products or effects or endogenous):
        raise ValueError(f"the formula {text!r} has no terms. For the mean alone, write '~ 1'")
    terms = [*filter(None, products), *endogenous]
    variables = [*dict.fromkeys(variable for term in terms + instruments for variable in term)]
    for (response,) in responses:
        if response in variables or (response,) in effects:
            raise ValueError(f"{response.name!r} is on both sides of the formula")
    positions = {variable: position for position, variable in enumerate(variables)}
    used = stand_ins.used_columns()
    return Formula(
        text=text,
        columns=tuple(name for name in stand_ins.columns if name in used),
        reserved=reserved,
        responses=tuple(response for (response,) in responses),
        variables=tuple(variables),
        terms=tuple(tuple(map(positions.__getitem__, term)) for term in terms),
        intercept=() in products or bool(effects),
        effects=tuple(effects),
        endogenous=len(endogenous),
        instruments=tuple(tuple(map(positions.__getitem__, term)) for term in instruments),
    )
