"""Whether the order of a file's rows has shaped the model that learned them."""

import math

import numpy as np

from varinorm.cli.scorecard import Scorecard
from varinorm.features.arrays import Floats
from varinorm.model.model import Model
from varinorm.readers.batches import Batch

NOTABLE = 0.02  # a smaller relative change is not worth a second pass
SAMPLE_SHARE = 25  # one row in so many of a first full batch is kept, and ever fewer later


class OrderWitness:
    """In a random order, neighbours' targets are no more alike than any two, and more learning
    leaves earlier rows predicted no worse."""

    def __init__(self, model: Model, scorecard: Scorecard, batch_rows: int) -> None:
        self._model, self._scorecard, self._batch_rows = model, scorecard, batch_rows
        self._samples: list[
            tuple[Batch, Floats, int]
        ] = []  # rows, targets, rows that each stands for
        self._first_loss = 0.0
        self._gaps = 0.0
        self._pairs = 0

    def add(self, rows: Batch, targets: Floats, losses: Floats) -> None:
        """Rows that the scorecard has just counted."""
        gaps = np.diff(targets, axis=0)
        with np.errstate(over="ignore"):
            self._gaps += (
                np.square(gaps).sum() / self._model.targets
                if self._model.labels is None
                else (gaps != 0).sum()
            )
        self._pairs += len(gaps)
        seen = self._scorecard.rows
        stride = 1 + SAMPLE_SHARE * seen // self._batch_rows
        if len(sample := np.arange((len(rows) - seen) % stride, len(rows), stride)):
            self._samples.append((rows[sample], targets[sample], stride))
            self._first_loss += stride * float(losses[sample].sum())

    def finds_order(self) -> bool:
        # Von Neumann's ratio, whose standard error is about 1 / sqrt(pairs).
        margin = max(NOTABLE, 4 / math.sqrt(self._pairs + 1))
        if self._gaps < (1 - margin) * self._pairs * self._scorecard.unlikeness():
            return True
        model, scorecard = self._model, Scorecard(self._model)
        loss = sum(
            stride * float(scorecard.add(model.scores(model.encoding.read(rows)), targets).sum())
            for rows, targets, stride in self._samples
        )
        return loss > (1 + NOTABLE) * self._first_loss
