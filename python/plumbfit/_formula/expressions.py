"""One variable of a formula, such as `log(wage)`, as a tree of Python syntax.

The tree is only ever walked, never compiled, so reading it runs nothing.
"""

import ast
import functools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from .functions import DOCUMENTED

_PIECE = re.compile(
    r"""`(?P<quoted>[^`]+)`
    | \bQ\(\s*(?P<quote>["'])(?P<patsy>.+?)(?P=quote)\s*\)
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'
    | (?<![\w.])(?P<word>[^\W\d][\w.]*)(?P<follows>\s*(?:\(|=(?!=)))?
    | [\^&|] | !(?!=)""",
    re.VERBOSE,
)
_PLACEHOLDER = re.compile(r"_column(\d+)_")
_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*")

_R_OPERATORS = {"^": "**", "!": " not "}
_LOOSE_LOGIC = {"&": " and ", "|": " or "}

_DOCUMENTED_SYNTAX = (
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.List, ast.Tuple, ast.keyword),
    *(ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context),
)


def _compares_logic(tree: ast.expr) -> bool:
    """Whether Python took `a > 1 & b > 2` for `a > (1 & b) > 2`, which nobody means."""
    comparisons = (node for node in ast.walk(tree) if isinstance(node, ast.Compare))
    return any(
        isinstance(side, ast.BinOp) and isinstance(side.op, ast.BitAnd | ast.BitOr)
        for node in comparisons
        for side in (node.left, *node.comparators)
    )


@dataclass(frozen=True, eq=False)
class Expression:
    name: str  # In one spelling, whatever the spaces and quotes that it was typed with.
    tree: ast.expr
    columns: tuple[str, ...]  # The tree calls them `_column0_` and so on.

    @classmethod
    def of_column(cls, name: str) -> "Expression":
        return cls(name, ast.Name("_column0_"), (name,))

    @classmethod
    def parse(cls, text: str, known: Collection[str]) -> "Expression":
        """Read Python syntax in which any of the `known` columns may stand, even `yield`."""
        columns: dict[str, int] = {}

        def placeholder(column: str) -> str:
            return f"_column{columns.setdefault(column, len(columns))}_"

        def rewrite(operators: dict[str, str], piece: re.Match[str]) -> str:
            if quoted := piece["quoted"] or piece["patsy"]:
                return f" {placeholder(quoted)}"
            if not (word := piece["word"]):
                return operators.get(piece[0], piece[0])
            if _PLACEHOLDER.search(word):
                return placeholder(word)
            # A column may have dots in its name, and attributes after it.
            parts = word.split(".")
            for end in range(len(parts) - bool(piece["follows"]), 0, -1):
                if (column := ".".join(parts[:end])) in known:
                    return placeholder(column) + piece[0][len(column) :]
            return piece[0]

        def read(operators: dict[str, str]) -> ast.expr:
            source = _PIECE.sub(functools.partial(rewrite, operators), text)
            return ast.parse(source.strip(), mode="eval").body

        try:
            tree = read(
                {**_R_OPERATORS, **_LOOSE_LOGIC} if re.search("!(?!=)", text) else _R_OPERATORS
            )
            if _compares_logic(tree):
                tree = read({**_R_OPERATORS, **_LOOSE_LOGIC})
        except (SyntaxError, RecursionError, MemoryError):
            raise ValueError(f"cannot read {text!r} in the formula") from None
        draft = cls(text, tree, tuple(columns))
        if column := draft.column_of(tree):
            return cls.of_column(column)
        return cls(draft.text_of(tree), tree, draft.columns)

    def column_of(self, node: ast.AST) -> str | None:
        """The column that a node stands for, if it is one."""
        found = isinstance(node, ast.Name) and _PLACEHOLDER.fullmatch(node.id)
        return self.columns[int(found[1])] if found else None

    def text_of(self, node: ast.AST) -> str:
        def spelled(found: re.Match[str]) -> str:
            if int(found[1]) >= len(self.columns):
                return found[0]
            column = self.columns[int(found[1])]
            return column if _PLAIN_NAME.fullmatch(column) else f"`{column}`"

        return _PLACEHOLDER.sub(spelled, ast.unparse(node))

    def dotted_name(self, node: ast.AST) -> str | None:
        """A name that is no column's, with any attributes after it, such as `np.log`."""
        if isinstance(node, ast.Attribute):
            owner = self.dotted_name(node.value)
            return owner and f"{owner}.{node.attr}"
        return node.id if isinstance(node, ast.Name) and not self.column_of(node) else None

    def documented_name(self, node: ast.AST) -> str | None:
        """The name under which the manual lists a node's function or constant, if it does."""
        name = re.sub(r"^(np|numpy)\.", "", self.dotted_name(node) or "")
        return name if name in DOCUMENTED else None

    def _nodes(self, node: ast.AST) -> Iterator[ast.AST]:
        """Every node, with a dotted name as one."""
        yield node
        if not self.dotted_name(node):
            for child in ast.iter_child_nodes(node):
                yield from self._nodes(child)

    def outside_names(self) -> list[str]:
        """The names that are neither columns nor documented, and so must be the caller's."""
        others = (node for node in self._nodes(self.tree) if not self.documented_name(node))
        return [name for node in others if (name := self.dotted_name(node))]

    def undocumented(self) -> list[str]:
        """The calls and syntax that the manual does not list."""
        found = []
        for node in self._nodes(self.tree):
            if isinstance(node, ast.Call):
                found += [] if self.documented_name(node.func) else [self.text_of(node.func)]
            elif isinstance(node, ast.Constant):
                is_plain = isinstance(node.value, bool | int | float | str | None)
                found += [] if is_plain else [self.text_of(node)]
            elif not (isinstance(node, (*_DOCUMENTED_SYNTAX, ast.Name)) or self.dotted_name(node)):
                found.append(self.text_of(node))
        return [*dict.fromkeys(found)]
