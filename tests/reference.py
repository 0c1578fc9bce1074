"""The algorithm in plain NumPy, with a fresh factorisation in every round."""

import numpy as np

SLACK = 1 + 1e-9
ONS_CURVATURE = (2 - np.log(3)) / 2


def matrix_power(matrix, power):
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * values**power) @ vectors.T


def metric(norm, gram, scale):
    """M for the gradients' Gram matrix G and the scale h."""
    identity = np.eye(len(gram))
    if norm == "euclidean":
        return scale**2 * identity
    if norm == "diagonal":
        return scale * np.diag(np.sqrt(scale**2 + np.diag(gram)))
    if norm == "full":
        return 2 * scale**2 * identity + gram
    return scale * matrix_power(scale**2 * identity + gram, 0.5)


def shrink(rows, kept):
    """One step of Frequent Directions: the new rows, and what came off each squared value."""
    _, singular, axes = np.linalg.svd(rows, full_matrices=False)
    delta = singular[kept] ** 2
    return np.sqrt(singular[:kept] ** 2 - delta)[:, None] * axes[:kept], delta


class Bettor:
    def __init__(self, rule="ons", wealth=1.0):
        self.rule, self.wealth = rule, wealth
        self.fraction = self.slope_sum = self.slope_squares = 0.0

    def settle(self, coin):
        slope = coin / (1 - self.fraction * coin)
        self.wealth *= 1 - self.fraction * coin
        self.slope_sum += slope
        self.slope_squares += slope * slope
        if self.rule == "ons":
            fraction = self.fraction - slope / (ONS_CURVATURE * (1 + self.slope_squares))
        else:
            fraction = -self.slope_sum / (5 + self.slope_squares)
        self.fraction = min(0.5, max(-0.5, fraction))


class Learner:
    """`project(v, M)`, if given, is the nearest point of the domain. Works in the user's units."""

    def __init__(
        self,
        dim,
        norm="full",
        project=None,
        *,
        lipschitz=None,
        wealth=1.0,
        start=None,
        sketch=None,
        bettor="ons",
        reduction="tight",
    ):
        self.dim, self.norm, self.project = dim, norm, project
        self.epsilon, self.rule, self.reduction = wealth, bettor, reduction
        self.start = np.zeros(dim) if start is None else np.asarray(start, dtype=float)
        self.learns_scale = lipschitz is None
        self.sketch = sketch
        self.lengths = []
        self.clipped = self.restarts = 0
        self.exact_loss, self.exact_sum = 0.0, np.zeros(dim)
        self.begin(lipschitz or 1.0)

    def begin(self, scale):
        self.scale = self.first_scale = scale
        self.bettor = Bettor(self.rule, self.epsilon * scale)
        self.theta, self.gram = np.zeros(self.dim), np.zeros((self.dim, self.dim))
        self.rows, self.dropped = np.zeros((0, self.dim)), 0.0
        self.dual_sum = self.removed = self.coin_sum = self.coin_squares = 0.0
        self.loss, self.gradient_sum = 0.0, np.zeros(self.dim)
        self.aim()

    def aim(self):
        self.metric = metric(self.norm, self.gram, self.scale)
        leader = np.linalg.solve(self.metric, self.theta)
        self.direction = -leader / np.sqrt(max(2 * (1 + self.dual_sum), self.theta @ leader))
        self.free_point = self.start + self.bettor.fraction * self.bettor.wealth * self.direction
        self.point = self.project(self.free_point, self.metric) if self.project else self.free_point

    def dual_length(self, g):
        return np.sqrt(g @ np.linalg.solve(self.metric, g))

    def surrogate(self, g):
        if self.project is None:
            return g
        offset = self.free_point - self.point
        normal = self.metric @ offset
        if not offset.any():
            return g if self.reduction == "tight" else g / 2
        if self.reduction == "tight":
            return g - min(0, g @ offset) * normal / (offset @ normal)
        return (g + self.dual_length(g) * normal / np.sqrt(offset @ normal)) / 2

    def step(self, gradient):
        length = np.linalg.norm(gradient)
        if self.learns_scale and length > 0:
            if not self.lengths:
                self.begin(length)
            self.lengths.append(length)
        dual = self.dual_length(gradient)
        g = gradient / dual if dual > SLACK else gradient
        self.exact_loss += (gradient - g) @ self.point
        self.exact_sum += gradient - g
        self.loss += g @ self.point
        self.gradient_sum += g

        surrogate = self.surrogate(g)
        coin = surrogate @ self.direction
        lost_at_cap = self.bettor.fraction * coin > 0 and self.removed > 0
        self.bettor.settle(coin)
        excess = max(0, self.bettor.wealth - 1e30 * self.epsilon * self.scale)
        self.bettor.wealth -= excess
        self.removed += excess
        self.coin_sum += coin
        self.coin_squares += coin**2
        self.dual_sum += self.dual_length(surrogate) ** 2
        self.theta += surrogate
        self.learn_matrix(g)
        if dual > SLACK:
            self.clipped += 1
            self.bettor.wealth += self.epsilon * self.scale
            self.scale *= 2
        self.aim()

        median = np.median(self.lengths) if length > 0 and len(self.lengths) == 9 else self.scale
        if not median / 4 <= self.scale <= 4 * median:
            self.restart(median)
        elif lost_at_cap:
            self.restart(self.scale)
        return self.point

    def learn_matrix(self, g):
        if self.sketch is None or self.sketch >= self.dim:
            self.gram += np.outer(g, g)
            return
        self.rows = np.vstack([self.rows, g])
        if len(self.rows) == 2 * self.sketch:
            self.rows, delta = shrink(self.rows, self.sketch)
            self.dropped += delta
        self.gram = self.rows.T @ self.rows + self.dropped * np.eye(self.dim)

    def restart(self, scale):
        self.restarts += 1
        self.exact_loss += self.loss
        self.exact_sum += self.gradient_sum
        self.begin(scale)

    def play(self, gradients):
        """The points played against the rows."""
        return np.array([(self.point, self.step(g))[0] for g in gradients])

    def regret_bound(self, u):
        offset, squares = u - self.start, self.coin_squares
        n = np.sqrt(offset @ self.metric @ offset)
        if self.rule == "ons":
            k, p = squares, np.exp(ONS_CURVATURE / 8) * (1 + 4 * squares) ** (0.5 / ONS_CURVATURE)
        else:
            k, p = 2.5 + 3 * squares, np.sqrt(1 + 4 * squares)
        log = np.log(np.e + n * p * max(2, np.sqrt(k)) / (np.e * self.epsilon * self.first_scale))
        betting = 2 * n * max(np.sqrt(k * log), 2 * log)
        if self.removed > 0:
            betting = max(betting, -n * self.coin_sum - self.bettor.wealth - self.removed)
        direction = n * (np.sqrt(1 + self.dual_sum) + np.sqrt(self.dual_sum)) / np.sqrt(2)
        factor = 2 if self.project and self.reduction == "paper" else 1
        proven = factor * (self.epsilon * self.scale + betting + direction)
        return proven + self.exact_loss - self.exact_sum @ u
