"""Every learner and bound on one stream of gradients, against the best point of a ball."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from varinorm import _core, baselines, bounds
from varinorm._arrays import Array
from varinorm.baselines import AdaGrad, GradientDescent
from varinorm.domains import Ball
from varinorm.online.learner import Learner

BOUNDS = {
    "(1) |u| sqrt(tr G)": bounds.euclidean,
    "(2) sqrt(rank u'Gu)": bounds.full_matrix,
    "(3) sqrt(u'G^1/2 u tr G^1/2)": bounds.adagrad,
    "(3) with diag G": bounds.diagonal,
    "classic AdaGrad, |u| tr G^1/2": bounds.classic_adagrad,
    "oracle matrix, sqrt(u'Gu)": bounds.oracle,
}
SEARCHED_FACTORS = 2.0 ** np.arange(-6, 7)


@dataclass
class Entrant:
    """`make(domain=...)` starts it. Its curves are the regret after each round."""

    name: str
    knows: str
    make: Callable[..., _core.OnlineLearner]
    takes_ball: bool = True
    rate: float | None = None  # where `make` also takes rate=
    on_ball: Array | None = None
    free: Array = field(default_factory=lambda: np.zeros(0))
    proven: float | None = None  # on the ball
    searched: float | None = None  # the least regret on the ball over a grid of rates


class Comparison:
    def __init__(self, gradients: Array, radius: float) -> None:
        # AdaGrad's I + G is meant for gradients of length 1, so all learners get those.
        largest = np.abs(gradients).max()
        if largest == 0:
            raise ValueError("every gradient is zero")
        self._unit = float(largest * np.linalg.norm(gradients / largest, axis=1).max())
        self._rows, self._ball = gradients / self._unit, Ball(radius)
        total = self._rows.sum(axis=0)
        length = np.linalg.norm(total)
        self.u = -radius * total / length if length > 0 else np.zeros_like(total)
        self._rival_losses = self._rows @ self.u
        self.bounds = {name: self._unit * of(self._rows, self.u) for name, of in BOUNDS.items()}
        self.entrants = self._entrants(radius)

    def _entrants(self, radius: float) -> list[Entrant]:
        rows, u, dim = self._rows, self.u, len(self.u)
        untuned = [
            Entrant(f"varinorm {norm}", "nothing", partial(Learner, dim, norm), norm != "combined")
            for norm in ["euclidean", "diagonal", "full", "adagrad", "combined"]
        ]
        descent, diagonal = partial(GradientDescent, dim), partial(AdaGrad, dim)
        full = partial(AdaGrad, dim, full=True)
        oracle_rate = partial(baselines.oracle_adagrad_rate, rows, u)
        descent_rate = baselines.descent_rate(rows, radius)
        rates: dict[str, tuple[str, Callable[..., _core.OnlineLearner], float]] = {
            "descent, fixed rate": ("D, tr G", descent, descent_rate),
            "descent, fixed rate, lazy": ("D, tr G", partial(descent, lazy=True), descent_rate),
            "descent, adaptive rate": ("D", partial(descent, adaptive=True), radius),
            "diagonal AdaGrad, oracle rate": ("u, G", diagonal, oracle_rate(full=False)),
            "full AdaGrad, classic rate": ("D", full, radius),
            "full AdaGrad, oracle rate": ("u, G", full, oracle_rate()),
        }
        matrices = {
            "descent, classic matrix": ("D, G", baselines.classic_matrix(rows, radius)),
            "descent, oracle matrix": ("u, G", baselines.oracle_matrix(rows, u)),
        }
        return [
            *untuned,
            *[
                Entrant(name, knows, partial(make, rate=rate), rate=rate)
                for name, (knows, make, rate) in rates.items()
            ],
            *[  # they may be singular, and then give no norm to project in
                Entrant(name, knows, partial(descent, matrix), takes_ball=False)
                for name, (knows, matrix) in matrices.items()
            ],
        ]

    def play(self, entrant: Entrant, search: bool = False) -> None:
        entrant.free = self._regrets(entrant.make(domain=None))
        if not entrant.takes_ball:
            return
        learner = entrant.make(domain=self._ball)
        entrant.on_ball = self._regrets(learner)
        if isinstance(learner, Learner):
            entrant.proven = self._unit * learner.regret_bound(self.u)
        if search and entrant.rate is not None:
            entrant.searched = min(
                float(self._regrets(entrant.make(rate=rate, domain=self._ball))[-1])
                for rate in entrant.rate * SEARCHED_FACTORS
            )

    def _regrets(self, learner: _core.OnlineLearner) -> Array:
        regrets: Array = np.cumsum(learner.run(self._rows) - self._rival_losses)
        return self._unit * regrets
