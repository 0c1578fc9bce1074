"""The plot of `varinorm fit --plot`."""

import numpy as np
from matplotlib.figure import Figure

from varinorm.cli.scorecard import Scorecard

RECENT_SHARE = 0.25


def draw(scorecard: Scorecard, title: str, path: str) -> None:
    rows, totals = np.array(
        [(0, 0), *scorecard.curve, (scorecard.rows, scorecard.loss * scorecard.rows)]
    ).T
    earlier = np.searchsorted(rows, rows[1:] * (1 - RECENT_SHARE), side="right") - 1
    recent = (totals[1:] - totals[earlier]) / (rows[1:] - rows[earlier])
    rows, means = rows[1:], totals[1:] / rows[1:]
    shown = rows >= min(30, scorecard.rows / 10)  # the first few rows are only noise

    figure = Figure(figsize=(8, 4.5), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.plot(rows[shown], recent[shown], color="#9ecae1", label="the latest quarter of the rows")
    axes.plot(rows[shown], means[shown], color="#08519c", linewidth=2, label="all rows so far")
    top = max(means[shown].max(), recent[shown].max())
    if constant := scorecard.figures()["constant_loss"]:
        axes.axhline(constant, color="0.4", linestyle="--", label="best constant prediction")
        top = min(max(top, constant), 2 * max(constant, scorecard.loss))
    axes.set(xscale="log", xlabel="rows learned", ylabel=f"progressive {scorecard.loss_name}")
    axes.set_ylim(0, 1.08 * top if 0 < top < np.inf else 1)
    axes.set_title(f"{title}: {scorecard.loss_name} {scorecard.loss:.4g}", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path)
