"""Committing to a directory store."""

import threading
import time
from contextlib import suppress
from functools import cache

import apsw

from swale.errors import StoreError
from swale.store.directory import database
from swale.store.directory.database import connect, database_error
from swale.store.directory.reading import GET
from swale.store.interface import Batch, Busy, Conflict

_PUT = "INSERT INTO records VALUES {} ON CONFLICT DO UPDATE SET value = excluded.value"
_ADD = (
    "INSERT INTO records VALUES {} ON CONFLICT DO UPDATE"
    " SET value = CAST(CAST(value AS INTEGER) + CAST(excluded.value AS INTEGER) AS BLOB)"
)
_DELETE = "DELETE FROM records WHERE key = ?"
_BINDINGS_A_STATEMENT = 64

_CHECKPOINT_PAGES = 1000
_OVERGROWN_PAGES = 8000
_KEPT_LOG_BYTES = 8 * 1024 * 1024
_PATIENCE_WITH_READERS = 1.0


class Writer:
    """The one connection of a process that writes."""

    def __init__(self, path: str, url: str) -> None:
        self._path = path
        self._url = url
        self._lock = threading.Lock()
        self._cursor: apsw.Cursor | None = None
        self._closed = False
        self._patience = 0.0
        self._waiting_since = 0.0
        self._log_pages = 0
        self._overgrown_at = _OVERGROWN_PAGES

    def commit(self, batch: Batch, wait: bool) -> None:
        if not self._lock.acquire(wait):
            raise Busy
        try:
            cursor = self._cursor or self._connect()
            if self._log_pages >= _CHECKPOINT_PAGES:
                self._checkpoint(cursor.connection, wait)
            self._patience = database.PATIENCE if wait else 0.0
            try:
                cursor.execute("BEGIN IMMEDIATE")
                _apply(cursor, batch)
                cursor.execute("COMMIT")
            except BaseException:
                if cursor.connection.in_transaction:
                    cursor.execute("ROLLBACK")
                raise
        except apsw.Error as error:
            if isinstance(error, apsw.BusyError) and not wait:
                raise Busy from None
            raise self._failure(error) from error
        finally:
            self._lock.release()

    def close(self) -> None:
        self._closed = True
        with self._lock:
            if self._cursor is not None:
                self._cursor.connection.close()
                self._cursor = None

    def _connect(self) -> apsw.Cursor:
        if self._closed:
            raise StoreError(f"the store {self._url} is closed")
        connection = connect(self._path)
        connection.pragma("journal_size_limit", _KEPT_LOG_BYTES)
        connection.set_busy_handler(self._keep_waiting)
        connection.set_wal_hook(self._note_log_size)
        self._cursor = connection.cursor()
        return self._cursor

    def _keep_waiting(self, tries: int) -> bool:
        """Try again at a steady, quick pace. SQLite's own handler backs off, so a busy writer starves it."""
        now = time.monotonic()
        if tries == 0:
            self._waiting_since = now
        waited = now - self._waiting_since
        if waited >= self._patience or self._closed:
            return False
        time.sleep(0.0003 if waited < 5 else 0.003)
        return True

    def _note_log_size(self, connection: apsw.Connection, name: str, pages: int) -> int:
        self._log_pages = pages
        return apsw.SQLITE_OK

    def _checkpoint(self, connection: apsw.Connection, wait: bool) -> None:
        """Move the write-ahead log into the database, so that it can start over.

        It starts over only at a moment when nobody reads it. Busy readers may leave no such moment, so
        an overgrown log is worth a short wait for them; after one in vain, it may grow to twice the size.
        """
        if self._log_pages < self._overgrown_at:
            mode, self._patience = apsw.SQLITE_CHECKPOINT_PASSIVE, 0.0
        elif wait:
            mode, self._patience = apsw.SQLITE_CHECKPOINT_RESTART, _PATIENCE_WITH_READERS
            self._overgrown_at = 2 * self._log_pages
        else:
            raise Busy
        # With no room to grow the database, the commit itself may yet fit, and may free some.
        with suppress(apsw.BusyError, apsw.FullError, apsw.IOError):
            logged, moved = connection.wal_checkpoint("main", mode)
            if logged == moved:
                self._overgrown_at = _OVERGROWN_PAGES
        self._log_pages = 0

    def _failure(self, error: apsw.Error) -> Exception:
        failure = database_error(self._url, error, self._cursor.connection if self._cursor else None)
        # The next commit starts with a checkpoint: a log that starts over needs no more room.
        self._log_pages = max(self._log_pages, _CHECKPOINT_PAGES)
        return failure


def _apply(cursor: apsw.Cursor, batch: Batch) -> None:
    failed = [key for key, value in batch.checks.items() if cursor.execute(GET, (key,)).get != value]
    if failed:
        raise Conflict(failed)
    puts: list[str | bytes] = []
    deletes: list[tuple[str]] = []
    for key, value in batch.writes.items():
        if value is None:
            deletes.append((key,))
        else:
            puts += key, value
    if deletes:
        cursor.executemany(_DELETE, deletes)
    _insert(cursor, _PUT, puts)
    if batch.counts:
        counts: list[str | bytes] = []
        for key, amount in batch.counts.items():
            counts += key, b"%d" % amount
        _insert(cursor, _ADD, counts)


def _insert(cursor: apsw.Cursor, template: str, pairs: list[str | bytes]) -> None:
    for start in range(0, len(pairs), _BINDINGS_A_STATEMENT):
        bindings = pairs[start : start + _BINDINGS_A_STATEMENT]
        cursor.execute(_statement(template, len(bindings)), bindings)


@cache
def _statement(template: str, bindings: int) -> str:
    return template.format(",".join(["(?,?)"] * (bindings // 2)))
