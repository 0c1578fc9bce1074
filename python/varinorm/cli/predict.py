"""`varinorm predict`: one line of CSV for each row of the data."""

from __future__ import annotations

import argparse
import csv
import io
import sys
import threading
from contextlib import closing, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from varinorm.cli import files
from varinorm.cli.encodings import encoding_for, known_names, locate
from varinorm.cli.progress import progress_bar
from varinorm.cli.summary import counted
from varinorm.features.arrays import Floats
from varinorm.features.cells import is_plain_number
from varinorm.features.table import TableEncoding
from varinorm.model import saving
from varinorm.model.model import Model
from varinorm.readers.arrow import number_array, text_array
from varinorm.readers.threads import read_ahead
from varinorm.storage.files import replacing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--output", metavar="CSV", help="default: standard output")
    files.add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    path = None if args.output == "-" else args.output
    files.check_outputs([path], [args.data, args.model])
    model = saving.load(args.model)
    stop = threading.Event()
    destination = replacing(path) if path else nullcontext(sys.stdout.buffer)
    rows = 0
    with files.opened(args, known_names(model), stop) as reader, destination as output:
        encoding = encoding_for(model, reader)
        if isinstance(encoding, TableEncoding):
            places = locate(encoding, reader)
            reader.wanted = {c.name: places[c.name] for c in encoding.columns if c.used}
        writer = _Writer(model, output)
        step = model.rows_at_once
        bar = progress_bar(Path(files.data_name(args)).name, shown=bool(path))
        with bar as show, closing(read_ahead(reader.batches(), stop)) as batches:
            for batch in batches:
                with reader.placing_errors(batch):
                    X = encoding.read(batch)
                for start in range(0, len(batch), step):
                    writer.write(model.scores(X[start : start + step]))
                rows += len(batch)
                show(rows, reader.expected_rows(), "")
        if not rows:
            raise ValueError("there are no rows")
    for note in reader.notes + [f"{name}: {n:,}" for name, n in encoding.surprises.items()]:
        print(f"Note: {note}", file=sys.stderr)
    if path:
        print(f"Wrote {counted(rows, 'prediction')} to {path}", file=sys.stderr)


class _Writer:
    def __init__(self, model: Model, output: IO[bytes]) -> None:
        self._model, self._output = model, output
        labels = [] if model.labels is None else list(map(str, model.labels.array().tolist()))
        self._with_probabilities = bool(labels) and model.options.loss != "hinge"
        self._names = ["prediction"]
        if self._with_probabilities:
            self._names += [f"probability_{label}" for label in labels]
        self._labels = [_as_plain_text(label) for label in labels]
        needs_quotes = any(mark in label for label in labels for mark in ',"\r\n')
        self._options = pyarrow.csv.WriteOptions(
            include_header=False, quoting_style="needed" if needs_quotes else "none"
        )
        header = io.StringIO()
        csv.writer(header, lineterminator="\n").writerow(self._names)
        self._header = header.getvalue().encode()

    def write(self, scores: Floats) -> None:
        model = self._model
        columns: list[Any] = [
            text_array(self._labels, model.choices(scores))
            if self._labels
            else number_array(scores[:, 0])
        ]
        if self._with_probabilities:
            columns += map(number_array, np.exp(model.log_probabilities(scores)).T)
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(columns, self._names), text, self._options)
        self._output.write(self._header + text.getvalue().to_pybytes())
        self._header = b""


def _as_plain_text(label: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a label as a formula."""
    formula = len(label) > 1 and label[0] in "=+-@\t\r" and not is_plain_number(label, ".")
    return "'" + label if formula else label
