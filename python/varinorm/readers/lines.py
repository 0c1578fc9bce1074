"""Formats with a record on each line: JSON Lines, and Vowpal Wabbit's text."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from varinorm.features.arrays import Coded, Column, Texts
from varinorm.features.cells import ABSENT, is_plain_number
from varinorm.features.frames import dict_columns, read_column
from varinorm.features.names import list_names
from varinorm.readers.batches import Batch, Reader
from varinorm.readers.libsvm import LABEL
from varinorm.readers.source import Source, decode

WEIGHT, NAMESPACES = "weight", "namespaces"
_VW_LINE = re.compile(rb"(?:[^\s|,;]+ +){0,3}(?:'\S*)?\|\S* +[^\s|][^\r\n]*(?:[\r\n]|$)")
_LINE_END = re.compile(r"\r\n?|\n")


def looks_like_vw(head: bytes) -> bool:
    """A table whose cells lie between bars has as many in its header, which starts with a word."""
    start = head[: 1 << 16].lstrip()
    if not _VW_LINE.match(start):
        return False
    label = start.split(b"|")[0].split()[:1]
    spaced_table = re.match(rb"[^|\r\n]*\| [^|\r\n]* \| ", start) is not None
    return not spaced_table and all(is_plain_number(word.decode("latin-1"), ".") for word in label)


class _LineReader(Reader):
    unit = "line"

    def __init__(
        self, source: Source, names: list[str], head: bytes, rest: Iterator[bytes]
    ) -> None:
        super().__init__(source, names)
        self._chunks = chain([head], rest)

    def parts(self) -> Iterator[Batch]:
        first = 1
        for chunk in self._chunks:
            lines = _LINE_END.split(decode(chunk, first))
            numbers = [first + i for i, line in enumerate(lines) if line.strip()]
            if numbers:
                found = self._columns([lines[n - first] for n in numbers], numbers)
                absent = Coded(np.zeros(len(numbers), int), [ABSENT])
                wanted = dict(self.wanted).items()
                yield Batch(
                    np.array(numbers), {n: found.get(self.names[p], absent) for n, p in wanted}
                )
            first += len(lines) - 1

    def _columns(self, lines: list[str], numbers: list[int]) -> dict[str, Column]:
        raise NotImplementedError


class JsonLinesReader(_LineReader):
    format = "JSON Lines"

    def __init__(
        self, source: Source, head: bytes, rest: Iterator[bytes], known: list[str], *, lenient: bool
    ) -> None:
        lines = enumerate(_LINE_END.split(decode(head, 1)), 1)
        names = dict.fromkeys(
            name for n, line in lines if line.strip() for name in _record(line, n)
        )
        if not names:
            raise ValueError("there are no rows")
        self._lenient = lenient
        super().__init__(source, list(names | dict.fromkeys(known if lenient else ())), head, rest)

    def _columns(self, lines: list[str], numbers: list[int]) -> dict[str, Column]:
        records = list(map(_record, lines, numbers, strict=True))
        names, wanted = set(self.names), {self.names[place] for place in self.wanted.values()}
        for record, number in zip(records, numbers, strict=True):
            if not (self._lenient or record.keys() <= names):
                raise ValueError(
                    f"line {number} has the keys {list_names(sorted(record.keys() - names))}, "
                    "which the first rows lack; give them in the first line too, as null"
                )
        return dict_columns([{n: v for n, v in r.items() if n in wanted} for r in records])


def _record(line: str, number: int) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except ValueError as error:
        raise ValueError(f"line {number} is not JSON: {error}") from None
    if not isinstance(record, dict):
        raise ValueError(f"line {number} must hold one JSON object")
    return record


class VowpalWabbitReader(_LineReader):
    """`label [weight] ['tag]|namespace name:value name ...`. The features are hashed later."""

    format = "Vowpal Wabbit"

    def __init__(self, source: Source, head: bytes, rest: Iterator[bytes]) -> None:
        super().__init__(source, [NAMESPACES, WEIGHT, LABEL], head, rest)

    def _columns(self, lines: list[str], numbers: list[int]) -> dict[str, Column]:
        labels, weights, features = [], [], []
        for line, number in zip(lines, numbers, strict=True):
            start, bar, rest = line.partition("|")
            words = start.split()
            if words and (words[-1][0] == "'" or not start[-1].isspace()):
                words.pop()  # the tag
            if not bar or len(words) > 2 or any(":" in word or "," in word for word in words):
                raise ValueError(
                    f"line {number} must start with at most one label, a weight and a tag, "
                    f"and then a bar: {line[:80]!r}"
                )
            labels.append(words[0] if words else None)
            weights.append(words[1] if len(words) > 1 else "1")
            features.append(bar + rest)
        return {
            LABEL: read_column(np.array(labels, object)),
            WEIGHT: read_column(np.array(weights, object)),
            NAMESPACES: Texts(np.arange(len(lines)), features, "."),
        }
