"""Sets and norm objects as values: how they compare, print, pickle and go into a model file."""

from importlib import import_module
from typing import Any

import numpy as np

from varinorm._arrays import Array, real_array
from varinorm.storage.files import Arrays

_MODULES = {"domain": "varinorm.domains", "norm": "varinorm.norms"}


def frozen(source: Any, name: str, *dimensions: int, finite: bool = True) -> Array:
    """Return a read-only float64 copy, which must have one of these numbers of dimensions."""
    dense = source.toarray() if hasattr(source, "toarray") else source
    array = np.array(real_array(dense, name), dtype=np.float64)
    if array.ndim not in dimensions:
        kinds = " or ".join(["a number", "a vector", "a matrix"][n] for n in dimensions)
        raise ValueError(f"{name} must be {kinds}, got shape {array.shape}")
    bad = np.atleast_1d(~np.isfinite(array) if finite else np.isnan(array))
    if bad.any():
        where = ", ".join(map(str, np.argwhere(bad)[0]))
        raise ValueError(f"{name} has {array.flat[bad.argmax()]} at entry {where}")
    array.flags.writeable = False
    return array


class Part:
    """A built-in part is fixed by its constructor's arguments, and never changes."""

    _arguments: dict[str, Any]

    def __getattr__(self, name: str) -> Any:
        if name in self.__dict__.get("_arguments", ()):
            return self._arguments[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__.get("_arguments", ()):
            raise AttributeError(f"{name} cannot be changed: make a new {type(self).__name__}")
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Part)
            and type(other) is type(self)
            and all(
                map(
                    np.array_equal, self._arguments.values(), other._arguments.values(), strict=True
                )
            )
        )

    def __hash__(self) -> int:
        return hash((type(self), *map(np.shape, self._arguments.values())))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._arguments.values())

    def __repr__(self) -> str:
        with np.printoptions(threshold=12):
            given = [f"{k}={v!r}" for k, v in self._arguments.items() if v is not None]
        return f"{type(self).__name__}({', '.join(' '.join(text.split()) for text in given)})"


def describe(part: Any, arrays: Arrays, name: str) -> Any:
    """Return a JSON description of a set, a norm, a norm's name or None, and add its arrays."""
    if part is None or isinstance(part, str):
        return part
    description: dict[str, Any] = {"type": type(part).__name__}
    if type(part).__module__ not in _MODULES.values() or any(
        map(callable, part._arguments.values())
    ):
        return {**description, "handed_back": True}
    description.update(values={}, arrays=[])
    for key, value in part._arguments.items():
        if isinstance(value, np.ndarray):
            arrays[f"{name}_argument.{key}"] = value
            description["arrays"].append(key)
        else:
            description["values"][key] = value
    return description


def rebuild(description: Any, arrays: Arrays, name: str, handed_back: Any = None) -> Any:
    """Undo `describe`, and take its arrays out. `name` is "domain" or "norm", as in `load`."""
    part = description
    if isinstance(description, dict):
        kind = description["type"]
        if description.get("handed_back"):
            if handed_back is None:
                raise ValueError(
                    f"its {name} is a {kind} written in Python, and a file holds no code: "
                    f"hand it back with varinorm.load(path, {name}=...)"
                )
            return handed_back
        built_in = getattr(import_module(_MODULES[name]), kind, None)
        if not (isinstance(built_in, type) and issubclass(built_in, Part)):
            raise ValueError(f"its {name} is a {kind!r}, which this varinorm does not know")
        saved = {key: arrays.pop(f"{name}_argument.{key}") for key in description["arrays"]}
        part = built_in(**description["values"], **saved)
    if handed_back is not None and handed_back != part:
        raise ValueError(f"it was saved with {name}={part!r}, but {handed_back!r} was handed back")
    return part
