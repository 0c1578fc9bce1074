import json
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import log_loss

import varinorm as vn
from cli_tables import COMMAND, houses, points
from varinorm.cli import refit, training

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def test_a_raw_table_from_fit_to_predictions(run, fit, predict):
    frame = houses()
    frame.to_csv("houses.csv")
    facts = fit("houses.csv --target price --model m")
    assert (facts["rows"], facts["features"], facts["task"]) == (2_000, 6, "regression")
    assert facts["constant_loss"] == pytest.approx(frame.price.var(ddof=0))
    assert facts["loss"] < 0.05 * facts["constant_loss"]
    words = run("fit houses.csv --target price")
    for remark in ("'id': left out", "'town': text, 3 categories", "empty cells", "index"):
        assert remark in words

    new = frame[["town", "age", "area"]].assign(other=1)
    new.to_csv("new.csv", index=False)
    predictions = predict("m new.csv").prediction
    assert np.mean((predictions - frame.price) ** 2) < 0.02 * frame.price.var()
    np.testing.assert_allclose(vn.load("m").predict(new), predictions, rtol=1e-12)
    described = json.loads(run("inspect m --json"))
    coefficients = dict(zip(described["feature_names"], described["coef"][0], strict=True))
    assert coefficients["area"] == pytest.approx(1_000, rel=0.02)
    assert "town=Ely" in run("inspect m")
    new.drop(columns="age").to_csv("new.csv")
    assert "needs the columns 'age'" in run("predict m new.csv", 1)


@pytest.mark.usefixtures("small_batches")
def test_a_spreadsheets_file_gives_the_same_model(fit):
    frame = houses()
    frame.to_csv("clean.csv", index=False)
    lines = frame.to_csv(sep=";", decimal=",", index=False).splitlines()
    lines = ["House prices;;;;", ";;;;", *lines[:700], ";;;;", *lines[700:], ";;;;", ""]
    with open("sheet.csv", "w", encoding="utf-8-sig", newline="") as file:
        file.write("\r\n".join(lines))
    frame.to_parquet("table.parquet")
    for name in ("clean.csv", "sheet.csv", "table.parquet"):
        fit(f"{name} --target price --model {name}.vn")
        np.testing.assert_array_equal(vn.load(f"{name}.vn").coef_, vn.load("clean.csv.vn").coef_)


@pytest.mark.parametrize("name", ["data.csv.gz", "data.tsv", "data.npy", "one-based", "zero-based"])
def test_every_format_learns_as_the_estimator_does(fit, predict, name):
    frame = points()
    X, y = frame[list("abc")].to_numpy(), frame.label
    frame.to_csv("data.csv.gz", index=False)
    frame.to_csv("data.tsv", sep="\t", index=False, header=False)
    np.save("data.npy", frame.to_numpy())
    dump_svmlight_file(X, y, "one-based", zero_based=False)
    dump_svmlight_file(X, y, "zero-based")
    model = vn.OnlineClassifier()
    facts = fit(f"{name} --model m")
    assert (facts["task"], facts["features"], facts["classes"]) == ("classification", 3, [0, 1])
    assert facts["loss"] == pytest.approx(log_loss(y, model.progressive(X, y)))
    assert fit(f"{name} --model once --passes 1")["saved_loss"] is None
    np.testing.assert_allclose(vn.load("once").predict_proba(X), model.predict_proba(X), atol=1e-8)
    model.fit(X, y)
    np.testing.assert_allclose(vn.load("m").predict_proba(X), model.predict_proba(X), atol=1e-8)
    assert facts["saved_loss"] == pytest.approx(log_loss(y, model.predict_proba(X)))
    model.save("from-python")
    for saved in ("m", "from-python"):
        written = predict(f"{saved} {name}")
        np.testing.assert_allclose(written.probability_1, model.predict_proba(X)[:, 1], atol=1e-8)
        np.testing.assert_array_equal(written.prediction, model.predict(X))


