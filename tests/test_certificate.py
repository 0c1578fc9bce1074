"""Regret stays under the bound, on random streams and against adversaries that see the point."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import varinorm as vn
from streams import NORMS, noisy, wild

DIM = 5
KINDS = [{"norm": norm} for norm in [*NORMS, "combined"]]
KINDS += [{"norm": norm, "sketch": 2} for norm in ("full", "adagrad")]


def unit(vector, random):
    vector = vector if vector.any() else random.normal(size=DIM)
    return vector / np.linalg.norm(vector)


ADVERSARIES = {
    "punishes the point": lambda t, w, random: unit(w, random),
    "hides a drift": lambda t, w, random: unit(unit(w, random) - 0.3 * np.eye(DIM)[0], random),
    "lures, then strikes": lambda t, w, random: unit(w, random) * (1 if t % 60 > 50 else -1),
    "turns about": lambda t, w, random: np.eye(DIM)[t // 7 % DIM] * (-1) ** (t // 90),
    "shrinks": lambda t, w, random: unit(w, random) * 0.98**t,
}


def assert_certified(learner, gradient_sum, random):
    directions = [-unit(gradient_sum, random), unit(random.normal(size=DIM), random)]
    for u in [size * direction for size in (0, 1e-3, 1, 1e4) for direction in directions]:
        bound = learner.regret_bound(u)
        assert np.isfinite(bound)
        assert learner.regret(u) <= bound + 1e-9 * abs(bound)


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("bettor", ["ons", "ftrl"])
@pytest.mark.parametrize("lipschitz", [1, None])
@pytest.mark.parametrize("adversary", ADVERSARIES)
def test_against_adversaries(kind, bettor, lipschitz, adversary):
    random = np.random.default_rng(0)
    learner, total = vn.Learner(DIM, **kind, bettor=bettor, lipschitz=lipschitz), np.zeros(DIM)
    for t in range(400):
        gradient = ADVERSARIES[adversary](t, learner.point, random)
        if lipschitz is None:
            gradient = gradient * np.exp(2 * random.normal())
        learner.step(gradient)
        total += gradient
        if t % 40 == 39:
            assert_certified(learner, total, random)


@given(
    st.sampled_from(KINDS), st.sampled_from([noisy, wild]), st.integers(3, 600), st.integers(0, 999)
)
def test_on_random_streams(kind, stream, rounds, seed):
    gradients, learner = stream(rounds, DIM, seed), vn.Learner(DIM, **kind)
    learner.run(gradients)
    assert_certified(learner, gradients.sum(0), np.random.default_rng(seed))


def test_the_bound_is_nearly_reached_at_the_start():
    learner, random = vn.Learner(DIM, "euclidean", lipschitz=1), np.random.default_rng(0)
    for _ in range(3000):
        learner.step(unit(learner.point, random))
    assert 0.9 < learner.regret(np.zeros(DIM)) <= learner.regret_bound(np.zeros(DIM)) == 1


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_one_sided_stream_stays_finite_and_turns(kind):
    gradient, random = np.arange(1.0, DIM + 1), np.random.default_rng(0)
    learner = vn.Learner(DIM, **kind)
    assert np.isfinite(learner.run(np.tile(gradient, (100_000, 1)))).all()
    assert_certified(learner, gradient, random)
    assert learner.state.wealth > 1e24 * np.min(learner.state.scale)
    assert learner.run(np.tile(-gradient, (10, 1))).min() < 0
    assert_certified(learner, gradient, random)
    assert np.isfinite(learner.run(np.tile(-gradient, (100_000, 1)))).all()
    assert_certified(learner, -gradient, random)
