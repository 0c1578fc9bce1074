"""Models saved in format 1 open whole, and go on as they did when they were saved."""

import numpy as np
import pytest

import varinorm as vn
from saved_models import FOLDER, KINDS


@pytest.mark.parametrize("name", KINDS)
def test_a_kept_model_carries_on(name):
    model = vn.load(FOLDER / f"{name}.npz", **KINDS[name].handed_back)
    expected = np.loadtxt(FOLDER / f"{name}.txt")
    np.testing.assert_allclose(KINDS[name].carry_on(model), expected, rtol=1e-6, atol=1e-7)
