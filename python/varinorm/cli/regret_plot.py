"""The plot of `varinorm compare --plot`."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from varinorm._arrays import Array
from varinorm.online.comparison import Comparison

MOST_POINTS = 150


def draw(comparison: Comparison, title: str, path: str) -> None:
    figure = Figure(figsize=(13, 5.4), dpi=110, layout="constrained")
    on_ball, free, limits = figure.subplots(1, 3, width_ratios=[3, 3, 2])
    # A free learner's gains can grow without limit, so only its early rounds are worth drawing.
    curves = np.array([entrant.free for entrant in comparison.entrants])
    top = max(curves.max(), 0)
    shown = np.flatnonzero(curves.max(axis=0) >= -top).max(initial=0) + 2 if top else None
    colours = [*colormaps["tab10"](range(10)), (0, 0, 0), *colormaps["Dark2"]([5, 0])]
    for entrant, colour in zip(comparison.entrants, colours, strict=True):
        style = "-" if entrant.knows == "nothing" else "--"
        free.plot(*_thinned(entrant.free[:shown]), style, color=colour, label=entrant.name)
        if entrant.on_ball is not None:
            on_ball.plot(*_thinned(entrant.on_ball), style, color=colour)
    if top and curves.min() < -top:
        free.set_ylim(-top, 1.1 * top)
    cut = shown is not None and shown < curves.shape[1]
    on_ball.set(title="On the ball", xlabel="rounds", ylabel="regret against u")
    free.set(
        title="Unconstrained, until all fall off the chart" if cut else "Unconstrained",
        xlabel="rounds",
    )
    for axes in (on_ball, free):
        axes.grid(alpha=0.25)

    bars = limits.barh(range(len(comparison.bounds)), list(comparison.bounds.values()), 0.4)
    limits.bar_label(bars, fmt="%.4g", padding=3)
    for place, name in enumerate(comparison.bounds):
        limits.text(0.01, place - 0.27, name, transform=limits.get_yaxis_transform(), size=9)
    limits.set(title="Bounds, without constants", yticks=[], ylim=(len(bars) - 0.5, -0.7))
    limits.margins(x=0.2)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(title, parse_math=False)
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path)


def _thinned(curve: Array) -> tuple[Array, Array]:
    """Means over runs of rounds: a sample would alias a stream that cycles."""
    runs = np.array_split(
        np.c_[np.arange(1.0, len(curve) + 1), curve], min(MOST_POINTS, len(curve))
    )
    means = np.array([run.mean(axis=0) for run in runs])
    return means[:, 0], means[:, 1]
