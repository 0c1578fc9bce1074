"""Log links beside glum, intervals beside a band of one width, and what outputs and errors cost."""

import glum
import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import train_test_split

import varinorm as vn

WARM_UP, CHUNK, WINDOW = 1000, 50, 500


def amounts(folder, name):
    """Rows, rates, exposures and the power."""
    if name.startswith("bikes"):
        frame = pd.read_csv(folder / "bike_hour.csv.gz")
        X = frame.drop(columns=["instant", "dteday", "casual", "registered", "cnt"])
        X = X.astype(dict.fromkeys(["hr", "mnth", "weekday", "weathersit"], str))
        return X, frame.cnt, np.ones(len(X)), 1 if "Poisson" in name else 2
    frame = pd.read_csv(folder / "claims.csv.gz")
    frame = frame[frame.nclaims > 0] if "Gamma" in name else frame
    total, exposure, power = {
        "claim counts, Poisson": (frame.nclaims, frame.expo, 1),
        "claim costs, Tweedie": (frame.amount, frame.expo, 1.5),
        "claim sizes, Gamma": (frame.amount, frame.nclaims, 2),
    }[name]
    return frame.drop(columns=["expo", "nclaims", "amount"]), total / exposure, exposure, power


@pytest.mark.parametrize(
    "name",
    [
        "claim counts, Poisson",
        "claim costs, Tweedie",
        "claim sizes, Gamma",
        "bikes, Poisson",
        "bikes, Gamma",
    ],
)
def test_log_links(name, data_sets, race, report):
    X, y, exposures, power = amounts(data_sets[0].path.parents[1] / "tables", name)
    arrays = pd.get_dummies(X, drop_first=True), y, exposures
    X, new_X, y, new_y, weights, new_weights = train_test_split(
        *(np.asarray(array, float) for array in arrays), random_state=0
    )
    ours = vn.OnlineRegressor("tweedie", power=power)
    peer = glum.GeneralizedLinearRegressor(
        family=glum.TweedieDistribution(power), alpha=1e-8, link="log"
    )
    own, peers = race(
        lambda: ours.fit(X, y, weights) and 1, {"glum": lambda: peer.fit(X, y, weights) and 1}
    )
    stream = vn.OnlineRegressor("tweedie", power=power).partial_fit(X, y, weights)

    def gain(model):
        constant, own = (
            mean_tweedie_deviance(new_y, means, sample_weight=new_weights, power=power)
            for means in (0 * new_y + np.average(y, weights=weights), model.predict(new_X))
        )
        return constant - own

    row = {"problem": name, "speed of fit over glum": peers["glum"] / own}
    for title, model in ("fit", ours), ("one pass", stream):
        row[f"{title}: gain"] = gain(model) / gain(peer)
        row[f"{title}: total"] = f"{weights @ model.predict(X) / (weights @ y) - 1:+.1%}"
    report("log links", row)


def interval_score(ends, y):
    lower, upper = ends.T
    return np.mean(upper - lower + 20 * (np.maximum(lower - y, 0) + np.maximum(y - upper, 0)))


def streamed(X, y, horizon, step):
    """Our intervals, and the same predictions with the quantiles of their latest errors."""
    model = vn.OnlineRegressor(intervals=True, horizon=horizon)
    errors = list(y[:WARM_UP] - model.progressive(X[:WARM_UP], y[:WARM_UP]))
    ours, band = [], []
    for start in range(WARM_UP, len(y), step):
        rows = slice(start, start + step)
        predictions = model.predict(X[rows])
        ours.append(model.predict_interval(X[rows]))
        band.append(predictions[:, None] + np.quantile(errors[-WINDOW:], [0.05, 0.95]))
        errors += list(y[rows] - predictions)
        model.partial_fit(X[rows], y[rows])
    return np.vstack(ours), np.vstack(band)


def test_intervals(data_sets, report):
    ratios = {}
    for data in (data for data in data_sets if data.regression):
        X, y = data.rows
        row = {"set": data.name}
        for title, horizon, step in ("next row", 1, 1), ("any distance", None, CHUNK):
            ours, band = streamed(X, y, horizon, step)
            later = y[WARM_UP:]
            row[f"{title}: coverage"] = 100 * np.mean((ours[:, 0] <= later) & (later <= ours[:, 1]))
            row[key := f"{title}: score"] = interval_score(ours, later) / interval_score(
                band, later
            )
            ratios.setdefault(key, []).append(row[key])
        report("intervals", row)
    report("intervals", {"set": "geometric mean", **{k: gmean(v) for k, v in ratios.items()}})


@pytest.mark.parametrize(("dim", "rows"), [(9, 300_000), (60, 100_000), (256, 30_000)])
def test_costs(dim, rows, race, report):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, dim))
    Y = X @ random.normal(size=(dim, 10)) + random.normal(size=(rows, 10))
    y, levels = Y[:, 0].copy(), np.linspace(0.05, 0.95, 10)
    pairs = {
        "ten targets": [({}, Y), ({}, y)],
        "ten quantiles": [({"loss": "quantile", "quantile": q}, y) for q in (levels, 0.5)],
        "intervals": [({"intervals": True}, y), ({}, y)],
    }

    def learning(call, options, targets):
        return lambda: getattr(vn.OnlineRegressor(**options), call)(X, targets) and 1

    contenders = {
        (f"{name}, {call}", side): learning(call, *pair[side])
        for call in ("partial_fit", "fit")
        for name, pair in pairs.items()
        for side in (0, 1)
    }
    model = vn.OnlineRegressor().fit(X, y)
    square, product = random.normal(size=(dim, dim)), np.empty_like(X)
    contenders["score_std", 0] = lambda: len(model.score_std(X))
    contenders["score_std", 1] = lambda: len(np.matmul(X, square, out=product))
    _, seconds = race(lambda: 1, contenders, rounds=3)
    report("costs", {"d": dim, **{k: seconds[k, 0] / seconds[k, 1] for k, _ in contenders}})
