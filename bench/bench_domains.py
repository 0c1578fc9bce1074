"""Whole constrained rounds, against a NumPy learner that solves each projection afresh."""

import numpy as np
import pytest

import varinorm as vn
from constrained_peers import NumpyLearner, problem

WARM_UP = 40


def stream(dim, rounds, drift):
    """Correlated noise around a mean, `drift` times its size, that pushes the learner outward."""
    random = np.random.default_rng(0)
    noise = random.normal(size=(rounds, dim)) * np.geomspace(1, 0.05, dim)
    if dim < 1000:
        noise = noise @ random.normal(size=(dim, dim))
    rows = noise / noise.std() + drift * random.normal(size=dim)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def advancing(step, gradients, count):
    """A contender that goes on through the stream, `count` rounds at a call."""
    rows = iter(gradients)
    for _ in range(WARM_UP):
        step(next(rows))
    return lambda: len([step(next(rows)) for _ in range(count)])


def contest(race, kind, norm, dim, count, drift=0.3):
    domain, projections = problem(kind, dim, norm == "diagonal")
    if norm != "full" or kind == "Polytope":
        projections.pop("quadprog", None)  # slower than daqp here, and long to time
    gradients = stream(dim, WARM_UP + 3 * count, drift)
    learner = vn.Learner(dim, norm, domain, lipschitz=1)
    plain = {name: NumpyLearner(dim, norm, project) for name, project in projections.items()}
    ours, peers = race(
        advancing(learner.step, gradients, count),
        {name: advancing(peer.step, gradients, count) for name, peer in plain.items()},
        rounds=3,
    )
    best = min(peers, key=peers.get)
    active = plain[best].active / len(gradients)
    np.testing.assert_allclose(learner.point, plain[best].step(gradients[0]), atol=1e-5)
    return {
        "set": kind,
        "norm": norm,
        "d": dim,
        "rounds outside": f"{active:.0%}",
        "µs a round": 1e6 * ours,
        "fastest peer": best,
        "its µs": 1e6 * peers[best],
        "times faster": peers[best] / ours,
    }


@pytest.mark.parametrize(("dim", "count"), [(36, 1000), (256, 50)])
@pytest.mark.parametrize(("kind", "drift"), [("Box", 0.3), ("Simplex", 0.3), ("Simplex", 0.0)])
def test_box_and_simplex(race, report, kind, drift, dim, count):
    report("box and simplex", {"drift": drift, **contest(race, kind, "full", dim, count, drift)})


OTHER_PAIRS = [
    (kind, norm)
    for kind in ["Box", "Simplex", "L1Ball", "Polytope", "ConvexSet"]
    for norm in ["full", "adagrad", "diagonal"]
    if norm != "full" or kind not in ["Box", "Simplex"]
]


@pytest.mark.parametrize(("dim", "count"), [(20, 200), (150, 10)])
@pytest.mark.parametrize(("kind", "norm"), OTHER_PAIRS)
def test_other_pairs(race, report, kind, norm, dim, count):
    report("other sets", contest(race, kind, norm, dim, count))


@pytest.mark.parametrize("kind", ["Box", "Simplex", "L1Ball", "ConvexSet"])
def test_large_diagonal(race, report, kind):
    report("other sets", contest(race, kind, "diagonal", 100_000, 10, drift=1.0))
