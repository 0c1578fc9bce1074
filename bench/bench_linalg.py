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


@pytest.mark.parametrize("dim", SIZES)
def test_forgetting_and_sampling(dim, race, report):
    """The peer keeps a direct factor, with hyhound's updates and BLAS's triangular solves."""
    rows = unit_rows(int(np.clip(1e8 / dim**2, 240, 4800)) // 240 * 240, dim)
    blocks, singles = list(rows.reshape(-1, 240, dim)), list(rows)
    factor, random = vn.linalg.IncrementalCholesky(dim), np.random.default_rng(0)
    factor.update(rows)
    lower = np.asfortranarray(np.linalg.cholesky(np.eye(dim) + rows.T @ rows))
    blas, axes = scipy.linalg.blas, np.eye(dim)

    def slide(row):
        factor.update(row)
        factor.downdate(row)

    def peer_slide(row):
        hyhound.update_cholesky_inplace(lower, row[:, None].copy())
        hyhound.downdate_cholesky_inplace(lower, row[:, None].copy())

    def peer_decay(turn):
        np.multiply(lower, 0.999**0.5, out=lower)
        hyhound.update_cholesky_inplace(lower, (1 - 0.999**dim) ** 0.5 * axes[turn % dim, :, None])

    def peer_leverage(block):
        whitened = blas.dtrsm(1, lower, block.T, lower=True)
        return np.einsum("ij,ij->j", whitened, whitened)

    def peer_sample(_):
        normals = random.standard_normal((240, dim)).T
        return blas.dtrsm(1, lower, normals, lower=True, trans_a=True, overwrite_b=True)

    calls = {
        "decay": (lambda _: factor.decay(0.999), peer_decay, range(len(rows))),
        "update and downdate": (slide, peer_slide, singles),
        "leverage": (
            factor.leverage,
            lambda row: blas.dnrm2(blas.dtrsv(lower, row, lower=True)) ** 2,
            singles,
        ),
        "240 leverages": (factor.leverage, peer_leverage, blocks),
        "sample": (
            lambda _: factor.sample(random),
            lambda _: blas.dtrsv(lower, random.standard_normal(dim), lower=True, trans=True),
            singles,
        ),
        "240 samples": (lambda _: factor.sample(random, 240), peer_sample, blocks),
    }
    contenders = {
        (name, side): each(call[side], call[2]) for name, call in calls.items() for side in (0, 1)
    }
    _, seconds = race(lambda: 1, contenders, rounds=3)
    ratios = {name: seconds[name, 1] / seconds[name, 0] for name in calls}
    report("forgetting and sampling", {"d": dim, **ratios})
