"""Pickles of release 0.1.0 name private modules that no longer exist. These stand in for them."""

import pkgutil
import sys
from types import ModuleType
from typing import Any

# For each module of 0.1.0, the present module of the names that its pickles use.
_MOVED = {
    "varinorm._labels": "varinorm.model.labels",
    "varinorm._model": "varinorm.model.pickles_0_1",
    "varinorm.bettor": "varinorm.online.bettor",
    "varinorm.columns.indexed": "varinorm.features.indexed",
    "varinorm.columns.table": "varinorm.features.table",
    "varinorm.learner": "varinorm.online.learner",
}


class _MovedModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # whoever scans sys.modules must not set off imports
            raise AttributeError(name)
        return pkgutil.resolve_name(f"{_MOVED[self.__name__]}:{name}")


def register() -> None:
    # Importing a module imports its package first, which must then exist too.
    sys.modules["varinorm.columns"] = ModuleType("varinorm.columns")
    sys.modules.update({name: _MovedModule(name) for name in _MOVED})
