"""The model file: a NumPy archive of plain arrays under a JSON header. See docs/file-format.md."""

import json
import math
import os
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from varinorm.storage import format_1

FORMAT = 2
_SMALL = 1024  # arrays up to this size share a member, since each member costs 0.1 ms

type PathLike = str | os.PathLike[str]
type Header = dict[str, Any]
type Arrays = dict[str, NDArray[Any]]

# The module whose `restore(header, arrays, **handed_back)` rebuilds each kind.
_RESTORERS = {
    "learner": "varinorm.online.learner",
    "classifier": "varinorm.estimators",
    "regressor": "varinorm.estimators",
    "model": "varinorm.model.saving",  # in a pickle, whose estimator is around it
}


def _descriptor(path: PathLike) -> int | None:
    match = re.fullmatch(r"/dev/stdout|/(?:dev|proc/self)/fd/(\d+)", os.fspath(path))
    return int(match[1] or 1) if match else None


def is_stream(path: PathLike) -> bool:
    """A descriptor, a device or a pipe, which cannot be replaced."""
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return is_special or _descriptor(path) is not None


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of `path` only once it is whole and on the disk."""
    if is_stream(path):
        number = _descriptor(path)
        with open(path if number is None else os.dup(number), "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.partial")
    try:
        with open(partial, "xb") as stream:
            if target.exists():
                shutil.copymode(target, partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def write(path: PathLike, kind: str, header: Header, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Save atomically. `header` must be JSON, and the arrays must hold no objects."""
    with replacing(path) as stream:
        write_to(stream, kind, header, arrays)


def write_to(
    stream: IO[bytes], kind: str, header: Header, arrays: Mapping[str, NDArray[Any]]
) -> None:
    small = {name: a for name, a in arrays.items() if a.size <= _SMALL and a.dtype == np.float64}
    large = {name: a for name, a in arrays.items() if name not in small}
    top = {
        "varinorm": FORMAT,
        "kind": kind,
        "arrays": sorted(large),
        "packed": {name: array.shape for name, array in small.items()},
        "model": header,
    }
    members = {
        "header": np.frombuffer(json.dumps(top).encode(), np.uint8),
        "packed": np.concatenate([[], *small.values()], axis=None),
        **large,
    }
    with zipfile.ZipFile(stream, "w") as archive:
        for name, array in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                plain = np.asarray(array, order="C")
                np.lib.format.write_array_header_1_0(
                    member, np.lib.format.header_data_from_array_1_0(plain)
                )
                member.write(plain.reshape(-1).view(np.uint8).data)  # write_array would copy it


def _read_member(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    entry = archive.getinfo(f"{name}.npy")
    if entry.compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    with archive.open(entry) as member:
        array: NDArray[Any] = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is tested only at the end
            raise ValueError(f"{name} is longer than its shape")
    return array


def _unpack(numbers: NDArray[Any], shapes: Mapping[str, list[int]]) -> Arrays:
    ends = [0, *accumulate(map(math.prod, shapes.values()))]
    if numbers.shape != (ends[-1],):
        raise ValueError("the packed arrays do not match their shapes")
    return {
        name: numbers[start:end].reshape(shape)
        for (name, shape), (start, end) in zip(shapes.items(), pairwise(ends), strict=True)
    }


def read(path: PathLike) -> tuple[str, Header, Arrays]:
    """Return (kind, header, arrays), migrated to the present format. No code is run."""
    with open(path, "rb") as stream:
        return read_from(stream, path)


def read_from(stream: IO[bytes], source: PathLike) -> tuple[str, Header, Arrays]:
    try:
        with zipfile.ZipFile(stream) as archive:
            top = json.loads(_read_member(archive, "header").tobytes())
            version = top["varinorm"]
            if version in (1, FORMAT):
                arrays = {name: _read_member(archive, name) for name in top["arrays"]}
                arrays |= _unpack(_read_member(archive, "packed"), top["packed"])
                kind, header = str(top["kind"]), dict(top["model"])
                if version == 1 and kind == "learner":
                    arrays = format_1.migrate_learners(arrays)
                elif version == 1:
                    header, arrays = format_1.migrate(header, arrays)
                return kind, header, arrays
    except Exception as error:  # damage surfaces as almost any exception
        raise ValueError(f"{source} is damaged, or is not a varinorm model: {error}") from None
    raise ValueError(
        f"{source} has format {version}, and this varinorm reads up to format {FORMAT}: "
        "upgrade varinorm"
    )


def section(arrays: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def restore(kind: str, header: Header, arrays: Arrays, **handed_back: Any) -> Any:
    options = {name: value for name, value in handed_back.items() if value is not None}
    return import_module(_RESTORERS[kind]).restore(header, arrays, **options)


@contextmanager
def explaining_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"cannot load {path}: {cause}") from error


def load(path: PathLike, *, norm: Any = None, domain: Any = None) -> Any:
    """Load a learner or an estimator.

    A file holds no code, so a norm or a set that was written in Python is handed back here.
    """
    kind, header, arrays = read(path)
    if kind not in _RESTORERS:
        raise ValueError(f"{path} holds a {kind!r}, which this varinorm does not know")
    with explaining_errors(path):
        return restore(kind, header, arrays, norm=norm, domain=domain)
