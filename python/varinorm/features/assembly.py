"""The features of each column, put together as rows."""

import numpy as np

from varinorm.features.arrays import Floats, Integers, SparseRows

# The feature that a column sets in each row and its value, or any number of them. -1 is none.
Entries = tuple[int | Integers, Floats] | SparseRows


def assemble(parts: list[Entries], rows: int, width: int) -> Floats | SparseRows:
    single = [part for part in parts if not isinstance(part, SparseRows)]
    if len(single) == len(parts) and width <= 4 * len(parts) + 32:
        matrix = np.zeros((width + 1, rows))  # the extra feature takes the entries for -1
        for feature, values in single:
            matrix[feature if isinstance(feature, int) else (feature, np.arange(rows))] = values
        return matrix[:width].T
    ragged = [part for part in parts if isinstance(part, SparseRows)]
    lengths = sum((np.diff(part.indptr) for part in ragged), np.full(rows, len(single)))
    starts = np.concatenate([[0], np.cumsum(lengths)])
    indices, data = np.empty(starts[-1], np.int32), np.empty(starts[-1])
    free = starts[:-1].copy()
    for feature, values in single:
        indices[free], data[free] = feature, values
        free += 1
    for part in ragged:
        counts = np.diff(part.indptr)
        places = np.repeat(free - part.indptr[:-1], counts) + np.arange(len(part.indices))
        indices[places], data[places] = part.indices, part.data
        free += counts
    return SparseRows(starts, indices, data, width).only(indices >= 0)
