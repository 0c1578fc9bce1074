"""Which input needs the table encoding, and how a model of plain columns takes it up."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from varinorm.features.columns import ColumnEncoding
from varinorm.features.encoding import ArrayEncoding
from varinorm.features.frames import frame_names, is_dicts
from varinorm.features.table import TableEncoding, check_named, checked_crosses

_NUMERIC = re.compile(r"u?int\d|float|double|halffloat|bool|sparse", re.IGNORECASE)
_CATEGORICAL = re.compile("categor|dictionary|enum", re.IGNORECASE)


def _types(frame: Any) -> list[Any]:
    return list(frame.dtypes if hasattr(type(frame), "dtypes") else frame.schema.types)


def has_other_than_numbers(X: Any) -> bool:
    if frame_names(X) is None:
        return is_dicts(X)
    return not all(_NUMERIC.match(str(kind)) for kind in set(_types(X)))


def has_empty_cells(X: Any, rows: Any) -> bool:
    """`rows` are X as an array. NaN in a plain array stays an error."""
    if frame_names(X) is None or not isinstance(rows, np.ndarray) or rows.dtype.kind != "f":
        return False
    with np.errstate(all="ignore"):
        return bool(np.isnan(rows.sum()))


def new_table(X: Any, text: Any, crosses: Any) -> TableEncoding:
    labels = frame_names(X)
    if is_dicts(X):
        names = None
    else:
        names = [str(name) for name in labels or range(np.shape(X)[-1])]
        if len(set(names)) < len(names):
            raise ValueError("X has two columns of one name")
    if isinstance(text, str):
        raise ValueError(f"text must be a list of columns, such as [{text!r}]")
    text = [str(name) for name in ([] if text is None else text)]
    check_named("text", text, names)
    pairs = checked_crosses(crosses, names)
    as_text = {*text, *(name for pair in pairs if pairs != "all" for name in pair)}
    if labels and names:
        as_text |= {
            n for n, kind in zip(names, _types(X), strict=True) if _CATEGORICAL.match(str(kind))
        }
    columns = [ColumnEncoding(name, as_text=name in as_text) for name in names or ()]
    named = names is None or (labels is not None and all(isinstance(n, str) for n in labels))
    return TableEncoding(names or [], named, "", columns, crosses=pairs, text=text)


def as_table(encoding: ArrayEncoding) -> TableEncoding:
    """The same features, for a frame with empty cells or for dicts."""
    assert encoding.names is not None
    names = [str(name) for name in encoding.names]
    fills: Sequence[float | None] = encoding.fills or [None for _ in names]
    columns = [
        ColumnEncoding(name, "number", place, fill, exact=True)
        for place, (name, fill) in enumerate(zip(names, fills, strict=True))
    ]
    return TableEncoding(names, names == encoding.names, "", columns, features=len(names))
