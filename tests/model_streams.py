"""Streams and helpers for the tests of the linear model's core."""

import numpy as np
from scipy.special import logsumexp

from varinorm._core import LinearModel

# One of each way to hold the matrix.
FORMS = {
    "dense": {},
    "sketch": {"sketch": 3},
    "diagonal": {"norm": "diagonal"},
    "betting": {"method": "betting"},
}


def stream(rows, width, classes=0, noise=0.5, seed=0):
    """Correlated columns away from the origin, and a noisy linear response."""
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(rows, width))
    X = hidden @ (np.eye(width) + rng.normal(size=(width, width)) / (2 * np.sqrt(width))) + 3
    scores = hidden @ rng.normal(size=(width, max(classes, 1))) / np.sqrt(width)
    if not classes:
        return X, 10 + scores[:, 0] + noise * rng.normal(size=rows)
    return X, np.argmax(scores + noise * rng.gumbel(size=scores.shape), axis=1).astype(float)


AWKWARD = ["nearly equal", "heavy-tailed", "sparse measurements", "categories", "powers"]


def awkward_columns(kind, rng, rows):
    """Columns, and the well-conditioned ones with the same span, on which the signal is spread."""
    plain = rng.normal(size=(rows, 20))
    if kind == "nearly equal":
        return plain[:, :1] + np.r_[0, np.full(19, 1e-3)] * plain, plain
    X = {
        "heavy-tailed": np.exp(plain),
        "sparse measurements": np.exp(plain) * (rng.random(plain.shape) < 0.02),
        "categories": np.eye(20)[np.minimum(rng.zipf(1.5, rows), 20) - 1],
        "powers": np.vander(3 + 3 * np.tanh(plain[:, 0]), 5),
    }[kind]
    return X, X


def new_model(width, classes=0, domain=None, **options):
    options.setdefault("loss", "logistic" if classes else "squared")
    options.setdefault("horizon", 1)
    return LinearModel(width, classes, domain=domain and domain._core(), **options)


def fitted(X, y, classes=0, shuffled=True, **options):
    model = new_model(X.shape[1], classes, **options)
    model.learn(X, y, shuffled=shuffled)
    return model


def continued(model, X, y, weights=None):
    """Learns the rows, and returns their progressive scores."""
    return model.learn(X, y, weights, progressive=True)


def progressive(X, y, classes=0, weights=None, **options):
    return continued(new_model(X.shape[1], classes, **options), X, y, weights)


def losses(scores, y, classes=0):
    """Squared error or log-loss, for each row."""
    if not classes:
        return (scores[:, 0] - y) ** 2
    if classes == 2:
        return np.logaddexp(0, (1 - 2 * y) * scores[:, 0])
    return logsumexp(scores, axis=1) - scores[np.arange(len(y)), y.astype(int)]
