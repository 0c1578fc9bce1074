"""The estimators behind River's interface. Needs the extra `river`.

Features are numbers, and one that a row lacks is zero. Features and classes may appear at any time.
"""

from __future__ import annotations

import math
from typing import Any

from varinorm._core import learn_named, score_named
from varinorm.model.labels import Labels
from varinorm.model.model import Model, Options

try:
    from river import base
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "needs River; in a clone of varinorm: pip install '.[river]'"
    ) from error

__all__ = ["OnlineClassifier", "OnlineRegressor"]

_GROW_AHEAD_FROM = 1_000


class _NamedFeatures:
    def _start(self, options: Options, labels: Labels | None) -> None:
        self._model = Model(options, 0, labels)
        self._places: dict[Any, int] = {}

    def _learn_with_growth(self, x: dict[Any, Any], y: float, w: float, labels: Any = ()) -> None:
        # Sorted, so that the order of a dict's keys changes nothing.
        new = sorted(x.keys() - self._places.keys(), key=str)
        for name, value in [*x.items(), ("the target", y), ("the weight", w)]:  # before growing
            if not (hasattr(value, "__float__") and math.isfinite(value)):
                raise ValueError(f"{name!r} must be a finite number, not {value!r}")
        width, room = len(self._places) + len(new), self._model.core.features
        if width > max(room, _GROW_AHEAD_FROM) and self._model.core.form == "diagonal":
            width += width // 4  # growing costs O(features), where a row costs O(non-zeros)
        self._model.grow(max(width, room), labels)
        self._places.update({name: place for place, name in enumerate(new, len(self._places))})
        learn_named(self._model.core, x, self._places, y, w)


class OnlineRegressor(_NamedFeatures, base.Regressor):
    """A linear regressor with nothing to tune, which needs no scaler before it.

    The parameters are those of `varinorm.OnlineRegressor`.
    """

    def __init__(
        self,
        loss: str = "squared",
        quantile: float = 0.5,
        huber_threshold: float = 1.35,
        norm: str = "auto",
        sketch: int | None = None,
        method: str = "mixture",
        fit_intercept: bool = True,
    ) -> None:
        self.loss, self.quantile, self.huber_threshold = loss, quantile, huber_threshold
        self.norm, self.sketch, self.method = norm, sketch, method
        self.fit_intercept = fit_intercept
        self._start(Options(**self._get_params()), None)

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        if not learn_named(self._model.core, x, self._places, y, w):
            self._learn_with_growth(x, y, w)

    def predict_one(self, x: dict[Any, Any]) -> float:
        return score_named(self._model.core, x, self._places)[0]


class OnlineClassifier(_NamedFeatures, base.Classifier):
    """A logistic or softmax classifier with nothing to tune, which needs no scaler before it.

    The parameters are those of `varinorm.OnlineClassifier`.
    """

    def __init__(
        self,
        norm: str = "auto",
        sketch: int | None = None,
        method: str = "mixture",
        fit_intercept: bool = True,
    ) -> None:
        self.norm, self.sketch, self.method = norm, sketch, method
        self.fit_intercept = fit_intercept
        self._labels = Labels()
        self._start(Options("logistic", **self._get_params()), self._labels)

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        index = self._labels.index.get(y)
        if index is None and (y is None or y != y):
            raise ValueError(f"the label is {y}")
        if index is None or not learn_named(self._model.core, x, self._places, index, w):
            self._learn_with_growth(x, len(self._labels) if index is None else index, w, [y])

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        labels = self._labels.values
        if len(labels) < 2:
            return dict.fromkeys(labels, 1.0)
        logits = score_named(self._model.core, x, self._places)
        if len(logits) == 1:
            logits = [0.0, *logits]
        top = max(logits)
        odds = [math.exp(logit - top) for logit in logits]
        total = sum(odds)
        return {label: odd / total for label, odd in zip(labels, odds, strict=True)}
