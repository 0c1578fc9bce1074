"""A model learns a file once, in the file's order, which gives the progressive loss."""

from __future__ import annotations

import argparse
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import chain
from typing import Any

import numpy as np

from varinorm.cli import targets
from varinorm.cli.encodings import expected_names, new_encoding, resumed_encoding
from varinorm.cli.files import reader_of
from varinorm.cli.order import OrderWitness
from varinorm.cli.scorecard import Scorecard
from varinorm.features.arrays import Floats, SparseRows
from varinorm.model.labels import Labels
from varinorm.model.model import Model
from varinorm.model.options import CLASSIFICATION_LOSSES, Options
from varinorm.model.training import learn_in_steps
from varinorm.readers.batches import Batch, Reader
from varinorm.readers.libsvm import LABEL
from varinorm.readers.shuffling import Spill, looks_sorted, shuffled
from varinorm.readers.source import Source
from varinorm.readers.threads import read_ahead

MOST_PIPE_BYTES = 1 << 30  # kept for further passes; a longer pipe may never end


class Training:
    """Iterate over `steps`. After each, `model` is whole and may be saved."""

    def __init__(self, reader: Reader, args: argparse.Namespace, resumed: Model | None) -> None:
        self.reader = reader
        self.model = resumed
        self.scorecard = Scorecard(resumed) if resumed else None
        self.task_reason: str | None = None
        self.notes: list[str] = []
        self.rows_done = 0  # by this run, or by the stopped run that it takes up
        self.rows_without_target = 0
        self.saved_by = "first pass"  # or how `refit` has replaced the model
        self.saved_scorecard: Scorecard | None = None
        self._args = args
        self._known_names = expected_names(args, resumed)
        self._witness: OrderWitness | None = None
        self._piped: Spill[Batch] | None = None
        self.encoding = (
            resumed_encoding(reader, args, resumed) if resumed else new_encoding(reader, args)
        )
        self.target = self.encoding.target_name() or LABEL

        self._fingerprint = reader.source.fingerprint()
        self._shuffle, self.seed, self._learned_before = args.shuffle, args.seed, 0
        earlier = resumed.notes if resumed else {}
        if self._shuffle is None and (args.horizon or earlier.get("keeps_order")):
            self._shuffle = False
        self.keeps_order = self._shuffle is False
        self._ordered = bool(resumed and resumed.follower)
        self.has_other_rows = resumed is not None  # than this file's
        self.outliers_before = resumed.core.skipped if resumed else 0
        stopped = earlier.get("stopped_at")
        if stopped and self._fingerprint and stopped["fingerprint"] == self._fingerprint:
            self._shuffle, self.seed = stopped["shuffled"], stopped["seed"]
            self._learned_before, self._ordered = stopped["rows"], stopped["ordered"]
            self.has_other_rows = resumed is not None and resumed.rows_given > stopped["rows"]
            self.notes.append(f"went on after the {stopped['rows']:,} rows of the stopped run")

    def position(self) -> dict[str, Any]:
        """What a later run needs to take up the same file where this one is."""
        return {
            "fingerprint": self._fingerprint,
            "rows": max(self.rows_done, self._learned_before),
            "shuffled": self.shuffled,
            "seed": self.seed,
            "ordered": self.ordered(),
        }

    @property
    def shuffled(self) -> bool:
        return bool(self._shuffle)

    def ordered(self) -> bool:
        """Whether the model follows an order that nobody asked it to follow."""
        if self.shuffled or self.keeps_order:
            return False
        return self._ordered or bool(self._witness and self._witness.finds_order())

    def reads_again(self) -> bool:
        """Whether the model to save may gain from more passes."""
        return bool(self._args.model) and self._args.passes != 1 and not self.keeps_order

    def close(self) -> None:
        piped, self._piped = self._piped, None
        if piped is not None:
            with suppress(OSError):
                piped.close()

    def steps(self) -> Generator[None, None, None]:
        with closing(read_ahead(self._ordered_batches(), self.reader.source.stop)) as batches:
            for batch in batches:
                known = min(len(batch), max(0, self._learned_before - self.rows_done))
                self.rows_done += known
                if known < len(batch):
                    yield from self._learn(batch[known:] if known else batch)

    def batches_again(self) -> Iterator[Batch]:
        if self._piped is not None:
            yield from self._piped
            return
        if self._fingerprint is None:
            raise ValueError("the pipe was too long to keep; name a file instead")
        first = self.reader.source
        with closing(Source(first.path, first.encoding, first.stop)) as source:
            reader = reader_of(source, self._args, self._known_names)
            reader.wanted = self.reader.wanted
            left = self.rows_done  # the file may have grown meanwhile
            for batch in self._labelled(reader):
                yield batch[:left]
                if (left := left - len(batch)) <= 0:
                    return

    def _ordered_batches(self) -> Iterator[Batch]:
        batches = self._labelled(self.reader)
        if (first := next(batches, None)) is None:
            return
        if self._shuffle is None and looks_sorted(first.columns[self.target]):
            self._shuffle = True
            self.notes.append("the rows are sorted by their target, so they were shuffled")
        batches = chain([first], batches)
        if self._shuffle:
            batches = shuffled(batches, self.reader.batch_rows(), self.seed)
        if self._fingerprint is None and self.reads_again():
            self._piped = Spill()
        for batch in batches:
            self._keep(batch)
            yield batch

    def _keep(self, batch: Batch) -> None:
        """A full disk must not stop the first pass."""
        with suppress(OSError):
            if self._piped is not None and self._piped.bytes <= MOST_PIPE_BYTES:
                return self._piped.add(batch)
        self.close()

    def _labelled(self, reader: Reader) -> Iterator[Batch]:
        empty_words = getattr(self.encoding, "empty_words", self._args.empty)
        for batch in reader.batches():
            labelled = targets.has_target(batch.columns[self.target], empty_words)
            if reader is self.reader:
                self.rows_without_target += int(np.count_nonzero(~labelled))
            if labelled.any():
                yield batch if labelled.all() else batch[np.flatnonzero(labelled)]

    def _learn(self, batch: Batch) -> Iterator[None]:
        if self.model is not None and self.model.follower:
            if not self.shuffled:
                self.model.core.restore(self.model.follower)
            self.model.follower = {}
        if self.model is not None and self.keeps_order and self.model.options.horizon is None:
            self.model.follow_next_row()
        with self.reader.placing_errors(batch):
            try:
                self.encoding.observe(batch)
            finally:  # after a bad cell too, so that the model still matches its encoding
                if self.model is not None:
                    self.model.grow(self.encoding.features)
            if self.model is None or self.scorecard is None:
                self.model = self._new_model(batch)
                self.scorecard = Scorecard(self.model)
        X, y = self.encoded(batch, self.model)
        for column in self.encoding.table_columns():
            if column.kind == "identifier":
                self.reader.wanted.pop(column.name, None)

        if self._witness is None:
            self._witness = OrderWitness(self.model, self.scorecard, self.reader.batch_rows())
        for part, scores in learn_in_steps(self.model, X, y, shuffled=self.shuffled):
            self.rows_done += len(scores)
            self._witness.add(batch[part], y[part], self.scorecard.add(scores, y[part]))
            yield

    def encoded(self, batch: Batch, model: Model) -> tuple[Floats | SparseRows, Floats]:
        with self.reader.placing_errors(batch):
            guessed = self.task_reason is not None
            y = targets.read_targets(model, batch.columns[self.target], self.target, guessed)
            return self.encoding.read(batch), y

    def _new_model(self, batch: Batch) -> Model:
        args = self._args
        task = args.task
        if task is None and args.loss:
            task = "classification" if args.loss in CLASSIFICATION_LOSSES else "regression"
        if task is None:
            task, self.task_reason = targets.choose_task(batch.columns[self.target], self.target)
        given = {name: getattr(args, name, None) for name in Options._fields}
        options = Options("logistic" if task == "classification" else "squared")._replace(
            **{name: value for name, value in given.items() if value is not None}
        )
        if task == "regression" and options.class_weight is not None:
            raise ValueError("--class-weight is for classes; add --task classification")
        if self.keeps_order and options.horizon is None:
            options = options._replace(horizon=1)
        labels = None if task == "regression" else Labels()
        return Model(options, self.encoding.features, labels, self.encoding)
