"""Poisson, Gamma and Tweedie losses."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import TweedieRegressor

import varinorm as vn
import varinorm.river

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}
each_loss = pytest.mark.parametrize("loss", POWERS)


def amounts(loss, rows=6000, level=1.0, seed=0):
    """Raw columns, the means, and targets."""
    random = np.random.default_rng(seed)
    Z = random.normal(size=(rows, 4))
    means = level * np.exp(Z @ [0.6, -0.4, 0.2, 0])
    y = random.gamma(3, means / 3) if loss == "gamma" else random.poisson(means).astype(float)
    return Z * [1, 1e3, 1e-3, 5] + [0, 2e4, 0, 2011], means, y


def error(predictions, means):
    return np.abs(np.log(predictions / means)).mean()


@each_loss
def test_fit_finds_the_optimum_with_exposures(loss):
    X, _, y = amounts(loss)
    Z, exposures = (X - X.mean(0)) / X.std(0), np.linspace(0.1, 2, len(y))
    peer = TweedieRegressor(power=POWERS[loss], alpha=0, solver="newton-cholesky", tol=1e-10)
    model = vn.OnlineRegressor(loss).fit(X, y, exposures)
    assert error(model.predict(X), peer.fit(Z, y, exposures).predict(Z)) < 0.01
    assert exposures @ model.predict(X) == pytest.approx(exposures @ y, rel=0.011)
    assert_allclose(np.log(model.predict(X)), X @ model.coef_ + model.intercept_, atol=1e-9)


@each_loss
@pytest.mark.parametrize(
    "options",
    [{}, {"norm": "diagonal"}, {"sketch": 3}, {"horizon": 5}, {"basis": "additive"}],
    ids=str,
)
@pytest.mark.parametrize("level", [1, 1e5])
def test_one_pass_finds_the_means(loss, options, level):
    X, means, y = amounts(loss, level=level)
    model = vn.OnlineRegressor(loss, **options)
    assert error(model.progressive(X, y)[3000:], means[3000:]) < 0.1
    assert error(pickle.loads(pickle.dumps(model)).predict(X), means) < 0.08


@pytest.mark.parametrize("options", [{"method": "betting"}, {"domain": vn.Box(-1e3, 1e3)}], ids=str)
def test_the_other_forms_take_a_log_link(options):
    X, means, y = amounts("poisson", level=5)
    assert (
        error(vn.OnlineRegressor("poisson", **options).partial_fit(X, y).predict(X), means) < 0.15
    )


@pytest.mark.parametrize("seed", range(8))
def test_rare_events_cause_no_wild_start(seed):
    X, _, y = amounts("poisson", 30_000, level=0.03, seed=seed)
    model = vn.OnlineRegressor("poisson")
    assert model.progressive(X, y).max() < 1e3
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.05)


@pytest.mark.parametrize("loss", ["gamma", "tweedie"])
@pytest.mark.parametrize("unit", [1e-20, 1e20])
@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_the_unit_of_the_target_does_not_matter(loss, unit, call):
    X, _, y = amounts("gamma", 500)
    plain, scaled = (getattr(vn.OnlineRegressor(loss), call)(X, y * u) for u in (1, unit))
    assert_allclose(scaled.predict(X) / unit, plain.predict(X), rtol=1e-6)


@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_nothing_overflows(call):
    X, means, y = amounts("poisson")
    X[1000, 0], y[2000] = 1e5, 1e200
    model = getattr(vn.OnlineRegressor("poisson"), call)(X, y)
    assert error(model.predict(X[3000:]), means[3000:]) < 0.1
    assert np.isfinite(model.predict(1e30 * X)).all()
    assert getattr(vn.OnlineRegressor("poisson"), call)(X, 0 * y).predict(X[:99]).max() < 0.01


def test_a_nonlinear_basis_and_no_intercept():
    X, _, _ = amounts("poisson")
    means = np.exp(1 + np.sin(2 * X[:, 0]))
    y = np.random.default_rng(1).poisson(means)
    assert error(vn.OnlineRegressor("poisson", basis="nonlinear").fit(X, y).predict(X), means) < 0.1
    y = np.random.default_rng(1).poisson(np.exp(X[:, 0]))
    for call in "fit", "partial_fit":
        model = getattr(vn.OnlineRegressor("poisson", fit_intercept=False), call)(X[:, :1], y)
        assert (model.coef_[0], model.intercept_) == (pytest.approx(1, abs=0.03), 0)


def test_shards_merge():
    X, means, y = amounts("poisson", level=20)
    shards = [vn.OnlineRegressor("poisson").partial_fit(X[i::3], y[i::3]) for i in range(3)]
    assert error(vn.merge(shards).predict(X), means) < 0.02


def test_river_predicts_means_and_intervals():
    X, means, y = amounts("poisson", 2000, level=20)
    model = varinorm.river.OnlineRegressor("poisson", intervals=True)
    for row, target in zip(X, y, strict=True):
        model.learn_one(dict(enumerate(row)), target)
    lower, upper = model.predict_interval_one(x := dict(enumerate(X[0])))
    assert 0 <= lower < model.predict_one(x) < upper
    assert model.predict_one(x) == pytest.approx(means[0], rel=0.1)


@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_impossible_targets_are_refused(call):
    for options, y, cause in [
        ({"loss": "poisson"}, [1, -1], "-1 at row 1.*negative"),
        ({"loss": "gamma"}, [1, 0], "0 at row 1.*positive"),
        ({"loss": "tweedie", "power": 0.5}, [1, 2], "power must be from 1 to 2"),
        ({"loss": "poisson", "method": "ridge"}, [1, 2], "least squares"),
    ]:
        with pytest.raises(ValueError, match=cause):
            getattr(vn.OnlineRegressor(**options), call)([[0.0], [1.0]], y)
