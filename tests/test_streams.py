"""Ordinary streams on which an online model can go wrong."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import hard_streams
import varinorm as vn
from model_streams import stream

FORMS = {"dense": {}, "sketch": {"sketch": 2}, "diagonal": {"norm": "diagonal"}}
each_form = pytest.mark.parametrize("options", FORMS.values(), ids=FORMS)


@pytest.mark.parametrize("case", hard_streams.CASES, ids=lambda case: case.__name__)
def test_a_hard_stream(case):
    assert case() < hard_streams.CASES[case]


@each_form
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("start", [0, 500])
@pytest.mark.parametrize(("constant", "readings"), [(14.62, 1), (0.3, 100), (98765.4, 1e5)])
def test_rounding_earns_no_coefficient(options, dtype, start, constant, readings):
    X, y = stream(1500, 3)
    before = (readings * np.random.default_rng(0).random(1500)).astype(dtype)
    before[:start] = 0
    X[:, 1] = (dtype(constant) + before) - before
    assert len(np.unique(X[:, 1])) > 1
    for learn in ("fit", "partial_fit"):
        assert getattr(vn.OnlineRegressor(**options), learn)(X.astype(dtype), y).coef_[1] == 0


def test_what_is_left_of_zero_earns_none_and_real_values_then_do():
    X, y = stream(3000, 3, noise=0.1)
    a, b = np.random.default_rng(0).random((2, 3000))
    X[:, 1] = (a + b) - a - b + np.where(np.arange(3000) >= 1000, a, 0)
    y = X.sum(axis=1)
    model = vn.OnlineRegressor().partial_fit(X[:1000], y[:1000])
    assert model.coef_[1] == 0
    model.partial_fit(X[1000:], y[1000:])
    assert (model.coef_[1], model.n_samples_skipped_) == (pytest.approx(1, abs=0.01), 0)


@pytest.mark.parametrize(
    ("dtype", "offset", "step"),
    [(np.float32, 1e7, 1), (np.float32, 1e5, 0.5), (np.float64, 1e15, 1), (np.float64, 1e9, 0.5)],
)
def test_small_exact_steps_are_no_rounding(dtype, offset, step):
    counts = np.random.default_rng(0).integers(3, size=(500, 1))
    model = vn.OnlineRegressor().fit((offset + step * counts).astype(dtype), counts[:, 0])
    assert model.coef_[0] == pytest.approx(1 / step, rel=1e-3)


@each_form
@pytest.mark.parametrize("row", [0, 1, 13, 26, 27, 400])
@pytest.mark.parametrize("column", [2, None])
def test_an_outlier_is_counted_and_teaches_nothing(options, row, column):
    X, y = stream(600, 4)
    expected = vn.OnlineRegressor(**options).partial_fit(np.delete(X, row, 0), np.delete(y, row))
    (y if column is None else X[:, column])[row] = 1e9
    model = vn.OnlineRegressor(**options).partial_fit(X, y)
    assert (model.n_samples_seen_, model.n_samples_skipped_) == (599, 1)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-9)
    assert vn.merge([model, expected, model]).n_samples_skipped_ == 2


@each_form
@pytest.mark.parametrize("size", [1e3, 1e20, 1e200])
@pytest.mark.parametrize("column", [0, None])
def test_a_glitch_may_be_the_first_value_that_differs(options, size, column):
    X, _ = stream(4000, 3)
    X[:300] = 0
    y = X.sum(axis=1) + 0.1 * np.random.default_rng(1).normal(size=4000) * (X[:, 0] != 0)
    clean = y.copy()
    (y if column is None else X[:, column])[100] = size
    errors = (vn.OnlineRegressor(**options).progressive(X, y) - clean)[2000:]
    assert np.mean(errors**2) < (10 if "norm" in options else 2) * 0.1**2


def test_a_unit_that_follows_its_column_leaves_least_squares_exact():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 6)) * (random.random((3000, 6)) < [1, 1, 0.5, 0.1, 0.02, 0.02])
    X[:, 0] *= np.geomspace(1, 1e4, 3000)
    y, weights = X.sum(axis=1) + 0.01 * random.normal(size=3000), np.geomspace(1, 1e3, 3000)
    model = vn.OnlineRegressor().partial_fit(X, y, weights)
    root = np.sqrt(weights)
    best = np.linalg.lstsq(np.c_[X, np.ones(3000)] * root[:, None], y * root)[0]
    np.testing.assert_allclose(model.coef_, best[:6], atol=1e-4)


@each_form
def test_sparse_measurements_in_any_chunks(options):
    random = np.random.default_rng(0)
    X = scipy.sparse.random_array((700, 60), density=0.03, format="csr", rng=random)
    y = X @ random.normal(size=60) + 0.1 * random.normal(size=700)
    whole, chunked = vn.OnlineRegressor(**options).partial_fit(X, y), vn.OnlineRegressor(**options)
    for t in range(0, 700, 7):
        chunked.partial_fit(X[t : t + 7], y[t : t + 7])
    np.testing.assert_allclose(chunked.coef_, whole.coef_, atol=1e-8)


def classes_in_clusters(rows):
    random = np.random.default_rng(0)
    y = random.integers(5, size=rows)
    return 1.5 * random.normal(size=(5, 8))[y] + random.normal(size=(rows, 8)), y


def test_a_call_sorted_by_class_is_shuffled_unless_the_order_is_meant():
    X, y = classes_in_clusters(5000)
    order = np.argsort(y, kind="stable")
    best = vn.OnlineClassifier().fit(X, y).score(X, y)
    assert vn.OnlineClassifier().partial_fit(X[order], y[order]).score(X, y) > best - 0.01
    for options in ({"shuffle": False}, {"horizon": 1}, {"horizon": 5}):
        in_order = vn.OnlineClassifier(**options)
        in_order.progressive(X[order], y[order])
        meant = vn.OnlineClassifier(**options).partial_fit(X[order], y[order])
        np.testing.assert_allclose(meant.coef_, in_order.coef_, atol=1e-6)


def test_a_call_sorted_by_target_is_shuffled():
    X, y = stream(5000, 4)
    order = np.argsort(-y)
    model = vn.OnlineRegressor().partial_fit(pd.DataFrame(X[order]), y[order])
    assert np.mean((model.predict(pd.DataFrame(X)) - y) ** 2) < 1.03 * 0.25


def test_a_chunk_that_is_sorted_by_chance_keeps_its_order():
    X, _ = stream(2000, 3)
    y = np.arange(2000) % 150 == 49
    whole, chunked = vn.OnlineClassifier().partial_fit(X, y), vn.OnlineClassifier()
    for t in range(0, 2000, 50):
        chunked.partial_fit(X[t : t + 50], y[t : t + 50])
    np.testing.assert_allclose(chunked.coef_, whole.coef_, atol=1e-8)
