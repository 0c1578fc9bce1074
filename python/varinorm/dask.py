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
    shards = _aligned([data for data in (X, y, sample_weight) if data is not None])
    named = classes is not None
    if is_classifier(model) and not named:
        found = delayed(np.concatenate)([delayed(np.unique)(shard[1]) for shard in shards])
        classes = np.unique(found.compute())
    # Every task makes a new model, so the scheduler may repeat one after losing a worker.
    fit_shard = delayed(_fit_shard)
    level = [fit_shard(clone(model), classes, shard) for shard in shards]
    while len(level) > 1:
        level = [delayed(_merge)(level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
    if (merged := level[0].compute()) is None:
        raise ValueError("there are no rows to learn")
    merged._model.options = model._options()  # with the caller's own domain, not a copy
    if merged._model.labels is not None:
        merged._model.labels.fixed = named
    model._model = merged._model
    return model


def _aligned(collections: list[Any]) -> list[Any]:
    """For each partition, a delayed tuple of its rows, targets and perhaps weights.

    Dask optimises each collection by itself, and may then shuffle or fuse their partitions in
    different ways. So frames are joined first, and anything else is left as it is.
    """
    for data in collections:
        if not is_dask_collection(data):
            raise TypeError(f"expected a Dask array, frame or series, not {type(data).__name__}")
    arrays = [hasattr(data, "rechunk") for data in collections]
    counts = [
        d.numblocks[0] if a else d.npartitions for d, a in zip(collections, arrays, strict=True)
    ]
    if len(set(counts)) > 1:
        raise ValueError(f"X, y and the weights must be partitioned alike, not in {counts} parts")
    if not any(arrays):
        joined = collections[0].map_partitions(_boxed, *collections[1:], meta=(None, object))
        return [part.iloc[0] for part in joined.to_delayed()]
    columns = [
        np.ravel(data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed())
        if array
        else data.to_delayed(optimize_graph=False)
        for data, array in zip(collections, arrays, strict=True)
    ]
    return [delayed(tuple)(list(parts)) for parts in zip(*columns, strict=True)]


def _boxed(*parts: Any) -> Any:
    """A partition must be a frame or a series."""
    import pandas as pd

    return pd.Series([parts], dtype=object)


def _fit_shard(model: Any, classes: Any, shard: tuple[Any, ...]) -> Any:
    X, y, weights = shard[0], shard[1], shard[2] if len(shard) > 2 else None
    if X.shape[0] == 0 or (weights is not None and not np.any(weights)):
        return None
    model._learn(None, X, y, weights, classes=classes, fitting=True)
    return model


def _merge(models: list[Any]) -> Any:
    fitted = [model for model in models if model is not None]
    return merge(fitted) if fitted else None
