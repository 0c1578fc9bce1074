"""Races: varinorm and its peers take turns in one run, and the summary gives the ratios.

`--record` writes each table into the docs, between `<!-- bench: NAME -->` and `<!-- end -->`.
"""

import json
import re
import statistics
import time
from collections import defaultdict
from pathlib import Path

import pytest

from data_sets import DataSet

DOCS = Path(__file__).parents[1] / "docs"
TABLES = defaultdict(list)

# BLAS workers spin for a while after a call, and would take a core from whoever comes next.
SETTLE_SECONDS = 0.15


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="write the tables and plots into docs/")
    parser.addoption("--sets", type=Path, help="a folder of NAME.npz data sets, with an index.json")


def figure(value):
    """Three significant digits, without an exponent."""
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else str(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def markdown(rows):
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] * len(columns)]
    lines += [[figure(row.get(name, "")) for name in columns] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


@pytest.fixture
def report():
    """report(table, {column: value}) adds a row to the named table."""
    return lambda table, row: TABLES[table].append(row)


@pytest.fixture
def race(benchmark):
    """race(ours, {name: peer}) gives the median seconds a unit of work: (ours, {name: peer's}).

    Each contender does some work, and returns how many units (rows, say) that was.
    """

    def run(ours, peers, rounds=5):
        seconds = defaultdict(list)

        def timed(name, contender):
            start = time.perf_counter()
            units = contender()
            seconds[name].append((time.perf_counter() - start) / units)

        def peers_turn():
            for name, peer in peers.items():
                time.sleep(SETTLE_SECONDS)
                timed(name, peer)
            time.sleep(SETTLE_SECONDS)

        benchmark.pedantic(lambda: timed(None, ours), setup=peers_turn, rounds=rounds)
        medians = {name: statistics.median(values) for name, values in seconds.items()}
        own = medians.pop(None)
        benchmark.extra_info.update({str(name): peer / own for name, peer in medians.items()})
        return own, medians

    return run


def pytest_terminal_summary(terminalreporter, config):
    for name, rows in TABLES.items():
        terminalreporter.section(name)
        terminalreporter.write(markdown(rows))
        if not config.getoption("--record"):
            continue
        slot = re.compile(rf"(?<=<!-- bench: {re.escape(name)} -->\n).*?(?=<!-- end -->)", re.S)
        for page in DOCS.glob("*.md"):
            page.write_text(slot.sub(markdown(rows), page.read_text(), count=1))


@pytest.fixture(scope="session")
def data_sets(request):
    folder = request.config.getoption("--sets")
    if folder is None:
        pytest.skip("name a folder of data sets with --sets")
    index = json.loads((folder / "index.json").read_text())
    return [DataSet(folder, name, facts) for name, facts in index.items()]
