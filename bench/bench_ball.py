"""Whole rounds on the unit ball, beside NumPy with a fresh eigh. The constraint is active."""

import numpy as np
import pytest

import peers
import varinorm as vn
from workloads import stepping, unit_rows


@pytest.mark.parametrize("dim", [16, 64, 256, 1060])
@pytest.mark.parametrize(("norm", "ridge", "power"), [("full", 2, 1), ("adagrad", 1, 0.5)])
def test_ball(norm, ridge, power, dim, race, report):
    rows, start = unit_rows(max(dim, 500), dim), np.full(dim, 30 / np.sqrt(dim))
    learner = vn.Learner(dim, norm, vn.Ball(1), lipschitz=1, wealth=1e-3, start=start)
    peer = peers.EighOnUnitBall(dim, ridge, power, start)
    peer.bettor.wealth = 1e-3
    peer.matrix += rows[:dim].T @ rows[:dim]  # of full rank, so that eigh cannot deflate
    learner.run(rows[: dim // 2])
    ours, others = race(
        stepping(learner, rows),
        {"eigh": stepping(peer, rows[: max(1, 100_000 // dim**2)])},
        rounds=3,
    )
    assert np.linalg.norm(learner.point) == pytest.approx(1) == np.linalg.norm(peer.point)
    report(
        "ball",
        {"norm": norm, "d": dim, "`step`, µs": 1e6 * ours, "vs `eigh`": others["eigh"] / ours},
    )
