"""LIBSVM files, through the core's parser."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np

from varinorm import _core
from varinorm.features.arrays import Coded, Column, SparseRows, as_coded
from varinorm.features.cells import read_cell
from varinorm.readers.batches import Batch, Reader
from varinorm.readers.source import Source, count_lines, decode

LABEL = "label"
_ROW = re.compile(
    rb"(?:^|[\r\n])[ \t]*(?:[^\s:,;#]+[ \t]+)?(?:qid:\d+[ \t]+)?\d+:[-+.\deE]+(?=\s|$)"
)
_SEVERAL_LABELS = re.compile(rb"(?m)^\d+(?:,\d+)+(?: +\d+:[-+.\deE]+)+ *\r?$")
_OTHER_DELIMITER = re.compile(rb"(?:#[^\r\n]*\s*)*+[^\r\n#]*[,;|]")


def looks_like_libsvm(head: bytes) -> bool:
    """Whether a line starts `label index:value`, and the first is not a header."""
    start = head[: 1 << 16].lstrip()
    first = start.splitlines()[0].split(b"#")[0] if start else b""
    if _SEVERAL_LABELS.search(start):
        raise ValueError("this looks like LIBSVM with several labels in a row, but a row takes one")
    # Times of day have a colon too, but then other cells lack one.
    pairs = all(b":" in word for word in first.split()[1:])
    return bool(_ROW.search(start)) and pairs and not _OTHER_DELIMITER.match(start)


class LibsvmReader(Reader):
    format = "LIBSVM"
    unit = "line"
    sparse = True

    def __init__(self, source: Source, head: bytes, rest: Iterator[bytes]) -> None:
        super().__init__(source, [LABEL])
        self._chunks = chain([head], rest)
        sample = head[: 1 << 18]
        self._entries = sample.count(b":") // (count_lines(sample) + 1)

    def cells_in_a_row(self) -> int:
        return 1 << self._entries.bit_length()  # rounded, so that line ends do not sway it

    def parts(self) -> Iterator[Batch]:
        line = 1
        for chunk in self._chunks:
            rows = _core.parse_libsvm(chunk, line)
            labels: Column = rows["labels"]
            if rows["words"]:
                decode(chunk, line)
                numbers = as_coded(labels)
                words = [read_cell(word.decode()) for word in rows["words"]]
                codes = rows["word_codes"]
                codes = np.where(codes < 0, numbers.codes + len(words), codes)
                labels = Coded(codes, words + numbers.cells)
            line = rows["next_line"]
            features = SparseRows(rows["row_starts"], rows["indices"], rows["values"])
            yield Batch(rows["lines"], {LABEL: labels}, features)
