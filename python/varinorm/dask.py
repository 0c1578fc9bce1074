"""Fits an estimator to a Dask array or data frame. Needs the extra `dask`."""

import copy
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier

from varinorm import _core
from varinorm.estimators.base import OnlineEstimator
from varinorm.estimators.classes import grown_labels, labels_of
from varinorm.estimators.inputs import checked_weights, column_labels, plain_rows
from varinorm.estimators.tables import new_table
from varinorm.features.arrays import Floats
from varinorm.features.encoding import ArrayEncoding, Encoding
from varinorm.features.table import TableEncoding
from varinorm.features.table_merging import absorb_table
from varinorm.model.blocks import in_blocks
from varinorm.model.merging import merge_models
from varinorm.model.model import Model

try:
    import dask.base
    from dask.base import is_dask_collection
    from dask.delayed import delayed
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "needs Dask; in a clone of varinorm: pip install '.[dask]'"
    ) from error

FAN_IN = 4
_scheduling: Any = dask.base  # whose functions have no annotations


class _Facts(NamedTuple):
    """What a partition holds. Its targets are indices into its own labels, if it has any."""

    names: list[Any] | None
    width: int
    targets: int
    is_table: bool  # it needs the table encoding
    labels: Any
    totals: Floats  # the weight of each label, or of all rows


class _Part(NamedTuple):
    stored: Any  # its rows, targets and weights, or the file that holds them
    classes: Floats | None  # for each of its labels
    factors: Floats | None  # of the weights, likewise

    def read(self) -> tuple[Any, Any, Any]:
        rows, y, weights = _loaded(self.stored)
        if self.factors is not None:
            weights = self.factors[y] * (1 if weights is None else weights)
        return rows, y if self.classes is None else self.classes[y], weights


def fit[Estimator: OnlineEstimator](
    model: Estimator, X: Any, y: Any, *, sample_weight: Any = None, classes: Any = None
) -> Estimator:
    """As `model.fit`, however the rows are partitioned or sorted. Returns `model`.

    The partitions are computed once, and kept for the passes: by a cluster's workers, or else in
    temporary files. A model that stays one online pass learns each partition, and they are merged.
    A basis is made once, from a sample of all the partitions.
    """
    shards = _aligned([data for data in (X, y, sample_weight) if data is not None])
    with _kept(clone(model), shards) as kept:
        facts = _scheduling.compute(*(shard[0] for shard in kept))
        stored = [shard[1] for shard, one in zip(kept, facts, strict=True) if one is not None]
        facts = [one for one in facts if one is not None]
        if not any(one.totals.any() for one in facts):
            raise ValueError("there are no rows to learn")
        encoding: Encoding = ArrayEncoding(facts[0].names)
        if any(one.is_table for one in facts):
            encoding = _shared_table(model, stored, facts)
            sent = delayed(encoding, traverse=False)
            stored = list(_scheduling.persist(*(delayed(_encode)(sent, place) for place in stored)))
        fitted = _new_model(model, facts, classes, encoding)
        parts = [
            delayed(_Part)(place, *coding)
            for place, coding in zip(stored, _codings(fitted, facts), strict=True)
        ]
        if model.shuffle and fitted.core.converges:
            fitted.core.fit_passes(lambda request: _sum(request, parts), model._seed())
            fitted.note_optimum()
        else:
            if model.basis != "linear":
                fitted.core.fix_basis(lambda request: _sum(request, parts), model._seed())
            blank = delayed(fitted, traverse=False)
            seed = model._seed() if model.shuffle else None
            learned = [delayed(_learn)(blank, part, seed) for part in parts]
            fitted.core = _in_a_tree(merge_models, learned).core
    model._model = fitted
    return model


def _in_a_tree(join: Callable[..., Any], level: list[Any], *leading: Any) -> Any:
    while len(level) > 1:
        groups = (level[i : i + FAN_IN] for i in range(0, len(level), FAN_IN))
        level = [delayed(join)(*leading, group) for group in groups]
    return level[0].compute()


def _sum(request: dict[str, Floats], parts: list[Any]) -> Any:
    sent = delayed(request, traverse=False)
    sums = [delayed(_sum_part)(sent, part, number) for number, part in enumerate(parts)]
    return _in_a_tree(_join_sums, sums, sent)


def _sum_part(request: dict[str, Floats], part: _Part, number: int) -> dict[str, Floats]:
    return _core.sum_rows(request, in_blocks(*part.read()), number)


def _join_sums(request: dict[str, Floats], sums: list[dict[str, Floats]]) -> dict[str, Floats]:
    return _core.join_sums(request, sums)


