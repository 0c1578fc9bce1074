"""Ids, words and their crosses as hashed keys, and the features that those have."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varinorm import _core
from varinorm.features.arrays import SparseRows

ROOM = 1 << 20  # keys with a feature of their own; later ones share a quarter as many buckets
TOKEN_BITS = 44

Keys = NDArray[np.uint64]


def source_of(*columns: str) -> int:
    return _core.xxh64("\0".join(columns))


def words_of(texts: list[str], column: str, *, pairs: bool = True) -> SparseRows:
    """A row of keys for each text, of Euclidean length 1."""
    starts, keys = _core.hash_words([text.casefold() for text in texts], source_of(column), pairs)
    lengths = np.diff(starts)
    return SparseRows(starts, keys, np.repeat(np.maximum(lengths, 1) ** -0.5, lengths))


def crossed(first: SparseRows, second: SparseRows, source: int) -> SparseRows:
    """A key for each pair of one from each, row by row."""
    widths = np.diff(second.indptr)
    lengths = np.diff(first.indptr) * widths
    starts = np.concatenate([[0], np.cumsum(lengths)])
    left: Any = slice(None)
    right: Any = slice(None)
    if not (lengths == 1).all():
        rows = np.repeat(np.arange(len(lengths)), lengths)
        left, right = np.divmod(np.arange(starts[-1]) - starts[rows], widths[rows])
        left, right = left + first.indptr[rows], right + second.indptr[rows]
    keys = _core.join_keys(first.indices[left], second.indices[right], source)
    return SparseRows(starts, keys, first.data[left] * second.data[right])


class Vocabulary(_core.Vocabulary):
    """As arrays, it is `keys` and `key_features`."""

    def __init__(
        self, arrays: Mapping[str, NDArray[Any]] | None = None, room: int | None = None
    ) -> None:
        arrays, self._room = arrays or {}, room or ROOM
        super().__init__(self._room, arrays.get("keys", ()), arrays.get("key_features", ()))

    def arrays(self) -> dict[str, NDArray[Any]]:
        keys = self.keys()
        return {"keys": keys, "key_features": self.find(keys)} if len(keys) else {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.arrays(), self._room)
