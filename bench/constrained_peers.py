"""A constrained learner in NumPy, and the projections that it solves afresh in each round."""

import daqp
import numpy as np
import quadprog

import reference
from varinorm import Box, ConvexSet, L1Ball, Polytope, Simplex


class NumpyLearner:
    """The same rounds at a known scale. "full" keeps M^-1 by Sherman-Morrison."""

    def __init__(self, dim, norm, project):
        self.norm, self.project = norm, project
        self.bettor, self.theta, self.dual_sum = reference.Bettor(), np.zeros(dim), 0.0
        if norm == "full":
            self.metric, self.inverse = 2 * np.eye(dim), np.eye(dim) / 2
        elif norm == "adagrad":
            self.square, self.metric, self.inverse = np.eye(dim), np.eye(dim), np.eye(dim)
        else:
            self.metric = np.ones(dim)
        self.times = np.multiply if norm == "diagonal" else np.matmul
        self.active = 0

    def solve(self, b):
        return b / self.metric if self.norm == "diagonal" else self.inverse @ b

    def step(self, g):
        leader = self.solve(self.theta)
        direction = leader / -np.sqrt(max(2 * (1 + self.dual_sum), self.theta @ leader))
        v = self.bettor.fraction * self.bettor.wealth * direction
        w = self.project(v, self.metric)
        solved, surrogate, offset = self.solve(g), g, v - w
        dual = spent = g @ solved
        outward = float(g @ offset)
        self.active += outward != 0
        if outward < 0:
            normal = self.times(self.metric, offset)
            push = outward / (offset @ normal)
            surrogate, spent = g - push * normal, dual - push * outward
        self.bettor.settle(surrogate @ direction)
        self.dual_sum += spent
        self.theta += surrogate
        if self.norm == "full":
            self.metric += np.outer(g, g)
            self.inverse -= np.outer(solved, solved / (1 + dual))
        elif self.norm == "adagrad":
            self.square += np.outer(g, g)
            values, vectors = np.linalg.eigh(self.square)
            self.metric = (vectors * values**0.5) @ vectors.T
            self.inverse = (vectors * values**-0.5) @ vectors.T
        else:
            self.metric = np.sqrt(self.metric**2 + g * g)
        return w


def solvers(lower, upper, rows, limits, equalities):
    """For lower <= w <= upper and rows @ w <= limits, the first few rows with equality."""
    dim = rows.shape[1]
    identity = np.eye(dim)[: len(lower)]
    normals, levels = np.vstack([-rows, identity, -identity]), np.r_[-limits, lower, -upper]
    normals, levels = normals[np.isfinite(levels)].T.copy(), levels[np.isfinite(levels)]
    highs = np.r_[upper, limits].clip(max=1e30)
    lows = np.r_[lower, limits[:equalities], np.full(len(rows) - equalities, -1e30)]
    sense = np.zeros(len(highs), np.intc)
    sense[len(lower) :][:equalities] = 5

    def unless_feasible(solve):
        def project(v, metric):
            if not equalities and (v @ normals >= levels).all():
                return v
            metric = np.diag(metric) if metric.ndim == 1 else metric
            return solve(metric, metric @ v)

        return project

    return {
        "quadprog": unless_feasible(
            lambda m, b: quadprog.solve_qp(m, b, normals, levels, equalities)[0]
        ),
        "daqp": unless_feasible(
            lambda m, b: daqp.solve(m, -b, rows, highs, lows, sense, primal_tol=1e-9)[0]
        ),
    }


def sorted_simplex(v, weights, total):
    order = np.argsort(-v * weights)
    levels = (np.cumsum(v[order]) - total) / np.cumsum(1 / weights[order])
    return np.maximum(v - levels.max() / weights, 0)


def accelerated(euclidean, v, metric):
    """Projected gradient with momentum and restarts."""
    if (w := euclidean(v)) is v:
        return v
    diagonal = metric.ndim == 1
    step = metric / (metric.max() if diagonal else np.linalg.eigvalsh(metric)[-1])
    ahead, count, enough = w, 0, 1e-24 * (v - w) @ (v - w)
    for _ in range(10_000):
        new = euclidean(ahead + (step * (v - ahead) if diagonal else step @ (v - ahead)))
        if (move := new - ahead) @ move <= enough:
            break
        count = 0 if move @ (new - w) < 0 else count + 1
        ahead, w = new + count / (count + 3) * (new - w), new
    return new


def problem(kind, dim, diagonal):
    """Our set, and the peers' projections on it."""
    none, no_rows = np.zeros(0), np.zeros((0, dim))
    size = 0.3 / np.sqrt(dim)
    if kind == "Box":
        if diagonal:
            return Box(-size, size), {"clip": lambda v, _: v.clip(-size, size)}
        return Box(-size, size), solvers(np.full(dim, -size), np.full(dim, size), no_rows, none, 0)
    if kind == "Simplex":
        if diagonal:
            return Simplex(), {"sort": lambda v, weights: sorted_simplex(v, weights, 1)}
        bounds = np.zeros(dim), np.full(dim, np.inf)
        return Simplex(), solvers(*bounds, np.ones((1, dim)), np.ones(1), 1)
    if kind == "Polytope":
        rows = np.random.default_rng(1).normal(size=(2 * dim, dim)) / np.sqrt(dim)
        limits = np.full(2 * dim, size)
        return Polytope(rows, limits), solvers(none, none, rows, limits, 0)

    def on_l1_ball(v, weights=1.0):
        if np.abs(v).sum() <= 1:
            return v
        return np.sign(v) * sorted_simplex(np.abs(v), weights * np.ones(dim), 1)

    def on_ball(v):
        return v if (length := np.sqrt(v @ v)) <= 0.3 else v * (0.3 / length)

    if kind == "L1Ball" and diagonal:
        return L1Ball(1), {"sort": on_l1_ball}
    domain, euclidean = (
        (L1Ball(1), on_l1_ball) if kind == "L1Ball" else (ConvexSet(on_ball), on_ball)
    )
    return domain, {"momentum": lambda v, metric: accelerated(euclidean, v, metric)}
