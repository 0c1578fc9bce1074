"""Tables for the tests of the command line."""

import sys

import numpy as np
import pandas as pd

COMMAND = [sys.executable, "-m", "varinorm"]


def houses(n=2_000):
    random = np.random.default_rng(0)
    area, age = random.uniform(30, 200, n).round(1), random.integers(90, size=n).astype(float)
    town = random.choice(["Ely", "St Ives", "March"], n)
    price = (
        1_000 * area - 300 * age + 40_000 * (town == "Ely") + random.normal(0, 3_000, n)
    ).round()
    age[random.random(n) < 0.05] = np.nan
    ids = [f"h{i}" for i in range(n)]
    return pd.DataFrame({"id": ids, "area": area, "price": price, "age": age, "town": town})


def points(n=2_000, classes=2):
    random = np.random.default_rng(1)
    y = random.integers(classes, size=n)
    X = (random.normal(size=(n, 3)) + 3 * np.eye(3)[y]).round(3)
    return pd.DataFrame(X, columns=list("abc")).assign(label=y)
