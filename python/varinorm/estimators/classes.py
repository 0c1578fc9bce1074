"""The classes that an array of labels holds. A row of weight zero brings its class, if it can, but
is never a reason for an error."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from varinorm.features.names import list_names
from varinorm.model.labels import Labels


def named_labels(classes: NDArray[Any]) -> Labels:
    return Labels(dtype=_unsized(classes.dtype), fixed=True).with_values(_distinct(classes, None))


def labels_of(y: NDArray[Any], weights: Any) -> Labels:
    return _extended(Labels(dtype=_unsized(y.dtype)), y, weights)


def grown_labels(labels: Labels, y: NDArray[Any], weights: Any) -> tuple[Labels, list[int]]:
    """The labels with those of `y`, and its indices among them."""
    if not labels.fixed:
        labels = _extended(labels, y, weights)
    targets = []
    for row, label in enumerate(y.tolist()):
        if label not in labels.index and (weights is None or weights[row] != 0):
            raise ValueError(
                f"row {row}: the label {label!r} is not one of the classes "
                f"{list_names(labels.array().tolist())} that classes= named"
            )
        targets.append(labels.index.get(label, 0))
    return labels, targets


def _extended(labels: Labels, y: NDArray[Any], weights: Any) -> Labels:
    grown = labels.with_values(_distinct(y, weights))
    if grown is labels:
        return labels
    new = grown.values[len(labels) :]
    if len(grown) > 2 and any(isinstance(label, float) and label % 1 for label in new):
        raise ValueError(
            "Unknown label type: continuous. Use OnlineRegressor for such targets, "
            "or list them as classes= in partial_fit"
        )
    if labels.dtype is not None:
        own, other = np.dtype(labels.dtype), _unsized(y.dtype)
        alike = own.kind == other.kind or {own.kind, other.kind} <= set("biuf")
        return Labels(grown.values, np.promote_types(own, other) if alike else object)
    return grown


def _unsized(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """A later label may be a longer string."""
    return np.dtype({"U": str, "T": object, "S": bytes}.get(dtype.kind, dtype))


def _is_missing(label: Any) -> bool:
    # The second is pandas' missing value, which cannot be compared.
    return label is None or str(label) == "<NA>" or label != label or label in (np.inf, -np.inf)


def _distinct(labels: NDArray[Any], weights: Any) -> set[Any]:
    distinct = set((np.unique(labels) if labels.dtype.kind in "biuf" else labels).tolist())
    present = {label for label in distinct if not _is_missing(label)}
    for row, label in enumerate(labels.tolist() if len(present) < len(distinct) else ()):
        if _is_missing(label) and (weights is None or weights[row] != 0):
            raise ValueError(f"row {row}: the label {label} is missing, NaN or infinity")
    return present
