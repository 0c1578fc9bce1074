"""The progressive loss of a run, beside that of the best constant prediction."""

import math
from typing import Any

import numpy as np

from varinorm.features.arrays import Floats
from varinorm.model.model import Model, log_softmax

# The learning curve is sampled at these row counts, so its size is bounded.
CURVE_ROWS = np.array(sorted({int(1.02**power) for power in range(1_500)}))

# For the AUC, asinh(logit) is rounded to these steps, within this of 0.
_STEPS, _WIDEST = 1024, 6


class Scorecard:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.loss_name = "mean squared error" if model.labels is None else "log-loss"
        self._power = model.options.link_power
        if self._power is not None:
            self.loss_name = "mean deviance"
        self._levels = np.atleast_1d(model.options.quantile)
        self.rows = 0
        self.curve: list[tuple[int, float]] = []  # (rows, their total loss)
        self._total_loss = 0.0
        self._class_counts = np.zeros(0)
        self._correct = 0
        self._ranks = np.zeros((2, 2 * _STEPS * _WIDEST + 1))  # counts by class and logit
        self._mean = np.zeros(model.targets)
        self._squares = 0.0  # of the targets about their means
        self._unit_deviance = 0.0  # of predicting 1
        self._absolute_error = 0.0
        self._below = np.zeros(model.core.outputs)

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
            if self._power is not None:  # the deviance is a Bregman divergence
                at_mean = _deviance(self._mean, np.ones(1), self._power).mean()
                figures["constant_loss"] = self._unit_deviance / self.rows - float(at_mean)
            figures["mean_absolute_error"] = self._absolute_error / self.rows
            if self._model.options.loss == "quantile":
                below = self._below / self.rows
                figures["share_below"] = below.tolist() if len(below) > 1 else below.item()
        else:
            shares = self._class_counts[self._class_counts > 0] / self.rows
            figures["constant_loss"] = abs(float(shares @ np.log(shares)))
            figures["accuracy"] = self._correct / self.rows
            figures["constant_accuracy"] = float(shares.max())
            if self._model.core.classes == 2 and len(shares) == 2:
                others, seconds = self._ranks / self._ranks.sum(axis=1, keepdims=True)
                figures["auc"] = float(seconds @ (np.cumsum(others) - others / 2))
        return {k: None if v in (math.inf, -math.inf) or v != v else v for k, v in figures.items()}

    def _add_numbers(self, scores: Floats, targets: Floats) -> Floats:
        """Of several targets, their mean loss; of several quantiles, the middle one's."""
        predictions, targets = self._model.predictions(scores), targets.reshape(len(scores), -1)
        self._below += np.count_nonzero(predictions > targets, axis=0)
        if len(self._levels) > 1:
            predictions = predictions[:, [np.abs(self._levels - 0.5).argmin()]]
        errors = predictions - targets
        self._absolute_error += float(np.abs(errors).mean() * len(errors))
        # Chan's update, which stays exact under a large offset.
        shift, share = targets.mean(0) - self._mean, len(targets) / (self.rows + len(targets))
        self._squares += float(
            np.mean(targets.var(0) * len(targets) + shift**2 * self.rows * share)
        )
        self._mean += shift * share
        losses: Floats = errors * errors
        if self._power is not None:
            self._unit_deviance += float(_deviance(targets, np.ones(1), self._power).mean(1).sum())
            losses = _deviance(targets, np.maximum(predictions, 1e-300), self._power)
        return losses.mean(axis=1) if losses.shape[1] > 1 else losses[:, 0]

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
        if len(counts) == 2:
            steps = (np.arcsinh(logits).clip(-_WIDEST, _WIDEST) + _WIDEST) * _STEPS
            cells = classes * self._ranks.shape[1] + steps.astype(np.intp)
            np.add.at(self._ranks.reshape(-1), cells, 1.0)
        # ln(1 + exp(-margin)), in the functions that NumPy vectorises.
        losses: Floats = np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0)
        return losses - logits * targets


def _deviance(targets: Floats, means: Floats, power: float) -> Floats:
    """Tweedie's, for each target."""
    ratios = np.maximum(targets / means, 1e-300)

    def logarithm(order: float) -> Floats:  # Box and Cox's
        return np.log(ratios) if order == 0 else (ratios**order - 1) / order

    halves = ratios * logarithm(1 - power) - logarithm(2 - power)
    return np.asarray(2 * means ** (2 - power) * halves)
