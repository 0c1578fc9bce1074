"""The forms in which rows travel: columns of numbers, coded columns, and sparse rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from varinorm.features.cells import EMPTY_MARKS, WEAK_EMPTY_MARKS, Cell, identity, read_cell

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Selection = slice | Integers
_NO_WORDS = EMPTY_MARKS | WEAK_EMPTY_MARKS


class RowError(ValueError):
    """A fault in one row of a batch. Whoever knows the row's place in its file adds that."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(row, cause)
        self.row = row
        self.cause = cause

    def __str__(self) -> str:
        return f"row {self.row}, {self.cause}"


class Coded:
    """A column whose row i holds cells[codes[i]]."""

    def __init__(self, codes: Integers, cells: list[Cell]) -> None:
        self.codes, self.cells = codes, cells

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Selection) -> Coded:
        codes = self.codes[rows]
        if len(self.cells) <= len(codes):
            return Coded(codes, self.cells)
        used, codes = np.unique(codes, return_inverse=True)
        return Coded(codes, [self.cells[code] for code in used.tolist()])

    def counts(self) -> list[int]:
        counts: list[int] = np.bincount(self.codes, minlength=len(self.cells)).tolist()
        return counts


class Texts(Coded):
    """Row i holds the text texts[places[i]]. It is read as a cell only on demand, since ids and
    prose can be hashed as they stand."""

    def __init__(self, places: Integers, texts: list[str], decimal: str) -> None:
        self.places, self.texts, self.decimal = places, texts, decimal

    def __getattr__(self, name: str) -> Any:
        if name not in ("codes", "cells"):
            raise AttributeError(name)
        used, codes = np.unique(self.places, return_inverse=True)
        distinct: dict[str, int] = {}
        numbers = [distinct.setdefault(self.texts[place], len(distinct)) for place in used.tolist()]
        self.codes = np.array(numbers, int)[codes]
        self.cells = [read_cell(text, self.decimal) for text in distinct]
        return vars(self)[name]

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Selection) -> Texts:
        places = self.places[rows]
        if len(self.texts) <= 2 * len(places):
            return Texts(places, self.texts, self.decimal)
        used, places = np.unique(places, return_inverse=True)
        return Texts(places, [self.texts[place] for place in used.tolist()], self.decimal)


# In a column of numbers, NaN is an empty cell.
Column = Floats | Coded


def as_coded(column: Column) -> Coded:
    if isinstance(column, Coded):
        return column
    numbers, codes = np.unique(column, return_inverse=True)
    return Coded(codes, [None if x != x else x for x in numbers.tolist()])


def is_word(cell: Cell, empty_words: Collection[str] = ()) -> bool:
    return isinstance(cell, str) and cell not in _NO_WORDS and cell not in empty_words


def empty_numbers(empty_words: Collection[str]) -> list[float]:
    return [mark for word in empty_words if isinstance(mark := read_cell(word), float)]


def as_numbers(column: Column, name: str, advice: str, empty_words: Collection[str] = ()) -> Floats:
    """The column with NaN in its empty cells. A word or an infinity is a RowError."""
    if isinstance(column, Coded):
        words = np.array([is_word(cell, empty_words) for cell in column.cells], bool)[column.codes]
        if words.any():
            row = int(words.argmax())
            word = column.cells[column.codes[row]]
            raise RowError(row, f"column {name!r}: {word!r} is not a number{advice}")
        cells = [None if isinstance(cell, str) else cell for cell in column.cells]
        column = np.array(cells, np.float64)[column.codes]
    if marks := empty_numbers(empty_words):
        column = np.where(np.isin(column, marks), np.nan, column)
    if (infinite := np.isinf(column)).any():
        raise RowError(int(infinite.argmax()), f"column {name!r}: the number is infinite")
    return column


def join_columns(parts: Sequence[Column]) -> Column:
    numeric = [part for part in parts if not isinstance(part, Coded)]
    if len(numeric) == len(parts):
        return np.concatenate(numeric)
    raw = [part for part in parts if isinstance(part, Texts)]
    if len(raw) == len(parts) and len({part.decimal for part in raw}) == 1:
        starts = _offsets(np.array([len(part.texts) for part in raw]))
        joined = np.concatenate(
            [part.places + start for part, start in zip(raw, starts, strict=False)]
        )
        return Texts(joined, list(chain.from_iterable(part.texts for part in raw)), raw[0].decimal)
    places: dict[object, tuple[int, Cell]] = {}
    codes = []
    for part in map(as_coded, parts):
        own = [places.setdefault(identity(cell), (len(places), cell))[0] for cell in part.cells]
        codes.append(np.array(own, int)[part.codes])
    return Coded(np.concatenate(codes), [cell for _, cell in places.values()])


@dataclass
class SparseRows:
    """What the core reads of a CSR matrix. Importing SciPy's takes longer than most fits."""

    indptr: Integers
    indices: Integers
    data: Floats
    width: int = 0
    format: ClassVar[str] = "csr"

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __getitem__(self, rows: Selection) -> SparseRows:
        starts, ends = self.indptr[:-1][rows], self.indptr[1:][rows]
        indptr = _offsets(ends - starts)
        entries: Selection
        if isinstance(rows, slice):
            entries = slice(starts[0], ends[-1]) if len(starts) else slice(0)
        else:
            entries = np.repeat(starts - indptr[:-1], ends - starts) + np.arange(indptr[-1])
        return SparseRows(indptr, self.indices[entries], self.data[entries], self.width)

    def only(self, kept: NDArray[np.bool_]) -> SparseRows:
        """With those of its entries."""
        if kept.all():
            return self
        return SparseRows(
            _offsets(kept)[self.indptr], self.indices[kept], self.data[kept], self.width
        )

    @staticmethod
    def join(parts: Sequence[SparseRows]) -> SparseRows:
        return SparseRows(
            _offsets(np.concatenate([np.diff(part.indptr) for part in parts])),
            np.concatenate([part.indices for part in parts]),
            np.concatenate([part.data for part in parts]),
        )


def _offsets(lengths: NDArray[Any]) -> Integers:
    return np.concatenate([[0], np.cumsum(lengths)])
