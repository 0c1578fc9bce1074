"""`fit` beside the optimum that other solvers find."""

import pickle

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from scipy.special import expit
from sklearn.linear_model import (
    HuberRegressor,
    LogisticRegression,
    QuantileRegressor,
    RidgeCV,
)
from sklearn.metrics import hinge_loss, log_loss, mean_pinball_loss, mean_squared_error
from sklearn.svm import LinearSVC

import varinorm as vn
from model_streams import stream

rng = np.random.default_rng
FORMS = {"auto": {}, "sketch": {"sketch": 2}, "diagonal": {"norm": "diagonal"}}
each_form = pytest.mark.parametrize("options", FORMS.values(), ids=FORMS)


def estimator(classes, **options):
    return (vn.OnlineClassifier if classes else vn.OnlineRegressor)(**options)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def loss(model, X, y):
    if hasattr(model, "predict_proba"):
        return log_loss(y, model.predict_proba(X))
    return mean_squared_error(y, model.predict(X))


def best_peer_loss(classes, X, y, test_X, test_y):
    X, test_X = X - X.mean(axis=0), test_X - X.mean(axis=0)  # so that lbfgs converges
    if not classes:
        return loss(RidgeCV(np.logspace(-4, 5, 19)).fit(X, y), test_X, test_y)
    peers = (LogisticRegression(alpha=1 / C, max_iter=500) for C in np.logspace(-3, 2, 11))
    return min(loss(peer.fit(X, y), test_X, test_y) for peer in peers)