def _learn(blank: Model, part: _Part, seed: int | None) -> Model:
    """Makes a new model, so that the scheduler may repeat it after losing a worker."""
    model = copy.deepcopy(blank)
    rows, y, weights = part.read()
    order = None if seed is None else np.random.default_rng(seed).permutation(len(y))
    model.core.learn(rows, y, weights, order, shuffled=seed is not None)
    return model


def _new_model(estimator: Any, facts: list[_Facts], classes: Any, encoding: Encoding) -> Model:
    first = facts[0]
    for one in facts:
        if (one.names, one.width) != (first.names, first.width):
            raise ValueError("the partitions of X differ in their columns")
    found = np.concatenate([one.labels for one in facts]) if is_classifier(estimator) else None
    labels = estimator._first_labels(found, None, classes, True)
    return Model(
        estimator._options(),
        getattr(encoding, "features", first.width),
        labels,
        encoding,
        first.targets,
    )


def _shared_table(estimator: Any, stored: list[Any], facts: list[_Facts]) -> TableEncoding:
    """The first partition that needs it settles the kinds, and all add their categories."""
    first = next(place for place, one in zip(stored, facts, strict=True) if one.is_table)
    start = delayed(_observe)(None, first, estimator.text, estimator.crosses)
    whole: TableEncoding = _in_a_tree(_join_tables, [delayed(_observe)(start, p) for p in stored])
    return whole


def _observe(start: TableEncoding | None, stored: Any, *options: Any) -> TableEncoding:
    X = _loaded(stored)[0]
    encoding = new_table(X, *options) if start is None else copy.deepcopy(start)
    encoding.observe(encoding.table_of(X, learning=True))
    return encoding


def _join_tables(encodings: list[TableEncoding]) -> TableEncoding:
    whole = copy.deepcopy(encodings[0])
    for other in encodings[1:]:
        absorb_table(whole, other)
    return whole


def _encode(encoding: TableEncoding, stored: Any) -> Any:
    X, y, weights = _loaded(stored)
    path = stored.with_suffix(".encoded") if isinstance(stored, Path) else None
    return _stored((encoding.read(encoding.table_of(X)), y, weights), path)


def _stored(shard: tuple[Any, ...], path: Path | None) -> Any:
    if path is not None:
        path.write_bytes(pickle.dumps(shard, pickle.HIGHEST_PROTOCOL))
    return path or shard


def _loaded(stored: Any) -> Any:
    return pickle.loads(stored.read_bytes()) if isinstance(stored, Path) else stored


def _codings(model: Model, facts: list[_Facts]) -> list[tuple[Any, Any]]:
    """The classes and factors of each partition. Classes are balanced over all of them."""
    if model.labels is None:
        return [(None, None)] * len(facts)
    classes = [np.array(grown_labels(model.labels, f.labels, f.totals)[1], np.intp) for f in facts]
    if model.options.class_weight is None:
        return [(own.astype(float), None) for own in classes]
    totals = np.concatenate([f.totals for f in facts])
    model.class_totals = np.bincount(np.concatenate(classes), totals, model.core.classes).astype(
        float
    )
    factors = model.class_factors()
    return [(own.astype(float), factors[own]) for own in classes]


@contextmanager
def _kept(estimator: Any, shards: list[Any]) -> Iterator[Any]:
    """For each shard, its facts and where it is stored."""
    on_cluster = hasattr(getattr(_scheduling.get_scheduler(), "__self__", None), "scheduler")
    with tempfile.TemporaryDirectory() as folder:
        paths = [None if on_cluster else Path(folder, str(i)) for i in range(len(shards))]
        yield _scheduling.persist(
            *map(delayed(_keep), [estimator] * len(shards), shards, paths, strict=True)
        )


def _keep(estimator: Any, shard: tuple[Any, ...], path: Path | None) -> tuple[_Facts | None, Any]:
    if (count := shard[0].shape[0]) == 0:
        return None, None
    rows, y = plain_rows(estimator, shard[0]), estimator._checked_targets(shard[1], count)
    weights = checked_weights(shard[2], count) if len(shard) > 2 else None
    labels, codes = None, np.zeros(count, np.intp)
    if is_classifier(estimator):
        own = labels_of(y, weights)
        if (encoded := own.encode(y)) is None:
            encoded = grown_labels(own, y, weights)[1]
        labels, y = own.array(), (codes := np.asarray(encoded, np.intp))
        if not len(labels):
            return None, None
    totals = np.bincount(codes, weights, 1 if labels is None else len(labels)).astype(float)
    facts = _Facts(
        column_labels(shard[0]), shard[0].shape[1], y.size // count, rows is None, labels, totals
    )
    targets = np.asarray(y, np.float64) if labels is None else y
    return facts, _stored((shard[0] if rows is None else rows, targets, weights), path)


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
