"""Fits an estimator to a Dask array or data frame. Needs the extra `dask`."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from varinorm.merging import Estimator, merge

try:
    from dask.base import is_dask_collection
    from dask.delayed import delayed
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "needs Dask; in a clone of varinorm: pip install '.[dask]'"
    ) from error

FAN_IN = 4


def fit(
    model: Estimator, X: Any, y: Any, *, sample_weight: Any = None, classes: Any = None
) -> Estimator:
    """Fits a clone of `model` to each partition, and merges them in a tree.

    `model` takes the merged state and is returned. Partitions should be alike, as they are in
    shuffled data. Without `classes`, a classifier first makes a pass over `y` to find them.
    """
    shards = [_partitions(data) for data in (X, y, sample_weight) if data is not None]
    if len(counts := {len(parts) for parts in shards}) > 1:
        raise ValueError(f"X, y and the weights must be partitioned alike, not in {counts} parts")
    named = classes is not None
    if is_classifier(model) and not named:
        found = delayed(np.concatenate)([delayed(np.unique)(part) for part in shards[1]])
        classes = np.unique(found.compute())
    # Every task makes a new model, so the scheduler may repeat one after losing a worker.
    fit_shard = delayed(_fit_shard)
    level = [fit_shard(clone(model), classes, *shard) for shard in zip(*shards, strict=True)]
    while len(level) > 1:
        level = [delayed(_merge)(level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
    if (merged := level[0].compute()) is None:
        raise ValueError("there are no rows to learn")
    merged._model.options = model._options()  # with the caller's own domain, not a copy
    if merged._model.labels is not None:
        merged._model.labels.fixed = named
    model._model = merged._model
    return model


def _partitions(data: Any) -> list[Any]:
    if not is_dask_collection(data):
        raise TypeError(f"expected a Dask array, frame or series, not {type(data).__name__}")
    if hasattr(data, "rechunk") and data.ndim == 2:
        data = data.rechunk({1: -1})
    return list(np.ravel(data.to_delayed()) if hasattr(data, "rechunk") else data.to_delayed())


def _fit_shard(model: Any, classes: Any, X: Any, y: Any, weights: Any = None) -> Any:
    if X.shape[0] == 0 or (weights is not None and not np.any(weights)):
        return None
    model._learn(None, X, y, weights, classes=classes, fitting=True)
    return model


def _merge(models: list[Any]) -> Any:
    fitted = [model for model in models if model is not None]
    return merge(fitted) if fitted else None
