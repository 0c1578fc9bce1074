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


@pytest.mark.parametrize(
    "x", [{"a": float("nan")}, {"new": float("inf")}, {"a": "text"}, {"new": None}]
)
def test_a_bad_value_is_named_and_teaches_nothing(x):
    model = river.OnlineClassifier()
    model.learn_one({"a": 1}, "p")
    model.learn_one({"a": 2}, "q")
    before = model.predict_proba_one({"a": 3})
    for label in ("p", "a new label"):
        with pytest.raises(ValueError, match=repr(next(iter(x)))):
            model.learn_one(x, label)
    assert model.predict_proba_one({"a": 3}) == before
