"""Long, ill-conditioned streams: flat memory, and state that agrees with a fresh factorisation.

Too slow for every change, so pytest runs this file only when it is named.
"""

import resource

import numpy as np
import pytest

import varinorm as vn
from streams import assert_close

CHUNK = 10_000


@pytest.mark.parametrize("norm", ["full", "adagrad"])
@pytest.mark.parametrize(("dim", "rounds"), [(8, 10_000_000), (512, 300_000)])
def test_soak(norm, dim, rounds):
    random = np.random.default_rng(dim)
    shape = np.geomspace(1e-5, 1, dim)[:, None] * np.linalg.qr(random.normal(size=(dim, dim)))[0]
    learner = vn.Learner(dim, norm, lipschitz=1)
    store = (
        vn.linalg.IncrementalCholesky(dim, 2) if norm == "full" else vn.linalg.IncrementalEigh(dim)
    )
    root, theta, peaks = np.sqrt(store.ridge) * np.eye(dim), np.zeros(dim), []
    for _ in range(rounds // CHUNK):
        rows = random.normal(size=(CHUNK, dim)) @ shape
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        for row in rows[:100]:
            learner.step(row)
        learner.run(rows[100:])
        store.update(rows)
        root, theta = np.linalg.qr(np.vstack([root, rows]), mode="r"), theta + rows.sum(0)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)

    _, singular, axes = np.linalg.svd(root)
    leader = axes.T @ (axes @ theta / singular ** (2 if norm == "full" else 1))
    state = learner.state
    point = (
        -state.fraction
        * state.wealth
        * leader
        / np.sqrt(max(2 * (1 + state.dual_sum), theta @ leader))
    )
    assert (learner.rounds, state.restarts) == (rounds, 0)
    assert singular[0] ** 2 / singular[-1] ** 2 > 1e3
    assert_close(learner.point, point, 1e-8)
    assert_close(store.solve(theta) if norm == "full" else store.inv_sqrt(theta), leader, 1e-8)
    assert learner.regret(point) <= learner.regret_bound(point)
    assert peaks[-1] < 1.02 * peaks[len(peaks) // 5]
