"""Models with a basis beside LightGBM and River's adaptive random forest, all run live."""

import time

import lightgbm
import numpy as np
import pytest
from matplotlib.figure import Figure
from river import forest

import varinorm as vn
from conftest import DOCS
from large_sets import held_out

# These had no part in the design or its constants.
HELD_ASIDE = {"house8l", "weather", "pendigits", "phoneme", "w8a", "fashion_shirt"}
PLOTTED, PLOTTED_ROWS, SIZES = ("cpusmall", "phoneme", "weather"), 5400, (16, 48, 128, 512)


def with_last_label(data, X, y):
    """We follow the latest residuals, so on a time series the peers get the previous label."""
    return np.c_[X, np.r_[y[:1], y[:-1]]] if data.time_series else X


def boosted(data, **options):
    kind = lightgbm.LGBMRegressor if data.regression else lightgbm.LGBMClassifier
    return kind(verbose=-1, n_jobs=vn.num_threads(), **options)


def refitted_boosting(data, X, y):
    """Refitted on all earlier rows whenever the stream has grown by half."""
    X, start = with_last_label(data, X, y), 0
    targets = y if data.regression else np.eye(y.max() + 1)[y]
    predictions = np.empty(targets.shape)
    while start < len(y):
        ahead = slice(start, max(start + 1, start * 3 // 2))
        prior = 0 if data.regression else 1 / targets.shape[1]
        predictions[ahead] = (targets[:start].sum(0) + prior) / max(start + (prior > 0), 1)
        if start >= 40 and len(set(y[:start])) > 1:
            trees = 40 if start < 2000 or data.time_series else 100
            model = boosted(data, reg_lambda=1, n_estimators=trees)
            model.fit(X[:start], y[:start])
            if data.regression:
                predictions[ahead] = model.predict(X[ahead])
            else:  # a class that has not come yet keeps a share
                predictions[ahead] /= start
                predictions[ahead, model.classes_] += (1 - 1 / start) * model.predict_proba(
                    X[ahead]
                )
        start = ahead.stop
    return predictions


def adaptive_forest(data, X, y):
    model = forest.ARFClassifier(30, seed=0)
    if data.regression:  # its default leaves diverge on raw columns, and do worse on scaled ones
        model = forest.ARFRegressor(30, max_features=0.6, leaf_prediction="mean", seed=0)
    predictions = []
    for row, label in zip(with_last_label(data, X, y).tolist(), y.tolist(), strict=True):
        predictions.append(model.predict_one(x := dict(enumerate(row))) or 0)
        model.learn_one(x, label)
    return np.array(predictions)


def with_means(report, table, rows):
    for name, ratios in rows.items():
        report(table, {"set": name + "*" * (name in HELD_ASIDE), **ratios})
    for title, aside in ("geometric mean", False), ("geometric mean*", True):
        group = [ratios for name, ratios in rows.items() if (name in HELD_ASIDE) == aside]
        means = {key: float(np.exp(np.mean([np.log(r[key]) for r in group]))) for key in group[0]}
        report(table, {"set": title, **means})


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_progressive_loss(data_sets, report):
    rows = {}
    for data in data_sets:
        linear, additive, nonlinear = (
            data.progressive_loss(basis=basis) for basis in ("linear", "additive", "nonlinear")
        )
        boosting = data.loss(data.rows[1], refitted_boosting(data, *data.rows))
        rows[data.name] = {
            "additive over linear": additive / linear,
            "nonlinear over linear": nonlinear / linear,
            "nonlinear over refitted LightGBM": nonlinear / boosting,
        }
    with_means(report, "basis in a stream", rows)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_fit(data_sets, report):
    rows = {}
    for data in data_sets:
        if data.time_series:
            continue
        X, y, *test = held_out(*data.rows)
        results = []
        # Without a penalty LightGBM diverges on some sets of many classes, so it gets its better.
        for model in data.estimator(basis="nonlinear"), boosted(data), boosted(data, reg_lambda=1):
            start = time.perf_counter()
            model.fit(X, y)
            seconds = time.perf_counter() - start
            results.append((data.held_out_loss(model, *test), seconds))
        (loss, seconds), (their_loss, their_seconds) = results[0], min(results[1:])
        rows[data.name] = {
            "loss over LightGBM's": loss / their_loss,
            "time over LightGBM's": seconds / their_seconds,
        }
    with_means(report, "basis in fit", rows)


@pytest.mark.parametrize("classes", [0, 2, 10])
@pytest.mark.parametrize("columns", [10, 50])
def test_speed(race, report, classes, columns):
    random = np.random.default_rng(0)
    wide = random.normal(size=(50_000, 512))
    X = wide[:, :columns].copy()
    y = np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2] ** 2 + 0.3 * random.normal(size=len(X))
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
    kind = vn.OnlineClassifier if classes else vn.OnlineRegressor
    own, peers = race(
        lambda: len(kind(basis="nonlinear").progressive(X, y)),
        {"linear": lambda: len(kind().progressive(wide, y))},
        rounds=3,
    )
    row = {"target": f"{classes} classes" if classes else "a number", "columns": columns}
    ratio = {"over a linear model of 512 columns": own / peers["linear"]}
    report("basis speed", {**row, "µs a row": 1e6 * own, **ratio})


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_loss_against_time(data_sets, request):
    def ours(**options):
        return lambda data, X, y: data.estimator(**options).progressive(X, y)

    contenders = {
        "linear": [ours()],
        "additive": [ours(basis="additive")],
        "nonlinear, basis_size " + ", ".join(map(str, SIZES)): [
            ours(basis="nonlinear", basis_size=size) for size in SIZES
        ],
        "LightGBM, refitted": [refitted_boosting],
        "River's adaptive forest, 30 trees": [adaptive_forest],
    }
    plotted = [data for data in data_sets if data.name in PLOTTED]
    figure = Figure(figsize=(11, 4), dpi=110, layout="constrained")
    for axes, data in zip(figure.subplots(1, len(plotted), squeeze=False)[0], plotted, strict=True):
        X, y = (array[:PLOTTED_ROWS] for array in data.rows)
        for (name, runs), marker in zip(contenders.items(), "sDo^v", strict=True):
            points = []
            for run in runs:
                start = time.perf_counter()
                found = run(data, X, y)
                seconds = time.perf_counter() - start
                found = found.argmax(axis=1) if found.ndim == 2 else found
                loss = data.loss(y, found) if data.regression else np.mean(found != y)
                points.append((1e6 * seconds / len(y), loss))
            axes.plot(*np.transpose(points), marker=marker, label=name)
        ylabel = "squared error over variance" if data.regression else "error rate"
        axes.set(title=data.name, xscale="log", xlabel="µs a row", ylabel=ylabel)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    if request.config.getoption("--record"):
        figure.savefig(DOCS / "basis.png")
