"""Bad input is refused whole, and awkward input is learned properly."""

import pickle

import numpy as np
import pytest
import scipy.sparse

import varinorm as vn
from streams import NORMS, assert_close, noisy, ran, wild

ALL_NORMS = [*NORMS, "combined"]


@pytest.mark.parametrize("norm", ALL_NORMS)
@pytest.mark.parametrize("container", [np.asarray, np.float32, scipy.sparse.csr_array])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_entry_is_named_and_nothing_is_learned(norm, container, value, word):
    learner, gradients = vn.Learner(4, norm), noisy(300, 4)
    learner.run(gradients[:20])
    before = pickle.dumps(learner)
    gradients[298, 2] = value
    with pytest.raises(ValueError, match=f"{word} at row 298, column 2"):
        learner.run(container(gradients))
    with pytest.raises(ValueError, match="column 2"):
        learner.step(gradients[298])
    assert pickle.dumps(learner) == before


@pytest.mark.parametrize(
    ("method", "argument", "cause"),
    [
        ("step", np.ones(4), "4 columns, but the dimension is 3"),
        ("step", np.ones((3, 3)), r"1-D, got shape \(3, 3\)"),
        ("step", 1.0, "1-D"),
        ("step", None, "1-D"),
        ("step", "abc", "real numbers"),
        ("step", np.ones(3) * 1j, "real numbers"),
        ("step", np.ma.masked_equal([1, 2, 3], 2), "column 1"),
        ("step", scipy.sparse.eye_array(3), "one row"),
        ("step", np.full(3, 1.7e308), "too long"),
        ("run", np.ones(3), "2-D"),
        ("run", [[1, 2, 3], [1, 2]], "rectangular"),
        ("regret", np.ones(2), "2 entries"),
        ("regret_bound", [0, np.nan, 0], "entry 1"),
    ],
)
def test_wrong_arguments(method, argument, cause):
    learner = vn.Learner(3)
    with pytest.raises(ValueError, match=cause):
        getattr(learner, method)(argument)
    assert learner.rounds == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dim": 0}, "dim must be at least 1"),
        ({"norm": "ful"}, "norm must be 'full'"),
        ({"bettor": "kt"}, "bettor must be"),
        ({"reduction": "loose"}, "reduction must be"),
        ({"lipschitz": 0}, "lipschitz must be positive"),
        ({"wealth": np.nan}, "wealth must be positive"),
        ({"start": []}, "start has 0 entries"),
        ({"sketch": 0}, "sketch must be at least 1"),
        ({"sketch": 2, "norm": "diagonal"}, "sketch= needs"),
    ],
)
def test_wrong_options(options, cause):
    with pytest.raises(ValueError, match=cause):
        vn.Learner(**{"dim": 3, **options})


def test_wrong_points_array():
    learner, gradients = vn.Learner(3), noisy(5, 3)
    for points in (np.empty((4, 3)), np.empty((5, 3), np.float32), np.empty((3, 5)).T, gradients):
        with pytest.raises(ValueError, match="points must"):
            learner.run(gradients, points=points)
    assert learner.rounds == 0


def test_lipschitz_refuses_a_longer_gradient_but_not_rounding():
    learner, gradients = vn.Learner(50, "euclidean", lipschitz=1), noisy(500, 50)
    gradients /= np.linalg.norm(gradients, axis=1, keepdims=True)
    learner.run(gradients)
    gradients[7] *= 1.001
    with pytest.raises(ValueError, match=r"row 7 has length 1\.001, above lipschitz=1"):
        learner.run(gradients)
    assert (learner.rounds, learner.state.clipped) == (500, 0)


@pytest.mark.parametrize("norm", ["full", "adagrad", "combined"])
def test_a_dimension_beyond_memory_is_refused(norm):
    with pytest.raises(MemoryError, match=r"dimension 3000000 needs [\d.]+ GB.*sketch="):
        vn.Learner(3_000_000, norm)


def untidy_csr(dense):
    """Each entry split in two, in shuffled order, with 64-bit indices."""
    count, width = dense.shape
    columns = np.random.default_rng(0).permuted(np.tile(np.arange(width), (count, 2)), axis=1)
    values = np.take_along_axis(dense, columns, axis=1) / 2
    rows = scipy.sparse.csr_array(
        (values.ravel(), columns.ravel(), 2 * width * np.arange(count + 1))
    )
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    return rows


def unaligned(dense):
    return np.frombuffer(b"\0" + dense.tobytes(), offset=1).reshape(dense.shape)


@pytest.mark.parametrize("norm", ["diagonal", "full", "adagrad"])
@pytest.mark.parametrize(
    "container",
    [
        np.asfortranarray,
        np.float32,
        np.int64,
        np.bool_,
        np.ndarray.tolist,
        unaligned,
        untidy_csr,
        scipy.sparse.coo_matrix,
        lambda dense: dense.astype(">f8"),
        lambda dense: np.repeat(dense[::-1, ::-1], 2, axis=1)[::-1, ::-2],
        lambda dense: np.broadcast_to(np.asfortranarray(dense, np.float32), dense.shape),
    ],
)
def test_any_container_is_as_the_dense_input(norm, container):
    dense = np.float64(np.random.default_rng(0).random((90, 11)) < 0.4)
    assert_close(vn.Learner(11, norm).run(container(dense)), vn.Learner(11, norm).run(dense), 1e-10)


def test_no_rows():
    learner = vn.Learner(3)
    assert learner.run(np.empty((0, 3))).shape == (0,)
    assert learner.regret(np.ones(3)) == learner.regret_bound(np.ones(3)) == 0


@pytest.mark.parametrize("norm", ALL_NORMS)
@pytest.mark.parametrize("factor", [2.0**500, 2.0**-500, 1e-7])
def test_the_scale_of_the_gradients_changes_no_point(norm, factor):
    gradients = wild(300, 7)
    points = ran(vn.Learner(7, norm), gradients)
    assert_close(ran(vn.Learner(7, norm), gradients * factor), points, 1e-10)


@pytest.mark.parametrize("norm", ALL_NORMS)
def test_zero_gradients_cause_no_drift(norm):
    gradients, zeros = noisy(100, 6), np.zeros((10_000, 6))
    plain, padded = vn.Learner(6, norm), vn.Learner(6, norm)
    plain.run(gradients)
    padded.run(np.vstack([zeros, gradients[:50], zeros, gradients[50:], zeros]))
    assert_close(padded.point, plain.point, 1e-8)


@pytest.mark.parametrize("norm", ALL_NORMS)
@pytest.mark.parametrize("size", [1e20, 1e200])
@pytest.mark.parametrize("when", [0, 4, 500])
def test_one_wild_gradient_costs_little(norm, size, when):
    random = np.random.default_rng(0)
    rows = random.normal(size=(4000, 8))
    targets = rows @ random.normal(size=8) + random.normal(size=4000)

    def late_loss(size):
        learner, losses = vn.Learner(8, norm), []
        for t, (row, target) in enumerate(zip(rows, targets, strict=True)):
            residual = learner.point @ row - target
            losses.append(abs(residual))
            learner.step(np.sign(residual) * row * (size if t == when else 1))
        return np.mean(losses[2000:])

    assert late_loss(size) < 1.05 * late_loss(1)
