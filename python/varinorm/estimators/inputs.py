"""Turns what users pass as X into rows that the core reads, without a copy where possible."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from varinorm.estimators.tables import as_table, has_empty_cells, has_other_than_numbers, new_table
from varinorm.features.encoding import ArrayEncoding, Encoding
from varinorm.features.frames import frame_names
from varinorm.features.indexed import IndexEncoding
from varinorm.features.names import list_names
from varinorm.features.table import TableEncoding
from varinorm.model.model import Model

FILL_ROWS = 101  # whose medians stand in for a frame's later empty cells

# The core checks for NaN and infinity, and names the row and column.
_ARRAY_RULES: dict[str, Any] = {"accept_sparse": "csr", "ensure_all_finite": False}


def column_labels(X: Any) -> list[Any] | None:
    names = frame_names(X)
    return names and [name if type(name) is int else str(name) for name in names]


def first_input(estimator: Any, X: Any) -> tuple[Any, Encoding]:
    """The rows that start a model, and its encoding."""
    if (rows := plain_rows(estimator, X)) is not None:
        names = column_labels(X)
        is_frame = names and isinstance(rows, np.ndarray)
        fills = (
            np.sort(first := rows[:FILL_ROWS], 0)[len(first) // 2].astype(float).tolist()
            if is_frame
            else None
        )
        return rows, ArrayEncoding(names, fills)
    encoding = new_table(X, estimator.text, estimator.crosses)
    table = encoding.table_of(X, learning=True)
    encoding.observe(table)
    if not encoding.features:
        raise ValueError("X has no rows, or every column is empty or an identifier (see text=)")
    return encoding.read(table), encoding


def plain_rows(estimator: Any, X: Any) -> Any:
    """X as rows, or None if it needs the table encoding."""
    asked = estimator.text is not None or estimator.crosses is not None
    if asked and hasattr(X, "nnz"):
        raise ValueError("text and crosses name the columns of a table, not of a sparse matrix")
    if not asked and type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f":
        return X
    if asked or has_other_than_numbers(X):
        return None
    rows = _numeric(check_array(X, estimator=estimator, input_name="X", **_ARRAY_RULES))
    return None if has_empty_cells(X, rows) else rows


def later_rows(estimator: Any, model: Model, X: Any, *, learning: bool = False) -> Any:
    """Rows for a model that exists. In `learning` it grows by what is new in them."""
    encoding = model.encoding
    if isinstance(encoding, TableEncoding):
        return _encoded(model, encoding, X, learning)
    if isinstance(encoding, IndexEncoding) and encoding.direct and hasattr(X, "tocsr"):
        return _encoded(model, encoding, X, learning)
    known = encoding.input_names()
    if known and isinstance(encoding, ArrayEncoding) and has_other_than_numbers(X):
        return _encoded(model, as_table(encoding), X, learning)
    if (rows := _plainly_valid(X, known, model.core.features)) is None:
        names = column_labels(X)
        if names and known and names != known and set(names) == set(known):
            raise ValueError(
                "The feature names should match those that were passed during fit.\n"
                "Feature names must be in the same order as they were in fit.\n"
                f"They were {list_names(known)}."
            )
        rows = _numeric(validate_data(estimator, X, reset=False, **_ARRAY_RULES))
    if known and isinstance(encoding, ArrayEncoding) and has_empty_cells(X, rows):
        return _encoded(model, as_table(encoding), X, learning)
    places = encoding.feature_order()
    return rows if places is None else rows[:, places]


def _encoded(model: Model, encoding: TableEncoding | IndexEncoding, X: Any, learning: bool) -> Any:
    with model.lock:
        table = encoding.table_of(X, learning=learning)
        if learning:
            model.observe(table, encoding)
        return encoding.read(table)


def checked_weights(weights: Any, count: int) -> NDArray[Any]:
    array = np.full(count, weights) if np.isscalar(weights) else np.asarray(weights)
    if array.shape != (count,):
        raise ValueError(f"sample_weight must have shape {(count,)}, not {array.shape}")
    return array


def _plainly_valid(X: Any, names: list[Any] | None, width: int) -> Any:
    """X as rows if a glance shows it valid: scikit-learn's checks cost more than learning one."""
    if names is not None:
        if frame_names(X) != names:
            return None
        X = np.asarray(X)
    elif type(X) is list:
        X = np.asarray(X)
    if type(X) is not np.ndarray and getattr(X, "format", None) != "csr":
        return None
    shape = X.shape
    fits = len(shape) == 2 and shape[0] and shape[1] == width
    return X if fits and X.dtype.kind in "fiub" else None


def _numeric(rows: Any) -> Any:
    return rows.astype(np.float64) if rows.dtype.kind == "O" else rows
