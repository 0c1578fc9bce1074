from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

class _LibsvmRows(TypedDict):
    row_starts: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: NDArray[np.float64]
    lines: NDArray[np.int64]
    labels: NDArray[np.float64]
    word_codes: NDArray[np.int32]
    words: list[bytes]
    next_line: int

def parse_libsvm(chunk: bytes, first_line: int = 1) -> _LibsvmRows: ...
