"""CSV and its relatives, parsed by Arrow one chunk of whole rows at a time.

Arrow's streaming reader fixes each column's type from the first block. Here a chunk that does not
fit the expected types is parsed again as text, so a late 1.5 or an odd cell costs only time.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from varinorm._core import num_threads
from varinorm.features.arrays import Coded, Column, Integers, Texts
from varinorm.features.arrow import read_numbers, read_texts
from varinorm.features.cells import EMPTY_MARKS, find_decimal_mark, is_plain_number
from varinorm.readers.batches import Batch, Reader, numbered
from varinorm.readers.layout import find_layout, read_records, single_spaced
from varinorm.readers.source import Source, count_lines, decode, end_of_lines

LONGEST_CELL_BYTES = 1 << 24
BLOCKS_IN_A_CHUNK = 4
_TOTALS = re.compile(rb'"?(?:grand )?totals?:?"?[,;|\t]', re.IGNORECASE)
_TEXT = pa.dictionary(pa.int32(), pa.string())


class DelimitedReader(Reader):
    format = "CSV"
    unit = "line"

    def __init__(
        self,
        source: Source,
        head: bytes,
        rest: Iterator[bytes],
        *,
        delimiter: str | None,
        decimal: str | None,
        learned_decimal: str | None,
        header_line: int | None,
        known_names: Collection[str],
    ) -> None:
        layout = find_layout(decode(head, 1), delimiter, header_line, known_names)
        super().__init__(source, layout.names or numbered(layout.width))
        self.named = layout.names is not None
        self._delimiter, self._aligned = layout.delimiter, layout.aligned
        if layout.delimiter == "\t":
            self.format = "TSV"
        if layout.title_lines:
            self.notes.append(f"the table starts at line {layout.title_lines + 1}")
        if not self.named:
            self.notes.append("there is no header, so columns go by their numbers")

        self.decimal = decimal
        if decimal is None:
            shown, _ = find_decimal_mark(chain.from_iterable(layout.sample))
            self._settle_decimal(shown or ("." if layout.delimiter in ", " else learned_decimal))
        self._numeric = [
            all(
                row[place] in EMPTY_MARKS or is_plain_number(row[place], self.decimal or ".")
                for row in layout.sample
            )
            for place in range(layout.width)
        ]
        self._sample = layout.sample
        self._line = layout.skipped_lines + 1
        skipped = re.match(rb"(?:[^\r\n]*+(?:\r\n?|\n|$)){%d}" % layout.skipped_lines, head)
        self._chunks = chain([head[skipped.end() if skipped else 0 :]], rest)
        # Files that were joined end to end repeat it.
        self._header = skipped[0].splitlines()[-1] if skipped and self.named else None
        # Matches up to a quote that is never closed. A quote inside a cell opens nothing.
        inside = rb"[^%b\r\n]" % re.escape(layout.delimiter.encode())
        self._closed = re.compile(rb'(?:[^"]++|(?<=%b)"|"(?:[^"]++|"")*+")*+' % inside)

    def written_as_numbers(self, place: int) -> bool:
        return self._numeric[place] and any(row[place] not in EMPTY_MARKS for row in self._sample)

    def parts(self) -> Iterator[Batch]:
        held = b""
        for chunk in self._chunks:
            text = held + chunk
            end = self._end_of_rows(text)
            if end == len(text):  # a row of totals waits, in case it is the last
                end = self._start_of_totals(text)
            text, held = text[:end], text[end:]
            if text:
                yield self._parse(text)
            if len(held) > LONGEST_CELL_BYTES:
                break
        if _TOTALS.match(held) and self._end_of_rows(held) == len(held):
            self.notes.append(f"line {self._line} holds totals, and was left out")
        elif held:
            raise ValueError(f"line {self._line}: a quote is opened and never closed")

    def _start_of_totals(self, text: bytes) -> int:
        """Of a last row that alone starts with the word Total, or else the end of the text."""
        end = len(text)
        while end and self._is_blank(text[end - 1 : end].strip()):
            end -= 1
        start = end_of_lines(text, end)
        totals = _TOTALS.match(text, start)
        alone = (
            totals and totals[0] not in text[:start] and self._end_of_rows(text[:start]) == start
        )
        return start if alone else len(text)

    def _end_of_rows(self, text: bytes) -> int:
        end = len(text)
        while b'"' in text and (match := self._closed.match(text, 0, end)) and match.end() < end:
            end = end_of_lines(text, match.end())
        return end

    def _parse(self, text: bytes) -> Batch:
        wanted = dict(self.wanted)
        if self._header and self._header in text:
            header = rb"(?<![^\r\n])(?:%b)?%b(?![^\r\n])" % (BOM_UTF8, re.escape(self._header))
            text = re.sub(header, b"", text)
        if self._aligned:
            text = single_spaced(text)
        # While the decimal mark is unknown, only whole numbers can be trusted to the fast parser.
        number = pa.float64() if self.decimal else pa.int64()
        try:
            types = {
                place: number if self._numeric[place] and name not in self.as_text else _TEXT
                for name, place in wanted.items()
            }
            threaded = num_threads() > 1 and len(text) > 1_000 * len(self.names)
            table, misfits = self._read_table(text, types, threaded=threaded)
        except pa.ArrowInvalid:
            decode(text, self._line)
            table, misfits = self._read_table(text, dict.fromkeys(wanted.values(), _TEXT))

        lines, next_line = self._line_numbers(text, table.num_rows + len(misfits))
        self._check_quotes(text, lines, next_line)
        for row in misfits:
            if not (self._is_blank(row.text.encode()) or row.text.startswith("# ")):
                raise ValueError(
                    f"line {lines[row.number - 1]} has {row.actual_columns} "
                    f"{'cell' if row.actual_columns == 1 else 'cells'}, but the table has "
                    f"{row.expected_columns} columns: {row.text[:80]!r}"
                )
        lines = np.delete(lines, [row.number - 1 for row in misfits])
        batch = Batch(lines, {name: np.empty(0) for name in wanted})
        if len(lines):
            arrays = {name: table.column(str(place)).chunk(0) for name, place in wanted.items()}
            if self.decimal is None:
                self._look_for_decimal(arrays, lines)
            batch.columns = {name: self._read_column(array) for name, array in arrays.items()}
            batch = self._without_blank_rows(batch, text)
        self._line = next_line
        return batch

    def _read_table(
        self, text: bytes, types: dict[int, Any], *, threaded: bool = False
    ) -> tuple[Any, list[Any]]:
        """The table, and the rows that have another number of cells."""
        misfits = []
        quoted = b'"' in text

        def set_aside(row: Any) -> str:
            misfits.append(row)
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(
                column_names=[str(place) for place in range(len(self.names))],
                use_threads=threaded,
                block_size=len(text) // (BLOCKS_IN_A_CHUNK if threaded else 1) + 1,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={str(place): kind for place, kind in types.items()},
                include_columns=[str(place) for place in types],
                null_values=EMPTY_MARKS,
                decimal_point=self.decimal or ".",
            ),
        )
        if threaded and misfits:  # with threads, rows have no numbers
            return self._read_table(text, types)
        return table.combine_chunks(), misfits

    def _line_numbers(self, text: bytes, rows: int) -> tuple[Integers, int]:
        """The line on which each row starts, and the line after them."""
        if b'"' not in text or count_lines(text) == rows - (text[-1] not in b"\r\n"):
            return self._line + np.arange(rows), self._line + rows
        records = read_records(text.decode(errors="replace"), self._delimiter)
        starts = np.array([record.line - 1 for record in records])
        return self._line + starts, self._line + count_lines(text)

    def _check_quotes(self, text: bytes, lines: Integers, next_line: int) -> None:
        """Two stray quotes, as in 12" and "Weird Al, would make one cell of the rows between."""
        spans = np.diff(lines, append=next_line)
        raw = text.splitlines() if (spans > 1).any() else []
        for first, span in zip(lines[spans > 1] - self._line, spans[spans > 1], strict=True):
            marks = {line.count(self._delimiter.encode()) for line in raw[first : first + span]}
            if (
                marks == {len(self.names) - 1}
                and len(self.names) > 1
                and (span > 2 or self._delimiter == "\t")
            ):
                raise ValueError(
                    f"line {self._line + first}: a quote joins the next {span - 1} lines to this "
                    "one, though each has a row's cells. Remove it, or quote the whole cell"
                )

    def _read_column(self, array: Any) -> Column:
        if array.type == _TEXT:
            return read_texts(array, self.decimal or ".")
        return read_numbers(array, np.int64 if array.type == pa.int64() else np.float64)

    def _is_blank(self, line: bytes) -> bool:
        return not line.strip(b' \t"\x1a' + self._delimiter.encode())

    def _without_blank_rows(self, batch: Batch, text: bytes) -> Batch:
        blank = np.ones(len(batch), bool)
        # Numbers first, which mostly settle it with no text read.
        for column in sorted(batch.columns.values(), key=lambda column: isinstance(column, Coded)):
            if isinstance(column, Texts):
                blank &= np.array([not text.strip(' \t"\x1a') for text in column.texts])[
                    column.places
                ]
            elif not isinstance(column, Coded):
                blank &= np.isnan(column)
            if not blank.any():
                return batch
        lines = text.splitlines()
        texts = [lines[line - self._line] for line in batch.lines[blank]]
        whole = self.keeps_empty_rows and len(self.names) > 1
        blank[blank] = [
            self._is_blank(t) and not (whole and self._delimiter.encode() in t) for t in texts
        ]
        return batch[np.flatnonzero(~blank)]

    def _look_for_decimal(self, arrays: dict[str, Any], lines: Integers) -> None:
        texts = {n: a.dictionary.to_pylist() for n, a in arrays.items() if a.type == _TEXT}
        mark, ambiguous = find_decimal_mark(chain.from_iterable(texts.values()))
        if mark is None and ambiguous is not None:
            mark = "," if self._delimiter == ";" else "."
            if mark not in ambiguous:
                name = next(name for name in texts if ambiguous in texts[name])
                line = lines[arrays[name].to_pylist().index(ambiguous)]
                raise ValueError(
                    f"line {line}, column {name!r}: {ambiguous!r} may have a decimal mark or a "
                    "thousands separator. Say which with --decimal . or --decimal ,"
                )
        self._settle_decimal(mark)

    def _settle_decimal(self, mark: str | None) -> None:
        self.decimal = mark
        if mark == ",":
            self.notes.append("numbers have decimal commas")
