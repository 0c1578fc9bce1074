"""Convex sets that hold every point a learner plays. See docs/domains.md."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from varinorm import _core
from varinorm._arrays import Array, RowsLike
from varinorm.online.parts import Part, frozen


class Domain(Part):
    """The base of the sets. For a set of your own, use `ConvexSet`."""

    def __init__(self, core: _core.Domain, **arguments: Any) -> None:
        self._set, self._arguments = core, arguments

    def _core(self) -> _core.Domain:
        return self._set

    def project(self, v: ArrayLike, metric: ArrayLike | None = None) -> Array:
        """Return the nearest point to `v`, in the norm of the positive definite matrix `metric`."""
        return _core.project(self._set, v, metric)

    def contains(self, u: ArrayLike) -> bool:
        """Whether `u` is in the set, to about 1e-9 of its size."""
        return _core.contains(self._set, u)


def core_of(domain: Domain | None) -> _core.Domain | None:
    """Return the core's object for a user's `domain=` argument."""
    if domain is not None and not isinstance(domain, Domain):
        raise TypeError(
            "domain must be a Ball, Box, Simplex, L1Ball, Polytope, ConvexSet or None, "
            f"got {domain!r}"
        )
    return None if domain is None else domain._core()


class Ball(Domain):
    """The points within a Euclidean distance `radius` of `center`, the origin by default."""

    radius: float
    center: Array | None

    def __init__(self, radius: float, center: ArrayLike | None = None) -> None:
        radius, point = float(radius), None if center is None else frozen(center, "center", 1)
        super().__init__(_core.ball(radius, point), radius=radius, center=point)


class Box(Domain):
    """lower <= w <= upper. Each is a number or one bound a coordinate, and may be infinite."""

    lower: float | Array
    upper: float | Array

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        low = frozen(lower, "lower", 0, 1, finite=False)
        high = frozen(upper, "upper", 0, 1, finite=False)
        if low.ndim == high.ndim and low.size != high.size:
            raise ValueError(f"lower has {low.size} entries, but upper has {high.size}")
        lows, highs = np.broadcast_arrays(np.atleast_1d(low), high)
        core = _core.box(lows, highs, low.ndim == high.ndim == 0)
        if low.ndim == high.ndim == 0:
            super().__init__(core, lower=float(low), upper=float(high))
        else:
            super().__init__(core, lower=low, upper=high)


class Simplex(Domain):
    """w >= 0 with sum(w) = total."""

    total: float

    def __init__(self, total: float = 1.0) -> None:
        super().__init__(_core.simplex(float(total)), total=float(total))


class L1Ball(Domain):
    """sum(abs(w)) <= radius."""

    radius: float

    def __init__(self, radius: float) -> None:
        super().__init__(_core.l1_ball(float(radius)), radius=float(radius))


class Polytope(Domain):
    """A w <= b and A_eq w = b_eq. It may be unbounded, and either pair may be None."""

    def __init__(
        self,
        A: RowsLike | None,
        b: ArrayLike | None,
        A_eq: RowsLike | None = None,
        b_eq: ArrayLike | None = None,
    ) -> None:
        given: dict[str, Any] = {"A": A, "b": b, "A_eq": A_eq, "b_eq": b_eq}
        rows, limits = [], []
        for left, right in [("A_eq", "b_eq"), ("A", "b")]:
            if (given[left] is None) != (given[right] is None):
                raise ValueError(f"{left} and {right} must be given together")
            if given[left] is None:
                continue
            matrix = given[left] = frozen(given[left], left, 2)
            vector = given[right] = frozen(given[right], right, 1, finite=right == "b_eq")
            if len(matrix) != len(vector):
                raise ValueError(
                    f"{left} has {len(matrix)} rows, but {right} has {len(vector)} entries"
                )
            rows.append(matrix)
            limits.append(vector)
        widths = [matrix.shape[1] for matrix in rows]
        if not any(widths):
            raise ValueError("a polytope needs A or A_eq, with at least one column")
        if widths[0] != widths[-1]:
            raise ValueError(f"A has {widths[1]} columns, but A_eq has {widths[0]}")
        equalities = 0 if b_eq is None else len(limits[0])
        super().__init__(_core.polytope(np.vstack(rows), np.hstack(limits), equalities), **given)


class ConvexSet(Domain):
    """Any closed convex set, given a function from a point to its Euclidean projection."""

    def __init__(self, project: Callable[[Array], ArrayLike]) -> None:
        if not callable(project):
            raise TypeError(f"project must be a function, got {project!r}")
        super().__init__(_core.convex_set(project), project=project)
