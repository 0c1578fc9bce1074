"""The incremental factorisations satisfy their defining equations."""

import copy

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from reference import matrix_power
from streams import assert_close, ill_conditioned, noisy
from varinorm.linalg import IncrementalCholesky, IncrementalEigh, eigh_update

STORES = [IncrementalCholesky, IncrementalEigh]


def in_pieces(store, rows):
    """Feeds single rows and blocks, and yields the matrix so far after each."""
    sizes, done = [1, 1, 3, 9, 1, 60, 1, 2, 17], 0
    while done < len(rows):
        sizes.append(size := sizes.pop(0))
        store.update(rows[done] if size == 1 else rows[done : done + size])
        done += size
        yield store.ridge * np.eye(store.dim) + rows[:done].T @ rows[:done]


def assert_eigenpairs(values, vectors, matrix, tolerance):
    assert (np.diff(values) >= 0).all()
    assert_close(vectors.T @ vectors, np.eye(len(values)), tolerance)
    assert_close((vectors * values) @ vectors.T, matrix, tolerance)


@pytest.mark.parametrize("dim", [*range(1, 20), 63, 64, 65, 401, 790])
def test_cholesky_solves(dim):
    factor, b = IncrementalCholesky(dim, ridge=0.3), noisy(2, dim, seed=1).T
    for matrix in in_pieces(factor, 5 * noisy(170, dim)):
        assert_close(matrix @ factor.solve(b), b, 1e-12)
    assert_close(matrix @ factor.solve(b[:, 0]), b[:, 0], 1e-12)
    factor.update(np.zeros(dim))
    assert_close(matrix @ factor.solve(np.eye(dim)), np.eye(dim), 1e-12)
    assert factor.logdet() == pytest.approx(np.linalg.slogdet(matrix)[1], rel=1e-11)
    assert factor.rows == 171


@pytest.mark.parametrize("widths", [[1, 2, 3, 8, 9, 30], [760, 768, 769, 790]])
def test_cholesky_grows_in_mid_stream(widths):
    factor, matrix = IncrementalCholesky(widths[0], 2.0), 2 * np.eye(widths[-1])
    for width in widths:
        factor.grow(width)
        rows = noisy(31, width)
        factor.update(rows[:28])
        factor.update(rows[28:])
        matrix[:width, :width] += rows.T @ rows
        assert_close(matrix[:width, :width] @ factor.solve(rows[0]), rows[0], 1e-12)
    with pytest.raises(ValueError, match="at least"):
        factor.grow(1)


@pytest.mark.parametrize("store_type", STORES)
@pytest.mark.parametrize("block", [1, 500])
def test_float32_rows_with_twin_columns(store_type, block):
    random = np.random.default_rng(0)
    rows = 1e3 * random.normal(size=(5000, 6))
    rows[:, 1] = rows[:, 0] * (1 + 1e-6 * random.normal(size=5000))
    rows = np.float32(rows)
    store = store_type(6)
    for piece in rows.reshape(-1, block, 6):
        store.update(piece)
    _, singular, axes = np.linalg.svd(np.float64(rows), full_matrices=False)
    if store_type is IncrementalCholesky:
        inverse, tolerance = store.solve(np.eye(6)), 1e-9
    else:
        inverse, tolerance = store.inv_sqrt(store.inv_sqrt(np.eye(6))), 1e-4  # condition * epsilon
    assert np.linalg.eigvalsh(inverse).min() > 0
    assert_close(inverse, (axes.T / (1 + singular**2)) @ axes, tolerance)


@pytest.mark.parametrize("dim", [1, 2, 7, 33, 150])
@pytest.mark.parametrize("condition", [1e1, 1e3, 1e6])
def test_square_roots_match_a_fresh_decomposition(dim, condition):
    spectrum, b = IncrementalEigh(dim), noisy(2, dim, seed=1).T
    for matrix in in_pieces(spectrum, ill_conditioned(300, dim, condition)):
        assert_close(spectrum.inv_sqrt(b), matrix_power(matrix, -0.5) @ b, 1e-9)
        assert_close(spectrum.sqrt(b[:, 0]), matrix_power(matrix, 0.5) @ b[:, 0], 1e-9)
    assert_close(spectrum.sqrt(spectrum.sqrt(np.eye(dim))), matrix, 1e-9)
    assert_close(spectrum.inv_sqrt(np.eye(dim)), matrix_power(matrix, -0.5), 1e-9)
    assert_eigenpairs(*spectrum.eigh(), matrix, 1e-13)


