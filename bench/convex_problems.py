"""Linear models on the data sets, as convex problems that give only gradients, and their peers."""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor, QuantileRegressor

import varinorm as vn

STEPS = {1: 10_000, 64: 2_000, None: 1_000}  # by batch size; None is all of 2,000 rows
QUANTILE = 0.9


class Problem:
    """Points may be stacked in rows, so that one pass tries all of a peer's rates."""

    def __init__(self, data, loss, standardised, batch):
        X, y = data.rows
        rows = np.random.default_rng(0).permutation(len(y))[: 10_000 if batch else 2_000]
        X, y = X[rows][:, np.ptp(X[rows], axis=0) > 0], y[rows].astype(float)
        Z = (X - X.mean(0)) / X.std(0)
        if standardised and loss in ("squared", "quantile"):
            y = (y - y.mean()) / y.std()
        self.X = np.c_[Z if standardised else X, np.ones(len(y))]
        self.y, self.loss, self.batch = y, loss, batch
        self.dim, self.steps = self.X.shape[1], STEPS[batch]
        self.least = self.mean_loss(self.best_scores(Z))
        self.constant = self.mean_loss(self.best_scores(0 * Z[:, :1]))

    def best_scores(self, Z):
        if self.loss == "squared":
            return self.y.mean() + Z @ np.linalg.lstsq(Z, self.y)[0]
        exact = {"alpha": 1e-9, "solver": "newton-cholesky", "tol": 1e-10}
        model = {
            "logistic": LogisticRegression(**exact),
            "poisson": PoissonRegressor(**exact),
            "quantile": QuantileRegressor(quantile=QUANTILE, alpha=0, solver="highs-ipm"),
        }[self.loss].fit(Z, self.y)
        return Z @ model.coef_.ravel() + model.intercept_

    def mean_loss(self, scores):
        errors = scores - self.y
        if self.loss == "squared":
            return np.mean(errors**2 / 2, axis=-1)
        if self.loss == "quantile":
            return np.mean(errors * ((errors > 0) - QUANTILE), axis=-1)
        partition = np.exp(scores) if self.loss == "poisson" else np.logaddexp(0, scores)
        return np.mean(partition - self.y * scores, axis=-1)

    def oracle(self):
        random = np.random.default_rng(1)
        mean = {"logistic": expit, "poisson": np.exp}.get(self.loss, np.asarray)

        def gradient(w):
            rows = random.integers(len(self.y), size=self.batch) if self.batch else slice(None)
            X = self.X[rows]
            errors = mean(w @ X.T) - self.y[rows]
            return ((errors > 0) - QUANTILE if self.loss == "quantile" else errors) @ X / len(X)

        return gradient

    def gap(self, points):
        """Of the best of the points: 0 at the optimum and 1 for the best constant."""
        gaps = (self.mean_loss(points @ self.X.T) - self.least) / (self.constant - self.least)
        return float(np.clip(np.nan_to_num(gaps, nan=10), 1e-8, 10).min())


def answers(problem, points):
    """A peer's last point, and the mean that we give ourselves."""
    mean = 0
    for t, point in zip(range(1, problem.steps + 1), points, strict=False):
        mean = mean + 9 / (t + 8) * (point - mean)
    return np.vstack([point, mean])


def adam(problem):
    """At each rate, constant and with linear decay."""
    rates = np.tile(np.geomspace(1e-6, 100, 17), 2)[:, None]
    decays = np.repeat([0, 1], 17)[:, None]
    gradient, w, mean, square = problem.oracle(), np.zeros((34, problem.dim)), 0, 0
    for t in range(1, problem.steps + 1):
        g = gradient(w)
        mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g * g
        step = mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
        yield (w := w - rates * (1 - decays * t / problem.steps) * step)


def full_adagrad(problem):
    rates = np.geomspace(1e-4, 100, 7)
    learners = [vn.baselines.AdaGrad(problem.dim, rate, full=True) for rate in rates]
    gradient, w = problem.oracle(), np.zeros((len(rates), problem.dim))
    while True:
        slopes = np.nan_to_num(gradient(w)).clip(-1e30, 1e30)
        yield (w := np.array([one.step(g) for one, g in zip(learners, slopes, strict=True)]))


def cocob(problem):
    """COCOB-Backprop (Orabona and Tommasi 2017)."""
    gradient, w, largest, total, reward, theta = (
        problem.oracle(),
        np.zeros(problem.dim),
        1e-8,
        0,
        0,
        0,
    )
    while True:
        g = gradient(w)
        largest, total, theta = np.maximum(largest, np.abs(g)), total + np.abs(g), theta - g
        reward = np.maximum(reward - w * g, 0)
        share = theta / (largest * np.maximum(total + largest, 100 * largest))
        yield (w := share * (largest + reward))


def prodigy(problem):
    """Its Adam form (Mishchenko and Defazio 2024), with the cosine decay that they advise."""
    gradient, w, distance = problem.oracle(), np.zeros(problem.dim), 1e-6
    mean = square = top = bottom = 0
    for t in range(problem.steps):
        g, rate = gradient(w), (1 + np.cos(np.pi * t / problem.steps)) / 2
        mean = 0.9 * mean + 0.1 * distance * g
        square = 0.999 * square + 0.001 * (distance * g) ** 2
        top = 0.999**0.5 * top - rate * distance**2 * (g @ w)
        bottom = 0.999**0.5 * bottom + rate * distance**2 * g
        yield (w := w - rate * distance * mean / (np.sqrt(square) + 1e-8 * distance))
        distance = max(distance, top / (np.abs(bottom).sum() + 1e-300))
