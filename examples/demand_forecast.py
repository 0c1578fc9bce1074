"""Forecast hourly demand a day ahead, with bands, on made-up data.

python examples/demand_forecast.py [PLOT.png]
"""

import sys

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import varinorm as vn

DAY, WEEK = 24, 168


def make_demand(days=365, seed=0):
    """Rush hours on weekdays, a midday peak at weekends, weather, and a level that wanders."""
    random, hours = np.random.default_rng(seed), np.arange(days * DAY)
    clock, weekend = hours % DAY, hours % WEEK >= 5 * DAY
    warmth = 12 - 8 * np.cos(hours * 2 * np.pi / 8760) + np.repeat(random.normal(0, 3, days), DAY)
    rain = np.repeat(random.random(days * 4) < 0.15, 6)

    def peak(hour, width):
        return np.exp(-(((clock - hour) / width) ** 2))

    shape = np.where(weekend, 90 * peak(14, 4), 110 * peak(8, 1.5) + 130 * peak(17.5, 2.5))
    level = np.cumsum(random.normal(0, 0.01, len(hours))) + random.normal(0, 0.12, len(hours))
    demand = random.poisson((4 + shape) * np.exp(level + 0.04 * (warmth - 12) - 0.6 * rain))
    # All of these are known a day ahead, if the weather forecast is right.
    return pd.DataFrame({"hour": clock, "weekend": weekend, "warmth": warmth, "rain": rain}), demand


def forecast(known, demand, first_day=56):
    """Each midnight, predicts the coming day and then learns it."""
    model = vn.OnlineRegressor(
        "poisson", horizon=DAY, intervals=True, crosses=[("hour", "weekend")]
    )
    model.partial_fit(known[: first_day * DAY], demand[: first_day * DAY])
    means, bands = [], []
    for start in range(first_day * DAY, len(demand), DAY):
        day = slice(start, start + DAY)
        means.append(model.predict(known[day]))
        bands.append(model.predict_interval(known[day], coverage=0.9))
        model.partial_fit(known[day], demand[day])
    return model, np.concatenate(means), np.concatenate(bands)


def draw(demand, means, bands, path):
    figure = Figure(figsize=(10, 3.4), dpi=110, layout="constrained")
    axes, days = figure.subplots(), np.arange(WEEK) / DAY
    axes.fill_between(days, *bands[-WEEK:].T, alpha=0.25, linewidth=0, label="90% interval")
    axes.plot(days, means[-WEEK:], label="forecast, made the midnight before")
    axes.plot(days, demand[-WEEK:], ".", color="black", markersize=4, label="demand")
    axes.set(
        xlabel="days of the last week", ylabel="demand in an hour", xlim=(0, 7), ylim=(0, None)
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path)


def main(path="demand_forecast.png"):
    known, demand = make_demand()
    model, means, bands = forecast(known, demand)
    actual, last_week = demand[-len(means) :], demand[-len(means) - WEEK : -WEEK]
    figures = {
        "mean absolute error": np.abs(means - actual).mean(),
        "that of repeating last week": np.abs(last_week - actual).mean(),
        "share inside the 90% band": np.mean((bands[:, 0] <= actual) & (actual <= bands[:, 1])),
    }
    importances = dict(zip(known, model.feature_importances_, strict=True))
    for name, value in (
        figures | {f"importance of {k}": v for k, v in importances.items()}
    ).items():
        print(f"{name:32}{value:8.3f}")
    draw(demand, means, bands, path)
    return figures


if __name__ == "__main__":
    main(*sys.argv[1:])
