"""Sample weights, class weights, and classes that come late."""

import copy

import numpy as np
import pytest
from sklearn.utils.class_weight import compute_sample_weight

import varinorm as vn
from model_streams import stream

SPREADS = {
    "kernel": lambda x: np.exp(-8 * x**2),
    "lognormal": lambda x: np.exp(3 * np.random.default_rng(1).normal(size=len(x))),
    "growing": lambda x: np.geomspace(1e-100, 1e100, len(x)),
}


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
@pytest.mark.parametrize("options", [{}, {"sketch": 2}, {"norm": "diagonal"}])
def test_weights_of_any_spread_give_weighted_least_squares(spread, learn, options):
    random = np.random.default_rng(0)
    x = random.uniform(-9, 9, 20_000)
    y, weights = x + np.sin(x) / 4 + 0.05 * random.normal(size=20_000), SPREADS[spread](x)
    model = getattr(vn.OnlineRegressor(**options), learn)(x[:, None], y, weights)
    best = np.polyval(np.polyfit(x, y, 1, w=np.sqrt(weights / weights.max())), x)
    own, least = (
        np.average((p - y) ** 2, weights=weights) for p in (model.predict(x[:, None]), best)
    )
    assert own < (1.25 if options else 1.1) * least


@pytest.mark.parametrize("weight", [1e5, 1e30])
@pytest.mark.parametrize("options", [{}, {"sketch": 2}, {"norm": "diagonal"}])
def test_one_huge_weight_does_not_stop_the_learning(weight, options):
    X, y = stream(8000, 4, 2)
    weights = np.where(np.arange(8000) == 100, weight, 1)
    models = [vn.OnlineClassifier(**options).partial_fit(X, y, None, w) for w in (weights, None)]
    assert models[0].score(X, y) > models[1].score(X, y) - 0.02


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_weights_are_relative(unit):
    X, y = stream(500, 3, 2)
    weights = np.exp(2 * np.random.default_rng(0).normal(size=500))
    models = [vn.OnlineClassifier().fit(X, y, weights * factor) for factor in (1, unit)]
    np.testing.assert_allclose(models[0].coef_, models[1].coef_, atol=1e-9)


@pytest.mark.parametrize("rule", [{"b": 3, "c": 0.5}, "balanced"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shuffle", [True, False])
def test_class_weights_are_scikit_learns(rule, weighted, shuffle, tmp_path):
    X, y = stream(900, 3, 3)
    y = np.array(list("abc"))[y.astype(int)]
    weights = np.random.default_rng(0).uniform(1, 2, 900) if weighted else np.ones(900)
    factors = compute_sample_weight(rule, y)
    if rule == "balanced":
        factors = 1 / np.array([weights[y == label].sum() for label in y])
    model = vn.OnlineClassifier(class_weight=rule, shuffle=shuffle).fit(
        X, y, weights if weighted else None
    )
    expected = vn.OnlineClassifier(shuffle=shuffle).fit(X, y, factors * weights)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-9)
    model.save(tmp_path / "model")
    loaded = vn.load(tmp_path / "model")
    assert loaded.class_weight == rule
    np.testing.assert_array_equal(loaded.partial_fit(X, y).coef_, model.partial_fit(X, y).coef_)


def test_a_stream_is_balanced_by_the_rows_so_far():
    random = np.random.default_rng(0)
    y = random.random(20_000) < 0.02
    X = random.normal(size=(20_000, 2)) + y[:, None]
    whole, chunked = (vn.OnlineClassifier(class_weight="balanced") for _ in range(2))
    whole.partial_fit(X, y)
    for t in range(0, 20_000, 7):
        chunked.partial_fit(X[t : t + 7], y[t : t + 7], [False, True])
    np.testing.assert_allclose(chunked.coef_, whole.coef_, atol=1e-7)
    assert whole.predict_proba([[0.5, 0.5]])[0, 1] == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ("auto", "must be a dict"),
        ({0: -1}, "0 or more"),
        ({0: np.nan}, "0 or more"),
        ({"0": 2}, "'0'"),
    ],
)
def test_bad_class_weights_are_named(rule, text):
    with pytest.raises(ValueError, match=f"class_weight.*{text}"):
        vn.OnlineClassifier(class_weight=rule).fit(*stream(50, 2, 2))


def test_a_class_of_weight_zero_stays_a_class():
    X, y = stream(900, 3, 3, noise=0.05)
    expected = vn.OnlineClassifier().partial_fit(X[y > 0], y[y > 0], [0, 1, 2])
    for model in (
        vn.OnlineClassifier().partial_fit(X, y, sample_weight=y > 0),
        vn.OnlineClassifier(class_weight={0: 0}).partial_fit(X, y),
    ):
        assert model.classes_.tolist() == [0, 1, 2]
        np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-9)
    assert 0 not in model.predict(X)


@pytest.mark.parametrize("names", [[7, 3, 5, 1], ["b", "a", "longer", "c"], [1, 2, 2.0**70, "x"]])
def test_a_new_label_adds_a_class(names, tmp_path):
    X, y = stream(4000, 5, 4, noise=0.05)
    early = np.flatnonzero(y < 2)[:300]
    labels = np.array(names, object if "x" in names else None)[y.astype(int)]
    vn.OnlineClassifier().fit(X[early], labels[early].tolist()).save(tmp_path / "model")
    model = vn.load(tmp_path / "model")
    before = copy.deepcopy(model)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X * np.nan, labels)
    np.testing.assert_array_equal(model.predict_proba(X), before.predict_proba(X))
    model.partial_fit(X, labels)
    assert set(model.classes_) == set(names)
    assert np.mean(model.predict(X) == labels) > 0.9


def test_continuous_targets_do_not_become_classes_later():
    X, y = stream(100, 3)
    with pytest.raises(ValueError, match="continuous"):
        vn.OnlineClassifier().fit(X, y > 10).partial_fit(X, y)
