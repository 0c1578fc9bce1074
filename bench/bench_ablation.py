"""Switches off each heuristic of the model layer in turn. One that hurts nowhere should go.

The figures are those of tests/hard_streams.py, and the progressive loss on the sets of `--sets`.
"""

import numpy as np

import hard_streams
from varinorm import _core


def figures(data_sets):
    found = {f"*{case.__name__.replace('_', ' ')}*": case() for case in hard_streams.CASES}
    return found | {data.name: data.progressive_loss() for data in data_sets}


def test_ablation(data_sets, report):
    default = figures(data_sets)
    for bit, heuristic in enumerate(_core.heuristics().split(", ")):
        _core.switch_off(1 << bit)
        try:
            with np.errstate(all="ignore"):
                ratios = {name: value / default[name] for name, value in figures(data_sets).items()}
        finally:
            _core.switch_off(0)
        worst = max(ratios, key=ratios.get)
        on_sets = np.exp(np.mean(np.log([ratios[data.name] for data in data_sets])))
        report(
            "ablation",
            {
                "without": f"`{heuristic}`",
                "the sets": f"{on_sets:.3f}",
                "hurts most": worst,
                "by": f"{ratios[worst]:.3g}" if ratios[worst] > 2 else f"{ratios[worst]:.2f}",
            },
        )
