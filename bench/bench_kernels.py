"""Our matrix product and eigensolver beside Eigen's, which has the same flags and OpenMP."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pytest

from workloads import unit_rows

CPP = Path(__file__).parents[1] / "cpp"
FLAGS = "-std=c++20 -O3 -DNDEBUG -march=native -fopenmp -DEIGEN_MAX_ALIGN_BYTES=64"
FLAGS += " -fno-math-errno -fno-semantic-interposition"


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    sources = [Path(__file__).with_name("kernels.cpp")]
    sources += [*CPP.glob("varinorm/base/*.cpp"), *CPP.glob("varinorm/kernels/*.cpp")]
    (folder / "all.cpp").write_text("".join(f'#include "{source}"\n' for source in sources))
    includes = [f"-I{CPP}", "-isystem", CPP / "third_party/eigen"]
    command = ["g++", *FLAGS.split(), *includes, "-shared", "-fPIC", "all.cpp", "-o", "all.so"]
    subprocess.run(command, cwd=folder, check=True)
    library = ctypes.CDLL(folder / "all.so")

    def contender(name, ours, threads, repeats, *arguments):
        plain = [x.ctypes if isinstance(x, np.ndarray) else ctypes.c_long(x) for x in arguments]

        def run():
            library.set_threads(threads)
            getattr(library, name)(ours, ctypes.c_long(repeats), *plain)
            return repeats

        return run

    return contender


def compared(race, contender):
    others = {pair: contender(*pair) for pair in [(0, 1), (1, 2), (0, 2)]}
    alone, seconds = race(contender(1, 1), others, rounds=3)
    return {
        "µs, one thread": 1e6 * alone,
        "vs Eigen, one thread": seconds[0, 1] / alone,
        "vs Eigen, two": seconds[0, 2] / seconds[1, 2],
    }


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(16, 17, 8), (48, 777, 8), (777, 48, 8), (48, 777, 80), (61, 61, 61), (1060, 1060, 1060)],
)
def test_product(m, k, n, call, race, report):
    a, b, sums = unit_rows(m, k), unit_rows(k, n), np.zeros((2, m, n))
    repeats = max(2, 500_000_000 // (m * k * n + 2000))
    figures = compared(
        race,
        lambda ours, threads: call("product", ours, threads, repeats, a, b, sums[ours], m, k, n),
    )
    assert np.allclose(sums[0], sums[1])
    report("kernels", {"call": "product", "size": f"{m} by {k} by {n}", **figures})


@pytest.mark.parametrize("n", [24, 40, 61, 333, 1060])
def test_eigensolver(n, call, race, report):
    rows, values = unit_rows(2 * n, n), np.zeros((2, n))
    matrix, repeats = rows.T @ rows, max(1, 10_000_000 // n**3)
    figures = compared(
        race,
        lambda ours, threads: call("eigenvalues", ours, threads, repeats, matrix, values[ours], n),
    )
    assert np.allclose(values[0], values[1])
    report("kernels", {"call": "eigenpairs", "size": n, **figures})
