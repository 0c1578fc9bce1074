"""`varinorm predict`: one line of CSV for each row of the data."""

import argparse
import sys
import threading
from contextlib import closing
from pathlib import Path

from varinorm.cli import files
from varinorm.cli.encodings import encoding_for, known_names, locate
from varinorm.cli.output import Writer, destination
from varinorm.cli.progress import progress_bar
from varinorm.cli.summary import counted
from varinorm.features.table import TableEncoding
from varinorm.model import saving
from varinorm.readers.threads import read_ahead


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--output", metavar="CSV", help="default: standard output")
    parser.add_argument(
        "--interval",
        type=float,
        metavar="SHARE",
        help="add ends that hold this share of targets, as in 0.9",
    )
    files.add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    path = None if args.output == "-" else args.output
    files.check_outputs([path], [*args.data, args.model])
    model = saving.load(args.model)
    if args.interval is not None and model.labels is not None:
        raise ValueError("--interval is for regression, and this model has classes")
    stop = threading.Event()
    decimal = getattr(model.encoding, "decimal", None)
    reading = files.Reading(known_names(model), stop, 0, decimal, learning=False)
    rows = 0
    with files.opened(args, reading) as reader, destination(path) as output:
        encoding = encoding_for(model, reader, args)
        if isinstance(encoding, TableEncoding):
            places = locate(encoding, reader)
            reader.wanted = {c.name: places[c.name] for c in encoding.columns if c.used}
        reader.keeps_empty_rows = True
        writer = Writer(output)
        step = model.rows_at_once
        bar = progress_bar(Path(files.data_name(args)).name, shown=bool(path))
        with bar as show, closing(read_ahead(reader.batches(), stop)) as batches:
            for batch in batches:
                with reader.placing_errors(batch):
                    X = encoding.read(batch)
                for start in range(0, len(batch), step):
                    part = X[start : start + step]
                    ends = None if args.interval is None else model.intervals(part, args.interval)
                    writer.write(model, model.scores(part), ends)
                rows += len(batch)
                show(rows, reader.expected_rows(), "")
        if not rows:
            raise ValueError("there are no rows")
    for note in reader.notes + [f"{name}: {n:,}" for name, n in encoding.surprises.items()]:
        print(f"Note: {note}", file=sys.stderr)
    if path:
        print(f"Wrote {counted(rows, 'prediction')} to {path}", file=sys.stderr)
