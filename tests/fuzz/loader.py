"""Fuzzes the model loader: `loader.py SECONDS [SEED]`, best under the sanitizers.

Checksums catch any random change of bytes, so this changes the fields of the kept models and writes
them as valid files. Loading and then using one may fail with an ordinary error, but must not crash
or hang.
"""

import faulthandler
import json
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
import saved_format_2
import saved_models
import varinorm as vn
from varinorm.storage import files, format_1

NUMBERS = [0, 1, -1, 2, 7, 8, 23, 24, 47, 0.5, 1e-320, 1e9, 2.0**53, 1e308, -1e308, np.inf, np.nan]
VALUES = [0, 1, -1, 3, 10**18, 0.5, None, True, "", "full", [], {}, [0]]
KEPT = [(saved_models.FOLDER / f"{n}.npz", kind) for n, kind in saved_models.KINDS.items()]
KEPT += [(saved_format_2.FOLDER / f"{n}.npz", kind) for n, kind in saved_format_2.FILES.items()]


def mutate_array(array, random):
    if random.random() < 0.15 or array.size == 0 or array.dtype.kind != "f":
        return np.resize(array, random.integers(0, 5, size=random.integers(0, 4)))
    array, number = array.copy(), random.choice(NUMBERS)
    if random.random() < 0.3:
        array[...] = number
    else:
        array.flat[random.integers(array.size)] = number
    return array


def mutate_json(value, random):
    if not (isinstance(value, dict | list) and value and random.random() < 0.9):
        return VALUES[random.integers(len(VALUES))]
    key = random.choice(list(value)) if isinstance(value, dict) else random.integers(len(value))
    value[key] = mutate_json(value[key], random)
    return value


def attempt(path, random):
    source, kept = KEPT[random.integers(len(KEPT))]
    with np.load(source) as archive:
        version = json.loads(archive["header"].tobytes())["varinorm"]
    # Unmigrated, so that the migration too reads the changed fields.
    with mock.patch.multiple(
        format_1, migrate=lambda *both: both, migrate_learners=lambda fields: fields
    ):
        kind, header, arrays = files.read(source)
    if random.random() < 0.15:
        header = mutate_json(header, random)
    else:
        for field in random.choice(list(arrays), size=random.integers(1, 3)):
            arrays[field] = mutate_array(arrays[field], random)
    with mock.patch.object(files, "FORMAT", version):
        files.write(path, kind, header, arrays)
    try:
        model = vn.load(path, **kept.handed_back)
    except ValueError, MemoryError:
        return "refused"
    try:
        kept.carry_on(model)
    except Exception:
        return "failed in use"
    return "worked"


def main(seconds, seed=0):
    warnings.simplefilter("ignore")
    outcomes, deadline = Counter(), time.monotonic() + seconds
    path = Path(tempfile.mkdtemp()) / "last-attempt.npz"
    print("A crash leaves its input in", path, flush=True)
    while time.monotonic() < deadline:
        random = np.random.default_rng([seed, outcomes.total()])
        faulthandler.dump_traceback_later(30, exit=True)
        outcomes[attempt(path, random)] += 1
    faulthandler.cancel_dump_traceback_later()
    print(dict(outcomes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
