"""The training loop for rows that come in batches."""

from collections.abc import Iterator

from varinorm.features.arrays import Floats, SparseRows
from varinorm.model.model import Model

STEP_WORK = 2e9  # multiplications between two looks at the clock and at Ctrl-C
FIRST_ROWS = 27


def learn_in_steps(
    model: Model, X: Floats | SparseRows, y: Floats, weights: Floats | None, *, shuffled: bool
) -> Iterator[tuple[slice, Floats]]:
    """Gives the rows of each step, and their progressive scores."""
    core = model.core
    start = 0
    while start < len(y):
        # The first rows choose the form.
        block = core.block if core.rows > FIRST_ROWS else min(core.features, 4096)
        work = (block + 1) * ((8 * core.sketch or block) + 8 * core.outputs)
        step = min(model.rows_at_once, 256 * (1 + int(STEP_WORK / work) // 256))
        part = slice(start, start := start + step)
        yield (
            part,
            model.learn(
                X[part],
                y[part],
                None if weights is None else weights[part],
                progressive=True,
                shuffled=shuffled,
            ),
        )
