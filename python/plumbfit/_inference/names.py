"""Finding terms by name, however the user spaces and quotes them."""

import re
from collections.abc import Iterable

from .._wording import nearest_names

# What other libraries add to names, and the unit that a date's term has.
_DECORATION = re.compile(r"\s|`|\b(np|numpy)\.|(?<=\[)T\.|\[seconds( since 1970)?\]")
_PART = re.compile(r"(?:\([^()]*\)|\[[^\[\]]*\]|[^:])+")


class UnknownTermError(KeyError, ValueError):
    """Both kinds at once: a failed lookup, and a bad argument."""

    def __str__(self) -> str:
        return str(self.args[0])


def _loose_key(name: str) -> list[str]:
    name = _DECORATION.sub("", name).replace('"', "'").replace("^", "**")
    return sorted(_PART.findall("intercept" if name == "Intercept" else name))


def match_name(name: str, known: Iterable[str]) -> str | None:
    """The one known name that is meant, if there is one."""
    if name in (names := dict.fromkeys(known)):
        return name
    key = _loose_key(name)
    matches = [other for other in names if _loose_key(other) == key]
    return matches[0] if len(matches) == 1 else None


def position_of(name: str, terms: list[str]) -> int:
    if (found := match_name(str(name), terms)) is None:
        raise UnknownTermError(f"there is no term {name!r}{nearest_names(str(name), terms, True)}")
    return terms.index(found)
