"""Parquet files, through Arrow."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow.parquet

from varinorm.features.arrays import Coded, Column
from varinorm.features.arrow import read_arrow
from varinorm.features.cells import read_cell
from varinorm.readers.batches import Batch, Reader
from varinorm.readers.source import CHUNK_BYTES, Source


class ParquetReader(Reader):
    """Of a file. In a folder, each file's path may give further columns, as in `year=2024/`."""

    format = "Parquet"

    def __init__(self, source: Source) -> None:
        if source.size is None or source.compressed:
            raise ValueError("Parquet is read from its end, so it cannot be piped or wrapped")
        self._file = pyarrow.parquet.ParquetFile(
            source.file,
            buffer_size=CHUNK_BYTES // 8,
            pre_buffer=False,
            coerce_int96_timestamp_unit="ms",  # Spark's, which overflow nanoseconds after 2262
        )
        schema = self._file.schema_arrow
        folders = (part.partition("=") for part in source.folders)
        self._constants = {
            n: unquote(v) for n, mark, v in folders if mark and n not in schema.names
        }
        # pandas stores its index last, where a target is looked for. In a CSV file it comes first.
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        stored = sorted(schema.names, key=lambda name: name not in index)
        super().__init__(source, [*self._constants, *stored])
        self.total_rows = self._file.metadata.num_rows

    def parts(self) -> Iterator[Batch]:
        stored = [
            self.names[p] for p in self.wanted.values() if self.names[p] not in self._constants
        ]
        start = 1
        for rows in self._file.iter_batches(self.batch_rows(), columns=stored, use_threads=False):
            wanted = dict(self.wanted).items()
            columns = {name: self._column(rows, self.names[place]) for name, place in wanted}
            yield Batch(start + np.arange(rows.num_rows), columns)
            start += rows.num_rows

    def _column(self, rows: Any, name: str) -> Column:
        if (text := self._constants.get(name)) is None:
            return read_arrow(rows.column(name), name)
        cell = None if text == "__HIVE_DEFAULT_PARTITION__" else read_cell(text)
        return Coded(np.zeros(rows.num_rows, int), [cell])
