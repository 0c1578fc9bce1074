import signal

import pytest
from hypothesis import settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=200
)
settings.load_profile("seeded")

# A background job starts with Ctrl-C ignored, and the tests of it would then wait in vain.
signal.signal(signal.SIGINT, signal.default_int_handler)

INTERFACE = {"cli", "columns", "compare", "docs", "estimators", "examples", "merging", "readers"}
LONG_STREAMS = {"model_cases", "weights"}


def pytest_itemcollected(item):
    if item.path.stem.removeprefix("test_") in INTERFACE:
        item.add_marker(pytest.mark.interface)
    if item.path.stem.removeprefix("test_") in LONG_STREAMS or "hard_stream" in item.name:
        item.add_marker(pytest.mark.long_streams)
