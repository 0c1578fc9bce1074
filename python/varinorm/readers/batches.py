"""What every reader gives: batches of rows that remember their place in the file."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from varinorm.features.arrays import (
    Column,
    Integers,
    RowError,
    Selection,
    SparseRows,
    join_columns,
)
from varinorm.readers.source import Source

MOST_BATCH_ROWS = 50_000
BATCH_CELLS = 2_000_000


@dataclass
class Batch:
    lines: Integers
    columns: dict[str, Column]
    sparse: SparseRows | None = None  # a LIBSVM file's features; its one column is the label

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: Selection) -> Batch:
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Batch(self.lines[rows], columns, None if self.sparse is None else self.sparse[rows])

    @staticmethod
    def join(parts: Sequence[Batch]) -> Batch:
        if len(parts) == 1:
            return parts[0]
        # A column that the reader was told to drop on the way is missing from the later parts.
        names = [name for name in parts[0].columns if all(name in part.columns for part in parts)]
        sparse = [part.sparse for part in parts if part.sparse is not None]
        return Batch(
            np.concatenate([part.lines for part in parts]),
            {name: join_columns([part.columns[name] for part in parts]) for name in names},
            SparseRows.join(sparse) if sparse else None,
        )


def regroup(
    parts: Iterable[Batch], rows: int, hurried: Callable[[], bool] = bool
) -> Iterator[Batch]:
    """Batches of a fixed length, so that a model does not depend on how its rows were stored."""
    held: list[Batch] = []
    room = rows
    for part in parts:
        start = 0
        while start < len(part):
            held.append(part[start : start + room])
            start += room
            room -= len(held[-1])
            if not room:
                batch, held, room = Batch.join(held), [], rows
                yield batch
        if held and hurried():
            batch, held, room = Batch.join(held), [], rows
            yield batch
    if held:
        yield Batch.join(held)


class Reader(ABC):
    """A file whose columns are known. Set `wanted`, then take its `batches`."""

    format: str
    unit = "row"  # what Batch.lines counts, from 1
    named = True
    sparse = False
    decimal: str | None = None  # the mark, once it is known
    total_rows: int | None = None

    def __init__(self, source: Source, names: list[str]) -> None:
        self.source = source
        self.names = names
        # The columns to read, as {name in the batches: place in the file}.
        self.wanted: dict[str, int] = {}
        self.as_text: set[str] = set()  # those whose numbers keep their spelling
        self.keeps_empty_rows = False  # as `predict` needs a line for each
        self.notes: list[str] = []  # what the user should know of how the file was read
        self._expected_rows: float | None = None

    @abstractmethod
    def parts(self) -> Iterator[Batch]:
        """The rows, in pieces of any length."""

    def written_as_numbers(self, place: int) -> bool:
        """Whether a column of a text file starts with plain numbers, and so holds no dates."""
        return False

    def cells_in_a_row(self) -> int:
        return len(self.wanted)

    def batch_rows(self) -> int:
        fitting = BATCH_CELLS // max(1, self.cells_in_a_row()) // 1_000 * 1_000
        return min(MOST_BATCH_ROWS, max(250, fitting))

    def batches(self) -> Iterator[Batch]:
        return regroup(self._counted_parts(), self.batch_rows(), lambda: self.source.hurried)

    def expected_rows(self) -> float | None:
        return self.total_rows or self._expected_rows

    @contextmanager
    def placing_errors(self, batch: Batch) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            raise ValueError(f"{self.unit} {batch.lines[error.row]}, {error.cause}") from None

    def _counted_parts(self) -> Iterator[Batch]:
        rows = 0
        for part in self.parts():
            if self.source.stop.is_set() and self.source.size is not None:
                raise InterruptedError
            rows += len(part)
            if share := self.source.share_read():
                self._expected_rows = rows / share
            yield part


def numbered(width: int) -> list[str]:
    """The names of columns that have none."""
    return [str(place + 1) for place in range(width)]
