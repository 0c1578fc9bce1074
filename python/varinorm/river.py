"""The estimators behind River's interface. Needs the extra `river`.

Features are numbers, text, dates or None, and one that a row lacks is zero.
Features and classes may appear at any time.
"""

import math
from numbers import Real
from typing import Any

import numpy as np

from varinorm._arrays import precision_of
from varinorm._core import learn_named, score_named
from varinorm.features.arrays import SparseRows
from varinorm.features.dicts import category_key, expand
from varinorm.model.labels import Labels
from varinorm.model.model import MOST_LOG_MEAN, Model
from varinorm.model.options import LOG_LINK_LOSSES, Options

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
    # For the pickles of 0.1.0, which lack these.
    basis: str = "linear"
    basis_size: int | None = None
    horizon: int | None = 1
    class_weight: dict[Any, float] | str | None = None
    text: Any = None
    crosses: Any = None
    dtype: Any = np.float64

    @property
    def n_samples_skipped_(self) -> int:
        """The rows that were screened out, for a value a million times beyond its feature's."""
        return self._model.core.skipped

    def _start(self, options: Options, labels: Labels | None) -> None:
        self._model = Model(options, 0, labels)
        self._places: dict[Any, int] = {}
        self._categories: dict[Any, dict[str, int]] = {}  # each spelling, for the core's shortcut
        self._fills: dict[Any, float] = {}  # each name's first value, for its empty cells

    def __setstate__(self, state: dict[str, Any]) -> None:
        state.pop("_labels", None)  # the pickles of 0.1.0 hold the model's labels twice
        vars(self).update({"_categories": {}, "_fills": {}} | state)

    def _options(self) -> dict[str, Any]:
        given = self._get_params() | {"dtype": precision_of(self.dtype)}  # type: ignore[attr-defined]
        return {name: value for name, value in given.items() if name in Options._fields}

    def _learn_known(self, x: dict[Any, Any], target: float, w: float) -> bool:
        """False, with nothing done, if the row needs `_grow`."""
        plain = not (self.text or self.crosses)
        return plain and learn_named(self._model.core, x, self._places, self._categories, target, w)

    def _scores(self, x: dict[Any, Any]) -> list[float]:
        self._model.warn_if_too_coarse()
        core, plain = self._model.core, not (self.text or self.crosses)
        scores = plain and score_named(core, x, self._places, self._categories)
        return scores or score_named(core, self._numbers(x), self._places, {}) or []

    def _numbers(self, x: dict[Any, Any]) -> dict[Any, float]:
        crossed = [name for pair in self.crosses or () if self.crosses != "all" for name in pair]
        return expand(x, [*(self.text or ()), *crossed], self.crosses, self._fills)

    def _grow(self, x: dict[Any, Any], y: float, w: float, labels: Any = ()) -> dict[Any, float]:
        """Makes room for a row, once it has passed, and returns it as numbers."""
        numbers = self._numbers(x)
        for name, value in [("the target", y), ("the weight", w)]:
            if not (hasattr(value, "__float__") and math.isfinite(value)):
                raise ValueError(f"{name!r} must be a finite number, not {value!r}")
        if w < 0:
            raise ValueError(f"the weight must not be negative, but is {w}")
        with self._model.lock:
            # Sorted, so that the order of a dict's keys changes nothing.
            new = sorted((name for name in numbers if name not in self._places), key=str)
            width, room = len(self._places) + len(new), self._model.core.features
            if width > max(room, _GROW_AHEAD_FROM) and self._model.core.form in _SPARSE_FORMS:
                width += width // 4  # growing costs O(features), where a row costs O(non-zeros)
            self._model.grow(max(width, room), labels)
            self._places.update({name: i for i, name in enumerate(new, len(self._places))})
            self._fills.update({name: numbers[name] for name in new if name in x})
            for name, value in x.items():
                if isinstance(value, str) and (key := category_key(name, value)) in numbers:
                    self._categories.setdefault(name, {})[value] = self._places[key]
        return numbers


