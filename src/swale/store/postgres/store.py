"""The store in PostgreSQL, which any number of hosts share."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path

import psycopg

from swale.errors import NotFound
from swale.limits import MIB
from swale.store.endings import Endings
from swale.store.interface import Batch, Conflict, Presence, Renewed, Store, key_range
from swale.store.postgres import liveness, steps
from swale.store.postgres.address import Address
from swale.store.postgres.blobs import ChunkBlobs
from swale.store.postgres.connection import Connection, bigint, texts
from swale.store.postgres.listening import Listener
from swale.store.postgres.pool import Declined, Pool, database_error
from swale.store.postgres.schema import establish
from swale.store.scratch import Downloads, scratch_directory

_GET_MANY = "SELECT (SELECT value FROM swale_records WHERE key = asked) FROM unnest($1::text[]) AS asked"
_SCAN = "SELECT key, value FROM swale_records WHERE key BETWEEN $1 AND $2 ORDER BY key LIMIT $3"
_SCAN_BACK = "SELECT key, value FROM swale_records WHERE key BETWEEN $1 AND $2 ORDER BY key DESC LIMIT $3"
_PAGE = f"""
SELECT key, value FROM (
    SELECT key, value, sum(octet_length(value)) OVER (ORDER BY key) - octet_length(value) AS before
    FROM (SELECT key, value FROM swale_records WHERE key >= $1 ORDER BY key LIMIT 5000) AS page
) AS sized WHERE before < {8 * MIB} ORDER BY key
"""


class PostgresStore(Store):
    """Records in one table, commits by one procedure."""

    local = False
    marks_waits = True

    def __init__(self, url: str, *, create: bool) -> None:
        self._address = address = Address(url)
        self.url = str(address)
        connection = self._connect()
        try:
            self._id = establish(connection, self.url, create)
        except BaseException as error:
            connection.close()
            if isinstance(error, psycopg.Error):
                raise database_error(address, error) from None
            raise
        self._channel = f"swale_{self._id}".encode()
        self._pool = Pool(address, 4, connection)
        # Logs and tables have connections of their own, so that they never hold up a commit.
        self._blob_pool = Pool(address, 2)
        self.blobs = ChunkBlobs(self._blob_pool, Downloads(self._id))
        self._endings = Endings()

    @property
    def location(self) -> str:
        return self._address.whole

    @cached_property
    def scratch(self) -> Path:  # type: ignore[override]
        return scratch_directory(self._id)

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return [value for (value,) in self._pool.run(_GET_MANY, [texts(keys)])] if keys else []

    def scan(
        self, prefix: str, *, start: str | None = None, reverse: bool = False, limit: int | None = None
    ) -> list[tuple[str, bytes]]:
        low, high = key_range(prefix, start, reverse)
        parameters = [low.encode(), high.encode(), None if limit is None else bigint(limit)]
        return self._pool.run(_SCAN_BACK if reverse else _SCAN, parameters)

    def dump(self) -> Generator[tuple[str, bytes]]:
        with closing(self._connect()) as connection:
            try:
                connection.script(b"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                start = ""
                while rows := connection.run(_PAGE, [start.encode()]):
                    yield from rows
                    start = rows[-1][0] + "\x01"
            except psycopg.Error as error:
                raise database_error(self._address, error) from None

    def commit(self, batch: Batch, *, wait: bool = True) -> None:
        procedure = steps.CONTEND if len(batch.checks) > 1 else steps.COMMIT
        try:
            rows = self._pool.run_once(procedure, steps.arguments(batch, self._channel))
        except Declined:
            raise Conflict(list(batch.checks)) from None
        if rows and (failed := rows[0][0]):
            raise Conflict(failed)

    def watch(self, changed: Callable[[], None]) -> Callable[[], None]:
        return self._endings.add(Listener(self._address, self._channel, changed).stop)

    def join(self, engine: str, renewed: Renewed) -> Presence:
        return self._endings.presence(liveness.Lease(self._address, engine, renewed).leave)

    def alive(self, engines: Sequence[str]) -> set[str]:
        return liveness.alive(self._pool, engines)

    def close(self) -> None:
        self._endings.close()
        self._blob_pool.close()
        self._pool.close()

    def _connect(self) -> Connection:
        try:
            return Connection(self._address)
        except psycopg.Error as error:
            # libpq gives no code for a failed connection, only the server's words.
            if 'database "' in str(error) and '" does not exist' in str(error):
                raise NotFound(f"there is no database at {self.url}: create it with `createdb`") from None
            raise database_error(self._address, error) from None
