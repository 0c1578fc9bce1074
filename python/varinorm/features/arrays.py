"""The forms in which rows travel: columns of numbers, coded columns, and sparse rows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from varinorm.features.cells import WEAK_EMPTY_MARKS, Cell

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Selection = slice | Integers


class RowError(ValueError):
    """A fault in one row of a batch. Whoever knows the row's place in its file adds that."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(row, cause)
        self.row = row
        self.cause = cause

    def __str__(self) -> str:
        return f"row {self.row}, {self.cause}"


@dataclass
class Coded:
    """A column whose row i holds cells[codes[i]]."""

    codes: Integers
    cells: list[Cell]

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


# In a column of numbers, NaN is an empty cell.
Column = Floats | Coded


def as_coded(column: Column) -> Coded:
    if isinstance(column, Coded):
        return column
    numbers, codes = np.unique(column, return_inverse=True)
    return Coded(codes, [None if x != x else x for x in numbers.tolist()])


def is_word(cell: Cell, empty_words: Collection[str] = ()) -> bool:
    return isinstance(cell, str) and cell not in WEAK_EMPTY_MARKS and cell not in empty_words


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
    if (infinite := np.isinf(column)).any():
        raise RowError(int(infinite.argmax()), f"column {name!r}: the number is infinite")
    return column


def join_columns(parts: Sequence[Column]) -> Column:
    numeric = [part for part in parts if not isinstance(part, Coded)]
    if len(numeric) == len(parts):
        return np.concatenate(numeric)
    places: dict[Cell, int] = {}
    codes = [
        np.array([places.setdefault(cell, len(places)) for cell in part.cells], int)[part.codes]
        for part in map(as_coded, parts)
    ]
    return Coded(np.concatenate(codes), list(places))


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

    @staticmethod
    def join(parts: Sequence[SparseRows]) -> SparseRows:
        return SparseRows(
            _offsets(np.concatenate([np.diff(part.indptr) for part in parts])),
            np.concatenate([part.indices for part in parts]),
            np.concatenate([part.data for part in parts]),
        )


def _offsets(lengths: Integers) -> Integers:
    return np.concatenate([[0], np.cumsum(lengths)])
