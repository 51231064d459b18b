"""The change signal, by LISTEN and NOTIFY."""

import select
import socket
import threading
from collections.abc import Callable
from contextlib import closing, suppress

import psycopg

from swale.store.postgres.address import Address
from swale.store.postgres.connection import Connection

_RETRY_SECONDS = 0.25


class Listener:
    """A thread that calls `changed` on each notification, and after each time that it could not listen."""

    def __init__(self, address: Address, channel: bytes, changed: Callable[[], None]) -> None:
        self._address = address
        self._channel = channel
        self._changed = changed
        self._stopped = threading.Event()
        self._calling = threading.RLock()
        self._bell, self._ear = socket.socketpair()
        threading.Thread(target=self._work, args=[self._connect()], name="swale-watch", daemon=True).start()

    def stop(self) -> None:
        """`changed` is not called after this returns."""
        with self._calling:
            self._stopped.set()
        with suppress(OSError):
            self._bell.shutdown(socket.SHUT_RDWR)
        self._bell.close()

    def _connect(self) -> Connection | None:
        connection = None
        try:
            connection = Connection(self._address)
            connection.script(b'LISTEN "%s"' % self._channel)
        except psycopg.Error:
            if connection:
                connection.close()
            return None
        return connection

    def _work(self, connection: Connection | None) -> None:
        with self._ear:
            while True:
                if connection:
                    with closing(connection), suppress(psycopg.Error):
                        self._listen(connection)
                if self._stopped.wait(_RETRY_SECONDS):
                    return
                if connection := self._connect():
                    self._tell()

    def _listen(self, connection: Connection) -> None:
        poll = select.poll()
        poll.register(connection.socket, select.POLLIN)
        poll.register(self._ear, select.POLLIN)
        while not self._stopped.is_set():
            if connection.notified():
                self._tell()
            poll.poll()

    def _tell(self) -> None:
        with self._calling:
            if not self._stopped.is_set():
                self._changed()
