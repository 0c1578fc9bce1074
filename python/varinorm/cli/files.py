"""The files that a command names: how the data is opened, and where results may go."""

import argparse
import codecs
import math
import os
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from varinorm.readers import FORMATS, open_reader
from varinorm.readers.batches import Reader
from varinorm.readers.several import SeveralReader
from varinorm.readers.source import Source
from varinorm.storage.files import is_stream


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="+",
        help="CSV, TSV, JSON Lines, LIBSVM, VW, Parquet or .npy files, perhaps compressed; "
        "a folder of Parquet; or - for standard input",
    )
    add_reading_options(parser)
    parser.add_argument(
        "--first-index", type=int, choices=(0, 1), help="of LIBSVM, for a model fitted to arrays"
    )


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


class Reading(NamedTuple):
    """What a command knows that bears on how its data is read."""

    known_names: Collection[str]
    stop: threading.Event
    patience: float = math.inf  # seconds for which a pipe's rows may wait for more
    decimal: str | None = None  # that the model learned
    learning: bool = True


@contextmanager
def opened(args: argparse.Namespace, reading: Reading) -> Iterator[Reader]:
    """The reader of DATA. Errors on the way get the file's name."""
    found = _files(args)

    @contextmanager
    def open_one(path: str) -> Iterator[Reader]:
        try:
            source = Source(path, args.encoding, reading.stop, reading.patience, found[path])
            with closing(source):
                yield open_reader(
                    source,
                    args.format or ("parquet" if found[path] is not None else None),
                    delimiter=args.delimiter,
                    decimal=args.decimal,
                    header_line=args.header,
                    known_names=reading.known_names,
                    learning=reading.learning,
                    learned_decimal=reading.decimal,
                )
        except ValueError as error:
            if str(error).startswith(tuple(found)):
                raise
            raise ValueError(f"{_shown(path)}: {error}") from error

    with open_one(next(iter(found))) as first:
        yield first if len(found) == 1 else SeveralReader(first, list(found), open_one)


def _given(args: argparse.Namespace) -> list[str]:
    return [args.data] if isinstance(args.data, str) else list(args.data)


def _files(args: argparse.Namespace) -> dict[str, tuple[str, ...] | None]:
    """Each file, with the folders between it and a folder that was named."""
    found: list[tuple[str, tuple[str, ...] | None]] = []
    for name in _given(args):
        if not os.path.isdir(name):
            found.append((name, None))
            continue
        inside = (
            path.relative_to(name) for path in sorted(Path(name).rglob("*")) if path.is_file()
        )
        parts = [path for path in inside if not any(part[0] in "._" for part in path.parts)]
        others = [path for path in parts if path.suffix not in (".parquet", ".pq", "")]
        if others or not parts:
            cause = f"holds {others[0]}" if others else "is empty"
            raise ValueError(f"{name} {cause}; only a folder of Parquet is read, so name the files")
        found += [(os.path.join(name, path), path.parts[:-1]) for path in parts]
    if len({os.path.realpath(path) for path, _ in found}) < len(found):
        raise ValueError("a file is named twice in DATA")
    return dict(found)


def _shown(path: str) -> str:
    return "standard input" if path == "-" else path


def data_name(args: argparse.Namespace) -> str:
    first, *others = _given(args)
    return _shown(first) + (f" and {len(others):,} more" if others else "")


def check_outputs(outputs: Collection[str | None], inputs: Collection[str | None]) -> None:
    """Refuses, before any work, an output that cannot be written or would replace another file."""
    taken = [path for path in inputs if path and path != "-"]
    for output in outputs:
        if not output or output == "-" or is_stream(output):
            continue
        path = Path(os.path.realpath(output))
        if any(path == Path(other).resolve() for other in taken):
            raise ValueError(f"{output} is named twice, and would be overwritten")
        if path.is_dir() or output.endswith(os.sep):
            raise ValueError(f"{output} is a folder; name a file")
        writable = os.access(path.parent, os.W_OK) and (
            os.access(path, os.W_OK) or not path.exists()
        )
        if not (path.parent.is_dir() and writable):
            raise ValueError(f"cannot write {output}: its folder is missing, or it is read-only")
        taken.append(output)
