"""The unconstrained learner plays the reference's points, through every path."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import reference
import varinorm as vn
from streams import NORMS, assert_close, noisy, ran, stepped, wild

GOLDEN = np.load(Path(__file__).with_name("golden_points.npz"))


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("bettor", ["ons", "ftrl"])
@pytest.mark.parametrize("play", [stepped, ran])
def test_golden_points(norm, bettor, play):
    points = play(vn.Learner(5, norm, lipschitz=1, bettor=bettor), GOLDEN["gradients"])
    assert_close(points, GOLDEN[f"{norm}/none/{bettor}/tight"], 1e-7)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("bettor", ["ons", "ftrl"])
@pytest.mark.parametrize("dim", [1, 2, 9, 40, 90])
@pytest.mark.parametrize("wealth", [3.0, None])
def test_unknown_scale_and_start_match_the_reference(norm, bettor, dim, wealth):
    gradients, u = wild(260, dim), np.linspace(-1, 2, dim)
    gradients[:150, 1::4] = 0
    gradients[200:] = 0.01 * (gradients[200:] + 0.2)
    options = {"start": np.linspace(1, 2, dim) / 100, "wealth": wealth, "bettor": bettor}
    plain, learner = reference.Learner(dim, norm, **options), vn.Learner(dim, norm, **options)
    points = plain.play(gradients)

    assert_close(ran(vn.Learner(dim, norm, **options), gradients), points, 1e-8)
    assert_close(learner.run(gradients), (gradients * points).sum(1), 1e-8)
    assert_close(learner.point, plain.point, 1e-8)
    assert_close(learner.average, points.mean(0), 1e-8)
    assert learner.rounds == 260
    assert learner.regret(u) == pytest.approx((gradients * (points - u)).sum(), rel=1e-8)
    assert learner.regret_bound(u) == pytest.approx(plain.regret_bound(u), rel=1e-8)
    assert_close(learner.estimate, plain.estimate, 1e-8)
    expected = (plain.bettor.wealth, plain.bettor.fraction, plain.scale, plain.dual_sum, 0)
    np.testing.assert_allclose(np.hstack(learner.state[:5]), np.hstack(expected), rtol=1e-7)
    assert (learner.state.clipped, learner.state.restarts) == (plain.clipped, plain.restarts)
    assert plain.clipped > 0


@pytest.mark.parametrize("norm", [*NORMS, "combined"])
def test_step_and_run_agree_at_every_small_size(norm):
    for dim in range(1, 71):
        gradients = noisy(130, dim)
        by_step, by_run = vn.Learner(dim, norm), vn.Learner(dim, norm)
        assert_close(ran(by_run, gradients), stepped(by_step, gradients), 1e-8)
        assert_close(by_run.average, by_step.average, 1e-8)


@pytest.mark.parametrize(
    ("norm", "dim"),
    [("full", 333), ("full", 777), ("full", 1500), ("adagrad", 259), ("adagrad", 530)],
)
def test_step_and_run_agree_at_large_sizes(norm, dim):
    gradients = noisy(400, dim)
    gradients[250] *= 50
    assert_close(
        ran(vn.Learner(dim, norm), gradients), stepped(vn.Learner(dim, norm), gradients), 1e-8
    )


@pytest.mark.parametrize("norm", ["full", "adagrad"])
def test_large_learner_matches_the_reference(norm):
    gradients = noisy(180, 330)
    assert_close(
        ran(vn.Learner(330, norm), gradients), reference.Learner(330, norm).play(gradients), 1e-8
    )


@pytest.mark.parametrize("norm", [*NORMS, "combined"])
@pytest.mark.parametrize("sizes", [[7], [1], [1, 30, 2, 6, 100]])
def test_chunks_and_reads_in_between_change_nothing(norm, sizes):
    gradients = wild(400, 21)
    whole, pieces = vn.Learner(21, norm), vn.Learner(21, norm)
    whole.run(gradients)
    for size in itertools.cycle(sizes):
        if pieces.rounds == len(gradients):
            break
        pieces.run(gradients[pieces.rounds : pieces.rounds + size])
        pieces.regret_bound(pieces.point + pieces.average)
    assert_close(pieces.point, whole.point, 1e-8)
    assert_close(pieces.average, whole.average, 1e-8)


@pytest.mark.parametrize("norm", NORMS)
def test_sparse_rows_are_learned_as_dense_ones(norm):
    gradients = wild(900, 30) * (np.random.default_rng(0).random((900, 30)) < 0.15)
    rows = scipy.sparse.csr_array(gradients)
    dense, sparse = vn.Learner(30, norm), vn.Learner(30, norm)
    losses = dense.run(gradients)
    assert_close(sparse.run(rows[:500]), losses[:500], 1e-9)
    sparse.step(gradients[500])
    sparse.step(rows[[501]])
    assert_close(sparse.run(rows[502:]), losses[502:], 1e-9)
    assert_close(sparse.point, dense.point, 1e-9)
    assert_close(sparse.average, dense.average, 1e-9)
    assert_close(ran(vn.Learner(30, norm), rows), ran(vn.Learner(30, norm), gradients), 1e-9)


@pytest.mark.parametrize("norm", ["euclidean", "diagonal"])
def test_wide_dense_rows_are_learned_as_sparse_ones(norm):
    gradients = np.float32(wild(40, 70_001))
    expected = ran(vn.Learner(70_001, norm), scipy.sparse.csr_array(gradients))
    assert_close(ran(vn.Learner(70_001, norm), np.asfortranarray(gradients)), expected, 1e-10)


def test_combined_plays_the_sum_of_its_parts():
    gradients, start, u = wild(500, 6), np.full(6, 0.1), np.arange(6.0)
    parts = [reference.Learner(6, norm, wealth=1) for norm in ("euclidean", "full", "adagrad")]
    points = start + sum(part.play(gradients) for part in parts)
    learner = vn.Learner(6, "combined", start=start, wealth=3)
    assert_close(ran(learner, gradients), points, 1e-8)
    assert learner.regret(u) == pytest.approx((gradients * (points - u)).sum(), rel=1e-8)
    at_start = [part.regret_bound(np.zeros(6)) for part in parts]
    gaps = [part.regret_bound(u - start) - own for part, own in zip(parts, at_start, strict=True)]
    assert learner.regret_bound(u) == pytest.approx(sum(at_start) + min(gaps), rel=1e-8)
    assert learner.state.wealth == pytest.approx(sum(part.bettor.wealth for part in parts))


def test_arrays_belong_to_the_caller():
    start = np.ones(3)
    learner = vn.Learner(3, start=start)
    start[:] = 5
    learner.point[:] = 7
    learner.step(np.ones(3))[:] = 9
    assert learner.point.tolist() == learner.average.tolist() == [1, 1, 1]
    with pytest.raises(AttributeError):
        learner.state.wealth = 0


@pytest.mark.parametrize("norm", [*NORMS, "combined"])
def test_the_estimate_solves_a_stochastic_problem(norm):
    random = np.random.default_rng(0)
    target, learner = np.array([3.0, -20.0, 0.5]), vn.Learner(3, norm)
    point = learner.point
    for noise in random.normal(size=(6000, 3)):
        point = learner.step(np.sign(point - target - noise))
    np.testing.assert_allclose(learner.estimate, target, atol=0.3)
