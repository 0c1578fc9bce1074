"""`minimize` beside tuned and parameter-free optimisers, and the learner beside AdaHedge."""

import itertools
import runpy
from collections import defaultdict

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import softmax
from scipy.stats import gmean

import varinorm as vn
from conftest import DOCS
from convex_problems import STEPS, Problem, adam, answers, cocob, full_adagrad, prodigy

DESIGN = [("magic", "logistic"), ("elec2", "logistic"), ("cpusmall", "squared")]
DESIGN += [("bike_hour", "poisson"), ("california", "quantile")]
HELD_ASIDE = [("phoneme", "logistic"), ("elevators", "squared"), ("house8l", "squared")]
HELD_ASIDE += [("pol", "poisson"), ("protein", "quantile")]
PEERS = {"tuned Adam": adam, "tuned full AdaGrad": full_adagrad, "COCOB": cocob, "Prodigy": prodigy}


def plot(gaps):
    figure = Figure(figsize=(10, 3.2), dpi=110, layout="constrained")
    for axes, columns in zip(figure.subplots(1, 2, sharey=True), gaps, strict=True):
        for place, (name, values) in enumerate(gaps[columns].items()):
            jitter = np.linspace(-0.25, 0.25, len(values))
            axes.scatter(values, place + jitter, s=10, color="C1" if name in PEERS else "C0")
            axes.plot([gmean(values)] * 2, [place - 0.4, place + 0.4], color="black")
        axes.set(title=f"{columns} columns", xscale="log", xlabel="gap (bar: geometric mean)")
        axes.set_yticks(range(len(gaps[columns])), gaps[columns])
        axes.set_ylim(len(gaps[columns]) - 0.4, -0.6)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "minimize.png")


@pytest.mark.filterwarnings("ignore")  # peers overflow at their largest rates
def test_minimize(data_sets, report, request):
    sets = {data.name: data for data in data_sets}
    everything = {columns: defaultdict(list) for columns in ("raw", "standardised")}
    for columns, group in itertools.product(everything, [DESIGN, HELD_ASIDE]):
        gaps = defaultdict(list)
        for (name, loss), batch in itertools.product(group, STEPS):
            problem = Problem(sets[name], loss, columns != "raw", batch)
            ours = vn.minimize(problem.oracle(), np.zeros(problem.dim), problem.steps).x
            gaps["varinorm"].append(problem.gap(ours))
            for peer, points in PEERS.items():
                gaps[peer].append(problem.gap(answers(problem, points(problem))))
        row = {"columns": columns, "problems": "held aside" if group is HELD_ASIDE else "design"}
        row |= {"our gap": gmean(gaps["varinorm"]), "our worst": max(gaps["varinorm"])}
        report("minimize", row | {f"over {p}": row["our gap"] / gmean(gaps[p]) for p in PEERS})
        for name, values in gaps.items():
            everything[columns][name] += values
    if request.config.getoption("--record"):
        plot(everything)


def adahedge(forecasts, outcomes):
    """On the same gradients (de Rooij, van Erven, Grünwald and Koolen 2014)."""
    totals, gap = np.zeros(forecasts.shape[1]), 1e-12
    for row, outcome in zip(forecasts, outcomes, strict=True):
        rate = np.log(len(row)) / gap
        weights = softmax(-rate * totals)
        yield weights @ row
        losses = 2 * (weights @ row - outcome) * row
        losses -= losses[weights > 0].min()
        gap += max(0, weights @ losses + np.log(weights @ np.exp(-rate * losses.clip(0))) / rate)
        totals += losses


def test_combining_forecasts(report):
    example = runpy.run_path(str(DOCS.parent / "examples/combining_forecasts.py"))
    for days in 200, 5000:
        ratios = []
        for seed in range(20):
            forecasts, outcomes = example["make_forecasts"](days, seed)
            ours, peer = (
                example["combine"](forecasts, outcomes, "full"),
                adahedge(forecasts, outcomes),
            )
            ratios.append(np.sum((ours - outcomes) ** 2) / np.sum((list(peer) - outcomes) ** 2))
        report("combining forecasts", {"days": days, "our loss over AdaHedge's": gmean(ratios)})


def test_the_certificate_as_a_stopping_rule(data_sets, report):
    data = next(data for data in data_sets if data.name == "magic")
    problem = Problem(data, "logistic", True, None)
    best = vn.minimize(problem.oracle(), np.zeros(problem.dim), 5000).x
    learner = vn.minimize(problem.oracle(), np.zeros(problem.dim), 1000).learner
    bound = learner.regret_bound(best) / learner.rounds / (problem.constant - problem.least)
    report(
        "stopping rule",
        {"certified gap": bound, "gap of the estimate": problem.gap(learner.estimate)},
    )
