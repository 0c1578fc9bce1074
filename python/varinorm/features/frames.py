"""A data frame or array of raw columns, read as the command line reads a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from numbers import Number
from typing import Any

import numpy as np

from varinorm.features.arrays import Coded, Column, SparseRows
from varinorm.features.cells import ABSENT, Cell, days_since_1970, read_cell, spelled

EXACT_INTEGERS = 10**15  # a longer integer is a code, whose digits a float may lose
_DAY = np.timedelta64(1, "D")


@dataclass
class Table:
    columns: dict[str, Column]
    count: int
    sparse: SparseRows | None = None

    def __len__(self) -> int:
        return self.count


def frame_names(frame: Any) -> list[Any] | None:
    """The column labels of a pandas, Polars or Arrow table; None for anything else."""
    kind = type(frame)
    if hasattr(kind, "column_names"):
        return list(frame.column_names)
    return list(frame.columns) if hasattr(kind, "columns") else None


def is_dicts(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


def dict_columns(rows: Sequence[Mapping[Any, Any]]) -> dict[str, Column]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {str(n): _read_objects([row.get(n, ABSENT) for row in rows], str(n)) for n in names}


def read_column(values: Any, name: str = "") -> Column:
    if hasattr(values, "type") and hasattr(values, "null_count"):
        from varinorm.features.arrow import read_arrow

        return read_arrow(values, name)
    array = np.asarray(values)
    if array.dtype.kind == "b":
        return Coded(array.astype(np.int8), [False, True])
    if (
        array.dtype.kind in "iu"
        and array.size
        and max(-int(array.min()), array.max()) >= EXACT_INTEGERS
    ):
        return _read_objects(array.tolist(), name)
    if array.dtype.kind in "iuf":
        return array.astype(np.float64)
    if array.dtype.kind == "M":
        days = array.astype("M8[D]")  # apart, since a far date overflows nanoseconds
        return np.asarray((days - np.datetime64("1970-01-01")) / _DAY + (array - days) / _DAY)
    if array.dtype.kind == "m":
        return np.asarray(array / _DAY, np.float64)
    return _read_objects(array.tolist(), name)


def _read_objects(values: list[Any], name: str) -> Column:
    kinds = set(map(type, values))
    if kinds <= {float}:
        return np.array(values, np.float64)
    places: dict[Any, int] = {}
    try:
        if kinds <= {str, type(None)}:
            codes = [places.setdefault(value, len(places)) for value in values]
            return Coded(np.array(codes, int), list(map(as_cell, places)))
        # 0, False and a key that is absent are equal, and NaN is not even equal to itself.
        typed = ((type(v), None if isinstance(v, float) and v != v else v) for v in values)
        codes = [places.setdefault(value, len(places)) for value in typed]
    except TypeError as error:
        raise ValueError(f"column {name!r} holds lists or other collections: {error}") from None
    return Coded(np.array(codes, int), [as_cell(value) for _, value in places])


def as_cell(value: Any) -> Cell:
    if value is None or value is ABSENT or isinstance(value, bool):
        return value
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, int) and abs(value) >= EXACT_INTEGERS:
        return spelled(value, str(value))
    if isinstance(value, Number):
        return None if value != value else float(value)  # type: ignore[arg-type]
    if isinstance(value, date):
        if value != value:  # pandas' NaT
            return None
        return days_since_1970(
            value if isinstance(value, datetime) else datetime.combine(value, time())
        )
    return read_cell(str(value))
