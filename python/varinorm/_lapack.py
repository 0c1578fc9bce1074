"""The one LAPACK routine that the core calls back for."""

from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from varinorm._arrays import Array

# Below this size threads gain little, and lose badly beside a busy process.
_THREADED_FROM = 512


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def eigh(lower: Array, threads: int) -> tuple[Array, Array]:
    """numpy.linalg.eigh on at most `threads` threads."""
    current = [library.num_threads for library in _blas().lib_controllers]
    with _blas().limit(limits=min([threads if len(lower) >= _THREADED_FROM else 1, *current])):
        return np.linalg.eigh(lower)
