"""The weight that a row has by its class."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varinorm.features.arrays import Floats
from varinorm.features.names import list_names
from varinorm.model.labels import Labels


def check_class_weight(rule: Any) -> None:
    if rule is None or (isinstance(rule, str) and rule == "balanced"):
        return
    if not isinstance(rule, Mapping):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None, not {rule!r}")
    for label, weight in rule.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
            raise ValueError(
                f"class_weight has {weight!r} for {label!r}; a weight must be 0 or more"
            )


def check_weighted_labels(rule: Any, labels: Labels) -> None:
    """For classes that are all known. As in scikit-learn, spare labels pass if none is lacking."""
    if not isinstance(rule, Mapping) or labels.index.keys() <= rule.keys():
        return
    if unknown := [label for label in rule if label not in labels.index]:
        raise ValueError(
            f"class_weight has {list_names(unknown)}, but the classes are "
            f"{list_names(labels.array().tolist())}"
        )


def balanced(
    classes: NDArray[np.intp], weights: Floats, totals: Floats, *, at_once: bool
) -> tuple[Floats, Floats]:
    """Divides each weight by its class's share of all weight, and returns the new totals too.

    Unless the rows count `at_once`, that is the share up to and including the row.
    """
    after = totals + np.bincount(classes, weights, len(totals))
    overall: Floats | np.float64
    if at_once:
        own, overall = after[classes], after.sum()
    else:
        own, overall = totals[classes], totals.sum() + np.cumsum(weights)
        order = np.argsort(classes, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
            own[rows] += np.cumsum(weights[rows])
    return np.divide(weights, own, out=np.zeros(len(own)), where=own > 0) * overall, after
