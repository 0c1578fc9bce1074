"""The default estimator's recipe in plain NumPy, a row at a time, for dense, tame data."""

import numpy as np
from scipy.special import expit, softmax

LEAST_GAINS = np.array([1, 3, 20, 1, 1, 1])
TRACKING_RATES = np.array([0, 0, 0, 0.003, 0.02, 0.15])
REVIEWS = {start << doublings for start in (8, 12) for doublings in range(30)}


class MlPoly:
    def __init__(self, size):
        self.weights = np.eye(size)[0]
        self.regrets, self.pending, self.squares = np.zeros((3, size))

    def reweigh(self):
        self.regrets = np.maximum(self.regrets + self.pending, 0)
        self.squares += self.pending**2
        self.pending = np.zeros_like(self.pending)
        self.weigh()

    def weigh(self):
        squares = self.squares + 1e-6 * (self.squares.max() + 1e-12)
        handicaps = np.r_[-1e-3, np.full(len(squares) - 1, 1.5)]
        claims = np.maximum(self.regrets - handicaps * np.sqrt(squares), 0) / squares
        self.weights = claims / claims.sum()


class Mixture:
    def __init__(self, caution=0):
        self.experts, self.level, self.caution = MlPoly(8), MlPoly(2), caution

    def predict(self, scores, level):
        return self.experts.weights @ scores + self.level.weights[1] * level

    def observe(self, scores, level, slopes_at, weight):
        blend, prediction = self.experts.weights @ scores, self.predict(scores, level)
        gaps = blend - scores
        self.experts.pending += weight * np.sum(gaps * (slopes_at(blend) - self.caution * gaps), 1)
        self.level.pending += weight * (prediction - [blend, blend + level]) @ slopes_at(prediction)

    def reweigh(self):
        self.experts.reweigh()
        self.level.reweigh()

    def after_review(self, share):
        self.experts.regrets[7] = self.experts.pending[7] = 0
        self.experts.weigh()
        for part in (self.experts, self.level):
            part.regrets *= share
            part.pending *= share
            part.squares *= share**2


class Betting:
    """The paper's learner, with the matrix supplied from outside."""

    def __init__(self, shape, wealth):
        self.theta = np.zeros(shape)
        self.wealth, self.fraction, self.slope_squares, self.dual_sum = wealth, 0, 0, 0

    def point(self, matrix):
        leader = np.linalg.solve(matrix, self.theta.T).T
        self.direction = -leader / np.sqrt(max(2 + 2 * self.dual_sum, np.sum(leader * self.theta)))
        return self.fraction * self.wealth * self.direction

    def step(self, gradient, dual_squared):
        gradient = gradient / np.sqrt(max(dual_squared, 1))
        coin = np.sum(gradient * self.direction)
        slope = coin / (1 - self.fraction * coin)
        self.wealth *= 1 - self.fraction * coin
        self.slope_squares += slope**2
        step = 2 / (2 - np.log(3)) * slope / (1 + self.slope_squares)
        self.fraction = np.clip(self.fraction - step, -0.5, 0.5)
        self.dual_sum += min(dual_squared, 1)
        self.theta += gradient


