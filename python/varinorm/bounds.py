"""The regret bounds of the paper and of the note, without their constants and logarithms.

Each takes the gradients as rows, and a comparator u. G is the sum of g g'. For the bound that a
learner really proves, see `Learner.regret_bound`.
"""

import math
import operator

import numpy as np
from numpy.typing import ArrayLike

from varinorm._arrays import Array, RowsLike
from varinorm.online.gram import Gram

__all__ = [
    "adagrad",
    "classic_adagrad",
    "diagonal",
    "euclidean",
    "full_matrix",
    "oracle",
    "paper_example",
]

VARIANTS = ("paper", "low-rank", "aligned")


def euclidean(gradients: RowsLike, u: ArrayLike) -> float:
    """Bound (1), |u| sqrt(tr G), which is also that of gradient descent."""
    gram = Gram(gradients)
    return float(np.linalg.norm(gram.comparator(u))) * gram.root_trace()


def full_matrix(gradients: RowsLike, u: ArrayLike) -> float:
    """Bound (2), sqrt(rank(G) u'Gu)."""
    gram = Gram(gradients)
    return gram.length(u) * math.sqrt(len(gram.root()[0]))


def adagrad(gradients: RowsLike, u: ArrayLike) -> float:
    """Bound (3), sqrt(u'G^1/2 u tr G^1/2)."""
    return math.prod(Gram(gradients).adagrad_terms(u))


def diagonal(gradients: RowsLike, u: ArrayLike) -> float:
    """Bound (3) with diag G for G: that of diagonal AdaGrad."""
    return math.prod(Gram(gradients).diagonal_terms(u))


def classic_adagrad(gradients: RowsLike, u: ArrayLike) -> float:
    """D tr G^1/2 with D = |u|: full AdaGrad's classic bound, never below (1)."""
    gram = Gram(gradients)
    return float(np.linalg.norm(gram.comparator(u)) * gram.root()[0].sum())


def oracle(gradients: RowsLike, u: ArrayLike) -> float:
    """sqrt(u'Gu): the bound of gradient descent with the best matrix, which must know u."""
    return Gram(gradients).length(u)


def paper_example(d: int = 256, k: int = 1000, variant: str = "paper") -> tuple[Array, Array]:
    """Return the 2d + 2k sqrt(d) gradients of the paper's section 5, and its comparator -e_d.

    For large enough d and k, the least bound is (3) on "paper", (2) on "low-rank", whose first 2d
    rounds keep to sqrt(d) axes, and (1) on "aligned", whose gradients are (e_d +- e_i) / sqrt(2).
    """
    d, k = operator.index(d), operator.index(k)
    root = math.isqrt(max(d, 0))
    if d < 4 or root * root != d:
        raise ValueError(f"d must be a perfect square, at least 4, got {d}")
    if k < 0:
        raise ValueError(f"k must be at least 0, got {k}")
    if variant not in VARIANTS:
        raise ValueError(f"variant must be one of {VARIANTS}, got {variant!r}")
    gradients = np.zeros((2 * d + 2 * k * root, d))
    opening, cycling = np.arange(2 * d), np.arange(2 * k * root)
    gradients[opening, opening % (root if variant == "low-rank" else d)] = 1 - 2 * (opening // d)
    share = 1 / 2 if variant == "aligned" else 1 / d
    gradients[2 * d :, -1] = math.sqrt(share)
    gradients[2 * d + cycling, cycling % root] = (-1.0) ** (cycling // root) * math.sqrt(1 - share)
    u = np.zeros(d)
    u[-1] = -1
    return gradients, u
