"""Several files as one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from varinorm.features.arrays import RowError
from varinorm.features.names import find_names, list_names
from varinorm.readers.batches import Batch, Reader

_LINE_BITS = 40  # above them, a row's line number holds the number of its file


class SeveralReader(Reader):
    """The first file gives the names. The others may have their columns in any order."""

    def __init__(
        self,
        first: Reader,
        paths: Sequence[str],
        open_one: Callable[[str], AbstractContextManager[Reader]],
    ) -> None:
        super().__init__(first.source, first.names)
        self.format, self.unit, self.named = first.format, first.unit, first.named
        self.notes, self.sparse = first.notes, first.sparse
        self._first, self._paths, self._open_one = first, paths, open_one

    def written_as_numbers(self, place: int) -> bool:
        return self._first.written_as_numbers(place)

    def cells_in_a_row(self) -> int:
        return self._first.cells_in_a_row() if self.sparse else len(self.wanted)

    def expected_rows(self) -> None:
        return None

    def parts(self) -> Iterator[Batch]:
        yield from self._parts_of(self._first, 0)
        for number, path in enumerate(self._paths[1:], 1):
            with self._open_one(path) as reader:
                yield from self._parts_of(reader, number)

    def _parts_of(self, reader: Reader, number: int) -> Iterator[Batch]:
        places = find_names(self.names, reader.names)
        missing = [self.names[p] for p in self.wanted.values() if self.names[p] not in places]
        if reader.sparse != self.sparse or reader.named != self.named or missing:
            raise ValueError(
                f"it lacks the columns {list_names(missing or self.names)} of {self._paths[0]}"
            )
        if not self.named and len(reader.names) != len(self.names):
            raise ValueError(f"it has {len(reader.names)} columns, not {len(self.names)}")
        reader.wanted = {name: places[self.names[place]] for name, place in self.wanted.items()}
        reader.as_text, reader.keeps_empty_rows = self.as_text, self.keeps_empty_rows
        for part in reader.parts():
            self.decimal = self.decimal or reader.decimal
            part.lines = part.lines + (number << _LINE_BITS)
            yield part

    @contextmanager
    def placing_errors(self, batch: Batch) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            number, line = divmod(int(batch.lines[error.row]), 1 << _LINE_BITS)
            raise ValueError(f"{self._paths[number]}, {self.unit} {line}, {error.cause}") from None
