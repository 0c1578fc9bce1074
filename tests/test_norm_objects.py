import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize, root

import reference
import varinorm as vn
from test_constrained_learner import drifting, points_of
from varinorm.norms import check


class Full(vn.Norm):
    quadratic = True

    def start(self, dim):
        return {"gram": np.zeros((dim, dim))}

    def multiply(self, state, x):
        return 2 * x + state["gram"] @ x

    def solve(self, state, b):
        return np.linalg.solve(2 * np.eye(len(b)) + state["gram"], b)

    def update(self, state, g):
        state["gram"] += np.outer(g, g)
        return state

    def rescale(self, state):
        return {"gram": state["gram"] / 4}


def duality_map(x, p):
    return np.sign(x) * np.abs(x) ** (p - 1) * np.linalg.norm(x, p) ** (2 - p)


class PlainP(vn.Norm):
    """|x|_p^2, plus x'(I + G)x if full, solved by SciPy."""

    def __init__(self, p, full):
        self.p, self.q, self.sigma, self.full = p, p / (p - 1), p - 1, full

    def start(self, dim):
        return {"matrix": np.eye(dim) * self.full}

    def multiply(self, state, x):
        return duality_map(x, self.p) + state["matrix"] @ x

    def solve(self, state, b):
        found = root(lambda z: z + state["matrix"] @ duality_map(z, self.q) - b, b / 2, tol=1e-14)
        return duality_map(found.x, self.q)

    def update(self, state, g):
        return {"matrix": state["matrix"] + self.full * np.outer(g, g)}


@pytest.mark.parametrize("domain", [None, vn.Ball(0.1), vn.Simplex(), vn.Box(-0.1, 0.2)], ids=repr)
def test_a_norm_in_python_plays_as_the_built_in_one(domain):
    gradients = 7 * drifting(np.random.default_rng(0), 80, 5)
    gradients[40] *= 30
    # A sketch of full rank is exact, and shares one scale as a norm object does.
    own, built_in = vn.Learner(5, Full(), domain), vn.Learner(5, "full", domain, sketch=5)
    assert_allclose(points_of(own, gradients), points_of(built_in, gradients), atol=1e-9)
    assert own.state.clipped > 0
    assert own.regret_bound(own.point) == pytest.approx(built_in.regret_bound(own.point))


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("p", [1.2, 1.5, 1.9])
def test_p_norms_follow_the_algorithm(p, full):
    gradients, norm = drifting(np.random.default_rng(1), 60, 4), PlainP(p, full)
    state, bettor, theta, dual_sum = norm.start(4), reference.Bettor(), np.zeros(4), 0
    direction, expected = np.zeros(4), []
    for g in gradients:
        expected.append(bettor.fraction * bettor.wealth * direction)
        bettor.settle(g @ direction)
        dual_sum += g @ norm.solve(state, g)
        theta, state = theta + g, norm.update(state, g)
        leader = norm.solve(state, theta)
        direction = -leader / np.sqrt(max(2 * (1 + dual_sum) / (p - 1), theta @ leader))
    for played_by in [vn.PNorm(p, full), norm]:
        assert_allclose(
            points_of(vn.Learner(4, played_by, lipschitz=1), gradients), expected, 0, 1e-9
        )


def test_projects_in_a_norm_that_is_not_quadratic():
    norm, start = PlainP(1.5, True), np.array([2.0, -0.5, 0.1])
    point = vn.Learner(3, vn.PNorm(1.5, full=True), vn.Ball(0.4), start=start).point
    best = minimize(
        lambda w: (w - start) @ norm.multiply(norm.start(3), w - start),
        np.zeros(3),
        constraints={"type": "ineq", "fun": lambda w: 0.16 - w @ w},
        tol=1e-13,
    )
    assert_allclose(point, best.x, atol=1e-6)
    assert np.abs(point - vn.Ball(0.4).project(start)).max() > 1e-3


