"""What a remote store keeps on this host: a private directory, and in it copies of blobs."""

import hashlib
import os
import stat
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from swale.errors import StoreError
from swale.limits import MIB
from swale.store.disk import disk_errors

KEPT_BYTES = 2048 * MIB
KEPT_SECONDS = 24 * 3600
IN_USE_SECONDS = 3600
"""A copy that was handed out this recently stays whatever its size: a program may be about to open it."""

_SWEEP_SECONDS = 60


def scratch_directory(store_id: str) -> Path:
    """The directory of this user and this store, which is created if need be."""
    parent = Path(tempfile.gettempdir(), f"swale-{os.geteuid()}")
    directory = parent / hashlib.sha256(store_id.encode()).hexdigest()[:16]
    with disk_errors(str(parent)):
        parent.mkdir(0o700, exist_ok=True)
        found = parent.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
            raise StoreError(f"{parent} is not this user's private directory: remove it, or set TMPDIR")
        directory.mkdir(0o700, exist_ok=True)
    return directory


class Downloads:
    """Local copies of blobs. Those that were used longest ago make room for new ones."""

    def __init__(self, store_id: str) -> None:
        self._store_id = store_id
        self._next_sweep = 0.0

    def fetch(self, name: str, version: str, contents: Callable[[], Iterable[bytes]]) -> Path:
        """The copy of one version of a blob, made from `contents` unless there is one."""
        folder = scratch_directory(self._store_id) / "downloads"
        digest = hashlib.sha256(f"{name} {version}".encode()).hexdigest()[:32]
        path = folder / f"{digest}{Path(name).suffix[:16]}"
        with disk_errors(str(folder)):
            with suppress(FileNotFoundError):
                os.utime(path)
                return path
            folder.mkdir(0o700, exist_ok=True)
            if time.monotonic() >= self._next_sweep:
                self._next_sweep = time.monotonic() + _SWEEP_SECONDS
                _sweep(folder)
            partial = folder / f"{os.urandom(8).hex()}.part"
            try:
                with partial.open("wb") as file:
                    file.writelines(contents())
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
        return path


def _sweep(folder: Path) -> None:
    copies = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            found = path.stat()
            copies.append((time.time() - found.st_mtime, found.st_size, path))
    total = 0
    for unused, size, path in sorted(copies):
        total += size
        if unused > (IN_USE_SECONDS if total > KEPT_BYTES else KEPT_SECONDS):
            path.unlink(missing_ok=True)
