"""`dtype=np.float32` gives the double-precision model, or says that it cannot."""

import pickle
import warnings
from itertools import product

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import varinorm as vn
from streams import assert_close, ill_conditioned, noisy, ran, stepped, wild


def linear(rows, dim, seed=0):
    random = np.random.default_rng(seed)
    X = noisy(rows, dim, seed) * np.geomspace(1, 1e4, dim) + 3
    scores = (X - X.mean(0)) / X.std(0) @ random.normal(size=dim) / np.sqrt(dim)
    return X, scores + 0.3 * random.normal(size=rows)


@pytest.mark.parametrize("dim", [1, 7, 8, 9, 16, 17, 31, 65, 129, 170, 300, 777])
@pytest.mark.parametrize("play", [stepped, ran])
def test_the_learner_plays_the_same_points(dim, play):
    gradients = wild(400, dim) * np.geomspace(1, 1e4, dim)
    gradients[:100, 1::3] = 0
    single, double = vn.Learner(dim, dtype=np.float32), vn.Learner(dim)
    scales = np.geomspace(1, 1e4, dim)
    assert_close(play(single, gradients) * scales, play(double, gradients) * scales, 1e-3)
    assert single._export()["norm.matrix.single"] == 1
    assert single.regret_bound(double.point) == pytest.approx(
        double.regret_bound(double.point), rel=1e-3
    )


@pytest.mark.parametrize(
    "gradients",
    [
        wild(300, 20) * np.where(np.arange(300) == 150, 1e30, 1)[:, None],
        noisy(300, 20) * 1.4 ** np.arange(300)[:, None],
    ],
    ids=["one wild gradient", "growing"],
)
def test_the_learner_widens_beyond_the_range(gradients):
    single = vn.Learner(20, dtype=np.float32)
    assert_close(ran(single, gradients), ran(vn.Learner(20), gradients), 1e-3)
    assert pickle.loads(pickle.dumps(single))._export()["norm.matrix.single"] == 0


@pytest.mark.parametrize("dim", [3, 40, 200])
@pytest.mark.parametrize(
    "options", [{}, {"horizon": 5}, {"basis": "additive", "basis_size": 64}], ids=str
)
def test_the_estimators_lose_the_same(dim, options):
    X, y = linear(3000, dim)
    single, double = (vn.OnlineRegressor(dtype=t, **options) for t in (np.float32, np.float64))
    losses = [np.mean((model.progressive(X, y) - y) ** 2) for model in (single, double)]
    assert losses[0] == pytest.approx(losses[1], rel=0.005)
    assert_allclose(single.score_std(X[:50]), double.score_std(X[:50]), rtol=1e-3)
    assert single._model.core.precision == "single"


def test_classes_sparse_rows_fit_and_merges():
    X, y = linear(3000, 30)
    X = scipy.sparse.hstack([X, scipy.sparse.random_array((3000, 2000), density=0.002, rng=0)])
    X, classes = X.tocsr(), np.digitize(y, [-0.5, 0.5])
    chances = []
    for dtype in np.float32, np.float64:
        shards = [vn.OnlineClassifier(dtype=dtype).fit(X[i::3], classes[i::3]) for i in (0, 1)]
        chances.append(vn.merge(shards).partial_fit(X[2::3], classes[2::3]).predict_proba(X))
    assert np.abs(chances[0] - chances[1]).mean() < 0.005


def test_it_is_saved_in_half_the_bytes_and_goes_on_to_the_bit(tmp_path):
    X, y = linear(700, 600)
    sizes = {}
    for dtype in np.float32, np.float64:
        model = vn.OnlineRegressor(dtype=dtype, horizon=1).partial_fit(X[:650], y[:650])
        model.save(tmp_path / "model")
        sizes[dtype], twin = (tmp_path / "model").stat().st_size, vn.load(tmp_path / "model")
        assert twin.dtype is dtype
        assert_array_equal(twin.progressive(X[650:], y[650:]), model.progressive(X[650:], y[650:]))
    assert sizes[np.float32] < 0.65 * sizes[np.float64]


