"""One estimator from estimators fitted on separate shards."""

import copy
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from varinorm.model.merging import merge_models
from varinorm.model.model import Model

if TYPE_CHECKING:
    from varinorm.estimators.base import OnlineEstimator


def merge[Estimator: OnlineEstimator](models: Iterable[Estimator]) -> Estimator:
    """Combines fitted estimators, which are left as they were. The result can go on learning.

    They must agree in their parameters and columns. Least squares on a full matrix merges exactly,
    whatever the shards hold. Other models are weighted by their matrices, and refused if their
    shards are clearly unlike.
    """
    from varinorm.estimators.base import OnlineEstimator

    first: list[Estimator] = []

    def shards() -> Iterator[Model]:
        for estimator in models:
            if not isinstance(estimator, OnlineEstimator):
                raise TypeError(
                    f"merge takes varinorm's estimators, not {type(estimator).__name__}"
                )
            first[:] = first or [estimator]
            yield estimator._fitted()

    whole = merge_models(shards())
    merged = copy.copy(first[0])
    merged._model = whole
    whole.options = first[0]._fitted().options  # with the caller's own domain, not a copy
    return merged
