"""The plot of `varinorm inspect --plot`."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from varinorm.model.curves import Curve, curves
from varinorm.model.model import Model

PANELS_ACROSS, MOST_CATEGORIES, MOST_CLASSES, LONGEST_LABEL = 4, 12, 10, 16


def draw(model: Model, most: int, path: str) -> None:
    """The curves that span the most, on one scale."""
    ranked = sorted(curves(model).items(), key=lambda item: -np.ptp(item[1].parts, axis=0).max())
    if not (shown := ranked[:most]):
        raise ValueError("there are no curves to draw; they start after 32 rows")
    across = min(PANELS_ACROSS, len(shown))
    down = math.ceil(len(shown) / across)
    figure = Figure(figsize=(3 * across + 0.6, 2.5 * down + 0.6), dpi=120, layout="constrained")
    panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    dates = {column.name for column in model.encoding.table_columns() if column.dates}
    for axes, (name, curve) in zip(panels, shown, strict=False):
        _draw_curve(axes, curve, is_date=name in dates)
        axes.set_title(name, parse_math=False, fontsize=10)
    for axes in panels[len(shown) :]:
        axes.remove()

    meaning = model.encoding.target_name() or "the prediction"
    if model.labels is not None:
        labels = list(map(str, model.labels.array().tolist()))
        meaning = f"the score of {labels[-1]!r}" if len(labels) <= 2 else "each class's score"
        if len(labels) > 2:
            lines = panels[0].lines[:MOST_CLASSES]
            legend = figure.legend(lines, labels[: len(lines)], loc="outside lower center", ncols=5)
            for text in legend.texts:
                text.set_parse_math(False)
    figure.suptitle(f"What each column adds to {meaning}", parse_math=False)
    figure.savefig(path)


def _draw_curve(axes: Axes, curve: Curve, *, is_date: bool) -> None:
    values = curve.values
    parts = curve.parts.reshape(len(values), -1)[:, :MOST_CLASSES]
    if values.dtype.kind == "f":
        axes.plot(values, parts, marker="o", markersize=2.5)
        if is_date:  # days since 1970, which is Matplotlib's own unit
            axes.xaxis.set_major_locator(locator := AutoDateLocator(maxticks=6))  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        names = [name[:LONGEST_LABEL] or "(empty)" for name in values[:MOST_CATEGORIES].tolist()]
        axes.plot(parts[:MOST_CATEGORIES], "o")
        axes.set_xticks(range(len(names)), names, rotation=35, ha="right", parse_math=False)
        axes.margins(x=0.15)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
