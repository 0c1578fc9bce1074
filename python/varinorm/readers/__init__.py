"""Streams the rows of tables and sparse files in bounded memory."""

import codecs
import re
from collections.abc import Collection

from varinorm.readers.batches import Reader
from varinorm.readers.libsvm import LibsvmReader, looks_like_libsvm
from varinorm.readers.lines import JsonLinesReader, VowpalWabbitReader, looks_like_vw
from varinorm.readers.npy import NpyReader
from varinorm.readers.source import Source

FORMATS = ("csv", "tsv", "libsvm", "parquet", "npy", "jsonl", "vw")
_BY_SUFFIX = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".npy": "npy",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".vw": "vw",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
    ".svmlight": "libsvm",
}
_UNREAD_SUFFIXES = (".xlsx", ".xls", ".ods", ".zip", ".npz", ".arff")


def open_reader(
    source: Source,
    format: str | None = None,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    header_line: int | None = None,
    known_names: Collection[str] = (),
    learning: bool = True,
    learned_decimal: str | None = None,
) -> Reader:
    """Whatever is not given is found from the file's name and first rows."""
    format = format or _BY_SUFFIX.get(source.suffix)
    if format is None and source.suffix in _UNREAD_SUFFIXES:
        raise ValueError(f"{source.suffix} files are not read; save it as {', '.join(FORMATS)}")
    if format == "npy":
        return NpyReader(source)
    # Arrow is imported only for the formats that need it.
    if format == "parquet":
        from varinorm.readers.parquet import ParquetReader

        return ParquetReader(source)
    chunks = source.chunks()
    head = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
    if format == "jsonl" or (format is None and re.match(rb'\s*\{\s*"', head)):
        return JsonLinesReader(source, head, chunks, list(known_names), lenient=not learning)
    if format is None and source.suffix == ".json":
        raise ValueError("JSON is read only with one object on each line")
    if format == "vw" or (format is None and delimiter is None and looks_like_vw(head)):
        return VowpalWabbitReader(source, head, chunks)
    if format == "libsvm" or (format is None and looks_like_libsvm(head)):
        return LibsvmReader(source, head, chunks)
    from varinorm.readers.delimited import DelimitedReader

    return DelimitedReader(
        source,
        head,
        chunks,
        delimiter="\t" if format == "tsv" else delimiter,
        decimal=decimal,
        learned_decimal=learned_decimal,
        header_line=header_line,
        known_names=known_names,
    )
