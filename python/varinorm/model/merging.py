"""One model from models that learned separate shards."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from varinorm.model.model import Model
from varinorm.online import parts
from varinorm.storage.files import Arrays

_ADVICE = {"classes": ". Give every shard the same classes= in partial_fit"}


def merge_models(shards: Iterable[Model]) -> Model:
    """They are left as they were."""
    whole = None
    for place, shard in enumerate(shards):
        if whole is None:
            whole = copy.deepcopy(shard)
            continue
        ours, theirs = _what_must_agree(whole), _what_must_agree(shard)
        for name in ours:
            if ours[name] != theirs[name]:
                raise ValueError(
                    f"models 0 and {place} differ in their {name}: "
                    f"{_brief(ours[name])} and {_brief(theirs[name])}{_ADVICE.get(name, '')}"
                )
        try:
            _absorb(whole, shard)
        except ValueError as error:
            raise ValueError(
                f"model {place} disagrees with those before it: {error}. Shuffle the rows among "
                "the shards, or use varinorm.dask.fit or method='ridge', which take any order"
            ) from None
    if whole is None:
        raise ValueError("there are no models to merge")
    return whole


def _absorb(whole: Model, shard: Model) -> None:
    width, places = whole.encoding.absorb(shard.encoding, whole.core.features, shard.core.features)
    if width > shard.core.features or places is not None:
        shard = copy.deepcopy(shard)
        shard.grow(width)
    if places is not None:
        if len(np.unique(places)) < len(places):
            raise ValueError("they have more ids and words than a model keeps apart")
        shard.core.renumber(np.r_[places, np.setdiff1d(np.arange(width), places)])
    whole.grow(width, () if shard.labels is None else shard.labels.values)
    classes = list(range(shard.core.classes))
    if whole.labels is not None and shard.labels is not None:
        classes[: len(shard.labels)] = map(whole.labels.index.__getitem__, shard.labels.values)
    whole.core.merge(shard.core, classes)
    whole.class_totals = whole.padded_totals()
    np.add.at(whole.class_totals, classes, shard.padded_totals())
    whole.notes.clear()
    whole.follower = {}


def _what_must_agree(model: Model) -> dict[str, Any]:
    arrays: Arrays = {}
    domain = parts.describe(model.options.domain, arrays, "domain")
    any_classes = model.options.method == "ridge"
    return {
        "task": model.task,
        "number of targets": model.targets,
        **model.options._asdict(),
        "domain": (domain, [array.tolist() for array in arrays.values()]),
        "classes": None if model.labels is None or any_classes else model.labels.values,
        "kind of input": model.encoding.kind,
        **model.encoding.shared_facts(model.core.features),
    }


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 200 else text[:200] + "..."
