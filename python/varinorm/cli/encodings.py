"""Which columns of a file a model reads: chosen afresh, or matched with a saved model's."""

import argparse
import re

from varinorm.cli import targets
from varinorm.features.columns import ColumnEncoding
from varinorm.features.indexed import IndexEncoding
from varinorm.features.table import TableEncoding, checked_crosses
from varinorm.model.model import Model
from varinorm.readers.batches import Reader, numbered
from varinorm.readers.libsvm import LABEL
from varinorm.readers.lines import NAMESPACES, WEIGHT, JsonLinesReader, VowpalWabbitReader

_INDEX = re.compile(r"Unnamed: 0|__index_level_\d+__|__null_dask_index__")


def known_names(model: Model) -> list[str]:
    """Names that the header of a file for this model should have."""
    if columns := model.encoding.table_columns():
        return [column.name for column in columns if column.used]
    return [str(name) for name in model.encoding.input_names() or ()]


def expected_names(args: argparse.Namespace, resumed: Model | None) -> list[str]:
    return (
        [args.target, *args.more_targets]
        if args.target
        else known_names(resumed)
        if resumed
        else []
    )


def encoding_for(
    model: Model, reader: Reader, args: argparse.Namespace, target: str = LABEL
) -> TableEncoding | IndexEncoding:
    """The model's encoding. One fitted in Python reads a file's columns as they are."""
    encoding, width = model.encoding, model.core.features
    sparse = reader.sparse
    if not isinstance(encoding, TableEncoding | IndexEncoding):
        if sparse:
            first = args.first_index
            return IndexEncoding(width, 0 if first == 0 else None, provisional=first is None)
        names = known_names(model) or numbered(width)
        fills = getattr(encoding, "fills", None) or [None] * width
        columns = [
            ColumnEncoding(name, "number", place, fill, exact=True)
            for place, (name, fill) in enumerate(zip(names, fills, strict=True))
        ]
        return TableEncoding(
            [*names, target], bool(known_names(model)), target, columns, features=width
        )
    if isinstance(encoding, TableEncoding) and not encoding.target:  # it was fitted in Python
        encoding.target = target
        encoding.header = [*encoding.header, target]
    if sparse != isinstance(encoding, IndexEncoding):
        fitted = "a table" if sparse else "a LIBSVM file"
        raise ValueError(f"this is a {reader.format} file, but the model was fitted to {fitted}")
    return encoding


def locate(encoding: TableEncoding, reader: Reader) -> dict[str, int]:
    """Where the file holds the model's columns."""
    places = encoding.locate(reader.names, reader.named)
    reader.as_text = {c.name for c in encoding.columns if c.kind == "text" or c.as_text}
    for column in encoding.columns:
        if column.used and column.dates and reader.written_as_numbers(places[column.name]):
            raise ValueError(
                f"column {column.name!r} has numbers, as a spreadsheet's day counts are, "
                "but the model learned dates; write them like 2024-01-31"
            )
    return places


def new_encoding(reader: Reader, args: argparse.Namespace) -> TableEncoding | IndexEncoding:
    if reader.sparse:
        if (
            args.target not in (None, LABEL)
            or args.ignore
            or args.text
            or args.weight
            or args.crosses
        ):
            raise ValueError("a LIBSVM file has no named columns; its label is the target")
        return IndexEncoding()
    names = reader.names
    target = targets.find_target(args.target, names)
    is_usual = target.casefold() in targets.USUAL_NAMES
    if reader.format == JsonLinesReader.format and not (args.target or is_usual):
        raise ValueError("the keys of JSON have no order, so name the one to predict with --target")

    def named(given: list[str]) -> list[str]:
        return [names[targets.find_column(name, names)] for name in given]

    is_vw = reader.format == VowpalWabbitReader.format
    if is_vw and (args.crosses or args.text or args.weight):
        raise ValueError("Vowpal Wabbit's format has no columns to name")
    ignored, text = set(named(args.ignore)), named(args.text)
    weight = WEIGHT if is_vw else named([args.weight])[0] if args.weight else None
    if weight == target:
        raise ValueError(f"{target!r} cannot be both the target and the weight; name --target")
    every = args.crosses == ["all"]
    crosses = checked_crosses(
        "all" if every else [named(pair.split(",")) for pair in args.crosses], names
    )
    reader.as_text = {*text, *(name for pair in crosses if not every for name in pair)}
    for name in sorted(set(filter(_INDEX.fullmatch, names)) - {*text, *named(args.keep), target}):
        ignored.add(name)
        reader.notes.append(f"column {name!r} is a data frame's index, and was left out")
    more_targets = [names[targets.find_column(name, names)] for name in args.more_targets]
    if len({target, *more_targets}) <= len(more_targets):
        raise ValueError("--target names a column twice")
    columns = [
        ColumnEncoding(
            name,
            "namespaces" if is_vw and name == NAMESPACES else "empty",
            as_text=name in reader.as_text,
        )
        for name in names
        if name not in (target, weight, *more_targets) and name not in ignored
    ]
    if not columns:
        raise ValueError(f"there are no features: the only column read is {target!r}")
    reader.wanted = {
        n: place
        for place, n in enumerate(names)
        if n not in ignored or n in (target, weight, *more_targets)
    }
    return TableEncoding(
        names,
        reader.named,
        target,
        columns,
        list(args.empty),
        crosses=crosses,
        weight=weight,
        date_order=args.dates,
        text=text,
        more_targets=more_targets,
    )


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
    model.encoding = encoding = encoding_for(model, reader, args, target)
    if isinstance(encoding, TableEncoding):
        places = locate(encoding, reader)
        place = places.get(encoding.target)
        if place is None or (args.target and names[place] != target):
            raise ValueError(f"the model's target is the column {encoding.target!r}")
        kinds = {places.get(c.name): "text" if c.as_text else c.kind for c in encoding.columns}
        for option, given, allowed in (("ignore", args.ignore, None), ("text", args.text, "text")):
            if any(kinds.get(targets.find_column(name, names)) != allowed for name in given):
                raise ValueError(f"--{option} cannot change on resuming; fit from the start")
        encoding.empty_words = sorted({*encoding.empty_words, *args.empty})
        if args.crosses or (
            args.weight and names[targets.find_column(args.weight, names)] != encoding.weight
        ):
            raise ValueError("--crosses and --weight cannot change on resuming; fit from the start")
        if missing := [name for name in encoding.more_targets if name not in places]:
            raise ValueError(f"the target {missing[0]!r} is missing")
        if encoding.weight and encoding.weight not in places:
            raise ValueError(f"the column {encoding.weight!r}, which weighs the rows, is missing")
        kept = {encoding.target, encoding.weight, *(column.name for column in encoding.columns)}
        kept.update(encoding.more_targets)
        reader.wanted = {name: place for name, place in places.items() if name in kept}
    return encoding
