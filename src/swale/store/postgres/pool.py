"""Connections that come back after an outage."""

import time
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import psycopg

from swale.errors import StoreError
from swale.store.postgres.address import Address
from swale.store.postgres.connection import SILENCE_SECONDS, Connection, Parameters
from swale.store.waits import slowly

OUTAGE_SECONDS = 15.0
"""How long a call waits for a server that is away."""

_RETRY_SECONDS = 0.1
_END_SESSION = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE pid || ' ' || extract(epoch FROM backend_start) = $1
"""


class Declined(Exception):
    """A statement changed nothing, because one of its assertions failed."""


def database_error(address: Address, error: psycopg.Error) -> StoreError:
    """An error of psycopg, as the store's."""
    if isinstance(error, psycopg.errors.DiskFull):
        return StoreError(f"cannot write to {address}: the server's disk is full. Nothing recorded is lost")
    return StoreError(f"cannot use the store {address}: {' '.join(str(error).split())}")


class Pool:
    """Up to `size` connections, made as they are needed."""

    def __init__(self, address: Address, size: int, first: Connection | None = None) -> None:
        self._address = address
        self._slots: SimpleQueue[None] = SimpleQueue()
        for _ in range(size):
            self._slots.put(None)
        self._idle = [first] if first else []
        self._in_doubt: set[str] = set()
        self._closed = False

    def run(self, query: str, parameters: Parameters = (), *, deadline: float | None = None) -> list[Any]:
        """The rows of a statement that may safely run twice."""

        def attempt(connection: Connection) -> list[Any]:
            patience = SILENCE_SECONDS if deadline is None else (deadline - time.monotonic()) / 2
            return connection.run(query, parameters, patience)

        return self._persist(attempt, deadline)

    def run_once(self, query: str, parameters: Parameters) -> list[Any]:
        """The rows of a statement that must not run twice. If its reply is lost, that is a `StoreError`.

        Its session is then ended before this pool runs anything else, so that what is read next is final.
        """

        def attempt(connection: Connection) -> list[Any]:
            connection.prepare(query)
            try:
                return connection.run(query, parameters)
            except psycopg.errors.AssertFailure:
                raise Declined from None
            except BaseException as error:
                if not connection.usable:
                    self._in_doubt.add(connection.session)
                if isinstance(error, psycopg.Error):
                    raise database_error(self._address, error) from None
                raise

        return self._persist(attempt, None)

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().close()

    def _persist[T](self, attempt: Callable[[Connection], T], deadline: float | None) -> T:
        deadline = deadline or time.monotonic() + OUTAGE_SECONDS
        while not self._closed:
            try:
                return self._try(attempt)
            except psycopg.Error as error:
                if not _is_outage(error) or time.monotonic() + _RETRY_SECONDS >= deadline:
                    raise database_error(self._address, error) from None
            slowly(partial(time.sleep, _RETRY_SECONDS))
        raise StoreError(f"the store {self._address} is closed")

    def _try[T](self, attempt: Callable[[Connection], T]) -> T:
        self._take_slot()
        connection = None
        try:
            connection = self._take()
            for session in list(self._in_doubt):
                if connection.run(_END_SESSION, [session.encode()]):
                    raise psycopg.OperationalError("a commit whose reply was lost is still running")
                self._in_doubt.discard(session)
            return attempt(connection)
        finally:
            if connection is not None:
                self._idle.append(connection)
            if self._closed:
                self.close()
            self._slots.put(None)

    def _take_slot(self) -> None:
        try:
            self._slots.get_nowait()
        except Empty:
            slowly(self._slots.get)

    def _take(self) -> Connection:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return Connection(self._address)
            if connection.usable:
                return connection
            connection.close()


def _is_outage(error: psycopg.Error) -> bool:
    """Whether the connection failed, or the server is stopping or starting."""
    state = error.sqlstate
    return isinstance(error, psycopg.OperationalError) and (state is None or state.startswith(("08", "57P")))
