"""`varinorm fit`: the options, the progress bar, checkpoints and Ctrl-C."""

import argparse
import importlib
import itertools
import json
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from varinorm.cli import INTERRUPTED, files, summary, targets
from varinorm.cli.encodings import expected_names
from varinorm.cli.progress import progress_bar
from varinorm.cli.refit import refit
from varinorm.cli.training import Training
from varinorm.features.arrays import Floats
from varinorm.features.dates import ORDERS
from varinorm.model import saving
from varinorm.model.model import Model
from varinorm.model.options import BASES, CLASSIFICATION_LOSSES, METHODS, NORMS, REGRESSION_LOSSES
from varinorm.storage.files import is_stream

# After Ctrl-C, rows already taken from a pipe are learned for this long: they cannot be read again.
DRAIN_SECONDS = 1.0

# A pipe's rows wait for a full batch for at least this long, however often checkpoints are due.
LEAST_PATIENCE = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--target",
        action="append",
        metavar="COLUMN",
        help="its name or number; default: target, label, class or the last. Repeat it for several",
    )
    add("--model", metavar="OUT", help="save the model here")
    add("--resume", metavar="MODEL", help="go on from this model or checkpoint")
    add(
        "--predictions",
        metavar="OUT",
        help="write each row's prediction from before it is learned; - for standard output",
    )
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
    add(
        "--quantile",
        type=_quantiles,
        action="extend",
        metavar="Q",
        help="for --loss quantile (default: 0.5); or several, as in 0.1,0.5,0.9",
    )
    add("--power", type=float, metavar="P", help="for --loss tweedie, from 1 to 2 (default: 1.5)")
    add(
        "--intervals",
        action=argparse.BooleanOptionalAction,
        help="keep what predict --interval needs (default for regression)",
    )
    add("--norm", choices=NORMS, help="default: auto, which chooses by the number of features")
    add("--sketch", type=int, metavar="K", help="keep only K directions of the matrix")
    add("--dtype", choices=("float64", "float32"), help="the precision of the matrix")
    add("--method", choices=METHODS, help="default: mixture; ridge is exact least squares")
    add("--basis", choices=BASES, help="default: linear; additive fits a curve to each column")
    add("--basis-size", type=int, metavar="N", help="the most columns that the basis adds")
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
    add("--weight", metavar="COLUMN", help="it weighs the rows")
    add("--dates", choices=ORDERS, help="whether the day or the month is first in 01/02/2024")
    add("--seed", type=int, default=0, help="of the shuffle (default: 0)")
    for option, metavar, purpose in (
        ("--ignore", "COLUMN", "leave it out"),
        ("--text", "COLUMN", "read it as categories, though it looks like numbers or identifiers"),
        ("--keep", "COLUMN", "learn from it, though it numbers the rows"),
        ("--crosses", "A,B", "add features for pairs of their categories or words; or all"),
        ("--empty", "WORD", "count this word or number as an empty cell"),
    ):
        add(
            option, action="append", default=[], metavar=metavar, help=f"{purpose}; may be repeated"
        )
    files.add_data_arguments(parser)


def _task(name: str) -> str:
    return "classification" if name in ("binary", "multiclass") else name


