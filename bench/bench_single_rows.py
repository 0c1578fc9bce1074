"""The cost of one row through the Python interfaces, against scikit-learn's and River's."""

import time
import tracemalloc

import numpy as np
import pytest
from river import linear_model
from sklearn.linear_model import SGDClassifier, SGDRegressor

import varinorm as vn
import varinorm.river


def stream(rows, width):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, width))
    return X, X @ random.normal(size=width) + random.normal(size=rows)


@pytest.mark.parametrize("width", [10, 50])
@pytest.mark.parametrize("task", ["classifier", "regressor"])
def test_partial_fit(race, report, task, width):
    X, y = stream(5_000, width)
    ours, peer = vn.OnlineRegressor(), SGDRegressor()
    if task == "classifier":
        ours, peer, y = vn.OnlineClassifier(), SGDClassifier("log_loss"), (y > 0).astype(int)

    def contender(model, count):
        model.fit(X[:500], y[:500])
        rows = [(X[t : t + 1], y[t : t + 1]) for t in range(count)]

        def learn():
            for row, target in rows:
                model.partial_fit(row, target)
            return count

        return learn

    seconds, peers = race(contender(ours, len(y)), {"sgd": contender(peer, 300)}, rounds=3)
    row = {"call": f"{task}'s `partial_fit`", "features": width, "µs a row": seconds * 1e6}
    row |= {"peer": f"`{type(peer).__name__}`", "its µs": peers["sgd"] * 1e6}
    report("single rows", {**row, "times faster": peers["sgd"] / seconds})


@pytest.mark.parametrize("width", [6, 16, 50])
def test_river(race, report, width):
    X, y = stream(5_000, width)
    names = [f"x{i}" for i in range(width)]
    rows = [dict(zip(names, row, strict=True)) for row in X.tolist()]

    def contender(kind):
        def learn():
            model = kind()
            for x, target in zip(rows, y.tolist(), strict=True):
                model.predict_one(x)
                model.learn_one(x, target)
            return len(rows)

        return learn

    peer = linear_model.BayesianLinearRegression
    seconds, peers = race(contender(varinorm.river.OnlineRegressor), {"river": contender(peer)})
    row = {"call": "`predict_one` and `learn_one`", "features": width, "µs a row": seconds * 1e6}
    row |= {"peer": f"`{peer.__name__}`", "its µs": peers["river"] * 1e6}
    report("single rows", {**row, "times faster": peers["river"] / seconds})


@pytest.mark.parametrize("rows", [200_000, 2_000_000])
def test_memory_mapped(report, tmp_path, rows):
    X, y = stream(200_000, 32)
    np.save(tmp_path / "X.npy", np.tile(X.astype(np.float32), (rows // len(y), 1)))
    X, y = np.load(tmp_path / "X.npy", mmap_mode="r"), np.tile(y, rows // len(y))
    for method in ("partial_fit", "fit"):
        learn = getattr(vn.OnlineRegressor(), method)
        tracemalloc.start()
        start = time.perf_counter()
        learn(X, y)
        seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row = {"call": f"`{method}`", "rows": rows, "file MB": X.nbytes / 1e6, "seconds": seconds}
        report("memory-mapped", {**row, "MB allocated by Python": round(peak / 1e6, 1)})
