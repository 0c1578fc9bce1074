"""What `fit` and `inspect` report: gathered as plain values, then put in words."""

import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from varinorm.features.columns import ColumnEncoding
from varinorm.features.names import list_names
from varinorm.model.model import Model

if TYPE_CHECKING:
    from varinorm.cli.training import Training

MOST_COLUMN_NOTES = 15
_FORMS = {
    "dense": "the full matrix",
    "sketch": "a sketch of {sketch} directions",
    "diagonal": "the diagonal",
    "split": "a full matrix on {block} frequent ones and a diagonal on the rest",
}
_NO_FIGURES = {
    "loss": None,
    "loss_name": "loss",
    "constant_loss": None,
    "mean_absolute_error": None,
}
_OWN_FIGURES = ("loss", "accuracy", "auc", "mean_absolute_error", "share_below")


def describe_model(model: Model) -> dict[str, Any]:
    core = model.core
    facts: dict[str, Any] = {
        "task": model.task,
        "rows": core.rows,
        "total_outlier_rows": core.skipped,
        "features": core.features,
        "target": model.encoding.target_name(),
        "more_targets": getattr(model.encoding, "more_targets", []),
        "intervals": model.options.intervals,
        "objective": model.options.loss_name,
        "norm": model.options.norm,
        "horizon": model.options.horizon,
        "form": core.form,
        "sketch": core.sketch or None,
        "block": core.block,
        "method": model.options.method,
        "basis": model.options.basis,
        "basis_columns": core.basis_columns,
    }
    if model.labels is not None:
        facts["classes"] = model.labels.array().tolist()
    if columns := model.encoding.table_columns():
        facts["columns"] = [_describe_column(column) for column in columns]
    return facts


def _describe_column(column: ColumnEncoding) -> dict[str, Any]:
    facts = {"name": column.name, "kind": column.kind, "empty_cells": column.empty_cells}
    if column.kind == "text":
        facts |= {"categories": len(column.categories), "rare_cells": column.rare_cells}
    return facts


def run_figures(training: Training) -> dict[str, Any]:
    """The progressive figures, and those of the saved model if it was measured."""
    assert training.scorecard is not None
    assert training.model is not None
    # With no new rows, they are still those of the run that learned them.
    earlier = training.model.notes.get("last_run") or _NO_FIGURES
    first = training.scorecard.figures() if training.scorecard.rows else earlier
    saved = training.saved_scorecard.figures() if training.saved_scorecard else {"loss": None}
    own = {name: saved[name] for name in _OWN_FIGURES if name in saved}
    return {
        **first,
        "rows": training.scorecard.rows,
        **{f"saved_{name}": value for name, value in own.items()},
        "saved_by": training.saved_by,
    }


def gather(training: Training) -> dict[str, Any]:
    model = training.model
    assert model is not None
    notes = training.reader.notes + training.notes
    if training.rows_without_target:
        notes.append(f"skipped {counted(training.rows_without_target, 'row')} without a target")
    if outliers := max(0, model.core.skipped - training.outliers_before):
        notes.append(f"{outliers_in_words(outliers)}; the loss below still counts every row")
    if isinstance(rule := model.options.class_weight, dict) and model.labels is not None:
        unknown = [label for label in rule if label not in model.labels.index]
        notes += [f"--class-weight names {label!r}, which no row has" for label in unknown]
    if model.labels is not None and len(model.labels) == 1:
        notes.append("every row has the same label, so the model always predicts it")
    if model.labels is not None and (twins := _twins(model.labels.values)):
        notes.append(f"the labels {list_names(twins)} look alike, but are separate classes")
    if model.follower:
        notes.append(
            "the order of the rows matters, and the saved model is fitted to all of them alike; "
            "--no-shuffle saves the one that follows the last rows"
        )
    return {
        **describe_model(model),
        **run_figures(training),
        "total_rows": model.rows_given,
        "skipped_rows": training.rows_without_target,
        "outlier_rows": outliers,
        "shuffled": training.shuffled,
        "format": training.reader.format,
        "task_reason": training.task_reason,
        "notes": notes,
    }


def outliers_in_words(rows: int) -> str:
    return f"skipped {counted(rows, 'row')} with an outlier, a million times its column's others"


def _twins(labels: Sequence[object]) -> list[str]:
    """Words that differ from another only in letter case or a final full stop."""
    plain = {label: label.casefold().rstrip(".") for label in labels if isinstance(label, str)}
    counts = Counter(plain.values())
    return [label for label, spelling in plain.items() if counts[spelling] > 1]


