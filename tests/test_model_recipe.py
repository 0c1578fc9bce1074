"""The linear model against its NumPy reference, and against batch solutions."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.linear_model import LinearRegression, LogisticRegression

import reference_model
from model_streams import fitted, losses, progressive, stream


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("width", [1, 7, 8, 33])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_core_is_the_reference(classes, width, weighted):
    X, y = stream(250, width, classes)
    weights = np.random.default_rng(1).uniform(0.2, 5, 250) if weighted else np.ones(250)
    expected = reference_model.progressive_scores(X, y, classes, weights)
    np.testing.assert_allclose(progressive(X, y, classes, weights)[27:], expected, atol=1e-8)


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("width", [5, 60])
def test_a_sketch_that_holds_every_direction_is_the_dense_matrix(classes, width):
    X, y = stream(600, width, classes)
    sketched = progressive(X, y, classes, sketch=width + 1)
    np.testing.assert_allclose(sketched, progressive(X, y, classes), atol=1e-8)


@pytest.mark.parametrize("classes", [0, 2, 5])
@pytest.mark.parametrize(
    ("options", "slack"),
    [
        ({}, 1.01),
        ({"sketch": 4}, 1.02),
        ({"norm": "diagonal"}, 1.02),
        *[({"norm": norm, "method": "betting"}, 1.15) for norm in ["full", "diagonal"]],
        *[({"norm": norm}, 1.15) for norm in ["adagrad", "euclidean", "combined"]],
    ],
)
def test_one_pass_comes_near_the_batch_solution(classes, options, slack):
    X, y = stream(10000, 12, classes)
    batch = (LogisticRegression(solver="newton-cholesky") if classes else LinearRegression()).fit(
        X[:6000], y[:6000]
    )
    best = (X[6000:] @ batch.coef_.T + batch.intercept_).reshape(4000, -1)
    scores = fitted(X[:6000], y[:6000], classes, **options).scores(X[6000:])
    assert losses(scores, y[6000:], classes).mean() < slack * losses(best, y[6000:], classes).mean()


@pytest.mark.parametrize("classes", [2, 5])
def test_hinge_is_as_accurate_as_logistic(classes):
    X, y = stream(8000, 10, classes, noise=0.2)

    def accuracy(loss):
        scores = fitted(X[:5000], y[:5000], classes, loss=loss).scores(X[5000:])
        return np.mean((scores.argmax(axis=1) if classes > 2 else scores[:, 0] > 0) == y[5000:])

    assert accuracy("hinge") > accuracy("logistic") - 0.01


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9])
def test_a_quantile_has_its_coverage(quantile):
    X, y = stream(20000, 5, noise=0)
    y += np.random.default_rng(1).exponential(size=len(y))
    scores = fitted(X[:10000], y[:10000], loss="quantile", parameter=quantile).scores(X[10000:])
    assert np.mean(y[10000:] < scores[:, 0]) == pytest.approx(quantile, abs=0.02)


@pytest.mark.parametrize("loss", ["absolute", "huber"])
def test_robust_losses_ignore_outliers(loss):
    X, clean = stream(5000, 5, noise=0)
    rng = np.random.default_rng(1)
    y = clean + 0.1 * rng.normal(size=5000) + 30 * (rng.random(5000) < 0.02)
    assert losses(fitted(X, y, loss=loss, parameter=1.35).scores(X), clean).mean() < 0.005


def test_weights_act_as_in_weighted_least_squares():
    X, y = stream(8000, 3, noise=0.1)
    weights = np.tile([1.0, 4.0], 4000)
    y[1::2] += X[1::2, 0]
    model = fitted(X[:0], y[:0])
    model.learn(X, y, weights, stationary=True)
    np.testing.assert_allclose(
        model.coef[0], LinearRegression().fit(X, y, weights).coef_, atol=0.04
    )


@pytest.mark.parametrize("norm", ["full", "diagonal"])
def test_without_an_intercept(norm):
    X, _ = stream(4000, 3)
    model = fitted(X, X @ [1, -2, 3], fit_intercept=False, stationary=False, norm=norm)
    assert model.intercept == 0
    np.testing.assert_allclose(model.coef[0], [1, -2, 3], atol=0.01)


def test_rare_measurements_do_not_make_predictions_explode():
    rng = np.random.default_rng(0)
    X = scipy.sparse.random(6000, 1000, 0.01, "csr", random_state=rng)
    y = X @ rng.normal(size=1000) + 0.3 * rng.normal(size=6000)
    assert losses(progressive(X, y, norm="diagonal"), y).mean() < 0.5 * y.var()


def test_a_signal_between_nearly_equal_columns_is_found():
    X = np.random.default_rng(0).normal(size=(20000, 3))
    y, X = X[:, 1] + 0.1 * X[:, 2], np.c_[X[:, 0], X[:, 0] + 1e-3 * X[:, 1]]
    assert losses(fitted(X, y).scores(X), y).mean() < 3 * 0.1**2


def test_real_but_freakish_cells_do_not_spoil_the_fit():
    rng = np.random.default_rng(0)
    X = np.exp(3 * rng.normal(size=(10000, 10)))
    coefficients = rng.normal(size=10)
    model = fitted(X, X @ coefficients + rng.normal(size=10000))
    np.testing.assert_allclose(model.coef[0], coefficients, atol=1e-3)


def test_a_drifting_level_is_followed():
    X, y = stream(5000, 4, noise=0.05)
    y += np.cumsum(np.random.default_rng(1).normal(scale=0.1, size=5000))
    assert losses(progressive(X, y), y)[500:].mean() < 3 * (0.1**2 + 0.05**2)
