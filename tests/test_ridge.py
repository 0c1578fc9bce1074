"""`method="ridge"`: least squares from running sums."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss

import varinorm as vn
import varinorm.river
from model_streams import stream

rng = np.random.default_rng


def ridge(classes, **options):
    return (vn.OnlineClassifier if classes else vn.OnlineRegressor)(method="ridge", **options)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def clusters(rows, width, classes, shares=None):
    random = rng(0)
    y = random.choice(classes, rows, p=shares)
    return random.normal(size=(rows, width)) + 2 / width**0.5 * random.normal(
        size=(classes, width)
    )[y], y


@pytest.mark.parametrize("classes", [0, 4])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("rows", "width"), [(1000, 7), (500, 301), (50, 80)])
def test_it_solves_the_normal_equations(classes, fit_intercept, rows, width):
    X, y = stream(rows, width, classes)
    weights = rng(1).uniform(0.5, 2, rows)
    model = ridge(classes, fit_intercept=fit_intercept).fit(X, y, weights)
    targets, coefficients = np.eye(classes)[y.astype(int)] if classes else y[:, None], model.coef_
    Z = X - fit_intercept * np.average(X, 0, weights)
    gram, moments = Z.T * weights @ Z, Z.T * weights @ targets
    # (gram + ridge * its diagonal) coefficients = temperature * moments, for some two numbers.
    columns = np.atleast_2d(coefficients).T
    unknowns = np.c_[-(np.diag(gram)[:, None] * columns).ravel(), moments.ravel()]
    (penalty, factor), misfit = np.linalg.lstsq(unknowns, (gram @ columns).ravel())[:2]
    assert misfit[0] < 1e-18 * np.sum((factor * moments) ** 2)
    assert penalty > 0
    assert factor >= 1 - 1e-9 if classes else factor == pytest.approx(1)


@pytest.mark.parametrize("classes", [0, 2, 7])
def test_any_order_chunks_shards_container_or_saving_give_the_same(classes, tmp_path):
    X, y = stream(3000, 20, classes)
    X, y = np.r_[X, X[:500]] * np.logspace(-3, 3, 20) + 1e4, np.r_[y, y[:500]]
    weights = rng(0).integers(3, size=3500)
    expected = scores(ridge(classes).fit(X, y, weights), X)
    parts = np.array_split(np.argsort(-y, kind="stable"), 9)
    chunked = ridge(classes)
    for part in parts:
        chunked.partial_fit(scipy.sparse.csr_array(X[part]), y[part], sample_weight=weights[part])
        chunked.save(tmp_path / "m")
        chunked = pickle.loads(pickle.dumps(vn.load(tmp_path / "m")))
    merged = vn.merge(ridge(classes).fit(X[part], y[part], weights[part]) for part in parts)
    for model in (chunked, merged):
        np.testing.assert_allclose(scores(model, X), expected, atol=1e-6)
        assert model.n_samples_seen_ == np.count_nonzero(weights)


@pytest.mark.parametrize("classes", [0, 3])
def test_a_long_call_is_the_same_as_short_ones(classes):
    X, y = stream(45_000, 9, classes)
    chunked = ridge(classes)
    for part in np.array_split(np.arange(len(y)), 40):
        chunked.partial_fit(X[part], y[part])
    np.testing.assert_allclose(ridge(classes).fit(X, y).coef_, chunked.coef_, atol=1e-9)


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.98, 0.02], [0.1] * 10])
def test_probabilities_are_calibrated(shares):
    X, y = clusters(16_000, 60, len(shares), shares)
    order = np.argsort(y[:6000], kind="stable")
    losses = [
        log_loss(y[6000:], model.fit(X[order], y[order]).predict_proba(X[6000:]))
        for model in (ridge(2), LogisticRegression())
    ]
    assert losses[0] < 1.04 * losses[1]


def test_its_ridge_is_as_good_as_cross_validation():
    X, y = stream(3200, 200, noise=1)
    models = ridge(0), RidgeCV(np.logspace(-3, 5, 17))
    ours, peer = (1 - model.fit(X[:200], y[:200]).score(X[200:], y[200:]) for model in models)
    assert ours < 1.03 * peer


@pytest.mark.long_streams
def test_it_stays_exact_beyond_the_widest_dense_stream():
    factors, y = stream(900, 10)
    X = factors @ rng(1).normal(size=(10, 4200)) + rng(2).normal(size=(900, 4200))
    model = ridge(0).fit(X[:600], y[:600])
    assert model.form_ == "dense"
    assert np.mean((model.predict(X[600:]) - y[600:]) ** 2) < 1.2 * 0.25


def test_progressive_scores_use_only_earlier_rows():
    X, y = stream(2000, 5)
    predictions = ridge(0).progressive(X, y)
    assert np.mean((predictions - y)[100:] ** 2) < 1.08 * 0.25
    y[700] += 100
    np.testing.assert_array_equal(ridge(0).progressive(X, y)[:701], predictions[:701])


def test_tiny_and_constant_input():
    assert ridge(0).fit([[1], [2]], [10, 20]).predict([[3]]) == pytest.approx(30)
    assert list(ridge(2).fit([[0], [1]], ["a", "b"]).predict([[0], [1]])) == ["a", "b"]
    assert list(ridge(2).partial_fit([[0.1, 3]], ["a"]).predict([[5, 5]])) == ["a"]
    assert not ridge(0).fit(np.full((500, 2), 0.1), np.arange(500)).coef_.any()


def test_features_may_come_late_in_river():
    X, y = stream(200, 4)
    X[:50, 3] = 0
    model = varinorm.river.OnlineRegressor(method="ridge")
    for row, target in zip(X, y, strict=True):
        model.learn_one({i: value for i, value in enumerate(row) if value}, target)
    assert model.predict_one(dict(enumerate(X[-1]))) == pytest.approx(
        ridge(0).fit(X, y).predict(X)[-1]
    )


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "huber"},
        {"sketch": 3},
        {"norm": "diagonal"},
        {"domain": vn.Ball(1)},
        {"horizon": 5},
    ],
)
def test_options_that_would_not_be_exact_are_refused(options):
    with pytest.raises(ValueError, match="method='ridge'"):
        ridge(0, **options).fit(*stream(10, 2))


def test_what_cannot_be_summed_is_refused():
    X, y = stream(50, 2)
    model = ridge(0).fit(X, y)
    X[7, 1] = 1e200
    with pytest.raises(ValueError, match="row 7 has a value beyond"):
        model.partial_fit(X, y)
    assert model.n_samples_seen_ == 50
    with pytest.raises(MemoryError, match="the default method"):
        ridge(0).fit(scipy.sparse.eye_array(5, 3_000_000), np.arange(5))


def test_the_default_method_warns_once_when_classes_come_one_after_another():
    X, y = clusters(3000, 10, 6)
    model, exact = vn.OnlineClassifier(), ridge(2)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for label in range(6):
            model.partial_fit(X[y == label], y[y == label])
            exact.partial_fit(X[y == label], y[y == label])
        for chunk in np.array_split(np.arange(3000), 100):
            vn.OnlineClassifier().partial_fit(X[chunk], y[chunk])
    assert [("method='ridge'" in str(w.message), w.filename) for w in caught] == [(True, __file__)]
    assert exact.score(X, y) > LogisticRegression().fit(X, y).score(X, y) - 0.02
