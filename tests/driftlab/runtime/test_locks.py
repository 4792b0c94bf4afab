import errno
import fcntl
import os

import pytest

from driftkernels import backend, cards
from driftlab import InputError
from driftlab.runtime import locks


def test_a_lock_is_refused_while_it_is_held(tmp_path):
    with locks.holding(tmp_path / "lock", "free"), pytest.raises(InputError, match="busy"):
        locks.holding(tmp_path / "lock", "busy", seconds=0).__enter__()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_with_no_locks_is_warned_of_and_blocks_nobody(code, tmp_path, monkeypatch, caplog):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)
    with locks.holding(tmp_path / "lock", "busy", 0), locks.holding(tmp_path / "lock", "busy", 0):
        assert "this file system has no locks" in caplog.text


@pytest.mark.parametrize(("exclusive", "turns"), [(False, "0,1,0,1,0"), (True, "0,1")])
def test_a_gpu_in_exclusive_mode_has_one_turn(exclusive, turns, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(backend, "usable_gpus", lambda: [0, 1])
    monkeypatch.setattr(cards, "cards", lambda: [cards.Card("A", (9, 0), False, False, exclusive)] * 2)
    locks.share_gpus(jobs=5)
    assert os.environ[locks.GPU_POOL] == turns
