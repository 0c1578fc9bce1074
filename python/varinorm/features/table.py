"""Named columns to features. The encoding grows with the stream, and is saved with the model.

A column of numbers is one feature. Its empty cells take the median of its first batch and set one
more feature, so that the model learns what being empty means. A frequent category is a feature
with its name. Other categories, words and crosses are features by their hashes. New features come
last, and count as zero in the rows before.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeGuard

import numpy as np
from numpy.typing import NDArray

from varinorm import _core
from varinorm.features.arrays import (
    Coded,
    Column,
    Floats,
    Integers,
    RowError,
    SparseRows,
    Texts,
    as_coded,
)
from varinorm.features.assembly import Entries, assemble
from varinorm.features.categories import Categories, category_keys
from varinorm.features.cells import read_cell
from varinorm.features.columns import ColumnEncoding, category_of
from varinorm.features.encoding import Encoding, RawRows
from varinorm.features.frames import Table, dict_columns, frame_names, is_dicts, read_column
from varinorm.features.names import find_names, list_names
from varinorm.features.tokens import TOKEN_BITS, Vocabulary, crossed, source_of, words_of


@dataclass
class TableEncoding(Encoding):
    header: list[str]  # every column of the first file; their numbers, if it named none
    named: bool
    target: str
    columns: list[ColumnEncoding]
    empty_words: list[str] = field(default_factory=list)
    features: int = 0
    crosses: list[list[str]] | str = field(default_factory=list)  # pairs, or "all"
    weight: str | None = None  # the column that weighs the rows
    decimal: str | None = None  # the first file's mark, once it has shown one
    date_order: str | None = None
    text: list[str] = field(default_factory=list)  # by request, for keys of dicts still to come
    more_targets: list[str] = field(default_factory=list)
    kind: ClassVar[str] = "table"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.vocabulary = Vocabulary()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_observed"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The pickles of 0.1.0 lack these."""
        vars(self).update(
            {"crosses": [], "text": [], "more_targets": [], "vocabulary": Vocabulary()} | state
        )

    @classmethod
    def from_description(
        cls, fields: dict[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> TableEncoding:
        encoding = cls(**{**fields, "columns": [ColumnEncoding(**c) for c in fields["columns"]]})
        encoding.vocabulary = Vocabulary(arrays)
        return encoding

    def arrays(self) -> dict[str, NDArray[Any]]:
        return self.vocabulary.arrays()

    def input_names(self) -> list[Any] | None:
        return [column.name for column in self.columns] if self.named else None

    def table_columns(self) -> Sequence[ColumnEncoding]:
        return self.columns

    def target_name(self) -> str | None:
        return self.target or None

    def feature_names(self, width: int) -> list[str]:
        sources = [(column.name,) for column in self.columns] + [tuple(p) for p in self._pairs()]
        titles = {source_of(*names) >> TOKEN_BITS: " * ".join(names) for names in sources}
        keys = self.vocabulary.keys()
        names = {
            feature: f"{titles.get(key >> TOKEN_BITS, '')} #{key % (1 << TOKEN_BITS):011x}".lstrip()
            for key, feature in zip(keys.tolist(), self.vocabulary.find(keys).tolist(), strict=True)
        }
        for column in self.columns:
            names[column.feature] = column.name
            names[column.empty_feature] = f"{column.name} is empty"
            for category, feature in column.categories.items():
                names[feature] = (
                    f"{column.name}={category}" if category else f"{column.name} is empty"
                )
        return [names[feature] for feature in range(width)]

    def feature_groups(self, width: int) -> tuple[Integers, list[list[int]]]:
        """Each feature's group, and each group's columns. The first groups are the columns."""
        places = {column.name: place for place, column in enumerate(self.columns)}
        sources = [[name] for name in places] + [list(pair) for pair in self._pairs()]
        hashed = [column.name for column in self.columns if column.kind != "number"]
        groups = np.full(width, len(sources))  # buckets, which any hashed column may reach
        known = {source_of(*names) >> TOKEN_BITS: group for group, names in enumerate(sources)}
        keys = self.vocabulary.keys()
        found, back = np.unique(keys >> np.uint64(TOKEN_BITS), return_inverse=True)
        owners = np.array([known.get(source, len(sources)) for source in found.tolist()], np.intp)
        groups[self.vocabulary.find(keys)] = owners[back]
        for place, column in enumerate(self.columns):
            own = [column.feature, column.empty_feature, *column.categories.values()]
            groups[[feature for feature in own if feature >= 0]] = place
        sources.append(hashed or list(places))
        return groups, [[places[name] for name in names if name in places] for names in sources]

    def shared_facts(self, width: int) -> dict[str, Any]:
        return {"crosses": self.crosses}

    def absorb(self, other: Encoding, width: int, other_width: int) -> tuple[int, Integers]:
        from varinorm.features.table_merging import absorb_table

        assert isinstance(other, TableEncoding)
        places = absorb_table(self, other)
        return self.features, places

    def locate(self, names: Sequence[str], named: bool) -> dict[str, int]:
        """Where other data holds the columns of the header: by name, or by place if unnamed."""
        if named and self.named:
            places = find_names(self.header, names)
            if missing := [c.name for c in self.columns if c.used and c.name not in places]:
                raise ValueError(
                    f"the model needs the columns {list_names(missing)}, which are missing; "
                    f"the data has {list_names(names)}"
                )
            return places
        untargeted = [name for name in self.header if name not in (self.target, *self.more_targets)]
        for layout in (self.header, untargeted, [column.name for column in self.columns]):
            if len(layout) == len(names):
                return {name: place for place, name in enumerate(layout)}
        raise ValueError(
            f"columns without names are matched by place, so there must be {len(untargeted)} "
            f"of them, or {len(self.header)} with the target, not {len(names)}"
        )

    def table_of(self, X: Any, *, learning: bool = False) -> Table:
        """The model's columns of a frame, an array or dicts. In `learning`, new keys add some."""
        if is_dicts(X):
            found = dict_columns(X)
            known = set(self.header)
            crossed_names = {
                name for pair in self.crosses if self.crosses != "all" for name in pair
            }
            for name in sorted(found.keys() - known) if learning else ():
                self.header.append(name)
                self.columns.append(
                    ColumnEncoding(name, as_text=name in self.text or name in crossed_names)
                )
            return Table(found, len(X))
        if (names := frame_names(X)) is not None:
            named = all(isinstance(name, str) for name in names)
            places = self.locate([str(name) for name in names], named)
            cells = {name: X[names[place]] for name, place in places.items()}
        else:
            X = X if isinstance(X, np.ndarray) else np.array(X, object)
            if X.ndim != 2:
                raise ValueError(
                    f"X must be a data frame, dicts or a 2-D array, but its shape is {X.shape}"
                )
            places = self.locate([""] * X.shape[1], named=False)
            cells = {name: X[:, place] for name, place in places.items()}
        wanted = [c for c in self.columns if c.used or (learning and c.kind == "empty")]
        return Table(
            {c.name: read_column(cells[c.name], c.name) for c in wanted if c.name in cells}, len(X)
        )

    def observe(self, rows: RawRows) -> None:
        for column in self.columns:
            if column.kind == "identifier" or column.name not in rows.columns:
                continue
            cells = rows.columns[column.name]
            if column.kind == "empty":
                column.settle(cells, self.empty_words, self.date_order)
            if column.kind == "text":
                self.features = self._categories(column).observe(as_coded(cells), self.features)
            elif column.kind == "number" and not (
                column.fill is not None and self._is_plain(cells)
            ):
                self._observe_numbers(column, column.numbers(cells, self.empty_words))
        self._observed = rows, (hashed := list(self._hashed(rows)))  # for the `read` that follows
        for keys in hashed:
            self.features = self.vocabulary.add(keys.indices, self.features)

    def read(self, rows: RawRows) -> Floats | SparseRows:
        """A column that the rows lack, as dicts may, is zero."""
        parts: list[Entries] = []
        for column in self.columns:
            if not column.used or (cells := rows.columns.get(column.name)) is None:
                continue
            if column.kind == "text":
                features, unknown = self._categories(column).read(as_coded(cells))
                if unknown:
                    self.surprises[f"unknown categories in {column.name!r}"] += unknown
                parts.append((features, np.ones(len(rows))))
            elif column.kind == "number":
                parts += self._numbers(column, cells)
        observed, hashed = vars(self).pop("_observed", (None, ()))
        for keys in hashed if observed is rows else self._hashed(rows):
            parts.append(SparseRows(keys.indptr, self.vocabulary.find(keys.indices), keys.data))
        return assemble(parts, len(rows), self.features)

    def new_feature(self) -> int:
        self.features += 1
        return self.features - 1

    def _is_plain(self, cells: Column) -> TypeGuard[Floats]:
        return not (isinstance(cells, Coded) or self.empty_words) and bool(np.isfinite(cells).all())

    def _observe_numbers(self, column: ColumnEncoding, numbers: Floats) -> None:
        empty = np.isnan(numbers)
        if column.feature < 0:
            column.feature = self.new_feature()
        if column.fill is None and len(present := numbers[~empty]):
            column.fill = float(np.partition(present, len(present) // 2)[len(present) // 2])
        column.empty_cells += int(np.count_nonzero(empty))
        if column.empty_cells and column.empty_feature < 0:
            column.empty_feature = self.new_feature()

    def _numbers(self, column: ColumnEncoding, cells: Column) -> list[Entries]:
        if column.empty_feature < 0 and self._is_plain(cells):
            return [(column.feature, cells)]
        numbers = column.numbers(cells, self.empty_words)
        empty = np.isnan(numbers)
        if empty.any():
            if column.fill is None:
                raise RowError(int(empty.argmax()), f"column {column.name!r}: it is empty")
            self.surprises[f"empty cells in {column.name!r}"] += int(empty.sum())
            numbers = np.where(empty, column.fill, numbers)
        marks: list[Entries] = [(column.empty_feature, empty.astype(np.float64))]
        return [(column.feature, numbers), *marks[: column.empty_feature >= 0]]

    def _categories(self, column: ColumnEncoding) -> Categories:
        return Categories(column, self.vocabulary, self.empty_words)

    def _pairs(self) -> list[Sequence[str]]:
        if not isinstance(self.crosses, str):
            return list(self.crosses)
        names = sorted(column.name for column in self.columns if column.kind in ("text", "words"))
        return list(itertools.combinations(names, 2))

    def _hashed(self, rows: RawRows) -> Iterator[SparseRows]:
        """The keys of words and of crosses."""
        pairs = self._pairs()
        in_a_cross = {name for pair in pairs for name in pair}
        tokens = {}
        for column in self.columns:
            hashed = column.kind in ("words", "namespaces") or column.name in in_a_cross
            if not (hashed and column.used and column.name in rows.columns):
                continue
            texts, codes = self._texts(as_coded(rows.columns[column.name]))
            if column.kind == "namespaces":
                yield SparseRows(*_core.hash_namespaces(texts, source_of(column.name)))[codes]
            elif column.kind == "words":
                yield words_of(texts, column.name)[codes]
                if column.name in in_a_cross:
                    tokens[column.name] = words_of(texts, column.name, pairs=False)[codes]
            else:
                keys = category_keys(column, texts)[codes]
                tokens[column.name] = SparseRows(np.arange(len(keys) + 1), keys, np.ones(len(keys)))
        for first, second in pairs:
            if first in tokens and second in tokens:
                yield crossed(tokens[first], tokens[second], source_of(first, second))

    def _texts(self, cells: Coded) -> tuple[list[str], Integers]:
        """The distinct texts, and the place of each row's."""
        if not isinstance(cells, Texts) or self.empty_words:
            return [category_of(cell, self.empty_words) for cell in cells.cells], cells.codes
        # A long ASCII text is no mark of an empty cell, and has nothing to normalise.
        return [
            text
            if len(text) > 9 and text.isascii() and text[0] > '"' and text[-1] > " "
            else category_of(read_cell(text), ())
            for text in cells.texts
        ], cells.places


def checked_crosses(crosses: Any, names: Sequence[str] | None) -> list[list[str]] | str:
    """`names` is None where any column may still come."""
    if crosses is None or (isinstance(crosses, str) and crosses == "all"):
        return crosses or []
    if isinstance(crosses, str) or any(isinstance(p, str) or len(p) != 2 for p in crosses):
        raise ValueError(f"crosses must be pairs of columns, or 'all', not {crosses!r}")
    pairs = [[str(name) for name in pair] for pair in crosses]
    check_named("crosses", [name for pair in pairs for name in pair], names)
    return pairs


def check_named(option: str, given: Sequence[str], names: Sequence[str] | None) -> None:
    if names is not None and (unknown := [name for name in given if name not in names]):
        raise ValueError(
            f"{option} names {list_names(unknown)}, but the columns are {list_names(names)}"
        )
