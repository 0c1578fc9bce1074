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
    assert_close(points, expected, 1e-7)
    lengths = np.linalg.norm(points - center, axis=1)
    assert lengths.max() <= 0.01 * (1 + 1e-14)
    assert (lengths > 0.01 * (1 - 1e-12)).mean() > 0.3


def test_a_metric_of_condition_1e12():
    """Gradients that grow slowly are never clipped, so G outgrows the scale along a few axes."""
    random = np.random.default_rng(0)
    axes, start = random.normal(size=(3, 80)), 5 * random.normal(size=80)
    gradients = np.array([axes[t % 3] * (-1) ** t * 1.02**t for t in range(700)]) / 15
    learner = vn.Learner(80, "full", vn.Ball(1), start=start, wealth=1e-30)
    learner.run(gradients)
    assert learner.state.clipped == 0
    metric = reference.metric("full", gradients.T @ gradients, learner.state.scale)
    assert np.linalg.cond(metric) > 1e12
    point = learner.point
    normal = metric @ (start - point)
    residual = np.linalg.norm(normal - (normal @ point) * point)
    assert residual < 1e-9 * np.linalg.norm(metric, 2) * np.linalg.norm(start - point)