@pytest.mark.parametrize(
    "norm", [vn.PNorm(1.02), vn.PNorm(1.05, True), vn.PNorm(1.6, True)], ids=repr
)
def test_p_norms_keep_their_bound_on_sparse_and_wild_streams(norm):
    random = np.random.default_rng(2)
    learner, u = vn.Learner(30, norm), np.eye(30)[0]
    for t in range(300):
        g = np.sign(learner.point - u) * (random.uniform(size=30) < 0.2)
        learner.step(g * (1e20 if t == 150 else 1))
        assert learner.regret(u) <= learner.regret_bound(u)


def test_p_of_two_is_the_quadratic_norm():
    gradients = drifting(np.random.default_rng(3), 30, 4)
    for norm, name in [(vn.PNorm(2), "euclidean"), (vn.PNorm(2, full=True), "full")]:
        learners = [vn.Learner(4, choice, vn.Simplex()) for choice in (norm, name)]
        assert_array_equal(*(learner.run(gradients) for learner in learners))


def test_a_users_norm_is_saved_with_its_state_and_handed_back(tmp_path):
    gradients, norm = drifting(np.random.default_rng(4), 60, 4), Full()
    learner = vn.Learner(4, norm, vn.L1Ball(0.1))
    learner.run(gradients[:30])
    learner.save(tmp_path / "saved")
    with pytest.raises(ValueError, match=r"Full written in Python.*norm=\.\.\."):
        vn.load(tmp_path / "saved")
    with pytest.raises(ValueError, match="matrix"):
        vn.load(tmp_path / "saved", norm=PlainP(1.5, True))
    others = [vn.load(tmp_path / "saved", norm=norm), copy.deepcopy(learner)]
    expected = learner.run(gradients[30:])
    for other in others:
        assert_array_equal(other.run(gradients[30:]), expected)


@pytest.mark.parametrize("domain", [None, vn.Box(-0.01, 0.01)], ids=repr)
@pytest.mark.parametrize("method", ["solve", "update"])
def test_a_failure_in_the_norm_loses_no_round(method, domain):
    gradients = drifting(np.random.default_rng(5), 30, 3)
    expected = vn.Learner(3, Full(), domain).run(gradients)
    for failing_call in range(15, 21):
        norm, calls = Full(), iter(range(1000))

        def flaky(*arguments, norm=norm, calls=calls, failing_call=failing_call):
            result = getattr(Full, method)(norm, *arguments)
            if next(calls) == failing_call:
                raise KeyError("flaky")
            return result

        setattr(norm, method, flaky)
        learner = vn.Learner(3, norm, domain)
        with pytest.raises(KeyError, match="flaky"):
            learner.run(gradients)
        done = learner.rounds
        assert_allclose(learner.run(gradients[done:]), expected[done:], atol=1e-12)


def altered(**members):
    return type("Altered", (Full,), members)()


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"solve": lambda self, state, b: b[:2]}, "solve has 2 entries"),
        ({"solve": lambda self, state, b: b * np.nan}, "solve has .*nan"),
        ({"solve": lambda self, state, b: -b}, "points against"),
        ({"update": lambda self, state, g: {"gram": g}}, "must keep the shapes"),
        ({"update": lambda self, state, g: None}, "must return a dict"),
        ({"sigma": 0}, "sigma"),
    ],
)
def test_a_broken_norm_is_a_clear_error(members, words):
    with pytest.raises((ValueError, TypeError), match=words):
        vn.Learner(3, altered(**members)).run(np.eye(3))


def test_check_finds_what_would_void_the_bound():
    check(Full(), 4)
    check(PlainP(1.5, True), 4)
    with pytest.raises(ValueError, match="not the inverse"):
        check(altered(solve=lambda self, state, b: b), 4)
    with pytest.raises(ValueError, match="shortened"):
        check(altered(update=lambda self, state, g: {"gram": np.outer(g, g)}), 4)
    overstated = PlainP(1.2, False)
    overstated.sigma = 1
    with pytest.raises(ValueError, match="strongly convex"):
        check(overstated, 4)


def test_refusals():
    for p in [1, 2.5, np.nan]:
        with pytest.raises(ValueError, match="p must be"):
            vn.PNorm(p)
    with pytest.raises(TypeError, match="norm must be"):
        vn.Learner(2, Full)
    with pytest.raises(ValueError, match="sketch"):
        vn.Learner(2, vn.PNorm(1.5), sketch=1)