class OnlineRegressor(_NamedFeatures, base.Regressor):
    """A linear regressor with nothing to tune, which needs no scaler before it.

    The parameters are those of `varinorm.OnlineRegressor`, but it predicts for the next row.
    """

    loss: str
    power: float = 1.5  # for the pickles of 0.1.0, which lack these
    intervals: bool = False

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
        basis: str = "linear",
        basis_size: int | None = None,
        horizon: int | None = 1,
        text: Any = None,
        crosses: Any = None,
        power: float = 1.5,
        intervals: bool = False,
        dtype: Any = np.float64,
    ) -> None:
        if not isinstance(quantile, Real):
            raise ValueError("River predicts one number, so quantile must be one")
        self.loss, self.quantile, self.huber_threshold = loss, quantile, huber_threshold
        self.power, self.intervals = power, intervals
        self.norm, self.sketch, self.method = norm, sketch, method
        self.fit_intercept, self.horizon = fit_intercept, horizon
        self.text, self.crosses = text, crosses
        self.basis, self.basis_size, self.dtype = basis, basis_size, dtype
        self._start(Options(**self._options()), None)

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        if not self._learn_known(x, y, w):
            learn_named(self._model.core, self._grow(x, y, w), self._places, {}, y, w)

    def predict_one(self, x: dict[Any, Any]) -> float:
        score = self._scores(x)[0]
        return math.exp(min(score, MOST_LOG_MEAN)) if self.loss in LOG_LINK_LOSSES else score

    def predict_interval_one(self, x: dict[Any, Any], coverage: float = 0.9) -> tuple[float, float]:
        """The lower and the upper end. It needs `intervals=True`."""
        with self._model.lock:
            known = {self._places[k]: v for k, v in self._numbers(x).items() if k in self._places}
            places, cells = np.array(list(known), np.intp), np.array(list(known.values()), float)
            row = SparseRows(np.array([0, len(known)]), places, cells, self._model.core.features)
            lower, upper = self._model.intervals(row, coverage)[0, 0].tolist()
        return lower, upper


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
        basis: str = "linear",
        basis_size: int | None = None,
        horizon: int | None = 1,
        text: Any = None,
        crosses: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        dtype: Any = np.float64,
    ) -> None:
        self.norm, self.sketch, self.method = norm, sketch, method
        self.fit_intercept, self.horizon, self.class_weight = fit_intercept, horizon, class_weight
        self.text, self.crosses = text, crosses
        self.basis, self.basis_size, self.dtype = basis, basis_size, dtype
        self._start(Options("logistic", **self._options()), Labels())

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        model = self._model
        index = self._classes().index.get(y)
        if index is not None and self.class_weight is None and self._learn_known(x, index, w):
            return
        if y is None or y != y:
            raise ValueError(f"the label is {y}")
        with model.lock:
            numbers = self._grow(x, 0, w, [y])
            index = self._classes().index[y]
            if self.class_weight is not None:
                (w,), model.class_totals = model.class_weighted([index], [w], at_once=True)
            learn_named(model.core, numbers, self._places, {}, index, w)

    def _classes(self) -> Labels:
        assert self._model.labels is not None
        return self._model.labels

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        with self._model.lock:
            labels = self._classes().values
            if len(labels) < 2:
                return dict.fromkeys(labels, 1.0)
            logits = self._scores(x)
        if len(logits) == 1:
            odds = math.exp(-abs(logits[0]))
            less, more = odds / (1 + odds), 1 / (1 + odds)
            return (
                {labels[0]: less, labels[1]: more}
                if logits[0] > 0
                else {labels[0]: more, labels[1]: less}
            )
        top = max(logits)
        shares = [math.exp(logit - top) for logit in logits]
        total = sum(shares)
        return {label: share / total for label, share in zip(labels, shares, strict=True)}
