"""`predict_interval` and `score_std`."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import varinorm as vn

FORMS = [{}, {"horizon": 1}, {"horizon": 20}, {"norm": "diagonal"}, {"method": "ridge"}]
FORMS += [{"method": "betting"}, {"basis": "additive"}, {"basis": "nonlinear", "basis_size": 16}]


def uneven(rows, seed=0, width=5):
    """The noise grows with the last column."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, width))
    return X, X[:, 0] * 3 + np.exp(X[:, -1] / 2) * random.normal(size=rows)


def covered(ends, y):
    return np.mean((ends[..., 0] <= y) & (y <= ends[..., 1]))


def width(model, X):
    return np.diff(model.predict_interval(X)).ravel()


@pytest.mark.parametrize("options", FORMS, ids=str)
@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_intervals_cover_and_follow_the_noise(options, call):
    (X, y), (new_X, new_y) = uneven(10_000), uneven(20_000, 1)
    model = getattr(vn.OnlineRegressor(intervals=True, **options), call)(X, y)
    assert covered(model.predict_interval(new_X), new_y) == pytest.approx(0.9, abs=0.03)
    assert covered(model.predict_interval(new_X, 0.5), new_y) == pytest.approx(0.5, abs=0.05)
    assert np.corrcoef(np.log(width(model, new_X)), new_X[:, -1])[0, 1] > 0.9
    plain = getattr(vn.OnlineRegressor(**options), call)(X, y)
    assert_allclose(model.predict(new_X), plain.predict(new_X), atol=1e-9)


def test_fit_allows_for_overfitting():
    coverages = []
    for seed in range(20):
        X, y = uneven(2150, seed, width=60)
        y += X.sum(axis=1)
        model = vn.OnlineRegressor(intervals=True).fit(X[:150], y[:150])
        coverages.append(covered(model.predict_interval(X[150:]), y[150:]))
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("horizon", [1, 30])
def test_they_are_calibrated_at_the_horizon(horizon):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(15_000, 1)), np.cumsum(random.normal(size=15_000))
    model, hits = vn.OnlineRegressor(intervals=True, horizon=horizon), []
    for end in range(3000, len(y) - horizon, 10):
        model.partial_fit(X[end - 10 if hits else 0 : end], y[end - 10 if hits else 0 : end])
        hits.append(covered(model.predict_interval(X[[end + horizon - 1]]), y[end + horizon - 1]))
    assert np.mean(hits) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("horizon", [None, 1])
def test_they_follow_drift(horizon):
    X, y = uneven(24_000)
    y[10_000:] = 3 * X[10_000:, 0] + 5 * (y - 3 * X[:, 0])[10_000:]
    model = vn.OnlineRegressor(intervals=True, horizon=horizon).partial_fit(X[:18_000], y[:18_000])
    assert covered(model.predict_interval(X[18_000:]), y[18_000:]) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_they_are_wider_on_novel_rows(call):
    X, y = uneven(1000)
    model = getattr(vn.OnlineRegressor(intervals=True), call)(X, y)
    far = 100 * np.vstack([np.eye(5), -np.eye(5)])
    assert width(model, far).min() > 2 * np.median(width(model, X))


@pytest.mark.parametrize("options", [o for o in FORMS if o != {"method": "ridge"}], ids=str)
def test_chunks_and_saving_change_nothing(options):
    X, y = uneven(1500)
    whole = vn.OnlineRegressor(intervals=True, **options).partial_fit(X, y)
    parts = vn.OnlineRegressor(intervals=True, **options)
    for rows in np.array_split(np.arange(1500), 7):
        parts = pickle.loads(pickle.dumps(parts.partial_fit(X[rows], y[rows])))
    assert_allclose(parts.predict_interval(X), whole.predict_interval(X), atol=1e-5)