def _quantiles(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def _check_arguments(args: argparse.Namespace) -> None:
    files.check_outputs([args.model, args.plot, args.predictions], args.data)
    files.check_outputs([args.plot, args.predictions], [args.resume])
    if args.seed < 0:
        raise ValueError(f"--seed must not be negative, but is {args.seed}")
    if args.quantile is not None and args.loss not in (None, "quantile"):
        raise ValueError("--quantile goes with --loss quantile")
    if args.power is not None and args.loss not in (None, "tweedie"):
        raise ValueError("--power goes with --loss tweedie")
    for option in ("horizon", "passes", "basis_size"):
        if (count := getattr(args, option)) is not None and count < 1:
            raise ValueError(f"--{option.replace('_', '-')} must be at least 1, but is {count}")
    if args.predictions and args.shuffle:
        raise ValueError("--predictions keeps the rows in order, so it cannot go with --shuffle")


def run(args: argparse.Namespace) -> int:
    _check_arguments(args)
    if levels := args.quantile:
        args.loss, args.quantile = "quantile", tuple(levels) if len(levels) > 1 else levels[0]
    args.loss = args.loss if args.power is None else "tweedie"
    args.target, *args.more_targets = args.target or [None]
    args.class_weight = args.class_weight and targets.read_class_weight(args.class_weight)
    plotting = args.plot and importlib.import_module("varinorm.cli.learning_curve")
    resumed = saving.load(args.resume) if args.resume else None
    replaceable = args.model and not is_stream(args.model)
    checkpoint = Path(f"{args.model}.checkpoint") if replaceable else None

    started = time.perf_counter()
    patience = 0 if args.predictions else max(args.checkpoint, LEAST_PATIENCE)
    decimal = getattr(resumed and resumed.encoding, "decimal", None)
    reading = files.Reading(expected_names(args, resumed), threading.Event(), patience, decimal)
    with (
        _catching_signals(reading.stop) as interrupted,
        files.opened(args, reading) as reader,
        _predictions(args.predictions) as write,
        closing(Training(reader, args, resumed, reading, write)) as training,
    ):
        try:
            _train(training, args, interrupted, checkpoint)
            if not (training.scorecard and training.rows_done):
                if interrupted.is_set():
                    print("Interrupted before any row was learned.", file=sys.stderr)
                    return INTERRUPTED
                raise ValueError(_why_no_rows(training))
            if not training.encoding.features:
                raise ValueError("there are no features: every column is empty or an identifier")
            if not interrupted.is_set() and training.reads_again():
                _refit(training, args, interrupted)
        except (ValueError, OSError, MemoryError) as error:
            learned = training.scorecard and training.scorecard.rows and training.encoding.features
            if not (checkpoint and learned):
                raise
            _save(training, checkpoint, finished=False)
            advice = "mend that" if training.position().fingerprint else "send the rest"
            raise ValueError(
                f"{error}\nThe first {training.rows_done:,} rows were learned and are kept: "
                f"{advice}, and add --resume {checkpoint}"
            ) from error
        finished = not interrupted.is_set()
        path = args.model if finished else str(checkpoint or _unused_name())
        if path:
            _save(training, path, finished=finished)
        if checkpoint and finished:
            checkpoint.unlink(missing_ok=True)

    facts = summary.gather(training)
    facts |= {"data": files.data_name(args), "model": path, "interrupted": not finished}
    facts["seconds"] = time.perf_counter() - started
    taken = {"-", "/dev/stdout", "/dev/fd/1"} & {args.predictions, args.model}
    print(
        json.dumps(facts) if args.json else summary.in_words(facts),
        file=sys.stderr if taken else sys.stdout,
    )
    if plotting and facts["rows"]:
        plotting.draw(training.scorecard, Path(facts["data"]).name, args.plot)
    return 0 if finished else INTERRUPTED


@contextmanager
def _predictions(path: str | None) -> Iterator[Callable[[Model, Floats], None] | None]:
    if path is None:
        yield None
        return
    from varinorm.cli.output import Writer, destination

    with destination(path) as output:
        yield Writer(output, learning=True).write


def _train(
    training: Training,
    args: argparse.Namespace,
    interrupted: threading.Event,
    checkpoint: Path | None,
) -> None:
    piped = training.reader.source.size is None
    saved_at = undisturbed_at = time.monotonic()
    saved_rows = 0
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
            if (
                checkpoint
                and now >= saved_at + args.checkpoint
                and training.scorecard.rows > saved_rows
            ):
                _save(training, checkpoint, finished=False)
                saved_at, saved_rows = time.monotonic(), training.scorecard.rows


def _refit(training: Training, args: argparse.Namespace, interrupted: threading.Event) -> None:
    def tick(rows: int) -> None:
        show(rows, training.rows_done, "")
        if interrupted.is_set():
            raise InterruptedError

    if not training.can_read_again():
        fitted = ", and fitted to the last rows" if training.ordered() else ""
        training.notes.append(
            f"the pipe was too long to keep, so the model is the first pass's{fitted}"
        )
        return
    with progress_bar("further passes") as show, suppress(InterruptedError):
        try:
            refit(training, args, tick)
        except OSError as error:
            if interrupted.is_set():
                return
            raise ValueError(
                f"further passes failed: {error}. They need room in the temporary folder (TMPDIR); "
                "--passes 1 does without"
            ) from error


def _save(training: Training, path: Path | str, *, finished: bool) -> None:
    model, position = training.model, training.position().describe()
    assert model is not None
    model.notes["stopped_at"], model.notes["finished_at"] = (
        (None, position) if finished else (position, None)
    )
    model.notes["keeps_order"] = training.keeps_order
    model.notes["last_run"] = summary.run_figures(training)
    saving.save(model, path)


def _why_no_rows(training: Training) -> str:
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
