"""Without `lipschitz` the learner has no units, and does not stall."""

import pickle

import numpy as np
import pytest
import scipy.sparse

import sets
import varinorm as vn
from streams import NORMS, assert_close, ran, stepped, wild

OWN_SCALES = ["full", "diagonal"]


@pytest.mark.parametrize("norm", OWN_SCALES)
@pytest.mark.parametrize("domain", [None, vn.Box(-2, 2), vn.Ball(3), vn.Box(0, np.inf)], ids=repr)
def test_a_weak_coordinate_is_learned(norm, domain):
    learner = vn.Learner(2, norm, domain)
    for _ in range(20_000):
        learner.step([1, 1e-6] * (learner.point - 1))
    np.testing.assert_allclose(learner.estimate, 1, atol=0.01)


@pytest.mark.parametrize("norm", OWN_SCALES)
def test_a_coordinate_that_comes_late_is_learned(norm):
    learner = vn.Learner(2, norm)
    for t in range(3000):
        learner.step([1, 1e-7 * (t > 500)] * np.sign(learner.point - [1, 1e7]))
    np.testing.assert_allclose(learner.estimate, [1, 1e7], rtol=0.05)


@pytest.mark.parametrize("norm", [*NORMS, "combined"])
@pytest.mark.parametrize("factor", [2.0**-700, 2.0**700])
def test_scaling_all_gradients_changes_no_point(norm, factor):
    gradients = wild(400, 7) * np.repeat([1, 1e-3], 200)[:, None]
    expected = ran(vn.Learner(7, norm), gradients)
    assert_close(ran(vn.Learner(7, norm), factor * gradients), expected, 1e-9)


@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
def test_the_estimate_finds_an_answer_of_any_size(size):
    learner = vn.Learner(1)
    for _ in range(1500):
        learner.step(learner.point - size)
    assert learner.estimate == pytest.approx(size, rel=1e-3)


def test_a_steep_exponential_does_not_overflow():
    result = vn.minimize(lambda w: np.exp(1e4 * w) - 5, [0], 1000)
    assert result.x == pytest.approx(np.log(5) / 1e4, rel=1e-3)


@pytest.mark.parametrize("norm", [*NORMS, "combined"])
def test_it_follows_a_lasting_drop_in_scale(norm):
    random, learner = np.random.default_rng(0), vn.Learner(5, norm)
    for scale, target in (1, 1), (0.01, -1):
        for row in random.normal(size=(5000, 5)):
            learner.step(scale * np.sign(row @ (learner.point - target)) * row)
    np.testing.assert_allclose(learner.estimate, -1, atol=0.2)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("domain", [None, vn.Simplex(), vn.Ball(1)], ids=repr)
def test_gradients_may_grow_along_one_line(norm, domain):
    learner, line = vn.Learner(2, norm, domain), np.array([1, 0.3])
    for t in range(4000):
        learner.step(1.05**t * line * np.sign(line @ learner.point - 0.5))
    u = np.array([2, 5]) / 7
    assert learner.regret(u) <= learner.regret_bound(u) < np.inf
    assert domain is None or domain.contains(learner.estimate)


def attacks(random, dim):
    """Each gives a gradient's entries their sizes in round t."""
    units = 10 ** random.uniform(-6, 6, dim)
    yield lambda t: units
    yield lambda t: units * (random.random(dim) < 0.3) * (np.arange(dim) * 40 <= t)
    yield lambda t: units * 10.0 ** (-3 * (t // 70))
    yield lambda t: units * (1 + np.arange(dim) / 20) ** t
    yield lambda t: 10 ** random.uniform(-8, 8, dim)


@pytest.mark.parametrize("norm", OWN_SCALES)
@pytest.mark.parametrize("kind", [None, *sets.KINDS])
@pytest.mark.parametrize("wealth", [None, 1e-6])
def test_the_certificate_holds_when_the_scales_are_attacked(norm, kind, wealth):
    random = np.random.default_rng(3)
    for sizes in attacks(random, 4):
        domain = kind and sets.make(kind, 4, random).domain
        learner = vn.Learner(4, norm, domain, wealth=wealth)
        inside = domain.project if domain else np.asarray
        rival, played = inside(random.normal(size=4)), []
        for t in range(250):
            w = learner.point
            played.append((w, sizes(t) * np.sign(w - rival) * (-1 if t % 50 < 15 else 1)))
            learner.step(played[-1][1])
            for u in [rival, played[0][0], learner.estimate] if t % 10 == 9 else []:
                terms = np.array([g * (w - u) for w, g in played])
                rounding = 1e-9 * sum(np.abs(g) @ (np.abs(w) + np.abs(u)) for w, g in played)
                assert learner.regret(u) == pytest.approx(terms.sum(), abs=rounding)
                assert terms.sum() <= learner.regret_bound(u) + rounding


@pytest.mark.parametrize("norm", [*NORMS, "combined"])
def test_every_path_gives_the_same_estimate(norm):
    gradients = wild(600, 12) * np.repeat([1, 1e-3], 300)[:, None]
    gradients *= np.random.default_rng(0).random((600, 12)) < 0.4
    by_step, by_run = vn.Learner(12, norm), vn.Learner(12, norm)
    stepped(by_step, gradients)
    by_run.run(scipy.sparse.csr_array(gradients[:450]))
    by_run = pickle.loads(pickle.dumps(by_run))
    by_run.run(gradients[450:])
    assert by_run.state.restarts == by_step.state.restarts > 0
    assert_close(by_run.estimate, by_step.estimate, 1e-8)


def test_minimize_solves_least_squares_on_raw_columns():
    random = np.random.default_rng(0)
    X = (random.normal(size=(200, 6)) + 1) * np.geomspace(1e-3, 1e3, 6)
    y = X @ np.geomspace(1e3, 1e-3, 6) + random.normal(size=200)
    result = vn.minimize(lambda w: (X @ w - y) @ X, np.zeros(6), 2000)
    np.testing.assert_allclose(result.x, np.linalg.lstsq(X, y)[0], rtol=1e-3)
    assert result.nit == result.learner.rounds == 2000


def test_minimize_keeps_to_its_domain_and_heeds_its_callback():
    seen, target = [], np.array([0.9, 0.4, -1])

    def gradient(w):
        assert vn.Simplex().contains(w)
        return w - target

    def callback(x):
        seen.append(x)
        if len(seen) == 800:
            raise StopIteration

    result = vn.minimize(gradient, np.zeros(3), 5000, domain=vn.Simplex(), callback=callback)
    np.testing.assert_allclose(result.x, [0.75, 0.25, 0], atol=0.01)
    np.testing.assert_array_equal(result.x, seen[-1])
    assert result.nit == 800


def test_minimize_names_what_is_wrong():
    with pytest.raises(ValueError, match="at step 0, the gradient has NaN"):
        vn.minimize(lambda w: w * np.nan, [1.0], 5)
    with pytest.raises(ValueError, match="start must be a vector"):
        vn.minimize(np.sign, [[1.0]], 5)
    with pytest.raises(ValueError, match="steps must be at least 0"):
        vn.minimize(np.sign, [1.0], -1)
