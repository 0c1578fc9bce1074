import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import reference
import sets
import varinorm as vn
from varinorm.domains import Ball, Box, ConvexSet, L1Ball, Polytope, Simplex
from varinorm.norms import PNorm

NORMS = ["euclidean", "diagonal", "full", "adagrad"]
GOLDEN = np.load(Path(__file__).with_name("golden_points.npz"))
GOLDEN_SETS = {"none": None, "ball": Ball(0.1), "box": Box(-0.03, 0.05), "simplex": Simplex()}


def drifting(random, rounds, dim):
    """Gradients that push a learner against its set, in a direction that turns."""
    drift = np.repeat(random.normal(size=(3, dim)), -(-rounds // 3), axis=0)[:rounds]
    rows = 0.5 * drift + random.normal(size=(rounds, dim)) * np.geomspace(1, 0.2, dim)
    return rows / np.linalg.norm(rows, axis=1).max()


def points_of(learner, gradients):
    points = np.empty_like(gradients)
    learner.run(gradients, points=points)
    return points


@pytest.mark.parametrize("key", [key for key in GOLDEN if key != "gradients"])
def test_golden_points(key):
    norm, domain, bettor, reduction = key.split("/")
    learner = vn.Learner(
        5, norm, GOLDEN_SETS[domain], lipschitz=1, bettor=bettor, reduction=reduction
    )
    expected = GOLDEN[key]
    assert_allclose(
        points_of(learner, GOLDEN["gradients"]), expected, 0, 1e-7 * np.abs(expected).max()
    )


@pytest.mark.parametrize("reduction", ["tight", "paper"])
@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("kind", sets.KINDS)
def test_follows_the_reference_through_changes_of_scale(kind, norm, reduction):
    random = np.random.default_rng(0)
    case, gradients = sets.make(kind, 6, random, size=0.1), 40 * drifting(random, 70, 6)
    gradients[0] /= 50
    gradients[30] *= 20
    options = {"start": 0.05 * random.normal(size=6), "reduction": reduction, "wealth": 1}
    learner = vn.Learner(6, norm, case.domain, **options)
    plain = reference.Learner(6, norm, case.project, **options)
    expected = plain.play(gradients)
    assert_allclose(points_of(learner, gradients), expected, atol=1e-6)
    assert (learner.state.clipped, learner.state.restarts) == (plain.clipped, plain.restarts)
    u = expected.mean(axis=0)
    assert_allclose(learner.average, u, atol=1e-6)
    u = case.domain.project(u)
    assert learner.regret(u) == pytest.approx(np.sum(gradients * (expected - u)), abs=1e-4)
    assert learner.regret_bound(u) == pytest.approx(plain.regret_bound(u), rel=1e-5)


@pytest.mark.parametrize(("norm", "sketch"), [("full", None), ("adagrad", None), ("full", 45)])
@pytest.mark.parametrize("kind", ["box", "simplex", "polytope"])
def test_warm_starts_stay_exact_over_many_rounds(kind, norm, sketch):
    random = np.random.default_rng(1)
    case, gradients = sets.make(kind, 45, random, size=0.03), drifting(random, 300, 45)
    learner = vn.Learner(45, norm, case.domain, lipschitz=1, sketch=sketch)
    expected = reference.Learner(45, norm, case.project, lipschitz=1).play(gradients)
    assert_allclose(points_of(learner, gradients), expected, atol=1e-7)


ADVERSARIES = {
    "away from the target": lambda w, u, t, random: w - u,
    "with the point": lambda w, u, t, random: np.sign(w - u) * random.uniform(size=len(w)),
    "lure and punish": lambda w, u, t, random: -u if t % 60 < 45 else w,
    "one axis": lambda w, u, t, random: np.sign(w - u) * (np.arange(len(w)) == t // 7 % len(w)),
}


@pytest.mark.parametrize("reduction", ["tight", "paper"])
@pytest.mark.parametrize("norm", [*NORMS, PNorm(1.3), PNorm(1.5, full=True)], ids=repr)
@pytest.mark.parametrize("kind", sets.KINDS)
def test_regret_stays_under_the_bound_against_adversaries(kind, norm, reduction):
    random = np.random.default_rng(2)
    for turn, adversary in enumerate(ADVERSARIES.values()):
        case = sets.make(kind, 4, random, size=[0.05, 3][turn % 2])
        lipschitz = 1 if turn < 2 else None
        learner = vn.Learner(4, norm, case.domain, lipschitz=lipschitz, reduction=reduction)
        rivals = [learner.point] + [case.domain.project(3 * random.normal(size=4)) for _ in "abc"]
        total = np.zeros(4)
        for t in range(120):
            w = learner.point
            assert case.excess(w) <= 1e-12 * (1 + np.abs(w).max())
            g = adversary(w, rivals[-1], t, random)
            g *= (1 if lipschitz else 10 ** random.uniform(-1, 1)) / (np.linalg.norm(g) or 1)
            learner.step(g)
            total += g
            if t % 10 == 9:
                for u in [*rivals, case.domain.project(-total)]:
                    assert learner.regret(u) <= learner.regret_bound(u)


@pytest.mark.parametrize("norm", [*NORMS, PNorm(1.5, full=True)], ids=repr)
@pytest.mark.parametrize("kind", sets.KINDS)
def test_points_are_feasible_when_the_free_point_is_far(kind, norm):
    random = np.random.default_rng(3)
    case = sets.make(kind, 5, random)
    learner = vn.Learner(5, norm, case.domain, wealth=1e30)
    for w in points_of(learner, drifting(random, 60, 5)):
        assert case.excess(w) <= 1e-13 * (1 + np.abs(w).max())


@pytest.mark.parametrize("norm", [*NORMS, PNorm(1.5, full=True)], ids=repr)
@pytest.mark.parametrize("kind", sets.KINDS)
def test_resumes_to_the_bit(kind, norm, tmp_path):
    random = np.random.default_rng(4)
    dim = 7 if kind in ("l1", "convex") or not isinstance(norm, str) else 37
    domain, gradients = sets.make(kind, dim, random, size=0.03).domain, drifting(random, 90, dim)
    learner = vn.Learner(dim, norm, domain)
    learner.run(gradients[:50])
    learner.save(tmp_path / "learner")
    loaded = vn.load(tmp_path / "learner", domain=domain if kind == "convex" else None)
    copied = pickle.loads(pickle.dumps(learner))
    expected = points_of(learner, gradients[50:])
    assert_array_equal(points_of(loaded, gradients[50:]), expected)
    assert_array_equal(points_of(copied, gradients[50:]), expected)


def test_a_users_set_must_be_handed_back(tmp_path):
    vn.Learner(2, domain=ConvexSet(lambda x: x.clip(0))).save(tmp_path / "own")
    with pytest.raises(ValueError, match=r"load\(path, domain=...\)"):
        vn.load(tmp_path / "own")
    vn.Learner(2, domain=Simplex()).save(tmp_path / "built-in")
    with pytest.raises(ValueError, match="saved with domain=Simplex"):
        vn.load(tmp_path / "built-in", domain=Ball(1))


def test_a_failed_projection_loses_no_round():
    gradients, calls_left = drifting(np.random.default_rng(5), 40, 3), np.inf

    def project(x):
        nonlocal calls_left
        if (calls_left := calls_left - 1) < 0:
            raise OSError("the solver is away")
        return x.clip(-0.01, 0.01)

    expected = points_of(vn.Learner(3, domain=ConvexSet(project)), gradients)
    learner, calls_left = vn.Learner(3, domain=ConvexSet(project)), 60
    with pytest.raises(OSError, match="away"):
        learner.run(gradients)
    done, calls_left = learner.rounds, np.inf
    assert 0 < done < 40
    assert_array_equal(points_of(learner, gradients[done:]), expected[done:])


@pytest.mark.parametrize(
    "domain",
    [Box(-1e-6, 1e-6), Simplex(), L1Ball(0.01), Polytope(np.ones((1, 200_000)), [-1])],
    ids=lambda domain: type(domain).__name__,
)
@pytest.mark.parametrize("options", [{"norm": "diagonal"}, {"sketch": 2}], ids=str)
def test_large_dimensions_need_no_matrix(domain, options):
    gradients = np.random.default_rng(6).normal(0.5, size=(5, 200_000))
    points = points_of(vn.Learner(200_000, domain=domain, **options), gradients)
    assert all(map(domain.contains, points))
    assert (points[-1] != points[0]).any()


def test_refusals():
    with pytest.raises(ValueError, match="outside the domain"):
        vn.Learner(2, domain=Simplex()).regret_bound([1, 1])
    with pytest.raises(ValueError, match="dimension is 3"):
        vn.Learner(3, domain=Box([0, 0], 1))
    with pytest.raises(ValueError, match="domain"):
        vn.Learner(2, "combined", Simplex())
    with pytest.raises(TypeError, match="domain must be"):
        vn.Learner(2, domain="simplex")
