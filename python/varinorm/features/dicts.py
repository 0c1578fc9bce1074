"""One dict at a time, as River gives them. Cells are read as in a table, but a column is not held
to one kind, since a single row cannot show it."""

import itertools
import math
from collections.abc import Collection, Mapping
from typing import Any

from varinorm.features.cells import folded, spelling
from varinorm.features.columns import PROSE_WORDS
from varinorm.features.frames import as_cell
from varinorm.features.tokens import words_of


def expand(
    x: Mapping[Any, Any], text: Collection[Any], crosses: Any, fills: Mapping[Any, float]
) -> dict[Any, float]:
    """The row as numbers. A category is the key (name, category), and a word (name, its hash)."""
    numbers: dict[Any, float] = {}
    tokens: dict[Any, list[tuple[Any, float]]] = {}
    for name, value in x.items():
        if isinstance(value, list | dict | set | tuple):
            raise ValueError(f"{name!r} must be a number, a string or a date, not {value!r}")
        cell = as_cell(value)
        if cell is None:
            numbers[name, ""] = 1.0
            if name in fills:
                numbers[name] = fills[name]
        elif isinstance(cell, str) or name in text:
            tokens[name] = _tokens(name, spelling(cell), pairs=False)
            numbers.update(_tokens(name, spelling(cell), pairs=True))
        elif math.isfinite(cell):
            numbers[name] = float(cell)
        else:
            raise ValueError(f"{name!r} must be a finite number, not {value!r}")
    every = itertools.combinations(sorted(tokens, key=str), 2)
    for first, second in every if crosses == "all" else crosses or ():
        for (a, u), (b, v) in itertools.product(tokens.get(first, ()), tokens.get(second, ())):
            numbers[a, b] = u * v
    return numbers


def category_key(name: Any, text: str) -> tuple[Any, str]:
    return name, folded(text)


def _tokens(name: Any, text: str, *, pairs: bool) -> list[tuple[Any, float]]:
    spaced = " " in text or not text.isascii()
    if not spaced or len(words_of([text], "", pairs=False).indices) < PROSE_WORDS:
        return [(category_key(name, text), 1.0)]
    words = words_of([text], "", pairs=pairs)
    return [
        ((name, key), value)
        for key, value in zip(words.indices.tolist(), words.data.tolist(), strict=True)
    ]
