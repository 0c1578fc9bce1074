"""`varinorm inspect`: what a saved model is, and what matters in it."""

import argparse
import json
from typing import Any

import numpy as np

from varinorm.cli import files, summary
from varinorm.cli.output import output_names
from varinorm.features.arrays import Floats, Integers
from varinorm.model import saving
from varinorm.model.curves import curves
from varinorm.model.explanations import Explainer, coefficient_errors
from varinorm.model.model import Model

MOST_OUTPUTS_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument(
        "--top",
        type=int,
        default=30,
        metavar="N",
        help="show the N most important columns and coefficients (default: 30)",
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
    explainer = Explainer(model)
    importances = explainer.importances()
    if args.json:
        facts["importances"] = dict(zip(explainer.names, importances.tolist(), strict=True))
        facts |= {"last_run": last_run, "saved_loss": (last_run or {}).get("saved_loss")}
        facts["feature_names"] = model.feature_names()
        if linear:
            facts["coef"] = model.coefficients().tolist()
            facts["intercept"] = model.intercepts().tolist()
            facts["standard_errors"] = _errors(model, np.arange(model.core.features))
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
    top = max(0, args.top)
    table = [["Column", "typical part in the score"]]
    table += [
        [_shown(explainer.names[i]), f"{importances[i]:.4g}"] for i in _largest(importances, top)
    ]
    lines += ["", *summary.aligned(table)]
    if linear:
        shown = _largest(explainer.feature_importances(), top)
        lines += ["", *_coefficients_in_words(model, facts, shown)]
    print("\n".join(lines))


def _largest(sizes: Floats, count: int) -> Integers:
    return np.argsort(-sizes, kind="stable")[:count]


def _shown(name: str) -> str:
    return name if name.isprintable() else repr(name)


def _errors(model: Model, features: Integers) -> list[float | None] | None:
    """None for a category, whose coefficient is fixed only beside the column's others."""
    if (errors := coefficient_errors(model, features)) is None:
        return None
    columns = model.encoding.table_columns()
    numeric = {feature for c in columns for feature in (c.feature, c.empty_feature)}
    variances = model.core.column_moments()[1]
    return [
        error if variances[feature] > 0 and (feature in numeric or not columns) else None
        for feature, error in zip(features.tolist(), errors.tolist(), strict=True)
    ]


def _coefficients_in_words(model: Model, facts: dict[str, Any], shown: Integers) -> list[str]:
    coefficients, intercepts = model.coefficients(), model.intercepts()
    names = model.feature_names()
    headings = ["coefficient"]
    if "classes" in facts or model.has_columns:
        outputs = (
            facts["classes"][-len(intercepts) :] if "classes" in facts else output_names(model)
        )
        headings = [f"for {output!r}" for output in outputs]
    rows = [("(intercept)", intercepts), *((names[i], coefficients[:, i]) for i in shown)]
    table = [["Feature, in the data's units", *headings[:MOST_OUTPUTS_SHOWN]]] + [
        [_shown(name), *(f"{x:.5g}" for x in values[:MOST_OUTPUTS_SHOWN])] for name, values in rows
    ]
    if errors := _errors(model, shown):
        cells = ["standard error", "", *("" if e is None else f"{e:.2g}" for e in errors)]
        table = [[*row, cell] for row, cell in zip(table, cells, strict=True)]
    lines = summary.aligned(table)
    if len(names) > len(shown) or len(headings) > MOST_OUTPUTS_SHOWN:
        lines.append(f"These are {len(shown)} of {len(names):,} features; --json gives everything.")
    return lines
