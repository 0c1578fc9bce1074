"""Fuzzes the readers and the encoder: `readers.py SECONDS [SEED]`, best under the sanitizers.

It changes a few bytes of a file in each text format. `fit` and `predict` must then work, or refuse
it with their ordinary error; a traceback, a crash or a hang is a fault.
"""

import contextlib
import faulthandler
import io
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from saved_format_2 import MIXED
from saved_models import TARGETS
from varinorm.cli import main as command_line

TABLE = MIXED.assign(target=TARGETS.round(2))[:30]
SAMPLES = {
    "csv": TABLE.to_csv(index=False),
    "jsonl": TABLE.to_json(orient="records", lines=True, date_format="iso"),
    "vw": "".join(
        f"{r.target} 2 'tag|a size:{r.size} |b:2 {r.review}\n" for r in TABLE.itertuples()
    ),
    "libsvm": "".join(f"{r.target} qid:1 1:{r.size} {r.shop + 2}:1\n" for r in TABLE.itertuples()),
}
PIECES = [bytes([byte]) for byte in b"\0\t\n\r \"#',-.019:;[]e{|}\\\xc3\xff"]
PIECES += [b"", b"1e999", b"nan", b"null", b"true", b"9" * 30, b"[1]", b"{}", "東é".encode()]


def attempt(folder, random):
    suffix = random.choice(list(SAMPLES))
    text = bytearray(SAMPLES[suffix].encode())
    for _ in range(random.integers(1, 4)):
        at = int(len(text) * random.random() ** 2)  # the first lines decide the most
        text[at : at + random.choice([0, 1, 5, 40])] = PIECES[random.integers(len(PIECES))]
    path, model = folder / f"rows.{suffix}", str(folder / "model")
    path.write_bytes(text)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        status = command_line(["fit", str(path), "--model", model, "--json"])
        return status or command_line(["predict", model, str(path), "--output", f"{model}.csv"])


def main(seconds, seed=0):
    statuses, deadline = Counter(), time.monotonic() + seconds
    folder = Path(tempfile.mkdtemp())
    print("A fault leaves its input in", folder, flush=True)
    while time.monotonic() < deadline:
        faulthandler.dump_traceback_later(60, exit=True)
        statuses[attempt(folder, np.random.default_rng([seed, statuses.total()]))] += 1
    faulthandler.cancel_dump_traceback_later()
    print({"worked": statuses[0], "refused": statuses[1]})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