@pytest.mark.parametrize(("rows", "width"), [(40, 100), (300, 20), (300, 299), (3000, 70)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_least_squares_is_a_ridge_solution(rows, width, fit_intercept):
    X, y = stream(rows, width)
    weights = rng(1).uniform(0.5, 2, rows)
    model = vn.OnlineRegressor(fit_intercept=fit_intercept).fit(X, y, weights)
    residuals = weights * (y - model.predict(X))
    if fit_intercept:
        assert abs(residuals.sum()) < 1e-7
        X = X - np.average(X, 0, weights)
    ridges = X.T @ residuals / (model.coef_ * np.average(X**2, 0, weights))
    assert ridges.min() > 0
    np.testing.assert_allclose(ridges, np.median(ridges), rtol=1e-4)


@pytest.mark.parametrize("classes", [0, 2, 5])
@pytest.mark.parametrize(
    ("rows", "width", "noise"), [(100, 300, 0.5), (600, 40, 0.05), (4000, 30, 1)]
)
def test_held_out_loss_is_that_of_a_tuned_solver(classes, rows, width, noise):
    X, y = stream(rows + 4000, width, classes, noise)
    parts = X[:rows], y[:rows], X[rows:], y[rows:]
    ours = loss(estimator(classes).fit(*parts[:2]), *parts[2:])
    assert ours < 1.05 * best_peer_loss(classes, *parts)


def test_many_classes_in_single_precision():
    random = rng(0)
    y = random.integers(12, size=14_000)
    X = random.normal(size=(14_000, 200)) + 0.3 * random.normal(size=(12, 200))[y]
    parts = X[:10_000], y[:10_000], X[10_000:], y[10_000:]
    assert loss(vn.OnlineClassifier().fit(*parts[:2]), *parts[2:]) < 1.05 * best_peer_loss(
        12, *parts
    )


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("noise", ["normal", "standard_cauchy", "mostly zero"])
def test_quantiles_reach_the_linear_programme(quantile, noise):
    X, y = stream(1500, 5, noise=0)
    if noise == "mostly zero":
        y = (rng(1).random(1500) < 0.3) * np.exp(y - 10)
    else:
        y = y + getattr(rng(1), noise)(size=1500)
    ours = vn.OnlineRegressor("quantile", quantile=quantile).fit(X, y)
    best = QuantileRegressor(quantile=quantile, alpha=0).fit(X, y)
    got, least = (mean_pinball_loss(y, m.predict(X), alpha=quantile) for m in (ours, best))
    assert got < 1.01 * least


@pytest.mark.parametrize("name", ["huber", "absolute"])
def test_robust_losses_ignore_gross_targets(name):
    X, clean = stream(3000, 8, noise=0)
    y = clean + 0.01 * rng(1).normal(size=3000) + 1e4 * (rng(2).random(3000) < 0.1)
    error = mean_squared_error(clean, vn.OnlineRegressor(name).fit(X, y).predict(X))
    peer = mean_squared_error(clean, HuberRegressor(max_iter=1000).fit(X, y).predict(X))
    assert error < max(10 * peer, 0.01**2)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_hinge_reaches_a_support_vector_machine(classes):
    X, y = stream(3000, 8, classes)
    peer = LinearSVC(loss="hinge", multi_class="crammer_singer" if classes > 2 else "ovr")
    centred = X - X.mean(axis=0)
    best = hinge_loss(
        y, peer.set_params(max_iter=100_000).fit(centred, y).decision_function(centred)
    )
    assert hinge_loss(y, vn.OnlineClassifier("hinge").fit(X, y).decision_function(X)) < 1.02 * best


CONSTRAINTS = {
    "box": (vn.Box(0, 0.2), {"bounds": [(0, 0.2)] * 6 + [(None, None)]}),
    "ball": (
        vn.Ball(0.3),
        {"constraints": {"type": "ineq", "fun": lambda w: 0.09 - w[:6] @ w[:6]}},
    ),
    "simplex": (
        vn.Simplex(),
        {
            "bounds": [(0, 1)] * 6 + [(None, None)],
            "constraints": {"type": "eq", "fun": lambda w: w[:6].sum() - 1},
        },
    ),
}
LOSSES = {
    "squared": lambda s, y: np.mean((s - y) ** 2),
    "absolute": lambda s, y: np.mean(np.hypot(s - y, 1e-3)),
    "logistic": lambda s, y: np.mean(np.logaddexp(0, (1 - 2 * y) * s)),
}


@each_form
@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_a_constrained_fit_reaches_the_constrained_optimum(options, name, constraint):
    classes, (domain, rules) = 2 * (name == "logistic"), CONSTRAINTS[constraint]
    X, y = stream(3000, 6, classes)
    X[:, 1] += 2 * X[:, 0]
    best = scipy.optimize.minimize(
        lambda w: LOSSES[name](X @ w[:6] + w[6], y),
        np.full(7, 0.1),
        method="SLSQP",
        tol=1e-10,
        **rules,
    )
    model = estimator(classes, loss=name, domain=domain, **options).fit(X, y)
    assert domain.contains(model.coef_.ravel())
    assert LOSSES[name](scores(model, X), y) == pytest.approx(best.fun, rel=3e-3)
    model.partial_fit(X[:100], y[:100])
    assert LOSSES[name](scores(model, X), y) < 1.03 * best.fun


def test_an_l1_ball_finds_a_few_columns_among_many():
    X = rng(0).normal(size=(1080, 300))
    y = X[:, :3].sum(axis=1) + 0.1 * rng(1).normal(size=1080)
    assert vn.OnlineRegressor(domain=vn.L1Ball(3)).fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.97


def test_two_rows():
    np.testing.assert_allclose(vn.OnlineRegressor().fit([[1], [2]], [10, 20]).predict([[3]]), 30)
    for name in ("logistic", "hinge"):
        assert list(vn.OnlineClassifier(name).fit([[0], [1]], [0, 1]).predict([[0], [1]])) == [0, 1]
    for name in ("huber", "absolute"):
        assert vn.OnlineRegressor(name).fit([[1], [2]], [10, 20]).coef_[0] > 5


@pytest.mark.parametrize("scale", [1, 1e-7])
def test_a_table_of_counts(scale):
    X, y, counts = [[0], [0], [1], [1]], [1, 0, 1, 0], np.array([300, 700, 600, 400])
    model = vn.OnlineClassifier().fit(X, y, scale * counts)
    np.testing.assert_allclose(model.predict_proba([[0], [1]])[:, 1], [0.3, 0.6], atol=0.01)


def test_weights_that_are_no_counts_do_not_weaken_the_ridge():
    X, y = stream(4150, 100, 2, noise=2)
    plain = loss(vn.OnlineClassifier().fit(X[:150], y[:150]), X[150:], y[150:])
    weighted = vn.OnlineClassifier().fit(X[:150], y[:150], rng(0).integers(900, 1100, 150))
    assert loss(weighted, X[150:], y[150:]) < 1.02 * plain


def test_classes_in_the_difference_of_two_columns():
    start, length = rng(0).uniform(0, 1e5, 3000), rng(1).normal(size=3000)
    X, y = np.c_[start, start + 20 * length], rng(2).random(3000) < expit(3 * length)
    assert loss(vn.OnlineClassifier().fit(X, y), X, y) < 1.01 * log_loss(y, expit(3 * length))


def test_a_few_large_frauds():
    for random in map(rng, range(4)):
        X, y = np.c_[random.gamma(4, 10, 20_000), random.normal(size=20_000)], np.zeros(20_000)
        X[:10, 0], y[:10] = 150_000 * random.uniform(1, 3, 10), 1
        np.testing.assert_array_equal(vn.OnlineClassifier().fit(X, y).predict(X), y)


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("size", [1e3, 1e20, 1e200])
@pytest.mark.parametrize("rare", [False, True])
def test_a_glitch_spoils_nothing(classes, size, rare):
    X, y = stream(3000, 4, classes)
    X[:, 3] *= np.arange(3000) % 100 == 0 if rare else 1
    clean, spoiled = estimator(classes).fit(X[1:], y[1:]), X.copy()
    spoiled[0, 3] = size
    model = estimator(classes).fit(spoiled, y)
    assert (model.n_samples_seen_, model.n_samples_skipped_) == (3000 - (size > 1e6), size > 1e6)
    np.testing.assert_allclose(model.coef_, clean.coef_, atol=0.02)


def test_values_that_keep_coming_are_no_outliers():
    X, y = stream(3000, 3)
    y += 5 * (wakes := np.arange(3000) >= 2700)
    X[:, 0] += 1e9 * wakes
    model = vn.OnlineRegressor().fit(X, y)
    assert model.n_samples_skipped_ == 0
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize(
    ("classes", "name"), [(0, "squared"), (0, "huber"), (2, "logistic"), (4, "hinge")]
)
def test_units_containers_and_empty_columns_change_nothing(classes, name):
    X, y = stream(900, 6, classes)
    X[:, 4:] *= rng(0).random((900, 2)) < 0.1
    expected = scores(estimator(classes, loss=name).fit(X, y), X)
    padded = scipy.sparse.hstack([scipy.sparse.csr_array((900, 20_000)), X], format="csr")
    for other in (X * np.logspace(-6, 9, 6) + np.logspace(-2, 9, 6), np.asfortranarray(X), padded):
        model = estimator(classes, loss=name).fit(other, y, np.full(900, 1e-9))
        np.testing.assert_allclose(scores(model, other), expected, atol=1e-5)


def test_least_squares_is_the_same_in_any_order():
    X, y = stream(500, 30)
    order = np.argsort(y)
    first, second = vn.OnlineRegressor().fit(X, y), vn.OnlineRegressor().fit(X[order], y[order])
    np.testing.assert_allclose(first.coef_, second.coef_, atol=1e-10)


@each_form
@pytest.mark.parametrize(
    ("classes", "name"),
    [(0, "squared"), (0, "absolute"), (2, "logistic"), (5, "logistic"), (2, "hinge")],
)
@pytest.mark.parametrize(("first", "width"), [(3, 10), (60, 150), (3000, 10)])
def test_partial_fit_goes_on_from_it(options, classes, name, first, width):
    X, y = stream(9000, width, classes)
    y[: classes or None][:classes] = range(classes)
    first = max(first, classes)

    def error(model):
        return 1 - model.score(X[6000:], y[6000:])

    model = estimator(classes, loss=name, **options).fit(X[:first], y[:first])
    before = error(model)
    twin = pickle.loads(pickle.dumps(model))
    if first > 27:
        assert (
            error(model.partial_fit(X[first : first + 20], y[first : first + 20])) < 1.08 * before
        )
        np.testing.assert_array_equal(
            twin.partial_fit(X[first : first + 20], y[first : first + 20]).coef_, model.coef_
        )
    model.partial_fit(X[first + 20 : 6000], y[first + 20 : 6000])
    assert error(model) < 1.1 * error(
        estimator(classes, loss=name, **options).partial_fit(X[:6000], y[:6000])
    )


@pytest.mark.parametrize("options", [{"shuffle": False}, {"shuffle": False, "method": "betting"}])
def test_without_a_shuffle_it_is_one_online_pass(options):
    X, y = stream(500, 4)
    once = vn.OnlineRegressor(**options).partial_fit(X, y)
    np.testing.assert_array_equal(vn.OnlineRegressor(**options).fit(X, y).coef_, once.coef_)


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize(("rows", "options"), [(200, {}), (1500, {"sketch": 8})])
def test_rows_too_wide_for_a_dense_matrix(classes, rows, options):
    random, width = rng(0), 1200 if options else 5000
    factors, y = stream(rows + 500, 10, classes)
    X = factors @ random.normal(size=(10, width)) + 3 * random.normal(size=(rows + 500, width))
    model = estimator(classes, **options).fit(X[:rows], y[:rows])
    assert model.form_ == "sketch"
    best = loss(estimator(classes).fit(factors[:rows], y[:rows]), factors[rows:], y[rows:])
    assert loss(model, X[rows:], y[rows:]) < 1.15 * best
    model.partial_fit(X[rows : rows + 50], y[rows : rows + 50])
    assert loss(model, X[rows + 50 :], y[rows + 50 :]) < 1.2 * best


@pytest.mark.parametrize("domain", [None, vn.Box(-1, 1)])
def test_columns_that_never_vary(domain):
    model = vn.OnlineClassifier("hinge", domain=domain).fit(np.ones((5, 3)), [0, 1, 1, 0, 1])
    assert list(model.predict(np.ones((1, 3)))) == [1]
    assert np.isfinite(vn.OnlineClassifier("hinge").fit([[1], [1]], [0, 1]).intercept_).all()


def test_bad_input_leaves_the_earlier_model():
    X, y = stream(40_000, 8)
    model = vn.OnlineRegressor().fit(X, y)
    before = model.coef_
    X[[30_000, 35_000], [5, 1]] = np.nan
    with pytest.raises(ValueError, match="NaN at row 30000, column 5"):
        model.fit(X, y)
    np.testing.assert_array_equal(model.coef_, before)
