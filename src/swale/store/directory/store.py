"""The store in a local directory: SQLite for records, files for blobs, locks and pipes for the rest."""

import os
from collections.abc import Callable, Generator, Sequence
from functools import cached_property
from pathlib import Path

import apsw

from swale.errors import Refused
from swale.store import file_locks
from swale.store.directory.blobs import FileBlobs
from swale.store.directory.database import create_database, database_error
from swale.store.directory.mounts import network_file_system
from swale.store.directory.reading import Readers
from swale.store.directory.signals import Watcher, wake_watchers
from swale.store.directory.writing import Writer
from swale.store.disk import disk_errors, locked, sync
from swale.store.endings import Endings
from swale.store.interface import Batch, Presence, Renewed, Store, key_range
from swale.store.refusals import describe_entries, foreign, no_store

_DATABASE = "swale.db"
_UNFINISHED = "swale.db.new"
_FOLDERS = ("blobs", "engines", "scratch", "watchers")
_HARMLESS = frozenset({"lost+found", ".DS_Store", ".gitignore", ".gitkeep", ".keep"})


class DirectoryStore(Store):
    """A store that any number of processes on one host share."""

    local = True

    def __init__(self, path: str, *, create: bool) -> None:
        self.url = path
        database = f"{path}/{_DATABASE}"
        with disk_errors(path):
            if kind := network_file_system(path):
                raise Refused(
                    f"{path} is on a network file system ({kind}), where a store would be corrupted: "
                    "give --store a directory on a local disk, a PostgreSQL database or a bucket"
                )
            if not os.path.exists(database):
                _establish(path, create)
        self.blobs = FileBlobs(f"{path}/blobs")
        self._engines = f"{path}/engines"
        self._watchers = f"{path}/watchers"
        self._readers = Readers(database, path)
        self._writer = Writer(database, path)
        self._endings = Endings()

    @cached_property
    def scratch(self) -> Path:  # type: ignore[override]
        path = Path(self.url, "scratch")
        with disk_errors(self.url):
            path.mkdir(0o700, exist_ok=True)
        return path

    def get(self, key: str) -> bytes | None:
        return self._readers.get(key)

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return self._readers.get_many(keys)

    def scan(
        self, prefix: str, *, start: str | None = None, reverse: bool = False, limit: int | None = None
    ) -> list[tuple[str, bytes]]:
        return self._readers.scan(*key_range(prefix, start, reverse), reverse, limit)

    def dump(self) -> Generator[tuple[str, bytes]]:
        return self._readers.dump()

    def commit(self, batch: Batch, *, wait: bool = True) -> None:
        self._writer.commit(batch, wait)
        if batch.signal:
            wake_watchers(self._watchers)

    def watch(self, changed: Callable[[], None]) -> Callable[[], None]:
        with disk_errors(self.url):
            return self._endings.add(Watcher(self._watchers, changed).stop)

    def join(self, engine: str, renewed: Renewed) -> Presence:
        with disk_errors(self.url):
            return self._endings.presence(file_locks.FileLock(self._engines, engine).leave)

    def alive(self, engines: Sequence[str]) -> set[str]:
        with disk_errors(self.url):
            return file_locks.alive(self._engines, engines)

    def close(self) -> None:
        self._endings.close()
        self._readers.close()
        self._writer.close()


def _establish(path: str, create: bool) -> None:
    """Make a store of a directory that is missing or empty. It is one once its database has its name."""
    if os.path.exists(path) and not os.path.isdir(path):
        raise Refused(f"{path} is a file, and a store is a directory: choose another place with --store")
    if create:
        os.makedirs(path, 0o700, exist_ok=True)
    elif not os.path.exists(path):
        raise no_store(path)
    with locked(path):
        names = set(os.listdir(path)) - _HARMLESS
        if _DATABASE in names:
            return
        if names and _UNFINISHED not in names:
            raise foreign(path, describe_entries(names))
        if not create:
            raise no_store(path)
        # A mounted volume may belong to another user; what is inside is private all the same.
        if os.stat(path).st_uid == os.geteuid():
            os.chmod(path, 0o700)
        try:
            create_database(f"{path}/{_UNFINISHED}")
        except apsw.Error as error:
            raise database_error(path, error) from error
        for folder in _FOLDERS:
            os.makedirs(f"{path}/{folder}", 0o700, exist_ok=True)
        os.rename(f"{path}/{_UNFINISHED}", f"{path}/{_DATABASE}")
        sync(path)
        if os.access(parent := os.path.dirname(path), os.R_OK):
            sync(parent)
