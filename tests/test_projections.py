import copy
import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import sets
from varinorm.domains import Ball, Box, ConvexSet, L1Ball, Polytope, Simplex

POLYHEDRA = ["box", "simplex", "l1", "polytope"]


def dimensions(kind):
    return [1, 2, 3, 5, 8] if kind == "l1" else [1, 2, 3, 5, 8, 13, 33, 70]


@pytest.mark.parametrize("condition", [1, 1e2, 1e6])
@pytest.mark.parametrize("kind", sets.KINDS)
def test_agrees_with_an_independent_solver(kind, condition):
    random = np.random.default_rng(0)
    for dim in dimensions(kind):
        for distance in [0.1, 1, 30]:
            case = sets.make(kind, dim, random)
            v = distance * random.normal(size=dim)
            metric = sets.random_metric(random, dim, condition)
            assert_allclose(case.domain.project(v, metric), case.project(v, metric), atol=2e-6)


@pytest.mark.parametrize("kind", sets.KINDS)
def test_diagonal_and_euclidean_metrics(kind):
    random = np.random.default_rng(1)
    for dim in dimensions(kind):
        case = sets.make(kind, dim, random)
        v, metric = random.normal(size=dim), np.diag(10 ** random.uniform(-2, 2, dim))
        assert_allclose(case.domain.project(v, metric), case.project(v, metric), atol=1e-8)
        assert_allclose(case.domain.project(v), case.project(v, np.eye(dim)), atol=1e-12)


@pytest.mark.parametrize("distance", [1, 1e8, 1e30])
@pytest.mark.parametrize("condition", [10, 1e12])
@pytest.mark.parametrize("kind", sets.KINDS)
def test_feasible_and_optimal_to_rounding(kind, condition, distance):
    random = np.random.default_rng(2)
    for dim in dimensions(kind)[1:] * 3:
        case = sets.make(kind, dim, random)
        v, metric = distance * random.normal(size=dim), sets.random_metric(random, dim, condition)
        w = case.domain.project(v, metric)
        assert case.excess(w) <= 1e-13 * (1 + np.abs(w).max())
        assert case.domain.contains(w)
        if (w != v).any():
            assert sets.residual(case, v, w, metric) < (1e-8 if kind == "convex" else 1e-12)


@pytest.mark.parametrize("kind", POLYHEDRA)
def test_a_far_point_along_a_normal_keeps_its_face(kind):
    random = np.random.default_rng(3)
    for dim in dimensions(kind)[1:]:
        case, metric = sets.make(kind, dim, random), sets.random_metric(random, dim, 100)
        v = 3 * random.normal(size=dim)
        w = case.domain.project(v, metric)
        assert_allclose(case.domain.project(w + 1e6 * (v - w), metric), w, atol=1e-6)
        far = case.domain.project(w + 1e30 * (v - w), metric)
        assert case.excess(far) <= 1e-13 * (1 + np.abs(far).max())


@pytest.mark.parametrize("kind", sets.KINDS)
def test_a_feasible_point_is_returned_as_it_is(kind):
    random = np.random.default_rng(4)
    case, metric = sets.make(kind, 7, random), sets.random_metric(random, 7, 1e3)
    v = np.mean([case.domain.project(random.normal(size=7)) for _ in range(2)], axis=0)
    assert_array_equal(case.domain.project(v, metric), v)


@pytest.mark.parametrize("condition", [1e2, 1e10])
def test_large_l1_ball_meets_its_optimality_conditions(condition):
    random = np.random.default_rng(5)
    for share in [0.01, 0.5, 0.99]:
        v, metric = random.normal(size=90), sets.random_metric(random, 90, condition)
        radius = share * np.abs(v).sum()
        w = L1Ball(radius).project(v, metric)
        force = metric @ (v - w) / (condition * np.linalg.norm(v - w))
        assert np.abs(w).sum() == pytest.approx(radius, rel=1e-14)
        assert_allclose(force[w != 0], np.abs(force).max() * np.sign(w[w != 0]), atol=1e-13)


def test_the_units_of_coordinates_do_not_matter_to_a_box():
    random = np.random.default_rng(6)
    v, metric = random.normal(size=20), sets.random_metric(random, 20, 100)
    units = 10 ** random.uniform(-9, 9, 20)
    scaled = Box(-0.3 * units, 0.5 * units).project(v * units, metric / np.outer(units, units))
    assert_allclose(scaled / units, Box(-0.3, 0.5).project(v, metric), atol=1e-12)


def test_simplex_with_ties_far_away_and_with_weights_far_apart():
    assert_allclose(Simplex().project([1e30, 1e30, -1e30, 1e30]), [1 / 3, 1 / 3, 0, 1 / 3])
    assert_allclose(Simplex().project([0.5, 0.3, 0.7], np.diag([1e18, 1, 1e-12])), [0.5, 0.3, 0.2])


