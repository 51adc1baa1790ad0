"""Grids of new rows that show a formula model along one of its columns."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._estimators.formula import FormulaRegression, formula_schema
from .._formula.frame import Frame
from .._formula.values import as_floats
from .._inputs.conversion.arrays import Array
from .._wording import listed

_MOST_CURVES, _GRID_POINTS = 8, 400


class Slice(NamedTuple):
    label: str
    rows: Array  # Flags for the data that it belongs to.
    grid: Any  # A frame.
    xs: Array


class View(NamedTuple):
    name: str  # Of the column that it runs along.
    xs: Array
    slices: list[Slice]
    is_date: bool  # `xs` are then days since 1970, as matplotlib counts.
    held: str  # What the other columns are held at, in words.


def _column_to_follow(numeric: dict[str, Any], column: Any) -> str:
    # A dummy is seldom the column that is meant.
    varied = [name for name, series in numeric.items() if series.nunique() > 2] or [*numeric]
    if column is None and len(varied) == 1:
        return varied[0]
    if isinstance(column, str) and column in numeric:
        return column
    if not numeric:
        raise ValueError("the formula has no column of numbers to draw along")
    names = listed([*map(repr, numeric)])
    raise ValueError(f"after the frame, name a column of numbers to draw along: one of {names}")


def slices_of(model: FormulaRegression, data: Any, column: Any) -> View:
    schema, frame = formula_schema(model), Frame(data)
    is_used = np.isfinite(model.predict(data)).reshape(frame.rows, -1).all(axis=1)
    if not is_used.any():
        raise ValueError("there is no complete row to plot")
    table = {name: frame.pandas_series(name)[is_used] for name in schema.names}
    categories = schema.category_columns | {n for n in table if frame.column(n).kind == "category"}
    numeric = {name: series for name, series in table.items() if name not in categories}
    name = _column_to_follow(numeric, column)
    is_date = "time" in frame.column(name).kind
    xs = as_floats(frame.column(name)).astype(np.float64) / (86_400 if is_date else 1)
    counts = {other: series.nunique() for other, series in table.items() if other != name}
    discrete = [other for other, count in counts.items() if other in categories or count <= 2]
    by = next((other for other in discrete if 1 < counts[other] <= _MOST_CURVES), None)
    held = {
        other: table[other].mode().iloc[0] if other in discrete else table[other].median()
        for other in counts
        if other != by
    }
    slices = []
    for level in table[by].sort_values().unique() if by else [None]:
        own = table[name][table[by] == level] if by else table[name]
        rows = np.isin(np.arange(frame.rows), own.index)
        shares = np.linspace(0, 1, _GRID_POINTS)
        own = own.astype(float) if own.dtype.kind in "iub" else own
        along = own.min() + pd.Series([own.max() - own.min()] * _GRID_POINTS) * shares
        grid = pd.DataFrame({name: along, **held, **({by: level} if by else {})})
        grid_xs = xs[rows].min() + np.ptp(xs[rows]) * shares
        slices.append(Slice(f"{by} = {level}", rows, grid, grid_xs))
    values = [
        f"{key} = {v:.4g}" if isinstance(v, float) else f"{key} = {v}" for key, v in held.items()
    ]
    return View(name, xs, slices, is_date, f"at {listed(values, 8)}" if held else "")
