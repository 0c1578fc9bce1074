"""The baselines beside NumPy, and every learner's regret on the paper's examples."""

from pathlib import Path

import numpy as np
import pytest

import varinorm as vn
from varinorm.cli import regret_plot
from varinorm.online.comparison import Comparison
from workloads import running, stepping, unit_rows


class PlainBaseline:
    def __init__(self, method, dim, matrix):
        self.method, self.matrix = method, matrix
        self.total, self.squares, self.gram = np.zeros(dim), np.ones(dim), np.eye(dim)

    def step(self, g):
        self.total += g
        if self.method == "descent":
            return -0.1 * self.total
        if self.method == "descent, matrix":
            return -(self.matrix @ self.total)
        if self.method == "diagonal AdaGrad":
            self.squares += g * g
            return -0.1 * self.total / np.sqrt(self.squares)
        self.gram += np.outer(g, g)
        values, vectors = np.linalg.eigh(self.gram)
        return vectors @ (-0.1 * (self.total @ vectors) / np.sqrt(values))


@pytest.mark.parametrize("dim", [16, 256])
@pytest.mark.parametrize(
    "method", ["descent", "descent, matrix", "diagonal AdaGrad", "full AdaGrad"]
)
def test_baselines(race, report, method, dim):
    rows = unit_rows(2000, dim)
    matrix = rows.T @ rows / 2000
    if "AdaGrad" in method:
        learner = vn.baselines.AdaGrad(dim, 0.1, full=method == "full AdaGrad")
    else:
        learner = vn.baselines.GradientDescent(dim, matrix if "matrix" in method else 0.1)
    peer = PlainBaseline(method, dim, matrix)
    peer.gram += rows.T @ rows  # of full rank, so that eigh cannot deflate
    few = rows[: 4000 // dim] if method == "full AdaGrad" else rows
    contenders = {"NumPy": stepping(peer, few), "run": running(learner, rows)}
    ours, others = race(stepping(learner, rows), contenders, rounds=3)
    row = {"method": method, "d": dim, "`step`, µs": 1e6 * ours, "`run`, µs": 1e6 * others["run"]}
    report("baselines", {**row, "`step` vs NumPy": others["NumPy"] / ours})


def test_regret_on_the_examples(report, request):
    streams = {
        variant: vn.bounds.paper_example(64, 500, variant)[0] for variant in vn.bounds.VARIANTS
    }
    random = np.random.default_rng(0)
    streams["rotated"] = streams["paper"] @ np.linalg.qr(random.normal(size=(64, 64)))[0]
    streams["isotropic"] = random.normal(0.03, 1, size=streams["paper"].shape) / 8
    regrets, limits = {}, {}
    for stream, gradients in streams.items():
        comparison = Comparison(gradients, 1.0)
        for entrant in comparison.entrants:
            comparison.play(entrant, search=True)
            if entrant.takes_ball:
                best = "" if entrant.searched is None else f" ({entrant.searched:.1f})"
                row = regrets.setdefault(
                    entrant.name, {"learner": entrant.name, "knows": entrant.knows}
                )
                row[stream] = f"{entrant.on_ball[-1]:.1f}{best}"
            assert entrant.proven is None or entrant.on_ball[-1] <= entrant.proven
        for name, value in comparison.bounds.items():
            limits.setdefault(name, {"bound": name.replace("|u|", "D")})[stream] = value
        if stream == "paper" and request.config.getoption("--record"):
            picture = Path(__file__).parents[1] / "docs" / "regret.png"
            regret_plot.draw(comparison, "The paper's example, d = 64", str(picture))
    for table, rows in [("regret on the ball", regrets), ("bounds", limits)]:
        for row in rows.values():
            report(table, row)
