"""Wide data for the batch fit. Each function gives X, y, test_X, test_y."""

import gzip
from pathlib import Path

import numpy as np

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


def held_out(X, y):
    """A quarter of the rows, at random."""
    order = np.random.default_rng(0).permutation(len(y))
    train, test = np.split(order, [3 * len(y) // 4])
    return X[train], y[train], X[test], y[test]


def fashion():
    def read(name, header):
        with gzip.open(FASHION / f"{name}-ubyte.gz") as stream:
            return np.frombuffer(stream.read(), np.uint8, offset=header)

    def part(name):
        pixels = read(f"{name}-images-idx3", 16).reshape(-1, 784)
        return pixels.astype(np.float32), read(f"{name}-labels-idx1", 8)

    return *part("train"), *part("t10k")


def embeddings(path):
    with np.load(path) as arrays:
        X, test_X = (arrays[name].astype(np.float32) for name in ("X", "X_test"))
        return X, arrays["y"], test_X, arrays["y_test"]


def random_relus(X, y, count):
    random = np.random.default_rng(0)
    directions = random.normal(size=(X.shape[1], count)) / X.shape[1] ** 0.5
    features = (X - X.mean(axis=0)) / X.std(axis=0) @ directions + random.normal(size=count)
    return held_out(np.maximum(features, 0).astype(np.float32), y)


def gaussian_classes(rows, dim, classes):
    """Correlated columns, about means that leave one row in five or so misclassified."""
    random = np.random.default_rng(0)
    y = random.integers(classes, size=rows)
    X = random.normal(size=(rows, dim)) + 3 / dim**0.5 * random.normal(size=(classes, dim))[y]
    mixing = np.arange(1, dim + 1)[:, None] ** -0.5 * random.normal(size=(dim, dim))
    return held_out((X @ mixing).astype(np.float32), y)
