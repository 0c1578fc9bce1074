"""dtype=float32 beside our own float64, and beside the BLAS peer in each precision."""

import numpy as np
import pytest

import peers
import varinorm as vn
from bench_full import rounds_for, warmed
from workloads import running, stepping, unit_rows


@pytest.mark.parametrize("dim", [128, 512, 777, 1024, 2048, 4096])
def test_speed(dim, race, report):
    rows, block = unit_rows(rounds_for(dim, 6e9), dim), unit_rows(rounds_for(dim, 2e10), dim)
    y = block @ np.ones(dim) + np.random.default_rng(0).normal(size=len(block))

    def learning(dtype):
        model = vn.OnlineRegressor(dtype=dtype).partial_fit(block, y)
        return lambda: model.partial_fit(block, y) and len(y)

    contenders = {}
    for dtype in np.float32, np.float64:
        contenders["step", dtype] = stepping(warmed(dim, dtype), rows)
        contenders["run", dtype] = running(warmed(dim, dtype), block)
        contenders["partial_fit", dtype] = learning(dtype)
        contenders["blas", dtype] = stepping(peers.SymmetricBlas(dim, dtype), rows.astype(dtype))
    step, seconds = race(contenders.pop(("step", np.float32)), contenders)
    seconds["step", np.float32] = step
    gains = {
        f"`{call}` vs float64": seconds[call, np.float64] / seconds[call, np.float32]
        for call in ("step", "run", "partial_fit")
    }
    gains["`step` vs `dsymv`, `dsyr`"] = seconds["blas", np.float64] / step
    gains["vs `ssymv`, `ssyr`"] = seconds["blas", np.float32] / step
    report("single precision", {"d": dim, **gains})


@pytest.mark.parametrize("basis", ["linear", "additive", "nonlinear"])
def test_loss(basis, data_sets, report):
    ratios = [
        data.progressive_loss(basis=basis, dtype=np.float32) / data.progressive_loss(basis=basis)
        for data in data_sets
    ]
    row = {"basis": basis, "sets": len(ratios)}
    report(
        "single precision loss", {**row, "largest change": f"{np.abs(np.log(ratios)).max():.4%}"}
    )
