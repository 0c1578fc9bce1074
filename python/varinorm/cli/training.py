"""A model learns a file once, in the file's order, which gives the progressive loss."""

import argparse
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from varinorm.cli import files, targets
from varinorm.cli.encodings import new_encoding, resumed_encoding
from varinorm.cli.order import OrderWitness
from varinorm.cli.position import Bookmark, Position
from varinorm.cli.roles import review_numbers
from varinorm.cli.scorecard import Scorecard
from varinorm.features.arrays import Column, Floats, SparseRows
from varinorm.features.table import TableEncoding
from varinorm.model.labels import Labels
from varinorm.model.model import Model
from varinorm.model.options import CLASSIFICATION_LOSSES, Options
from varinorm.model.training import learn_in_steps
from varinorm.readers.batches import Batch, Reader
from varinorm.readers.libsvm import LABEL
from varinorm.readers.shuffling import Spill, looks_sorted, shuffled
from varinorm.readers.threads import read_ahead

Encoded = tuple[Floats | SparseRows, Floats, Floats | None]  # rows, targets and weights
MOST_PIPE_BYTES = 1 << 30  # kept for further passes; a longer pipe may never end


class Training:
    """Iterate over `steps`. After each, `model` is whole and may be saved."""

    def __init__(
        self,
        reader: Reader,
        args: argparse.Namespace,
        resumed: Model | None,
        reading: files.Reading,
        write: Callable[[Model, Floats], None] | None,
    ) -> None:
        """`write` is given each row's scores from just before it."""
        self.reader = reader
        self.model = resumed
        self.scorecard = Scorecard(resumed) if resumed else None
        self.task_reason: str | None = None
        self.notes: list[str] = []
        self.rows_without_target = 0
        self.saved_by = "first pass"  # or how `refit` has replaced the model
        self.saved_scorecard: Scorecard | None = None
        self._args = args
        self._witness: OrderWitness | None = None
        self._piped: Spill[Batch] | None = None
        self.encoding = (
            resumed_encoding(reader, args, resumed) if resumed else new_encoding(reader, args)
        )
        self.target = self.encoding.target_name() or LABEL
        self._more_targets: list[str] = getattr(self.encoding, "more_targets", [])
        if len(args.more_targets) not in (0, len(self._more_targets)):
            raise ValueError("several targets need a table, and cannot change on resuming")

        self._reading, self._write = reading, write
        self._is_new = resumed is None

        self.bookmark = Bookmark(reader.source, self.target, resumed)
        self._shuffle, self.seed = args.shuffle, args.seed
        earlier = resumed.notes if resumed else {}
        if self._shuffle is None and (args.horizon or earlier.get("keeps_order") or write):
            self._shuffle = False
        self.keeps_order = self._shuffle is False
        self._ordered = bool(resumed and resumed.follower)
        self.outliers_before = resumed.core.skipped if resumed else 0
        self._is_complete = False

    @property
    def rows_done(self) -> int:
        """By this run, or by the earlier run that it takes up."""
        return self.bookmark.rows

    def position(self) -> Position:
        assert self.model is not None
        shuffled = self.shuffled and not self._is_complete
        return self.bookmark.position(
            self.model, shuffled=shuffled, seed=self.seed, ordered=self.ordered()
        )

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

    def can_read_again(self) -> bool:
        return self.bookmark.fingerprint is not None or self._piped is not None

    def close(self) -> None:
        piped, self._piped = self._piped, None
        if piped is not None:
            with suppress(OSError):
                piped.close()

    def steps(self) -> Generator[None]:
        """It also yields while a pipe is idle."""
        pause = Batch(np.empty(0, int), {})
        with closing(
            read_ahead(self._ordered_batches(), self.reader.source.stop, pause)
        ) as batches:
            for batch in batches:
                if known := min(len(batch), self.bookmark.rows_to_pass):
                    self.bookmark.count(batch[:known])
                if known < len(batch):
                    yield from self._learn(batch[known:] if known else batch)
                elif self.scorecard:
                    yield
        if self.bookmark.rows_to_pass:
            self.bookmark.check_passed()
        self._is_complete = True

    def batches_again(self) -> Iterator[Batch]:
        if self._piped is not None:
            yield from self._piped
            return
        with files.opened(self._args, self._reading) as reader:
            reader.wanted, reader.as_text = self.reader.wanted, self.reader.as_text
            left = self.rows_done  # the file may have grown meanwhile
            for batch in self._labelled(reader):
                yield batch[:left]
                if (left := left - len(batch)) <= 0:
                    return

    def _ordered_batches(self) -> Iterator[Batch]:
        batches = self._labelled(self.reader)
        if (first := next(batches, None)) is None:
            return
        self.bookmark.open_at(first)
        if earlier := self.bookmark.earlier:
            self._shuffle, self.seed, self._ordered = (
                earlier.shuffled,
                earlier.seed,
                earlier.ordered,
            )
            self.notes.append(f"went on after the {earlier.rows:,} rows that the model had learned")
        if self._is_new and isinstance(self.encoding, TableEncoding):
            self.notes += review_numbers(self.encoding, first, self._args.keep)
        if self._shuffle is None and looks_sorted(first.columns[self.target]):
            self._shuffle = True
            self.notes.append("the rows are sorted by their target, so they were shuffled")
        batches = chain([first], batches)
        if self._shuffle:
            batches = shuffled(batches, self.reader.batch_rows(), self.seed)
        if self.bookmark.fingerprint is None and self.reads_again():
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

    def _has_target(self, batch: Batch) -> NDArray[np.bool_]:
        empty_words = getattr(self.encoding, "empty_words", self._args.empty)
        names = self.target, *self._more_targets
        present = [targets.has_target(batch.columns[name], empty_words) for name in names]
        return np.asarray(np.logical_and.reduce(present))

    def _labelled(self, reader: Reader) -> Iterator[Batch]:
        """Every row, if each is to be predicted."""
        for batch in reader.batches():
            labelled = self._has_target(batch)
            if reader is self.reader:
                self.rows_without_target += int(np.count_nonzero(~labelled))
            if labelled.all() or self._write:
                yield batch
            elif labelled.any():
                yield batch[np.flatnonzero(labelled)]

    def _learn(self, batch: Batch) -> Iterator[None]:
        if self.model is not None and self.model.follower:
            if not self.shuffled:
                self.model.core.restore(self.model.follower)
            self.model.follower = {}
        if self.model is not None and self.keeps_order and self.model.options.horizon is None:
            self.model.follow_next_row()
        labelled = self._has_target(batch)
        with self.reader.placing_errors(batch):
            if self.model is None or self.scorecard is None:
                self.encoding.observe(batch)
                self.model = self._new_model(batch.columns[self.target][np.flatnonzero(labelled)])
                self.scorecard = Scorecard(self.model)
            else:
                self.model.observe(batch, self.encoding)
        if isinstance(self.encoding, TableEncoding):
            self.encoding.decimal = self.encoding.decimal or self.reader.decimal
        X, y, weights = self.encoded(batch, self.model)
        for column in self.encoding.table_columns():
            if column.kind == "identifier":
                self.reader.wanted.pop(column.name, None)
            elif column.kind == "text":
                self.reader.as_text.add(column.name)

        if self._witness is None:
            self._witness = OrderWitness(self.model, self.scorecard, self.reader.batch_rows())
        for part, scores in learn_in_steps(self.model, X, y, weights, shuffled=self.shuffled):
            self.bookmark.count(rows := batch[part])
            if self._write:
                self._write(self.model, scores)
                if (kept := labelled[part]).any():
                    self.scorecard.add(scores[kept], y[part][kept])
            else:
                self._witness.add(rows, y[part], self.scorecard.add(scores, y[part]))
            yield

    def encoded(self, batch: Batch, model: Model) -> Encoded:
        """A row without a target has no weight."""
        kept = np.flatnonzero(self._has_target(batch)) if self._write else None
        labelled = batch if kept is None else batch[kept]
        with self.reader.placing_errors(labelled):
            guessed = self.task_reason is not None
            columns = [
                targets.read_targets(model, labelled.columns[name], name, guessed)
                for name in (self.target, *self._more_targets)
            ]
            y = np.column_stack(columns) if self._more_targets else columns[0]
            name = getattr(self.encoding, "weight", None)
            weights = targets.read_weights(labelled.columns[name], name) if name else None
        if kept is not None:
            all_y, all_weights = np.ones((len(batch), *y.shape[1:])), np.zeros(len(batch))
            all_y[kept], all_weights[kept] = y, 1 if weights is None else weights
            y, weights = all_y, all_weights
        with self.reader.placing_errors(batch):
            return self.encoding.read(batch), y, weights

    def _new_model(self, first_targets: Column) -> Model:
        args = self._args
        task = args.task
        if task is None and args.loss:
            task = "classification" if args.loss in CLASSIFICATION_LOSSES else "regression"
        if task is None and (self._more_targets or args.intervals):
            task = "regression"
        if task is None:
            task, self.task_reason = targets.choose_task(
                first_targets, self.target, self.reader.source.hurried
            )
        given = {name: getattr(args, name, None) for name in Options._fields}
        usual = (
            Options("logistic") if task == "classification" else Options("squared", intervals=True)
        )
        options = usual._replace(**{k: value for k, value in given.items() if value is not None})
        if task == "regression" and options.class_weight is not None:
            raise ValueError("--class-weight is for classes; add --task classification")
        if self.keeps_order and options.horizon is None:
            options = options._replace(horizon=1)
        labels = None if task == "regression" else Labels()
        return Model(
            options, self.encoding.features, labels, self.encoding, 1 + len(self._more_targets)
        )
