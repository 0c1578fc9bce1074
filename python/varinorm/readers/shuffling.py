"""Notices rows that are sorted by their target, and shuffles a stream in bounded memory."""

import pickle
import tempfile
from array import array
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain

import numpy as np

from varinorm.features.arrays import Coded, Column
from varinorm.model.order import is_sorted
from varinorm.readers.batches import Batch, regroup

PIECES_IN_A_BATCH = 200


def looks_sorted(target: Column) -> bool:
    if isinstance(target, Coded):
        places = {cell: place for place, cell in enumerate(target.cells)}
        wordy = any(isinstance(cell, str) for cell in target.cells)
        values = [places[cell] for cell in target.cells] if wordy else target.cells
        target = np.array(values, np.float64)[target.codes]
    return is_sorted(target)


def shuffled(batches: Iterator[Batch], rows: int, seed: int) -> Iterator[Batch]:
    random = np.random.default_rng(seed)

    def mixed(batches: Iterable[Batch]) -> Iterator[Batch]:
        return (batch[random.permutation(len(batch))] for batch in batches)

    first, second = next(batches, None), next(batches, None)
    if first is None or second is None:
        yield from mixed([first] if first else [])
        return
    # Small pieces of mixed batches go to disk and come back in any order, so that each batch
    # made from them draws on the whole stream.
    piece_rows = max(1, rows // PIECES_IN_A_BATCH)
    with closing(Spill[Batch]()) as spill:
        for batch in mixed(chain([first, second], batches)):
            for start in range(0, len(batch), piece_rows):
                spill.add(batch[start : start + piece_rows])
        yield from mixed(regroup(map(spill.read, random.permutation(len(spill)).tolist()), rows))


class Spill[Item]:
    """Batches in a temporary file. It has no name, so only this process sees it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._starts = array("q")
        self.bytes = 0

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[Item]:
        return map(self.read, range(len(self)))

    def add(self, batch: Item) -> None:
        self._starts.append(self._file.seek(self.bytes))
        pickle.dump(batch, self._file, pickle.HIGHEST_PROTOCOL)
        self.bytes = self._file.tell()

    def read(self, place: int) -> Item:
        self._file.seek(self._starts[place])
        batch: Item = pickle.load(self._file)
        return batch

    def close(self) -> None:
        self._file.close()
