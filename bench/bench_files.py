"""From file to saved model, against Vowpal Wabbit reading the same rows in its own text format."""

import compileall
import contextlib
import io
import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
import pytest
import vowpalwabbit
from sklearn.metrics import log_loss

import varinorm as vn
from varinorm.cli import main

ROWS = 500_000
HASHED_ROWS, HASH_BITS, WORDS_IN_A_ROW = 200_000, 20, 30
LOGISTIC = "--loss_function logistic"


def write_lines(path, labels, separator, indices, values):
    """Lines of `label<separator>index:value ...`, from a column of each for every entry."""

    def text(column):
        return pa.scalar(str(column)) if np.isscalar(column) else pa.array(column).cast("string")

    pairs = (
        pc.binary_join_element_wise(text(index), text(value), ":")
        for index, value in zip(indices, values, strict=True)
    )
    rows = pc.binary_join_element_wise(*pairs, " ")
    lines = pc.binary_join_element_wise(text(labels), rows, separator)
    path.write_text("\n".join(lines.to_pylist()) + "\n")


def dense_rows(rows, width):
    random = np.random.default_rng(width)
    X = random.normal(size=(rows, width)).round(4)
    return X, np.where(X @ random.normal(size=width) + random.logistic(size=rows) > 0, 1, -1)


@pytest.fixture(scope="module", params=[4, 16])
def dense_files(request, tmp_path_factory):
    folder, width = tmp_path_factory.mktemp("dense"), request.param
    X, y = dense_rows(ROWS, width)
    table = pa.table({**{f"x{i}": column for i, column in enumerate(X.T)}, "label": y})
    pyarrow.csv.write_csv(table, folder / "rows.csv")
    pyarrow.parquet.write_table(table, folder / "rows.parquet")
    np.save(folder / "rows.npy", np.column_stack([X, y]))
    write_lines(folder / "rows.libsvm", y, " ", range(1, width + 1), X.T)
    write_lines(folder / "rows.vw", y, " | ", range(1, width + 1), X.T)
    return folder, width


def fit(path, *options):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(["fit", str(path), "--model", f"{path}.vn", "--json", *options]) == 0
    return json.loads(output.getvalue())["loss"]


def vw_options(path, options):
    return f"--data {path} --final_regressor {path}.model --quiet {options}"


def vw_fit(path, options):
    workspace = vowpalwabbit.Workspace(vw_options(path, options))
    loss = workspace.get_sum_loss() / workspace.get_weighted_examples()
    workspace.finish()
    return loss


def recording(losses, name, rows, learn, *arguments):
    def contender():
        losses[name] = learn(*arguments)
        return rows

    return contender


def compared(seconds, peers, losses):
    return {
        "µs a row": seconds * 1e6,
        "VW": peers["vw"] * 1e6,
        "times faster": peers["vw"] / seconds,
        "log-loss": losses["ours"],
        "VW's": losses["vw"],
        "default": peers["default"] * 1e6,
    }


@pytest.mark.parametrize("suffix", ["libsvm", "csv", "parquet", "npy"])
def test_narrow_rows(race, report, dense_files, suffix):
    (folder, width), losses = dense_files, {}
    ours, peers = race(
        recording(losses, "ours", ROWS, fit, folder / f"rows.{suffix}", "--passes=1"),
        {
            "vw": recording(losses, "vw", ROWS, vw_fit, folder / "rows.vw", LOGISTIC),
            "default": recording({}, "", ROWS, fit, folder / f"rows.{suffix}"),
        },
        rounds=3,
    )
    row = {"format": suffix, "features": width, **compared(ours, peers, losses)}
    report("file to model", row)


