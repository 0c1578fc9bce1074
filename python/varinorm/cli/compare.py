"""`varinorm compare`: every learner and bound, on the paper's example or on a file of gradients."""

import argparse
import importlib
import json
import threading
from pathlib import Path
from typing import Any

import numpy as np

from varinorm import bounds
from varinorm._arrays import Array
from varinorm.cli import files
from varinorm.cli.progress import progress_bar
from varinorm.cli.summary import aligned, counted
from varinorm.features.arrays import RowError, as_numbers
from varinorm.online.comparison import SEARCHED_FACTORS, Comparison
from varinorm.readers.batches import Batch
from varinorm.readers.libsvm import LibsvmReader

# The tunings in hindsight hold the whole stream, and decompose G.
MOST_DIMENSIONS, MOST_NUMBERS = 2_048, 50_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        nargs="?",
        metavar="GRADIENTS",
        help="a CSV, TSV, Parquet or .npy file with a gradient in each row; default: the example",
    )
    add("--radius", type=float, default=1.0, metavar="D", help="of the ball (default: 1)")
    add(
        "--search",
        action="store_true",
        help=f"also try {len(SEARCHED_FACTORS)} rates for each baseline, and give the best",
    )
    add("--plot", metavar="PNG", help="draw the regret against the rounds")
    add("--json", action="store_true", help="print the tables as one JSON object")
    add = parser.add_argument_group("the paper's example, without GRADIENTS").add_argument
    add("--variant", choices=bounds.VARIANTS, help="default: paper")
    add("--dim", type=int, help="a perfect square (default: 64)")
    add("--cycles", type=int, metavar="K", help="of 2 sqrt(dim) rounds each (default: 500)")
    files.add_reading_options(parser)


def run(args: argparse.Namespace) -> None:
    files.check_outputs([args.plot], [args.data])
    plotting = args.plot and importlib.import_module("varinorm.cli.regret_plot")
    title, gradients, notes = _example(args) if args.data is None else _read(args)
    comparison = Comparison(gradients, args.radius)
    rounds, dim = gradients.shape
    with progress_bar(title) as show:
        for done, entrant in enumerate(comparison.entrants):
            show(done * rounds, len(comparison.entrants) * rounds, entrant.name)
            comparison.play(entrant, args.search)
    facts = {"data": title, "rounds": rounds, "dim": dim, "radius": args.radius, "notes": notes}
    facts["bounds"] = comparison.bounds
    facts["learners"] = [
        {
            "learner": entrant.name,
            "knows": entrant.knows,
            "on the ball": None if entrant.on_ball is None else entrant.on_ball[-1],
            **({"best rate": entrant.searched} if args.search else {}),
            "proven": entrant.proven,
            "unconstrained": entrant.free[-1],
        }
        for entrant in comparison.entrants
    ]
    print(json.dumps(facts) if args.json else _in_words(facts))
    if plotting:
        plotting.draw(comparison, f"{title}: {_size(facts)}", args.plot)


def _example(args: argparse.Namespace) -> tuple[str, Array, list[str]]:
    dim, cycles = 64 if args.dim is None else args.dim, 500 if args.cycles is None else args.cycles
    _check_size(2 * dim + 2 * cycles * abs(dim) ** 0.5, dim)
    variant = args.variant or "paper"
    title = "The paper's example" + ("" if variant == "paper" else f", {variant}")
    return title, bounds.paper_example(dim, cycles, variant)[0], []


def _read(args: argparse.Namespace) -> tuple[str, Array, list[str]]:
    if (args.variant, args.dim, args.cycles) != (None, None, None):
        raise ValueError("--variant, --dim and --cycles shape the example, so leave out GRADIENTS")
    blocks = []
    with files.opened(args, files.Reading((), threading.Event())) as reader:
        if isinstance(reader, LibsvmReader):
            raise ValueError("a LIBSVM file holds labelled rows, not gradients; try varinorm fit")
        reader.wanted = {name: place for place, name in enumerate(reader.names)}
        _check_size(reader.total_rows or 0, len(reader.names))
        for batch in reader.batches():
            with reader.placing_errors(batch):
                blocks.append(np.column_stack([_numbers(batch, name) for name in reader.names]))
            _check_size(sum(map(len, blocks)), len(reader.names))
        if not blocks:
            raise ValueError("there are no rows")
    gradients, notes = np.vstack(blocks), list(reader.notes)
    first = gradients[:, 0]
    if (
        min(gradients.shape) > 1
        and len(first) > 4
        and first[0] in (0, 1)
        and all(np.diff(first) == 1)
    ):
        gradients = gradients[:, 1:]
        notes.append("the first column only numbers the rows, and was left out")
    return Path(files.data_name(args)).name, gradients, notes


def _numbers(batch: Batch, name: str) -> Array:
    numbers = np.asarray(as_numbers(batch.columns[name], name, ""), np.float64)
    if (empty := np.isnan(numbers)).any():
        raise RowError(int(empty.argmax()), f"column {name!r}: a gradient has no empty cells")
    return numbers


def _check_size(rounds: float, dim: int) -> None:
    if dim > MOST_DIMENSIONS or rounds * dim > MOST_NUMBERS:
        raise ValueError(
            f"compare takes at most {MOST_DIMENSIONS:,} dimensions and {MOST_NUMBERS:,} numbers, "
            f"and this has {dim:,} dimensions and {rounds:,.0f} rounds or more"
        )


def _size(facts: dict[str, Any]) -> str:
    return f"{counted(facts['rounds'], 'round')}, d = {facts['dim']:,}"


def _cell(value: str | float | None) -> str:
    if value is None or isinstance(value, str):
        return value or "-"
    return f"{value:,.1f}" if 1 <= abs(value) < 1e6 else f"{value:.3g}"


def _in_words(facts: dict[str, Any]) -> str:
    learners = [list(facts["learners"][0])]
    learners += [list(map(_cell, row.values())) for row in facts["learners"]]
    limits = [["bound, without constants or logarithms", "value"]]
    limits += [[name, _cell(value)] for name, value in facts["bounds"].items()]
    lines = [f"{facts['data']}: {_size(facts)}", *[f"Note: {note}" for note in facts["notes"]]]
    lines.append(
        f"Regret against u, the best point of the ball of radius D = {facts['radius']:g}. "
        "Lower is better."
    )
    lines += ["", *aligned(learners), ""]
    if any(row["unconstrained"] < 0 for row in facts["learners"]):
        lines += [
            "Off the ball a linear loss has no floor, so a regret there can be far below 0.",
            "",
        ]
    return "\n".join(lines + aligned(limits))