def in_words(facts: dict[str, Any]) -> str:
    rows = counted(facts["rows"], "row")
    if facts["total_rows"] != facts["rows"]:
        rows += f" ({facts['total_rows']:,} in all)"
    lines = [
        f"Learned {rows} of {facts['data']} ({facts['format']}) in {facts['seconds']:.2f} s",
        "",
    ]
    lines += labelled([*model_in_words(facts), ("Notes", facts["notes"])])
    lines += ["", *figures_in_words(facts), ""]
    if facts["interrupted"]:
        lines.append(f"Interrupted. Saved {facts['model']}; go on with --resume {facts['model']}")
    elif facts["model"]:
        lines.append(f"Saved {facts['model']}")
    else:
        lines.append("Add --model FILE to save the model.")
    return "\n".join(lines)


def model_in_words(facts: dict[str, Any]) -> list[tuple[str, list[str]]]:
    targets = ", ".join(map(repr, [facts["target"], *facts["more_targets"]]))
    task = facts["task"] + (f" of {targets}" if facts["target"] else "")
    if "classes" in facts:
        task += f" into {list_names(facts['classes'], 8)}"
    if facts.get("task_reason"):
        task += f" ({facts['task_reason']})"
    form = _FORMS.get(facts["form"], facts["form"]).format(**facts)
    form = "exact least-squares sums" if facts["method"] == "ridge" else form
    norm = "" if facts["norm"] == "auto" else f", {facts['norm']} norm"
    model = counted(facts["features"], "feature")
    if facts["basis"] != "linear":
        model += f" and {counted(facts['basis_columns'], facts['basis'] + ' column')}"
    model += f", {facts['objective']} loss{norm}, keeping {form}"
    if facts["horizon"]:
        model += f", for {counted(facts['horizon'], 'row')} ahead"
    columns = [note for column in facts.get("columns", ()) if (note := _column_in_words(column))]
    if len(columns) > MOST_COLUMN_NOTES:
        columns[MOST_COLUMN_NOTES:] = [f"and {len(columns) - MOST_COLUMN_NOTES} more; see --json"]
    return [("Task", [task]), ("Model", [model]), ("Columns", columns)]


def _column_in_words(column: dict[str, Any]) -> str | None:
    remarks = []
    if column["kind"] == "identifier":
        remarks.append("left out, as nearly every row has its own value (--text keeps it)")
    elif column["kind"] == "empty":
        remarks.append("left out, as it is empty")
    elif column["kind"] == "words":
        remarks.append("prose, as words and pairs of words")
    elif column["kind"] == "text":
        remarks.append(f"text, {counted(column['categories'], 'category', 'categories')}")
        if column["rare_cells"]:
            remarks.append(f"{counted(column['rare_cells'], 'cell')} of rare ones, by their hashes")
    if column["empty_cells"]:
        remarks.append(counted(column["empty_cells"], "empty cell"))
    return f"{column['name']!r}: {', '.join(remarks)}" if remarks else None


def figures_in_words(figures: dict[str, Any]) -> list[str]:
    constant, saved = figures["constant_loss"], figures.get("saved_loss") is not None

    def row(title: str, name: str, shown: Callable[[Any], str], last: str = "") -> list[str]:
        return [title, *(shown(figures[key]) for key in [f"saved_{name}"] * saved + [name]), last]

    table = [
        ["", *["saved model"] * saved, "first pass", "best constant"],
        row(figures["loss_name"], "loss", _number, _number(constant)),
    ]
    if "accuracy" in figures:
        share = "{:.2%}".format
        table.append(row("accuracy", "accuracy", share, share(figures["constant_accuracy"])))
        if "auc" in figures:
            table.append(row("area under the ROC curve", "auc", "{:.4f}".format, "0.5000"))
    else:
        table.append(row("mean absolute error", "mean_absolute_error", _number))
    if "share_below" in figures:
        table.append(row("targets below the prediction", "share_below", _shares))
    if figures["loss"] is not None and constant:
        table.append(row("loss over the constant's", "loss", lambda loss: f"{loss / constant:.3f}"))
    meaning = "The first pass predicted each row before learning it"
    return [*aligned(table), meaning + "; the saved model has learned them all" * saved + "."]


def _shares(shares: float | list[float]) -> str:
    return ", ".join(f"{share:.1%}" for share in (shares if isinstance(shares, list) else [shares]))


def _number(value: float | None) -> str:
    return "overflow" if value is None else f"{value:.4g}"


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def labelled(sections: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    return [
        textwrap.fill(
            line, 100, initial_indent=f"{'' if place else label:9}", subsequent_indent=11 * " "
        )
        for label, lines in sections
        for place, line in enumerate(lines)
    ]


def aligned(table: Sequence[Sequence[str]]) -> list[str]:
    """The first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "   ".join(
            [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]
        ).rstrip()
        for row in table
    ]
