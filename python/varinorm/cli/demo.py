"""`varinorm demo`: real data that scikit-learn ships, learned in one pass with no settings."""

import argparse
import time
import warnings
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from sklearn import datasets
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV, SGDClassifier, SGDRegressor
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from varinorm.estimators import OnlineClassifier, OnlineRegressor
from varinorm.model.options import BASES

STAGES = (25, 50, 100, 200, 400, 800, 1_200)
RATES = (0.001, 0.01, 0.1, 1.0)
BAR_WIDTH = 40
FRAME_SECONDS = 0.15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> None:
    console = Console(highlight=False)
    console.print("[bold]varinorm[/]: raw columns, with no scaling and no settings\n")
    _watch_digits(console)
    _compare(console)
    _bend(console)
    console.print(
        "\nNow on your own data:\n"
        "  [cyan]varinorm fit data.csv --target price --model price.vn[/]\n"
        "  [cyan]varinorm.OnlineClassifier().fit(X, y).predict(X_new)[/]"
    )


def _watch_digits(console: Console) -> None:
    X, y = datasets.load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X[order], y[order]
    console.print(
        f"[bold]Handwritten digits[/] ({X.shape[1]} pixels, 10 classes). "
        "Each is guessed first, then learned."
    )
    model, seconds = OnlineClassifier(), 0.0
    for start, end in zip((0, *STAGES), (*STAGES, len(y)), strict=True):
        began = time.perf_counter()
        probabilities = model.progressive(X[start:end], y[start:end], classes=range(10))
        seconds += time.perf_counter() - began
        right = np.mean(probabilities.argmax(axis=1) == y[start:end])
        bar = ("#" if console.options.ascii_only else "\N{BLACK SQUARE}") * round(BAR_WIDTH * right)
        console.print(
            f"  rows {start + 1:>5,} to {end:>5,}  [green]{bar:{BAR_WIDTH}}[/] {right:4.0%} right"
        )
        if console.is_terminal:
            time.sleep(FRAME_SECONDS)
    console.print(f"  The learning took {1000 * seconds:.0f} ms in all.\n")


def _compare(console: Console) -> None:
    console.print("[bold]Held-out score[/], beside scikit-learn (5-fold; higher is better)")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    table.add_column("")
    table.add_column("varinorm\nraw data\nno settings", justify="right", style="bold green")
    for heading in (
        "SGD\nraw data\none pass",
        "SGD, tuned\nscaled data\none pass",
        "batch solver\nscaled data\nmany passes",
    ):
        table.add_column(heading, justify="right")
    for name, (X, y), classifying in (
        ("digits, accuracy", datasets.load_digits(return_X_y=True), True),
        ("breast cancer, accuracy", datasets.load_breast_cancer(return_X_y=True), True),
        ("wine, accuracy", datasets.load_wine(return_X_y=True), True),
        ("diabetes, R^2", datasets.load_diabetes(return_X_y=True, scaled=False), False),
    ):
        scores = [max(_score(model, X, y) for model in group) for group in _rivals(classifying)]
        table.add_row(name, *(f"{score:.3f}" if score > -10 else "diverges" for score in scores))
    console.print(table)
    console.print(f"Tuned: the best of {len(RATES)} learning rates, chosen in hindsight.")


def _bend(console: Console) -> None:
    console.print("\n[bold]Curves and interactions[/]: one-pass error on Friedman's first problem")
    X, y = datasets.make_friedman1(10_000, noise=1, random_state=0)
    for basis in BASES:
        began = time.perf_counter()
        error = np.mean((OnlineRegressor(basis=basis).progressive(X, y) - y) ** 2)
        micros = 1e6 * (time.perf_counter() - began) / len(y)
        console.print(
            f"  {f'basis={basis!r}':18} {error:5.2f}  in {micros:4.1f} microseconds a row"
        )
    console.print("  The noise alone gives 1.00.")


def _rivals(classifying: bool) -> list[list[Any]]:
    """For each column of the table, the models of which it shows the best."""
    sgd = SGDClassifier(loss="log_loss") if classifying else SGDRegressor()
    sgd.set_params(max_iter=1, tol=None, random_state=0)
    tuned = [clone(sgd).set_params(learning_rate="constant", eta0=rate) for rate in RATES]
    batch = LogisticRegression(max_iter=1_000) if classifying else RidgeCV()
    return [
        [OnlineClassifier() if classifying else OnlineRegressor()],
        [sgd],
        [make_pipeline(StandardScaler(), model) for model in tuned],
        [make_pipeline(StandardScaler(), batch)],
    ]


def _score(model: Any, X: Any, y: Any) -> float:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return float(cross_val_score(model, X, y, cv=KFold(5, shuffle=True, random_state=0)).mean())
