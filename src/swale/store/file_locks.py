"""Liveness on one host: an engine lives while it holds the lock on its file."""

import fcntl
import os
from collections.abc import Sequence
from contextlib import suppress

from swale.store.disk import locked

_held: set[FileLock] = set()


class FileLock:
    """An engine's lock. The kernel frees it when the process ends, however it ends."""

    def __init__(self, folder: str, engine: str) -> None:
        self._path = _file_of(folder, engine)
        os.makedirs(folder, 0o700, exist_ok=True)
        # The folder's lock keeps another engine from sweeping this file before it is locked.
        with locked(folder):
            for name in os.listdir(folder):
                path = os.path.join(folder, name)
                if path == self._path or not _is_locked(path):
                    with suppress(FileNotFoundError):
                        os.unlink(path)
            self._descriptor = os.open(self._path, os.O_RDONLY | os.O_CREAT | os.O_EXCL, 0o600)
            _held.add(self)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def leave(self) -> None:
        if self in _held:
            with suppress(OSError):
                os.unlink(self._path)
            self._let_go()

    def _let_go(self) -> None:
        with suppress(KeyError):
            _held.remove(self)
            os.close(self._descriptor)


def alive(folder: str, engines: Sequence[str]) -> set[str]:
    """Those of the engines whose files are locked."""
    return {engine for engine in engines if _is_locked(_file_of(folder, engine))}


def died(folder: str, engine: str) -> bool:
    """Whether the engine took its lock in this folder, and its process ended without leaving."""
    path = _file_of(folder, engine)
    return not _is_locked(path) and os.path.exists(path)


def _file_of(folder: str, engine: str) -> str:
    return f"{folder}/{engine.encode().hex()}"


def _is_locked(path: str) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def _disown_locks() -> None:
    """A forked child shares its parent's locks, and would keep a dead engine looking alive."""
    for lock in list(_held):
        lock._let_go()


os.register_at_fork(after_in_child=_disown_locks)
