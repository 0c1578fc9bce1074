"""Threads, forks and Ctrl-C: no hang, no corruption, and results that repeat."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import varinorm as vn
from streams import assert_close, noisy


@pytest.fixture(autouse=True)
def two_threads():
    before = vn.num_threads()
    vn.set_num_threads(2)
    yield
    vn.set_num_threads(before)


def final_point(norm="full"):
    learner, gradients = vn.Learner(420, norm), noisy(260, 420)
    learner.run(gradients[1:])
    return learner.step(gradients[0])


@pytest.mark.parametrize("norm", ["full", "adagrad"])
def test_the_thread_count_changes_no_bit(norm):
    expected = final_point(norm)
    for count in (1, 5):
        vn.set_num_threads(count)
        np.testing.assert_array_equal(final_point(norm), expected)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
@pytest.mark.parametrize(
    ("setting", "prelude"),
    [("1", ""), ("8", "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])")],
)
def test_the_count_follows_the_environment_and_the_affinity(setting, prelude):
    code = f"import os, sys\n{prelude}\nimport varinorm\nsys.exit(10 + varinorm.num_threads())"
    environment = {**os.environ, "OMP_NUM_THREADS": setting}
    assert (
        subprocess.run([sys.executable, "-c", code], env=environment, check=False).returncode == 11
    )


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_learning_after_a_fork():
    expected = final_point()
    with multiprocessing.get_context("fork").Pool(1) as child:
        np.testing.assert_array_equal(child.apply_async(final_point).get(timeout=60), expected)


def test_separate_learners_share_the_pool():
    with ThreadPoolExecutor(3) as threads:
        points = list(threads.map(final_point, ["full"] * 6))
    np.testing.assert_array_equal(points, [final_point()] * 6)


@pytest.mark.parametrize("norm", ["full", "adagrad"])
def test_two_threads_on_one_learner(norm):
    """Every call gives the same rows, so any order of whole calls gives the same point."""
    gradients = noisy(70, 200)
    shared, alone = vn.Learner(200, norm), vn.Learner(200, norm)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda _: (shared.run(gradients), shared.point), range(12)))
    alone.run(np.tile(gradients, (12, 1)))
    assert shared.rounds == alone.rounds
    assert_close(shared.point, alone.point, 1e-8)


@pytest.mark.parametrize("norm", ["full", "adagrad", "combined"])
def test_ctrl_c_keeps_the_completed_rounds(norm):
    """The signal comes from a Python thread, which can run only if the GIL is released."""
    row = noisy(1, 600)
    gradients = np.broadcast_to(row, (1_000_000, 600))
    learner = vn.Learner(600, norm)
    threading.Timer(1.0, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        learner.run(gradients)
    assert learner.rounds < len(gradients)
    fresh = vn.Learner(600, norm)
    fresh.run(gradients[: learner.rounds])
    assert_close(learner.step(row[0]), fresh.step(row[0]), 1e-7)
