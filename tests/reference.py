"""The algorithm in plain NumPy, with a fresh factorisation in every round."""

import numpy as np

SLACK = 1 + 1e-9
ONS_CURVATURE = (2 - np.log(3)) / 2


def matrix_power(matrix, power):
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * values**power) @ vectors.T


def metric(norm, gram, scale):
    """M for the gradients' Gram matrix G and the scale h, shared or one for each coordinate."""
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
        wealth=None,
        start=None,
        sketch=None,
        bettor="ons",
        reduction="tight",
    ):
        self.dim, self.norm, self.project = dim, norm, project
        self.rule, self.reduction, self.sketch = bettor, reduction, sketch
        self.start = np.zeros(dim) if start is None else np.asarray(start, dtype=float)
        self.learns_scale = lipschitz is None
        self.tiny = wealth is None and self.learns_scale and project is None
        self.epsilon = wealth or (1e-5 if self.tiny else 1.0)
        self.own = self.learns_scale and norm in ("full", "diagonal") and sketch is None
        self.spread = 1e-5 if project else 1e-10
        self.lengths, self.points = [], []
        self.clipped = self.restarts = self.closed = self.first = 0
        self.exact_loss, self.exact_sum = 0.0, np.zeros(dim)
        # With a scale for each coordinate, `expected` is a length and 0 means "not yet set".
        self.scale = self.expected = self.unit = lipschitz or 1.0
        self.recent, self.earlier = self.start, np.zeros(dim)
        self.begin()

    def begin(self, wealth=None):
        self.endowment = wealth or self.epsilon * (self.unit if self.tiny else self.expected)
        self.first_wealth, self.began = self.endowment, len(self.points)
        self.bettor = Bettor(self.rule, self.endowment)
        self.theta, self.gram = np.zeros(self.dim), np.zeros((self.dim, self.dim))
        self.rows, self.dropped = np.zeros((0, self.dim)), 0.0
        self.dual_sum = self.removed = self.coin_sum = self.coin_squares = self.peak = 0.0
        self.loss, self.gradient_sum, self.window = 0.0, np.zeros(self.dim), []
        self.aim()

    def aim(self):
        scale = np.where(self.scale, self.scale, self.unit)[()]
        self.metric = metric(self.norm, self.gram, scale)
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

    def sizes(self, g):
        """The scales that would suit this gradient."""
        entries = np.count_nonzero(g)
        return np.abs(g) * np.sqrt(entries if self.norm == "diagonal" else (1 + entries) / 5)

    def adopt_first_scale(self, g):
        self.scale = self.expected = self.unit = np.linalg.norm(g)
        if self.own:
            self.unit = max(np.abs(g[g != 0]).min(), self.spread * np.abs(g).max())
            self.scale = np.zeros(self.dim)
            if self.project:
                self.close_window()
                self.start, self.first = self.point, len(self.points)
                least = np.where(
                    g, np.maximum(self.sizes(g), self.sizes(g)[g != 0].max() * self.spread), 0
                )
                self.scale = np.maximum(least, self.unit)
        self.begin()

    def set_new_scales(self, g):
        known, wanted, largest = self.scale > 0, self.sizes(g), self.scale.max()
        if (share := (wanted[known] / self.scale[known]).max(initial=0)) > 0:
            wanted = np.maximum(wanted, np.minimum(wanted / share, largest))
        wanted = np.maximum(wanted, self.spread * (largest or wanted.max()))
        new = ~known & (g != 0)
        self.scale[new] = self.earlier[new] = wanted[new]
        self.aim()

    def top_up(self):
        self.bettor.wealth += self.endowment
        self.endowment *= 2

    def raise_scale(self, g):
        length = np.linalg.norm(g)
        if not self.own:
            self.top_up()
            self.scale = self.expected = self.unit = 2 * self.scale
            return
        wanted = np.minimum(self.sizes(g) * min(1, 2 * self.expected / length), 64 * self.scale)
        self.scale = np.where(wanted > 1.5 * self.scale, wanted, self.scale)
        if self.project:
            least = self.spread * self.scale.max()
            self.scale[1.5 * self.scale < least] = least
        if length > 2 * self.expected:
            self.expected *= 2
            if self.epsilon > 1e-5:
                self.top_up()

    def step(self, gradient):
        length = np.linalg.norm(gradient)
        if self.learns_scale and length > 0:
            if not self.lengths:
                self.adopt_first_scale(gradient)
            self.lengths.append(length)
            if self.own and not self.project:
                self.set_new_scales(gradient)
        self.points.append(self.point)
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
        excess = max(0, self.bettor.wealth - 1e30 * self.endowment)
        self.bettor.wealth -= excess
        self.removed += excess
        self.coin_sum += coin
        self.coin_squares += coin**2
        self.dual_sum += self.dual_length(surrogate) ** 2
        self.theta += surrogate
        self.learn_matrix(g)
        self.window += [np.linalg.norm(g)] * int(length > 0)
        self.clipped += dual > SLACK
        if self.learns_scale and (
            dual > SLACK or length > self.expected * (2 if self.own else 1024)
        ):
            self.raise_scale(gradient)
        self.aim()
        self.restart_if_due(length > 0 and len(self.lengths) == 9, lost_at_cap)
        if len(self.points) > self.closed + self.closed // 8 + self.dim // 1024:
            self.close_window()
        return self.point

    def restart_if_due(self, ninth, lost_at_cap):
        young = len(self.points) - self.began < 100 and self.learns_scale and self.epsilon <= 1e-5
        most = 100 if self.own else 4
        if ninth and not 1 / most <= np.median(self.lengths) / self.expected <= most:
            self.restart(np.median(self.lengths) / self.expected)
        elif lost_at_cap:
            self.restart()
        elif young and self.bettor.wealth > 8 * self.endowment:
            self.restart(wealth=self.bettor.wealth)

    @property
    def estimate(self):
        rounds, mean = len(self.points), self.recent
        if rounds > self.closed:
            kept = ((self.closed - self.first) / (rounds - self.first)) ** 9
            mean = kept * mean + (1 - kept) * np.mean(self.points[self.closed :], axis=0)
        if self.own and self.lengths and not self.project:
            shares = self.earlier / np.where(self.scale, self.scale, 1)
            mean = self.start + (mean - self.start) * np.where(shares < 1 / 3, shares, 1)
        return mean

    def close_window(self):
        self.recent, self.closed = self.estimate, len(self.points)
        self.earlier = self.scale * np.ones(self.dim)
        if self.learns_scale and len(self.window) >= 16:
            mean, self.window = np.sqrt(np.mean(np.square(self.window))), []
            self.peak = max(self.peak, mean)
            if (share := mean / self.peak) < 1 / 7:
                self.start, self.first = self.recent, self.closed
                self.restart(share, self.bettor.wealth * share**2)

    def learn_matrix(self, g):
        if self.sketch is None or self.sketch >= self.dim:
            self.gram += np.outer(g, g)
            return
        self.rows = np.vstack([self.rows, g])
        if len(self.rows) == 2 * self.sketch:
            self.rows, delta = shrink(self.rows, self.sketch)
            self.dropped += delta
        self.gram = self.rows.T @ self.rows + self.dropped * np.eye(self.dim)

    def restart(self, factor=1.0, wealth=None):
        self.restarts += 1
        self.exact_loss += self.loss
        self.exact_sum += self.gradient_sum
        self.scale, self.earlier = factor * self.scale, factor * self.earlier
        self.expected, self.unit = factor * self.expected, factor * self.unit
        self.begin(wealth)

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
        log = np.log(np.e + n * p * max(2, np.sqrt(k)) / (np.e * self.first_wealth))
        betting = 2 * n * max(np.sqrt(k * log), 2 * log)
        if self.removed > 0:
            betting = max(betting, -n * self.coin_sum - self.bettor.wealth - self.removed)
        direction = n * (np.sqrt(1 + self.dual_sum) + np.sqrt(self.dual_sum)) / np.sqrt(2)
        factor = 2 if self.project and self.reduction == "paper" else 1
        proven = factor * (self.endowment + betting + direction)
        return proven + self.exact_loss - self.exact_sum @ u
