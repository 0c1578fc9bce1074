"""Seeded gradient streams, and the comparison that the tests share."""

import numpy as np

NORMS = ["euclidean", "diagonal", "full", "adagrad"]


def noisy(rounds, dim, seed=0, drift=0.15):
    """Correlated gradients with a common drift, of length at most 1."""
    random = np.random.default_rng([seed, dim])
    rows = (random.normal(size=(rounds, dim)) + drift) * random.uniform(0.2, 1, dim)
    rows += 0.5 * np.roll(rows, 1, axis=1)
    return rows / np.linalg.norm(rows, axis=1).max()


def wild(rounds, dim, seed=0):
    """Lengths that spread over orders of magnitude, with some zeros and a few outliers."""
    random = np.random.default_rng([seed, dim, 1])
    sizes = np.exp(random.normal(size=rounds)) * (random.random(rounds) > 0.05)
    sizes[random.integers(rounds, size=3)] *= 1e3
    return noisy(rounds, dim, seed) * sizes[:, None]


def ill_conditioned(rounds, dim, condition, seed=0):
    """Rows whose Gram matrix, plus the identity, has about this condition number."""
    random = np.random.default_rng([seed, dim, 2])
    axes = np.linalg.qr(random.normal(size=(dim, dim)))[0]
    spreads = np.geomspace(0.1, np.sqrt(condition), dim) / np.sqrt(rounds)
    return (random.normal(size=(rounds, dim)) * spreads) @ axes


def stepped(learner, gradients):
    """The points played when the rows go through `step`."""
    return np.array([(learner.point, learner.step(g))[0] for g in gradients])


def ran(learner, gradients):
    """The points played when the rows go through `run`."""
    points = np.empty(gradients.shape)
    learner.run(gradients, points=points)
    return points


def assert_close(actual, expected, tolerance):
    """Relative to the largest entry."""
    expected = np.asarray(expected)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())
