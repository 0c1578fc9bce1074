"""A sketch stands for G by Frequent Directions, and is exact while it can be."""

import numpy as np
import pytest

import reference
import varinorm as vn
from streams import assert_close, noisy, ran, stepped, wild


@pytest.mark.parametrize("norm", ["full", "adagrad"])
@pytest.mark.parametrize("play", [stepped, ran])
@pytest.mark.parametrize(("dim", "sketch"), [(6, 1), (30, 4), (120, 50), (3, 10)])
def test_matches_the_reference(norm, play, dim, sketch):
    gradients, u = wild(330, dim), np.ones(dim)
    plain, learner = (
        reference.Learner(dim, norm, sketch=sketch),
        vn.Learner(dim, norm, sketch=sketch),
    )
    points = plain.play(gradients)
    assert_close(play(learner, gradients), points, 1e-8)
    assert_close(learner.average, points.mean(0), 1e-8)
    assert learner.state.dropped == pytest.approx(plain.dropped, rel=1e-8, abs=1e-12)
    assert learner.regret_bound(u) == pytest.approx(plain.regret_bound(u), rel=1e-8)


@pytest.mark.parametrize("norm", ["full", "adagrad"])
def test_exact_within_its_rank(norm):
    gradients = wild(3000, 5) @ noisy(5, 60)
    longest = np.linalg.norm(gradients, axis=1).max()
    sketched = vn.Learner(60, norm, sketch=5, lipschitz=longest)
    assert_close(
        ran(sketched, gradients), ran(vn.Learner(60, norm, lipschitz=longest), gradients), 1e-8
    )
    assert sketched.state.dropped == 0
    sketched.run(noisy(20, 60))
    assert sketched.state.dropped > 0


@pytest.mark.parametrize("norm", ["full", "adagrad"])
def test_wide_rows_play_as_their_coordinates_do(norm):
    """An isometry changes no inner product, so the wide learner's points are the small one's."""
    coordinates = noisy(90, 30)
    axes = np.linalg.qr(noisy(30, 50_001).T)[0].T
    expected = ran(vn.Learner(30, norm, sketch=8), coordinates) @ axes
    for play in (stepped, ran):
        assert_close(play(vn.Learner(50_001, norm, sketch=8), coordinates @ axes), expected, 1e-8)
