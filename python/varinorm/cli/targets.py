"""The column to predict: which it is, what task it poses, and its values as the core takes them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varinorm.features.arrays import Coded, Column, Floats, RowError, as_coded, as_numbers
from varinorm.features.cells import Cell, Spelled, read_cell, show
from varinorm.features.table import find_name, kind_of, list_names
from varinorm.model.model import Model

USUAL_NAMES = ("target", "label", "class")
MOST_CLASSES = 1_000
MOST_GUESSED_CLASSES = 20  # numeric labels beyond these show that two were a false start


def find_column(name: str, names: Sequence[str]) -> int:
    """By name, or else by its number from 1; -1 is the last."""
    place = find_name(name, names)
    if place is not None:
        return place
    if name.removeprefix("-").isdecimal() and 1 <= abs(int(name)) <= len(names):
        return int(name) - 1 if int(name) > 0 else len(names) + int(name)
    raise ValueError(f"there is no column {name!r}; the columns are {list_names(names, 30)}")


def find_target(given: str | None, names: Sequence[str]) -> str:
    """The column given, or one with a target's usual name, or else the last that has a name."""
    if given:
        return names[find_column(given, names)]
    for name in USUAL_NAMES:
        if (place := find_name(name, names)) is not None:
            return names[place]
    return next((name for name in reversed(names) if not name.startswith("Unnamed: ")), names[-1])


def has_target(target: Column, empty_words: Collection[str]) -> NDArray[np.bool_]:
    if isinstance(target, Coded):
        filled = [cell is not None and cell not in empty_words for cell in target.cells]
        return np.array(filled)[target.codes]
    return ~np.isnan(target)


def choose_task(target: Column, name: str) -> tuple[str, str]:
    """The task that these first targets pose, and the reason."""
    cells = as_coded(target)
    seen = {cell for cell, count in zip(cells.cells, cells.counts(), strict=True) if count}
    kind = kind_of(target)
    if kind == "identifier":
        raise ValueError(f"nearly every row has its own {name!r}; name another with --target")
    if kind != "number":
        return "classification", "the labels are words"
    if len(seen) <= 2:
        return "classification", "there are no more than two labels"
    if len(seen) <= MOST_GUESSED_CLASSES and not any(map(_is_fraction, seen)):
        return (
            "regression",
            f"the targets are numbers; --task classification makes {len(seen)} classes",
        )
    return "regression", "the targets are numbers"


def read_targets(model: Model, target: Column, name: str, guessed: bool) -> Floats:
    """Numbers, or class indices. The model grows by the labels that are new."""
    if model.labels is None:
        advice = ". Correct it, or use --empty WORD to skip such rows, or --task classification"
        numbers = as_numbers(target, name, advice)
        if (empty := np.isnan(numbers)).any():
            raise RowError(int(empty.argmax()), f"column {name!r}: there is no number{advice}")
        return numbers
    coded = as_coded(target)
    counts = coded.counts()
    # A model may have labels such as "7" or "07", which a file cannot tell from 7.
    spelled = {show(read_cell(x) if isinstance(x, str) else x): x for x in model.labels.values}
    labels = [spelled.get(show(cell), _as_label(cell)) for cell in coded.cells]
    new = {x for x, count in zip(labels, counts, strict=True) if count} - model.labels.index.keys()
    if new:
        total = len(model.labels) + len(new)
        numeric = not any(isinstance(cell, str) for cell in coded.cells)
        doubtful = total > MOST_GUESSED_CLASSES or (total > 2 and any(map(_is_fraction, new)))
        if total > MOST_CLASSES or (guessed and numeric and doubtful) or np.inf in new:
            row = int(np.array([label in new for label in labels])[coded.codes].argmax())
            raise RowError(
                row,
                f"column {name!r}: the labels from here on make {total:,} classes "
                f"(the limit is {MOST_CLASSES:,}). Say what is meant with --task or --target",
            )
        model.grow(model.core.features, new)
    return np.array([model.labels.index.get(label, 0) for label in labels], float)[coded.codes]


def read_class_weight(given: Sequence[str]) -> dict[Any, float] | str:
    if list(given) == ["balanced"]:
        return "balanced"
    weights = {}
    for text in given:
        label, mark, weight = text.rpartition("=")
        if not (mark and isinstance(number := read_cell(weight), float)):
            raise ValueError(f"--class-weight takes LABEL=WEIGHT, or balanced alone, not {text!r}")
        weights[_as_label(read_cell(label))] = float(number)
    return weights


def _as_label(cell: Cell) -> Any:
    if isinstance(cell, Spelled):
        return cell.text
    return (
        int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63 else cell
    )


def _is_fraction(label: object) -> bool:
    return isinstance(label, float) and not label.is_integer()
