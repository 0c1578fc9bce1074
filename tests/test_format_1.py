"""Models saved in format 1 open whole, and go on learning as well as they did."""

import numpy as np
import pytest

import varinorm as vn
from model_streams import losses
from saved_models import FOLDER, KINDS, ROWS, TARGETS, WORDS
from saved_pickles import FROM_FILES
from test_pickles_0_1 import assert_reads_as_it_did
from varinorm.storage import format_1

ESTIMATORS = [name for name in KINDS if name.startswith(("regressor", "classifier"))]


def opened(name):
    return vn.load(FOLDER / f"{name}.npz", **KINDS[name].handed_back)


@pytest.mark.parametrize("name", [name for name in KINDS if name not in ESTIMATORS])
def test_a_kept_model_carries_on(name):
    expected = np.loadtxt(FOLDER / f"{name}.txt")
    np.testing.assert_allclose(KINDS[name].carry_on(opened(name)), expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", [*ESTIMATORS, *FROM_FILES])
def test_a_kept_estimator_reads_as_it_did_and_after_saving_again(name, tmp_path):
    opened(name).save(tmp_path / "again")
    for model in (opened(name), vn.load(tmp_path / "again")):
        assert model.horizon == 1
        assert_reads_as_it_did(name if name.startswith("from") else f"file-{name}", model)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_kept_estimator_goes_on_learning_as_well(name):
    def loss(numbers):
        outputs = len(numbers) // 5
        scores = ROWS @ numbers[:-outputs].reshape(outputs, 4).T + numbers[-outputs:]
        if name == "classifier-words":
            return losses(scores, np.unique(WORDS, return_inverse=True)[1], 3).mean()
        if name == "regressor-quantile":
            return np.maximum(0.8 * (TARGETS - scores[:, 0]), 0.2 * (scores[:, 0] - TARGETS)).mean()
        return (
            losses(scores, TARGETS > 0, 2) if "class" in name else losses(scores, TARGETS)
        ).mean()

    assert loss(KINDS[name].carry_on(opened(name))) < 1.05 * loss(
        np.loadtxt(FOLDER / f"{name}.txt")
    )


def test_the_fields_of_a_users_norm_are_left_alone():
    fields = {"offset_sum": np.ones((1, 2)), "norm.matrix.offset_sum": np.ones((1, 3))}
    migrated = format_1.migrate_learners(fields)
    assert [name for name in migrated if "matrix" in name] == ["norm.matrix.offset_sum"]
    assert "offset_sum" not in migrated
