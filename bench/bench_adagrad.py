"""norm="adagrad" and eigh_update beside a fresh numpy.linalg.eigh."""

import time

import numpy as np
import pytest

import peers
import varinorm as vn
from workloads import running, stepping, unit_rows


@pytest.mark.parametrize("dim", [16, 100, 256, 1060, 2048])
def test_adagrad(dim, race, report):
    rows = unit_rows(max(2 * dim, 200_000 // dim), dim)
    peer = peers.EighEveryRound(dim)
    peer.matrix += rows[:dim].T @ rows[:dim]  # of full rank, so that eigh cannot deflate
    learner, slowest = vn.Learner(dim, "adagrad", lipschitz=1), []

    def timed_steps():
        ticks = [time.perf_counter()]
        for row in rows:
            learner.step(row)
            ticks.append(time.perf_counter())
        slowest.append(np.diff(ticks).max())
        return len(rows)

    step, others = race(
        timed_steps,
        {
            "run": running(vn.Learner(dim, "adagrad", lipschitz=1), rows),
            "eigh": stepping(peer, rows[: max(1, 300_000 // dim**2)]),
        },
        rounds=3 if dim > 1000 else 5,
    )
    report(
        "adagrad",
        {
            "d": dim,
            "`step`, µs": 1e6 * step,
            "slowest `step`, ms": 1e3 * float(np.median(slowest)),
            "`step` vs `eigh`": others["eigh"] / step,
            "`run`, µs": 1e6 * others["run"],
            "`run` vs `eigh`": others["eigh"] / others["run"],
        },
    )


@pytest.mark.parametrize("dim", [16, 64, 100, 256, 1060, 2048])
def test_eigh_update(dim, race, report):
    rows = unit_rows(2 * dim + 1, dim)
    g, matrix = rows[0], np.eye(dim) + rows[1:].T @ rows[1:]
    pairs, updated = np.linalg.eigh(matrix), matrix + np.outer(g, g)
    repeats = range(max(1, 1_000_000 // dim**2))
    ours, others = race(
        lambda: len([vn.linalg.eigh_update(*pairs, g)[0] for _ in repeats]),
        {"eigh": lambda: len([np.linalg.eigh(updated)[0] for _ in repeats])},
    )
    report("eigh-update", {"d": dim, "µs": 1e6 * ours, "vs `eigh`": others["eigh"] / ours})
