"""What each input column adds to the score of an additive model."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from varinorm.features.arrays import Floats, SparseRows
from varinorm.model.model import Model


class Curve(NamedTuple):
    values: NDArray[Any]  # numbers in ascending order, or categories
    parts: Floats


def curves(model: Model) -> dict[str, Curve]:
    """For the numeric columns that the basis reads, and for the text columns."""
    if model.options.basis != "additive":
        raise ValueError(
            f"curves need basis='additive' (--basis additive), but this model's is "
            f"{model.options.basis!r}"
        )
    with model.lock:
        knots = model.core.knots()
        if not (columns := model.encoding.table_columns()):
            names, places = model.feature_names(), model.encoding.feature_order()
            names = names if places is None else [names[place] for place in places]
            return {names[i]: _numeric(model, i, values) for i, values in knots.items()}
        found = {}
        for column in columns:
            if column.feature in knots:
                found[column.name] = _numeric(model, column.feature, knots[column.feature])
            elif column.categories:
                features = np.array(list(column.categories.values()))
                parts = _scores(model, features, np.ones(len(features)))
                found[column.name] = Curve(np.array(list(column.categories)), parts - parts[0])
        return found


def _numeric(model: Model, feature: int, values: Floats) -> Curve:
    parts = _scores(model, np.full(len(values), feature), values)
    return Curve(values, parts - parts[(len(values) - 1) // 2])


def _scores(model: Model, features: NDArray[Any], cells: Floats) -> Floats:
    """Of rows with one cell each."""
    rows = SparseRows(np.arange(len(cells) + 1), features, cells, model.core.features)
    scores = model.by_class(model.scores(rows))
    return scores[:, 0] if scores.shape[1] == 1 else scores
