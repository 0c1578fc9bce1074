"""Columns whose numbers are not measurements, judged by the first rows in the file's order."""

from collections.abc import Collection

import numpy as np

from varinorm.features.arrays import Coded, Floats
from varinorm.features.names import list_names
from varinorm.features.table import TableEncoding
from varinorm.readers.batches import Batch

FEWEST_ROWS = 20
SAMPLE_ROWS = 5_000


def review_numbers(encoding: TableEncoding, first: Batch, kept: Collection[str]) -> list[str]:
    """Leaves out row numbers, and returns notes for the user."""
    notes, ids = [], []
    for column in encoding.columns:
        cells = first.columns[column.name]
        if (
            isinstance(cells, Coded)
            or column.as_text
            or column.name in kept
            or len(cells) < FEWEST_ROWS
        ):
            continue
        if len(encoding.columns) > 1 and _counts_rows(cells, first):
            column.kind = "identifier"
            notes.append(
                f"column {column.name!r} numbers the rows, and was left out; --keep keeps it"
            )
        elif _looks_like_ids(cells[:SAMPLE_ROWS]):
            ids.append(column.name)
    if ids:
        notes.append(
            f"{list_names(ids)} were read as numbers; if they are ids, name them in --text"
        )
    return notes


def _counts_rows(cells: Floats, rows: Batch) -> bool:
    steps = np.diff(cells)  # more than 1 past rows without a target
    return cells[0] in (0, 1) and bool(((steps == 1) | (steps == np.diff(rows.lines))).all())


def _looks_like_ids(cells: Floats) -> bool:
    """Large whole numbers that recur, although they could take far more values."""
    if not (cells[0] >= 1_000 and (cells % 1 == 0).all()):
        return False
    values = np.unique(cells).astype(np.int64)
    if values[0] < 0 or np.mean(values % 10 == 0) > 0.5:  # amounts, then
        return False
    if not 2 < len(values) < 0.7 * len(cells):
        return False
    return bool(np.ptp(values) / np.gcd.reduce(np.diff(values)) > 20 * len(values))
