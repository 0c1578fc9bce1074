"""The default estimator's recipe in plain NumPy, a row at a time, for dense, tame data."""

import numpy as np
from scipy.special import expit, softmax

LEAST_GAINS = np.array([1, 3, 20, 1, 1, 1])
TRACKING_RATES = np.array([0, 0, 0, 0.01, 0.08, 0.5])
LEVEL_RATES = np.array([0, 0.2, 1])
REVIEWS = {start << doublings for start in (8, 12) for doublings in range(30)}


class Mixer:
    def __init__(self, size):
        self.weights = np.eye(size)[0]
        self.regrets, self.squares = np.zeros(size), np.zeros(size)

    def update(self, regrets):
        limit = np.sqrt(4 * self.squares.max() + 1)
        regrets = regrets * limit / max(np.abs(regrets).max(), limit)
        self.regrets = np.maximum(self.regrets + regrets, 0)
        self.squares += regrets**2
        self.weigh()

    def weigh(self):
        most = self.squares[:6].max() + 1e-12
        claims = self.regrets.copy()
        claims[0] += 1e-6 * np.sqrt(most)
        claims /= self.squares + 1e-6 * most
        self.weights = claims / claims.sum()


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


class Committee:
    def __init__(self, width, classes, row_squares):
        self.classes, self.outputs = classes, classes if classes > 2 else 1
        floor = (0.15 if classes else 0.3) * row_squares
        self.constant = np.sqrt(floor / 0.25)
        self.first_floor = self.floor = floor
        self.matrix = floor * np.eye(width + 1)
        self.newton = np.zeros((6, self.outputs, width + 1))
        self.average = np.zeros((self.outputs, width + 1))
        self.endowment = 6 * np.sqrt(row_squares)
        self.betting = Betting(self.average.shape, self.endowment)
        self.levels = np.zeros((3, self.outputs))
        self.mixer, self.level_mixer = Mixer(8), Mixer(3)
        self.rounds = self.leverage = self.misfit = self.earlier = 0
        self.epoch = []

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

    def expert_scores(self, z):
        points = [*self.newton, self.average, self.betting.point(self.matrix)]
        return np.array(points) @ np.r_[self.constant, z]

    def scores(self, z):
        return self.mixer.weights @ self.expert_scores(z) + self.level_mixer.weights @ self.levels

    def learn(self, z, y, weight):
        experts = self.expert_scores(z)
        blend, level = self.mixer.weights @ experts, self.level_mixer.weights @ self.levels
        x = np.r_[self.constant, z]
        direction = np.linalg.solve(self.matrix, x)
        dual = direction @ x
        slopes = self.derivatives(blend, y)[0]
        curvature = weight
        if self.classes:
            moderated = self.derivatives(blend / np.sqrt(1 + 0.4 * dual), y)[1]
            curvature *= (moderated / (1 + 0.1 * dual) + slopes @ slopes) / 2
        shared = curvature / max(self.outputs - 1, 1)
        self.rounds += 1
        leverage = curvature * dual / (1 + shared * dual)
        self.leverage += (leverage - self.leverage) / min(self.rounds, 64)

        self.misfit += weight * np.sum((experts[0] - y) ** 2) / (1 + weight * dual)
        for seat, gain in enumerate(np.maximum(LEAST_GAINS, TRACKING_RATES / self.leverage)):
            own, _, damping = self.derivatives(experts[seat], y)
            rate = weight * gain / (1 + weight * gain * dual * damping)
            self.newton[seat] -= rate * np.outer(own, direction)
        self.average += 2 / (self.rounds + 2) * (self.newton[2] - self.average)
        own = weight * self.derivatives(experts[7], y)[0]
        self.betting.step(np.outer(own, x), own @ own * dual)
        self.matrix += shared * np.outer(x, x)

        self.mixer.update(weight * (blend - experts) @ slopes)
        self.level_mixer.update(
            weight * (level - self.levels) @ self.derivatives(blend + level, y)[0]
        )
        for seat, gain in enumerate(weight * LEVEL_RATES * (4 if self.classes else 1)):
            own, _, damping = self.derivatives(blend + self.levels[seat], y)
            self.levels[seat] -= gain / max(gain * damping, 1) * own
        self.fade_regrets(weight * slopes @ slopes)
        if self.rounds > len(x) and self.rounds in REVIEWS:
            for _ in range(4):
                self.review_floor()

    def review_floor(self):
        """Scales the floor by the power of two that the evidence clearly favours, if any."""
        width = len(self.matrix)
        values, vectors = np.linalg.eigh(self.matrix)
        held, loads = self.floor / values, self.floor * np.sum((self.newton[0] @ vectors) ** 2, 0)
        factors = self.first_floor / self.floor * 2.0 ** np.arange(-33, 1 if self.classes else 7)
        falls = np.array([(1 - e) * np.sum(loads / (1 - (1 - e) * held)) for e in factors])
        gains = falls if self.classes else -self.rounds * np.log(1 - falls / self.misfit)
        costs = max(self.outputs - 1, 1) * width * np.log(held.mean() + (1 - held.mean()) / factors)
        clear = gains - costs > 10 + (np.abs(np.log2(factors)) < 2.5) * width / 4
        if not clear.any():
            return
        best = np.argmax((gains - costs) * clear)

        lowered = self.matrix + (factors[best] - 1) * self.floor * np.eye(width)
        settled = np.eye(width) - self.floor * np.linalg.inv(self.matrix)
        minimum = np.linalg.solve(lowered, self.matrix @ self.newton[0].T).T
        self.average = minimum + (self.average - self.newton[0]) @ settled
        self.newton = minimum + (self.newton - self.newton[0]) @ settled
        self.matrix, self.floor = lowered, factors[best] * self.floor
        self.betting = Betting(self.average.shape, self.endowment)
        self.mixer.regrets[7] = 0
        self.mixer.weigh()
        self.misfit -= falls[best]
        if not self.classes:
            gaps = (self.newton - minimum)[:, 0]
            share = min(np.sqrt(4 * self.misfit / np.sum(gaps @ lowered * gaps, 1).max()), 1)
            self.newton = minimum + share * (self.newton - minimum)
            self.average = minimum + share * (self.average - minimum)

    def fade_regrets(self, slope_squares):
        self.epoch.append(slope_squares)
        start = self.rounds - len(self.epoch)
        if len(self.epoch) < start / 4 + 16:
            return
        share = min(4 * np.mean(self.epoch) * start / self.earlier, 1) if start else 1
        for mixer in (self.mixer, self.level_mixer):
            mixer.regrets *= share
            mixer.squares *= share**2
        self.earlier, self.epoch = share * self.earlier + sum(self.epoch), []


class Columns:
    """Centres and units, which 27 distinct values fix for good."""

    def __init__(self, cells):
        self.centres = np.median(cells, axis=0)
        self.units = np.abs(cells - self.centres).max(axis=0)

    def __call__(self, row):
        return (row - self.centres) / self.units


def progressive_scores(X, y, classes, weights):
    """The scores of each row after the first 27, from just before it is learned."""
    columns = Columns(X[:27])
    target = None if classes else Columns(y[:27])
    committee = Committee(X.shape[1], classes, max(np.sum(columns(X[:27]) ** 2) / 27, 1))
    scores = []
    for row, label, weight in zip(X, y, weights / np.median(weights[:27]), strict=True):
        scores.append(committee.scores(columns(row)))
        committee.learn(columns(row), target(label) if target else label, weight)
    scores = np.array(scores[27:])
    return target.centres + target.units * scores if target else scores
