"""The default estimators' loss beside Vowpal Wabbit, River and batch solvers, all run live."""

import itertools

import numpy as np
import pytest
import vowpalwabbit
from river import linear_model, preprocessing
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import varinorm as vn
from large_sets import held_out
from model_streams import AWKWARD, awkward_columns

VW_UNTUNED = {"VW": "", "VW --coin": "--coin", "VW --OjaNewton": "--OjaNewton"}
VW_RATES = [0.05, 0.15, 0.5, 1.5, 5, 15, 50, 150, 1e3, 1e4, 1e5]
FORMS = {
    "`sketch=64`": {"sketch": 64},
    '`norm="diagonal"`': {"norm": "diagonal"},
    '`method="betting"`': {"method": "betting"},
}


def vw_losses(data, folder):
    """The untuned modes' losses by name, and the loss at the best rate in hindsight."""
    X, y = data.rows
    text = folder / f"{data.name}.vw"
    dump_svmlight_file(X, y if data.regression else 2 * y - 1, str(text))
    lines = text.read_text().splitlines()
    text.write_text("".join(f"{line} ".replace(" ", " | ", 1) + "\n" for line in lines))

    def loss(options):
        kind = "squared" if data.regression else "logistic"
        workspace = vowpalwabbit.Workspace(f"-d {text} -c --quiet --loss_function {kind} {options}")
        mean = workspace.get_sum_loss() / len(y)
        workspace.finish()
        return mean / y.var() if data.regression else mean

    # VW clips to the range of the labels so far, which includes the one that it is predicting.
    unclipped = "--min_prediction -1e30 --max_prediction 1e30" if data.regression else ""
    untuned = {name: loss(options) for name, options in VW_UNTUNED.items()}
    return untuned, np.nanmin([loss(f"-l {rate} {unclipped}") for rate in VW_RATES])


def river_losses(data):
    scaled = preprocessing.StandardScaler
    models = {"River SGD": scaled() | linear_model.LogisticRegression()}
    if data.regression:
        models = {
            "River SGD": scaled() | linear_model.LinearRegression(),
            "River Bayesian": scaled() | linear_model.BayesianLinearRegression(),
            "River Bayesian, raw": linear_model.BayesianLinearRegression(),
        }
    X, y = data.rows
    losses = {}
    for name, model in models.items():
        predictions = []
        for row, label in zip(X, y.tolist(), strict=True):
            x = dict(enumerate(row.tolist()))
            predictions.append(
                model.predict_one(x) if data.regression else model.predict_proba_one(x)[True]
            )
            model.learn_one(x, label)
        with np.errstate(all="ignore"):
            losses[name] = data.loss(y, np.array(predictions))
    return losses


def test_progressive_loss(data_sets, report, tmp_path):
    ratios = []
    for data in data_sets:
        if data.task == "multiclass":
            continue
        ours = data.progressive_loss()
        untuned, tuned = vw_losses(data, tmp_path)
        untuned |= river_losses(data)
        best = min((name for name in untuned if np.isfinite(untuned[name])), key=untuned.get)
        ratios.append([ours / untuned[best], ours / tuned])
        report(
            "progressive loss",
            {
                "set": data.name,
                "rows × columns": "{:,} × {}".format(*data.rows[0].shape),  # noqa: RUF001
                "loss": ours,
                "best untuned peer": best,
                "over that peer": f"{ratios[-1][0]:.3f}",
                "over tuned VW": f"{ratios[-1][1]:.3f}",
            },
        )
    over_untuned, over_tuned = (f"{mean:.3f}" for mean in np.exp(np.log(ratios).mean(axis=0)))
    means = {"over that peer": over_untuned, "over tuned VW": over_tuned}
    report("progressive loss", {"set": "geometric mean", **means})


def test_forms(data_sets, report):
    for data in data_sets:
        default = data.progressive_loss()
        ratios = {
            name: f"{data.progressive_loss(**options) / default:.3f}"
            for name, options in FORMS.items()
        }
        report("loss of the forms", {"set": data.name, **ratios})


def test_merged_shards(data_sets, report):
    ratios = {}
    for data in data_sets:
        X, y, *test = held_out(*data.rows)
        merged = vn.merge(data.estimator().fit(X[i::4], y[i::4]) for i in range(4))
        whole = data.estimator().fit(X, y)
        ratios[data.name] = data.held_out_loss(merged, *test) / data.held_out_loss(whole, *test)
    worst, mean = max(ratios, key=ratios.get), np.exp(np.mean(np.log(list(ratios.values()))))
    row = {"geometric mean": f"{mean:.3f}", "worst": f"{ratios[worst]:.3f} ({worst})"}
    report("merged shards", row)


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_columns(report, kind):
    row = {"columns": kind}
    for rows, noise in itertools.product([200, 4000], [1, 0.01]):
        ratios = []
        for random in map(np.random.default_rng, range(9)):
            X, plain = awkward_columns(kind, random, rows + 4000)
            y = plain @ random.normal(size=plain.shape[1]) + noise * random.normal(size=len(X))
            batch = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-8, 3, 12)))
            own, best = (
                np.mean((model.fit(X[:rows], y[:rows]).predict(X[rows:]) - y[rows:]) ** 2)
                for model in (vn.OnlineRegressor(), batch)
            )
            ratios.append(own / best)
        row[f"{rows:,} rows, noise {noise}"] = f"{np.median(ratios):.2f}"
    report("awkward columns", row)