def test_counts_targets_quantiles_and_merges():
    X, y = uneven(6000)
    counts = np.random.default_rng(0).poisson(np.exp(1 + X[:, 0]))
    ends = vn.OnlineRegressor("poisson", intervals=True).fit(X, counts).predict_interval(X)
    assert ends.min() == 0
    assert covered(ends, counts) == pytest.approx(0.9, abs=0.03)
    Y = np.c_[y, 1e3 * X[::-1, 1]]
    ends = vn.OnlineRegressor(intervals=True).fit(X, Y).predict_interval(X)
    assert (ends.shape, covered(ends, Y)) == ((6000, 2, 2), pytest.approx(0.9, abs=0.02))
    model = vn.OnlineRegressor("quantile", quantile=[0.1, 0.5], intervals=True).fit(X, y)
    assert covered(model.predict_interval(X), y) == pytest.approx(0.9, abs=0.02)
    shards = [vn.OnlineRegressor(intervals=True).fit(X[i::2], y[i::2]) for i in (0, 1)]
    assert covered(vn.merge(shards).predict_interval(X), y) == pytest.approx(0.9, abs=0.02)


def test_few_rows_and_refusals():
    X, y = uneven(30)
    model = vn.OnlineRegressor(intervals=True).partial_fit(X[:1], y[:1])
    assert_array_equal(model.predict_interval(X[:1]), [[-np.inf, np.inf]])
    assert np.isfinite(model.partial_fit(X, y).predict_interval(X, 0.999)).all()
    assert_allclose(model.fit(X, 0 * y + 2).predict_interval(X), 2)
    with pytest.raises(ValueError, match="coverage must lie between 0 and 1"):
        model.predict_interval(X, 90)
    with pytest.raises(ValueError, match="intervals=True"):
        vn.OnlineRegressor().fit(X, y).predict_interval(X)
    with pytest.raises(ValueError, match="no standard errors"):
        vn.OnlineRegressor(method="betting").fit(X, y).score_std(X)
    for call in model.score_std, model.predict_interval:
        with pytest.raises(ValueError, match="NaN at row 20, column 0"):
            call(np.where(np.arange(30)[:, None] == 20, np.nan, X))


def textbook_errors(X, weights, rows):
    Z, new = (np.c_[A, np.ones(len(A))] for A in (X, rows))
    return np.sqrt((new * np.linalg.solve((Z.T * weights) @ Z, new.T).T).sum(1))


@pytest.mark.parametrize("options", [{}, {"method": "ridge"}, {"sketch": 8}], ids=str)
@pytest.mark.parametrize("call", ["fit", "partial_fit"])
@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_score_std_is_that_of_least_squares(options, call, container):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 5)) @ random.normal(size=(5, 5)) * [1, 10, 100, 1, 1] + 50
    Y = (X @ random.normal(size=5))[:, None] + random.normal(size=(3000, 2)) * [30, 70]
    expected = textbook_errors(X, 1, X[:200])
    model = getattr(vn.OnlineRegressor(**options), call)(container(X), Y[:, 0])
    assert_allclose(model.score_std(container(X[:200])), 30 * expected, rtol=0.15)
    assert_allclose(model.score_std(X[:2]), model.score_std(X[:200])[:2])
    model = getattr(vn.OnlineRegressor(**options), call)(container(X), Y)
    assert_allclose(model.score_std(X[:200]), np.outer(expected, [30, 70]), rtol=0.25)


@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_score_std_is_that_of_the_likelihood(call):
    random = np.random.default_rng(0)
    X = random.normal(size=(8000, 3))
    chances, means = expit(X[:, 0]), 40 * np.exp(X[:, 0] / 2)
    for model, y, weights in [
        (vn.OnlineClassifier(), random.random(8000) < chances, chances * (1 - chances)),
        (vn.OnlineRegressor("poisson"), random.poisson(means), means),
    ]:
        found = getattr(model, call)(X, y).score_std(X[:100])
        assert_allclose(found, textbook_errors(X, weights, X[:100]), rtol=0.15)


@pytest.mark.parametrize("norm", ["auto", "diagonal"])
def test_rare_and_unseen_columns_are_uncertain(norm):
    random = np.random.default_rng(0)
    columns = np.minimum(random.zipf(1.3, 20_000), 4998)
    X = scipy.sparse.eye_array(5000, format="csr")
    model = vn.OnlineRegressor(norm=norm).partial_fit(X[columns], random.normal(size=20_000))
    common, rare, unseen = model.score_std(X[[1, 100, 4999]])
    assert 0 < common < rare / 2 < unseen / 2
