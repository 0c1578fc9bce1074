import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, mean_squared_error

import varinorm as vn
import varinorm.dask


def problem(classes, n=24_000):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, 6)) @ random.normal(size=(6, 6))
    scores = X @ random.normal(size=(6, max(1, classes))) / 3
    scores += random.gumbel(size=scores.shape)
    X = 50 + X * np.logspace(-2, 3, 6)
    if classes:
        return vn.OnlineClassifier, X, np.array(list("abc"))[scores.argmax(axis=1)]
    return vn.OnlineRegressor, X, scores[:, 0]


def loss(model, X, y):
    if isinstance(model, vn.OnlineClassifier):
        return log_loss(y, model.predict_proba(X))
    return mean_squared_error(y, model.predict(X))


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_merged_shards_match_one_pass_and_go_on(classes):
    kind, X, y = problem(classes)
    shards = [kind().fit(X[i:16_000:8], y[i:16_000:8]) for i in range(8)]
    first = shards[0].coef_
    merged = vn.merge(shards)
    target = 1.02 * loss(kind().fit(X[:16_000], y[:16_000]), X[20_000:], y[20_000:])
    assert loss(merged, X[20_000:], y[20_000:]) < target
    merged.partial_fit(X[16_000:20_000], y[16_000:20_000])
    assert loss(merged, X[20_000:], y[20_000:]) < target
    assert merged.n_samples_seen_ == 20_000
    np.testing.assert_array_equal(shards[0].coef_, first)


def test_models_that_differ_are_refused():
    kind, X, y = problem(2, n=100)
    model = kind().fit(X, y)
    for other, cause in [
        (kind().fit(X, np.where(y == "a", "a", "z")), "classes"),
        (kind().fit(pd.DataFrame(X, columns=list("uvwxyz")), y), "columns"),
        (kind().fit(X[:, 1:], y), "number of features"),
        (kind("hinge").fit(X, y), "loss"),
        (vn.OnlineRegressor().fit(X, X[:, 0]), "task"),
    ]:
        with pytest.raises(ValueError, match=f"models 0 and 1 differ in their {cause}"):
            vn.merge([model, other])
    with pytest.raises(ValueError, match="no models"):
        vn.merge([])
    with pytest.raises(NotFittedError):
        vn.merge([model, kind()])


def by_year(empty):
    random = np.random.default_rng(0)
    x, year = random.normal(size=4_000), 2020.0 + np.arange(4_000) // 1_000
    X = scipy.sparse.hstack([np.c_[x, year], scipy.sparse.csr_array((4_000, empty))], format="csr")
    return X, x + 2 * (year - 2020) + 0.3 * random.normal(size=4_000)


def merged_quarters(model, X, y):
    return vn.merge(clone(model).fit(X[part], y[part]) for part in np.split(np.arange(len(y)), 4))


@pytest.mark.parametrize("empty", [0, 20_000])
@pytest.mark.parametrize("by_target", [False, True])
def test_least_squares_merges_exactly_whatever_the_shards_hold(empty, by_target):
    X, y = by_year(empty)
    order = np.argsort(y) if by_target else np.arange(len(y))
    merged = merged_quarters(vn.OnlineRegressor(), X[order], y[order])
    np.testing.assert_allclose(
        merged.predict(X), vn.OnlineRegressor().fit(X, y).predict(X), atol=0.01
    )