class Ensemble:
    def __init__(self, width, classes, row_squares, horizon):
        self.classes, self.outputs, self.horizon = classes, classes if classes > 2 else 1, horizon
        self.constant = np.sqrt(row_squares)
        self.first_ridge = self.ridge = (0.15 if classes else 0.3) * row_squares
        self.matrix = self.ridge * np.eye(width + 1)
        self.newton = np.zeros((6, self.outputs, width + 1))
        self.average = np.zeros((self.outputs, width + 1))
        self.betting = Betting(self.average.shape, self.constant)
        self.level = np.zeros(self.outputs)
        self.mixture, self.judge = Mixture(), Mixture(0 if classes else 0.1)
        self.rounds = self.mean_leverage = self.residual_squares = self.judged_until = 0
        self.origin = self.total_weight = 0
        self.residuals = []

    def derivatives(self, scores, y):
        """The slopes, the trace of the Hessian, and the damping."""
        if not self.classes:
            return scores - y, 1, 1
        if self.classes == 2:
            p = expit(scores)
            slopes, hessian = p - y, p[0] * (1 - p[0])
        else:
            p = softmax(scores)
            slopes, hessian = p - (np.arange(self.classes) == y), 1 - p @ p
        return slopes, hessian, hessian / 2 + slopes @ slopes / 16

    def points(self):
        points = np.array([*self.newton, self.average, self.betting.point(self.matrix)])
        points[7, :, 0] += self.origin / self.constant
        return points

    def scores(self, z):
        mixture = self.mixture if self.horizon == 1 else self.judge
        return mixture.predict(self.points() @ np.r_[self.constant, z], self.level)

    def judge_row(self, x, slopes_at, weight):
        if self.rounds >= self.judged_until:
            age = min(self.horizon, 1 + self.rounds // 8)
            self.snapshot = self.points(), self.level.copy()
            self.judged_from = self.rounds + age - (age + 1) // 4 - 1
            self.judged_until = self.rounds + age + (age + 1) // 4
        if self.rounds >= self.judged_from:
            self.judge.observe(self.snapshot[0] @ x, self.snapshot[1], slopes_at, weight)
            if (self.judged_until - self.rounds - 1) % 8 == 0:
                self.judge.reweigh()

    def learn(self, z, y, weight):
        def slopes_at(scores):
            return self.derivatives(scores, y)[0]

        x = np.r_[self.constant, z]
        self.judge_row(x, slopes_at, weight)
        experts = self.points() @ x
        blend = self.mixture.experts.weights @ experts
        direction = np.linalg.solve(self.matrix, x)
        leverage = direction @ x
        slopes, hessian, _ = self.derivatives(blend, y)
        curvature = weight
        if self.classes:
            curvature *= (hessian + slopes @ slopes) / 2 / (1 + max(weight, 1) * leverage / 32)
        shared = curvature / max(self.outputs - 1, 1)
        self.rounds += 1
        share = curvature * leverage / (1 + shared * leverage)
        self.mean_leverage += (share - self.mean_leverage) / min(self.rounds, 64)
        self.residuals.append(slopes_at(experts[0]) * np.sqrt(weight / (1 + shared * leverage)))
        self.residual_squares += self.residuals[-1] @ self.residuals[-1]

        for lane, gain in enumerate(np.maximum(LEAST_GAINS, TRACKING_RATES / self.mean_leverage)):
            own, _, damping = self.derivatives(experts[lane], y)
            rate = weight * gain / (1 + weight * gain * leverage * damping)
            self.newton[lane] -= rate * np.outer(own, direction)
        self.average += 2 / (self.rounds + 2) * (self.newton[2] - self.average)
        own = weight * slopes_at(experts[7])
        self.betting.step(np.outer(own, x), own @ own * leverage)
        self.matrix += shared * np.outer(x, x)

        self.mixture.observe(experts, self.level, slopes_at, weight)
        self.mixture.reweigh()
        own, _, damping = self.derivatives(blend + self.level, y)
        gain = weight * (4 if self.classes else 1)
        self.level -= gain / max(gain * damping, 1) * own
        if not self.classes:
            self.total_weight += weight
            self.origin += weight / self.total_weight * (y - self.origin)
        if self.rounds > len(x) and self.rounds in REVIEWS:
            before = self.residual_squares
            if any([self.review_ridge() for _ in range(4)]):  # noqa: C419
                self.betting = Betting(self.average.shape, self.constant)
                for mixture in (self.mixture, self.judge):
                    mixture.after_review(min(self.residual_squares / before, 1))

    def review_ridge(self):
        """Scales the ridge by the power of two that the evidence clearly favours, if any."""
        width = len(self.matrix)
        values, vectors = np.linalg.eigh(self.matrix)
        held, loads = self.ridge / values, self.ridge * np.sum((self.newton[0] @ vectors) ** 2, 0)
        factors = self.first_ridge / self.ridge * 2.0 ** np.arange(-33, 1 if self.classes else 7)
        falls = np.array([(1 - e) * np.sum(loads / (1 - (1 - e) * held)) for e in factors])
        gains = falls if self.classes else -self.rounds * np.log(1 - falls / self.residual_squares)
        e = np.array(self.residuals)
        correlation = max(np.sum(e[1:] * e[:-1]) / np.sum(e * e), 0)
        gains = gains * min(max((1 - correlation) / (1 + correlation), 8 / self.rounds), 1)
        costs = max(self.outputs - 1, 1) * width * np.log(held.mean() + (1 - held.mean()) / factors)
        clear = gains - costs > 10 + (np.abs(np.log2(factors)) < 2.5) * width / 4
        if not clear.any():
            return False
        best = np.argmax((gains - costs) * clear)

        change = (factors[best] - 1) * self.ridge
        self.matrix += change * np.eye(width)
        self.ridge += change
        pull = change * np.linalg.inv(self.matrix)
        minimum = self.newton[0]
        self.average = self.average - (self.average if change > 0 else minimum) @ pull
        self.newton = self.newton - (self.newton if change > 0 else minimum) @ pull
        self.residual_squares += change * np.sum(minimum * self.newton[0])
        self.residual_squares = max(self.residual_squares, 0)
        return True


class Columns:
    """Centres and units, which 27 distinct values fix for as long as the rest are like them."""

    def __init__(self, cells):
        self.centres = np.median(cells, axis=0)
        self.units = np.abs(cells - self.centres).max(axis=0)

    def __call__(self, row):
        return (row - self.centres) / self.units


def progressive_scores(X, y, classes, weights, horizon=1):
    """The scores of each row from 27 + horizon - 1 on, from `horizon` rows before it."""
    columns = Columns(X[:27])
    target = None if classes else Columns(y[:27])
    row_squares = max(np.sum(columns(X[:27]) ** 2) / 27, 1)
    ensemble = Ensemble(X.shape[1], classes, row_squares, horizon)
    scores = []
    for t, weight in enumerate(weights[: len(y) - horizon + 1] / np.median(weights[:27])):
        scores.append(ensemble.scores(columns(X[t + horizon - 1])))
        ensemble.learn(columns(X[t]), target(y[t]) if target else y[t], weight)
    scores = np.array(scores[27:])
    return target.centres + target.units * scores if target else scores
