"""Several targets or quantiles in one model."""

import pickle

import dask.array
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import varinorm as vn
import varinorm.dask

LEVELS = [0.9, 0.1, 0.5]
FORMS = [{}, {"norm": "diagonal"}, {"sketch": 3}, {"horizon": 7}, {"basis": "additive"}]
FORMS += [{"basis": "nonlinear", "basis_size": 16}]


def targets(rows=4000, width=6):
    """Three, in very different units, and their means."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, width))
    means = X @ random.normal(size=(width, 3))
    units, origins = np.array([1, 1e6, 1e-4]), np.array([0, 3e7, 1])
    noise = random.normal(size=(rows, 3)) * [0.5, 0.1, 1]
    return X, (means + noise) * units + origins, means * units + origins


def errors(predictions, means):
    return np.mean((predictions - means) ** 2, axis=0) / means.var(0)


@pytest.mark.parametrize("options", [{}, {"method": "ridge"}, {"loss": "huber"}], ids=str)
@pytest.mark.parametrize("shape", [(500, 6), (30, 50)])
def test_fit_gives_each_target_its_own_optimum(options, shape):
    X, Y, _ = targets(*shape)
    model = vn.OnlineRegressor(**options).fit(X, Y)
    alone = [vn.OnlineRegressor(**options).fit(X, y) for y in Y.T]
    assert_allclose(model.coef_, [one.coef_ for one in alone], rtol=1e-6)
    assert_allclose(model.intercept_, [one.intercept_ for one in alone], rtol=1e-6)


@pytest.mark.parametrize(
    "options", [*FORMS, {"method": "ridge"}, {"method": "betting"}, {"loss": "absolute"}], ids=str
)
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_several_targets_stream_and_are_saved(options, first):
    X, Y, means = targets()
    model = getattr(vn.OnlineRegressor(**options), first)(X[:2000], Y[:2000])
    twin = pickle.loads(pickle.dumps(model))
    predictions = model.progressive(X[2000:], Y[2000:])
    assert errors(predictions, means[2000:]).max() < 0.02
    assert_array_equal(twin.progressive(X[2000:], Y[2000:]), predictions)


def test_several_targets_merge_and_take_sparse_rows_and_dask():
    X, Y, means = targets()
    rows = scipy.sparse.csr_array(X)
    for method in "mixture", "ridge":
        shards = [
            vn.OnlineRegressor(method=method).partial_fit(rows[i::2], Y[i::2]) for i in (0, 1)
        ]
        assert errors(vn.merge(shards).predict(rows), means).max() < 1e-3
    spread = varinorm.dask.fit(
        vn.OnlineRegressor(), *(dask.array.from_array(a, 900) for a in (X, Y))
    )
    assert errors(spread.predict(X), means).max() < 1e-3


def test_several_counts():
    X, _, _ = targets()
    means = np.exp(X[:, :2] / 2) * [1, 500]
    Y = np.random.default_rng(0).poisson(means)
    for call in "fit", "partial_fit":
        assert (
            errors(getattr(vn.OnlineRegressor("poisson"), call)(X, Y).predict(X), means).max()
            < 0.02
        )


@pytest.mark.parametrize("options", [*FORMS, {"domain": vn.Box(-9, 9)}], ids=str)
@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_quantiles_cover_and_never_cross(options, call, tmp_path):
    X, Y, means = targets(12_000)
    model = getattr(vn.OnlineRegressor("quantile", quantile=LEVELS, **options), call)(X, Y[:, 0])
    model.save(tmp_path / "model")
    predictions = vn.load(tmp_path / "model").predict(X)
    assert_allclose(norm.cdf(predictions, means[:, :1], 0.5).mean(0), LEVELS, atol=0.02)
    assert (np.diff(model.predict(100 * X)[:, np.argsort(LEVELS)]) >= 0).all()
    assert 0.6 < model.score(X, Y[:, 0]) < 1


def test_shapes_and_refusals():
    X, Y, _ = targets(50)
    assert vn.OnlineRegressor("quantile", quantile=[0.3]).fit(X, Y[:, 0]).predict(X).shape == (
        50,
        1,
    )
    model = vn.OnlineRegressor().partial_fit(X, Y)
    with pytest.raises(ValueError, match="y has 2 columns, but the model has 3"):
        model.partial_fit(X, Y[:, :2])
    for options, y, cause in [
        ({"quantile": LEVELS}, Y[:, 0], "need loss='quantile'"),
        ({"loss": "quantile", "quantile": LEVELS}, Y, "single target"),
        ({"loss": "quantile", "quantile": [0.5, 1]}, Y[:, 0], "between 0 and 1"),
        ({"loss": "quantile", "quantile": []}, Y[:, 0], "one quantile"),
        ({"domain": vn.Ball(1)}, Y, "single target"),
    ]:
        with pytest.raises(ValueError, match=cause):
            vn.OnlineRegressor(**options).fit(X, y)
