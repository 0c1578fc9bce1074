"""The training loop for rows that come in batches."""

from __future__ import annotations

from collections.abc import Iterator

from varinorm.features.arrays import Floats, SparseRows
from varinorm.model.model import Model

STEP_WORK = 2e9  # multiplications between two looks at the clock and at Ctrl-C


def learn_in_steps(
    model: Model, X: Floats | SparseRows, y: Floats, *, shuffled: bool
) -> Iterator[tuple[slice, Floats]]:
    """Gives the rows of each step, and their progressive scores."""
    core = model.core
    width = {"dense": core.features, "sketch": 8 * core.sketch}.get(core.form)
    step = model.rows_at_once
    if width is not None:
        work = (core.features + 1) * (width + 8 * core.outputs)
        step = min(step, 256 * (1 + int(STEP_WORK / work) // 256))
    for start in range(0, len(y), step):
        part = slice(start, start + step)
        yield part, model.learn(X[part], y[part], progressive=True, shuffled=shuffled)
