"""Learn classes one after another from frozen embeddings, and forget none of them.

    python examples/continual_learning.py [FILE.npz]

A file holds embeddings `X` and `X_test`, with labels `y` and `y_test`. Without one, scikit-learn's
digits go through a frozen random layer.
"""

import sys
import warnings

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import varinorm as vn


def embedded_digits(width=500):
    pixels, digits = load_digits(return_X_y=True)
    layer = np.random.default_rng(0).normal(size=(64, width))
    embeddings = np.maximum((pixels - pixels.mean(axis=0)) @ layer, 0)
    return train_test_split(embeddings, digits, random_state=0)


def accuracies(X, test_X, y, test_y):
    exact, online = vn.OnlineClassifier(method="ridge"), vn.OnlineClassifier()
    # The default method takes such a stream for drift, and warns that it is forgetting.
    with warnings.catch_warnings(action="ignore"):
        for label in np.unique(y):
            for model in (exact, online):
                model.partial_fit(X[y == label], y[y == label])
    models = {
        'method="ridge", class by class': exact,
        'method="ridge", all at once': vn.OnlineClassifier(method="ridge").fit(X, y),
        "the default, class by class": online,
        "the default's fit, all at once": vn.OnlineClassifier().fit(X, y),
    }
    return {name: model.score(test_X, test_y) for name, model in models.items()}


def main(path=None):
    if path is None:
        parts = embedded_digits()
    else:
        with np.load(path) as arrays:
            parts = [arrays[name] for name in ("X", "X_test", "y", "y_test")]
    results = accuracies(*parts)
    for name, accuracy in results.items():
        print(f"{name:34}{accuracy:7.1%}")
    return results


if __name__ == "__main__":
    main(*sys.argv[1:])