def test_shards_that_disagree_are_refused():
    X, y = by_year(0)
    X, order = X.toarray(), np.argsort(y)
    noisy = X[:, 0] + np.random.default_rng(1).normal(size=len(y))
    for model, rows, targets, cause in [
        (vn.OnlineRegressor(norm="diagonal"), X, y, "feature 1 has other values"),
        (vn.OnlineRegressor("absolute"), X[order, :1], y[order], "coefficients differ"),
        (
            vn.OnlineClassifier(),
            X,
            noisy > X[:, 1] - 2021,
            "different shares",
        ),
        (vn.OnlineClassifier(), X[:, :1], (noisy > 0) == (X[:, 1] % 2 == 0), "coefficients differ"),
    ]:
        with pytest.raises(ValueError, match=cause):
            merged_quarters(model, rows, targets)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(
    "options", [{}, {"method": "ridge"}, {"norm": "diagonal"}, {"weighted": 1}]
)
def test_dask_gives_the_loss_of_fit_on_sorted_partitions(classes, options):
    kind, X, y = problem(classes, n=9_000)
    if "weighted" in options:
        options = {"class_weight": "balanced"} if classes else {"loss": "huber"}
    order = np.argsort(y[:3_000], kind="stable")
    parts = (1, 499, 1_500, 1_000)
    rows, targets = da.from_array(X[order], (parts, 6)), da.from_array(y[order], (parts,))
    model = varinorm.dask.fit(kind(**options), rows, targets)
    expected = loss(kind(**options).fit(X[:3_000], y[:3_000]), X[3_000:], y[3_000:])
    assert loss(model, X[3_000:], y[3_000:]) == pytest.approx(expected, rel=2e-3)
    assert model.partial_fit(X[3_000:], y[3_000:]).n_samples_seen_ == 9_000


def test_dask_merges_the_papers_learner():
    kind, X, y = problem(2, n=6_000)
    model = varinorm.dask.fit(
        kind(method="betting"), da.from_array(X, (2_000, 6)), da.from_array(y, 2_000)
    )
    assert loss(model, X, y) < 1.1 * loss(kind(method="betting").fit(X, y), X, y)


def test_a_dask_frame_with_an_empty_partition_and_one_that_lacks_a_class():
    kind, X, y = problem(3, n=6_000)
    frame = pd.DataFrame(X, columns=list("uvwxyz")).assign(label=y)
    parts = [frame[:0], frame[frame.label == "c"][:3], frame[:3_000], frame[3_000:]]
    data = dd.from_map(lambda place: parts[place], range(4))
    model = varinorm.dask.fit(kind(), data[list("uvwxyz")], data.label)
    assert model.n_samples_seen_ == 6_003
    features = frame[model.feature_names_in_]
    assert loss(model, features, y) < 1.02 * loss(kind().fit(features, y), features, y)


def test_a_cluster_that_loses_a_worker_gives_the_same_model(tmp_path):
    kind, X, y = problem(2)
    marker = tmp_path / "a worker died"

    def dying_once(block, block_id=None):
        if block_id[0] == 5 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    rows, labels = da.from_array(X, (2_000, 3)), da.from_array(y, 2_000)
    undisturbed = varinorm.dask.fit(kind(), rows, labels)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        model = varinorm.dask.fit(kind(), rows.map_blocks(dying_once, meta=X[:0]), labels)
    assert marker.exists()
    assert model.n_samples_seen_ == len(y)
    np.testing.assert_allclose(model.coef_, undisturbed.coef_, rtol=1e-9)
    assert loss(model, X, y) < 1.02 * loss(kind().fit(X, y), X, y)


MOVES = {
    "shuffle": lambda data: data.shuffle("key"),
    "set_index": lambda data: data.set_index("key"),
    "merge": lambda data: data.merge(
        dd.from_pandas(pd.DataFrame({"key": range(500)}), 5), broadcast=False
    ),
    "none": lambda data: data,
}


@pytest.fixture(scope="module", params=["threads", "cluster"])
def scheduler(request):
    if request.param == "threads":
        yield
        return
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        yield


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("move", MOVES)
def test_dask_rows_stay_with_their_targets_and_weights(move, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(4_000, 3)), columns=list("uvw"))
    weights = random.integers(2, size=4_000)
    frame = frame.assign(y=weights * (frame.u - frame.w), weight=weights)
    frame["key"] = random.integers(500, size=4_000)
    dd.from_pandas(frame, npartitions=10).to_parquet(tmp_path / "rows")
    data = MOVES[move](dd.read_parquet(tmp_path / "rows"))
    model = varinorm.dask.fit(
        vn.OnlineRegressor(), data[list("uvw")], data.y, sample_weight=data.weight
    )
    assert model.n_samples_seen_ == weights.sum()
    np.testing.assert_allclose(model.coef_, [1, 0, -1], atol=1e-3)
