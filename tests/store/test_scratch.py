import os
import tempfile
import time

import pytest

from swale.errors import StoreError
from swale.store import scratch
from swale.store.scratch import Downloads, scratch_directory


@pytest.fixture(autouse=True)
def temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def fetch(name, *, unused=0):
    path = Downloads("store").fetch(name, "1", lambda: [b"x" * 100])
    os.utime(path, (time.time() - unused,) * 2)
    return path


def test_copies_go_when_they_are_old_or_too_many_but_not_while_they_may_be_in_use(monkeypatch):
    stale = fetch("stale", unused=scratch.KEPT_SECONDS + 5)
    older, newer = (fetch(f"idle{age}", unused=scratch.IN_USE_SECONDS + age) for age in (20, 10))
    assert not stale.exists()
    monkeypatch.setattr(scratch, "KEPT_BYTES", 150)
    recent = [fetch("recent")]
    assert (older.exists(), newer.exists()) == (False, True)
    recent += [fetch(f"recent{number}") for number in range(3)]
    assert set(newer.parent.iterdir()) == set(recent)


def test_a_download_that_fails_leaves_nothing():
    def broken():
        yield b"half"
        raise StoreError("cut off")

    with pytest.raises(StoreError, match="cut off"):
        Downloads("store").fetch("a", "1", broken)
    assert list((scratch_directory("store") / "downloads").iterdir()) == []


def test_a_directory_that_others_can_enter_is_not_used():
    scratch_directory("store").parent.chmod(0o777)
    with pytest.raises(StoreError, match="private directory"):
        scratch_directory("store")
