"""The remaining norms, sparse rows, saving, loading and import, beside plain NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse

import peers
import varinorm as vn
from workloads import running, stepping, unit_rows

PEERS = {"euclidean": peers.Euclidean, "diagonal": peers.Diagonal, "combined": peers.Combined}
CASES = [(norm, dim) for norm in ("euclidean", "diagonal") for dim in (7, 333, 20_011, 1_000_003)]


@pytest.mark.parametrize(("norm", "dim"), [*CASES, ("combined", 7), ("combined", 333)])
def test_norm(norm, dim, race, report):
    rows = unit_rows(int(np.clip(4e6 / dim, 16, 1000 if norm == "combined" else 5000)), dim)
    few = rows[:8] if norm == "combined" and dim > 100 else rows
    step, others = race(
        stepping(vn.Learner(dim, norm, lipschitz=1), rows),
        {
            "run": running(vn.Learner(dim, norm, lipschitz=1), rows),
            "numpy": stepping(PEERS[norm](dim), few),
        },
        rounds=3,
    )
    report(
        "other-norms",
        {
            "norm": norm,
            "d": dim,
            "`step`, µs": 1e6 * step,
            "`step` vs NumPy": others["numpy"] / step,
            "`run` vs NumPy": others["numpy"] / others["run"],
        },
    )


@pytest.mark.parametrize("dim", [1000, 30_000, 1_000_000])
def test_sparse_rows(dim, race, report):
    random = np.random.default_rng(0)
    rows = scipy.sparse.random_array((100_000, dim), density=30 / dim, format="csr", rng=random)
    rows.data -= 0.5
    seconds, _ = race(running(vn.Learner(dim, "diagonal"), rows), {})
    report("sparse-rows", {"d": dim, "µs a row of 30 entries": 1e6 * seconds})


@pytest.mark.parametrize("dim", [16, 3001])
def test_save_and_load(dim, race, report, tmp_path):
    """The peer keeps the one d x d matrix of the NumPy learner, and syncs it as we do."""
    learner, matrix = vn.Learner(dim), np.ones((dim, dim))
    learner.run(unit_rows(100, dim))
    learner.save(tmp_path / "ours")

    def peer_save():
        with open(tmp_path / "peer", "wb") as stream:
            np.savez(stream, matrix=matrix)
            stream.flush()
            os.fsync(stream.fileno())
        return 1

    def peer_load():
        with np.load(tmp_path / "peer") as archive:
            return len([archive["matrix"]])

    save, others = race(
        lambda: len([learner.save(tmp_path / "ours")]),
        {
            "savez": peer_save,
            "load": lambda: len([vn.load(tmp_path / "ours")]),
            "np.load": peer_load,
        },
    )
    report(
        "saving",
        {
            "d": dim,
            "`save`, ms": 1e3 * save,
            "`save` vs `numpy.savez`": others["savez"] / save,
            "`load`, ms": 1e3 * others["load"],
            "`load` vs `numpy.load`": others["np.load"] / others["load"],
        },
    )


def test_import(race, report):
    def importing(module):
        return lambda: len([subprocess.run([sys.executable, "-c", f"import {module}"], check=True)])

    ours, others = race(importing("varinorm"), {"numpy": importing("numpy")})
    report(
        "import", {"`import varinorm`, ms": 1e3 * ours, "`import numpy`, ms": 1e3 * others["numpy"]}
    )
