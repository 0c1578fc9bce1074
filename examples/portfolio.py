"""Rebalance a portfolio every day, on the loss -log(today's growth). No trading costs are charged.

    python examples/portfolio.py [FILE.npz ...]

A file holds `R`, each day's closing prices over the day before's. Without one, a market is made up.
"""

import sys
from pathlib import Path

import numpy as np

import varinorm as vn


def make_market(days=4000, seed=0):
    """Cash, two stocks that swing against each other and go nowhere, and three that decay."""
    random = np.random.default_rng(seed)
    swing = random.normal(size=(days, 1)) * [0, 0.05, -0.05, 0, 0, 0]
    own = random.normal(size=(days, 6)) * [0, 0.01, 0.01, 0.02, 0.02, 0.02]
    return np.exp(swing + own + [0, 0, 0, -0.001, -0.001, -0.001])


def trade(relatives, norm):
    """Return the final wealth, from a first wealth of 1."""
    count = relatives.shape[1]
    learner = vn.Learner(count, norm, vn.Simplex(), start=np.full(count, 1 / count))
    wealth = 1.0
    for today in relatives:
        growth = today @ learner.point
        wealth *= growth
        # The gradient is -today / growth. Its mean does not matter on the simplex.
        learner.step((today.mean() - today) / growth)
    return wealth


def final_wealths(relatives):
    return {
        "best stock, in hindsight": relatives.prod(axis=0).max(),
        "uniform rebalancing": relatives.mean(axis=1).prod(),
        **{f"varinorm {norm}": trade(relatives, norm) for norm in ["euclidean", "full", "adagrad"]},
    }


def main(paths=()):
    markets = {Path(path).stem: np.load(path)["R"] for path in paths} or {"made up": make_market()}
    for market, relatives in markets.items():
        print(f"{market}: final wealth after {len(relatives):,} days")
        for name, wealth in final_wealths(relatives).items():
            print(f"  {name:28}{wealth:10.3f}")


if __name__ == "__main__":
    main(sys.argv[1:])
