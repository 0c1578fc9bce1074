"""Constraints on a linear model's coefficients."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint, minimize

import varinorm as vn
from model_streams import continued, fitted, losses, new_model, progressive, stream

WIDTH = 6
EYE = np.eye(WIDTH)
SETS = {
    "positive": (vn.Box(0, np.inf), [LinearConstraint(EYE, 0)]),
    "box": (vn.Box(0.05, 0.2), [LinearConstraint(EYE, 0.05, 0.2)]),
    "simplex": (vn.Simplex(), [LinearConstraint(EYE, 0), LinearConstraint(np.ones(WIDTH), 1, 1)]),
    "ball": (vn.Ball(0.3), [NonlinearConstraint(lambda w: w @ w, 0, 0.09)]),
}


def best_loss(X, y, classes, constraints):
    def profile(w):
        scores = (X - X.mean(axis=0)) @ w[:, None]
        return minimize(lambda b: losses(scores + b, y, classes).mean(), 0, tol=1e-10).fun

    return minimize(profile, np.full(WIDTH, 0.1), constraints=constraints, method="SLSQP").fun


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("classes", [0, 2])
def test_the_model_is_near_the_constrained_optimum(name, classes):
    domain, constraints = SETS[name]
    X, y = stream(3000, WIDTH, classes)
    X = X * np.logspace(-0.5, 0.5, WIDTH) + 100
    best = best_loss(X, y, classes, constraints)
    for options, slack in [({}, 1.01), ({"norm": "diagonal"}, 1.2), ({"method": "betting"}, 1.1)]:
        model = fitted(X, y, classes, domain=domain, **options)
        np.testing.assert_allclose(domain.project(model.coef[0]), model.coef[0], atol=1e-9)
        assert losses(model.scores(X), y, classes).mean() < slack * best


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_every_state_is_feasible_and_scores_by_its_coefficients(classes):
    X, y = stream(200, WIDTH, classes)
    X *= np.logspace(-3, 3, WIDTH)
    X[:80, 2] = 0
    domain = SETS["box"][0]
    expected = progressive(X, y, classes, domain=domain)
    model = new_model(WIDTH, classes, domain)
    for t in range(200):
        assert np.all((model.coef >= 0.05) & (model.coef <= 0.2))
        np.testing.assert_allclose(X[t] @ model.coef.T + model.intercept, expected[t], atol=1e-6)
        model.learn(X[t : t + 1], y[t : t + 1])


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("row", [0, 1, 200])
@pytest.mark.parametrize("outlier", [1e20, 1e200])
def test_a_outlying_cell_under_a_constraint(name, classes, row, outlier):
    X, y = stream(1000, WIDTH, classes)
    clean = progressive(X, y, classes, domain=SETS[name][0])[500:]
    X[row, 1] = outlier
    scores = progressive(X, y, classes, domain=SETS[name][0])[500:]
    assert losses(scores, y[500:], classes).mean() < 1.05 * losses(clean, y[500:], classes).mean()


@pytest.mark.parametrize("method", ["mixture", "betting"])
@pytest.mark.parametrize("domain", [vn.Ball(0.3), vn.Box(0, 1)])
def test_a_sketch_works_with_a_constraint(method, domain):
    X, y = stream(1000, 100)
    dense = fitted(X, y, domain=domain)
    sketched = fitted(X, y, domain=domain, sketch=32, method=method)
    assert domain.contains(sketched.coef[0])
    assert losses(sketched.scores(X), y).mean() < 1.15 * losses(dense.scores(X), y).mean()


@pytest.mark.parametrize("method", ["mixture", "betting"])
def test_a_failed_projection_keeps_the_rows_completed(method):
    calls = []

    def project(v):
        calls.append(1)
        if len(calls) == fail_at:
            raise ZeroDivisionError
        return np.maximum(v, 0)

    X, y = stream(120, 3, 2)
    fail_at = 0
    expected = fitted(X, y, 2, False, domain=vn.ConvexSet(project), method=method).coef
    fail_at, calls = len(calls) // 2, []
    model = new_model(3, 2, vn.ConvexSet(project), method=method)
    with pytest.raises(ZeroDivisionError):
        model.learn(X, y)
    continued(model, X[model.rows :], y[model.rows :])
    np.testing.assert_allclose(model.coef, expected, atol=1e-5)
