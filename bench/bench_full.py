"""norm="full" beside the same learner on NumPy and on SciPy's BLAS."""

import subprocess
import sys
import time

import numpy as np
import pytest

import peers
import varinorm as vn
from workloads import dgemm_rate, running, stepping, unit_rows


def rounds_for(dim, flops):
    """Whole folds of about this much work."""
    return 48 * int(np.clip(flops / (3 * dim * dim) / 48, 2, 400))


def warmed(dim, dtype=np.float64):
    """A learner past its first rows, which cost less."""
    learner = vn.Learner(dim, lipschitz=1, dtype=dtype)
    learner.run(unit_rows(96, dim))
    return learner


@pytest.fixture(scope="module")
def limit():
    return dgemm_rate()


@pytest.mark.parametrize("dim", [16, 37, 64, 128, 300, 500, 1100, 2048, 3001, 4096])
def test_full(dim, race, report, limit):
    rows, block = unit_rows(rounds_for(dim, 3e9), dim), unit_rows(rounds_for(dim, 2e10), dim)
    step, others = race(
        stepping(warmed(dim), rows),
        {
            "run": running(warmed(dim), block),
            "numpy": stepping(peers.ShermanMorrison(dim), rows[: len(rows) // 16]),
            "blas": stepping(peers.SymmetricBlas(dim), rows[: len(rows) // 2]),
        },
    )
    run = others["run"]
    report(
        "full",
        {
            "d": dim,
            "`step`, µs": 1e6 * step,
            "`step` vs NumPy": others["numpy"] / step,
            "`step` vs BLAS": others["blas"] / step,
            "`run`, µs": 1e6 * run,
            "`run` vs NumPy": others["numpy"] / run,
            "`run` vs BLAS": others["blas"] / run,
            "`run`, share of limit": f"{3 * dim * dim / run / limit:.0%}",
        },
    )


@pytest.mark.parametrize("dim", [64, 500, 1024, 4096])
def test_beside_other_work(dim, race, report):
    rows, learner = unit_rows(rounds_for(dim, 6e9), dim), warmed(dim)
    data = np.ones((max(8, 600_000 // dim), dim))  # large enough for NumPy to use its threads

    def seconds_in_step(between):
        total = 0.0
        for row in rows[:1500]:
            between(row)
            start = time.perf_counter()
            learner.step(row)
            total += time.perf_counter() - start
        return total

    def alternating(steps=True, runs=True):
        def contender():
            for top in range(0, len(rows) - 32, 33):
                if steps:
                    learner.step(rows[top])
                if runs:
                    learner.run(rows[top + 1 : top + 33])
            return 1

        return contender

    both, parts = race(
        alternating(), {"step": alternating(runs=False), "run": alternating(steps=False)}
    )
    step, run = stepping(learner, rows), running(learner, rows)

    def timed(contender):
        start = time.perf_counter()
        for _ in range(3):
            contender()
        return time.perf_counter() - start

    alone, quiet_step, quiet_run = seconds_in_step(len), timed(step), timed(run)
    with_numpy = seconds_in_step(data.dot)
    time.sleep(0.2)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            busy_step, busy_run = timed(step), timed(run)
        finally:
            busy.kill()
    report(
        "full-beside",
        {
            "d": dim,
            "`step` after a NumPy product": with_numpy / alone,
            "`step` beside a busy process": busy_step / quiet_step,
            "`run` beside a busy process": busy_run / quiet_run,
            "alternating, over its parts": both / sum(parts.values()),
        },
    )
