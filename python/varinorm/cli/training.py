"""One pass of a model over a file."""

from __future__ import annotations

import argparse
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np

from varinorm._labels import Labels
from varinorm._model import CLASSIFICATION_LOSSES, Model, Options
from varinorm.cli import targets
from varinorm.cli.files import encoding_for
from varinorm.cli.scorecard import DriftWitness, Scorecard
from varinorm.columns.indexed import IndexEncoding
from varinorm.columns.table import ColumnEncoding, TableEncoding
from varinorm.readers.batches import Batch, Reader
from varinorm.readers.libsvm import LABEL, LibsvmReader
from varinorm.readers.shuffling import looks_sorted, shuffled
from varinorm.readers.threads import read_ahead

STEP_WORK = 2e9  # multiplications between two looks at the clock and at Ctrl-C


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
        self._args = args
        self._witness: DriftWitness | None = None
        self.encoding = self._resumed_encoding(resumed) if resumed else self._new_encoding()
        self.target = self.encoding.target if isinstance(self.encoding, TableEncoding) else LABEL

        self._fingerprint = reader.source.fingerprint()
        self._shuffle, self._seed, self._learned_before = args.shuffle, args.seed, 0
        stopped = resumed.notes.get("stopped_at") if resumed else None
        if stopped and self._fingerprint and stopped["fingerprint"] == self._fingerprint:
            self._shuffle, self._seed = stopped["shuffled"], stopped["seed"]
            self._learned_before = stopped["rows"]
            self.notes.append(f"went on after the {stopped['rows']:,} rows of the stopped run")

    def position(self) -> dict[str, Any]:
        """What a later run needs to take up the same file where this one is."""
        return {
            "fingerprint": self._fingerprint,
            "rows": max(self.rows_done, self._learned_before),
            "shuffled": self.shuffled,
            "seed": self._seed,
        }

    @property
    def shuffled(self) -> bool:
        return bool(self._shuffle)

    def drift(self) -> float | None:
        return self._witness.worsening() if self._witness else None

    def steps(self) -> Generator[None, None, None]:
        with closing(read_ahead(self._ordered_batches(), self.reader.source.stop)) as batches:
            for batch in batches:
                known = min(len(batch), max(0, self._learned_before - self.rows_done))
                self.rows_done += known
                if known < len(batch):
                    yield from self._learn(batch[known:] if known else batch)

    def _ordered_batches(self) -> Iterator[Batch]:
        batches = self._labelled_batches()
        if (first := next(batches, None)) is None:
            return
        if self._shuffle is None and looks_sorted(first.columns[self.target]):
            self._shuffle = True
            self.notes.append("the rows are sorted by their target, so they were shuffled")
        batches = chain([first], batches)
        if self._shuffle:
            batches = shuffled(batches, self.reader.batch_rows(), self._seed)
        yield from batches

    def _labelled_batches(self) -> Iterator[Batch]:
        empty_words = getattr(self.encoding, "empty_words", self._args.empty)
        for batch in self.reader.batches():
            labelled = targets.has_target(batch.columns[self.target], empty_words)
            if labelled.all():
                yield batch
                continue
            self.rows_without_target += int(np.count_nonzero(~labelled))
            if labelled.any():
                yield batch[np.flatnonzero(labelled)]

    def _learn(self, batch: Batch) -> Iterator[None]:
        target = batch.columns[self.target]
        with self.reader.placing_errors(batch):
            try:
                batch.extend(self.encoding)
            finally:  # after a bad cell too, so that the model still matches its encoding
                if self.model is not None:
                    self.model.grow(self.encoding.features)
            if self.model is None or self.scorecard is None:
                self.model = self._new_model(batch)
                self.scorecard = Scorecard(self.model)
            y = targets.read_targets(self.model, target, self.target, self.task_reason is not None)
            X = batch.encoded(self.encoding)
        if isinstance(self.encoding, TableEncoding):
            for column in self.encoding.columns:
                if column.kind == "identifier":
                    self.reader.wanted.pop(column.name, None)

        core = self.model.core
        width = {"dense": core.features, "sketch": 8 * core.sketch}.get(core.form)
        step = len(y)
        if width is not None:
            work = (core.features + 1) * (width + 8 * core.outputs)
            step = 256 * (1 + int(STEP_WORK / work) // 256)
        for start in range(0, len(y), step):
            part = slice(start, start + step)
            scores = np.empty((len(y[part]), core.outputs))
            core.learn(X[part], y[part], None, None, scores, self.shuffled)
            if self._witness is None and not self.shuffled:
                self._witness = DriftWitness(self.model, batch[part], y[part], scores)
            self.scorecard.add(scores, y[part])
            self.rows_done += len(scores)
            yield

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
        model = Model(options, self.encoding.features, Labels() if task != "regression" else None)
        model.encoding = self.encoding
        return model

    def _new_encoding(self) -> TableEncoding | IndexEncoding:
        reader, args = self.reader, self._args
        if isinstance(reader, LibsvmReader):
            if args.target not in (None, LABEL) or args.ignore or args.text:
                raise ValueError("a LIBSVM file has no named columns; its label is the target")
            return IndexEncoding()
        names = reader.names
        place = targets.find_column(args.target, names) if args.target else None
        target = names[targets.default_target(names) if place is None else place]
        ignored = {names[targets.find_column(name, names)] for name in args.ignore}
        text = {names[targets.find_column(name, names)] for name in args.text}
        for name in {"Unnamed: 0", "__index_level_0__"}.intersection(names) - text - {target}:
            ignored.add(name)
            self.notes.append(f"column {name!r} is a data frame's index, and was left out")
        columns = [
            ColumnEncoding(name, "text" if name in text else "empty")
            for name in names
            if name != target and name not in ignored
        ]
        if not columns:
            raise ValueError(f"there are no features: the only column read is {target!r}")
        reader.wanted = {n: place for place, n in enumerate(names) if n not in ignored - {target}}
        return TableEncoding(names, reader.named, target, columns, list(args.empty))

    def _resumed_encoding(self, model: Model) -> TableEncoding | IndexEncoding:
        reader, args = self.reader, self._args
        saved = {**model.options._asdict(), "loss": model.options.loss_name, "task": model.task}
        for name, value in saved.items():
            if getattr(args, name, None) not in (None, value):
                raise ValueError(f"--{name} cannot change on resuming; the model's is {value}")
        names = reader.names
        place = targets.find_column(args.target, names) if args.target else None
        target = names[targets.default_target(names) if place is None else place]
        model.encoding = encoding = encoding_for(model, reader, target)
        if isinstance(encoding, TableEncoding):
            places = encoding.locate(names, reader.named)
            if places.get(encoding.target) is None or place not in (None, places[encoding.target]):
                raise ValueError(f"the model's target is the column {encoding.target!r}")
            encoding.empty_words = sorted({*encoding.empty_words, *args.empty})
            kept = {encoding.target, *(column.name for column in encoding.columns)}
            reader.wanted = {name: place for name, place in places.items() if name in kept}
        return encoding
