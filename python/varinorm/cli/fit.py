"""`varinorm fit`: the options, the progress bar, checkpoints and Ctrl-C."""

from __future__ import annotations

import argparse
import importlib
import itertools
import json
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from varinorm.cli import INTERRUPTED, files, summary, targets
from varinorm.cli.encodings import expected_names
from varinorm.cli.progress import progress_bar
from varinorm.cli.refit import refit
from varinorm.cli.training import Training
from varinorm.model import saving
from varinorm.model.options import CLASSIFICATION_LOSSES, METHODS, NORMS, REGRESSION_LOSSES

# After Ctrl-C, rows already taken from a pipe are learned for this long: they cannot be read again.
DRAIN_SECONDS = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--target",
        metavar="COLUMN",
        help="its name or number; default: target, label, class or the last",
    )
    add("--model", metavar="OUT", help="save the model here")
    add("--resume", metavar="MODEL", help="go on from this model or checkpoint")
    add("--plot", metavar="PNG", help="draw the learning curve")
    add("--json", action="store_true", help="print the summary as one JSON object")
    add(
        "--checkpoint",
        type=float,
        default=60,
        metavar="SECONDS",
        help="how often OUT.checkpoint is written (default: 60)",
    )
    add = parser.add_argument_group("the model").add_argument
    add("--task", type=_task, choices=("classification", "regression"))
    add("--loss", choices=CLASSIFICATION_LOSSES + REGRESSION_LOSSES)
    add("--quantile", type=float, metavar="Q", help="for --loss quantile (default: 0.5)")
    add("--norm", choices=NORMS, help="default: auto, which chooses by the number of features")
    add("--sketch", type=int, metavar="K", help="keep only K directions of the matrix")
    add("--method", choices=METHODS, help="default: mixture; ridge is exact least squares")
    add(
        "--horizon",
        type=int,
        metavar="ROWS",
        help="predict this far ahead of the last label, and keep the rows in order",
    )
    add(
        "--passes",
        type=int,
        metavar="N",
        help="at most this many; default: while they pay. 1 saves the online model",
    )
    add(
        "--class-weight",
        action="append",
        metavar="LABEL=WEIGHT",
        help="may be repeated; or the one word balanced",
    )
    add = parser.add_argument_group("rows and columns").add_argument
    add(
        "--shuffle",
        action=argparse.BooleanOptionalAction,
        help="default: if sorted by the target; --no-shuffle keeps a model that follows drift",
    )
    add("--seed", type=int, default=0, help="of the shuffle (default: 0)")
    for option, metavar, purpose in (
        ("--ignore", "COLUMN", "leave it out"),
        ("--text", "COLUMN", "read it as categories, though it looks like numbers or identifiers"),
        ("--empty", "WORD", "count this word as an empty cell"),
    ):
        add(
            option, action="append", default=[], metavar=metavar, help=f"{purpose}; may be repeated"
        )
    files.add_data_arguments(parser)


def _task(name: str) -> str:
    return "classification" if name in ("binary", "multiclass") else name


