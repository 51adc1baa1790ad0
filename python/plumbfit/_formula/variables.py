"""All of a formula's variables for one frame, as the columns that a fit reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._inputs.conversion.arrays import Array
from .._inputs.conversion.columns import Numbers, Text, not_numbers
from .._inputs.terms.features import Features
from .._wording import listed, nearest_names
from ..exceptions import warn_caller
from . import values
from .evaluation import Evaluation, Memory
from .expressions import Expression
from .frame import Frame


class Variables(NamedTuple):
    features: Features
    widths: tuple[int, ...]  # The number of columns that each expression gave.
    undefined: list[str]  # For each expression that has no value in a complete row, a remark.

    def warn_if_undefined(self) -> None:
        if self.undefined:
            warn_caller(f"{'; '.join(self.undefined)}. Each counts as missing", UserWarning)


def compute(
    expressions: Sequence[Expression],
    frame: Frame,
    memory: Memory,
    learning: bool = False,
    present: Array | None = None,
) -> Variables:
    """Evaluate the expressions. While `learning`, transforms learn from the `present` rows."""
    if not learning:
        _check_new_rows(expressions, frame, memory)
    columns: list[Numbers | Text] = []
    names, widths, undefined = [], [], []
    for expression in expressions:
        evaluation = Evaluation(expression, frame, memory, learning, present)
        own = evaluation.columns()
        if not evaluation.is_foreign:
            undefined += _undefined_rows(evaluation, own[0])
        elif learning and not _is_repeatable(evaluation, own):
            memory.unrepeatable.append(expression.name)
        columns += own
        widths.append(len(own))
        numbered = [f"{expression.name}[{k + 1}]" for k in range(len(own))]
        names += numbered if len(own) > 1 else [expression.name]
    features = Features(frame.rows, columns=columns, names=names, is_computed=True)
    return Variables(features, tuple(widths), undefined)


def check_responses(responses: Features) -> None:
    for name, column in zip(responses.names or (), responses.columns, strict=True):
        if isinstance(column, Text):
            example = next(iter(not_numbers(column.order) or column.order), "")
            raise ValueError(
                f"the response {name!r} must hold numbers, but holds text such as {example!r}"
            )


def _check_new_rows(expressions: Sequence[Expression], frame: Frame, memory: Memory) -> None:
    needed = dict.fromkeys(name for expression in expressions for name in expression.columns)
    if absent := [name for name in needed if name not in frame.names]:
        raise ValueError(
            f"the data lacks columns that the formula needs: {listed([*map(repr, absent)])}"
            f"{nearest_names(absent[0], [name for name in frame.names if name not in needed])}"
        )
    if unrepeatable := [own.name for own in expressions if own.name in memory.unrepeatable]:
        raise ValueError(
            f"{unrepeatable[0]} depends on the other rows, so it would mean something else in new "
            "data. Compute it as a column before the fit"
        )


def _undefined_rows(evaluation: Evaluation, column: Numbers | Text) -> list[str]:
    """A remark if the expression has no value where its columns have, as for the log of −1."""
    expression = evaluation.expression
    if expression.column_of(expression.tree) or "nan" in expression.name:
        return []
    if not (gaps := values.gaps_in(column)).any():
        return []
    gaps &= ~evaluation.input_gaps()
    if evaluation.present is not None or not gaps.any():
        return []
    return [f"{expression.name} is not defined in {gaps.sum()} rows, such as row {gaps.argmax()}"]


def _is_repeatable(evaluation: Evaluation, columns: list[Numbers | Text]) -> bool:
    """Whether the first half of the rows gets the same values when it is alone."""
    half = (evaluation.frame.rows + 1) // 2
    try:
        again = Evaluation(
            evaluation.expression, evaluation.frame.head(half), evaluation.memory
        ).columns()
    except ValueError:
        return False

    def agree(first: Numbers | Text, second: Numbers | Text) -> bool:
        if isinstance(first, Text) or isinstance(second, Text):
            return np.array_equal(values.as_objects(first)[:half], values.as_objects(second))
        return np.allclose(first.whole()[:half], second.whole(), 1e-12, 0, equal_nan=True)

    return len(again) == len(columns) and all(map(agree, columns, again))
