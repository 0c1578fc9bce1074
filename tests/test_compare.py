import json

import numpy as np
import pandas as pd
import pytest

import varinorm as vn
from varinorm.cli import main

GRADIENTS = np.random.default_rng(0).normal(0.1, 1, size=(60, 3)).round(3)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def facts(capsys):
    def facts(line):
        assert main(["compare", "--json", *line.split()]) == 0
        return json.loads(capsys.readouterr().out)

    return facts


def test_the_example_as_a_table_and_a_plot(capsys, tmp_path):
    assert main(["compare", "--dim", "16", "--cycles", "20", "--search", "--plot", "p.png"]) == 0
    output = capsys.readouterr().out
    assert "192 rounds, d = 16" in output
    assert f"{192**0.5:.1f}" in output
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_figures_are_the_learners_own_in_the_files_units(facts):
    np.save("g.npy", GRADIENTS)
    found = facts("g.npy --radius 2 --search")
    rows = {row["learner"]: row for row in found["learners"]}
    u = -2 * GRADIENTS.sum(axis=0) / np.linalg.norm(GRADIENTS.sum(axis=0))
    learner = vn.Learner(3, "full", vn.Ball(2))
    learner.run(GRADIENTS)
    assert rows["varinorm full"]["on the ball"] == pytest.approx(learner.regret(u))
    assert rows["varinorm full"]["proven"] == pytest.approx(learner.regret_bound(u))
    assert rows["descent, fixed rate"]["best rate"] <= rows["descent, fixed rate"]["on the ball"]
    assert found["bounds"]["(1) |u| sqrt(tr G)"] == pytest.approx(2 * np.linalg.norm(GRADIENTS))


def test_files_as_people_save_them_give_the_same_figures(facts):
    np.save("g.npy", GRADIENTS)
    frame = pd.DataFrame(GRADIENTS, columns=list("abc"))
    np.savetxt("plain.csv", GRADIENTS, delimiter=",")
    frame.to_csv("indexed.csv")
    frame.to_csv("sheet.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    frame.to_parquet("g.parquet")
    pd.DataFrame(GRADIENTS).to_csv("numbered.csv", index=False)
    np.savetxt("spaces.txt", GRADIENTS)
    expected = facts("g.npy")["learners"]
    for name in [
        "plain.csv",
        "indexed.csv",
        "sheet.csv",
        "g.parquet",
        "numbered.csv",
        "spaces.txt",
    ]:
        assert facts(name)["learners"] == expected, name


def test_gradients_that_cancel_are_measured_against_zero(facts):
    np.save("g.npy", [[1.0, 0], [-1, 0]])
    assert set(facts("g.npy --plot p.png")["bounds"].values()) == {0}


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("a,b\n1,2\n3,\n", "", "line 3, column 'b'"),
        ("a,b\n1,2\n3,oops\n", "", "'oops' is not a number"),
        ("a,b\n0,0\n", "", "every gradient is zero"),
        ("a,b\n1,2\n", "--radius -1", "radius"),
        ("a,b\n1,2\n", "--dim 4", "leave out GRADIENTS"),
        ("a,b\n1,2\n", "--plot g.csv", "overwritten"),
        ("1 1:2 2:3\n", "", "LIBSVM"),
    ],
)
def test_bad_input_names_its_cause(capsys, tmp_path, text, options, words):
    (tmp_path / "g.csv").write_text(text)
    assert main(["compare", "g.csv", *options.split()]) == 1
    assert words in capsys.readouterr().err


def test_an_example_that_is_too_large_is_refused_at_once(capsys):
    assert main(["compare", "--dim", "1000000"]) == 1
    assert "at most 2,048" in capsys.readouterr().err
