"""Reading the records of a directory store."""

from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any

import apsw

from swale.errors import StoreError
from swale.store.directory.database import check_database, connect, database_error

GET = "SELECT (SELECT value FROM records WHERE key = ?)"
_GET_MANY = "SELECT (SELECT value FROM records WHERE key = asked.value) FROM carray(?) AS asked"
_ALL = "SELECT key, value FROM records"
_SCAN = f"{_ALL} WHERE key BETWEEN ? AND ? ORDER BY key LIMIT ?"
_SCAN_BACK = f"{_ALL} WHERE key BETWEEN ? AND ? ORDER BY key DESC LIMIT ?"
_IDLE_CONNECTIONS = 4


class Readers:
    """Connections that only read, one for each read in progress, so that none waits for anything."""

    def __init__(self, path: str, url: str) -> None:
        self._path = path
        self._url = url
        self._closed = False
        self._idle = [self._connect()]

    def get(self, key: str) -> bytes | None:
        value: bytes | None = self._rows(GET, (key,))[0][0]
        return value

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return [value for (value,) in self._rows(_GET_MANY, (apsw.carray(tuple(keys)),))] if keys else []

    def scan(self, low: str, high: str, reverse: bool, limit: int | None) -> list[tuple[str, bytes]]:
        return self._rows(_SCAN_BACK if reverse else _SCAN, (low, high, -1 if limit is None else limit))

    def dump(self) -> Generator[tuple[str, bytes]]:
        with closing(self._connect()) as connection:
            try:
                yield from connection.execute(f"{_ALL} ORDER BY key")
            except apsw.Error as error:
                raise database_error(self._url, error, connection) from error

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().close()

    def _rows(self, query: str, bindings: tuple[Any, ...]) -> list[Any]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            return connection.execute(query, bindings).fetchall()
        except apsw.Error as error:
            raise database_error(self._url, error, connection) from error
        finally:
            if self._closed or len(self._idle) >= _IDLE_CONNECTIONS:
                connection.close()
            else:
                self._idle.append(connection)

    def _connect(self) -> apsw.Connection:
        if self._closed:
            raise StoreError(f"the store {self._url} is closed")
        try:
            connection = connect(self._path)
            try:
                check_database(connection, self._url)
            except BaseException:
                connection.close()
                raise
        except apsw.Error as error:
            raise database_error(self._url, error) from error
        return connection
