"""Files as people save them, several files, live pipes, and going on from a saved model."""

import bz2
import json
import lzma
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

import varinorm as vn
from cli_tables import COMMAND, houses, points

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
rng = np.random.default_rng


def saved(frame, name="data.csv"):
    frame.to_csv(name, index=False)
    return name


def test_several_files_json_lines_and_a_folder_are_one_table(run, fit):
    frame = houses().drop(columns="id")
    fit(f"{saved(frame)} --target price --model whole")
    saved(frame[:700], "a.csv")
    frame[700:].iloc[:, ::-1].to_parquet("b.parquet", index=False)
    frame.to_json("rows.jsonl", orient="records", lines=True)
    frame.to_parquet("folder", partition_cols=["town"], index=False)
    for data in ("a.csv b.parquet", "rows.jsonl", "folder"):
        assert fit(f"{data} --target price --model m")["rows"] == len(frame)
        np.testing.assert_allclose(
            vn.load("m").predict(frame), vn.load("whole").predict(frame), rtol=1e-4
        )
    saved(frame.drop(columns="age"), "short.csv")
    assert "short.csv: it lacks the columns 'age'" in run("fit a.csv short.csv", 1)
    saved(frame.assign(area=frame.area.where(frame.index != 5, "big")), "bad.csv")
    assert "bad.csv, line 7" in run("fit a.csv bad.csv --target price", 1)
    assert "twice" in run("fit a.csv a.csv", 1)


def test_weights(run, fit):
    frame = points().assign(w=rng(0).integers(4, size=2_000))
    fit(f"{saved(frame)} --weight w --model m")
    expected = vn.OnlineClassifier().fit(frame[list("abc")], frame.label, frame.w)
    np.testing.assert_allclose(vn.load("m").coef_, expected.coef_, atol=1e-6)
    assert "line 2, column 'w'" in run(f"fit {saved(frame.assign(w=-1))} --weight w", 1)


def test_vowpal_wabbits_format(run, fit, predict):
    x, kind = rng(0).normal(size=500).round(3), rng(1).integers(3, size=500)
    lines = [f"{2 * a + k:.3f} 1 'row|n:2 x:{a} |c k{k} x" for a, k in zip(x, kind, strict=True)]
    Path("data.txt").write_text("\n".join([*lines, "1000 0 |c k0"]))
    facts = fit("data.txt --model m")
    assert (facts["format"], facts["features"]) == ("Vowpal Wabbit", 5)
    Path("new.vw").write_text("|n x:1 |c k2 x\n")
    assert predict("m new.vw").prediction[0] == pytest.approx(3, abs=0.01)
    Path("costs.vw").write_text("1:0.5 2:1 | a\n")
    assert "at most one label" in run("fit costs.vw", 1)


@pytest.mark.usefixtures("small_batches")
def test_ids_and_prose_read_from_a_file_as_from_a_frame(fit, predict):
    ids, words = rng(0).integers(900, size=4_000), rng(1).integers(30, size=(4_000, 4))
    frame = pd.DataFrame({"id": [f"U{i}" if i % 9 else ["Other", "NA", " u1"][i % 3] for i in ids]})
    frame["note"] = [" ".join(f"Wörd{w}" if w == 3 else f"Word{w}" for w in row) for row in words]
    frame["y"] = ids % 7 + 5.0 * (words == 3).any(axis=1) + 0.5
    fit(f"{saved(frame)} --model m")
    written = predict("m data.csv").prediction
    np.testing.assert_allclose(written, vn.load("m").predict(frame), atol=1e-9)
    np.testing.assert_allclose(
        written, vn.OnlineRegressor().fit(frame[["id", "note"]], frame.y).predict(frame), atol=0.3
    )


@pytest.mark.parametrize(
    "codes",
    [["1.1", "1.10", "x"], ["12345678901234567", "12345678901234568", "9"], ["Aa", "AA", "aa"]],
)
def test_codes_stay_exact(fit, predict, codes):
    saved(pd.DataFrame({"code": codes * 30, "y": [0.5, 5, 9] * 30}))
    fit("data.csv --text code --model m")
    np.testing.assert_allclose(predict("m data.csv").prediction[:3], [0.5, 5, 9], atol=1e-3)


def test_casings_are_one_label_and_long_integers_exact(fit):
    frame = points(300)
    frame["word"] = np.where(frame.label, rng(0).choice(["Yes", "Yes", "YES", "yes"], 300), "No")
    frame["long"] = 2**60 + frame.label
    frame.to_parquet("data.parquet")
    assert fit(f"{saved(frame)} --target word")["classes"] == ["No", "Yes"]
    for data in ("data.csv", "data.parquet"):
        assert fit(f"{data} --target long")["classes"] == [2**60, 2**60 + 1]


