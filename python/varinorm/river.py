"""The estimators behind River's interface. Needs the extra `river`.

Features are numbers, and one that a row lacks is zero. Features and classes may appear at any time.
"""

from __future__ import annotations

import math
from typing import Any

from varinorm._core import learn_named, score_named
from varinorm.model.labels import Labels
from varinorm.model.model import Model
from varinorm.model.options import Options

try:
    from river import base
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "needs River; in a clone of varinorm: pip install '.[river]'"
    ) from error

__all__ = ["OnlineClassifier", "OnlineRegressor"]

_GROW_AHEAD_FROM = 1_000
_SPARSE_FORMS = ("diagonal", "split")


class _NamedFeatures:
    # For the pickles of 0.1.0, which have neither.
    horizon: int | None = 1
    class_weight: dict[Any, float] | str | None = None

    @property
    def n_samples_skipped_(self) -> int:
        """The rows that were screened out, for a value a million times beyond its feature's."""
        return self._model.core.skipped

    def _start(self, options: Options, labels: Labels | None) -> None:
        self._model = Model(options, 0, labels)
        self._places: dict[Any, int] = {}

    def _grow(self, x: dict[Any, Any], y: float, w: float, labels: Any = ()) -> None:
        """Makes room for a row, once it has passed."""
        for name, value in [*x.items(), ("the target", y), ("the weight", w)]:
            if not (hasattr(value, "__float__") and math.isfinite(value)):
                raise ValueError(f"{name!r} must be a finite number, not {value!r}")
        if w < 0:
            raise ValueError(f"the weight must not be negative, but is {w}")
        with self._model.lock:
            # Sorted, so that the order of a dict's keys changes nothing.
            new = sorted(x.keys() - self._places.keys(), key=str)
            width, room = len(self._places) + len(new), self._model.core.features
            if width > max(room, _GROW_AHEAD_FROM) and self._model.core.form in _SPARSE_FORMS:
                width += width // 4  # growing costs O(features), where a row costs O(non-zeros)
            self._model.grow(max(width, room), labels)
            self._places.update({name: i for i, name in enumerate(new, len(self._places))})


class OnlineRegressor(_NamedFeatures, base.Regressor):
    """A linear regressor with nothing to tune, which needs no scaler before it.

    The parameters are those of `varinorm.OnlineRegressor`, but it predicts for the next row.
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
        *,
        horizon: int | None = 1,
    ) -> None:
        self.loss, self.quantile, self.huber_threshold = loss, quantile, huber_threshold
        self.norm, self.sketch, self.method = norm, sketch, method
        self.fit_intercept, self.horizon = fit_intercept, horizon
        self._start(Options(**self._get_params()), None)

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        if not learn_named(self._model.core, x, self._places, y, w):
            self._grow(x, y, w)
            learn_named(self._model.core, x, self._places, y, w)

    def predict_one(self, x: dict[Any, Any]) -> float:
        return score_named(self._model.core, x, self._places)[0]


class OnlineClassifier(_NamedFeatures, base.Classifier):
    """A logistic or softmax classifier with nothing to tune, which needs no scaler before it.

    The parameters are those of `varinorm.OnlineClassifier`, but it predicts for the next row.
    """

    def __init__(
        self,
        norm: str = "auto",
        sketch: int | None = None,
        method: str = "mixture",
        fit_intercept: bool = True,
        *,
        horizon: int | None = 1,
        class_weight: dict[Any, float] | str | None = None,
    ) -> None:
        self.norm, self.sketch, self.method = norm, sketch, method
        self.fit_intercept, self.horizon, self.class_weight = fit_intercept, horizon, class_weight
        self._start(Options("logistic", **self._get_params()), Labels())

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        model = self._model
        index = self._classes().index.get(y)
        if (
            index is not None
            and self.class_weight is None
            and learn_named(model.core, x, self._places, index, w)
        ):
            return
        if y is None or y != y:
            raise ValueError(f"the label is {y}")
        with model.lock:
            self._grow(x, 0, w, [y])
            index = self._classes().index[y]
            if self.class_weight is not None:
                (w,), model.class_totals = model.class_weighted([index], [w], at_once=True)
            learn_named(model.core, x, self._places, index, w)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state.pop("_labels", None)  # the pickles of 0.1.0 hold the model's labels twice
        vars(self).update(state)

    def _classes(self) -> Labels:
        assert self._model.labels is not None
        return self._model.labels

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        with self._model.lock:
            labels = self._classes().values
            if len(labels) < 2:
                return dict.fromkeys(labels, 1.0)
            logits = score_named(self._model.core, x, self._places)
        if len(logits) == 1:
            logits = [0.0, *logits]
        top = max(logits)
        odds = [math.exp(logit - top) for logit in logits]
        total = sum(odds)
        return {label: odd / total for label, odd in zip(labels, odds, strict=True)}
