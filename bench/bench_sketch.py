"""sketch=32 beside Frequent Directions written row by row in NumPy."""

import pytest

import peers
import varinorm as vn
from workloads import running, stepping, unit_rows


@pytest.mark.parametrize("dim", [1000, 10_000, 100_000])
@pytest.mark.parametrize("norm", ["full", "adagrad"])
def test_sketch(norm, dim, race, report):
    rows = unit_rows(1024 if dim < 50_000 else 128, dim)
    by_step, by_run = (vn.Learner(dim, norm, sketch=32, lipschitz=1) for _ in range(2))
    step, others = race(
        stepping(by_step, rows),
        {"run": running(by_run, rows), "numpy": stepping(peers.Sketch(dim, 32, norm), rows)},
    )
    report(
        "sketch",
        {
            "norm": norm,
            "d": dim,
            "`step`, µs": 1e6 * step,
            "`step` vs NumPy": others["numpy"] / step,
            "`run`, µs": 1e6 * others["run"],
            "`run` vs NumPy": others["numpy"] / others["run"],
        },
    )
