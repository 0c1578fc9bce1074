"""The progressive loss of a run, beside that of the best constant prediction."""

import math
from typing import Any

import numpy as np

from varinorm.features.arrays import Floats
from varinorm.model.model import Model, log_softmax

# The learning curve is sampled at these row counts, so its size is bounded.
CURVE_ROWS = np.array(sorted({int(1.02**power) for power in range(1_500)}))


class Scorecard:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.loss_name = "mean squared error" if model.labels is None else "log-loss"
        self.rows = 0
        self.curve: list[tuple[int, float]] = []  # (rows, their total loss)
        self._total_loss = 0.0
        self._class_counts = np.zeros(0)
        self._correct = 0
        self._mean = self._squares = 0.0  # of the targets, the second about the first
        self._absolute_error = 0.0
        self._below = 0

    @property
    def loss(self) -> float:
        return self._total_loss / max(1, self.rows)

    def add(self, scores: Floats, targets: Floats) -> Floats:
        """Returns the loss of each row."""
        with np.errstate(over="ignore"):
            regression = self._model.labels is None
            losses = (self._add_numbers if regression else self._add_classes)(scores, targets)
            totals = self._total_loss + np.cumsum(losses)
        marks = CURVE_ROWS[(self.rows < CURVE_ROWS) & (self.rows + len(losses) >= CURVE_ROWS)]
        self.curve += zip(marks.tolist(), totals[marks - self.rows - 1].tolist(), strict=True)
        self._total_loss = float(totals[-1])
        self.rows += len(losses)
        return losses

    def unlikeness(self) -> float:
        """Of two random targets: their mean squared gap, or the chance that they differ."""
        if self._model.labels is None:
            return 2 * self._squares / self.rows
        return 1 - float(np.square(self._class_counts / self.rows).sum())

    def figures(self) -> dict[str, Any]:
        """Those named constant_* are the best that one fixed answer gets, in hindsight."""
        figures: dict[str, Any] = {"loss": self.loss, "loss_name": self.loss_name}
        if self._model.labels is None:
            figures["constant_loss"] = self._squares / self.rows
            figures["mean_absolute_error"] = self._absolute_error / self.rows
            if self._model.options.loss == "quantile":
                figures["share_below"] = self._below / self.rows
        else:
            shares = self._class_counts[self._class_counts > 0] / self.rows
            figures["constant_loss"] = abs(float(shares @ np.log(shares)))
            figures["accuracy"] = self._correct / self.rows
            figures["constant_accuracy"] = float(shares.max())
        return {k: None if v in (math.inf, -math.inf) or v != v else v for k, v in figures.items()}

    def _add_numbers(self, scores: Floats, targets: Floats) -> Floats:
        errors = scores[:, 0] - targets
        self._absolute_error += float(np.abs(errors).sum())
        self._below += int(np.count_nonzero(errors > 0))
        # Chan's update, which stays exact under a large offset.
        shift, share = targets.mean() - self._mean, len(targets) / (self.rows + len(targets))
        self._squares += float(targets.var() * len(targets) + shift * shift * self.rows * share)
        self._mean += float(shift * share)
        return errors * errors

    def _add_classes(self, scores: Floats, targets: Floats) -> Floats:
        classes = targets.astype(np.intp)
        counts = np.bincount(classes, minlength=self._model.core.classes).astype(np.float64)
        counts[: len(self._class_counts)] += self._class_counts
        self._class_counts = counts
        if scores.shape[1] > 1:
            self._correct += int(np.count_nonzero(scores.argmax(axis=1) == classes))
            return -log_softmax(scores)[np.arange(len(classes)), classes]
        logits = scores[:, 0]
        self._correct += int(np.count_nonzero((logits > 0) == classes))
        # ln(1 + exp(-margin)), in the functions that NumPy vectorises.
        losses: Floats = np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0)
        return losses - logits * targets
