import io
import json
import signal

import pytest
from hypothesis import settings

from varinorm.cli import main
from varinorm.readers import batches, source

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=200
)
settings.load_profile("seeded")

# A background job starts with Ctrl-C ignored, and the tests of it would then wait in vain.
signal.signal(signal.SIGINT, signal.default_int_handler)

INTERFACE = {"cli", "columns", "compare", "docs", "estimators", "examples", "merging", "readers"}
INTERFACE |= {"cli_files"}
LONG_STREAMS = {"model_cases", "weights"}


def pytest_itemcollected(item):
    if item.path.stem.removeprefix("test_") in INTERFACE:
        item.add_marker(pytest.mark.interface)
    if item.path.stem.removeprefix("test_") in LONG_STREAMS or "hard_stream" in item.name:
        item.add_marker(pytest.mark.long_streams)


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "MOST_BATCH_ROWS", 500)
    monkeypatch.setattr(source, "CHUNK_BYTES", 4_096)


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        code = main(line.split())
        output = capsys.readouterr()
        assert code == status, output.err
        return output.err if status == 1 else output.out

    return run


@pytest.fixture
def fit(run):
    return lambda line: json.loads(run(f"fit {line} --json"))


@pytest.fixture
def predict(run):
    import pandas as pd

    return lambda line: pd.read_csv(io.StringIO(run(f"predict {line}")))
