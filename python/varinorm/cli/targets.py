"""The column to predict: which it is, what task it poses, and its values as the core takes them."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varinorm.features.arrays import (
    Coded,
    Column,
    Floats,
    RowError,
    as_coded,
    as_numbers,
    empty_numbers,
)
from varinorm.features.cells import Absent, Cell, Plain, Spelled, folded, read_cell, show, spelling
from varinorm.features.columns import kind_of
from varinorm.features.names import find_name, list_names
from varinorm.model.model import Model

CLASS_NAMES = ("label", "class")
USUAL_NAMES = ("target", *CLASS_NAMES)
FEWEST_TO_JUDGE = 20  # targets of a pipe that cannot wait for more
_CENSORED = re.compile(r"[<>≤≥]=? ?-?[.,]?\d[\d.,]*")
MOST_CLASSES = 1_000
MOST_GUESSED_CLASSES = 20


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
    if not isinstance(target, Coded):
        return ~np.isnan(target) & ~np.isin(target, empty_numbers(empty_words))
    marks = {*empty_words, *empty_numbers(empty_words)}
    filled = [not (c is None or isinstance(c, Absent) or c in marks) for c in target.cells]
    return np.asarray(np.array(filled, bool)[target.codes])


def choose_task(target: Column, name: str, hurried: bool) -> tuple[str, str]:
    """The task that these first targets pose, and the reason."""
    cells = as_coded(target)
    seen = {cell for cell, count in zip(cells.cells, cells.counts(), strict=True) if count}
    kind = kind_of(target)
    words = [cell for cell in seen if isinstance(cell, str)]
    if hurried and not words and len(target) < FEWEST_TO_JUDGE:
        raise ValueError("the first rows are too few to show the task; name it with --task")
    if words and len(words) < len(seen) and all(map(_CENSORED.fullmatch, words)):
        raise ValueError(
            f"{name!r} has numbers and bounds such as {min(words)!r}. Replace those with numbers, "
            "skip them with --empty, or use --task classification"
        )
    if kind == "identifier":
        raise ValueError(f"nearly every row has its own {name!r}; name another with --target")
    if kind != "number":
        return "classification", "the labels are words"
    if len(seen) <= 2:
        return "classification", "there are no more than two labels"
    if (
        _names_classes(name)
        and len(seen) <= MOST_CLASSES
        and not any(map(_is_fraction, seen))
        and (len(seen) <= MOST_GUESSED_CLASSES or name.casefold() == "class")
    ):
        return (
            "classification",
            f"{name!r} holds whole numbers; --task regression makes them amounts",
        )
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
        power = model.options.link_power
        if power is not None and (wrong := numbers <= 0 if power == 2 else numbers < 0).any():
            rule = (
                "must be positive; --loss tweedie takes zeros"
                if power == 2
                else "must not be negative"
            )
            raise RowError(int(wrong.argmax()), f"column {name!r}: under this loss it {rule}")
        return numbers
    coded = as_coded(target)
    counts = coded.counts()
    # A model may have labels such as "7" or "07", which a file cannot tell from 7.
    known = {_meaning(_reread(x)): x for x in model.labels.values}
    for place in np.argsort(counts, kind="stable")[::-1]:  # the commonest spelling names the class
        known.setdefault(_meaning(coded.cells[place]), _as_label(coded.cells[place]))
    exact = model.labels.index
    labels = [c if isinstance(c, str) and c in exact else known[_meaning(c)] for c in coded.cells]
    new = {x for x, count in zip(labels, counts, strict=True) if count} - model.labels.index.keys()
    if new:
        total = len(model.labels) + len(new)
        numeric = not any(isinstance(cell, str) for cell in coded.cells)
        doubtful = total > 2 and (not _names_classes(name) or any(map(_is_fraction, new)))
        if total > MOST_CLASSES or (guessed and numeric and doubtful) or np.inf in new:
            row = int(np.array([label in new for label in labels])[coded.codes].argmax())
            raise RowError(
                row,
                f"column {name!r}: the labels from here on make {total:,} classes "
                f"(the limit is {MOST_CLASSES:,}). Add --task regression for amounts, or "
                "--task classification, or another --target",
            )
        model.grow(model.core.features, new)
    indices = np.array([model.labels.index.get(label, 0) for label in labels], float)
    return np.asarray(indices[coded.codes])


def read_weights(column: Column, name: str) -> Floats:
    weights = as_numbers(column, name, "")
    if (wrong := ~(weights >= 0)).any():
        raise RowError(int(wrong.argmax()), f"column {name!r}: a weight must be 0 or more")
    return weights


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


def _names_classes(name: str) -> bool:
    return name.casefold() in CLASS_NAMES


def _reread(label: Any) -> Any:
    cell = read_cell(label) if isinstance(label, str) else label
    return label if cell is None else cell


def _is_long_integer(cell: Cell) -> bool:
    return isinstance(cell, Spelled) and re.fullmatch(r"-?[1-9]\d{15,}", cell.text) is not None


def _meaning(cell: Any) -> str:
    """The same for all spellings of one label."""
    return (
        folded(cell)
        if isinstance(cell, str)
        else spelling(cell)
        if _is_long_integer(cell)
        else show(cell)
    )


def _as_label(cell: Cell) -> Any:
    if isinstance(cell, Spelled) and not isinstance(cell, Plain):
        return int(cell.text) if _is_long_integer(cell) and abs(cell) < 2**63 else cell.text
    cell = float(cell) if isinstance(cell, float) else cell
    return (
        int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63 else cell
    )


def _is_fraction(label: object) -> bool:
    return isinstance(label, float) and not label.is_integer()
