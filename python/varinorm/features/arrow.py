"""Between Arrow arrays and NumPy, by their buffers: Arrow's own conversions import pandas."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from varinorm.features.arrays import Coded, Column, Floats, Texts
from varinorm.features.cells import Cell
from varinorm.features.frames import EXACT_INTEGERS, as_cell, read_column


def read_arrow(array: Any, name: str) -> Column:
    """A column of any type. Only a null is missing: the string NA may be a label."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    kind = array.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        if kind in (pa.float64(), pa.float32(), pa.int64(), pa.int32()):
            code = "f" if pa.types.is_floating(kind) else "i"
            numbers = read_numbers(array, f"{code}{kind.byte_width}")
        else:
            numbers = read_numbers(array.cast(pa.float64(), safe=False))
        if not (pa.types.is_integer(kind) and (np.abs(numbers) >= EXACT_INTEGERS).any()):
            return numbers
    elif pa.types.is_temporal(kind) or pa.types.is_null(kind):
        return read_column(array.to_numpy(zero_copy_only=False), name)
    elif pa.types.is_nested(kind):
        raise ValueError(f"column {name!r} holds {kind}; leave it out, as --ignore does")
    return read_dictionary(array.dictionary_encode(), _as_typed_cell)


def _as_typed_cell(value: Any) -> Cell:
    cell = as_cell(value)
    return (value.strip() or None) if cell is None and isinstance(value, str) else cell


def read_numbers(array: Any, dtype: DTypeLike = np.float64) -> Floats:
    return _values(array, dtype, np.nan).astype(np.float64, copy=False)


def read_texts(array: Any, decimal: str) -> Texts:
    texts = [*array.dictionary.to_pylist(), ""]
    return Texts(_values(array.indices, np.int32, len(texts) - 1), texts, decimal)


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