@pytest.mark.usefixtures("small_batches")
def test_a_file_sorted_by_class_is_shuffled(fit):
    frame = points(3_000, classes=3).replace({"label": {0: "c", 1: "a", 2: "b"}})
    frame.sort_values("label").to_csv("sorted.csv", index=False)
    facts = fit("sorted.csv --model m")
    assert facts["shuffled"]
    assert facts["rows"] == 3_000
    assert vn.load("m").score(frame, frame.label) > 0.95
    assert not fit("sorted.csv --no-shuffle")["shuffled"]


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("options", ["", "--method ridge", "--class-weight balanced", "--shuffle"])
def test_the_saved_model_is_the_estimators_and_is_the_one_described(run, fit, options):
    frame = points(3_000, 3).sort_values("a").replace({"label": dict(enumerate("xyz"))})
    frame.to_csv("data.csv", index=False)
    X, y = frame[list("abc")], frame.label
    facts, saved = fit(f"data.csv --model m {options}"), vn.load("m")
    assert facts["saved_loss"] == pytest.approx(log_loss(y, saved.predict_proba(X)))
    assert facts["saved_accuracy"] == pytest.approx(saved.score(X, y))
    expected = clone(saved).fit(X, y).predict_proba(X)
    assert facts["saved_loss"] == pytest.approx(log_loss(y, expected), rel=2e-3)
    assert json.loads(run("inspect m --json"))["saved_loss"] == facts["saved_loss"]
    assert f"{facts['saved_loss']:.4g}" in run("inspect m")


@pytest.mark.parametrize("passes", [2, 5, 20])
def test_passes_are_bounded(run, fit, monkeypatch, passes):
    points(3_000).to_csv("data.csv", index=False)
    best, kinds = fit("data.csv --model m")["saved_loss"], []

    def counting(request, batches, sum_rows=refit._core.sum_rows):
        kinds.append("points" in request)
        return sum_rows(request, batches)

    monkeypatch.setattr(refit._core, "sum_rows", counting)
    assert fit(f"data.csv --model m --passes {passes}")["saved_loss"] < 1.03 * best
    assert 0 < sum(kinds) < passes
    assert "at least 1" in run("fit data.csv --passes 0", 1)


def test_drift_is_followed_to_the_end_only_on_request(fit):
    frame = points(4_000)
    frame.to_csv("steady.csv", index=False)
    frame.loc[3_000:, "label"] = 1 - frame.label
    frame.to_csv("drifting.csv", index=False)
    assert fit("steady.csv --model m")["notes"] == []
    assert "--no-shuffle" in fit("drifting.csv --model m")["notes"][0]
    assert vn.load("m").score(frame, frame.label) > 0.7
    for options in ("--no-shuffle", "--resume m"):
        fit(f"drifting.csv --model m {options}")
        assert vn.load("m").score(frame[3_000:], frame.label[3_000:]) > 0.9


