"""The SQLite file of a directory store: its tables, its connections and its errors."""

import os

import apsw

from swale.errors import StoreError, SwaleError
from swale.store.disk import disk_error, disk_full, sync
from swale.store.interface import FORMAT, check_format
from swale.store.refusals import foreign

APPLICATION_ID = int.from_bytes(b"swal")

# With rowids, a new record is appended and the index holds only keys. Without them, values would stand in
# the tree, and a commit would rebalance and write half as many pages again.
_SCHEMA = f"""
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE records (key TEXT NOT NULL UNIQUE, value BLOB NOT NULL);
PRAGMA journal_mode = WAL;
"""

PATIENCE = 30.0
"""How many seconds a connection waits for a lock."""


def create_database(path: str) -> None:
    """Write a database without records over whatever is at the path."""
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600))
    connection = apsw.Connection(path)
    try:
        connection.execute(_SCHEMA).fetchall()
    finally:
        connection.close()
    sync(path)


def connect(path: str) -> apsw.Connection:
    """A connection to a database that exists, whose commits are durable."""
    connection = apsw.Connection(path, flags=apsw.SQLITE_OPEN_READWRITE, statementcachesize=256)
    try:
        connection.set_busy_timeout(int(PATIENCE * 1000))
        connection.execute("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY")
    except BaseException:
        connection.close()
        raise
    return connection


def check_database(connection: apsw.Connection, url: str) -> None:
    """Refuse another program's database, and one of another format."""
    if connection.pragma("application_id") != APPLICATION_ID:
        raise foreign(url, "another program's SQLite database")
    check_format(connection.pragma("user_version"), url)


def database_error(url: str, error: apsw.Error, connection: apsw.Connection | None = None) -> SwaleError:
    """An error of SQLite, as the store's."""
    if isinstance(error, apsw.FullError):
        return disk_full(url)
    if isinstance(error, apsw.NotADBError):
        return foreign(url, "a swale.db that is not a database")
    if isinstance(error, apsw.BusyError):
        return StoreError(
            f"the store {url} has been locked for {PATIENCE:g} s: "
            "look for a swale process that was suspended, and resume or end it"
        )
    if isinstance(error, apsw.CorruptError):
        return StoreError(f"the store {url} is damaged ({error}): restore it from a copy")
    if isinstance(error, apsw.IOError | apsw.CantOpenError):
        if connection is not None and (number := connection.system_errno):
            return disk_error(url, OSError(number, os.strerror(number)))
        if os.path.isdir(url) and os.statvfs(url).f_bavail == 0:
            return disk_full(url)
    return StoreError(f"cannot use the store {url}: {error}")
