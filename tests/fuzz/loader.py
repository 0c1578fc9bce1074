"""Fuzzes the model loader: `loader.py SECONDS [SEED]`, best under the sanitizers.

Checksums catch any random change of bytes, so this changes the fields of the kept models and writes
them as valid files. Loading and then using one may fail with an ordinary error, but must not crash
or hang.
"""

import faulthandler
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.base import clone

sys.path.insert(0, str(Path(__file__).parents[1]))
import varinorm as vn
from saved_models import FOLDER, KINDS, ROWS, SAVED_AT, TARGETS, WORDS
from varinorm.storage import files

NUMBERS = [0, 1, -1, 2, 7, 8, 23, 24, 47, 0.5, 1e-320, 1e9, 2.0**53, 1e308, -1e308, np.inf, np.nan]
VALUES = [0, 1, -1, 3, 10**18, 0.5, None, True, "", "full", [], {}, [0]]
NEWER = ["ridge", "ridge classes", "split table", "split table classes"]
NEWER += ["additive", "nonlinear", "nonlinear classes"]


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


def newer_model(name):
    """Of a kind that format 1 lacks, with rows to go on with."""
    X = np.random.default_rng(0).integers(400, size=(300, 3))
    options = {"method": "ridge"} if "ridge" in name else {"text": [0, 1], "crosses": "all"}
    if name.startswith(("additive", "nonlinear")):
        options = {"basis": name.split()[0], "basis_size": 16}
    make = vn.OnlineClassifier if "classes" in name else vn.OnlineRegressor
    return make(**options).partial_fit(X[:200], X[:200, 2] % 3), X[200:], X[200:, 2] % 3


def attempt(name, path, random):
    source = FOLDER / f"{name}.npz"
    if name in NEWER:
        model, X, y = newer_model(name)
        model.save(source := path)
    elif name.startswith(("regressor", "classifier")) and random.random() < 0.6:
        # The kept ones have no snapshot and no lagging model.
        model = clone(vn.load(source)).set_params(horizon=[None, 9][random.integers(2)])
        y = TARGETS if "regressor" in name else WORDS if "words" in name else TARGETS > 0
        model.partial_fit(ROWS[:SAVED_AT], y[:SAVED_AT]).save(source := path)
    kind, header, arrays = files.read(source)
    if random.random() < 0.15:
        header = mutate_json(header, random)
    else:
        for field in random.choice(list(arrays), size=random.integers(1, 3)):
            arrays[field] = mutate_array(arrays[field], random)
    files.write(path, kind, header, arrays)
    try:
        model = vn.load(path, **({} if name in NEWER else KINDS[name].handed_back))
    except ValueError, MemoryError:
        return "refused"
    try:
        model.partial_fit(X, y).predict(X) if name in NEWER else KINDS[name].carry_on(model)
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
        outcomes[attempt(random.choice([*KINDS, *NEWER * 3]), path, random)] += 1
    faulthandler.cancel_dump_traceback_later()
    print(dict(outcomes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
