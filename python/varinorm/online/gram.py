"""The spectrum of G, the sum of g g' over the gradients, for bounds and tunings in hindsight."""

import numpy as np
from numpy.typing import ArrayLike

from varinorm._arrays import Array, RowsLike
from varinorm.online.parts import frozen


class Gram:
    """G = unit^2 * rows' rows. The unit keeps squares finite at any scale."""

    def __init__(self, gradients: RowsLike) -> None:
        rows = frozen(gradients, "gradients", 2)
        self.unit = float(max(rows.max(initial=0), -rows.min(initial=0))) or 1.0
        self.rows = rows / self.unit

    def comparator(self, u: ArrayLike) -> Array:
        point = frozen(u, "u", 1)
        if len(point) != self.rows.shape[1]:
            raise ValueError(
                f"u has {len(point)} entries, but the gradients have {self.rows.shape[1]} columns"
            )
        return point

    def root_trace(self) -> float:
        """sqrt(tr G)"""
        return self.unit * float(np.linalg.norm(self.rows))

    def length(self, u: ArrayLike) -> float:
        """sqrt(u'Gu)"""
        return self.unit * float(np.linalg.norm(self.rows @ self.comparator(u)))

    def root(self) -> tuple[Array, Array]:
        """The non-zero eigenvalues of G^1/2, and their eigenvectors as rows.

        They come from the gradients themselves: forming G would turn a zero into 1e-8.
        """
        _, values, vectors = np.linalg.svd(np.linalg.qr(self.rows, "r"), full_matrices=False)
        kept = values > values.max(initial=0) * max(self.rows.shape) * np.finfo(float).eps
        return self.unit * values[kept], vectors[kept]

    def adagrad_terms(self, u: ArrayLike) -> tuple[float, float]:
        """sqrt(u'G^1/2 u) and sqrt(tr G^1/2)"""
        values, vectors = self.root()
        return _terms(values, vectors @ self.comparator(u))

    def diagonal_terms(self, u: ArrayLike) -> tuple[float, float]:
        """The same, with diag G for G."""
        return _terms(self.unit * np.linalg.norm(self.rows, axis=0), self.comparator(u))


def _terms(values: Array, coordinates: Array) -> tuple[float, float]:
    return float(np.linalg.norm(np.sqrt(values) * coordinates)), float(np.sqrt(values.sum()))
