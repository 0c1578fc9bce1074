"""Late labels on time series, beside recursive least squares or its logistic counterpart."""

import numpy as np
from scipy.special import expit

DELAYS = [3, 6, 24, 100]
FIRST = 200  # rows that are not counted, so that the peer is past its start


def peer_points(X, y, regression):
    """After each row. The peer gets columns standardised in hindsight, which we do not."""
    Z = np.c_[(X - X.mean(axis=0)) / np.where(X.std(axis=0), X.std(axis=0), 1), np.ones(len(y))]
    inverse, point, points = np.eye(Z.shape[1]), np.zeros(Z.shape[1]), np.empty_like(Z)
    inverse[-1, -1] = 1e3 if regression else 1
    for t, z in enumerate(Z):
        mean = point @ z if regression else expit(point @ z)
        curvature, direction = 1 if regression else mean * (1 - mean), inverse @ z
        shrink = 1 / (1 + curvature * direction @ z)
        points[t] = point = point - (mean - y[t]) * shrink * direction
        inverse -= curvature * shrink * np.outer(direction, direction)
    return Z, points


def own_points(model, X, y, classes):
    points = np.empty((len(y), X.shape[1] + 1))
    for t in range(len(y)):
        model.partial_fit(X[t : t + 1], y[t : t + 1], **classes)
        points[t] = np.append(model.coef_, model.intercept_)
    return np.c_[X, np.ones(len(y))], points


def late_loss(data, Z, points, delay):
    scores = np.sum(Z[FIRST:] * points[FIRST - delay : -delay], axis=1)
    return data.loss(data.rows[1][FIRST:], scores if data.regression else expit(scores))


def test_late_labels(data_sets, report):
    for data in (data for data in data_sets if data.time_series):
        X, y = data.rows
        classes = {} if data.regression else {"classes": [0, 1]}
        peer = peer_points(X, y, data.regression)
        default = own_points(data.estimator(), X, y, classes)
        row = {"set": data.name}
        for delay in DELAYS:
            told = data.estimator(horizon=delay).progressive(X, y, **classes)
            own = late_loss(data, *default, delay), data.loss(y[FIRST:], told[FIRST:])
            ratios = (f"{loss / late_loss(data, *peer, delay):.2f}" for loss in own)
            row[f"{delay} rows late"] = " / ".join(ratios)
        report("late labels", row)
