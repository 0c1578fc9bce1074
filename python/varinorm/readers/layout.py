"""Finds the table in a text file from its first rows: the delimiter, the header, any title."""

import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from varinorm.features.arrays import is_word
from varinorm.features.cells import read_cell, tidy
from varinorm.features.names import find_name

# On a tie the earlier wins: commas may be decimal marks.
DELIMITERS = "\t;|,"
SAMPLE_ROWS = 100
SAMPLE_CELLS = 20_000
_COMMENTS = re.compile(r"(?:# [^\r\n]*(?:\r\n?|\n))*")
_PADDING = re.compile(rb'("[^"]*")|\A# |(?<![^\r\n]) +| +(?![^ \r\n])')


@dataclass
class Record:
    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


@dataclass
class Layout:
    delimiter: str
    aligned: bool  # with runs of spaces
    width: int
    names: list[str] | None
    title_lines: int  # above the table
    skipped_lines: int  # above the first row of data
    sample: list[list[str]]


def read_records(text: str, delimiter: str) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    line = 1
    with contextlib.suppress(csv.Error):  # the real parser reports it
        for cells in reader:
            yield Record(line, reader.line_num, cells)
            line = reader.line_num + 1


def single_spaced(text: bytes) -> bytes:
    """Columns that are aligned with spaces, with one between cells and none around a line."""
    return _PADDING.sub(rb"\1", text.replace(b"\t", b" "))


def find_layout(
    head: str, delimiter: str | None, header_line: int | None, known_names: Collection[str]
) -> Layout:
    """`header_line` is 0 if there is no header. `known_names` are expected in it."""
    # Of the comments above a table, only the last can be its header, as numpy.savetxt writes it.
    comments = len(_COMMENTS.match(head)[0].splitlines())  # type: ignore[index]
    start = header_line or max(comments, 1)
    delimiter, records = _find_delimiter(head, delimiter, start)
    aligned = False
    if delimiter == " " and (tight := single_spaced(head.encode()).decode()) != head:
        _, others = _find_delimiter(tight, delimiter, start)
        aligned = _agreement(others) >= _agreement(records)  # else two spaces hold an empty cell
        records = others if aligned else records
    if not records:
        raise ValueError("there are no rows")
    width, _ = _usual_width(records)
    if header_line is None:
        header, first_line = _find_header(records, width, known_names)
    else:
        header, first_line = records[0] if header_line else None, 1
    if header is not None:
        first_line = header.last_line + 1
        header.cells[0] = header.cells[0].removeprefix("# ")  # as numpy.savetxt writes it
    rows = [record.cells for record in records if record.line >= first_line]
    names = None
    if header is not None:
        spare = len(header.cells)
        if spare < width and not any(cell.strip() for row in rows for cell in row[spare:]):
            header.cells += [""] * (width - spare)  # the rows end in a delimiter
        elif spare == width - 1 and _are_row_names(rows):
            header.cells.insert(0, "")  # as R writes them
        elif spare < width or any(cell.strip() for cell in header.cells[width:]):
            width = spare  # the parser will name the first row that differs
        names = _distinct_names(header.cells[:width])
    title_lines = (header.line if header else first_line) - 1
    sample = [row for row in rows if len(row) == width]
    return Layout(delimiter, aligned, width, names, title_lines, first_line - 1, sample)


def _are_row_names(rows: list[list[str]]) -> bool:
    names = [row[0] for row in rows]
    are_words = not any(map(_is_number, names)) and len(set(names)) == len(names)
    return len(rows) > 1 and (are_words or names == [str(i + 1) for i in range(len(rows))])


def _usual_width(records: list[Record]) -> tuple[int, int]:
    widths = Counter(len(record.cells) for record in records)
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def _agreement(records: list[Record]) -> float:
    width, count = _usual_width(records)
    return count / len(records) if width > 1 else 0


