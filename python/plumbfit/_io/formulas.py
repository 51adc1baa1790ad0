"""What a file holds of a formula. Reading it parses and checks the formula, and evaluates none."""

from typing import Any

import numpy as np

from .._estimators.base import fit_info
from .._estimators.formula import FormulaRegression, formula_schema
from .._fit_info import ArgumentColumns
from .._formula.design import FormulaSchema
from .._formula.evaluation import Memory
from .._formula.syntax import Formula, parse_formula
from .._inputs.terms.coding import CONTENTS
from .._inputs.terms.schema import Schema
from .._wording import listed
from .values import is_count, read_value, require, write_value


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple | range):
        return all(map(_is_plain, value))
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "fiub"
    return isinstance(value, bool | int | float | str | np.number | np.bool_ | None)


def _unsafe_parts(formula: Formula, outside: dict[str, Any]) -> list[str]:
    """All but the documented functions, and variables that are plain numbers or text."""
    parts = [part for expression in formula.expressions for part in expression.undocumented()]
    names = [name for expression in formula.expressions for name in expression.outside_names()]
    parts += [name for name in names if name not in outside or not _is_plain(outside[name])]
    return [*dict.fromkeys(parts)]


def write_formula(model: FormulaRegression) -> dict[str, Any]:
    schema, named = formula_schema(model), fit_info(model).argument_columns
    formula, memory = schema.formula, schema.memory
    if parts := _unsafe_parts(formula, memory.outside):
        raise ValueError(
            f"cannot save a formula that uses {listed(parts)}: a file may hold only the documented "
            "functions. Compute it as a column before the fit, or use pickle"
        )
    return {
        "text": formula.text,
        "columns": list(formula.columns),
        "weights": named.weights,
        "clusters": list(named.clusters),
        "time": named.time,
        "constants": {name: write_value(value) for name, value in memory.outside.items()},
        "states": {
            call: {key: write_value(value) for key, value in state.items()}
            for call, state in memory.states.items()
        },
        "kinds": memory.kinds,
        "widths": list(schema.widths),
        "cells": [[list(key), cells.tolist()] for key, cells in schema.seen_cells.items()],
    }


def read_formula(document: dict[str, Any], plain: Schema) -> tuple[FormulaSchema, ArgumentColumns]:
    """`plain` has the formula's variables as its columns."""
    named = ArgumentColumns(document["weights"], tuple(document["clusters"]), document["time"])
    texts = [document["text"], *document["columns"], *named.all()]
    require(all(isinstance(text, str) for text in texts), "the formula is malformed")
    formula = parse_formula(document["text"], tuple(document["columns"]), named.all())
    outside = {name: read_value(value) for name, value in document["constants"].items()}
    parts = _unsafe_parts(formula, outside)
    require(not parts, f"its formula uses {listed(parts)}, which is not a documented function")
    states = {
        call: {key: read_value(value) for key, value in state.items()}
        for call, state in document["states"].items()
    }
    require(set(document["kinds"].values()) <= CONTENTS.keys(), "a column's kind is unknown")
    widths = tuple(document["widths"])
    require(
        all(is_count(width) and width for width in widths)
        and (len(widths), sum(widths)) == (len(formula.regressors), len(plain.columns)),
        "the formula and its columns disagree",
    )
    schema = FormulaSchema(
        *(plain.width, plain.columns, True, plain.fill),
        formula=formula,
        memory=Memory(outside, states, dict(document["kinds"])),
        widths=widths,
        seen_cells={tuple(key): np.array(cells, np.int64) for key, cells in document["cells"]},
    )
    crossed = {tuple(product.coding) for product in schema.products}
    require(schema.seen_cells.keys() <= crossed, "the formula and its cells disagree")
    return schema, named
