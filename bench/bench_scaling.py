"""Time and memory against d for each form, each point in a process of its own."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import varinorm as vn

POWERS = [16, 64, 256, 1024, 4096]
FORMS = {
    "adagrad": ({"norm": "adagrad"}, POWERS),
    "full": ({}, [*POWERS, 20_000]),
    "full, sketch=32": ({"sketch": 32}, [*POWERS[1:], 20_000, 100_000, 1_000_000]),
    "diagonal": ({"norm": "diagonal"}, [*POWERS, 20_000, 100_000, 1_000_000]),
}


def kilobytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def measure(form, dim):
    """Seconds a row through `run`, and the peak memory in bytes beyond the rows themselves."""
    count = 32 if dim > 50_000 else 192 if form != "adagrad" else max(192, dim // 2)
    rows = np.random.default_rng(0).standard_normal((count, dim), np.float32)
    vn.Learner(8, **FORMS[form][0]).run(rows[:, :8])  # maps the code
    before = kilobytes("VmRSS")
    learner = vn.Learner(dim, **FORMS[form][0], lipschitz=3 * dim**0.5)
    while learner.rounds < 64:  # until a sketch has touched all of its memory
        learner.run(rows)
    first, start = learner.rounds, time.perf_counter()
    while time.perf_counter() < start + 0.3 or learner.rounds < first + 2 * count:
        learner.run(rows)
    return (time.perf_counter() - start) / (learner.rounds - first), 1024 * (
        kilobytes("VmHWM") - before
    )


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    times, sizes = figure.subplots(1, 2)
    for form, points in results.items():
        dims, (seconds, memory) = list(points), np.array(list(points.values())).T
        times.loglog(dims, 1e6 * seconds, "o-", label=form, markersize=4)
        sizes.loglog(dims, np.maximum(memory / 1e6, 0.1), "o-", markersize=4)
    for axes, label in (
        (times, "µs a row, through run"),
        (sizes, "peak memory, MB (0.1 or less shown as 0.1)"),
    ):
        axes.set(xlabel="dimension d", title=label)
        axes.grid(alpha=0.25)
    times.legend(frameon=False)
    figure.savefig(path, dpi=110)


def test_scaling(benchmark, report, request):
    def in_process(form, dim):
        return json.loads(subprocess.check_output([sys.executable, __file__, form, str(dim)]))

    results = benchmark.pedantic(
        lambda: {form: {d: in_process(form, d) for d in dims} for form, (_, dims) in FORMS.items()}
    )
    for form, points in results.items():
        for dim, (seconds, memory) in list(points.items())[-2:]:
            report(
                "scaling",
                {"form": form, "d": dim, "µs a row": 1e6 * seconds, "peak MB": memory / 1e6},
            )
    if request.config.getoption("--record"):
        plot(results, request.config.rootpath / "docs" / "scaling.png")


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
