from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from ._models import LinearModel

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
def learn_named(
    model: LinearModel,
    x: dict[Any, Any],
    places: dict[Any, int],
    categories: dict[Any, dict[str, int]],
    target: float,
    weight: float,
    /,
) -> bool: ...
def score_named(
    model: LinearModel,
    x: dict[Any, Any],
    places: dict[Any, int],
    categories: dict[Any, dict[str, int]],
    /,
) -> list[float] | None: ...
