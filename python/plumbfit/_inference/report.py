"""Laying out a table of results as text or HTML."""

from collections.abc import Container
from html import escape
from typing import NamedTuple

import numpy as np

from .._wording import printable


def format_number(value: float, digits: int = 6) -> str:
    return "-" if np.isnan(value) else f"{value:.{digits}g}"


def format_probability(value: float) -> str:
    return "<1e-300" if value < 1e-300 else format_number(value, 3)


class Report(NamedTuple):
    title: str
    facts: list[list[str]]  # Each row has two pairs of a label and a value.
    table: list[list[str]]  # The header, and then a row for each term.
    notes: list[str]

    def text(self) -> str:
        header, *body = _aligned_lines(self.table, "<".ljust(len(self.table[0]), ">"))
        lines = [printable(self.title)]
        if self.facts:
            lines += ["", *_aligned_lines(self.facts, "<<<<")]
        lines += ["", header, "-" * len(header), *body]
        if self.notes:
            lines += ["", *self.notes]
        return "\n".join(lines)

    def html(self) -> str:
        header, *body = self.table
        facts = "".join(_html_row(cells, headings=(0, 2)) for cells in self.facts)
        head = _html_row(header, headings=range(len(header)))
        rows = "".join(_html_row(cells, headings=(0,)) for cells in body)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        # The classes keep a notebook from typesetting names that hold dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table><caption>{escape(self.title)}</caption>{facts}</table>"
            f"<table><thead>{head}</thead><tbody>{rows}</tbody></table>{notes}</div>"
        )


def _aligned_lines(rows: list[list[str]], alignments: str) -> list[str]:
    """Rows padded to columns. `alignments` has "<" or ">" for each column."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(alignments, widths, strict=True)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in rows]


def _html_row(cells: list[str], headings: Container[int]) -> str:
    markup = ""
    for position, cell in enumerate(cells):
        tag = "th" if position in headings else "td"
        markup += f"<{tag}>{escape(cell)}</{tag}>"
    return f"<tr>{markup}</tr>"
