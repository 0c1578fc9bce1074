"""Combine forecasts with weights on the simplex, learned as the outcomes arrive.

Eight forecasters share most of their error, in two camps whose errors partly cancel. The best mix
is therefore far better than the best forecaster, and is not the plain average.
"""

import numpy as np

import varinorm as vn


def make_forecasts(days=5000, seed=0):
    random = np.random.default_rng(seed)
    outcomes = 15 + 8 * np.sin(np.arange(days) / 58) + random.normal(size=days)
    shared = random.normal(size=(days, 1)) * [2, 2, 2, 2, 2, 2, -1.5, -1.5]
    own = random.normal(size=(days, 8)) * [0.4, 0.6, 0.8, 1, 2, 3, 0.5, 2]
    return outcomes[:, None] + shared + own, outcomes


def combine(forecasts, outcomes, norm):
    """Return each day's combined forecast, made before its outcome was known."""
    count = forecasts.shape[1]
    learner = vn.Learner(count, norm, vn.Simplex(), start=np.full(count, 1 / count))
    combined = np.empty_like(outcomes)
    for day, (row, outcome) in enumerate(zip(forecasts, outcomes, strict=True)):
        combined[day] = row @ learner.point
        # The weights sum to one, so only the differences between the forecasts matter.
        learner.step(2 * (combined[day] - outcome) * (row - row.mean()))
    return combined


def main():
    forecasts, outcomes = make_forecasts()
    errors = forecasts - outcomes[:, None]
    # The least w' E'E w on the simplex is the projection of 0 in that metric.
    best_mix = vn.Simplex().project(np.zeros(errors.shape[1]), errors.T @ errors)
    losses = {
        "best forecaster, in hindsight": np.mean(errors**2, axis=0).min(),
        "plain average": np.mean(errors.mean(axis=1) ** 2),
        "best mix, in hindsight": np.mean((errors @ best_mix) ** 2),
    }
    for norm in ["euclidean", "full", "adagrad"]:
        losses[f"varinorm {norm}"] = np.mean((combine(forecasts, outcomes, norm) - outcomes) ** 2)
    print("mean squared error")
    for name, loss in losses.items():
        print(f"{name:32}{loss:8.3f}")
    return losses


if __name__ == "__main__":
    main()
