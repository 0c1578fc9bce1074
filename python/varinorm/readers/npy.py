"""NumPy's .npy files: a matrix, or a vector of records."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from varinorm.features.frames import read_column
from varinorm.readers.batches import Batch, Reader, numbered
from varinorm.readers.source import Source


class NpyReader(Reader):
    format = "NumPy"
    total_rows: int

    def __init__(self, source: Source) -> None:
        version = npy.read_magic(source.stream)
        read_header = npy.read_array_header_1_0 if version < (2, 0) else npy.read_array_header_2_0
        shape, self._by_column, self._dtype = read_header(source.stream, max_header_size=1 << 24)
        if version >= (3, 0) and self._dtype.names:  # which differs only in its UTF-8 names
            self._dtype.names = tuple(name.encode("latin-1").decode() for name in self._dtype.names)
        fields = self._dtype.names
        if self._dtype.hasobject:
            raise ValueError("the array holds pickled Python objects, which are never loaded")
        if len(shape) != (1 if fields else 2):
            raise ValueError(f"the array must have rows and columns, but its shape is {shape}")
        if self._by_column and (source.size is None or source.compressed):
            raise ValueError("an array in Fortran order cannot be piped or compressed")
        super().__init__(source, list(fields) if fields else numbered(shape[1]))
        self.named = bool(fields)
        self.total_rows, self._width = shape[0], math.prod(shape[1:])
        self._data_start = source.file.tell() if self._by_column else 0

    def parts(self) -> Iterator[Batch]:
        step = self.batch_rows()
        for start in range(0, self.total_rows, step):
            rows = min(step, self.total_rows - start)
            block = None if self._by_column else self._read(rows * self._width)
            columns = {}
            for name, place in dict(self.wanted).items():
                if block is None:
                    offset = (place * self.total_rows + start) * self._dtype.itemsize
                    self.source.file.seek(self._data_start + offset)
                    values = self._read(rows)
                else:
                    values = block[self.names[place]] if self.named else block[place :: self._width]
                columns[name] = read_column(values, name)
            yield Batch(start + 1 + np.arange(rows), columns)

    def _read(self, count: int) -> NDArray[Any]:
        size = count * self._dtype.itemsize
        if len(data := self.source.read(size)) < size:
            raise ValueError("the file is cut short")
        return np.frombuffer(data, self._dtype)