def test_dates_and_empty_numbers(run, fit, predict):
    days = pd.date_range("2024-01-01", periods=90)
    frame = pd.DataFrame(
        {"day": days.strftime("%m/%d/%Y"), "x": [-999, 1.0, 2] * 30, "y": np.arange(90) / 2}
    )
    facts = fit(f"{saved(frame)} --empty=-999 --model m")
    assert (facts["features"], facts["columns"][1]["empty_cells"]) == (3, 30)
    saved(pd.DataFrame({"day": ["04/02/2024", "2024-04-02"], "x": 1}), "new.csv")
    np.testing.assert_allclose(predict("m new.csv").prediction, 46, atol=1e-3)
    assert "--dates dmy" in run(f"fit {saved(frame[1:11])}", 1)
    assert fit("data.csv --dates mdy")["features"] == 2
    saved(pd.DataFrame({"day": ["04/02/2024"], "x": ["2024-01-01"]}), "new.csv")
    assert "it is a date" in run("predict m new.csv", 1)


def test_roles(run, fit):
    frame = points(600, 3).assign(
        row=np.arange(1, 601),
        user=10_007 * rng(0).integers(1, 9_000, 50)[np.arange(600) % 50] + np.arange(600) % 50,
    )
    facts = fit(saved(frame))
    assert (facts["task"], facts["features"]) == ("classification", 4)
    assert ["'row' numbers the rows" in facts["notes"][0], "'user'" in facts["notes"][1]] == [
        True,
        True,
    ]
    assert fit("data.csv --keep row")["features"] == 5
    bounded = frame.assign(label=np.where(frame.a < 0, "<0.5", frame.b.round(1)))
    assert "bounds such as '<0.5'" in run(f"fit {saved(bounded)}", 1)


@pytest.mark.usefixtures("small_batches")
def test_counts_that_start_with_two_values_get_a_question(run):
    frame = points().rename(columns={"label": "claims"})
    frame.loc[1_500:, "claims"] += 1
    assert "--task regression" in run(f"fit {saved(frame)}", 1)


@pytest.mark.parametrize(
    ("header", "row", "features"),
    [
        ('"a","y"', '"{n}",{x},{y}', 1),  # R's row names
        ("a b c y", "{x} 1 [{y};2;3] {y}", 4),
        (None, "2024-01-02\t{y}:30\t{x}\t{y}", 4),
        (None, "{x}   1  {x}\t{y}", 3),
        ("\n".join(["# a note, with, commas"] * 30 + ["a,b,y"]), "{x},1,{y}", 2),
    ],
)
def test_layouts(fit, header, row, features):
    rows = [row.format(n=n + 1, x=n % 7 + 0.5, y=n % 2) for n in range(200)]
    Path("data.txt").write_text("\n".join([header, *rows] if header else rows))
    facts = fit("data.txt")
    assert (facts["rows"], facts["features"], facts["classes"]) == (200, features, [0, 1])


def test_files_that_would_be_misread_are_refused(run):
    Path("quotes.tsv").write_text(
        'a\tt\ty\n1\tx\t2\n2\t"Al\t3\n3\tx\t4\n4\t12" disc\t5\n' + "5\tx\t6\n" * 9
    )
    assert "line 3: a quote joins" in run("fit quotes.tsv", 1)
    Path("labels.txt").write_text("1,2 1:0.5 3:1\n2 1:1\n")
    assert "several labels" in run("fit labels.txt", 1)


@pytest.mark.parametrize("codec", [lzma, bz2])
def test_every_compressed_stream_is_read(run, fit, codec):
    text = points(400).to_csv(index=False).encode("utf-8-sig")
    name, stream = f"data.csv.{'xz' if codec is lzma else 'bz2'}", codec.compress(text)
    Path(name).write_bytes(stream + b"\0" * 8 * (codec is lzma) + stream)
    assert fit(name)["rows"] == 800
    Path(name).write_bytes(stream + b"XX" + stream[2:])
    assert "damaged" in run(f"fit {name}", 1)


def test_parquets_own_types(fit):
    far = pa.array(np.array(["9999-01-01", "2020-01-01"] * 20, "M8[us]"))
    columns = {"end": far, "kind": pa.array(["{}", "[]"] * 20, pa.json_()), "y": ["NA", "EU"] * 20}
    pyarrow.parquet.write_table(
        pa.table(columns), "a.parquet", use_deprecated_int96_timestamps=True
    )
    assert fit("a.parquet --model m")["classes"] == ["EU", "NA"]
    assert vn.load("m").score(pa.table(columns), columns["y"]) == 1