def by_region(n=3_000):
    """Each run of 100 rows has a level of its own, which no column shows."""
    frame = points(n).drop(columns="label")
    level = np.random.default_rng(2).normal(0, 3, n // 100).repeat(100)
    return frame.assign(y=(frame.a - 2 * frame.b + level).round(3))


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("estimator", [vn.OnlineRegressor, vn.OnlineClassifier])
def test_an_ordered_file_gives_its_own_loss_and_a_model_of_every_row(fit, estimator):
    frame = by_region()
    if estimator is vn.OnlineClassifier:
        frame["y"] = frame.y > 0
    frame.to_csv("data.csv", index=False)
    in_order = pytest.approx(fit("data.csv --no-shuffle")["loss"], rel=1e-12)
    assert fit("data.csv --model m")["loss"] == in_order
    X, y = frame[list("abc")], frame.y
    assert vn.load("m").n_samples_seen_ == len(y)
    assert vn.load("m").score(X, y) > estimator().fit(X, y).score(X, y) - 0.01


@pytest.mark.usefixtures("small_batches")
def test_ctrl_c_in_a_further_pass_keeps_the_first(run, fit, monkeypatch):
    by_region().to_csv("data.csv", index=False)
    table = pd.read_csv("data.csv")
    first = vn.OnlineRegressor().partial_fit(table.iloc[:, :-1], table.iloc[:, -1])

    def interrupting(*arguments, sum_rows=refit._core.sum_rows):
        signal.raise_signal(signal.SIGINT)
        return sum_rows(*arguments)

    monkeypatch.setattr(refit._core, "sum_rows", interrupting)
    assert json.loads(run("fit data.csv --model m --json", 130))["model"] == "m.checkpoint"
    np.testing.assert_allclose(vn.load("m.checkpoint").coef_, first.coef_, atol=1e-9)
    monkeypatch.setattr(refit._core, "sum_rows", interrupting.__kwdefaults__["sum_rows"])
    facts = fit("data.csv --model m --resume m.checkpoint")
    assert (facts["rows"], facts["total_rows"], facts["saved_by"]) == (0, len(table), "optimum")


def test_an_ordered_pipe_gives_the_files_model(tmp_path, fit):
    by_region().to_csv("data.csv", index=False)
    fit("data.csv --model m")
    text = (tmp_path / "data.csv").read_bytes()
    subprocess.run([*COMMAND, "fit", "-", "--model", "piped"], input=text, check=True)
    np.testing.assert_array_equal(vn.load("piped").coef_, vn.load("m").coef_)


@pytest.mark.usefixtures("small_batches")
def test_a_pipe_too_long_to_keep_is_still_learned(fit, monkeypatch):
    by_region().to_csv("data.csv", index=False)
    monkeypatch.setattr(training, "MOST_PIPE_BYTES", 1_000)
    with open("data.csv") as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert "too long to keep" in fit("- --model m")["notes"][0]
    assert vn.load("m").n_samples_seen_ == 3_000


def test_resuming_an_ordered_stream_goes_on_from_the_model_that_followed_it(fit):
    frame = by_region()
    for name, rows in {"whole": frame, "first": frame[:1_500], "second": frame[1_500:]}.items():
        rows.to_csv(name, index=False)
    halves = fit("first --model m")["loss"], fit("second --resume m --model m")["loss"]
    assert np.mean(halves) == pytest.approx(fit("whole --model w")["loss"])
    assert vn.load("m").n_samples_seen_ == len(frame)
    assert vn.load("m").score(frame, frame.y) > vn.load("w").score(frame, frame.y) - 0.05


@pytest.mark.usefixtures("small_batches")
def test_a_late_label_adds_a_class(run, fit):
    frame = pd.concat([points(1_000), points(2_000, classes=3)]).replace({"label": {2: -5}})
    frame.to_csv("data.csv", index=False)
    assert fit("data.csv --model m")["classes"] == [-5, 0, 1]
    assert vn.load("m").score(frame, frame.label) > 0.95
    pd.concat([points(1_000), points().assign(label=lambda f: f.a)]).to_csv("data.csv", index=False)
    assert "line 1002" in run("fit data.csv", 1)


@pytest.mark.usefixtures("small_batches")
def test_a_libsvm_file_may_widen_late_to_a_million_features(fit):
    frame = points()
    X = scipy.sparse.lil_array((2_000, 1_000_000))
    X[:, 1:4] = frame[list("abc")].to_numpy()
    X[1_500:, 999_999] = 1
    X[1_700:, 0] = frame.label[1_700:]
    X = scipy.sparse.csr_matrix(X)
    dump_svmlight_file(X, frame.label, "wide")
    facts = fit("wide --model m")
    assert (facts["features"], facts["form"]) == (1_000_000, "dense")
    model = vn.load("m")
    assert model.score(X, frame.label) > 0.95
    np.testing.assert_allclose(model.decision_function(X), X @ model.coef_[0] + model.intercept_)


def test_resuming_on_more_data_equals_one_run(run, fit):
    frame = points()
    frame.to_csv("whole.csv", index=False)
    frame[:1_200].to_csv("first.csv", index=False)
    frame[1_200:].iloc[:, ::-1].to_csv("second.csv", index=False)
    fit("whole.csv --model whole --passes 1")
    fit("first.csv --model m --passes 1")
    facts = fit("second.csv --resume m --model m")
    assert (facts["rows"], facts["total_rows"]) == (800, 2_000)
    np.testing.assert_allclose(vn.load("m").coef_, vn.load("whole").coef_, rtol=1e-7)
    for option, value in (("--loss", "hinge"), ("--ignore", "a"), ("--text", "a")):
        assert f"{option} cannot change" in run(f"fit second.csv --resume m {option} {value}", 1)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("order", ["--no-shuffle", "--shuffle"])
def test_ctrl_c_keeps_the_model_and_resume_finishes_the_file(run, fit, monkeypatch, order):
    points().to_csv("data.csv", index=False)
    fit(f"data.csv --model whole {order}")
    add = training.Scorecard.add

    def interrupted(scorecard, *rows):
        losses = add(scorecard, *rows)
        if scorecard.rows == 1_000:
            signal.raise_signal(signal.SIGINT)
        return losses

    with monkeypatch.context() as patch:
        patch.setattr(training.Scorecard, "add", interrupted)
        assert "--resume interrupted-1.vn" in run(f"fit data.csv {order}", 130)
    assert fit("data.csv --resume interrupted-1.vn --model m")["rows"] == 1_000
    np.testing.assert_array_equal(vn.load("m").coef_, vn.load("whole").coef_)


@pytest.mark.usefixtures("small_batches")
def test_a_bad_row_gives_its_line_and_loses_nothing(tmp_path, run, fit):
    frame = points()
    frame.to_csv("data.csv", index=False)
    fit("data.csv --model m")
    earlier = (tmp_path / "m").read_bytes()
    spoiled = frame.astype(object)
    spoiled.loc[1_700, "b"] = "#DIV/0!"
    spoiled.to_csv("data.csv", index=False)
    assert "data.csv: line 1702, column 'b': '#DIV/0!'" in run("fit data.csv --model m", 1)
    assert "line 1702" in run("predict m data.csv --output out.csv", 1)
    assert (tmp_path / "m").read_bytes() == earlier
    assert not (tmp_path / "out.csv").exists()
    frame.to_csv("data.csv", index=False)
    assert fit("data.csv --resume m.checkpoint --model m")["total_rows"] == 2_000
    assert not (tmp_path / "m.checkpoint").exists()


def test_an_open_pipe_is_checkpointed_and_can_be_interrupted(tmp_path):
    text = points(1_000).to_csv(index=False, header=False).encode() * 150
    command = [*COMMAND, "fit", "-", "--model", "m", "--checkpoint", "0", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(text + b"0.5,0.")
        process.stdin.flush()
        deadline = time.monotonic() + 60
        while not (tmp_path / "m.checkpoint").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        assert vn.load("m.checkpoint").n_samples_seen_ >= 50_000
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        facts = json.load(process.stdout)
    assert facts["interrupted"]
    assert vn.load("m.checkpoint").n_samples_seen_ == facts["rows"] >= 50_000


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", "", "no rows"),
        ("a,b\n", "", "no rows"),
        ("y\n1\n2\n", "", "no features"),
        ("a,y\n,1\n,2\n", "", "no features"),
        ("1\n-1\n", "--format libsvm", "no features"),
        ("a,y\n1,\n2,\n", "", "empty in every row"),
        ("a,y\n1,2\n", "--target z", "no column 'z'"),
        ("a,y\n1,2\ninf,3\n", "", "line 3, column 'a': the number is infinite"),
        ("a,y\n1,2\n2,3\n3,4\n4,oops\n", "", "line 5, column 'y': 'oops'"),
        ("1 1:2\n1 3\n", "", "line 2: expected index:value"),
        ("a,y\n1,2\n", "--model data", "overwritten"),
        ("a,y\n1,2\n", "--model nowhere/m", "cannot write"),
        ("a,y\n1,2\n", "--resume data", "not a varinorm model"),
        ("a,y\n1,2\n", "--task regression --loss hinge", "loss must be"),
        ("1 2000000000:1\n", "--norm full", "sketch"),
    ],
)
def test_what_cannot_be_learned_is_an_error_with_its_cause(tmp_path, run, content, options, cause):
    (tmp_path / "data").write_text(content)
    assert cause in run(f"fit data {options}", 1)


