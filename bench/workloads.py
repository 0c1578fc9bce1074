"""Streams and contenders that the benchmarks share."""

import time

import numpy as np


def unit_rows(rounds, dim):
    """A stream of full rank, with unequal variances."""
    random = np.random.default_rng(dim)
    rows = random.normal(size=(rounds, dim))
    rows *= random.uniform(0.3, 1, dim)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows


def stepping(learner, rows):
    """A contender that passes the rows to `step`, with fresh signs so that wealth stays modest."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(rows), 1))
    passes = [list(rows * signs), list(rows * -signs)]

    def contender():
        step = learner.step
        for row in passes[0]:
            step(row)
        passes.reverse()
        return len(rows)

    return contender


def running(learner, rows):
    return lambda: len(learner.run(rows))


def dgemm_rate():
    """The best flops a second of a large product, on the same threads."""
    matrix, out, best = np.ones((2048, 2048)), np.empty((2048, 2048)), np.inf
    other = matrix.copy()
    for _ in range(5):
        start = time.perf_counter()
        np.matmul(matrix, other, out=out)
        best = min(best, time.perf_counter() - start)
    return 2 * 2048**3 / best