def _find_delimiter(head: str, given: str | None, first_line: int) -> tuple[str, list[Record]]:
    """The delimiter that splits the most rows into the same number of cells, and those rows."""

    def sample(delimiter: str) -> list[Record]:
        records = (r for r in read_records(head, delimiter) if r.line >= first_line and r.filled)
        first = list(islice(records, 12))
        widest = max((len(record.cells) for record in first), default=1)
        return first + list(islice(records, min(SAMPLE_ROWS, SAMPLE_CELLS // widest)))

    if given:
        return given, sample(given)
    for candidates in (DELIMITERS, " "):
        samples = [(delimiter, sample(delimiter)) for delimiter in candidates if delimiter in head]
        best = max(samples, key=lambda pair: _agreement(pair[1]), default=None)
        if best and _agreement(best[1]):
            return (" ", sample(" ")) if _lies_in_a_cell(*best, sample) else best
    return ",", sample(",")


def _lies_in_a_cell(
    delimiter: str, records: list[Record], sample: Callable[[str], list[Record]]
) -> bool:
    """Whether spaces make the table: the rows' first cell is itself a run of numbers, or else the
    header lacks the delimiter and has as many words as the rows."""
    last = records[-1].cells[0].split()
    if len(last) >= 3 and all(map(_is_number, last)) and not _is_number(" ".join(last)):
        return True
    spaced = sample(" ") if delimiter != " " and len(records[0].cells) == 1 else []
    return len(spaced) > 2 and len(spaced[0].cells) > 2 and _agreement(spaced) == 1


def _find_header(
    records: list[Record], width: int, known_names: Collection[str]
) -> tuple[Record | None, int]:
    """The header, or else the line of the first row."""
    table = [record for record in records if len(record.cells) == width]
    half_full = max(record.filled for record in table) / 2
    words = [name for name in known_names if isinstance(read_cell(name), str)][:3]
    for record in records[:20]:
        named = any(find_name(word, record.cells) is not None for word in words)
        if named and record.filled > half_full:
            return record, 0

    later = table[len(table) // 2 :][:20]
    numeric = [
        place
        for place in range(width)
        if 2 * sum(_is_number(record.cells[place]) for record in later) > len(later)
    ]

    def is_data(record: Record) -> bool:
        if len(record.cells) != width:
            return 2 * sum(map(_is_number, record.cells)) > max(2, len(record.cells))
        cells = [record.cells[place] for place in numeric]
        wordy = any(is_word(read_cell(cell)) and not _is_number(cell) for cell in cells)
        heading = record is table[0] and _counts(cells)
        return any(map(_is_number, cells)) and not (heading or wordy)

    first_row = next(filter(is_data, records), None)
    above = [r for r in records[:20] if first_row is None or r.line < first_row.line]
    uncommented = [r for r in above if r.filled > half_full and not r.cells[0].startswith("# ")]
    above = uncommented or above
    lines = {record.last_line for record in above}
    # Of equals, the one that follows the last gap: notes above a table are set off from it.
    header = max(above, key=lambda r: (r.filled, r.line - 1 not in lines and r.line), default=None)
    if first_row is None:  # no numbers tell the header from the rows
        first = next(record for record in records if record.filled > half_full)
        others = [record.cells for record in table if record.cells != first.cells]
        recurring = sum(cell in column for cell, *column in zip(first.cells, *others, strict=False))
        unnamed = len(known_names) > 1 and not words
        return (None, first.line) if unnamed or len(first.cells) < 2 * recurring else (first, 0)
    if header is not None and header.filled > half_full:
        return header, 0
    return None, first_row.line


def _counts(cells: list[str]) -> bool:
    """As years and wavelengths do, and the 0, 1, 2, ... with which pandas names columns."""
    if len(cells) < 3 or not all(cell.isdecimal() and len(cell) <= 4 for cell in cells):
        return False
    first, second, *_ = numbers = list(map(int, cells))
    even = first < second and numbers == list(range(first, numbers[-1] + 1, second - first))
    return even and (first >= 100 or (first, second) == (0, 1))


def _is_number(text: str) -> bool:
    return any(isinstance(read_cell(text, mark), float) for mark in ".,")


def _distinct_names(cells: list[str]) -> list[str]:
    """Blank and repeated names are settled as pandas does, so that its frames match."""
    seen: Counter[str] = Counter()
    names = []
    for place, cell in enumerate(cells):
        name = tidy(cell) or f"Unnamed: {place}"
        names.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return names
