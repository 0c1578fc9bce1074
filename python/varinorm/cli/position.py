"""Which rows of its data a saved model has learned, so that a later run neither repeats nor skips
any. A file is known by its first bytes and targets, so it may have grown, or been mended."""

from __future__ import annotations

import zlib
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from varinorm.features.arrays import Coded
from varinorm.features.cells import show
from varinorm.readers.batches import Batch
from varinorm.readers.source import FINGERPRINT_BYTES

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

    def describe(self) -> dict[str, Any]:
        return asdict(self)


def checksum(batch: Batch, target: str) -> int:
    """Of the rows' lines and targets, in any order."""
    cells = batch.columns[target]
    if isinstance(cells, Coded):
        numbers = [c if isinstance(c, float) else zlib.crc32(show(c).encode()) for c in cells.cells]
        cells = np.array(numbers, np.float64)[cells.codes]
    bits = np.ascontiguousarray(cells + 0.0).view(np.uint64)
    mixed = (bits ^ bits >> 32) * (2 * batch.lines.astype(np.uint64) + 1)
    return int(mixed.sum())
