"""Forms that follow the data: a full block on frequent columns, beside a diagonal on rare ones."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from sklearn.metrics import log_loss

import varinorm as vn
import varinorm.river
from model_streams import stream

rng = np.random.default_rng


def table_with_ids(rows, classes=0, ids=3000):
    """Two nearly equal measurements whose difference matters, and two Zipf ids."""
    random = rng(0)
    start, length = random.uniform(0, 1e3, rows), random.normal(size=rows)
    codes = random.zipf(1.3, (rows, 2)) % ids + [0, ids]
    hot = scipy.sparse.csr_array(
        (np.ones(2 * rows), codes.ravel(), 2 * np.arange(rows + 1)), (rows, 2 * ids)
    )
    signal = length + hot @ random.normal(0, 0.3, 2 * ids)
    X = scipy.sparse.hstack([np.c_[start, start + 10 * length], hot], format="csr")
    y = signal + 0.3 * random.normal(size=rows)
    return X, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("width", [5, 150])
@pytest.mark.parametrize("empty", [200, 20_000])
def test_empty_columns_change_nothing(classes, width, empty):
    X, y = stream(1500, width, classes)
    X[:400, 2] = 0
    padded = scipy.sparse.hstack(
        [X[:, :1], scipy.sparse.csr_array((1500, empty)), X[:, 1:]], format="csr"
    )
    make = vn.OnlineClassifier if classes else vn.OnlineRegressor
    plain, wide = make(), make()
    np.testing.assert_allclose(wide.progressive(padded, y), plain.progressive(X, y), atol=1e-7)
    np.testing.assert_allclose(wide.intercept_, plain.intercept_, atol=1e-7)
    assert wide.form_ == "dense"


def test_frequent_columns_keep_the_full_matrix_beside_ids():
    X, y = table_with_ids(8000)
    model = vn.OnlineRegressor()
    error = np.mean((model.progressive(X, y) - y)[4000:] ** 2)
    assert (model.form_, model._model.core.block < 60) == ("split", True)
    assert (
        error
        < 0.15
        < 0.5
        < np.mean((vn.OnlineRegressor(norm="diagonal").progressive(X, y) - y) ** 2)
    )


def test_words_lose_nothing_to_the_diagonal():
    random = rng(0)
    words = random.zipf(1.3, (8000, 15)) % 20_000
    X = scipy.sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(8001) * 15))
    strengths = 6 * random.normal(size=X.shape[1]) * (random.random(X.shape[1]) < 0.05)
    y = X @ strengths > random.logistic(size=8000)
    split, diagonal = (
        log_loss(y, vn.OnlineClassifier(norm=n).progressive(X, y)) for n in ("auto", "diagonal")
    )
    assert split < 1.01 * diagonal


@pytest.mark.parametrize("classes", [0, 3])
def test_chunks_containers_and_saving_change_nothing(classes):
    X, y = table_with_ids(1400, classes, ids=300)
    make = vn.OnlineClassifier if classes else vn.OnlineRegressor
    named = {"classes": range(classes)} if classes else {}
    whole, chunked, saved = make().partial_fit(X.toarray(), y), make(), make()
    for t in range(0, 1400, 7):
        chunked.partial_fit(X[t : t + 7], y[t : t + 7], **named)
        saved = pickle.loads(pickle.dumps(saved.partial_fit(X[t : t + 7], y[t : t + 7], **named)))
    assert whole.form_ == "split"
    np.testing.assert_allclose(chunked.coef_, whole.coef_, atol=1e-7)
    np.testing.assert_array_equal(saved.coef_, chunked.coef_)


def test_columns_that_become_frequent_join_the_block():
    ids, _ = table_with_ids(9000)
    X, y = stream(9000, 40, noise=0.1)
    X[:1000], y[:1000] = 0, 0
    X[1000:], y[1000:] = X[1000:] - 3, y[1000:] - 10
    model = vn.OnlineRegressor().partial_fit(both := scipy.sparse.hstack([ids, X], format="csr"), y)
    assert model._model.core.block > 40
    assert model.score(both[8000:], y[8000:]) > 0.98


@pytest.mark.parametrize("width", [4200, 17_000])
def test_wide_dense_rows_get_a_sketch(width):
    factors, y = stream(200, 5)
    model = vn.OnlineRegressor().partial_fit(factors @ rng(0).normal(size=(5, width)), y)
    assert (model.form_, model.sketch_) == ("sketch", 64)


@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
def test_split_shards_merge_and_go_on(learn):
    X, y = table_with_ids(9000)
    merged = vn.merge(
        getattr(vn.OnlineRegressor(), learn)(X[i:6000:3], y[i:6000:3]) for i in range(3)
    )
    whole = getattr(vn.OnlineRegressor(), learn)(X[:6000], y[:6000])
    assert 1 - merged.score(X[7000:], y[7000:]) < 1.1 * (1 - whole.score(X[7000:], y[7000:]))
    merged.partial_fit(X[6000:7000], y[6000:7000])
    assert 1 - merged.score(X[7000:], y[7000:]) < 1.1 * (1 - whole.score(X[7000:], y[7000:]))


def test_river_moves_to_the_split_form_as_ids_come():
    X, y = table_with_ids(5000)
    model, errors = varinorm.river.OnlineRegressor(), []
    for t, target in enumerate(y):
        cells = slice(X.indptr[t], X.indptr[t + 1])
        row = dict(zip(X.indices[cells].tolist(), X.data[cells], strict=True))
        errors.append(model.predict_one(row) - target)
        model.learn_one(row, target)
    assert (model._model.core.form, model._model.core.block < 60) == ("split", True)
    assert np.mean(np.square(errors[3000:])) < 0.15
