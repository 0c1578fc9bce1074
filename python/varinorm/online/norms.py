"""Norm objects for `Learner`: the p-norms, and norms of your own. See docs/custom-norms.md."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from varinorm import _core
from varinorm._arrays import Array
from varinorm.online.parts import Part

type State = dict[str, Array]


class PNorm(Part):
    """The p-norm for 1 < p <= 2 or, if `full`, Theorem 6 over it: |x|_p^2 + x'(I + G)x."""

    p: float
    full: bool

    def __init__(self, p: float, full: bool = False) -> None:
        if not 1 < float(p) <= 2:
            raise ValueError(f"p must be above 1 and at most 2, got {p}")
        self._arguments = {"p": float(p), "full": bool(full)}

    @property
    def quadratic(self) -> bool:
        return self.p == 2

    def _core(self) -> str | _core.NormMaker:
        if self.quadratic:
            return "full" if self.full else "euclidean"
        return _core.p_norm(self.p, self.full)


class Norm(ABC):
    """An increasing sequence of norms. Subclass it, and pass an instance as `norm=`.

    The object holds only settings. Whatever changes goes in the state, a dict of float arrays with
    fixed names and shapes, which the learner keeps, saves and resets. Gradients arrive divided by
    the gradient scale, with a dual length of at most 1.
    """

    sigma: float = 1.0
    """The strong convexity of |x|^2 / 2 in this same norm: 1 if it is quadratic."""

    quadratic: bool = False
    """Whether |x|^2 = x'Mx. That allows the "tight" reduction, and faster projections."""

    def start(self, dim: int) -> Mapping[str, ArrayLike]:
        """Return the state before any gradient."""
        return {}

    @abstractmethod
    def multiply(self, state: State, x: Array) -> ArrayLike:
        """Return the gradient of |x|^2 / 2, which is M x for a quadratic norm. x is not zero."""

    @abstractmethod
    def solve(self, state: State, b: Array) -> ArrayLike:
        """Return the gradient of |b|_*^2 / 2: the inverse of `multiply`. b is not zero."""

    def update(self, state: State, g: Array) -> Mapping[str, ArrayLike]:
        """Return the state after the gradient g. No vector may get shorter."""
        return state

    def rescale(self, state: State) -> Mapping[str, ArrayLike]:
        """Return the state once the scale has doubled. No vector may lose over half its length."""
        return state

    def _core(self) -> _core.NormMaker:
        return _core.python_norm(partial(_Sequence, self))


def core_of(norm: str | PNorm | Norm) -> str | _core.NormMaker:
    """Return the core's object for a user's `norm=` argument."""
    if isinstance(norm, PNorm | Norm):
        return norm._core()
    if not isinstance(norm, str):
        raise TypeError(f"norm must be a name, a PNorm or an instance of Norm, got {norm!r}")
    return norm


class _Sequence:
    """A norm and its current state. A call that fails leaves the state as it was."""

    def __init__(self, norm: Norm, dim: int) -> None:
        self.sigma, self.quadratic = float(norm.sigma), bool(norm.quadratic)
        if not 0 < self.sigma <= 1:
            raise ValueError(f"a norm's sigma must be above 0 and at most 1, got {norm.sigma}")
        self._norm = norm
        self._first = self._state = _checked(norm.start(dim), "start")

    def multiply(self, x: Array) -> ArrayLike:
        return self._norm.multiply(self._state, x)

    def solve(self, b: Array) -> ArrayLike:
        return self._norm.solve(self._state, b)

    def update(self, g: Array) -> None:
        self._state = _checked(self._norm.update(self._copy(), g), "update", self._first)

    def rescale(self) -> None:
        self._state = _checked(self._norm.rescale(self._copy()), "rescale", self._first)

    def reset(self) -> None:
        self._state = self._first

    def flat_state(self) -> State:
        """Views that the core reads to save, and writes to load."""
        self._state = self._copy()
        return {name: array.reshape(-1) for name, array in self._state.items()}

    def _copy(self) -> State:
        return {name: array.copy() for name, array in self._state.items()}


def _checked(returned: Mapping[str, ArrayLike], method: str, like: State | None = None) -> State:
    if not isinstance(returned, Mapping):
        raise TypeError(f"the norm's {method} must return a dict of arrays, got {returned!r}")
    state = {name: np.asarray(values, np.float64, "C") for name, values in returned.items()}
    for name, array in state.items():
        if not np.isfinite(array).all():
            raise ValueError(f"the norm's {method} put a NaN or an infinity in {name!r}")
    if like is not None and _shapes(state) != _shapes(like):
        raise ValueError(
            f"the norm's {method} must keep the shapes {_shapes(like)}, got {_shapes(state)}"
        )
    return state


def _shapes(state: State) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in state.items()}


def check(norm: Norm, dim: int, rounds: int = 100, seed: int = 0) -> None:
    """Test what the regret bound assumes of a norm on random gradients, or raise ValueError."""
    sequence, random = _Sequence(norm, dim), np.random.default_rng(seed)

    def image(x: Array) -> Array:
        return np.asarray(sequence.multiply(x.copy()))

    def require(holds: bool | np.bool_, fault: str) -> None:
        if not holds:
            raise ValueError(f"{type(norm).__name__} fails in round {turn}: {fault}")

    def close(found: ArrayLike, expected: Array) -> bool:
        return bool(
            np.linalg.norm(np.asarray(found, float) - expected) <= 1e-6 * np.linalg.norm(expected)
        )

    for turn in range(rounds):
        x, y, g = random.normal(size=(3, dim))
        y *= 10 ** random.uniform(-2, 0)
        require(close(image(-2 * x), -2 * image(x)), "multiply does not scale with its argument")
        require(close(sequence.solve(image(x)), x), "solve is not the inverse of multiply")
        change = image(x + y) - image(x)
        require(
            y @ change >= (1 - 1e-6) * sequence.sigma * (y @ image(y)) > 0,
            f"half its square is not {sequence.sigma}-strongly convex",
        )
        linear = close(change, image(y)) and close(x @ image(y), y @ image(x))
        require(linear or not sequence.quadratic, "it is not quadratic")

        before = [z @ image(z) for z in (x, g)]
        rescaled = turn % 20 == 19
        if rescaled:
            sequence.rescale()
        else:
            dual_squared = g @ np.asarray(sequence.solve(g.copy()), float)
            sequence.update(g / max(np.linalg.norm(g), np.sqrt(dual_squared)))
        least = (1 - 1e-9) * np.array(before) / (4 if rescaled else 1)
        require(
            np.all([z @ image(z) for z in (x, g)] >= least),
            "rescale took over half of a vector's length"
            if rescaled
            else "update shortened a vector",
        )
