"""One session with the server, on psycopg's libpq layer.

A cursor has no deadline for a server that has gone silent, and costs more than a commit's round trip.
"""

import select
import struct
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import Transformer

from swale.store.postgres.address import Address
from swale.store.waits import answered, slowly

Parameters = Sequence[bytes | None]

TEXT, BYTEA, BIGINT = 25, 17, 20

# Whatever the role or the database sets: commits are durable, each statement of a commit sees what the
# commits before it did, and no plan that was made while the tables were small scans them when they are not.
_SET_UP = b"""
SET default_transaction_isolation = 'read committed';
SET statement_timeout = '60s';
SET lock_timeout = '30s';
SET idle_in_transaction_session_timeout = '10min';
SET tcp_keepalives_idle = 30;
SET tcp_keepalives_interval = 10;
SET client_min_messages = error;
SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET jit = off;
SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') <> 'remote_apply';
SELECT pid || ' ' || extract(epoch FROM backend_start) FROM pg_stat_activity WHERE pid = pg_backend_pid();
"""

SILENCE_SECONDS = 65.0
_length = struct.Struct("!i").pack
_header = struct.Struct("!5i").pack
_NULL = _length(-1)
_BINARY, _IDLE, _FATAL = pq.Format.BINARY, pq.TransactionStatus.IDLE, pq.ExecStatus.FATAL_ERROR


def bigint(number: int) -> bytes:
    """A parameter of type bigint."""
    return number.to_bytes(8, signed=True)


def array(kind: int, items: Sequence[bytes | None]) -> bytes:
    """A parameter that is an array of items of the type `kind`."""
    parts = [_header(1, 1, kind, len(items), 1)]
    for item in items:
        parts += (_NULL,) if item is None else (_length(len(item)), item)
    return b"".join(parts)


def texts(items: Iterable[str]) -> bytes:
    """A parameter of type text[]."""
    return array(TEXT, [item.encode() for item in items])


class Connection:
    """Runs one statement at a time. Parameters are in the binary format; errors are psycopg's."""

    def __init__(self, address: Address) -> None:
        self._connection = slowly(partial(psycopg.connect, address.conninfo, autocommit=True))
        self._pg = self._connection.pgconn
        self._loader = Transformer(self._connection)
        self._prepared: dict[str, bytes] = {}
        self.socket = self._pg.socket
        self._poll = select.poll()
        self._poll.register(self.socket, select.POLLIN)
        try:
            self.session: str = self.script(_SET_UP, patience=10.0)[0][0]
        except BaseException:
            self.close()
            raise

    def script(self, statements: bytes, patience: float = SILENCE_SECONDS) -> list[Any]:
        """Run statements as one message, and so one transaction. The rows are those of the last."""
        self._pg.send_query(statements)
        return self._rows(patience)

    def prepare(self, query: str, patience: float = SILENCE_SECONDS) -> bytes:
        """The name under which the server knows a statement."""
        name = self._prepared.get(query)
        if name is None:
            name = b"s%d" % len(self._prepared)
            self._pg.send_prepare(name, query.encode())
            self._rows(patience)
            self._prepared[query] = name
        return name

    def run(self, query: str, parameters: Parameters = (), patience: float = SILENCE_SECONDS) -> list[Any]:
        """The rows of a statement."""
        name = self.prepare(query, patience)
        # The compiled build of psycopg 3.2.4 takes no sequence but a list.
        self._pg.send_query_prepared(name, list(parameters), [_BINARY] * len(parameters), _BINARY)
        return self._rows(patience)

    def notified(self) -> bool:
        """Read what the server has sent by itself, and say whether a notification was among it."""
        self._pg.consume_input()
        return bool(list(iter(self._pg.notifies, None)))

    @property
    def usable(self) -> bool:
        """Whether it is between statements, and the server has not hung up meanwhile."""
        return self._pg.transaction_status == _IDLE and not self._poll.poll(0)

    def close(self) -> None:
        self._connection.close()

    def _rows(self, patience: float) -> list[Any]:
        pg = self._pg
        while pg.flush():
            self._poll.modify(self.socket, select.POLLIN | select.POLLOUT)
            self._await(patience)
            self._poll.modify(self.socket, select.POLLIN)
        results = []
        while True:
            while pg.is_busy():
                self._await(patience)
            if (result := pg.get_result()) is None:
                break
            results.append(result)
        for result in results:
            if result.status == _FATAL:
                raise _error_of(result)
        last = results[-1]
        if not last.ntuples:
            return []
        self._loader.set_pgresult(last)
        rows = self._loader.load_rows(0, last.ntuples, tuple)
        self._loader.set_pgresult(None)
        return rows

    def _await(self, patience: float) -> None:
        patience = max(patience, 0)
        if not answered(self._ready, patience):
            raise psycopg.OperationalError(f"no answer for {patience:.0f} s")
        self._pg.consume_input()

    def _ready(self, seconds: float) -> object:
        return self._poll.poll(seconds * 1000)


def _error_of(result: pq.abc.PGresult) -> psycopg.Error:
    code = (result.error_field(pq.DiagnosticField.SQLSTATE) or b"08006").decode()
    text = result.error_field(pq.DiagnosticField.MESSAGE_PRIMARY) or result.error_message
    try:
        kind = psycopg.errors.lookup(code)
    except KeyError:
        kind = psycopg.DatabaseError
    return kind(text.decode(errors="replace"))
