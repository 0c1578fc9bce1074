"""The same learners in NumPy and SciPy, written for speed: known scale, no checks, no copies."""

from math import sqrt

import numpy as np
from scipy.linalg import blas, cho_solve

from reference import Bettor


class Peer:
    """Algorithm 1 around `learn(g)`, which returns g' M^-1 g and sets the leader M^-1 theta."""

    def __init__(self, dim):
        self.theta, self.leader = np.zeros(dim), np.zeros(dim)
        self.bettor, self.dual_sum, self.divisor = Bettor(), 0.0, sqrt(2)

    def step(self, g):
        self.bettor.settle(-float(g.dot(self.leader)) / self.divisor)
        return self.advance(g)

    def advance(self, g):
        self.theta += g
        self.dual_sum += self.learn(g)
        self.divisor = sqrt(max(2 * (1 + self.dual_sum), float(self.theta.dot(self.leader))))
        return self.leader * (-self.bettor.fraction * self.bettor.wealth / self.divisor)


class Euclidean(Peer):
    def learn(self, g):
        self.leader = self.theta
        return float(g.dot(g))


class Diagonal(Peer):
    def __init__(self, dim):
        super().__init__(dim)
        self.squares, self.root = np.ones(dim), np.ones(dim)

    def learn(self, g):
        square = g * g
        self.squares += square
        dual = float(g.dot(g / self.root))
        np.sqrt(self.squares, out=self.root)
        np.divide(self.theta, self.root, out=self.leader)
        return dual


class ShermanMorrison(Peer):
    """The "full" norm on an explicit inverse, in plain NumPy."""

    def __init__(self, dim):
        super().__init__(dim)
        self.inverse, self.outer = np.eye(dim) / 2, np.empty((dim, dim))

    def learn(self, g):
        direction = self.inverse.dot(g)
        dual = float(g.dot(direction))
        self.leader += direction * ((1 - float(g.dot(self.leader))) / (1 + dual))
        self.inverse -= np.multiply.outer(direction / (1 + dual), direction, out=self.outer)
        return dual


class SymmetricBlas(Peer):
    """The same on one triangle, through dsymv and dsyr. All its BLAS calls stay in SciPy's pool."""

    def __init__(self, dim, dtype=np.float64):
        super().__init__(dim)
        self.theta, self.leader = np.zeros((2, dim), dtype)
        self.inverse = np.eye(dim, dtype=dtype, order="F") / 2
        self.routines = blas.get_blas_funcs(("symv", "dot", "axpy", "syr"), dtype=dtype)

    def learn(self, g):
        symv, dot, axpy, syr = self.routines
        direction = symv(1.0, self.inverse, g)
        dual = dot(g, direction)
        axpy(direction, self.leader, a=(1 - dot(g, self.leader)) / (1 + dual))
        syr(-1 / (1 + dual), direction, a=self.inverse, overwrite_a=True)
        return dual


class EighEveryRound(Peer):
    """M = (ridge * I + G)^power, decomposed afresh in each round."""

    def __init__(self, dim, ridge=1.0, power=0.5):
        super().__init__(dim)
        self.matrix, self.power = ridge * np.eye(dim), power
        self.values, self.vectors = np.full(dim, ridge**power), np.eye(dim)

    def learn(self, g):
        turned = g.dot(self.vectors)
        dual = float(turned.dot(turned / self.values))
        self.matrix += np.multiply.outer(g, g)
        values, self.vectors = np.linalg.eigh(self.matrix)
        self.values = values**self.power
        self.leader = self.vectors.dot(self.theta.dot(self.vectors) / self.values)
        return dual


class Combined:
    def __init__(self, dim):
        self.parts = [Euclidean(dim), ShermanMorrison(dim), EighEveryRound(dim)]

    def step(self, g):
        return sum(part.step(g) for part in self.parts)


class EighOnUnitBall(EighEveryRound):
    """Algorithm 2 on the unit ball, with the projection solved in the fresh eigenbasis."""

    def __init__(self, dim, ridge, power, start):
        super().__init__(dim, ridge, power)
        self.start = start
        self.project(start)

    def project(self, v):
        self.point, self.offset = v, None
        if v.dot(v) <= 1:
            return
        pulled, mu = self.values * v.dot(self.vectors), 0.0
        while (length := np.linalg.norm(w := pulled / (self.values + mu))) > 1 + 1e-12:
            mu += (length - 1) * length**2 / w.dot(w / (self.values + mu))
        self.point = self.vectors.dot(w)
        self.offset, self.normal = v - self.point, mu * self.point

    def step(self, g):
        outward = 0 if self.offset is None else g.dot(self.offset)
        if outward < 0:
            push = -outward / self.offset.dot(self.normal)
            self.theta += push * self.normal
            self.dual_sum += push * outward
            coin = (g + push * self.normal).dot(self.leader)
        else:
            coin = g.dot(self.leader)
        self.bettor.settle(-float(coin) / self.divisor)
        self.project(self.start + self.advance(g))
        return self.point


class Sketch(Peer):
    """Frequent Directions row by row: two passes over the sketch a round, with its Gram kept."""

    def __init__(self, dim, sketch, norm):
        super().__init__(dim)
        self.rows, self.gram = np.zeros((2 * sketch, dim)), np.zeros((2 * sketch, 2 * sketch))
        self.loads, self.size, self.kept = np.zeros(2 * sketch), 0, sketch
        self.full, self.floor = norm == "full", 2.0 if norm == "full" else 1.0
        self.factorise()

    def factorise(self):
        """M^-1 = self.plain * I - B' self.inner(.) B"""
        gram = self.gram[: self.size, : self.size]
        if self.full:
            lower = np.linalg.cholesky(gram + self.floor * np.eye(self.size))
            self.plain = 1 / self.floor
            self.inner = lambda x: cho_solve((lower, True), x, check_finite=False) * self.plain
        else:
            squares, vectors = np.linalg.eigh(gram)
            root, roots = sqrt(self.floor), np.sqrt(self.floor + squares)
            self.plain, shares = 1 / root, 1 / (root * roots * (root + roots))
            self.inner = lambda x: vectors.dot(shares * x.dot(vectors))

    def learn(self, g):
        n = self.size
        self.rows[n] = g
        products = self.rows[: n + 1].dot(g)
        dual = self.plain * products[n] - products[:n].dot(self.inner(products[:n]))
        self.gram[n, : n + 1] = self.gram[: n + 1, n] = products
        self.loads[:n] += products[:n]
        self.loads[n] = g.dot(self.theta)
        self.size += 1
        if self.size == len(self.rows):
            self.shrink()
        self.factorise()
        self.leader = (-self.inner(self.loads[: self.size])).dot(self.rows[: self.size])
        self.leader += self.plain * self.theta
        return float(dual)

    def shrink(self):
        k = self.size = self.kept
        squares, vectors = np.linalg.eigh(self.gram)
        left = squares[k:] - squares[k - 1]
        mix = (vectors[:, k:] * np.sqrt(left / squares[k:])).T
        self.rows[:k], self.loads[:k] = mix @ self.rows, mix @ self.loads
        self.gram[:k, :k] = np.diag(left)
        self.floor += squares[k - 1]
