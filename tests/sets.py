"""Each kind of set beside an independent solver for it, and the test of optimality."""

import itertools
from typing import NamedTuple

import numpy as np
import quadprog
from scipy.optimize import brentq, nnls

from varinorm import domains

KINDS = ["ball", "box", "simplex", "l1", "polytope", "convex"]


class Case(NamedTuple):
    domain: domains.Domain
    project: object  # (v, M) -> the nearest point
    excess: object  # w -> how far outside
    normals: object  # w -> rows that generate the normal cone there


def random_metric(random, dim, condition):
    basis = np.linalg.qr(random.normal(size=(dim, dim)))[0]
    matrix = (basis * np.geomspace(1, condition, dim)) @ basis.T
    return (matrix + matrix.T) / 2


def polyhedron(domain, rows, limits, equalities=0):
    """rows @ w <= limits, the first few with equality."""
    finite = np.isfinite(limits)
    rows, limits = rows[finite], limits[finite]

    def excess(w):
        gaps = rows @ w - limits
        return np.r_[gaps, -gaps[:equalities], 0].max()

    def project(v, metric):
        if excess(v) <= 1e-15:
            return v
        metric = metric / metric.max()
        return quadprog.solve_qp(metric, metric @ v, -rows.T, -limits, equalities)[0]

    def normals(w):
        active = rows @ w - limits >= -1e-11 * (1 + np.abs(w).max())
        return np.vstack([rows[active], -rows[:equalities]])

    return Case(domain, project, excess, normals)


def ball(radius, center):
    def project(v, metric):
        if np.linalg.norm(v - center) <= radius:
            return v
        values, vectors = np.linalg.eigh(metric)
        pull = values * (vectors.T @ (v - center))
        most = np.linalg.norm(pull) / radius
        shift = brentq(lambda s: np.linalg.norm(pull / (values + s)) - radius, 0, most, xtol=1e-300)
        return center + vectors @ (pull / (values + shift))

    return Case(
        domains.Ball(radius, center),
        project,
        lambda w: np.linalg.norm(w - center) - radius,
        lambda w: (w - center)[None],
    )


def box(lower, upper):
    identity, fixed = np.eye(len(lower)), lower == upper
    rows = np.vstack([identity[fixed], identity[~fixed], -identity[~fixed]])
    limits = np.r_[upper[fixed], upper[~fixed], -lower[~fixed]]
    return polyhedron(domains.Box(lower, upper), rows, limits, fixed.sum())


def simplex(dim, total):
    rows = np.vstack([np.ones(dim), -np.eye(dim)])
    return polyhedron(domains.Simplex(total), rows, np.r_[total, np.zeros(dim)], 1)


def l1_ball(dim, radius):
    """By all 2^dim facets, so for a small dimension only."""
    rows = np.array(list(itertools.product([-1.0, 1.0], repeat=dim)))
    return polyhedron(domains.L1Ball(radius), rows, np.full(len(rows), radius))


def polytope(random, dim, size):
    inside = size * random.normal(size=dim) / dim
    equalities = min(dim - 1, 1)
    rows = random.normal(size=(3 * dim + equalities, dim))
    limits = rows @ inside + np.r_[np.zeros(equalities), size * random.uniform(0.2, 1, 3 * dim)]
    domain = domains.Polytope(
        rows[equalities:], limits[equalities:], rows[:equalities], limits[:equalities]
    )
    return polyhedron(domain, rows, limits, equalities)


def make(kind, dim, random, size=0.3):
    if kind == "box":
        lower, upper = size * random.uniform(-1, 0.2, dim), size * random.uniform(0.2, 1, dim)
        lower[2::7], upper[3::5], upper[4::9] = -np.inf, np.inf, lower[4::9].clip(-size)
        return box(lower, upper)
    if kind == "simplex":
        return simplex(dim, size)
    if kind == "l1":
        return l1_ball(dim, size)
    if kind == "polytope":
        return polytope(random, dim, size)
    case = ball(size, size * random.normal(size=dim) / dim)
    return case if kind == "ball" else case._replace(domain=domains.ConvexSet(case.domain.project))


def residual(case, v, w, metric):
    """The distance of M (v - w) from the normal cone at w, over |M| |v - w|."""
    force = metric @ (v - w) / (np.linalg.norm(metric, 2) * np.linalg.norm(v - w))
    normals = case.normals(w)
    return nnls(normals.T, force, maxiter=10_000)[1] if len(normals) else np.linalg.norm(force)
