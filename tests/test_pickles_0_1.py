"""Pickles of release 0.1.0 open, and give what that release read from them."""

import json
import pickle

import numpy as np
import pytest

from saved_pickles import FOLDER, KINDS


def assert_reads_as_it_did(name, model):
    expected, read = json.loads((FOLDER / f"{name}.json").read_text()), KINDS[name][1](model)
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
