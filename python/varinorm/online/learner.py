"""The paper's learner, for users who bring their own gradients."""

import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from varinorm import _core
from varinorm._arrays import Array, precision_of
from varinorm.online import domains, norms, parts
from varinorm.storage import files, format_1, pickles


class LearnerState(NamedTuple):
    """A snapshot of a learner, in the gradients' own units."""

    wealth: float
    fraction: float
    """The share of the wealth that is bet, in [-1/2, 1/2]."""
    scale: Array | float | None
    """The scale of each coordinate, or one that all share; None until a non-zero gradient."""
    dual_sum: float
    """The sum of the squared dual lengths since the last restart."""
    dropped: float
    """A sketch stands for G by a matrix between G and G + dropped * I."""
    clipped: int
    """Rounds whose gradient was shortened."""
    restarts: int
    parts: tuple[LearnerState, ...] = ()
    """Under norm="combined": the euclidean, full and adagrad learners."""

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, LearnerState)
            and self.parts == other.parts
            and self._replace(scale=None)[:-1] == other._replace(scale=None)[:-1]
            and np.array_equal(np.asarray(self.scale), np.asarray(other.scale))
        )

    def __ne__(self, other: object) -> bool:
        return not self == other


class Learner(_core.Learner):
    """Online linear optimisation with nothing to tune.

    Args:
        dim: The dimension.
        norm: "full", "adagrad", "diagonal", "euclidean", "combined", or a norm object.
        domain: A convex set that holds every point played.
        lipschitz: A bound on the gradients' Euclidean length. Without it the scale is learned.
        wealth: The regret against `start`, in units of `lipschitz` or of the first gradient's
            length. By default it is 1 if there is such a bound or a domain, and otherwise tiny.
        start: The first point, and the centre of the regret bound. The origin by default.
        sketch: Keep only this many directions of G, in O(sketch * dim) time and memory.
        bettor: "ons" or "ftrl".
        reduction: "tight" or "paper": how a domain alters the gradient.
        dtype: `np.float32` keeps the factor of "full" in single precision, while that is accurate.
    """

    def __init__(
        self,
        dim: int,
        norm: str | norms.PNorm | norms.Norm = "full",
        domain: domains.Domain | None = None,
        *,
        lipschitz: float | None = None,
        wealth: float | None = None,
        start: ArrayLike | None = None,
        sketch: int | None = None,
        bettor: str = "ons",
        reduction: str = "tight",
        dtype: DTypeLike = np.float64,
    ) -> None:
        dim = operator.index(dim)
        wealth = None if wealth is None else float(wealth)
        # Little wealth guards against far points, but is slow to grow on a faint signal.
        if wealth is None and domain is not None and not _is_open(domain):
            wealth = 1.0
        lipschitz = None if lipschitz is None else float(lipschitz)
        sketch = None if sketch is None else operator.index(sketch)
        if sketch is not None and sketch < 1:
            raise ValueError(f"sketch must be at least 1, or None, got {sketch}")
        precision = precision_of(dtype)
        core_norm, core_domain = norms.core_of(norm), domains.core_of(domain)
        if core_domain is not None and not (isinstance(norm, str) or norm.quadratic) and dim > 0:
            core_domain = _core.for_any_norm(core_domain, dim)
        super().__init__(
            dim,
            core_norm,
            core_domain,
            lipschitz,
            wealth,
            start,
            sketch or 0,
            bettor,
            reduction,
            precision == "float32",
        )
        self._norm, self._domain = norm, domain
        self._start = None if start is None else np.array(start, dtype=np.float64)
        self._options: dict[str, Any] = {
            "lipschitz": lipschitz,
            "wealth": wealth,
            "sketch": sketch,
            "bettor": bettor,
            "reduction": reduction,
            "dtype": precision,
        }

    @property
    def state(self) -> LearnerState:
        """A read-only snapshot. Under "combined": the total wealth and counts, and the parts."""
        parts = tuple(LearnerState(*values) for values in self._states())
        if len(parts) == 1:
            return parts[0]
        wealth = sum(part.wealth for part in parts)
        return LearnerState(
            wealth=wealth,
            fraction=sum(part.fraction * part.wealth for part in parts) / wealth,
            scale=parts[0].scale,
            dual_sum=sum(part.dual_sum for part in parts),
            dropped=max(part.dropped for part in parts),
            clipped=sum(part.clipped for part in parts),
            restarts=sum(part.restarts for part in parts),
            parts=parts,
        )

    def save(self, path: files.PathLike) -> None:
        """Write the whole state atomically, for `varinorm.load`."""
        files.write(path, "learner", *self._contents())

    def _contents(self) -> tuple[files.Header, files.Arrays]:
        arrays = self._export()
        if self._start is not None:
            arrays["start"] = self._start[None]
        header = {
            "dim": self.dim,
            "norm": parts.describe(self._norm, arrays, "norm"),
            "domain": parts.describe(self._domain, arrays, "domain"),
            "options": self._options,
        }
        return header, arrays

    def __reduce__(self) -> tuple[Any, ...]:
        return pickles.reduced("learner", *self._contents(), norm=self._norm, domain=self._domain)

    def __repr__(self) -> str:
        domain = "" if self._domain is None else f", domain={self._domain!r}"
        return f"<Learner(dim={self.dim}, norm={self._norm!r}{domain}) after {self.rounds} rounds>"


def _is_open(domain: domains.Domain) -> bool:
    return isinstance(domain, domains.Box) and bool(np.isinf(domain.upper - domain.lower).any())


def _rebuild(
    dim: int, norm: Any, domain: Any, options: dict[str, Any], arrays: dict[str, Array]
) -> Learner:
    """The pickles of release 0.1.0 name this function."""
    learner = Learner(dim, norm, domain, **options)
    learner._import(format_1.migrate_learners(arrays))
    return learner


def restore(
    header: files.Header, arrays: files.Arrays, norm: Any = None, domain: Any = None
) -> Learner:
    """Rebuild what `Learner.save` wrote."""
    norm = parts.rebuild(header["norm"], arrays, "norm", norm)
    domain = parts.rebuild(header["domain"], arrays, "domain", domain)
    start = arrays.pop("start")[0] if "start" in arrays else None
    learner = Learner(header["dim"], norm, domain, **header["options"], start=start)
    learner._import(arrays)
    return learner
