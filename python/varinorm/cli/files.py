"""The files that a command names: how the data is opened, and where results may go."""

from __future__ import annotations

import argparse
import codecs
import os
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from varinorm.readers import FORMATS, open_reader
from varinorm.readers.batches import Reader
from varinorm.readers.source import Source


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="a CSV, TSV, LIBSVM, Parquet or .npy file, perhaps compressed; - for standard input",
    )
    add_reading_options(parser)


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading DATA (found from the file unless given)")
    group.add_argument("--format", choices=FORMATS)
    group.add_argument("--delimiter", type=_delimiter, metavar="CHAR", help=r"\t for a tab")
    group.add_argument("--decimal", choices=".,", metavar="MARK", help="a point or a comma")
    group.add_argument("--header", type=int, metavar="LINE", help="its line, or 0 if there is none")
    group.add_argument("--encoding", type=_encoding, default="utf-8", help="default: utf-8")


def _delimiter(text: str) -> str:
    text = text.replace(r"\t", "\t")
    if len(text) != 1 or not text.isascii() or text in '"\r\n':
        raise argparse.ArgumentTypeError("must be one ASCII character")
    return text


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return codecs.lookup(name).name


@contextmanager
def opened(
    args: argparse.Namespace, known_names: Collection[str], stop: threading.Event
) -> Iterator[Reader]:
    """The reader of DATA. Errors on the way get the file's name."""
    try:
        with closing(Source(args.data, args.encoding, stop)) as source:
            yield reader_of(source, args, known_names)
    except ValueError as error:
        raise ValueError(f"{data_name(args)}: {error}") from error


def reader_of(source: Source, args: argparse.Namespace, known_names: Collection[str]) -> Reader:
    return open_reader(
        source,
        args.format,
        delimiter=args.delimiter,
        decimal=args.decimal,
        header_line=args.header,
        known_names=known_names,
    )


def data_name(args: argparse.Namespace) -> str:
    return "standard input" if args.data == "-" else str(args.data)


def check_outputs(outputs: Collection[str | None], inputs: Collection[str | None]) -> None:
    """Refuses, before any work, an output that cannot be written or would replace another file."""
    taken = [path for path in inputs if path and path != "-"]
    for output in filter(None, outputs):
        path = Path(output)
        if any(path.resolve() == Path(other).resolve() for other in taken):
            raise ValueError(f"{output} is named twice, and would be overwritten")
        if path.is_dir():
            raise ValueError(f"{output} is a folder; name a file")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise ValueError(f"cannot write {output}: its folder is missing, or it is read-only")
        taken.append(output)
