"""Threads, forks and Ctrl-C: no hang, no corruption, and results that repeat."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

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


@pytest.mark.filterwarnings("ignore:the class . was common")
@pytest.mark.parametrize("make", [vn.OnlineRegressor, vn.OnlineClassifier])
def test_threads_that_start_one_model_lose_no_batch(make):
    """Each brings a class of its own, while the others predict."""
    X, model = noisy(5000, 20), make()

    def learn(label):
        model.partial_fit(X, np.where(X[:, 0] > 0, label, 0))
        return len(model.predict(X))

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(learn, range(1, 9))) == model.n_samples_seen_ == 40_000
    assert len(getattr(model, "classes_", range(9))) == 9


@pytest.mark.parametrize("call", ["model.partial_fit(X, X[:, 0])", "learner.run(X)"])
def test_python_may_exit_while_a_thread_learns(call):
    code = f"""
import threading, time, numpy as np, varinorm as vn
X = np.random.default_rng(0).normal(size=(1000, 40))
model, learner = vn.OnlineRegressor(), vn.Learner(40)
def learn():
    while True: {call}
threading.Thread(target=learn, daemon=True).start()
time.sleep(0.1)
"""
    assert [subprocess.run([sys.executable, "-c", code]).returncode for _ in range(2)] == [0, 0]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_in_the_middle_of_a_call_gives_an_error_and_no_hang():
    inside, forked = threading.Event(), threading.Event()

    def project(v):
        inside.set()
        forked.wait()
        return np.maximum(v, 0)

    X = noisy(40, 3)
    forked.set()
    model = vn.OnlineClassifier(domain=vn.ConvexSet(project)).fit(X, X[:, 0] > X[0, 0])
    forked.clear()
    inside.clear()
    thread = threading.Thread(target=model.partial_fit, args=(X, X[:, 0] > X[0, 0]))
    thread.start()
    inside.wait()

    def predict():
        with pytest.raises(RuntimeError, match="forked while another thread"):
            model.predict(X)

    child = multiprocessing.get_context("fork").Process(target=predict, daemon=True)
    child.start()
    forked.set()
    thread.join()
    child.join(30)
    assert child.exitcode == 0


def test_threadpoolctl_limits_the_threads():
    before = vn.num_threads()
    with threadpoolctl.threadpool_limits(1):
        assert vn.num_threads() == 1
    assert vn.num_threads() == before


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "150000 100000", "memory.max": "500000000"},
        {
            "cpu/cpu.cfs_quota_us": "100000",
            "cpu/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "500000000",
        },
    ],
    ids=["cgroups 2", "cgroups 1"],
)
def test_the_limits_of_a_container_are_heeded(files, tmp_path):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    # A mount namespace of the child's own shows it these files instead of the real ones.
    script = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'
    inside = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    if not shutil.which("unshare") or subprocess.run([*inside, "true"]).returncode:
        pytest.skip("needs mount namespaces")
    code = "import varinorm as vn; print(vn.num_threads()); vn.Learner(20_000)"
    unlimited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    done = subprocess.run(
        [*inside, sys.executable, "-c", code], capture_output=True, text=True, env=unlimited
    )
    assert done.stdout == "1\n"
    assert "this machine has 0.5 GB" in done.stderr
