import numpy as np
import pytest
from river import checks

import varinorm as vn
from varinorm import river


@pytest.mark.parametrize("model", [river.OnlineRegressor(), river.OnlineClassifier()], ids=str)
def test_rivers_own_checks(model):
    checks.check_estimator(model)


def test_it_learns_as_the_estimator_does():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 3))
    y = X @ [1, -2, 3] + random.normal(size=500)
    model, predictions = river.OnlineRegressor(), []
    for row, target in zip(X, y, strict=True):
        x = dict(zip("abc", row, strict=True))
        predictions.append(model.predict_one(x))
        model.learn_one(x, target)
    np.testing.assert_allclose(predictions, vn.OnlineRegressor().progressive(X, y), atol=1e-7)


def test_features_and_classes_may_come_late():
    random = np.random.default_rng(0)
    model, right = river.OnlineClassifier(), []
    assert model.predict_one({"a": 1}) is None
    for t in range(3_000):
        label = "zyx"[random.integers(2 if t < 1_000 else 3)]
        x = {"noise": random.normal(), f"sign of {label}": 1}
        right.append(model.predict_one(x) == label)
        model.learn_one(x, label)
    assert np.mean(right[1_200:]) > 0.98
    assert sum(model.predict_proba_one({"unheard of": 1}).values()) == pytest.approx(1)


def test_a_vocabulary_may_grow_without_end():
    model = river.OnlineClassifier(norm="diagonal")
    for t in range(3_000):
        model.learn_one({f"word {t}": 1, "sign": t % 2}, t % 2)
    assert [model.predict_one({"sign": sign, "word 7": 1}) for sign in (0, 1)] == [0, 1]


@pytest.mark.parametrize("x", [{"a": float("-inf")}, {"new": float("inf")}, {"a": [1]}])
def test_a_bad_value_is_named_and_teaches_nothing(x):
    model = river.OnlineClassifier()
    model.learn_one({"a": 1}, "p")
    model.learn_one({"a": 2}, "q")
    before = model.predict_proba_one({"a": 3})
    for label in ("p", "a new label"):
        with pytest.raises(ValueError, match=repr(next(iter(x)))):
            model.learn_one(x, label)
    assert model.predict_proba_one({"a": 3}) == before


def test_a_clone_with_attributes_takes_new_classes():
    model = river.OnlineClassifier()
    model.learn_one({"x": 0}, "a")
    clone = model.clone(include_attributes=True)
    for x in [0, 1, 2] * 60:
        clone.learn_one({f"x is {x}": 1}, "abc"[x])
    assert [clone.predict_one({f"x is {x}": 1}) for x in range(3)] == ["a", "b", "c"]
    assert model.predict_proba_one({}) == {"a": 1}


def test_its_memory_includes_the_matrix():
    model = river.OnlineRegressor()
    for value in range(3):
        model.learn_one(dict.fromkeys(range(600), value), 1.0)
    assert model._raw_memory_usage > 8 * 600**2 / 2


@pytest.mark.parametrize("options", [{"horizon": None}, {"horizon": 4, "class_weight": "balanced"}])
def test_horizon_class_weight_and_outliers_are_the_estimators(options):
    X = np.random.default_rng(0).normal(size=(400, 3))
    y = X.sum(axis=1) > 1
    X[200, 1] = 1e20
    model, expected = river.OnlineClassifier(**options), vn.OnlineClassifier(**options)
    for row, label in zip(X, y.tolist(), strict=True):
        model.learn_one(dict(enumerate(row)), label)
    chance = expected.partial_fit(X, y).predict_proba(X[:1])[0, 1]
    assert model.predict_proba_one(dict(enumerate(X[0])))[True] == pytest.approx(chance)
    assert model.n_samples_skipped_ == 1
