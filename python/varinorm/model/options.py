"""What a user can choose about a model, and the core that follows from it."""

from typing import Any, NamedTuple

import numpy as np

from varinorm import _core
from varinorm.online.domains import core_of

CLASSIFICATION_LOSSES = ("logistic", "hinge")
LOG_LINK_LOSSES = ("poisson", "gamma", "tweedie")
REGRESSION_LOSSES = ("squared", "absolute", "huber", "quantile", *LOG_LINK_LOSSES)
NORMS = ("auto", "full", "diagonal", "adagrad", "euclidean", "combined")
METHODS = ("mixture", "betting", "ridge")
BASIS_SIZES = {"linear": 0, "additive": 512, "nonlinear": 128}  # by default
BASES = tuple(BASIS_SIZES)
_LONGEST_HORIZON = 2**53
_LOSS_ALIASES = {
    "softmax": "logistic",
    "log_loss": "logistic",
    "squared_error": "squared",
    "absolute_error": "absolute",
}


class Options(NamedTuple):
    loss: str
    norm: str = "auto"
    sketch: int | None = None
    domain: Any = None
    fit_intercept: bool = True
    method: str = "mixture"
    quantile: float | tuple[float, ...] = 0.5
    huber_threshold: float = 1.35
    horizon: int | None = None
    class_weight: dict[Any, float] | str | None = None
    basis: str = "linear"
    basis_size: int | None = None
    power: float = 1.5
    intervals: bool = False
    dtype: str = "float64"

    @property
    def loss_name(self) -> str:
        return _LOSS_ALIASES.get(self.loss, self.loss)

    @property
    def link_power(self) -> float | None:
        """Tweedie's power, if the scores are logarithms of the mean."""
        return {"poisson": 1, "gamma": 2, "tweedie": self.power}.get(self.loss)

    def _family(self) -> tuple[str, list[float]]:
        """The loss as the core names it, and its parameters."""
        if isinstance(self.quantile, tuple):
            if self.loss != "quantile":
                raise ValueError(f"several quantiles need loss='quantile', not {self.loss!r}")
            return "quantile", list(self.quantile)
        if self.link_power is not None:
            return "tweedie", [self.link_power]
        return self.loss_name, [self.huber_threshold if self.loss == "huber" else self.quantile]

    def new_core(self, features: int, classes: int, targets: int = 1) -> _core.LinearModel:
        """`classes` is 0 for regression."""
        for name, value, allowed in (
            ("loss", self.loss_name, CLASSIFICATION_LOSSES if classes else REGRESSION_LOSSES),
            ("norm", self.norm, NORMS),
            ("method", self.method, METHODS),
            ("basis", self.basis, BASES),
        ):
            if value not in allowed:
                raise ValueError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
        for name, count in (
            ("sketch", self.sketch),
            ("horizon", self.horizon),
            ("basis_size", self.basis_size),
        ):
            whole = isinstance(count, int | np.integer) and 0 < count < _LONGEST_HORIZON
            if count is not None and not whole:
                raise ValueError(f"{name} must be a positive integer or None, not {count!r}")
        loss, parameters = self._family()
        return _core.LinearModel(
            features,
            classes,
            loss=loss,
            parameters=parameters,
            norm=self.norm,
            sketch=self.sketch or 0,
            domain=core_of(self.domain),
            fit_intercept=bool(self.fit_intercept),
            method=self.method,
            horizon=self.horizon or 0,
            basis=BASES.index(self.basis),
            basis_size=self.basis_size or BASIS_SIZES[self.basis],
            targets=targets,
            intervals=bool(self.intervals),
            single=self.dtype == "float32",
        )


def quantiles_of(given: Any) -> float | tuple[float, ...]:
    """One number, or several in a form that compares and saves."""
    if isinstance(given, float) or np.ndim(given) == 0:
        return given  # type: ignore[no-any-return]
    return tuple(map(float, given))
