"""Saved state continues to the bit, and a bad file or a failed save loses nothing."""

import copy
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import varinorm as vn
from streams import NORMS, assert_close, noisy, wild
from varinorm import _core
from varinorm.storage import files

KINDS = [{"norm": norm} for norm in [*NORMS, "combined"]]
KINDS += [{"norm": norm, "sketch": 4} for norm in ("full", "adagrad")]


def continuation(learner, gradients):
    first, losses = learner.step(gradients[0]), learner.run(gradients[1:])
    return np.r_[first, losses, learner.point, learner.average, learner.regret_bound(first)]


def in_new_process(code, **environment):
    environment = {**os.environ, **environment}
    environment["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    prelude = "import numpy as np, varinorm as vn; from test_saving import continuation\n"
    return subprocess.run(
        [sys.executable, "-c", prelude + code], env=environment, check=False
    ).returncode


@pytest.fixture
def saved(tmp_path):
    learner = vn.Learner(5, "combined")
    learner.run(noisy(50, 5))
    learner.save(tmp_path / "model")
    return tmp_path / "model"


def members(path):
    with np.load(path) as archive:
        return dict(archive)


def rewrite(path, arrays):
    with open(path, "wb") as stream:
        np.savez(stream, **arrays)


def set_field(path, name, value):
    kind, header, arrays = files.read(path)
    files.write(path, kind, header, {**arrays, name: np.asarray(value)})


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("rounds", [0, 5, 36, 107])
@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_copies_continue_to_the_bit(kind, rounds, container, tmp_path):
    gradients = wild(300, 19)
    learner = vn.Learner(19, **kind, start=np.full(19, 0.01), bettor="ftrl", wealth=2)
    learner.run(container(gradients[:rounds]))
    learner.save(tmp_path / "model")
    copies = [vn.load(tmp_path / "model"), pickle.loads(pickle.dumps(learner))]
    copies += [copy.deepcopy(learner), copy.copy(learner)]
    expected = continuation(learner, gradients[rounds:])
    for other in copies:
        np.testing.assert_array_equal(continuation(other, gradients[rounds:]), expected)
        assert other.state == learner.state


@pytest.mark.parametrize("level", _core.levels)
def test_resuming_in_a_new_process_at_any_level(level, tmp_path):
    gradients, learner = noisy(330, 350), vn.Learner(350, "combined")
    learner.run(gradients[:200])
    learner.step(gradients[200])
    learner.save(tmp_path / "model")
    np.save(tmp_path / "rest", gradients[201:])
    code = f"import os; os.chdir({str(tmp_path)!r})\n"
    code += "np.save('out', continuation(vn.load('model'), np.load('rest.npy')))"
    assert in_new_process(code, VARINORM_LEVEL=level) == 0
    expected = continuation(learner, gradients[201:])
    assert_close(np.load(tmp_path / "out.npy"), expected, 0 if level == _core.level else 1e-9)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path, learner = tmp_path_factory.mktemp("sample") / "model", vn.Learner(3)
    learner.run(noisy(30, 3))
    learner.save(path)
    return path, path.read_bytes(), pickle.dumps(learner)


@given(position=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7))
def test_a_flipped_bit_is_refused_or_harmless(sample, position, bit):
    path, content, state = sample
    damaged = bytearray(content)
    damaged[int(position * len(content))] ^= 1 << bit
    path.write_bytes(damaged)
    try:
        outcome = pickle.dumps(vn.load(path))
    except ValueError as error:
        outcome = str(error)
    assert outcome == state or "damaged" in outcome


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_refused(saved, share):
    saved.write_bytes(saved.read_bytes()[: int(share * saved.stat().st_size)])
    with pytest.raises(ValueError, match="damaged, or is not a varinorm model"):
        vn.load(saved)


def test_a_newer_format_is_refused(saved):
    arrays = members(saved)
    header = {**json.loads(arrays["header"].tobytes()), "varinorm": 3}
    rewrite(saved, {**arrays, "header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(ValueError, match=r"has format 3.*upgrade"):
        vn.load(saved)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("part1.norm.matrix.pending.count", [[1e6]]),
        ("part2.norm.matrix.poles", [[12.0]]),
        ("part0.norm.theta", np.ones((1, 4))),
    ],
)
def test_an_inconsistent_field_is_named(saved, name, value):
    set_field(saved, name, value)
    with pytest.raises(ValueError, match=f"field '{name}'"):
        vn.load(saved)


def test_a_state_of_nans_fails_with_an_error(tmp_path):
    learner, path = vn.Learner(3, domain=vn.Ball(1), start=[2, 0, 0]), tmp_path / "model"
    learner.run(noisy(5, 3))
    learner.save(path)
    set_field(path, "norm.theta", np.full((1, 3), np.nan))
    with pytest.raises(RuntimeError, match="overflowed"):
        vn.load(path).run(noisy(5, 3))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_runs_no_code(saved, tmp_path):
    rewrite(saved, {**members(saved), "packed": np.array([Trap(tmp_path / "sprung")])})
    with pytest.raises(ValueError, match="damaged"):
        vn.load(saved)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("killed", [False, True])
def test_the_earlier_file_survives_a_failed_save(saved, killed):
    """A limit on file size stands for a full disk; its signal, left fatal, for a kill."""
    before = saved.read_bytes()
    code = f"""
import resource, signal, sys
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))
try:
    vn.Learner(300).save({str(saved)!r})
except OSError as error:
    sys.exit(7 if error.filename == {str(saved)!r} else 1)
"""
    status = in_new_process(code)
    assert status < 0 if killed else status == 7
    assert saved.read_bytes() == before
    assert killed or list(saved.parent.iterdir()) == [saved]


def test_saving_keeps_links_and_permissions(saved, tmp_path):
    saved.chmod(0o600)
    (tmp_path / "link").symlink_to(saved)
    vn.Learner(2).save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (vn.load(saved).dim, saved.stat().st_mode & 0o777) == (2, 0o600)
