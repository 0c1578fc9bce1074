"""The linear model against its NumPy reference, and against batch solutions."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.linear_model import LinearRegression, LogisticRegression

import reference_model
from model_streams import AWKWARD, awkward_columns, fitted, losses, progressive, stream


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("width", [1, 7, 8, 33])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_core_is_the_reference(classes, width, weighted):
    X, y = stream(250, width, classes)
    weights = np.random.default_rng(1).uniform(0.2, 5, 250) if weighted else np.ones(250)
    expected = reference_model.progressive_scores(X, y, classes, weights)
    np.testing.assert_allclose(progressive(X, y, classes, weights)[27:], expected, atol=1e-8)


@pytest.mark.parametrize(("classes", "noise"), [(0, 0.01), (0, 10), (2, 0.1), (3, 0.1)])
def test_the_ridge_moves_as_in_the_reference(classes, noise):
    X, y = stream(1200, 20 if noise > 1 else 4, classes, noise)
    X[:, 1:] = X[:, :1] + (1 if noise > 1 else 0.03) * X[:, 1:]
    expected = reference_model.progressive_scores(X, y, classes, np.ones(1200))
    np.testing.assert_allclose(progressive(X, y, classes)[27:], expected, atol=1e-6)
    state = fitted(X, y, classes).state()
    assert (state["form.ridge.changed"] != state["form.ridge.first"]).sum() == X.shape[1] + 1


@pytest.mark.parametrize(("classes", "noise"), [(0, 0.5), (0, 0.05), (3, 0.5)])
@pytest.mark.parametrize("width", [5, 60])
def test_a_sketch_that_holds_every_direction_is_the_dense_matrix(classes, noise, width):
    X, y = stream(600, width, classes, noise)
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
    scores = fitted(X[:10000], y[:10000], loss="quantile", parameters=[quantile]).scores(X[10000:])
    assert np.mean(y[10000:] < scores[:, 0]) == pytest.approx(quantile, abs=0.02)


@pytest.mark.parametrize("loss", ["absolute", "huber"])
def test_robust_losses_ignore_outliers(loss):
    X, clean = stream(5000, 5, noise=0)
    rng = np.random.default_rng(1)
    y = clean + 0.1 * rng.normal(size=5000) + 30 * (rng.random(5000) < 0.02)
    assert losses(fitted(X, y, loss=loss, parameters=[1.35]).scores(X), clean).mean() < 0.005


def test_weights_act_as_in_weighted_least_squares():
    X, y = stream(8000, 3, noise=0.1)
    weights = np.tile([1.0, 4.0], 4000)
    y[1::2] += X[1::2, 0]
    model = fitted(X[:0], y[:0])
    model.learn(X, y, weights, shuffled=True)
    np.testing.assert_allclose(
        model.coef[0], LinearRegression().fit(X, y, weights).coef_, atol=0.04
    )


@pytest.mark.parametrize("norm", ["full", "diagonal"])
def test_without_an_intercept(norm):
    X, _ = stream(4000, 3)
    model = fitted(X, X @ [1, -2, 3], fit_intercept=False, shuffled=False, norm=norm)
    assert model.intercept == 0
    np.testing.assert_allclose(model.coef[0], [1, -2, 3], atol=0.01)


def test_rare_measurements_do_not_make_predictions_explode():
    rng = np.random.default_rng(0)
    X = scipy.sparse.random(6000, 1000, 0.01, "csr", random_state=rng)
    y = X @ rng.normal(size=1000) + 0.3 * rng.normal(size=6000)
    assert losses(progressive(X, y, norm="diagonal"), y).mean() < 0.5 * y.var()


@pytest.mark.parametrize("noise", [1, 0.01])
@pytest.mark.parametrize("kind", AWKWARD)
def test_precise_signals_in_awkward_columns_reach_least_squares(kind, noise):
    rng = np.random.default_rng(0)
    X, plain = awkward_columns(kind, rng, 8000)
    y = plain @ rng.normal(size=plain.shape[1]) + noise * rng.normal(size=8000)
    best = np.mean((LinearRegression().fit(plain[:4000], y[:4000]).predict(plain) - y)[4000:] ** 2)
    shards = [fitted(X[part:4000:4], y[part:4000:4]) for part in range(4)]
    for shard in shards[1:]:
        shards[0].merge(shard)
    assert losses(fitted(X[:4000], y[:4000]).scores(X[4000:]), y[4000:]).mean() < 1.03 * best
    assert losses(shards[0].scores(X[4000:]), y[4000:]).mean() < 1.1 * best


@pytest.mark.parametrize("loss", ["logistic", "huber", "absolute"])
def test_other_losses_find_a_signal_between_nearly_equal_columns(loss):
    classes = 2 if loss == "logistic" else 0
    plain, y = stream(12000, 3, classes, noise=0.2)
    X = plain[:, :1] + [0, 1e-3, 1e-3] * plain
    held_out = [
        losses(
            fitted(Z[:8000], y[:8000], classes, loss=loss, parameters=[1.35]).scores(Z), y, classes
        )
        for Z in (X, plain)
    ]
    assert held_out[0][8000:].mean() < 1.03 * held_out[1][8000:].mean()


@pytest.mark.parametrize("options", [{}, {"sketch": 8}])
def test_a_noiseless_start_on_repeated_columns_does_no_later_harm(options):
    X, clean = stream(20000, 3, noise=0)
    X = np.c_[X, X]
    y = clean + (np.arange(20000) > 1000) * np.random.default_rng(1).normal(size=20000)
    model = fitted(X, y, **options)
    assert losses(model.scores(X), clean).mean() < 0.01
    np.testing.assert_allclose(model.coef[0, :3], model.coef[0, 3:], atol=0.01)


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
