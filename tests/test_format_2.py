"""Files and pickles of format 2 open whole, and go on as they did."""

import pickle

import numpy as np
import pytest

import varinorm as vn
from saved_format_2 import FILES, FOLDER, PICKLES
from test_pickles_0_1 import assert_same_reading


@pytest.mark.parametrize("name", FILES)
def test_a_kept_file_carries_on_and_after_saving_again(name, tmp_path):
    kind, expected = FILES[name], np.loadtxt(FOLDER / f"{name}.txt")
    vn.load(FOLDER / f"{name}.npz", **kind.handed_back).save(tmp_path / "again")
    # Single precision, which a basis uses too, rounds differently at each vector level.
    tolerance = 1e-3 if any(word in name for word in ("float32", "additive", "nonlinear")) else 1e-6
    for path in (FOLDER / f"{name}.npz", tmp_path / "again"):
        numbers = kind.carry_on(vn.load(path, **kind.handed_back))
        np.testing.assert_allclose(numbers, expected, rtol=tolerance, atol=tolerance / 10)


@pytest.mark.parametrize("name", PICKLES)
def test_a_kept_pickle_opens(name):
    model = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    assert_same_reading(PICKLES[name][1](model), FOLDER / f"{name}.json")
