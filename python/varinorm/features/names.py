"""Finding and listing columns by name."""

import re
from collections.abc import Iterable, Sequence

from varinorm.features.cells import tidy


def find_names(wanted: Iterable[str], names: Sequence[str]) -> dict[str, int]:
    """The places of those present. Letter case and word separators count only to settle a tie."""
    exact = {name: place for place, name in reversed(list(enumerate(names)))}
    found = {name: exact.get(name) for name in wanted}
    if None in found.values():
        loose: dict[str, int | None] = {}
        for place, name in enumerate(map(_plain, names)):
            loose[name] = None if name in loose else place
        found |= {name: loose.get(_plain(name)) for name, at in found.items() if at is None}
    return {name: place for name, place in found.items() if place is not None}


def find_name(name: str, names: Sequence[str]) -> int | None:
    return find_names([name], names).get(name)


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "", tidy(name).casefold())


def list_names(names: Sequence[object], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
