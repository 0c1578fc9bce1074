"""Which columns of a file a model reads: chosen afresh, or matched with a saved model's."""

from __future__ import annotations

import argparse

from varinorm.cli import targets
from varinorm.features.indexed import IndexEncoding
from varinorm.features.table import ColumnEncoding, TableEncoding
from varinorm.model.model import Model
from varinorm.readers.batches import Reader, numbered
from varinorm.readers.libsvm import LABEL, LibsvmReader


def known_names(model: Model) -> list[str]:
    """Names that the header of a file for this model should have."""
    if columns := model.encoding.table_columns():
        return [column.name for column in columns if column.used]
    return [str(name) for name in model.encoding.input_names() or ()]


def expected_names(args: argparse.Namespace, resumed: Model | None) -> list[str]:
    return [args.target] if args.target else known_names(resumed) if resumed else []


def encoding_for(
    model: Model, reader: Reader, target: str = LABEL
) -> TableEncoding | IndexEncoding:
    """The model's encoding. One fitted in Python reads a file's columns as they are."""
    encoding, width = model.encoding, model.core.features
    sparse = isinstance(reader, LibsvmReader)
    if not isinstance(encoding, TableEncoding | IndexEncoding):
        if sparse:
            return IndexEncoding(width, provisional=True)
        names = known_names(model) or numbered(width)
        columns = [ColumnEncoding(name, "number", place) for place, name in enumerate(names)]
        return TableEncoding(
            [*names, target], bool(known_names(model)), target, columns, features=width
        )
    if sparse != isinstance(encoding, IndexEncoding):
        fitted = "a table" if sparse else "a LIBSVM file"
        raise ValueError(f"this is a {reader.format} file, but the model was fitted to {fitted}")
    return encoding


def locate(encoding: TableEncoding, reader: Reader) -> dict[str, int]:
    """Where the file holds the model's columns."""
    places = encoding.locate(reader.names, reader.named)
    for column in encoding.columns:
        if column.used and column.dates and reader.written_as_numbers(places[column.name]):
            raise ValueError(
                f"column {column.name!r} has numbers, as a spreadsheet's day counts are, "
                "but the model learned dates; write them like 2024-01-31"
            )
    return places


def new_encoding(reader: Reader, args: argparse.Namespace) -> TableEncoding | IndexEncoding:
    if isinstance(reader, LibsvmReader):
        if args.target not in (None, LABEL) or args.ignore or args.text:
            raise ValueError("a LIBSVM file has no named columns; its label is the target")
        return IndexEncoding()
    names = reader.names
    target = targets.find_target(args.target, names)
    ignored = {names[targets.find_column(name, names)] for name in args.ignore}
    text = {names[targets.find_column(name, names)] for name in args.text}
    for name in {"Unnamed: 0", "__index_level_0__"}.intersection(names) - text - {target}:
        ignored.add(name)
        reader.notes.append(f"column {name!r} is a data frame's index, and was left out")
    columns = [
        ColumnEncoding(name, "text" if name in text else "empty")
        for name in names
        if name != target and name not in ignored
    ]
    if not columns:
        raise ValueError(f"there are no features: the only column read is {target!r}")
    reader.wanted = {n: place for place, n in enumerate(names) if n not in ignored - {target}}
    return TableEncoding(names, reader.named, target, columns, list(args.empty))


def resumed_encoding(
    reader: Reader, args: argparse.Namespace, model: Model
) -> TableEncoding | IndexEncoding:
    saved = {**model.options._asdict(), "loss": model.options.loss_name, "task": model.task}
    for name, value in saved.items():
        if getattr(args, name, None) not in (None, value):
            option = name.replace("_", "-")
            raise ValueError(f"--{option} cannot change on resuming; the model's is {value}")
    names = reader.names
    target = targets.find_target(args.target, names)
    model.encoding = encoding = encoding_for(model, reader, target)
    if isinstance(encoding, TableEncoding):
        places = locate(encoding, reader)
        place = places.get(encoding.target)
        if place is None or (args.target and names[place] != target):
            raise ValueError(f"the model's target is the column {encoding.target!r}")
        kinds = {places.get(column.name): column.kind for column in encoding.columns}
        for option, given, allowed in (("ignore", args.ignore, None), ("text", args.text, "text")):
            if any(kinds.get(targets.find_column(name, names)) != allowed for name in given):
                raise ValueError(f"--{option} cannot change on resuming; fit from the start")
        encoding.empty_words = sorted({*encoding.empty_words, *args.empty})
        kept = {encoding.target, *(column.name for column in encoding.columns)}
        reader.wanted = {name: place for name, place in places.items() if name in kept}
    return encoding
