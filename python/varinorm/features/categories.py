"""The categories of a text column to features. Each gets its feature by its hash, and a frequent
one also keeps its name."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from varinorm import _core
from varinorm.features.arrays import Coded, Integers, Texts
from varinorm.features.cells import Absent, folded
from varinorm.features.columns import FEW_CATEGORIES, ColumnEncoding, category_of
from varinorm.features.tokens import Keys, Vocabulary, source_of

MOST_NAMED = 1_000  # categories of one column
RECURRING = 3  # in a batch, to be named in a column that has more than a few


def category_keys(column: ColumnEncoding, names: Sequence[str]) -> Keys:
    return _core.hash_texts(list(map(folded, names)), source_of(column.name))


class Categories(NamedTuple):
    column: ColumnEncoding
    vocabulary: Vocabulary
    empty_words: Collection[str]

    def observe(self, cells: Coded, width: int) -> int:
        """New categories take the features from `width` on. Returns the new width."""
        column, vocabulary = self.column, self.vocabulary
        are_codes, keys = self._code_keys(cells)
        if len(keys):
            width = vocabulary.add(keys, width)
            named = np.zeros(width, bool)
            named[list(column.categories.values())] = True
            column.rare_cells += int(np.count_nonzero(~named[vocabulary.find(keys)]))
            cells = cells[np.flatnonzero(~are_codes)]

        counts = self._count_unnamed(cells)
        least = 1 if len(column.categories) + len(counts) <= FEW_CATEGORIES else RECURRING
        new = sorted(counts, key=lambda name: (-counts[name], name))
        width = vocabulary.add(keys := category_keys(column, new), width)
        room = max(0, MOST_NAMED - len(column.categories))
        for name, feature in zip(new[:room], vocabulary.find(keys).tolist(), strict=False):
            if counts[name] >= least:
                column.add_category(name, feature)
                del counts[name]
        column.rare_cells += counts.total()
        return width

    def read(self, cells: Coded) -> tuple[Integers, int]:
        """The feature of each row or -1, and how many rows have an unknown category."""
        are_codes, keys = self._code_keys(cells)
        if not len(keys):
            return self._read_cells(cells)
        features = np.empty(len(cells), np.int32)
        features[are_codes] = found = self.vocabulary.find(keys)
        features[~are_codes], unknown = self._read_cells(cells[np.flatnonzero(~are_codes)])
        return features, unknown + int(np.count_nonzero(found < 0))

    def _code_keys(self, cells: Coded) -> tuple[NDArray[np.bool_], Keys]:
        """Which rows hold a code, such as u123, and their keys. Ids then need no reading."""
        has_ids = self.column.exact and self.column.rare_cells > 0
        if not (has_ids and isinstance(cells, Texts)) or self.empty_words:
            return np.zeros(len(cells), bool), np.empty(0, np.uint64)
        are_codes = _core.are_codes(cells.texts)[cells.places]
        keys = _core.hash_texts(cells.texts, source_of(self.column.name))
        return are_codes, keys[cells.places[are_codes]]

    def _count_unnamed(self, cells: Coded) -> Counter[str]:
        """By their first spelling."""
        counts: Counter[str] = Counter()
        spellings: dict[str, str] = {}
        for cell, count in zip(cells.cells, cells.counts(), strict=True):
            if not count or isinstance(cell, Absent):
                continue
            name = category_of(cell, self.empty_words)
            self.column.empty_cells += 0 if name else count
            if self.column.category_feature(cell, name) < 0:
                counts[spellings.setdefault(folded(name), name)] += count
        return counts

    def _read_cells(self, cells: Coded) -> tuple[Integers, int]:
        column = self.column
        names = [category_of(cell, self.empty_words) for cell in cells.cells]
        features = np.array(
            list(map(column.category_feature, cells.cells, names, strict=True)), np.int32
        )
        rare = np.flatnonzero(features < 0)
        features[rare] = self.vocabulary.find(category_keys(column, [names[i] for i in rare]))
        absent = np.array([isinstance(cell, Absent) for cell in cells.cells], bool)
        unknown = (features < 0) & ~absent
        if not column.rare_cells:  # a row with no category at all was never learned
            features[unknown] = next(iter(column.categories.values()))
        return np.where(absent, -1, features)[cells.codes], int(unknown[cells.codes].sum())
