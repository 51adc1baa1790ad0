"""All of a formula's variables for one frame, as the columns that a fit reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._inputs.conversion.arrays import Array
from .._inputs.conversion.columns import Numbers, Text, not_numbers
from .._inputs.conversion.labels import Labels, number_array, object_array
from .._inputs.effects import Factor, factor_of
from .._inputs.terms.features import Features
from .._wording import listed, nearest_names
from ..exceptions import warn_caller
from . import values
from .evaluation import Evaluation, Memory
from .expressions import Expression
from .frame import Frame
from .syntax import Formula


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
        elif learning:
            _note_use_of_other_rows(evaluation, own)
        columns += own
        widths.append(len(own))
        numbered = [f"{expression.name}[{k + 1}]" for k in range(len(own))]
        names += numbered if len(own) > 1 else [expression.name]
    features = Features(frame.rows, columns=columns, names=names, is_computed=True)
    return Variables(features, tuple(widths), undefined)


def compute_effects(
    formula: Formula, frame: Frame, memory: Memory, learning: bool = False
) -> list[Factor]:
    """In a fit, each effect but the first has its levels sorted, as the first is its reference."""

    def labels_of(expression: Expression) -> Labels:
        if column := expression.column_of(expression.tree):
            return frame.labels(column)
        variables = compute([expression], frame, memory, learning)
        if variables.widths != (1,):
            raise ValueError(f"an effect must be one column, but {expression.name} is several")
        if isinstance(found := variables.features.columns[0], Text):
            return Labels(object_array(found.labels), found.codes)
        return number_array(found.whole(), expression.name)

    _check_new_rows(sum(formula.effects, ()), frame, memory)
    return [
        factor_of([own.name for own in parts], [*map(labels_of, parts)], learning and position > 0)
        for position, parts in enumerate(formula.effects)
    ]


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


def _agreement(whole: Numbers | Text, part: Numbers | Text, rows: slice) -> Array:
    if isinstance(whole, Text) or isinstance(part, Text):
        return values.as_objects(whole)[rows] == values.as_objects(part)
    return np.isclose(whole.whole()[rows], part.whole(), 1e-9, 0, equal_nan=True)


def _note_use_of_other_rows(evaluation: Evaluation, columns: list[Numbers | Text]) -> None:
    """Evaluate each half of the rows alone. A lag loses a few values then, and a rank changes."""
    expression, frame, memory = evaluation.expression, evaluation.frame, evaluation.memory
    for rows in (slice((frame.rows + 1) // 2), slice(frame.rows // 2, None)):
        try:
            again = Evaluation(expression, frame.part(rows), memory).columns()
            pairs = [*zip(columns, again, strict=True)]
        except ValueError:
            memory.unrepeatable.append(expression.name)
            return
        for whole, part in pairs:
            differs = ~_agreement(whole, part, rows)
            if differs.any():
                is_lag = values.gaps_in(part)[differs].all()
                (memory.lagged if is_lag else memory.unrepeatable).append(expression.name)
