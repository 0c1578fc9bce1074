"""Named columns to features. The encoding grows with the stream, and is saved with the model.

A column of numbers is one feature. Its empty cells take the median of its first batch and set one
more feature, so that the model learns what being empty means. A column of text is one feature a
category. New features come last, and count as zero in the rows before.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeGuard

import numpy as np

from varinorm.features.arrays import (
    Coded,
    Column,
    Floats,
    Integers,
    RowError,
    SparseRows,
    as_coded,
    as_numbers,
    is_word,
)
from varinorm.features.cells import Cell, is_date, is_unread_date, show, tidy
from varinorm.features.encoding import Encoding, RawRows
from varinorm.features.frames import frame_names, read_column

MOST_CATEGORIES = 1_000  # of one column
FEW_CATEGORIES = 32  # a column with more gives a feature only to values that recur in a batch
RECURRING = 3

Kind = Literal["number", "text", "identifier", "empty"]
# The feature that a column sets in each row (-1 for none), and the value that it gets.
_Entries = tuple[int | Integers, Floats]


@dataclass
class ColumnEncoding:
    name: str
    kind: Kind = "empty"  # until a value arrives
    feature: int = -1
    fill: float | None = None  # stands in for empty cells
    empty_feature: int = -1
    categories: dict[str, int] = field(default_factory=dict)
    empty_cells: int = 0
    rare_cells: int = 0  # whose category has no feature
    dates: bool = False
    unread_dates: bool = False

    @property
    def used(self) -> bool:
        return self.feature >= 0 or bool(self.categories)


@dataclass
class TableEncoding(Encoding):
    header: list[str]  # every column of the first file; their numbers, if it named none
    named: bool
    target: str
    columns: list[ColumnEncoding]
    empty_words: list[str] = field(default_factory=list)
    features: int = 0
    kind: ClassVar[str] = "table"

    @classmethod
    def from_description(cls, fields: dict[str, Any]) -> TableEncoding:
        return cls(**{**fields, "columns": [ColumnEncoding(**c) for c in fields["columns"]]})

    def observe(self, rows: RawRows) -> None:
        self.extend(rows.columns)

    def read(self, rows: RawRows) -> Floats | SparseRows:
        return self.encode(rows.columns, len(rows))

    def read_raw(self, X: Any) -> Floats | SparseRows:
        names = frame_names(X)
        if names is not None:
            named = all(isinstance(name, str) for name in names)
            places = self.locate([str(name) for name in names], named)
            cells = {name: X[names[place]] for name, place in places.items()}
        else:
            X = X if isinstance(X, np.ndarray) else np.array(X, object)
            if X.ndim != 2:
                raise ValueError(
                    f"X must be a data frame or a 2-D array, but its shape is {X.shape}"
                )
            places = self.locate([""] * X.shape[1], named=False)
            cells = {name: X[:, place] for name, place in places.items()}
        return self.encode(
            {c.name: read_column(cells[c.name]) for c in self.columns if c.used}, len(X)
        )

    def input_names(self) -> list[Any] | None:
        return [column.name for column in self.columns] if self.named else None

    def table_columns(self) -> Sequence[ColumnEncoding]:
        return self.columns

    def target_name(self) -> str:
        return self.target

    def shared_facts(self, width: int) -> dict[str, Any]:
        fills = {column.name: column.fill for column in self.columns if column.empty_feature >= 0}
        names = self.feature_names(width)
        return {"number of features": width, "features": names, "values for empty cells": fills}

    def feature_names(self, width: int) -> list[str]:
        names = {}
        for column in self.columns:
            names[column.feature] = column.name
            names[column.empty_feature] = f"{column.name} is empty"
            for category, feature in column.categories.items():
                names[feature] = (
                    f"{column.name}={category}" if category else f"{column.name} is empty"
                )
        return [names[feature] for feature in range(width)]

    def locate(self, names: Sequence[str], named: bool) -> dict[str, int]:
        """Where other data holds the columns of the header: by name, or by place if unnamed."""
        if named and self.named:
            found = {name: find_name(name, names) for name in self.header}
            places = {name: place for name, place in found.items() if place is not None}
            if missing := [c.name for c in self.columns if c.used and c.name not in places]:
                raise ValueError(
                    f"the model needs the columns {list_names(missing)}, which are missing; "
                    f"the data has {list_names(names)}"
                )
            return places
        untargeted = [name for name in self.header if name != self.target]
        for layout in (self.header, untargeted, [column.name for column in self.columns]):
            if len(layout) == len(names):
                return {name: place for place, name in enumerate(layout)}
        raise ValueError(
            f"columns without names are matched by place, so there must be {len(untargeted)} "
            f"of them, or {len(self.header)} with the target, not {len(names)}"
        )

    def extend(self, table: Mapping[str, Column]) -> None:
        """Gives features to whatever is new in these rows."""
        for column in self.columns:
            if column.kind == "identifier" or column.name not in table:
                continue
            cells = table[column.name]
            if column.kind == "empty":
                column.kind = kind_of(cells, self.empty_words)
                column.dates = isinstance(cells, Coded) and any(map(is_date, cells.cells[:2]))
                column.unread_dates = isinstance(cells, Coded) and is_unread_date(cells.cells[0])
            if column.fill is not None and _all_finite(cells):
                continue
            if column.kind == "number":
                self._extend_numbers(column, self._numbers(column, cells))
            elif column.kind == "text":
                self._extend_categories(column, as_coded(cells))

    def encode(self, table: Mapping[str, Column], rows: int) -> Floats | SparseRows:
        entries: list[_Entries] = []
        for column in self.columns:
            if not column.used:
                continue
            if column.kind == "text":
                coded = as_coded(table[column.name])
                names = [_category(cell, self.empty_words) for cell in coded.cells]
                features = np.array([column.categories.get(n, -1) for n in names])[coded.codes]
                if unknown := np.count_nonzero(features < 0):
                    self.surprises[f"unknown categories in {column.name!r}"] += int(unknown)
                    if not column.rare_cells:  # a row with no category at all was never learned
                        features[features < 0] = next(iter(column.categories.values()))
                entries.append((features, np.ones(rows)))
                continue
            cells = table[column.name]
            if column.empty_feature < 0 and _all_finite(cells):
                entries.append((column.feature, cells))
                continue
            numbers = self._numbers(column, cells)
            empty = np.isnan(numbers)
            if empty.any():
                if column.fill is None:
                    raise RowError(int(empty.argmax()), f"column {column.name!r}: it is empty")
                self.surprises[f"empty cells in {column.name!r}"] += int(empty.sum())
                numbers = np.where(empty, column.fill, numbers)
            entries.append((column.feature, numbers))
            if column.empty_feature >= 0:
                entries.append((column.empty_feature, empty.astype(np.float64)))
        mostly_zeros = self.features > 4 * len(entries) + 32
        return (_sparse if mostly_zeros else _dense)(entries, rows, self.features)

    def _numbers(self, column: ColumnEncoding, cells: Column) -> Floats:
        advice = (
            ". Correct it, or fit with --empty WORD to count it as an empty cell, "
            "or with --text COLUMN to read the column as categories"
        )
        return as_numbers(cells, column.name, advice, self.empty_words)

    def _extend_numbers(self, column: ColumnEncoding, numbers: Floats) -> None:
        empty = np.isnan(numbers)
        if column.feature < 0:
            column.feature = self._new_feature()
        if column.fill is None and len(present := numbers[~empty]):
            column.fill = float(np.partition(present, len(present) // 2)[len(present) // 2])
        column.empty_cells += int(np.count_nonzero(empty))
        if column.empty_cells and column.empty_feature < 0:
            column.empty_feature = self._new_feature()

    def _extend_categories(self, column: ColumnEncoding, cells: Coded) -> None:
        counts: Counter[str] = Counter()
        for cell, count in zip(cells.cells, cells.counts(), strict=True):
            counts[_category(cell, self.empty_words)] += count
        column.empty_cells += counts[""]
        new = [name for name, count in counts.items() if count and name not in column.categories]
        least = 1 if len(column.categories) + len(new) <= FEW_CATEGORIES else RECURRING
        for name in sorted(new, key=lambda name: (-counts[name], name)):
            if counts[name] >= least and len(column.categories) < MOST_CATEGORIES:
                column.categories[name] = self._new_feature()
            else:
                column.rare_cells += counts[name]

    def _new_feature(self) -> int:
        self.features += 1
        return self.features - 1


def kind_of(cells: Column, empty_words: Collection[str] = ()) -> Kind:
    if not isinstance(cells, Coded):
        return "empty" if np.isnan(cells).all() else "number"
    words: Counter[Cell] = Counter()
    numbers: Counter[Cell] = Counter()
    for cell, count in zip(cells.cells, cells.counts(), strict=True):
        if count and _category(cell, empty_words):
            (words if isinstance(cell, str) else numbers)[cell] += count
    if not words:
        return "number" if numbers else "empty"
    # A few words among numbers are faults to report, not a reason to forget the numbers' sizes.
    slips = words.total() <= max(1, numbers.total() // 20) and numbers.total() > 1
    if slips or len(numbers) > FEW_CATEGORIES * len(words):
        return "number"
    distinct = len(words) + len(numbers)
    unique = distinct > max(FEW_CATEGORIES, 0.9 * (words.total() + numbers.total()))
    return "identifier" if unique else "text"


def _all_finite(cells: Column) -> TypeGuard[Floats]:
    return not isinstance(cells, Coded) and bool(np.isfinite(cells).all())


def _category(cell: Cell, empty_words: Collection[str]) -> str:
    return "" if isinstance(cell, str) and not is_word(cell, empty_words) else show(cell)


def _dense(entries: list[_Entries], rows: int, width: int) -> Floats:
    matrix = np.zeros((width + 1, rows))  # the extra feature takes the entries for -1
    for feature, values in entries:
        matrix[feature if isinstance(feature, int) else (feature, np.arange(rows))] = values
    return matrix[:width].T


def _sparse(entries: list[_Entries], rows: int, width: int) -> SparseRows:
    indices = np.column_stack([np.broadcast_to(feature, rows) for feature, _ in entries])
    data = np.column_stack([values for _, values in entries])
    present = indices >= 0
    indptr = np.concatenate([[0], np.cumsum(present.sum(axis=1))])
    return SparseRows(indptr, indices[present], data[present], width)


def find_name(name: str, names: Sequence[str]) -> int | None:
    """The place of a column; letter case and word separators count only to settle a tie."""
    if name in names:
        return names.index(name)
    places = [place for place, other in enumerate(names) if _plain(other) == _plain(name)]
    return places[0] if len(places) == 1 else None


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "", tidy(name).casefold())


def list_names(names: Sequence[object], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
