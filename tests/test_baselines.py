import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import reference
import sets
from test_constrained_learner import drifting, points_of
from varinorm import Simplex, baselines, bounds
from varinorm.baselines import AdaGrad, GradientDescent

DIM = 6
MATRIX = 0.05 * sets.random_metric(np.random.default_rng(0), DIM, 20)
LEARNERS = {
    "fixed": lambda domain: GradientDescent(DIM, 0.2, domain),
    "adaptive": lambda domain: GradientDescent(DIM, 0.2, domain, adaptive=True),
    "lazy": lambda domain: GradientDescent(DIM, 0.2, domain, lazy=True),
    "matrix": lambda domain: GradientDescent(DIM, MATRIX, domain),
    "diagonal": lambda domain: AdaGrad(DIM, 0.2, domain),
    "adagrad": lambda domain: AdaGrad(DIM, 0.2, domain, full=True),
}


def plain_points(method, gradients, project):
    metric = np.linalg.inv(MATRIX) if method == "matrix" else np.eye(DIM)
    points = [project(np.zeros(DIM), metric)]
    for t, g in enumerate(gradients[:-1], 1):
        seen = gradients[:t]
        if method in ("diagonal", "adagrad"):
            metric = reference.metric(method, seen.T @ seen, 1)
            v = -0.2 * np.linalg.solve(metric, seen.sum(axis=0))
        elif method == "lazy":
            v = -0.2 * seen.sum(axis=0)
        elif method == "matrix":
            v = points[-1] - MATRIX @ g
        else:
            v = points[-1] - 0.2 * g / ((np.linalg.norm(seen) or 1) if method == "adaptive" else 1)
        points.append(project(v, metric))
    return np.array(points)


@pytest.mark.parametrize("kind", [None, *sets.KINDS])
@pytest.mark.parametrize("method", LEARNERS)
def test_follows_its_definition(method, kind):
    random = np.random.default_rng(1)
    gradients = 30 * drifting(random, 100, DIM) * (random.uniform(size=(100, DIM)) < 0.7)
    gradients[0] = 0
    domain, project = sets.make(kind, DIM, random)[:2] if kind else (None, lambda v, _: v)
    expected, u = plain_points(method, gradients, project), random.normal(size=DIM)
    learner, stepped, sparse = (LEARNERS[method](domain) for _ in range(3))
    assert_allclose(points_of(learner, gradients), expected, atol=1e-7)
    assert_allclose([stepped.step(g) for g in gradients[:-1]], expected[1:], atol=1e-7)
    losses = np.sum(gradients * expected, axis=1)
    assert_allclose(sparse.run(scipy.sparse.csr_array(gradients)), losses, atol=1e-5)
    assert learner.regret(u) == pytest.approx(losses.sum() - gradients.sum(axis=0) @ u)
    assert_array_equal(pickle.loads(pickle.dumps(learner)).run(gradients), learner.run(gradients))


def test_the_notes_identity_and_tunings():
    random = np.random.default_rng(2)
    gradients, u = drifting(random, 200, DIM), random.normal(size=DIM)
    gram, total, radius = gradients.T @ gradients, gradients.sum(axis=0), np.linalg.norm(u)
    for matrix, bound in [
        (baselines.descent_rate(gradients, radius) * np.eye(DIM), bounds.euclidean),
        (baselines.classic_matrix(gradients, radius), bounds.classic_adagrad),
        (baselines.oracle_matrix(gradients, u), bounds.oracle),
    ]:
        learner = GradientDescent(DIM, matrix)
        loss = learner.run(gradients).sum()
        assert loss == pytest.approx(np.trace(matrix @ (gram - np.outer(total, total))) / 2)
        assert np.trace(matrix @ gram) == pytest.approx(bound(gradients, u))
        assert learner.regret(u) <= bound(gradients, u)
    root = reference.matrix_power(gram, 0.5)
    rate = baselines.oracle_adagrad_rate(gradients, u)
    assert rate == pytest.approx(np.sqrt(u @ root @ u / np.trace(root)))
    assert bounds.adagrad(gradients, u) == pytest.approx(rate * np.trace(root))
    diagonal = np.sqrt(np.diag(gram))
    assert bounds.diagonal(gradients, u) == pytest.approx(np.sqrt(diagonal @ u**2 * diagonal.sum()))


def three_bounds(gradients, u):
    return [bound(gradients, u) for bound in (bounds.euclidean, bounds.full_matrix, bounds.adagrad)]


def test_each_bound_is_the_least_on_its_variant():
    gradients, u = bounds.paper_example(256, 1000)
    assert gradients.shape == (32_512, 256)
    assert_allclose(three_bounds(gradients, u), [180.31, 180.31, 109.49], atol=0.005)
    aligned = three_bounds(*bounds.paper_example(256, 1000, "aligned"))
    assert_allclose(aligned, [180.31, 2023.98, 350.47], atol=0.005)
    assert np.argmin(three_bounds(*bounds.paper_example(64, 500, "low-rank"))) == 1


def test_bounds_at_low_rank_any_scale_and_no_rounds():
    random = np.random.default_rng(3)
    gradients, u = random.normal(size=(50, 2)) @ random.normal(size=(2, 9)), random.normal(size=9)
    assert bounds.full_matrix(gradients, u) == pytest.approx(2**0.5 * bounds.oracle(gradients, u))
    for scale in [2.0**-600, 2.0**600]:
        assert_allclose(
            np.divide(three_bounds(scale * gradients, u), scale), three_bounds(gradients, u)
        )
    assert three_bounds(np.zeros((0, 9)), u) == three_bounds(np.zeros((4, 9)), u) == [0, 0, 0]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: GradientDescent(2, -1), "negative"),
        (lambda: GradientDescent(2, np.nan), "nan"),
        (lambda: GradientDescent(0, 1), "dim"),
        (lambda: GradientDescent(2, np.eye(3)), "2 by 2"),
        (lambda: GradientDescent(2, [[1, 2], [2, 1]]), "semidefinite"),
        (lambda: GradientDescent(2, np.ones((2, 2)), Simplex()), "positive definite"),
        (lambda: AdaGrad(2, np.eye(2)), "rate must be a number"),
        (lambda: AdaGrad(2, 1).run([[1, 1], [np.inf, 0]]), "row 1"),
        (lambda: bounds.adagrad([[1, np.nan]], [1, 1]), "nan at entry 0, 1"),
        (lambda: bounds.euclidean([[1, 1]], [1]), "u has 1"),
        (lambda: bounds.paper_example(10), "perfect square"),
    ],
)
def test_bad_input_names_its_cause(call, words):
    with pytest.raises(ValueError, match=words):
        call()
