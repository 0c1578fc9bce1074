"""Small models of every kind, kept in format_1/ so that later releases must still open them.

Running this file under 0.1.0 adds the fixtures of kinds that have none. It never replaces one.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import varinorm as vn
from varinorm.cli import main as command_line

FOLDER = Path(__file__).with_name("format_1")

# By formula, since a random generator's stream may change with NumPy.
ROWS = np.sin(np.arange(140)[:, None] ** 1.5 * np.array([1.0, 2.0, 3.0, 5.0])) + 0.1
TARGETS = ROWS @ [1, -2, 0.5, 0] + 0.3 * np.cos(np.arange(140) ** 1.5)
WORDS = np.array(["low", "middle", "high"])[np.digitize(TARGETS, [-1, 1])]
TABLE = pd.DataFrame(
    {"size": ROWS[:, 0], "band": WORDS, "gaps": np.where(ROWS[:, 1] > 1, np.nan, ROWS[:, 1])}
)
SAVED_AT = 83


class Kind(NamedTuple):
    write: Callable
    carry_on: Callable
    """Learns the remaining rows, and returns numbers that depend on all of the state."""
    handed_back: dict


class GrowingScale(vn.Norm):
    quadratic = True

    def start(self, dim):
        return {"squares": 1.0}

    def multiply(self, state, x):
        return x * np.sqrt(state["squares"])

    def solve(self, state, b):
        return b / np.sqrt(state["squares"])

    def update(self, state, g):
        return {"squares": state["squares"] + g @ g}


def learner(handed_back=None, **options):
    def write(path):
        model = vn.Learner(4, **options, **handed_back or {})
        model.run(ROWS[: SAVED_AT - 2])
        model.step(20 * ROWS[SAVED_AT - 2])
        model.step(ROWS[SAVED_AT - 1])
        model.save(path)

    def carry_on(model):
        losses, u = model.run(ROWS[SAVED_AT:]), model.point
        return np.r_[losses, u, model.average, model.regret(u), model.regret_bound(u), model.rounds]

    return Kind(write, carry_on, handed_back or {})


def estimator(y, **options):
    def write(path):
        make = vn.OnlineRegressor if y.dtype.kind == "f" else vn.OnlineClassifier
        make(**options).partial_fit(ROWS[:SAVED_AT], y[:SAVED_AT]).save(path)

    def carry_on(model):
        model.partial_fit(ROWS[SAVED_AT:], y[SAVED_AT:])
        return np.r_[model.coef_.ravel(), model.intercept_]

    return Kind(write, carry_on, {})


def from_file(suffix, text, new_rows):
    def write(path):
        data = path.with_suffix(suffix)
        data.write_text(text)
        command_line(["fit", str(data), "--model", str(path)])
        data.unlink()

    return Kind(write, lambda model: model.predict(new_rows), {})


KINDS = {
    "euclidean": learner(norm="euclidean", bettor="ftrl", start=np.full(4, 0.1)),
    "diagonal": learner(norm="diagonal", lipschitz=50),
    "full": learner(wealth=3),
    "adagrad": learner(norm="adagrad"),
    "combined": learner(norm="combined"),
    "full-sketch": learner(sketch=2),
    "adagrad-sketch": learner(norm="adagrad", sketch=2),
    "p-norm": learner(norm=vn.PNorm(1.5)),
    "p-norm-full": learner(norm=vn.PNorm(1.5, full=True)),
    "own-norm": learner({"norm": GrowingScale()}),
    "ball": learner(domain=vn.Ball(0.05, np.full(4, 0.1))),
    "box": learner(domain=vn.Box(-0.02, np.inf)),
    "simplex": learner(norm="adagrad", domain=vn.Simplex()),
    "l1-ball": learner(domain=vn.L1Ball(0.05)),
    "polytope": learner(domain=vn.Polytope(-np.eye(4), np.zeros(4), np.ones((1, 4)), [1])),
    "own-set": learner({"domain": vn.ConvexSet(lambda v: v.clip(-0.02, 0.02))}),
    "regressor": estimator(TARGETS),
    "regressor-quantile": estimator(TARGETS, loss="quantile", quantile=0.8),
    "regressor-box": estimator(TARGETS, domain=vn.Box(0, np.inf)),
    "regressor-sketch": estimator(TARGETS, sketch=2),
    "regressor-adagrad": estimator(TARGETS, norm="adagrad"),
    "classifier": estimator(TARGETS > 0),
    "classifier-diagonal": estimator(TARGETS > 0, norm="diagonal"),
    "classifier-words": estimator(WORDS),
    "from-csv": from_file(".csv", TABLE.assign(target=TARGETS).to_csv(index=False), TABLE),
    "from-ordered-csv": from_file(
        ".csv",
        pd.concat(TABLE.assign(target=TARGETS + shift) for shift in (0, 30, -20, 10)).to_csv(
            index=False
        ),
        TABLE,
    ),
    "from-libsvm": from_file(
        ".libsvm",
        "".join(
            f"{y} 1:{x[0]} 2:{x[1]} 3:{x[2]} 4:{x[3]}\n" for x, y in zip(ROWS, TARGETS, strict=True)
        ),
        ROWS,
    ),
}

if __name__ == "__main__":
    assert vn.__version__ == "0.1.0"
    FOLDER.mkdir(exist_ok=True)
    for name, kind in KINDS.items():
        if not (path := FOLDER / f"{name}.npz").exists():
            kind.write(path)
            np.savetxt(
                path.with_suffix(".txt"), kind.carry_on(vn.load(path, **kind.handed_back)), "%.12g"
            )
