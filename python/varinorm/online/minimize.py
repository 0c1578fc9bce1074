"""Convex minimisation from gradients alone, in one call."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from varinorm._arrays import Array, RowsLike
from varinorm.online.domains import Domain
from varinorm.online.learner import Learner
from varinorm.online.parts import frozen

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult


def minimize(
    gradient: Callable[[Array], RowsLike],
    start: ArrayLike,
    steps: int,
    *,
    domain: Domain | None = None,
    callback: Callable[[Array], object] | None = None,
    **options: Any,
) -> OptimizeResult:
    """Minimises a convex function, given exact or noisy gradients.

    Args:
        gradient: Takes a point of the domain, and returns a gradient there.
        start: The first point. If it is outside the domain, the nearest point inside.
        steps: How many times to call `gradient`.
        domain: A convex set that holds the answer.
        callback: Gets the answer so far after each step. It may raise StopIteration to stop.
        options: For `Learner`, such as `norm="diagonal"` in very many dimensions.

    Returns:
        SciPy's `OptimizeResult`: the answer `x`, the steps taken `nit`, and the `learner`.
    """
    from scipy.optimize import OptimizeResult  # slow to import

    if operator.index(steps) < 0:
        raise ValueError(f"steps must be at least 0, got {steps}")
    first = frozen(start, "start", 1)
    if domain is not None and options.get("lipschitz") is None:
        options.setdefault("wealth", 1e-8)  # the answer may be far smaller than the domain
    learner = Learner(len(first), domain=domain, start=first, **options)
    point, message = learner.point, "All the steps were taken."
    for step in range(steps):
        slope = gradient(point)
        try:
            point = learner.step(slope)
        except ValueError as error:
            raise ValueError(f"at step {step}, {error}") from None
        if callback is not None:
            try:
                callback(learner.estimate)
            except StopIteration:
                message = "The callback raised StopIteration."
                break
    return OptimizeResult(
        x=learner.estimate, nit=learner.rounds, success=True, message=message, learner=learner
    )
