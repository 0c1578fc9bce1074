"""xz files of several streams. The standard library ends at padding or damage after one."""

import io
import lzma
from typing import IO, Any


class _Streams(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._stream = file, lzma.LZMADecompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        text = b""
        while not text:
            data = b""
            if self._stream.eof:
                data = self._stream.unused_data
                while not (data := data.lstrip(b"\0")):
                    if not (data := self._file.read(1 << 16)):
                        return 0
                self._stream = lzma.LZMADecompressor()
            elif self._stream.needs_input and not (data := self._file.read(1 << 16)):
                raise EOFError("it ends inside a stream")
            text = self._stream.decompress(data, len(buffer))
        buffer[: len(text)] = text
        return len(text)


def open_xz(file: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Streams(file))
