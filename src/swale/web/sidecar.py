"""The server as a daemon's child process.

The child inherits the listening socket. On its standard input come its orders, which keeps the token out
of the process list, and then how the daemon is doing, once a beat. When that pipe closes, the child ends.
"""

import logging
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import TracebackType
from typing import Self

import msgspec

from swale.client.client import Client
from swale.client.views import Health

_BEAT_SECONDS = 0.5
_BUSY = 0.03
"""The share of a core past which the daemon counts as busy. Waiting for long tasks takes far less."""
_SILENCE_SECONDS = 10.0
_EXIT_SECONDS = 5.0
_NICENESS = 10

log = logging.getLogger("swale")


class _Orders(msgspec.Struct, frozen=True):
    listener: int
    store: str
    token: str


class _Beat(msgspec.Struct, frozen=True):
    health: Health
    busy: bool = False


class Sidecar:
    """Keeps the child running for as long as it is entered. Connections wait in the socket meanwhile."""

    def __init__(self, listener: socket.socket, store: str, token: str, health: Callable[[], Health]) -> None:
        self._orders = _Orders(listener.fileno(), store, token)
        self._health = health
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._tend, name="swale-web", daemon=True)

    def __enter__(self) -> Self:
        self._child = self._start()
        self._thread.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._stopped.set()
        self._thread.join(_EXIT_SECONDS)
        self._end()

    def _start(self) -> subprocess.Popen[bytes]:
        # -P keeps the user's directory off the module path. A group of its own keeps Ctrl-C from it, so
        # that it goes on answering while the daemon winds down.
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            bufsize=0,
            pass_fds=[self._orders.listener],
            process_group=0,
        )
        _tell(child, self._orders)
        return child

    def _tend(self) -> None:
        used = time.process_time()
        while True:
            before, used = used, time.process_time()
            _tell(self._child, _Beat(self._health(), used - before > _BUSY * _BEAT_SECONDS))
            if self._stopped.wait(_BEAT_SECONDS):
                return
            if self._child.poll() is not None:
                log.warning("the web server ended with status %s; starting it again", self._child.returncode)
                self._end()
                with suppress(OSError):
                    self._child = self._start()

    def _end(self) -> None:
        child = self._child
        assert child.stdin is not None
        child.stdin.close()
        child.terminate()
        try:
            child.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()


def _tell(child: subprocess.Popen[bytes], message: object) -> None:
    if child.stdin is not None and not child.stdin.closed:
        with suppress(BrokenPipeError):
            child.stdin.write(msgspec.json.encode(message) + b"\n")


class _Heard:
    """What the daemon last said."""

    def __init__(self) -> None:
        self._last = _Beat(Health()), time.monotonic()

    def health(self) -> Health:
        said, at = self._last
        if time.monotonic() - at > _SILENCE_SECONDS:
            return Health(False, problem="the daemon's process does not respond")
        return said.health

    def busy(self) -> bool:
        return self.health().healthy and self._last[0].busy

    def follow(self, lines: Iterator[bytes], then: Callable[[], None]) -> None:
        try:
            for line in lines:
                self._last = msgspec.json.decode(line, type=_Beat), time.monotonic()
        finally:
            then()


def _main() -> None:
    # Where cores are few, the engine and its tasks go first.
    os.nice(_NICENESS)
    from swale.web.hosting import Host

    # Not `sys.stdin`: the interpreter closes that at its exit, and aborts if a thread is reading it.
    lines, heard = open(0, "rb", buffering=0, closefd=False), _Heard()  # noqa: SIM115
    if first := lines.readline():
        orders = msgspec.json.decode(first, type=_Orders)
        with Client(orders.store) as client, socket.socket(fileno=orders.listener) as listener:
            host = Host(client, orders.token, heard.health, heard.busy)
            host.run(
                listener, threading.Thread(target=heard.follow, args=(lines, host.stop), daemon=True).start
            )


if __name__ == "__main__":
    _main()
