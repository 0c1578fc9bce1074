"""The learner's linear algebra, for use on its own. G is the sum of g g' over the rows so far."""

from typing import Any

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


class IncrementalEigh(_Picklable, _core.IncrementalEigh):
    """Square roots of ridge * I + G, in amortised O(dim^2) a row. Eigenpairs cost O(dim^3)."""
