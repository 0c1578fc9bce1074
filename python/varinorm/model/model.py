"""A linear model with its labels and features: what the estimators, the command line and the
River adapter share. It does not import scikit-learn, which takes longer than most fits."""

import os
import threading
import warnings
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varinorm import _core
from varinorm.features.arrays import Floats
from varinorm.features.encoding import ArrayEncoding, Encoding, RawRows
from varinorm.features.indexed import IndexEncoding
from varinorm.features.table import TableEncoding
from varinorm.model.blocks import blocks, in_blocks, is_large_and_integral
from varinorm.model.class_weights import balanced, check_class_weight
from varinorm.model.labels import Labels
from varinorm.model.options import Options
from varinorm.storage import files, pickles

MOST_LOG_MEAN = 300  # as kMostLogPrediction in the core
_MOST_SCORES = 1 << 20
_NO_ROWS = np.empty(0, np.int64)


class Model:
    """Whoever changes the labels, or reads them together with the scores, holds `lock`."""

    def __init__(
        self,
        options: Options,
        features: int,
        labels: Labels | None = None,
        encoding: Encoding | None = None,
        targets: int = 1,
    ) -> None:
        check_class_weight(options.class_weight)
        self.options, self.labels, self.targets = options, labels, targets
        self.core = options.new_core(
            features, 0 if labels is None else max(2, len(labels)), targets
        )
        self.encoding = encoding or ArrayEncoding()
        self.class_totals = np.zeros(0)  # the sample weight of each so far, to balance them
        self.notes: dict[str, Any] = {}  # plain values that the model's maker saves with it
        # Where `core` learned ordered rows in a shuffle, the state that learned them in order.
        self.follower: files.Arrays = {}
        self.lock = threading.RLock()
        _MODELS.add(self)

    @property
    def task(self) -> str:
        return "regression" if self.labels is None else "classification"

    @property
    def rows_given(self) -> int:
        """Those learned, and those screened out."""
        return self.core.rows + self.core.skipped

    @property
    def rows_at_once(self) -> int:
        """How many to score together, so that memory is bounded however many classes there are."""
        return max(256, _MOST_SCORES // self.core.outputs)

    def grow(self, features: int, labels: Iterable[Any] = ()) -> None:
        """Makes room for that many features, and for those of the labels that are new."""
        with self.lock:
            grown = self.labels
            if grown is not None:
                grown = grown.with_values(labels)
            self.core.grow(features, 0 if grown is None else max(2, len(grown)))
            self.labels = grown

    def observe(self, rows: RawRows, encoding: TableEncoding | IndexEncoding) -> None:
        """Takes up that encoding, and makes room for whatever is new in these rows."""
        with self.lock:
            self.encoding = encoding
            try:
                encoding.observe(rows)
            finally:  # after a bad cell too, so that the model still matches its encoding
                self.grow(encoding.features)

    def follow_next_row(self) -> None:
        """From no horizon to a horizon of 1, whose weights every model keeps up."""
        options = self.options._replace(horizon=1)
        core = options.new_core(self.core.features, self.core.classes, self.targets)
        core.restore(self.core.state())
        self.options, self.core = options, core

    def check(self, rows: Any, targets: Any, weights: Any) -> None:
        """Refuses what `learn` would."""
        rows = np.broadcast_to(0.0, rows.shape) if is_large_and_integral(rows) else rows
        self.core.learn(rows, targets, weights, _NO_ROWS)

    def learn(
        self,
        rows: Any,
        targets: Any,
        weights: Any = None,
        order: Any = None,
        progressive: bool = False,
        shuffled: bool = False,
        whole: bool = False,
    ) -> Any:
        """Targets are numbers or class indices. If `progressive`, returns those scores.

        `order` names the rows to learn. If they are `shuffled`, there is no drift to follow.
        If they are the `whole` of the data, its classes are balanced at once.
        """
        learn = self._learn_integers if is_large_and_integral(rows) else self.core.learn
        if self.options.class_weight is None:
            scores = learn(rows, targets, weights, order, progressive, shuffled)
            self.warn_if_too_coarse()
            return scores
        with self.lock:
            if weights is not None:  # as the user gave them
                self.check(rows, targets, weights)
            weights, totals = self.class_weighted(
                targets, weights, at_once=whole or order is not None
            )
            scores = learn(rows, targets, weights, order, progressive, shuffled)
            self.class_totals = totals
        self.warn_if_too_coarse()
        return scores

    def warn_if_too_coarse(self) -> None:
        if self.options.dtype == "float64" or self.notes.get("warned_of_precision"):
            return
        if (precision := self.core.precision) in ("hampered", "redone"):
            self.notes["warned_of_precision"] = True
            warnings.warn(
                "the columns are too nearly collinear for dtype=float32, so the model "
                f"{'has started again' if precision == 'redone' else 'goes on'} in float64. "
                "It would be better for learning all the rows with dtype=float64",
                stacklevel=5,
            )

    def fit(self, rows: Any, targets: Any, weights: Any, seed: int) -> None:
        """Replaces what was learned by the optimum on these rows. The core must converge."""
        if self.options.class_weight is not None:
            if weights is not None:
                self.check(rows, targets, weights)
            weights, self.class_totals = self.class_weighted(targets, weights, at_once=True)
        if not is_large_and_integral(rows):
            self.core.fit(rows, targets, weights, seed)
        else:
            self.check(rows, targets := np.asarray(targets, np.float64), weights)
            self.core.fit_passes(
                lambda request: _core.sum_rows(request, in_blocks(rows, targets, weights)), seed
            )
        self.note_optimum()

    def note_optimum(self) -> None:
        self.notes["optimum_of"] = self.core.rows

    def class_weighted(self, targets: Any, weights: Any, *, at_once: bool) -> tuple[Floats, Floats]:
        """The weights under `class_weight`, and `class_totals` once they have been learned."""
        classes = np.asarray(targets, np.intp)
        weights = np.ones(len(classes)) if weights is None else np.asarray(weights, np.float64)
        if isinstance(self.options.class_weight, dict):
            return weights * self.class_factors()[classes], self.class_totals
        return balanced(classes, weights, self.padded_totals(), at_once=at_once)

    def class_factors(self) -> Floats:
        """What `class_weight` multiplies each class's weights by, given `class_totals`."""
        assert self.labels is not None
        if isinstance(rule := self.options.class_weight, dict):
            return np.array([rule.get(label, 1) for label in self.labels.values], np.float64)
        totals = self.padded_totals()
        return float(totals.sum()) / np.where(totals > 0, totals, np.inf)

    def padded_totals(self) -> Floats:
        totals = np.zeros(self.core.classes)
        totals[: len(self.class_totals)] = self.class_totals
        return totals

    def _learn_integers(
        self, rows: Any, targets: Any, weights: Any, order: Any, progressive: bool, shuffled: bool
    ) -> Any:
        """As the core's `learn`, which would convert an array of integers whole."""
        targets = np.asarray(targets, np.float64)
        self.check(rows, targets, weights)  # integers are finite, so no block can fail after this
        scores: list[Any] = []
        for block in blocks(rows):
            taken = block if order is None else order[block]
            shares = None if weights is None else weights[taken]
            scores.append(
                self.core.learn(rows[taken], targets[taken], shares, None, progressive, shuffled)
            )
        return np.concatenate(scores) if progressive else None

    def scores(self, rows: Any) -> Floats:
        if not is_large_and_integral(rows):
            return self.core.scores(rows)
        return np.concatenate([self.core.scores(rows[block]) for block in blocks(rows)])

    @property
    def has_columns(self) -> bool:
        """Whether a regression predicts a row of numbers, rather than one."""
        return self.targets > 1 or isinstance(self.options.quantile, tuple)

    def predictions(self, scores: Floats) -> Floats:
        """Of a regression. Sorting quantiles that cross never raises their total loss."""
        if isinstance(levels := self.options.quantile, tuple):
            return np.sort(scores, axis=1).take(np.argsort(np.argsort(levels)), axis=1)
        if self.options.link_power is None:
            return scores
        return np.exp(np.minimum(scores, MOST_LOG_MEAN))

    def intervals(self, rows: Any, coverage: float) -> Floats:
        """By row and target, the lower and the upper end."""
        if not self.options.intervals:
            raise ValueError(
                "the model keeps no intervals: fit it with intervals=True (--intervals)"
            )
        return self.core.intervals(rows, coverage).reshape(-1, self.targets, 2)

    def by_class(self, outputs: Floats) -> Floats:
        """Reorders the last axis from the core's outputs to the sorted labels."""
        if self.labels is None:
            return outputs
        if outputs.shape[-1] > 1:
            return outputs if self.labels.in_order else outputs.take(self.labels.order, axis=-1)
        return -outputs if self.labels.order == [1, 0] else outputs

    def coefficients(self) -> Floats:
        """A row for each output."""
        self._require_linear()
        with self.lock:
            coefficients = self.by_class(self.core.coef.T).T
        places = self.encoding.feature_order()
        return coefficients if places is None else coefficients[:, np.argsort(places)]

    def _require_linear(self) -> None:
        if self.options.basis != "linear":
            raise AttributeError(
                f"with basis={self.options.basis!r} the columns have no single coefficients; "
                "an additive model has curves() instead"
            )

    def intercepts(self) -> Floats:
        self._require_linear()
        with self.lock:
            return self.by_class(self.core.intercept)

    def feature_names(self) -> list[str]:
        """In the order of the coefficients."""
        return self.encoding.feature_names(self.core.features)

    def choices(self, scores: Floats) -> NDArray[np.intp]:
        """The predicted classes, as places among the sorted labels."""
        assert self.labels is not None
        scores = self.by_class(scores)
        if scores.shape[1] > 1:
            return scores.argmax(axis=1)
        return ((scores[:, 0] > 0) & (len(self.labels) > 1)).astype(np.intp)

    def classify(self, rows: Any) -> NDArray[np.intp]:
        """`choices` for these rows, in memory that does not grow with rows times classes."""
        assert self.labels is not None
        if self.core.outputs == 1 or rows.shape[0] == 1:
            return self.choices(self.scores(rows))
        parts = [rows[block] for block in blocks(rows)] if is_large_and_integral(rows) else [rows]
        chosen = np.concatenate(list(map(self.core.choices, parts)))
        return chosen if self.labels.in_order else np.argsort(self.labels.order)[chosen]

    def log_probabilities(self, scores: Floats) -> Floats:
        """A column for each of the sorted labels."""
        assert self.labels is not None
        if len(self.labels) == 1:
            return np.zeros_like(scores)
        return log_softmax(self.by_class(scores))

    def __reduce__(self) -> tuple[Any, ...]:
        from varinorm.model.saving import contents

        objects: list[Any] = []
        with self.lock:
            saved = contents(self, objects)
        return pickles.reduced("model", *saved, objects=objects, domain=self.options.domain)


_MODELS: weakref.WeakSet[Model] = weakref.WeakSet()


def _renew_locks() -> None:
    """Their holders do not exist in a forked child. A core that was in use there refuses calls."""
    for model in _MODELS:
        model.lock = threading.RLock()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_renew_locks)


def log_softmax(scores: Floats) -> Floats:
    """Of logits, a column a class; a single column is the second class's against the first."""
    if scores.shape[1] == 1:
        return -np.logaddexp(0, scores * [1, -1])
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
