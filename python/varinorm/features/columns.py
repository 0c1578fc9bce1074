"""What one column of a table is, and how its cells are read."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from varinorm.features.arrays import Coded, Column, Floats, RowError, as_numbers, is_word
from varinorm.features.cells import (
    Absent,
    Cell,
    Spelled,
    folded,
    is_date,
    read_cell,
    show,
    spelling,
)
from varinorm.features.dates import date_orders, read_date
from varinorm.features.tokens import words_of

FEW_CATEGORIES = 32
PROSE_WORDS = 3  # in the mean cell

Kind = Literal["number", "text", "words", "namespaces", "identifier", "empty"]

_ADVICE = (
    ". Correct it, or fit with --empty WORD to count it as an empty cell, "
    "or with --text COLUMN (text= in Python) to read the column as categories"
)


@dataclass
class ColumnEncoding:
    name: str
    kind: Kind = "empty"  # until a value arrives
    feature: int = -1
    fill: float | None = None  # stands in for empty cells
    empty_feature: int = -1
    categories: dict[str, int] = field(default_factory=dict)  # the frequent ones
    empty_cells: int = 0
    rare_cells: int = 0  # whose category is not among those
    dates: bool = False
    date_order: str | None = None  # of dates that do not start with the year
    exact: bool = False  # 1.0 and 1.00 are two categories. In a model of format 1 they are one
    as_text: bool = False  # by request

    @property
    def used(self) -> bool:
        hashed = self.kind in ("words", "namespaces") or self.rare_cells > 0
        return self.feature >= 0 or bool(self.categories) or hashed

    def settle(self, cells: Column, empty_words: Collection[str], date_order: str | None) -> None:
        """Chooses the kind, unless all the cells are empty."""
        kind, self.exact = kind_of(cells, empty_words), True
        if isinstance(cells, Coded) and kind != "empty":
            present = [c for c, n in zip(cells.cells, cells.counts(), strict=True) if n]
            present = [cell for cell in present if category_of(cell, empty_words)]
            self.dates = not self.as_text and any(map(is_date, present[:2]))
            if not self.as_text and (orders := date_orders(present)):
                if len(orders) > 1 and date_order is None:
                    raise ValueError(
                        f"column {self.name!r}: {present[0]!r} may have the day or the month "
                        "first. Say which with --dates dmy or --dates mdy, or convert the column"
                    )
                kind, self.dates, self.date_order = "number", True, date_order or orders[0]
            elif kind != "number" and _is_prose(present, len(cells)):
                kind = "words"
        self.kind = "text" if self.as_text and kind in ("number", "identifier") else kind

    def numbers(self, cells: Column, empty_words: Collection[str]) -> Floats:
        """With NaN in the empty cells."""
        if isinstance(cells, Coded):
            if self.date_order:
                cells = Coded(cells.codes, [self._as_date(cell) for cell in cells.cells])
            elif self.exact and not self.dates:
                dates = np.array([is_date(cell) for cell in cells.cells], bool)[cells.codes]
                if dates.any():
                    cause = "it is a date, but the model learned plain numbers here"
                    raise RowError(int(dates.argmax()), f"column {self.name!r}: {cause}")
        return as_numbers(cells, self.name, _ADVICE, empty_words)

    def _as_date(self, cell: Cell) -> Cell:
        date = read_date(cell, self.date_order or "") if isinstance(cell, str) else None
        return cell if date is None else date

    def category_feature(self, cell: Cell, name: str) -> int:
        """Or -1. `name` is the cell's `category_of`."""
        feature = self.categories.get(name, -1)
        if feature >= 0 or (self.exact and isinstance(cell, Spelled)):
            return feature
        return self._aliases.get(folded(name) if isinstance(cell, str) else show(cell), -1)

    def add_category(self, name: str, feature: int) -> None:
        self.categories[name] = feature
        self._aliases.setdefault(_alias(name), feature)

    @cached_property
    def _aliases(self) -> dict[str, int]:
        return {_alias(name): feature for name, feature in reversed(self.categories.items())}


def _alias(name: str) -> str:
    """What a word has in common with its other casings, and a number with its value."""
    return show(cell) if isinstance(cell := read_cell(name), float) else folded(name)


def category_of(cell: Cell, empty_words: Collection[str]) -> str:
    """The empty string for an empty cell."""
    if isinstance(cell, str):
        return cell if is_word(cell, empty_words) else ""
    name = "" if isinstance(cell, Absent) else spelling(cell)
    return "" if name in empty_words else name


def kind_of(cells: Column, empty_words: Collection[str] = ()) -> Kind:
    if not isinstance(cells, Coded):
        return "empty" if np.isnan(cells).all() else "number"
    words: Counter[Cell] = Counter()
    numbers: Counter[Cell] = Counter()
    for cell, count in zip(cells.cells, cells.counts(), strict=True):
        if count and category_of(cell, empty_words):
            (words if isinstance(cell, str) else numbers)[cell] += count
    if not words:
        return "number" if numbers else "empty"
    # A few words among numbers are faults to report, not a reason to forget the numbers' sizes.
    slips = words.total() <= max(1, numbers.total() // 20) and numbers.total() > 1
    if slips or len(numbers) > FEW_CATEGORIES * len(words):
        return "number"
    distinct = len(words) + len(numbers)
    unique = distinct > max(FEW_CATEGORIES, 0.9 * (words.total() + numbers.total()))
    return "identifier" if unique else "text"


def _is_prose(distinct: list[Cell], rows: int) -> bool:
    """Categories may have long names too, but they recur. A code such as a-b-c has no spaces."""
    if len(distinct) <= min(rows / 2, FEW_CATEGORIES**2):
        return False
    texts = [spelling(cell) for cell in distinct[:1_000]]
    spaced = [text for text in texts if " " in text or not text.isascii()]
    return len(words_of(spaced, "", pairs=False).indices) >= PROSE_WORDS * len(texts)