@pytest.mark.parametrize(
    ("gap", "first", "seed"),
    [
        *product([1e-2, 1e-3, 1e-4, 1e-5], ["fit"], [0]),
        *product([1e-2, 1e-3, 1e-4, 1e-5, 1e-6], ["partial_fit"], range(4)),
    ],
)
def test_a_signal_between_near_twins_is_learned_or_reported(gap, first, seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(20_000, 12)), random.normal(size=20_000)
    X[:, 1] = X[:, 0] + gap * y
    y += 0.1 * random.normal(size=len(y))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = getattr(vn.OnlineRegressor(dtype=np.float32), first)(X[:2000], y[:2000])
        errors = model.progressive(X[2000:], y[2000:]) - y[2000:]
    assert np.mean(errors[-5000:] ** 2) < 0.0115
    assert all("too nearly collinear" in str(warning.message) for warning in caught)


def test_a_hidden_signal_is_reported_on_the_same_row_after_loading():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(3000, 12)), random.normal(size=3000)
    X[:, 1] = X[:, 0] + 1e-5 * y
    model, twin = vn.OnlineRegressor(dtype=np.float32), vn.OnlineRegressor(dtype=np.float32)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for start in range(0, 3000, 20):
            model.partial_fit(X[start : start + 20], y[start : start + 20])
            twin.partial_fit(X[start : start + 20], y[start : start + 20])
            twin = pickle.loads(pickle.dumps(twin))
    assert ["has started again" in str(warning.message) for warning in caught] == [True, True]
    assert_array_equal(twin.coef_, model.coef_)


@pytest.mark.filterwarnings("error")
def test_drift_beside_exactly_collinear_columns_hides_no_signal():
    random, rows = np.random.default_rng(0), 100_000
    seasons = np.eye(5)[np.arange(rows) // 3000 % 5]
    X = np.c_[np.tile(noisy(rows, 4), 2), seasons, np.eye(3)[random.integers(3, size=rows)]]
    y = np.cumsum(random.normal(size=rows)) / 30 + X[:, 0] * np.sin(np.arange(rows) / 5000)
    assert vn.OnlineRegressor(dtype=np.float32).partial_fit(X, y)._model.core.precision == "single"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["ill-conditioned", "repeated columns", "no noise"])
def test_hard_rows_without_such_a_signal_cost_nothing(kind):
    X = (
        ill_conditioned(6000, 30, 1e14)
        if kind == "ill-conditioned"
        else np.tile(noisy(6000, 15), 2)
    )
    y = X[:, 0] / X[:, 0].std() + (kind != "no noise") * np.random.default_rng(1).normal(size=6000)
    single, double = (
        np.mean((vn.OnlineRegressor(dtype=t).progressive(X, y) - y) ** 2)
        for t in (np.float32, float)
    )
    assert single < 1.005 * double + 1e-4


@pytest.mark.long_streams
def test_ten_million_rows():
    X, y = linear(1_000_000, 12)
    models = [vn.OnlineRegressor(dtype=dtype) for dtype in (np.float32, np.float64)]
    for _ in range(10):
        single, double = (np.mean((model.progressive(X, y) - y) ** 2) for model in models)
    assert single == pytest.approx(double, rel=1e-4)
    assert_allclose(models[0].score_std(X[:50]), models[1].score_std(X[:50]), rtol=0.01)


def test_refusals():
    with pytest.raises(ValueError, match="float32 or float64, not float16"):
        vn.Learner(3, dtype=np.float16)
    for options in {"norm": "adagrad"}, {"sketch": 2}, {"domain": vn.Ball(1)}:
        with pytest.raises(ValueError, match="dtype=float32"):
            vn.Learner(3, dtype=np.float32, **options)
        with pytest.raises(ValueError, match="dtype=float32"):
            vn.OnlineRegressor(dtype=np.float32, **options).fit(*linear(30, 3))
