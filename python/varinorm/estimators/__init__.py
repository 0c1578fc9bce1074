"""The scikit-learn estimators."""

from typing import Any

import numpy as np

from varinorm.estimators.classifier import OnlineClassifier
from varinorm.estimators.regressor import OnlineRegressor
from varinorm.features.table import TableEncoding
from varinorm.model import saving
from varinorm.storage import files

__all__ = ["OnlineClassifier", "OnlineRegressor"]


def restore(
    header: files.Header, arrays: files.Arrays, domain: Any = None
) -> OnlineClassifier | OnlineRegressor:
    """What `varinorm.load` returns for a saved estimator or a model from the command line."""
    model = saving.restore(header, arrays, domain)
    model.follower = {}  # it would miss what the estimator learns
    estimator = OnlineRegressor() if model.labels is None else OnlineClassifier()
    settings: dict[str, Any] = {**model.options._asdict(), **model.notes.get("parameters", {})}
    settings["dtype"] = np.dtype(model.options.dtype).type
    if isinstance(table := model.encoding, TableEncoding):
        settings |= {"text": table.text or None, "crosses": table.crosses or None}
    estimator.set_params(**{k: settings[k] for k in estimator.get_params() if k in settings})
    estimator._model = model
    return estimator
