"""Which rows of its data a saved model has learned, so that a later run neither repeats nor skips
any. A file is known by its first bytes and targets, so it may have grown, or been mended."""

import zlib
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from varinorm.features.arrays import Coded
from varinorm.features.cells import show
from varinorm.model.model import Model
from varinorm.readers.batches import Batch
from varinorm.readers.source import FINGERPRINT_BYTES, Source

HEAD_ROWS = 200


@dataclass
class Position:
    fingerprint: int | None
    rows: int
    shuffled: bool  # those rows are the first of a shuffle, not of the file
    seed: int
    ordered: bool
    fingerprint_bytes: int = FINGERPRINT_BYTES
    # Sums over rows, of the first few and of all. A model of format 1 has neither.
    head_rows: int = 0
    head_sum: int = 0
    checksum: int | None = None
    has_other_rows: bool = False  # the model has, than this file's
    rows_given: int | None = None  # to the model by then; more mean that it has learned elsewhere

    def describe(self) -> dict[str, Any]:
        return asdict(self)


def _checksum(batch: Batch, target: str) -> int:
    """Of the rows' lines and targets, in any order."""
    cells = batch.columns[target]
    if isinstance(cells, Coded):
        numbers = [c if isinstance(c, float) else zlib.crc32(show(c).encode()) for c in cells.cells]
        cells = np.array(numbers, np.float64)[cells.codes]
    bits = np.ascontiguousarray(cells + 0.0).view(np.uint64)
    mixed = (bits ^ bits >> 32) * (2 * batch.lines.astype(np.uint64) + 1)
    return int(mixed.sum())


class Bookmark:
    """Counts the rows of this run's data: first those that the model has learned, then the rest."""

    def __init__(self, source: Source, target: str, resumed: Model | None) -> None:
        self._source, self._target, self._resumed = source, target, resumed
        self.fingerprint = source.fingerprint()
        self.earlier: Position | None = None  # if the model was left in this data
        self.has_other_rows = resumed is not None  # than this data's
        self.rows = self._head_rows = self._head_sum = self._checksum = 0

    @property
    def rows_to_pass(self) -> int:
        return max(0, self.earlier.rows - self.rows) if self.earlier else 0

    def open_at(self, first: Batch) -> None:
        """`first` has the first rows, in the data's order."""
        self._head_rows = min(HEAD_ROWS, len(first))
        self._head_sum = _checksum(first[:HEAD_ROWS], self._target)
        if (model := self._resumed) is None:
            return
        if not (saved := model.notes.get("stopped_at") or model.notes.get("finished_at")):
            return
        earlier = Position(**saved)
        start = self._source.fingerprint(earlier.fingerprint_bytes)
        head = _checksum(first[: earlier.head_rows], self._target)
        if start is not None and (start, head) == (earlier.fingerprint, earlier.head_sum):
            self.earlier = earlier
            own_rows = earlier.rows if earlier.rows_given is None else earlier.rows_given
            self.has_other_rows = earlier.has_other_rows or model.rows_given > own_rows

    def count(self, batch: Batch) -> None:
        passing = self.rows_to_pass > 0
        self.rows += len(batch)
        self._checksum = (self._checksum + _checksum(batch, self._target)) % 2**64
        if passing and not self.rows_to_pass:
            self.check_passed()

    def check_passed(self) -> None:
        if self.earlier and (
            self.rows_to_pass or self.earlier.checksum not in (None, self._checksum)
        ):
            raise ValueError(
                f"it starts like the data of which the model learned {self.earlier.rows:,} "
                "rows, but those rows are not all the same now. Fit afresh, or give only new rows"
            )

    def position(self, model: Model, *, shuffled: bool, seed: int, ordered: bool) -> Position:
        """What a later run needs to take up the same data where this one is."""
        if self.earlier and self.rows_to_pass:
            return self.earlier
        size = min(FINGERPRINT_BYTES, self._source.size or 0)
        sums = self._head_rows, self._head_sum, self._checksum
        return Position(
            self.fingerprint,
            self.rows,
            shuffled,
            seed,
            ordered,
            size,
            *sums,
            self.has_other_rows,
            model.rows_given,
        )