def test_rows_without_a_target_are_skipped_in_fit_but_predicted(fit, predict):
    frame = points().astype({"label": float})
    frame.loc[::10, "label"] = np.nan
    frame.loc[5, list("abc")] = np.nan
    frame.to_csv("data.csv", index=False)
    facts = fit("data.csv --model m")
    assert (facts["rows"], facts["skipped_rows"]) == (1_800, 200)
    assert len(predict("m data.csv")) == 2_000


def test_day_counts_are_not_taken_for_dates(run, fit, predict):
    frame = points(100).assign(day=pd.date_range("2020", periods=100))
    frame.to_csv("data.csv", index=False)
    frame.assign(day=range(43_831, 43_931)).to_csv("serial.csv", index=False)
    fit("data.csv --model m")
    assert len(predict("m data.csv")) == 100
    assert "the model learned dates" in run("predict m serial.csv", 1)


def test_labels_are_written_as_text(fit, predict):
    points(classes=3).replace({"label": {0: "=1+1", 1: 'a, "b"', 2: "é"}}).to_csv("data.csv")
    fit("data.csv --model m")
    assert set(predict("m data.csv").prediction) == {"'=1+1", 'a, "b"', "é"}


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("labels", [("007", "010"), ("5%", "10%"), ("2020-01-01", "2021-01-01")])
def test_labels_keep_their_spelling(run, fit, labels):
    points().replace({"label": dict(enumerate(labels))}).to_csv("data.csv", index=False)
    assert set(fit("data.csv --model m")["classes"]) == set(labels)
    assert {line.split(",")[0] for line in run("predict m data.csv").split()[1:]} == set(labels)