def test_predict_reads_as_fit_did(run, fit, predict):
    Path("data.tsv").write_text(
        "km\tw\ty\n" + "".join(f"{k}.000\t{k % 3},5\t{k},5\n" for k in range(1, 60))
    )
    fit("data.tsv --model m")
    Path("new.tsv").write_text("km\tw\n12.000\t1\n\t\n\n")
    np.testing.assert_allclose(predict("m new.tsv").prediction, [12.5, 30.5], atol=1e-3)

    X = np.eye(4)[np.arange(40) % 4]
    vn.OnlineRegressor().fit(X, X @ np.arange(4)).save("arrays")
    Path("new.svm").write_text("0 2:1\n")
    assert "--first-index" in run("predict arrays new.svm", 1)
    for first in (0, 1):
        assert predict(f"arrays new.svm --first-index {first}").prediction[0] == pytest.approx(
            2 - first
        )


def test_a_far_libsvm_index_costs_one_feature(fit, predict):
    X = scipy.sparse.csr_array(
        (np.ones(90), [1, 2**30, 2**29] * 30, np.arange(91)), (90, 2**30 + 1)
    )
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    dump_svmlight_file(X, [0.5, 3, 7] * 30, "far.svm", zero_based=False)
    assert fit("far.svm --model m")["features"] == 2**21 + 2
    for predictions in (predict("m far.svm").prediction, vn.load("m").predict(X)):
        np.testing.assert_allclose(predictions[:3], [0.5, 3, 7], atol=1e-3)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("first", [100, 1_200])
def test_a_grown_log_goes_on_from_where_it_ended(run, fit, first):
    frame = points()
    fit(f"{saved(frame, 'whole.csv')} --model whole")
    fit(f"{saved(frame[:first])} --model m")
    for rows in (2_000 - first, 0):
        facts = fit(f"{saved(frame)} --resume m --model m")
        assert (facts["rows"], facts["total_rows"]) == (rows, 2_000)
        np.testing.assert_allclose(vn.load("m").coef_, vn.load("whole").coef_, atol=1e-9)
    for changed in (frame.drop(index=1_500), frame[:1_900]):
        assert "not all the same" in run(f"fit {saved(changed)} --resume m --model m", 1)


def test_what_a_model_learned_elsewhere_is_kept_when_its_log_grows(fit):
    frame = points()
    fit(f"{saved(frame[:500])} --model m")
    vn.load("m").partial_fit(frame[1_000:], frame.label[1_000:]).save("m")
    facts = fit(f"{saved(frame[:1_000])} --resume m --model m")
    assert (facts["rows"], facts["total_rows"]) == (500, 2_000)


def test_a_full_temporary_disk_fails_and_keeps_the_earlier_model(run, fit, monkeypatch):
    fit(f"{saved(points())} --model m")
    before = Path("m").read_bytes()
    monkeypatch.setattr("tempfile.tempdir", "missing")
    assert "--resume m.checkpoint" in run("fit data.csv --model m", 1)
    assert Path("m").read_bytes() == before


def test_outputs(run, fit):
    fit(f"{saved(points(50))} --model m")
    os.symlink("gone/m", "link")
    for path, cause in [
        ("data.csv/m", "cannot write"),
        ("link", "cannot write"),
        ("new/", "folder"),
    ]:
        assert cause in run(f"fit data.csv --model {path}", 1)
    with open("log", "w") as log:
        print("earlier", file=log, flush=True)
        run(f"predict m data.csv --output /dev/fd/{log.fileno()}")
    assert Path("log").read_text().splitlines()[:2] == [
        "earlier",
        "prediction,probability_0,probability_1",
    ]


def talking(line):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *line.split()], text=True, bufsize=1, **pipes)


def answer(process, line):
    print(line, file=process.stdin)
    return process.stdout.readline().strip()


def test_predict_answers_each_row_as_it_arrives(fit):
    fit(f"{saved(pd.DataFrame({'x': [5, 1, 3], 'y': [10, 2, 6]}))} --model m")
    with talking("predict m -") as process:
        print("x", file=process.stdin)
        time.sleep(0.5)
        assert answer(process, "4") == "prediction"
        answers = [process.stdout.readline(), answer(process, "7")]
    np.testing.assert_allclose(np.array(answers, float), [8, 14], atol=1e-3)


def test_fit_predicts_and_learns_live_and_checkpoints_by_the_clock():
    x = rng(0).normal(size=60).round(2)
    with talking(
        "fit - --task regression --predictions - --model m --checkpoint 0.2 --json"
    ) as process:
        assert answer(process, f"x,y\n{x[0]},{2 * x[0]}") == "prediction"
        answers = [process.stdout.readline(), *(answer(process, f"{v},{2 * v}") for v in x[1:])]
        assert float(answer(process, "3,")) == pytest.approx(6, abs=0.1)
        deadline = time.monotonic() + 30
        while not Path("m.checkpoint").exists() or vn.load("m.checkpoint").n_samples_seen_ < 60:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        facts = json.loads(process.communicate()[1])
    expected = vn.OnlineRegressor(horizon=1).progressive(x[:, None], 2 * x)
    np.testing.assert_allclose(np.array(answers, float), expected, atol=1e-9)
    assert (facts["rows"], facts["skipped_rows"], facts["horizon"]) == (60, 1, 1)