def run(args: argparse.Namespace) -> int:
    files.check_outputs([args.model, args.plot], [args.data])
    files.check_outputs([args.plot], [args.resume])
    if args.seed < 0:
        raise ValueError(f"--seed must not be negative, but is {args.seed}")
    if args.quantile is not None and args.loss not in (None, "quantile"):
        raise ValueError("--quantile goes with --loss quantile")
    if args.quantile is not None:
        args.loss = "quantile"
    if args.horizon is not None and args.horizon < 1:
        raise ValueError(f"--horizon must be at least 1, but is {args.horizon}")
    if args.passes is not None and args.passes < 1:
        raise ValueError(f"--passes must be at least 1, but is {args.passes}")
    args.class_weight = args.class_weight and targets.read_class_weight(args.class_weight)
    plotting = args.plot and importlib.import_module("varinorm.cli.learning_curve")
    resumed = saving.load(args.resume) if args.resume else None
    names = expected_names(args, resumed)
    checkpoint = Path(f"{args.model}.checkpoint") if args.model else None

    started = time.perf_counter()
    stop = threading.Event()
    with (
        _catching_signals(stop) as interrupted,
        files.opened(args, names, stop) as reader,
        closing(Training(reader, args, resumed)) as training,
    ):
        try:
            _train(training, args, interrupted, checkpoint)
        except ValueError as error:
            if not (
                checkpoint and training.model and training.scorecard and training.scorecard.rows
            ):
                raise
            _save(training, checkpoint, finished=False)
            advice = "mend the file" if training.position()["fingerprint"] else "send the rest"
            raise ValueError(
                f"{error}\nThe first {training.rows_done:,} rows were learned and are kept: "
                f"{advice}, and add --resume {checkpoint}"
            ) from error
        if not (training.scorecard and training.scorecard.rows):
            if interrupted.is_set():
                print("Interrupted before any row was learned.", file=sys.stderr)
                return INTERRUPTED
            raise ValueError(_why_no_rows(training))
        if not training.encoding.features:
            raise ValueError("there are no features: every column is empty or an identifier")
        finished = not interrupted.is_set()
        if finished and training.reads_again():
            _refit(training, args, interrupted)
        path = args.model or (None if finished else _unused_name())
        if path:
            _save(training, Path(path), finished=finished)
        if checkpoint:
            checkpoint.unlink(missing_ok=True)

    facts = summary.gather(training)
    facts |= {"data": files.data_name(args), "model": path, "interrupted": not finished}
    facts["seconds"] = time.perf_counter() - started
    print(json.dumps(facts) if args.json else summary.in_words(facts))
    if plotting:
        plotting.draw(training.scorecard, Path(facts["data"]).name, args.plot)
    return INTERRUPTED if interrupted.is_set() else 0


def _train(
    training: Training,
    args: argparse.Namespace,
    interrupted: threading.Event,
    checkpoint: Path | None,
) -> None:
    piped = training.reader.source.size is None
    saved_at = undisturbed_at = time.monotonic()
    bar = progress_bar(Path(files.data_name(args)).name)
    with bar as show, closing(training.steps()) as steps, suppress(InterruptedError):
        for _ in steps:
            assert training.scorecard is not None
            status = f"{training.scorecard.loss_name} {training.scorecard.loss:.4g}"
            show(training.rows_done, training.reader.expected_rows(), status)
            now = time.monotonic()
            if not interrupted.is_set():
                undisturbed_at = now
            elif not piped or now > undisturbed_at + DRAIN_SECONDS:
                return
            if checkpoint and now >= saved_at + args.checkpoint:
                _save(training, checkpoint, finished=False)
                saved_at = time.monotonic()


def _refit(training: Training, args: argparse.Namespace, interrupted: threading.Event) -> None:
    """Whatever stops it, the first pass's model is still there to be saved."""

    def tick(rows: int) -> None:
        show(rows, training.rows_done, "")
        if interrupted.is_set():
            raise InterruptedError

    try:
        with progress_bar("further passes") as show:
            refit(training, args, tick)
    except (OSError, ValueError, MemoryError) as error:
        note = f"a further pass failed ({str(error) or 'interrupted'})"
        if training.saved_by == "first pass":
            note += ", so the model is that of the first"
            note += ", and fitted to the last rows" if training.ordered() else ""
        training.notes.append(note)


def _save(training: Training, path: Path, *, finished: bool) -> None:
    model = training.model
    assert model is not None
    model.notes["stopped_at"] = None if finished else training.position()
    model.notes["keeps_order"] = training.keeps_order
    model.notes["last_run"] = summary.run_figures(training)
    saving.save(model, path)


def _why_no_rows(training: Training) -> str:
    if training.rows_done:
        return "the stopped run had already learned every row; its model is complete"
    if training.rows_without_target:
        return f"the target {training.target!r} is empty in every row"
    return "there are no rows"


def _unused_name() -> str:
    names = (f"interrupted-{number}.vn" for number in itertools.count(1))
    return next(name for name in names if not Path(name).exists())


@contextmanager
def _catching_signals(stop: threading.Event) -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM asks for a clean stop; the second is not caught."""
    interrupted = threading.Event()
    earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in earlier.items():
            signal.signal(number, handler)

    def on_signal(*_: object) -> None:
        interrupted.set()
        stop.set()
        restore()

    for number in earlier:
        signal.signal(number, on_signal)
    try:
        yield interrupted
    finally:
        restore()
