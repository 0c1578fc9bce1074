"""`explain`, the importances, and what the command line makes of them."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.metrics import mean_tweedie_deviance, roc_auc_score

import varinorm as vn
from varinorm.cli import main

pytestmark = pytest.mark.interface


def shops(rows=3000):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "price": random.normal(5e4, 1e3, rows),
            "noise": np.where(random.random(rows) < 0.1, np.nan, random.normal(0, 1e-3, rows)),
            "town": random.choice(["Ely", "March", "Soham"], rows),
            "note": [
                f"a {word} day at shop {i}"
                for i, word in enumerate(random.choice(["good", "bad"], rows))
            ],
        }
    )
    y = (frame.price - 5e4) / 500 + frame.town.map({"Ely": 0, "March": 1, "Soham": 3})
    return frame, (y + frame.note.str.contains("good") + random.normal(0, 0.3, rows)).to_numpy()


@pytest.mark.parametrize(
    "options",
    [{}, {"crosses": [("town", "note")]}, {"basis": "additive"}, {"norm": "diagonal"}],
    ids=str,
)
@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_parts_add_up_and_importances_are_their_sizes(options, call):
    frame, y = shops()
    model = getattr(vn.OnlineRegressor(**options), call)(frame, y)
    parts, importances = model.explain(frame), model.feature_importances_
    assert_allclose(parts.sum(1) + model.baseline_, model.predict(frame), atol=1e-4)
    assert_allclose(importances[:2], parts.std(0)[:2], rtol=0.1, atol=0.01)
    assert (importances.argmax(), importances.argmin()) == (0, 1)
    if "crosses" not in options:
        assert_allclose(importances[:3], [2, 0, 1.25], atol=0.15)


@pytest.mark.parametrize(
    "options", [{}, {"method": "ridge"}, {"basis": "additive", "method": "ridge"}], ids=str
)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_classes(options, classes, container):
    X = np.random.default_rng(0).normal(size=(10_000, 3)) * [1, 1e3, 1] + 7
    y = np.digitize(X[:, 1] + 500 * X[::-1, 2], [3000, 4000][: classes - 1])
    model = vn.OnlineClassifier(**options).partial_fit(container(X), np.array(["c", "a", "b"])[y])
    parts = model.explain(container(X[:500]))
    assert_allclose(parts.sum(1) + model.baseline_, model.decision_function(X[:500]), atol=1e-4)
    assert model.feature_importances_.argmax() == 1


def test_a_nonlinear_model_and_a_merge_rank_columns():
    X = np.random.default_rng(0).normal(size=(4000, 3))
    model = vn.OnlineRegressor(basis="nonlinear", basis_size=32).fit(X, X[:, 0] * X[:, 2])
    assert model.feature_importances_[1] < 0.1 * model.feature_importances_[[0, 2]].min()
    X[2000:, 0] += 5
    shards = [vn.OnlineRegressor().partial_fit(part, part @ [1, 2, 0]) for part in np.split(X, 2)]
    assert_allclose(vn.merge(shards).feature_importances_, X.std(0) * [1, 2, 0], atol=0.01)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame, y = shops()
    counts = np.random.default_rng(0).poisson(np.exp(y / 3))
    frame.drop(columns="note").assign(y=y, sold=counts).to_csv("shops.csv", index=False)

    def run(line):
        status, printed = main(line.split()), capsys.readouterr()
        assert not status, printed.err
        return json.loads(printed.out) if "--json" in line else printed.out

    return run


def test_the_command_line_keeps_intervals_and_ranks_columns(run):
    run("fit shops.csv --target y --ignore sold --model m")
    run("predict m shops.csv --interval 0.8 --output out.csv")
    data, found = pd.read_csv("shops.csv"), pd.read_csv("out.csv")
    assert_allclose(found[["lower", "upper"]], vn.load("m").predict_interval(data, 0.8))
    assert data.y.between(found.lower, found.upper).mean() == pytest.approx(0.8, abs=0.03)
    facts, words = run("inspect m --json"), run("inspect m").split("typical part")[1]
    assert words.index("price") < words.index("town") < words.index("noise")
    errors = dict(zip(facts["feature_names"], facts["standard_errors"], strict=True))
    assert errors["price"] == pytest.approx(0.583 / 1e3 / 3000**0.5, rel=0.1)
    assert errors["town=Ely"] is None
    run("fit shops.csv --target y --ignore sold --model m --no-shuffle")
    assert run("inspect m --json")["standard_errors"] is None


@pytest.mark.parametrize("passes", ["", "--passes 1", "--passes 4"])
def test_the_command_line_fits_counts_quantiles_and_several_targets(run, passes):
    data = pd.read_csv("shops.csv")
    facts = run(f"fit shops.csv --target sold --ignore y --power 1.3 --model m --json {passes}")
    run("predict m shops.csv --output out.csv")
    deviances = [
        mean_tweedie_deviance(data.sold, means, power=1.3)
        for means in (pd.read_csv("out.csv").prediction, 0 * data.y + data.sold.mean())
    ]
    assert facts["constant_loss"] == pytest.approx(deviances[1])
    assert (facts["saved_loss"] or facts["loss"]) == pytest.approx(deviances[0], rel=0.05)

    run(f"fit shops.csv --target y --ignore sold --quantile 0.1,0.9 --model m {passes}")
    run("predict m shops.csv --output out.csv")
    found = pd.read_csv("out.csv")
    assert data.y.between(found["quantile_0.1"], found["quantile_0.9"]).mean() == pytest.approx(
        0.8, abs=0.04
    )

    run(f"fit shops.csv --target y --target sold --model m {passes}")
    run("fit shops.csv --resume m --model m")
    run("predict m shops.csv --interval 0.9 --output out.csv")
    found = pd.read_csv("out.csv")
    assert_allclose(found[["prediction_y", "prediction_sold"]], vn.load("m").predict(data))
    assert (found.lower_sold < found.upper_sold).all()
    assert "for 'sold'" in run("inspect m")


def test_the_summary_has_the_auc(run):
    data = pd.read_csv("shops.csv")
    data.assign(y=data.y > 6).drop(columns="town").to_csv("rare.csv", index=False)
    facts = run("fit rare.csv --target y --model m --json")
    expected = roc_auc_score(data.y > 6, vn.load("m").decision_function(data))
    assert facts["saved_auc"] == pytest.approx(expected, abs=1e-4)
    assert "area under the ROC curve" in run("inspect m")
