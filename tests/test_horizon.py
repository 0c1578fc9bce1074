"""Predictions for rows that lie some way ahead of the last label."""

import copy
import pickle

import numpy as np
import pytest
from scipy.signal import lfilter

import reference_model
import varinorm as vn
from model_streams import progressive, stream

FORMS = {
    "dense": {},
    "sketch": {"sketch": 2},
    "diagonal": {"norm": "diagonal"},
    "betting": {"method": "betting"},
    "box": {"domain": vn.Box(-0.2, 1), "loss": "huber"},
}
each_form = pytest.mark.parametrize("options", FORMS.values(), ids=FORMS)


def drifting(rows, width=4):
    X, y = stream(rows, width, noise=0.2)
    return X, y + lfilter([0.1], [1, -0.99], np.random.default_rng(1).normal(size=rows))


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("horizon", [2, 6, 40])
def test_the_core_is_the_reference(classes, horizon):
    X, y = drifting(600)
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) * 1.0 if classes else y
    expected = reference_model.progressive_scores(X, y, classes, np.ones(600), horizon)
    scores = progressive(X, y, classes, horizon=horizon)
    np.testing.assert_allclose(scores[26 + horizon :], expected, atol=1e-7)


@each_form
@pytest.mark.parametrize("horizon", [1, 2, 9])
def test_progressive_is_predict_from_that_many_rows_before(options, horizon):
    X, y = drifting(150)
    predictions = vn.OnlineRegressor(horizon=horizon, **options).progressive(X, y)
    model = vn.OnlineRegressor(horizon=horizon, **options)
    for t in range(150 - horizon):
        expected = model.partial_fit(X[t : t + 1], y[t : t + 1]).predict(X[[t + horizon]])
        assert predictions[t + horizon] == pytest.approx(expected[0], abs=1e-6)


@each_form
@pytest.mark.parametrize("horizon", [None, 30])
@pytest.mark.parametrize("cut", [3, 31, 437])
def test_a_copy_goes_on_bit_for_bit_as_one_call_would(options, horizon, cut, tmp_path):
    X, y = drifting(800)
    whole, model = (vn.OnlineRegressor(horizon=horizon, **options) for _ in range(2))
    model.partial_fit(X[:cut], y[:cut]).save(tmp_path / "model")
    copies = [vn.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]
    expected = model.progressive(X[cut:], y[cut:])
    np.testing.assert_allclose(expected, whole.progressive(X, y)[cut:], atol=1e-6)
    np.testing.assert_allclose(model.coef_, whole.coef_, atol=1e-6)
    for other in copies:
        np.testing.assert_array_equal(other.progressive(X[cut:], y[cut:]), expected)
        np.testing.assert_array_equal(other.coef_, model.coef_)


@each_form
def test_without_a_horizon_progressive_predicts_the_next_row(options):
    X, y = drifting(500)
    expected = vn.OnlineRegressor(horizon=1, **options).progressive(X, y)
    np.testing.assert_allclose(vn.OnlineRegressor(**options).progressive(X, y), expected, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"norm": "diagonal"}])
def test_each_horizon_suits_its_own_distance(options):
    X, y = drifting(20_000)

    def error(horizon, distance):
        model, errors = vn.OnlineRegressor(horizon=horizon, **options), []
        for t in range(0, 19_500, 10):
            model.partial_fit(X[t : t + 10], y[t : t + 10])
            errors.append(model.predict(X[[t + 9 + distance]])[0] - y[t + 9 + distance])
        return np.mean(np.square(errors[200:]))

    assert error(10, 10) < 0.7 * error(None, 10)
    assert error(None, 400) < 0.7 * error(1, 400)


def test_a_model_grows_and_merges_under_a_horizon():
    X, y = stream(3000, 4, 3, noise=0.1)
    model = vn.OnlineClassifier(horizon=7).partial_fit(X[y < 2][:200], y[y < 2][:200])
    assert (model.progressive(X, y).argmax(axis=1) == y)[1000:].mean() > 0.85
    merged = vn.merge([model, copy.deepcopy(model)])
    assert (merged.progressive(X, y).argmax(axis=1) == y).mean() > 0.85


@pytest.mark.parametrize("horizon", [0, -1, 1.5, "1", 10**30])
def test_a_bad_horizon_is_named(horizon):
    with pytest.raises(ValueError, match="horizon must be"):
        vn.OnlineRegressor(horizon=horizon).fit(*stream(5, 2))
