"""The bytes of a file or of standard input, decompressed, in chunks of whole lines."""

import codecs
import gzip
import math
import os
import stat
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from varinorm.readers.threads import read_until
from varinorm.readers.xz import open_xz

CHUNK_BYTES = 1 << 21
LONGEST_ROW_BYTES = 1 << 28
FINGERPRINT_BYTES = 1 << 14


def _open_with_arrow(codec: str, file: Any) -> Any:
    import pyarrow

    return pyarrow.input_stream(file, compression=codec)


_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": partial(_open_with_arrow, "bz2"),
    ".xz": open_xz,
    ".zst": partial(_open_with_arrow, "zstd"),
    ".lz4": partial(_open_with_arrow, "lz4"),
}


class Source:
    """Once `stop` is set, a pipe ends after the last whole line that has arrived.

    A pipe's lines wait for more at most `patience` seconds; that last chunk was then `hurried`.
    `folders` lie between a named folder and the file.
    """

    def __init__(
        self,
        path: str,
        encoding: str,
        stop: threading.Event,
        patience: float = math.inf,
        folders: Sequence[str] | None = None,
    ) -> None:
        self.path, self.folders = path, folders or ()
        self.encoding = codecs.lookup(encoding).name
        self.stop = stop
        self.file = open(os.dup(sys.stdin.fileno()) if path == "-" else path, "rb")  # noqa: SIM115
        status = os.fstat(self.file.fileno())
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self.patience = patience if self.size is None else math.inf
        self.hurried = False
        name = Path(path.lower())
        self.compressed = name.suffix in _DECOMPRESSORS
        self.stream = _DECOMPRESSORS[name.suffix](self.file) if self.compressed else self.file
        self.suffix = Path(name.stem).suffix if self.compressed else name.suffix

    def fingerprint(self, size: int = FINGERPRINT_BYTES) -> int | None:
        """Of the start of a file, so that it holds when a later row is mended or added."""
        if self.size is None or self.path == "-":
            return None
        with open(self.path, "rb") as file:
            return zlib.crc32(file.read(size))

    def share_read(self) -> float | None:
        return self.file.tell() / self.size if self.size else None

    def close(self) -> None:
        if self.size is not None:  # closing a pipe would wait for the thread that is reading it
            self.file.close()

    def read(self, size: int) -> bytes:
        try:
            return bytes(self.stream.read(size))
        except Exception as error:  # each decompressor has exceptions of its own
            raise ValueError(f"the file is damaged or cut short: {error}") from error

    def chunks(self) -> Iterator[bytes]:
        """The text as UTF-8. Only the last chunk may lack a line end."""
        pieces = self._pieces()
        if self.encoding != "utf-8":
            pieces = self._as_utf8(pieces)
        held: list[bytes | memoryview] = []
        size, since = 0, time.monotonic()
        for piece in pieces:
            size += len(piece)
            # An empty piece is a pause. Without one, lines still gather for a moment.
            self.hurried = time.monotonic() - since >= max(self.patience, 0.1 * bool(piece))
            if self.hurried:
                held, piece = [], b"".join([*held, piece])
                since = time.monotonic() if end_of_lines(piece) else since
            end = end_of_lines(piece) if size >= CHUNK_BYTES or self.hurried else 0
            if end:
                yield b"".join([*held, memoryview(piece)[:end]])
                held, size = [], len(piece) - end
            elif size > LONGEST_ROW_BYTES:
                raise ValueError(f"a line is longer than the limit of {LONGEST_ROW_BYTES >> 20} MB")
            held += [piece[end:]] * (end < len(piece))
        rest = b"".join(held)
        if self.size is None and self.stop.is_set():
            rest = rest[: end_of_lines(rest)]
        if rest:
            yield rest

    def _as_utf8(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self.encoding)()
        yield from (decoder.decode(piece).encode() for piece in pieces)
        yield decoder.decode(b"", final=True).encode()

    def _pieces(self) -> Iterator[bytes]:
        if self.size is not None or self.compressed:
            return iter(partial(self.read, CHUNK_BYTES), b"")
        return read_until(self.stop, iter(partial(self.file.read1, CHUNK_BYTES), b""), b"")


def end_of_lines(text: bytes, limit: int | None = None) -> int:
    """Where the last whole line of text[:limit] ends. A final CR may be half of a CRLF."""
    limit = len(text) if limit is None else limit
    after_feed = text.rfind(b"\n", 0, limit) + 1
    return after_feed or text.rfind(b"\r", 0, min(limit, len(text) - 1)) + 1


def count_lines(text: bytes) -> int:
    """The number of line ends."""
    return text.count(b"\n") + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


def decode(text: bytes, first_line: int) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError as error:
        line = first_line + count_lines(text[: error.start])
        raise ValueError(
            f"line {line} is not UTF-8 text. Name the file's encoding, as in --encoding cp1252 "
            "or utf-16; a compressed or binary file needs its usual extension"
        ) from None
