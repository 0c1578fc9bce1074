import runpy
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_combined_forecasts_come_near_the_best_mix():
    losses = runpy.run_path(str(EXAMPLES / "combining_forecasts.py"))["main"]()
    assert losses["varinorm full"] < 1.25 * losses["best mix, in hindsight"]
    assert losses["varinorm full"] < 0.2 * losses["plain average"]


def test_the_portfolio_gains_from_swings(capsys, tmp_path):
    example = runpy.run_path(str(EXAMPLES / "portfolio.py"))
    wealths = example["final_wealths"](example["make_market"]())
    assert wealths["varinorm full"] > wealths["uniform rebalancing"]
    np.savez(tmp_path / "flat.npz", R=np.full((3, 2), 2.0))
    example["main"]([tmp_path / "flat.npz"])
    assert capsys.readouterr().out.count("8.000") == 5


def test_classes_that_come_one_by_one_are_not_forgotten():
    main = runpy.run_path(str(EXAMPLES / "continual_learning.py"))["main"]
    by_class, at_once, online, _ = main().values()
    assert by_class == at_once > 0.97 > online


def test_the_demand_forecast_beats_last_week_and_its_band_covers(tmp_path):
    main = runpy.run_path(str(EXAMPLES / "demand_forecast.py"))["main"]
    error, naive_error, coverage = main(tmp_path / "bands.png").values()
    assert error < 0.7 * naive_error
    assert 0.87 < coverage < 0.93
    assert (tmp_path / "bands.png").stat().st_size > 10_000
