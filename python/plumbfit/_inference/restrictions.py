"""Reading hypotheses and contrasts, such as "a = 0, b = c" and "2*a - b", as rows of factors."""

import ast
import itertools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from .._inputs.conversion.arrays import Array
from .names import position_of

_LONGEST = 100_000
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?(?![\w\[(:])")
_CONTINUES_NAME = re.compile(r"[\w.:\[(]")


class Piece(NamedTuple):
    text: str
    is_name: bool = False


def _end_of_name(text: str, start: int) -> int:
    """Where a name ends that may hold brackets and backticks, with anything inside those."""
    depth, is_quoted = 0, False
    for at in range(start, len(text)):
        is_quoted ^= text[at] == "`"
        if is_quoted or text[at] == "`":
            continue
        if not depth and not _CONTINUES_NAME.match(text[at]):
            return at
        depth += (text[at] in "([") - (text[at] in ")]")
    return len(text)


def _pieces(text: str, known: Collection[str]) -> Iterator[Piece]:
    """Numbers, operators and names. A known name may hold any character."""
    longest_first = sorted(filter(None, known), key=len, reverse=True)
    at = 0
    while at < len(text):
        if text[at].isspace():
            at += 1
            continue
        number = _NUMBER.match(text, at)
        whole = (
            name
            for name in longest_first
            if text.startswith(name, at) and not _CONTINUES_NAME.match(text, at + len(name))
        )
        if (name := next(whole, "")) and not (number and len(number[0]) >= len(name)):
            piece = Piece(name, True)
        elif number or text[at] in "+-*/(),=":
            piece = Piece(number[0] if number else text[at])
        elif (end := _end_of_name(text, at)) > at:
            piece = Piece(text[at:end], True)
        else:
            raise ValueError(f"cannot read {text!r}: it has {text[at]!r} at position {at}")
        at += len(piece.text)
        yield piece


def _split(pieces: list[Piece], mark: str) -> list[list[Piece]]:
    runs = itertools.groupby(pieces, lambda piece: piece == Piece(mark))
    return [list(run) for is_mark, run in runs if not is_mark]


def _is_bracketed_equation(claim: list[Piece]) -> bool:
    if Piece("=") not in claim or (claim[0], claim[-1]) != (Piece("("), Piece(")")):
        return False
    left = claim[: claim.index(Piece("="))]
    return left.count(Piece("(")) > left.count(Piece(")"))


def read_claims(text: str, known: Collection[str]) -> list[list[Piece]]:
    """The parts between commas."""
    if len(text) > _LONGEST:
        raise ValueError(f"the text has {len(text):,} characters; for so many, pass a matrix")
    if not (claims := _split([*_pieces(text, known)], ",")):
        raise ValueError("there is nothing to test or estimate in empty text")
    # statsmodels puts each equation in brackets.
    return [claim[1:-1] if _is_bracketed_equation(claim) else claim for claim in claims]


def _evaluate(node: ast.expr, size: int) -> Array:
    """The factor on each term, and then the constant."""
    factors = np.zeros(size + 1)
    match node:
        case ast.Name():
            factors[int(node.id[1:])] = 1
            return factors
        case ast.Constant(value=float() as value):
            factors[-1] = value
            return factors
        case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
            return _evaluate(node.operand, size) * (-1 if isinstance(node.op, ast.USub) else 1)
        case ast.BinOp():
            left, right = _evaluate(node.left, size), _evaluate(node.right, size)
            match node.op:
                case ast.Add():
                    return left + right
                case ast.Sub():
                    return left - right
                case ast.Mult() if not left[:-1].any():
                    return left[-1] * right
                case ast.Mult() if not right[:-1].any():
                    return left * right[-1]
                case ast.Div() if right[-1] and not right[:-1].any():
                    return left / right[-1]
    raise SyntaxError


def linear_form(pieces: list[Piece], terms: list[str]) -> Array:
    """A sum of multiples of terms as the factor on each, and then its constant."""

    def as_python(piece: Piece) -> str:
        if piece.is_name:
            return f"t{position_of(piece.text, terms)}"
        return repr(float(piece.text)) if _NUMBER.match(piece.text) else piece.text

    source = " ".join(map(as_python, pieces))
    try:
        return _evaluate(ast.parse(source, mode="eval").body, len(terms))
    except (SyntaxError, RecursionError, MemoryError, ValueError):
        text = " ".join(piece.text for piece in pieces)
        raise ValueError(
            f"{text!r} is not a sum of multiples of terms, such as '2*a - b'"
        ) from None


def equations(claims: list[list[Piece]], terms: list[str]) -> tuple[Array, Array]:
    """A matrix and values. A claim with no = says that its combination is 0."""
    rows: list[Array] = []
    for claim in claims:
        if Piece("=") in (claim[0], claim[-1]):
            raise ValueError("an = needs something on each side")
        sides = [linear_form(side, terms) for side in _split(claim, "=")]
        rows += [left - right for left, right in itertools.pairwise(sides)] or sides
    matrix = np.array(rows)
    return matrix[:, :-1], -matrix[:, -1]
