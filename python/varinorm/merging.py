"""One estimator from estimators fitted on separate shards."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from varinorm.model.model import Model
from varinorm.online import parts
from varinorm.storage.files import Arrays

if TYPE_CHECKING:
    from varinorm.estimators.base import OnlineEstimator

Estimator = TypeVar("Estimator", bound="OnlineEstimator")


def merge(models: Iterable[Estimator]) -> Estimator:
    """Combines fitted estimators, weighting each by its matrix. The result can go on learning.

    They must agree in their parameters, columns and classes, and are left as they were.
    """
    from varinorm.estimators.base import OnlineEstimator

    merged = None
    for place, estimator in enumerate(models):
        if not isinstance(estimator, OnlineEstimator):
            raise TypeError(f"merge takes varinorm's estimators, not {type(estimator).__name__}")
        shard = estimator._fitted()
        if merged is None:
            merged = copy.deepcopy(estimator)
            continue
        whole = merged._fitted()
        ours, theirs = _what_must_agree(whole), _what_must_agree(shard)
        for name in ours:
            if ours[name] != theirs[name]:
                raise ValueError(
                    f"models 0 and {place} differ in their {name}: "
                    f"{_brief(ours[name])} and {_brief(theirs[name])}{_ADVICE.get(name, '')}"
                )
        if (width := max(whole.core.features, shard.core.features)) > shard.core.features:
            shard = copy.deepcopy(shard)
            shard.grow(width)
        whole.encoding.widen(width)
        whole.grow(width)
        whole.core.merge(shard.core)
        whole.class_totals = whole.padded_totals() + shard.padded_totals()
        whole.notes.clear()
    if merged is None:
        raise ValueError("there are no models to merge")
    return merged


_ADVICE = {"classes": ". Give every shard the same classes= in partial_fit"}


def _what_must_agree(model: Model) -> dict[str, Any]:
    arrays: Arrays = {}
    domain = parts.describe(model.options.domain, arrays, "domain")
    return {
        "task": model.task,
        **model.options._asdict(),
        "domain": (domain, [array.tolist() for array in arrays.values()]),
        "classes": None if model.labels is None else model.labels.values,
        "kind of input": model.encoding.kind,
        **model.encoding.shared_facts(model.core.features),
    }


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 200 else text[:200] + "..."
