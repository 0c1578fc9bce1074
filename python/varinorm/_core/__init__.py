"""The C++ core, at the highest vector level that was built and that this CPU can run."""

import os
from importlib import import_module
from importlib.util import find_spec

from . import _probe

_ORDER = ["baseline", "v3", "v4"]
levels = [
    name
    for name in _ORDER[: _ORDER.index(_probe.highest_level()) + 1]
    if find_spec(f"{__name__}._{name}")
]
if not levels:
    raise ImportError("this build of varinorm has no vector level that this CPU can run")
level = os.environ.get("VARINORM_LEVEL") or levels[-1]
if level not in levels:
    raise ImportError(f"VARINORM_LEVEL is {level!r}, but this build and CPU offer {levels}")

_module = import_module(f"{__name__}._{level}")
library = _module.__file__
globals().update({name: value for name, value in vars(_module).items() if name[0] != "_"})
