"""Pickles of release 0.1.0 open, and give what that release read from them."""

import json
import pickle
import re

import numpy as np
import pytest

from saved_pickles import ESTIMATORS, FOLDER, KINDS, estimator


def assert_reads_as_it_did(name, model):
    assert_same_reading(KINDS[name][1](model), FOLDER / f"{name}.json")


def assert_same_reading(read, path):
    expected = json.loads(path.read_text())
    for key in expected.keys() & {"scores", "coef", "intercept"}:
        np.testing.assert_allclose(read.pop(key), expected.pop(key), rtol=1e-8, atol=1e-9)
    assert read == expected


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", KINDS)
def test_a_kept_pickle_opens(name):
    assert_reads_as_it_did(name, unpickled(name))


@pytest.mark.parametrize("name", KINDS)
def test_it_can_be_pickled_again(name):
    assert_reads_as_it_did(name, pickle.loads(pickle.dumps(unpickled(name))))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_goes_on_as_well_as_a_new_one(name):
    X, y, rows, options = ESTIMATORS[name]
    scores = []
    for model in (unpickled(name), estimator(X, y, rows, {**options, "horizon": 1})):
        for _ in range(3):
            model.partial_fit(X, y)
        scores.append(model.score(X, y))
    assert scores[0] > scores[1] - 0.03


def test_a_pickle_names_only_the_estimator_and_one_function():
    names = re.findall(rb"varinorm\.[a-z_.]+", pickle.dumps(unpickled("regressor-rare-box")))
    assert set(names) == {
        b"varinorm.estimators.regressor",
        b"varinorm.domains",
        b"varinorm.storage.pickles",
    }
