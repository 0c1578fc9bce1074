"""Between Arrow arrays and NumPy, by their buffers: Arrow's own conversions import pandas."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from varinorm.features.arrays import Coded, Floats
from varinorm.features.cells import Cell


def read_numbers(array: Any, dtype: DTypeLike = np.float64) -> Floats:
    return _values(array, dtype, np.nan).astype(np.float64, copy=False)


def read_dictionary(array: Any, read: Callable[[Any], Cell]) -> Coded:
    cells = [*map(read, array.dictionary.to_pylist()), None]
    return Coded(_values(array.indices, np.int32, len(cells) - 1), cells)


def _values(array: Any, dtype: DTypeLike, for_null: float) -> NDArray[Any]:
    validity, data = array.buffers()
    end = array.offset + len(array)
    values: NDArray[Any] = np.frombuffer(data, dtype, end)[array.offset :]
    if not array.null_count:
        return values
    valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=end, bitorder="little")
    return np.where(valid[array.offset :], values, for_null)


def number_array(values: NDArray[Any]) -> Any:
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])


def text_array(texts: Sequence[str], codes: NDArray[Any]) -> Any:
    """texts[code] for each of the codes."""
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    dictionary = pa.Array.from_buffers(pa.string(), len(texts), buffers)
    return pa.DictionaryArray.from_arrays(number_array(codes), dictionary)