@pytest.mark.parametrize("condition", [1e8, 1e10, 1e12])
def test_inverse_root_loses_no_more_than_eigh(condition):
    """The truth comes from the rows' singular values, which lose only the root of the condition."""
    rows, b = ill_conditioned(400, 100, condition), noisy(3, 100).T
    spectrum, errors = IncrementalEigh(100), []
    for t, row in enumerate(rows, 1):
        spectrum.update(row)
        ours = spectrum.inv_sqrt(b)
        if t % 13 == 0:
            _, singular, axes = np.linalg.svd(
                np.vstack([rows[:t], np.eye(100)]), full_matrices=False
            )
            truth = (axes.T / singular) @ axes @ b
            plain = matrix_power(np.eye(100) + rows[:t].T @ rows[:t], -0.5) @ b
            errors.append([np.linalg.norm(answer - truth) for answer in (ours, plain)])
    ours, plain = np.mean(errors, axis=0)
    assert ours < 1.25 * plain


@pytest.mark.parametrize("dim", [*range(1, 60), 200, 450])
def test_fresh_eigenpairs(dim):
    for rows in (
        noisy(2 * dim + 40, dim),
        np.ones((50 + dim, dim)),
        1e70 * noisy(dim // 3 + 1, dim),
        np.eye(dim),
    ):
        spectrum = IncrementalEigh(dim)
        spectrum.update(rows)
        assert_eigenpairs(*spectrum.eigh(), np.eye(dim) + rows.T @ rows, 4e-15 * (dim + 2))


def test_eigenpairs_after_every_row():
    spectrum, matrix = IncrementalEigh(12, ridge=0.5), 0.5 * np.eye(12)
    for row in noisy(700, 12):
        spectrum.update(row)
        matrix += np.outer(row, row)
        assert_eigenpairs(*spectrum.eigh(), matrix, 1e-12)
        assert_close(spectrum.inv_sqrt(row), matrix_power(matrix, -0.5) @ row, 1e-9)


@pytest.mark.parametrize("store_type", STORES)
def test_copies_sparse_rows_and_bad_rows(store_type):
    rows, store = noisy(90, 9), store_type(9)
    query = "solve" if store_type is IncrementalCholesky else "inv_sqrt"
    store.update(rows[:3])
    twin = copy.deepcopy(store)
    for bad, cause in [(np.nan, "row 80, column 4"), (1e200, "row 80 is longer")]:
        spoiled = rows.copy()
        spoiled[80, 4] = bad
        with pytest.raises(ValueError, match=cause):
            store.update(spoiled)
    with pytest.raises(ValueError, match="dimension is 9"):
        getattr(store, query)(np.ones(8))
    with pytest.raises(ValueError, match="ridge must be positive"):
        store_type(3, ridge=0)
    store.update(rows[3:])
    twin.update(scipy.sparse.csr_array(rows[3:]))
    np.testing.assert_array_equal(getattr(twin, query)(rows[0]), getattr(store, query)(rows[0]))


@given(
    dim=st.integers(1, 130),
    spacing=st.sampled_from(["spread", "graded", "clustered", "repeated"]),
    z_range=st.sampled_from([0, 8, 20]),
    g_size=st.sampled_from([0, 1e-9, 1e-3, 1, 1e6]),
    unit=st.sampled_from([1e-120, 1, 1e120]),
    seed=st.integers(0, 999),
)
def test_eigh_update_on_hard_spectra(dim, spacing, z_range, g_size, unit, seed):
    random = np.random.default_rng(seed)
    draws = random.normal(size=dim)
    values = {
        "spread": draws,
        "graded": 10 ** (-8 * abs(draws)),
        "clustered": np.round(draws) + 1e-13 * random.normal(size=dim),
        "repeated": np.round(draws) + 5,
    }[spacing] * unit**2
    vectors = np.linalg.qr(random.normal(size=(dim, dim)))[0]
    g = vectors @ (random.normal(size=dim) * 10 ** -random.uniform(0, z_range, dim)) * g_size * unit
    matrix = (vectors * values) @ vectors.T + np.outer(g, g)
    assert_eigenpairs(*eigh_update(values, vectors, g), matrix, 1e-13)


def test_eigh_update_does_not_drift():
    random = np.random.default_rng(0)
    rows = random.normal(size=(100_000, 8))
    rows[::4], rows[1::4], rows[2::4] = 0, rows[3], rows[3] + 1e-9 * rows[2::4]
    values, vectors = np.ones(8), np.eye(8)
    for row in rows:
        values, vectors = eigh_update(values, vectors, row)
    assert_eigenpairs(values, vectors, np.eye(8) + rows.T @ rows, 1e-10)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.ones(2), np.eye(3), np.ones(3)), "eigenvalues has 2 entries"),
        ((np.ones(3), np.ones((3, 2)), np.ones(3)), "square"),
        ((np.ones(3), np.eye(3), [1, np.nan, 1]), "g has nan at entry 1"),
        ((np.ones(2), [[1, 0], [np.inf, 1]], np.ones(2)), "row 1, column 0"),
        ((np.ones(2), np.eye(2), [1e200, 0]), "overflow"),
    ],
)
def test_eigh_update_refuses_bad_input(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        eigh_update(*arguments)
