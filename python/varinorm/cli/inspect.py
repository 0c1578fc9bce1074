"""`varinorm inspect`: what a saved model is, and its coefficients."""

import argparse
import json
from typing import Any

import numpy as np

from varinorm.cli import files, summary
from varinorm.model import saving
from varinorm.model.curves import curves
from varinorm.model.model import Model

MOST_OUTPUTS_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument(
        "--top",
        type=int,
        default=30,
        metavar="N",
        help="show the N largest coefficients (default: 30)",
    )
    parser.add_argument("--plot", metavar="PNG", help="draw an additive model's curves")
    parser.add_argument("--json", action="store_true", help="print everything as one JSON object")


def run(args: argparse.Namespace) -> None:
    model = saving.load(args.model)
    facts = summary.describe_model(model)
    linear = model.options.basis == "linear"
    if args.plot:
        from varinorm.cli import curve_plot

        files.check_outputs([args.plot], [args.model])
        curve_plot.draw(model, args.top, args.plot)
    last_run = model.notes.get("last_run")
    if args.json:
        facts |= {"last_run": last_run, "saved_loss": (last_run or {}).get("saved_loss")}
        facts["feature_names"] = model.feature_names()
        if linear:
            facts["coef"] = model.coefficients().tolist()
            facts["intercept"] = model.intercepts().tolist()
        elif model.options.basis == "additive":
            facts["curves"] = {
                name: {"values": values.tolist(), "parts": parts.tolist()}
                for name, (values, parts) in curves(model).items()
            }
        print(json.dumps(facts, default=str))
        return
    learned = summary.counted(facts["rows"], "row")
    if facts["total_outlier_rows"]:
        learned += f"; {summary.outliers_in_words(facts['total_outlier_rows'])}"
    if model.notes.get("stopped_at"):
        learned += "; stopped part-way, and --resume goes on from there"
    lines = summary.labelled([*summary.model_in_words(facts), ("Learned", [learned])])
    if last_run:
        lines += ["", *summary.figures_in_words(last_run)]
    if linear:
        lines += ["", *_coefficients_in_words(model, facts, max(0, args.top))]
    print("\n".join(lines))


def _coefficients_in_words(model: Model, facts: dict[str, Any], top: int) -> list[str]:
    coefficients, intercepts = model.coefficients(), model.intercepts()
    names = model.feature_names()
    headings = facts["classes"][-len(intercepts) :] if "classes" in facts else None
    headings = ["coefficient"] if headings is None else [f"for {label!r}" for label in headings]
    shown = np.arange(len(names))
    if len(names) > top:
        shown = np.argsort(-np.abs(coefficients).max(axis=0), kind="stable")[:top]
    rows = [("(intercept)", intercepts), *((names[i], coefficients[:, i]) for i in shown)]
    table = [["Feature, in the data's units", *headings[:MOST_OUTPUTS_SHOWN]]] + [
        [
            name if name.isprintable() else repr(name),
            *(f"{x:.5g}" for x in values[:MOST_OUTPUTS_SHOWN]),
        ]
        for name, values in rows
    ]
    lines = summary.aligned(table)
    if len(names) > top or len(headings) > MOST_OUTPUTS_SHOWN:
        lines.append(f"These are {len(shown)} of {len(names):,} features; --json gives everything.")
    return lines
