"""Reading the cinema table from a CSV file as people save it."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .._inputs.conversion.arrays import Array

FEATURES = ("SNS1", "SNS2", "actor", "original")
REQUIRED = (*FEATURES, "sales")
TABLE_DTYPE = np.dtype([(name, np.float64) for name in ("cinema_id", *REQUIRED)])

_SEPARATORS = ",;\t|"
_EMPTY = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-"})
_YES_NO = {"true": "1", "yes": "1", "false": "0", "no": "0"}
# With each decimal mark, digits that are either ungrouped or in threes.
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{others}]\d{{3}})+|\d+)(\{mark}\d*)?|\{mark}\d+)(e[+-]?\d+)?",
        re.ASCII | re.IGNORECASE,
    )
    for mark, others in ((".", ", '"), (",", ". '"))
}

Row = tuple[int, list[str]]  # A line number and its cells.
Cell = tuple[int, str, str]  # A line number, a column and the text there.


def _key(name: str) -> str:
    return re.sub(r"[\s_.#-]", "", name).casefold()


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cell.casefold() not in _EMPTY for cell in cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}. Is it a CSV file in UTF-8?") from None


def _find_header(text: str) -> tuple[str, list[str], Iterator[Row]]:
    """The separator, the keys of the first row that names every column, and the rows below it."""
    nearest = list(REQUIRED)
    for separator in _SEPARATORS:
        rows = _rows(text, separator)
        for _, cells in rows:
            keys = [_key(cell) for cell in cells]
            absent = [name for name in REQUIRED if _key(name) not in keys]
            if not absent:
                return separator, keys, rows
            nearest = min(nearest, absent, key=len)
    if len(nearest) < len(REQUIRED):
        raise ValueError(f"the header has no column {', '.join(nearest)}")
    raise ValueError(f"no line names the columns {', '.join(REQUIRED)}. Is it a CSV file in UTF-8?")


def _cells(header: list[str], rows: Iterator[Row]) -> list[Cell]:
    """The cells of `TABLE_DTYPE`'s columns, row after row."""
    positions = {}
    for name in ("cinema_id", *REQUIRED):
        if header.count(_key(name)) > 1:
            raise ValueError(f"the header has the column {name} twice")
        positions[name] = header.index(_key(name)) if _key(name) in header else None
    named = max(position for position, key in enumerate(header) if key) + 1
    cells = []
    for line, row in rows:
        if len(row) < named or any(row[len(header) :]):
            raise ValueError(f"line {line} has {len(row)} cells, but the header has {named}")
        for name, position in positions.items():
            cells.append((line, name, "" if position is None else row[position]))
    return cells


def _decimal_mark(cells: list[Cell], separator: str) -> str:
    """The mark that the numbers show, or else that the separator implies."""
    proof: dict[str, Cell] = {}
    ambiguous = None
    for cell in cells:
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell[2])]
        if len(marks) == 1:
            proof.setdefault(marks[0], cell)
        elif marks and ("," in cell[2] or ("." in cell[2] and separator == ";")):
            ambiguous = ambiguous or cell
    if len(proof) == 2:
        first, second = (f"{text!r} on line {line}" for line, _, text in proof.values())
        raise ValueError(f"decimal points and decimal commas are mixed: {first}, but {second}")
    if ambiguous and not proof:
        line, column, text = ambiguous
        raise ValueError(
            f"line {line}, column {column}: {text!r} could hold a decimal mark or a "
            "thousands separator. Save the file without thousands separators, with commas "
            "between cells and points for decimals"
        )
    return next(iter(proof), ".")


def _number(cell: Cell, mark: str) -> float:
    line, name, text = cell
    text = _YES_NO.get(text.casefold(), text) if name == "original" else text.replace("−", "-")
    if text.casefold() in _EMPTY:
        return math.nan
    value = math.inf
    if _NUMBER[mark].fullmatch(text):
        value = float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", "."))
    if math.isinf(value):
        raise ValueError(f"line {line}, column {name}: {text[:40]!r} is not a number")
    if name == "original" and value not in (0, 1):
        raise ValueError(f"line {line}, column original: {text!r} is neither 0 nor 1")
    return value


def load(path: str | os.PathLike[str]) -> Array:
    """Read a UTF-8 CSV file as a structured array of floats, with NaN for empty cells.

    The fields are cinema_id, SNS1, SNS2, actor, original and sales. The separator, the order and
    letter case of the columns, further columns, empty rows and lines above the header
    do not matter.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    structured array of shape (n,)

    Examples
    --------
    >>> from plumbfit import cinema
    >>> with open("films.csv", "w") as file:
    ...     print("SNS1,SNS2,actor,original,sales", file=file)
    ...     print("291,1044,8809,0,9731", file=file)
    ...     print("363,568,10291,1,10210", file=file)
    >>> cinema.load("films.csv")["sales"]
    array([ 9731., 10210.])
    """
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    try:
        # NFKC turns full-width digits and non-breaking spaces into plain ones.
        separator, header, rows = _find_header(unicodedata.normalize("NFKC", text))
        cells = _cells(header, rows)
        if not cells:
            raise ValueError("there are no rows below the header")
        mark = _decimal_mark(cells, separator)
        return np.array([_number(cell, mark) for cell in cells]).view(TABLE_DTYPE)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None
