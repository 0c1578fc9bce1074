"""Predictions as CSV."""

import csv
import io
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from varinorm.features.arrays import Floats
from varinorm.features.arrow import number_array, text_array
from varinorm.features.cells import is_plain_number
from varinorm.model.model import Model
from varinorm.storage.files import replacing


def destination(path: str | None) -> AbstractContextManager[IO[bytes]]:
    return nullcontext(sys.stdout.buffer) if path in (None, "-") else replacing(str(path))


class Writer:
    """In `learning` the classes may grow, so only the predicted one gets a probability."""

    def __init__(self, output: IO[bytes], *, learning: bool = False) -> None:
        self._output, self._learning, self._started = output, learning, False

    def write(self, model: Model, scores: Floats, intervals: Floats | None = None) -> None:
        columns = _numbers(model, scores, intervals) if model.labels is None else {}
        labels = [] if model.labels is None else list(map(str, model.labels.array().tolist()))
        if model.labels is not None:
            choices = model.choices(scores)
            columns["prediction"] = text_array(list(map(_as_plain_text, labels or [""])), choices)
        if model.labels is not None and model.options.loss != "hinge":
            chances = np.exp(model.log_probabilities(scores))
            if self._learning:
                columns["probability"] = number_array(chances.max(axis=1))
            else:
                columns |= {
                    f"probability_{x}": number_array(p)
                    for x, p in zip(labels, chances.T, strict=True)
                }
        header = io.StringIO()
        if not self._started:
            csv.writer(header, lineterminator="\n").writerow(columns)
        needs_quotes = any(mark in label for label in labels for mark in ',"\r\n')
        options = pyarrow.csv.WriteOptions(
            include_header=False, quoting_style="needed" if needs_quotes else "none"
        )
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(
            pa.RecordBatch.from_arrays(list(columns.values()), list(columns)), text, options
        )
        self._output.write(header.getvalue().encode() + text.getvalue().to_pybytes())
        self._output.flush()
        self._started = True


def output_names(model: Model) -> list[str]:
    """What tells a regression's outputs apart."""
    if isinstance(levels := model.options.quantile, tuple):
        return [str(level) for level in levels]
    if more := getattr(model.encoding, "more_targets", None):
        return [str(model.encoding.target_name()), *more]
    return [str(k) for k in range(model.targets)]


def _numbers(model: Model, scores: Floats, intervals: Floats | None) -> dict[str, Any]:
    suffixes = [f"_{name}" for name in output_names(model)] if model.has_columns else [""]
    stem = "quantile" if isinstance(model.options.quantile, tuple) else "prediction"
    columns = dict(zip((stem + s for s in suffixes), model.predictions(scores).T, strict=True))
    if intervals is not None:
        for k, suffix in enumerate(suffixes if model.targets > 1 else [""]):
            columns["lower" + suffix], columns["upper" + suffix] = intervals[:, k].T
    return {name: number_array(values) for name, values in columns.items()}


def _as_plain_text(label: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a label as a formula."""
    formula = len(label) > 1 and label[0] in "=+-@\t\r" and not is_plain_number(label, ".")
    return "'" + label if formula else label