def test_hashed_features(race, report, tmp_path):
    random, losses = np.random.default_rng(0), {}
    width = 2**HASH_BITS - 1
    # Word frequencies fall as a power of their rank, as in text.
    ranks = (width ** random.random((HASHED_ROWS, WORDS_IN_A_ROW))).astype(int) - 1
    indices = np.sort(1 + random.permutation(width)[ranks], axis=1)
    scores = random.normal(size=width + 1)[indices].sum(axis=1) / 2
    y = np.where(scores - np.median(scores) + random.logistic(size=HASHED_ROWS) > 0, 1, -1)
    write_lines(tmp_path / "rows.libsvm", y, " ", indices.T, [1] * WORDS_IN_A_ROW)
    write_lines(tmp_path / "rows.vw", y, " | ", indices.T, [1] * WORDS_IN_A_ROW)
    coin = f"{LOGISTIC} --coin --bit_precision {HASH_BITS}"
    ours, peers = race(
        recording(losses, "ours", HASHED_ROWS, fit, tmp_path / "rows.libsvm", "--passes=1"),
        {
            "vw": recording(losses, "vw", HASHED_ROWS, vw_fit, tmp_path / "rows.vw", coin),
            "default": recording({}, "", HASHED_ROWS, fit, tmp_path / "rows.libsvm"),
        },
        rounds=3,
    )
    row = {"format": "libsvm", "features": width, **compared(ours, peers, losses)}
    report("file to model", row)


def held_out_loss(model, X, y):
    if isinstance(model, vn.OnlineRegressor):
        return 1 - model.score(X, y)
    return log_loss(y, model.predict_proba(X))


@pytest.mark.parametrize("held_out", ["a random fifth", "the last tenth"])
def test_ordered_rows(report, request, tmp_path, held_out):
    if not (folder := request.config.getoption("--sets")):
        pytest.skip("needs --sets")
    for name, facts in json.loads((folder / "index.json").read_text()).items():
        if not facts["time_series"]:
            continue
        with np.load(folder / f"{name}.npz") as data:
            X, y = data["X"], data["y"]
        held = np.arange(len(y)) >= 0.9 * len(y)
        if "random" in held_out:
            held = np.random.default_rng(0).random(len(y)) < 0.2
        np.save(tmp_path / "rows.npy", np.column_stack([X, y])[~held])
        row = {"set": name, "held out": held_out}
        for column, options in {"default": [], "`--no-shuffle`": ["--no-shuffle"]}.items():
            fit(tmp_path / "rows.npy", *options)
            row[column] = held_out_loss(vn.load(tmp_path / "rows.npy.vn"), X[held], y[held])
        report("ordered files", row)


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


@pytest.mark.parametrize("rows", [10_000, ROWS, 10 * ROWS])
@pytest.mark.parametrize("suffix", ["libsvm", "csv"])
def test_whole_process(race, report, tmp_path, suffix, rows):
    compileall.compile_dir(vn.__path__[0], quiet=1)  # as installing does
    X, y = dense_rows(min(rows, ROWS), 16)
    write_lines(tmp_path / "rows.libsvm", y, " ", range(1, 17), X.T)
    write_lines(tmp_path / "rows.vw", y, " | ", range(1, 17), X.T)
    np.savetxt(tmp_path / "rows.csv", np.c_[X, y], "%g", ",")
    path = tmp_path / f"rows.{suffix}"
    for text in path, tmp_path / "rows.vw":
        text.write_bytes(text.read_bytes() * (rows // len(y)))
    vw = "import sys, vowpalwabbit; vowpalwabbit.Workspace(sys.argv[1]).finish()"
    command = "-m", "varinorm", "fit", path, "--model", tmp_path / "model"
    ours, peers = race(
        recording({}, "ours", 1, python, *command, "--passes=1"),
        {
            "vw": recording(
                {}, "vw", 1, python, "-c", vw, vw_options(tmp_path / "rows.vw", LOGISTIC)
            )
        },
        rounds=3,
    )
    row = {"format": suffix, "rows": rows, "seconds": ours, "VW": peers["vw"]}
    report("whole process", {**row, "times faster": peers["vw"] / ours})


# ru_maxrss would include the peak of the process that started this one.
PEAK_MEMORY = """
import re, sys, varinorm.cli
varinorm.cli.main(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("order", ["--no-shuffle", "--shuffle"])
def test_ten_times_the_rows(report, tmp_path, order):
    X, y = dense_rows(ROWS, 8)
    text = io.BytesIO()
    table = pa.table([*X.T, y], names=list("abcdefghy"))
    pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False))
    for repeats in (1, 10):
        (tmp_path / "rows.csv").write_bytes(text.getvalue() * repeats)
        result = python("-c", PEAK_MEMORY, "fit", tmp_path / "rows.csv", order, "--json")
        facts = json.loads(result.stdout)
        row = {"order": order, "rows": facts["rows"], "seconds": facts["seconds"]}
        report("long files", {**row, "peak MB": int(result.stderr) // 1024})
