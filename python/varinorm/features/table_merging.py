"""One encoding from those of two shards, which may have seen different columns and categories."""

from dataclasses import replace

import numpy as np

from varinorm.features.arrays import Integers
from varinorm.features.columns import ColumnEncoding
from varinorm.features.table import TableEncoding


def absorb_table(own: TableEncoding, other: TableEncoding) -> Integers:
    """Gives `own` whatever it lacks, and returns its feature for each of the other's."""
    places = np.full(other.features + 1, -1)  # the last takes the entries for -1
    keys = other.vocabulary.keys()
    own.features = own.vocabulary.add(keys, own.features)
    places[other.vocabulary.find(keys)] = own.vocabulary.find(keys)
    columns = {column.name: column for column in own.columns}
    for theirs in other.columns:
        if theirs.name not in columns:
            own.header.append(theirs.name)
            own.columns.append(columns.setdefault(theirs.name, ColumnEncoding(theirs.name)))
        if theirs.used:
            _absorb_column(own, columns[theirs.name], theirs, places)
    return places[:-1]


def _absorb_column(
    own: TableEncoding, column: ColumnEncoding, theirs: ColumnEncoding, places: Integers
) -> None:
    if not column.used:
        blank = {"feature": -1, "empty_feature": -1, "categories": {}, "empty_cells": 0}
        vars(column).update(vars(replace(theirs, rare_cells=0, **blank)))  # type: ignore[arg-type]
    if (column.kind, column.date_order) != (theirs.kind, theirs.date_order):
        raise ValueError(
            f"column {column.name!r} is {column.kind} in one and {theirs.kind} in the other"
        )
    if theirs.feature >= 0:
        column.feature = column.feature if column.feature >= 0 else own.new_feature()
        places[theirs.feature] = column.feature
    if theirs.empty_feature >= 0:
        if column.empty_feature < 0:
            column.fill, column.empty_feature = theirs.fill, own.new_feature()
        if column.fill != theirs.fill:
            raise ValueError(
                f"the empty cells of column {column.name!r} have another value in each"
            )
        places[theirs.empty_feature] = column.empty_feature
    for name, feature in theirs.categories.items():
        if name not in column.categories:
            column.add_category(
                name, int(places[feature]) if places[feature] >= 0 else own.new_feature()
            )
        places[feature] = column.categories[name]
    column.empty_cells += theirs.empty_cells
    column.rare_cells += theirs.rare_cells
