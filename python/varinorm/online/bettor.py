"""The one-dimensional learner inside `Learner`, on its own."""

from typing import Any

from varinorm import _core
from varinorm._arrays import Array


class CoinBettor(_core.CoinBettor):
    """Online linear optimisation over the real line, for gradients in [-1, 1].

    Args:
        wealth: The first wealth, which bounds the regret against 0.
        bettor: "ons" or "ftrl".
    """

    def __init__(self, wealth: float = 1.0, bettor: str = "ons") -> None:
        super().__init__(float(wealth), bettor)
        self._arguments = (float(wealth), bettor)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments, self._export()

    def __setstate__(self, arrays: dict[str, Array]) -> None:
        self._import(arrays)

    def __repr__(self) -> str:
        return f"<CoinBettor with wealth {self.wealth:.6g} after {self.rounds} rounds>"
