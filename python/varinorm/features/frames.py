"""A data frame or array of raw columns, read as the command line reads a file."""

from __future__ import annotations

from datetime import date, datetime, time
from numbers import Number
from typing import Any

import numpy as np

from varinorm.features.arrays import Coded, Column
from varinorm.features.cells import Cell, days_since_1970, read_cell


def frame_names(frame: Any) -> list[Any] | None:
    """The column labels of a pandas, Polars or Arrow table; None for anything else."""
    names = getattr(frame, "column_names" if hasattr(frame, "num_rows") else "columns", None)
    return None if names is None else list(names)


def read_column(values: Any) -> Column:
    array = np.asarray(values)
    if array.dtype.kind == "b":
        return Coded(array.astype(np.int8), [False, True])
    if array.dtype.kind in "iuf":
        return array.astype(np.float64)
    if array.dtype.kind == "M":
        array = array - np.datetime64("1970-01-01")
    if array.dtype.kind == "m":
        return np.asarray(array / np.timedelta64(1, "D"), np.float64)
    places: dict[object, int] = {}
    codes = [places.setdefault(value, len(places)) for value in array.tolist()]
    return Coded(np.array(codes, int), [as_cell(value) for value in places])


def as_cell(value: Any) -> Cell:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, bytes):
        value = value.decode()
    if isinstance(value, Number):
        return None if value != value else float(value)  # type: ignore[arg-type]
    if isinstance(value, date):
        if value != value:  # pandas' NaT
            return None
        return days_since_1970(
            value if isinstance(value, datetime) else datetime.combine(value, time())
        )
    return read_cell(str(value))
