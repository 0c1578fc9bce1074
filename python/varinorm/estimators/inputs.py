"""Turns what users pass as X into rows that the core reads, without a copy where possible."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from varinorm.features.frames import frame_names
from varinorm.features.table import list_names
from varinorm.model.model import Model

# The core checks for NaN and infinity, and names the row and column.
_ARRAY_RULES: dict[str, Any] = {"accept_sparse": "csr", "ensure_all_finite": False}


def column_labels(X: Any) -> list[Any] | None:
    names = frame_names(X)
    return names and [name if type(name) is int else str(name) for name in names]


def first_rows(estimator: Any, X: Any) -> Any:
    """The rows that start a model."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f":
        return X
    try:
        return _numeric(check_array(X, estimator=estimator, input_name="X", **_ARRAY_RULES))
    except (TypeError, ValueError) as error:
        names = [name for name in frame_names(X) or () if np.asarray(X[name]).dtype.kind in "OUMm"]
        if not names:
            raise
        raise ValueError(
            f"the columns {list_names(names)} are not numbers. Encode them in a pipeline, "
            "or use `varinorm fit`, which reads text and dates"
        ) from error


def later_rows(estimator: Any, model: Model, X: Any) -> Any:
    """Rows for a model that exists, with their columns checked against its own."""
    if (rows := model.encoding.read_raw(X)) is not None:
        return rows
    known = model.encoding.input_names()
    if (rows := _plainly_valid(X, known, model.core.features)) is None:
        names = column_labels(X)
        if names and known and names != known and set(names) == set(known):
            raise ValueError(
                "The feature names should match those that were passed during fit.\n"
                "Feature names must be in the same order as they were in fit.\n"
                f"They were {list_names(known)}."
            )
        rows = _numeric(validate_data(estimator, X, reset=False, **_ARRAY_RULES))
    places = model.encoding.feature_order()
    return rows if places is None else rows[:, places]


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
