"""The learner's linear algebra, for use on its own. G is the sum of g g' over the rows so far."""

from typing import Any

import numpy as np

from varinorm import _core
from varinorm._arrays import Array
from varinorm._core import eigh_update

__all__ = ["IncrementalCholesky", "IncrementalEigh", "eigh_update"]


class _Picklable:
    def __reduce__(self: Any) -> tuple[Any, ...]:
        return type(self), (self.dim, self.ridge), self._export()

    def __setstate__(self: Any, arrays: dict[str, Array]) -> None:
        self._import(arrays)


class IncrementalCholesky(_Picklable, _core.IncrementalCholesky):
    """A triangular factor of ridge * I + G, in O(dim^2) a row."""

    def sample(
        self, random: np.random.Generator | int | None, size: int | tuple[int, ...] | None = None
    ) -> Array:
        """Draws from N(0, (ridge * I + G)^-1), of shape (*size, dim). `random` may be a seed."""
        if not isinstance(random, np.random.Generator):
            random = np.random.default_rng(random)
        shape = self.dim if size is None else (*np.reshape(size, -1).tolist(), self.dim)
        draws = random.standard_normal(shape)
        self._colour(draws)
        return draws

    def __setstate__(self, arrays: dict[str, Array]) -> None:
        undecayed = {"ridge_shares": np.ones((1, self.dim))}  # release 0.1.0 had no decay
        self._import(undecayed | arrays)


class IncrementalEigh(_Picklable, _core.IncrementalEigh):
    """Square roots of ridge * I + G, in amortised O(dim^2) a row. Eigenpairs cost O(dim^3)."""
