"""The incremental factorisations beside hyhound and SciPy."""

import hyhound
import numpy as np
import pytest
import scipy.linalg

import varinorm as vn
from workloads import unit_rows

SIZES = [7, 61, 333, 1531]


def each(function, items):
    def contender():
        for item in items:
            function(item)
        return len(items)

    return contender


@pytest.mark.parametrize("dim", SIZES)
def test_cholesky(dim, race, report):
    count = int(np.clip(3e8 / dim**2, 240, 9600)) // 240 * 240
    rows = unit_rows(count, dim)
    blocks = list(rows.reshape(-1, 240, dim))
    factor, lower = vn.linalg.IncrementalCholesky(dim), np.asfortranarray(np.eye(dim))

    def peer(block):  # hyhound overwrites its rows, and is quickest on a few dozen at a time
        for part in block.reshape(-1, 48, dim):
            hyhound.update_cholesky_inplace(lower, part.copy().T)

    def peer_row(row):
        hyhound.update_cholesky_inplace(lower, row.copy())

    def peer_solve(b):
        scipy.linalg.lapack.dpotrs(lower, b, lower=True)

    row, others = race(
        each(factor.update, list(rows)),
        {
            "peer row": each(peer_row, list(rows[:, :, None])),
            "block": each(factor.update, blocks),
            "peer block": each(peer, blocks),
            "solve": each(factor.solve, list(rows)),
            "peer solve": each(peer_solve, list(rows)),
            "solve many": each(factor.solve, [block.T for block in blocks]),
            "peer solve many": each(peer_solve, [block.T for block in blocks]),
        },
        rounds=3,
    )
    report(
        "cholesky",
        {
            "d": dim,
            "one row, µs": 1e6 * row,
            "one row vs hyhound": others["peer row"] / row,
            "240 rows vs hyhound": others["peer block"] / others["block"],
            "`solve` vs `dpotrs`": others["peer solve"] / others["solve"],
            "240 columns vs `dpotrs`": others["peer solve many"] / others["solve many"],
        },
    )


@pytest.mark.parametrize("dim", SIZES)
def test_spectrum(dim, race, report):
    """Each case adds rows and then asks, as NumPy does by a fresh eigh."""
    rows, spectrum = unit_rows(2 * dim + 300, dim), vn.linalg.IncrementalEigh(dim)
    matrix = np.eye(dim) + rows.T @ rows
    spectrum.update(rows)
    few = list(rows[: max(1, min(300, 500_000 // dim**2))])
    columns = np.ascontiguousarray(rows[:dim].T)

    def fresh(added):
        matrix[:] += np.dot(added.T, added)
        return np.linalg.eigh(matrix)

    def peer_root(added, b):
        values, vectors = fresh(added)
        return vectors @ ((b.T @ vectors) / np.sqrt(values)).T

    def root(added, b):
        spectrum.update(added)
        return spectrum.inv_sqrt(b)

    def pairs(added):
        spectrum.update(added)
        return spectrum.eigh()

    one, others = race(
        each(lambda row: root(row, row), list(rows[:dim] if dim > 300 else rows)),
        {
            "peer": each(lambda row: peer_root(row[None], row), few),
            "matrix": each(lambda row: root(row, columns), few),
            "peer matrix": each(lambda row: peer_root(row[None], columns), few),
            "pairs": each(pairs, few),
            "block": each(lambda _: pairs(rows), few),
            "peer block": each(lambda _: fresh(rows), few),
        },
        rounds=3,
    )
    report(
        "spectrum",
        {
            "d": dim,
            "a row, then `inv_sqrt` of a vector": others["peer"] / one,
            "of d columns": others["peer matrix"] / others["matrix"],
            "a row, then `eigh`": others["peer"] / others["pairs"],
            "2d rows, then `eigh`": others["peer block"] / others["block"],
        },
    )
