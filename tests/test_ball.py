"""The ball's projection needs no eigendecomposition, yet gives the points that one would."""

import numpy as np
import pytest
from scipy.optimize import brentq

import reference
import varinorm as vn
from streams import assert_close, ill_conditioned, ran, wild


def eigh_projection(radius, center):
    def project(v, metric):
        if np.linalg.norm(v - center) <= radius:
            return v
        values, vectors = np.linalg.eigh(metric)
        pulled = values * ((v - center) @ vectors)
        most = np.linalg.norm(pulled) / radius
        mu = brentq(
            lambda mu: np.linalg.norm(pulled / (values + mu)) - radius, 0, most, xtol=1e-300
        )
        return center + vectors @ (pulled / (values + mu))

    return project


@pytest.mark.parametrize("norm", ["full", "adagrad"])
@pytest.mark.parametrize("sketch", [None, 6])
@pytest.mark.parametrize("distance", [0, 1e6])
@pytest.mark.parametrize(
    "stream", [wild(170, 110), ill_conditioned(170, 110, 1e8)], ids=["wild", "ill"]
)
def test_points_match_a_fresh_decomposition(norm, sketch, distance, stream):
    center = np.linspace(-0.01, 0.01, 110)
    options = {"sketch": sketch, "start": center + distance * np.cos(np.arange(110))}
    expected = reference.Learner(110, norm, eigh_projection(0.01, center), **options).play(stream)
    points = ran(vn.Learner(110, norm, vn.Ball(0.01, center), **options), stream)
    assert_close(points, expected, 3e-7 if norm == "full" and not sketch else 1e-7)  # graded scales
    lengths = np.linalg.norm(points - center, axis=1)
    assert lengths.max() <= 0.01 * (1 + 1e-14)
    assert (lengths > 0.01 * (1 - 1e-12)).mean() > 0.3


def test_a_metric_of_condition_1e12():
    """Weak coordinates get small scales, and G outgrows them along a few axes."""
    random = np.random.default_rng(0)
    axes = random.normal(size=(3, 80)) * np.geomspace(1, 1e-5, 80)
    learner = vn.Learner(80, "full", vn.Ball(1), start=np.full(80, 0.111))
    plain = reference.Learner(80, "full", eigh_projection(1, 0), start=np.full(80, 0.111))
    gradients = np.tile(-np.abs(axes), (2000, 1))
    learner.run(gradients)
    plain.play(gradients)
    metric = plain.metric
    assert np.linalg.cond(metric) > 1e12
    error = learner.point - plain.point
    assert error @ metric @ error < 1e-10 * (plain.point @ metric @ plain.point)
    assert np.linalg.norm(learner.point) == pytest.approx(1)
