"""Array types, and the conversion of whatever the core cannot read in place."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


class Sparse(Protocol):
    """A SciPy sparse matrix or array."""

    @property
    def format(self) -> str: ...


type Array = NDArray[np.float64]
type RowsLike = ArrayLike | Sparse


def precision_of(dtype: DTypeLike) -> str:
    """Its name, if a matrix can be kept in it."""
    if dtype is np.float64:  # the default, spared a conversion
        return "float64"
    if (name := np.dtype(dtype).name) not in ("float32", "float64"):
        raise ValueError(f"dtype must be float32 or float64, not {name}")
    return name


def real_array(source: Any, name: str) -> NDArray[np.floating[Any]]:
    """Return an aligned float64 or float32 array. Masked entries become NaN, to be refused."""
    try:
        array = np.asarray(source)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        if hasattr(source, "filled"):
            array = source.astype(np.float64).filled(np.nan)
        return np.require(array, np.float32 if array.dtype == np.float32 else np.float64, "A")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