def test_labels_that_look_alike_are_reported(fit):
    points(classes=3).replace({"label": {0: "no", 1: "yes", 2: "Yes."}}).to_csv("data.csv")
    assert "'Yes.', 'yes' look alike" in fit("data.csv")["notes"][-1]


def test_one_row_of_words_is_not_taken_for_a_header(tmp_path, fit, predict):
    (tmp_path / "data").write_text("x,n,good\nb,n,bad\nx,a,good\n" * 9)
    (tmp_path / "new").write_text("b,n\n")
    assert fit("data --model m")["rows"] == 27
    assert list(predict("m new").prediction) == ["bad"]


def test_the_plot_is_drawn(tmp_path, fit):
    points().to_csv("data.csv")
    fit("data.csv --plot curve.png")
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_a_missing_extra_says_how_to_install_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "rich", None)
    monkeypatch.delitem(sys.modules, "varinorm.cli.demo", raising=False)
    assert "pip install '.[cli]'" in run("demo", 1)


def test_the_demo_learns(run):
    lines = run("demo").splitlines()
    digits = next(line for line in lines if "digits, accuracy" in line)
    assert float(digits.split()[2]) > 0.93


def test_outliers_are_reported(run, fit):
    table = houses()
    table.loc[[5, 900], "area"] = 1e15
    table.to_csv("data.csv", index=False)
    facts = fit("data.csv --target price --model m")
    assert (facts["rows"], facts["total_rows"], facts["outlier_rows"]) == (2_000, 2_000, 2)
    assert "skipped 2 rows with an outlier" in facts["notes"][0]
    assert "skipped 2 rows with an outlier" in run("inspect m")
    assert vn.load("m").n_samples_skipped_ == 2
    table[::-1].to_csv("more.csv", index=False)
    again = fit("more.csv --resume m")
    assert (again["outlier_rows"], again["total_outlier_rows"]) == (2, 4)


@pytest.mark.parametrize(("option", "horizon"), [("--no-shuffle", 1), ("--horizon 20", 20)])
def test_a_horizon_keeps_the_order(fit, option, horizon):
    table = by_region()
    table.to_csv("data.csv", index=False)
    X, y = table.iloc[:, :-1].to_numpy(), table.iloc[:, -1].to_numpy()
    facts, expected = fit(f"data.csv --model m {option}"), vn.OnlineRegressor(horizon=horizon)
    assert facts["loss"] == pytest.approx(np.mean((expected.progressive(X, y) - y) ** 2))
    assert facts["horizon"] == vn.load("m").horizon == horizon
    np.testing.assert_allclose(vn.load("m").coef_, expected.coef_)


def test_no_shuffle_on_resuming_follows_the_next_row(fit):
    houses().to_csv("data.csv", index=False)
    assert fit("data.csv --target price --model m")["horizon"] is None
    houses()[::-1].to_csv("more.csv", index=False)
    assert fit("more.csv --resume m --no-shuffle")["horizon"] == 1


def test_class_weights(run, fit, predict):
    random = np.random.default_rng(0)
    y = np.where(random.random(4_000) < 0.1, "a=b", "no")
    pd.DataFrame({"x": random.normal(size=4_000), "y": y}).to_csv("data.csv", index=False)
    for option in ("balanced", "a=b=4.5 --class-weight no=0.5"):
        fit(f"data.csv --model m --class-weight {option}")
        assert predict("m data.csv")["probability_no"].mean() == pytest.approx(0.5, abs=0.05)
    assert "'yes', which no row has" in fit("data.csv --class-weight yes=2")["notes"][0]
    assert "LABEL=WEIGHT" in run("fit data.csv --class-weight no", 1)
    assert "is for classes" in run("fit data.csv --target x --class-weight balanced", 1)
    assert "at least 1" in run("fit data.csv --horizon 0", 1)
