"""Large arrays of integers go to the core a block at a time, since it would convert them whole."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK_CELLS = 1 << 19


def is_large_and_integral(rows: Any) -> bool:
    return isinstance(rows, np.ndarray) and rows.size > _BLOCK_CELLS and rows.dtype.kind in "biu"


def blocks(rows: NDArray[Any]) -> list[slice]:
    step = max(256, _BLOCK_CELLS // rows.shape[1])
    return [slice(start, start + step) for start in range(0, len(rows), step)]


def in_blocks(rows: Any, targets: Any, weights: Any) -> Iterator[tuple[Any, Any, Any]]:
    """For one pass of a batch fit."""
    if not is_large_and_integral(rows):
        yield rows, targets, weights
        return
    exact = np.promote_types(rows.dtype, np.float32)
    for block in blocks(rows):
        yield rows[block].astype(exact), targets[block], None if weights is None else weights[block]
