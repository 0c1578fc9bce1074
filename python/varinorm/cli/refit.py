"""After the first pass: the model to save, from the same rows again, and its loss on them."""

import argparse
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

import numpy as np

from varinorm import _core
from varinorm.cli.scorecard import Scorecard
from varinorm.cli.training import Encoded, Training
from varinorm.features.arrays import Floats
from varinorm.model import saving
from varinorm.model.model import Model
from varinorm.model.training import learn_in_steps
from varinorm.readers.batches import Batch
from varinorm.readers.shuffling import Spill, shuffled
from varinorm.readers.threads import read_ahead

Tick = Callable[[int], None]  # is told the rows done in this pass, and may raise to stop


def refit(training: Training, args: argparse.Namespace, tick: Tick) -> None:
    """The model is replaced only by a complete one."""
    model = training.model
    assert model is not None
    ordered = training.ordered() and model.options.method != "ridge"
    with closing(_Rows(training, model, tick)) as rows:
        if model.core.converges and not training.bookmark.has_other_rows:
            core = _optimum(model, rows, args)
            training.saved_by = "optimum"
        elif ordered:
            core = _shuffled_pass(training, model, args, tick)
            training.saved_by = "shuffled pass"
        else:
            core = model.core
        model.follower, model.core = model.core.state() if ordered else {}, core
        if training.saved_by == "optimum":
            model.note_optimum()
        scorecard = Scorecard(model)
        for X, y, _ in rows:
            for start in range(0, len(y), model.rows_at_once):
                part = slice(start, start + model.rows_at_once)
                scorecard.add(model.scores(X[part]), y[part])
        training.saved_scorecard = scorecard


class _Rows:
    """The file is read and encoded once more. Later passes come from a temporary file."""

    def __init__(self, training: Training, model: Model, tick: Tick) -> None:
        self._training, self._model, self._tick = training, model, tick
        self._spill: Spill[Encoded] | None = None

    def keep(self) -> None:
        self._spill = Spill()
        for encoded in self._ticking(self._read()):
            self._spill.add(encoded)

    def __iter__(self) -> Iterator[Encoded]:
        return self._ticking(self._read() if self._spill is None else iter(self._spill))

    def close(self) -> None:
        if self._spill is not None:
            self._spill.close()

    def _read(self) -> Iterator[Encoded]:
        with closing(_ahead(self._training, self._training.batches_again())) as batches:
            for batch in batches:
                yield self._training.encoded(batch, self._model)

    def _ticking(self, batches: Iterator[Encoded]) -> Iterator[Encoded]:
        done = 0
        for encoded in batches:
            yield encoded
            self._tick(done := done + len(encoded[1]))


def _ahead(training: Training, batches: Iterator[Batch]) -> Generator[Batch]:
    return read_ahead(batches, training.reader.source.stop)


def _optimum(model: Model, rows: _Rows, args: argparse.Namespace) -> _core.LinearModel:
    factors = None if model.options.class_weight is None else model.class_factors()

    def weighted(batch: Encoded) -> Encoded:
        X, y, weights = batch
        if factors is None:
            return batch
        return X, y, factors[y.astype(int)] * (1 if weights is None else weights)

    def measure(request: dict[str, Floats]) -> dict[str, Floats]:
        return _core.sum_rows(request, map(weighted, rows))

    rows.keep()
    core = model.options.new_core(model.core.features, model.core.classes, model.targets)
    if args.passes is None:
        core.fit_passes(measure, args.seed % 2**32)
    else:
        start = np.c_[model.core.intercept, model.core.coef]
        core.fit_passes(measure, args.seed % 2**32, args.passes - 1, start)
    return core


def _shuffled_pass(
    training: Training, model: Model, args: argparse.Namespace, tick: Tick
) -> _core.LinearModel:
    """For the paper's learner alone, and for a model that holds other rows than these."""
    if training.bookmark.has_other_rows:
        steady = saving.load(args.resume)
        steady.core.grow(model.core.features, model.core.classes)
        steady.labels = model.labels
    else:
        steady = Model(model.options, model.core.features, model.labels, targets=model.targets)
    done = 0
    mixed = shuffled(training.batches_again(), training.reader.batch_rows(), training.seed)
    with closing(_ahead(training, mixed)) as batches:
        for batch in batches:
            for _, scores in learn_in_steps(steady, *training.encoded(batch, model), shuffled=True):
                tick(done := done + len(scores))
    return steady.core
