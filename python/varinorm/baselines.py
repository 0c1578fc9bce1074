"""Learners that need a rate, on the same kernels, and their best rates in hindsight."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from varinorm import _core
from varinorm._arrays import Array, RowsLike
from varinorm.online import domains
from varinorm.online.gram import Gram
from varinorm.online.parts import frozen

__all__ = [
    "AdaGrad",
    "GradientDescent",
    "classic_matrix",
    "descent_rate",
    "oracle_adagrad_rate",
    "oracle_matrix",
]


class _Baseline(_core.Baseline):
    def __init__(
        self, method: str, dim: int, rate: ArrayLike, domain: domains.Domain | None, *options: bool
    ) -> None:
        dim = operator.index(dim)
        if dim < 1:
            raise ValueError(f"dim must be at least 1, got {dim}")
        given = frozen(rate, "rate", *((0, 2) if method in ("fixed", "lazy") else (0,)))
        if given.ndim == 0:
            if given < 0:
                raise ValueError(f"rate must not be negative, got {given}")
            super().__init__(method, dim, float(given), None, domains.core_of(domain))
        else:
            inverse = _checked_inverse(given, dim, needed=domain is not None)
            super().__init__(method, dim, (given + given.T) / 2, inverse, domains.core_of(domain))
        self._arguments = (dim, given, domain, *options)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments, self._export()

    def __setstate__(self, arrays: dict[str, Array]) -> None:
        self._import(arrays)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}(dim={self.dim}) after {self.rounds} rounds>"


def _checked_inverse(rate: Array, dim: int, needed: bool) -> Array | None:
    if rate.shape != (dim, dim):
        raise ValueError(f"rate must be a number or {dim} by {dim}, got shape {rate.shape}")
    values, vectors = np.linalg.eigh(rate)
    slack = 1e-6 * np.abs(values).max()
    if np.abs(rate - rate.T).max() > slack or values[0] < -slack:
        raise ValueError("rate must be symmetric and positive semidefinite")
    if not needed:
        return None
    if values[0] <= dim * np.finfo(float).eps * values[-1]:
        raise ValueError("with a domain, rate must be positive definite: its inverse is the metric")
    inverse: Array = (vectors / values) @ vectors.T
    return inverse


class GradientDescent(_Baseline):
    """w <- P(w - rate g), from the origin, with P the projection on the domain.

    Args:
        rate: A number, or a positive semidefinite matrix X. P then projects in the norm of X^-1.
        adaptive: Divide a number by sqrt(sum |g|^2), over the rounds so far.
        lazy: Play P(-rate sum g) instead, which follows the regularised leader as `AdaGrad` does.
    """

    def __init__(
        self,
        dim: int,
        rate: ArrayLike,
        domain: domains.Domain | None = None,
        adaptive: bool = False,
        lazy: bool = False,
    ) -> None:
        if adaptive and lazy:
            raise ValueError("choose adaptive or lazy, not both")
        method = "adaptive" if adaptive else "lazy" if lazy else "fixed"
        super().__init__(method, dim, rate, domain, adaptive, lazy)


class AdaGrad(_Baseline):
    """Plays the argmin over the domain of <sum g, w> + w'Mw / (2 rate).

    M is (I + G)^1/2 if `full`, and (I + diag G)^1/2 otherwise.
    """

    def __init__(
        self, dim: int, rate: float, domain: domains.Domain | None = None, full: bool = False
    ) -> None:
        super().__init__("full" if full else "diagonal", dim, rate, domain, full)


def _ratio(top: float, bottom: float) -> float:
    """A bottom of 0 means that the gradients give nothing to learn, and any rate serves."""
    return top / bottom if bottom > 0 else 0.0


def _checked_radius(radius: float) -> float:
    if not 0 <= radius < math.inf:
        raise ValueError(f"radius must be finite and not negative, got {radius}")
    return radius


def descent_rate(gradients: RowsLike, radius: float) -> float:
    """D / sqrt(tr G): gradient descent's best rate against |u| <= D, and the best matrix too."""
    return _ratio(_checked_radius(radius), Gram(gradients).root_trace())


def classic_matrix(gradients: RowsLike, radius: float) -> Array:
    """D G^-1/2, zero off the gradients' span: the matrix that full AdaGrad classically aims at."""
    values, vectors = Gram(gradients).root()
    matrix: Array = _checked_radius(radius) * (vectors.T / values) @ vectors
    return matrix


def oracle_matrix(gradients: RowsLike, u: ArrayLike) -> Array:
    """uu' / sqrt(u'Gu): gradient descent's best matrix against this one u."""
    gram = Gram(gradients)
    point = gram.comparator(u)
    return np.outer(point, point) * _ratio(1, gram.length(u))


def oracle_adagrad_rate(gradients: RowsLike, u: ArrayLike, full: bool = True) -> float:
    """sqrt(u'G^1/2 u / tr G^1/2): the rate that gives AdaGrad bound (3)."""
    gram = Gram(gradients)
    return _ratio(*(gram.adagrad_terms(u) if full else gram.diagonal_terms(u)))
