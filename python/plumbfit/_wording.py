"""Pieces of messages and reports."""

import difflib
from collections.abc import Sequence


def listed(items: Sequence[str], most: int = 20) -> str:
    """Items for a message, cut short if there are many."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def nearest_names(name: str, known: Sequence[str], or_list: bool = False) -> str:
    """The end of a message about a misspelt name. With none near, it may list them all."""
    folded = {other.casefold(): other for other in known}
    near = [repr(folded[own]) for own in difflib.get_close_matches(name.casefold(), folded)]
    if near:
        return f". Did you mean {' or '.join(near)}?"
    return f"; there are {listed([*map(repr, known)])}" if or_list else ""


def printable(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]