def test_polytopes_with_redundant_and_degenerate_rows():
    random = np.random.default_rng(7)
    metric, identity = sets.random_metric(random, 6, 1e4), np.eye(6)
    ones = np.ones((2, 6))
    twice = Polytope(np.vstack([-identity, -2 * identity, ones]), [0] * 12 + [1, 1], ones, [1, 1])
    rays = random.normal(size=(40, 6)) + 2
    cone = sets.polyhedron(Polytope(rays, np.zeros(40)), rays, np.zeros(40))
    for _ in range(50):
        v = 3 * random.normal(size=6)
        assert_allclose(twice.project(v, metric), Simplex().project(v, metric), atol=1e-9)
        v = np.linalg.solve(metric, rays.T @ random.uniform(-0.2, 1, 40) + 30 * v)
        w = cone.domain.project(v, metric)
        assert cone.excess(w) <= 1e-12 * np.abs(v).max()
        assert (w == v).all() or sets.residual(cone, v, w, metric) < 1e-12


def test_polytope_accepts_sparse_rows_infinite_limits_and_equalities_alone():
    sparse = Polytope(scipy.sparse.eye(2, format="csr"), [1, np.inf])
    assert_allclose(sparse.project([3, 3]), [1, 3])
    assert_allclose(Polytope(None, None, [[1, 1]], [1]).project([0, 0]), [0.5, 0.5])
    assert_array_equal(Polytope([[0, 0]], [1]).project([3, 4]), [3, 4])


@pytest.mark.parametrize("condition", [1e2, 1e4])
def test_convex_set_with_corners(condition):
    random = np.random.default_rng(8)
    for domain in [Box(-0.2, 0.3), Simplex(), L1Ball(1)]:
        v, metric = random.normal(size=12), sets.random_metric(random, 12, condition)
        own = ConvexSet(domain.project).project(v, metric)
        assert_allclose(own, domain.project(v, metric), atol=1e-7)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Box(1, 0), "empty"),
        (lambda: Box([0, 2], 1), "empty.*entry 1"),
        (lambda: Box(np.inf, np.inf), "empty"),
        (lambda: Box([0, np.nan], 1), "lower has nan at entry 1"),
        (lambda: Box([0, 0], [1, 1, 1]), "2 entries"),
        (lambda: Box([0], [1]).project([1, 2]), "dimension is 2"),
        (lambda: Ball(-1), "radius"),
        (lambda: Ball(1, [0, 0]).project([1]), "dimension"),
        (lambda: Simplex(0), "total"),
        (lambda: L1Ball(np.nan), "radius"),
        (lambda: Polytope([[1], [-1]], [0, -1]), "empty"),
        (lambda: Polytope([[1, 1], [-1, 0], [0, -1]], [-1e-6, 0, 0]), "empty"),
        (lambda: Polytope([[0, 0]], [-1]), "empty"),
        (lambda: Polytope(None, None, [[1, 1], [2, 2]], [1, 1]), "empty"),
        (lambda: Polytope([[1, 1]], [1, 2]), "1 rows"),
        (lambda: Polytope([[1, 1]], [1], [[1]], [1]), "columns"),
        (lambda: Polytope([[1, 1]], [1], [[1, 1]]), "together"),
        (lambda: Polytope([[1, np.inf]], [1]), "A has inf at entry 0, 1"),
        (lambda: Simplex().project([1, np.nan]), "v has nan at entry 1"),
        (lambda: Simplex().project([]), "at least one"),
        (lambda: Simplex().project([1, 2], np.eye(3)), "2 by 2"),
        (lambda: Simplex().project([1, 2], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: Simplex().project([1, 2], [[2, 1], [0, 2]]), "symmetric"),
        (lambda: ConvexSet(lambda x: x[:1]).project([1, 2]), "ConvexSet's function has 1"),
        (lambda: ConvexSet(lambda x: x * np.nan).project([1, 2]), "has nan"),
    ],
)
def test_bad_input_names_its_cause(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_a_function_that_is_no_projection_is_an_error():
    random = np.random.default_rng(9)
    noisy = ConvexSet(lambda x: x.clip(-1, 1) + 1e-3 * random.normal(size=4))
    with pytest.raises(RuntimeError, match="did not converge"):
        noisy.project([3, 0, -4, 0.5], sets.random_metric(random, 4, 10))


@pytest.mark.parametrize("kind", ["ball", *POLYHEDRA])
def test_sets_are_values(kind):
    domain = sets.make(kind, 4, np.random.default_rng(10)).domain
    assert pickle.loads(pickle.dumps(domain)) == copy.deepcopy(domain) == domain
    assert hash(copy.copy(domain)) == hash(domain)
    assert domain != sets.make(kind, 4, np.random.default_rng(10), size=1).domain
    assert repr(domain).startswith(type(domain).__name__)


def test_a_set_does_not_follow_the_callers_array():
    upper = np.ones(2)
    box = Box(0, upper)
    upper[:] = 5
    assert_array_equal(box.upper, box.project([3, 3]))
    with pytest.raises(AttributeError, match="cannot be changed"):
        box.upper = upper
