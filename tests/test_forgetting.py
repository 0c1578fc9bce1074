"""`IncrementalCholesky` as a bandit or a filter uses it, beside the matrix kept in NumPy."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from streams import assert_close
from varinorm.linalg import IncrementalCholesky


def filled(dim, rows, ridge=0.5):
    X = np.random.default_rng(dim).normal(size=(rows, dim)) * np.geomspace(1, 30, dim)
    factor = IncrementalCholesky(dim, ridge)
    factor.update(X[:-3])
    for row in X[-3:]:
        factor.update(row)
    return factor, X, ridge * np.eye(dim) + X.T @ X


def assert_holds(factor, matrix, tolerance=1e-9):
    assert_close(factor.solve(matrix), np.eye(len(matrix)), tolerance)
    assert factor.logdet() == pytest.approx(
        np.linalg.slogdet(matrix)[1], abs=tolerance * len(matrix)
    )


@pytest.mark.parametrize("dim", [1, 7, 130, 300])
@pytest.mark.parametrize("count", [1, 4, 70])
def test_leverage(dim, count):
    factor, X, matrix = filled(dim, 100)
    expected = (X[:count] * np.linalg.solve(matrix, X[:count].T).T).sum(1)
    assert_allclose(factor.leverage(X[:count]), expected, rtol=1e-7)
    assert_allclose(factor.leverage(scipy.sparse.csr_array(X[:count])), expected, rtol=1e-7)
    assert factor.leverage(X[0]) == pytest.approx(expected[0])


def test_samples_have_the_inverse_as_covariance():
    factor, _, matrix = filled(11, 30)
    draws = factor.sample(np.random.default_rng(0), 100_000) @ np.linalg.cholesky(matrix)
    assert_allclose(draws.T @ draws / len(draws), np.eye(11), atol=0.02)
    assert_allclose(factor.sample(0, 2), factor.sample(0, 9)[:2])
    assert [factor.sample(0, n).shape for n in (None, 0, (2, 3))] == [(11,), (0, 11), (2, 3, 11)]


@pytest.mark.parametrize("dim", [1, 7, 130, 300])
@pytest.mark.parametrize("count", [1, 4, 70])
def test_downdate(dim, count):
    factor, X, matrix = filled(dim, 400)
    factor.downdate(X[:count])
    matrix -= X[:count].T @ X[:count]
    assert factor.logdet() == pytest.approx(np.linalg.slogdet(matrix)[1])
    assert_holds(pickle.loads(pickle.dumps(factor)), matrix)
    assert factor.rows == 400 - count


@pytest.mark.parametrize("good", [0, 3, 60])
def test_a_refused_downdate_changes_nothing(good):
    factor, X, _ = filled(9, 100)
    before = factor._export()
    with pytest.raises(ValueError, match="positive definite"):
        factor.downdate(np.vstack([X[:good], 100 * X[-1]]))
    for name, values in factor._export().items():
        assert_array_equal(values, before[name])


@pytest.mark.parametrize(("dim", "rate"), [(1, 0.9), (6, 0.9), (40, 0.99)])
def test_decay_restores_each_ridge_in_turn(dim, rate):
    factor, X, matrix = filled(dim, 100)
    gram, ridges = matrix - 0.5 * np.eye(dim), np.full(dim, 0.5)
    for t, row in enumerate(X):
        factor.decay(rate)
        factor.update(row)
        gram, ridges = rate * gram + np.outer(row, row), rate * ridges
        ridges[t % dim] = 0.5
        factor = pickle.loads(pickle.dumps(factor)) if t == 50 else factor
    assert_holds(factor, gram + np.diag(ridges))


def test_fast_decay_without_rows_stays_finite():
    factor = IncrementalCholesky(200)
    for _ in range(500):
        factor.decay(0.01)
    assert 1 <= factor.solve(np.ones(200)).min() <= factor.solve(np.ones(200)).max() <= 1.01e12
    for rate in 0, 1.5, np.nan:
        with pytest.raises(ValueError, match="rate must be"):
            factor.decay(rate)


@pytest.mark.long_streams
def test_a_window_and_forgetting_stay_accurate_over_a_million_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(1_000_000, 8)) @ random.normal(size=(8, 8)) * np.geomspace(1, 100, 8)
    window, fading = IncrementalCholesky(8), IncrementalCholesky(8)
    window.update(X[:50])
    for old, new in zip(X[:-50], X[50:], strict=True):
        window.update(new)
        window.downdate(old)
        fading.decay(0.99)
        fading.update(new)
    assert_holds(window, np.eye(8) + X[-50:].T @ X[-50:], 1e-6)
    ridges = 0.99 ** ((len(X) - 51 - np.arange(8)) % 8)
    gram = (X[-5000:].T * 0.99 ** np.arange(5000)[::-1]) @ X[-5000:]
    assert_holds(fading, gram + np.diag(ridges), 1e-9)
