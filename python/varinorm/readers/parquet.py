"""Parquet files, through Arrow."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from varinorm.features.arrays import Column
from varinorm.features.frames import as_cell, read_column
from varinorm.readers.arrow import read_dictionary, read_numbers
from varinorm.readers.batches import Batch, Reader
from varinorm.readers.source import CHUNK_BYTES, Source


class ParquetReader(Reader):
    format = "Parquet"

    def __init__(self, source: Source) -> None:
        if source.size is None or source.compressed:
            raise ValueError("Parquet is read from its end, so it cannot be piped or wrapped")
        self._file = pyarrow.parquet.ParquetFile(
            source.file, buffer_size=CHUNK_BYTES // 8, pre_buffer=False
        )
        schema = self._file.schema_arrow
        # pandas stores its index last, where a target is looked for. In a CSV file it comes first.
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        super().__init__(source, sorted(schema.names, key=lambda name: name not in index))
        self.total_rows = self._file.metadata.num_rows

    def parts(self) -> Iterator[Batch]:
        stored = [self.names[place] for place in self.wanted.values()]
        start = 1
        for rows in self._file.iter_batches(self.batch_rows(), columns=stored, use_threads=False):
            columns = {
                name: _read_column(rows.column(self.names[place]), name)
                for name, place in dict(self.wanted).items()
            }
            yield Batch(start + np.arange(rows.num_rows), columns)
            start += rows.num_rows


def _read_column(array: Any, name: str) -> Column:
    kind = array.type
    if kind in (pa.float64(), pa.float32(), pa.int64(), pa.int32()):
        return read_numbers(array, f"{'f' if pa.types.is_floating(kind) else 'i'}{kind.byte_width}")
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return read_numbers(array.cast(pa.float64(), safe=False))
    if pa.types.is_temporal(kind) or pa.types.is_null(kind):
        return read_column(array.to_numpy(zero_copy_only=False))
    if pa.types.is_nested(kind):
        raise ValueError(f"column {name!r} holds {kind}; leave it out with --ignore")
    if pa.types.is_dictionary(kind):
        array = array.dictionary_decode()
    return read_dictionary(array.dictionary_encode(), as_cell)
