"""Pieces of messages and reports."""

from collections.abc import Sequence


def listed(items: Sequence[str], most: int = 20) -> str:
    """Items for a message, cut short if there are many."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def printable(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]
