"""An attempt's log: masked on the way in, and never the reason that a program hangs."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from swale.limits import MIB
from swale.operators.host import LogSink
from swale.operators.masking import MaskedStream, Masker

BACKLOG = 4 * MIB
"""The unstored bytes at which a program is made to wait."""
PATIENCE = 10.0
"""How long it is made to wait for a store that takes nothing."""


class Log:
    """Takes any bytes from several streams. Each stream is masked apart, so they cannot split a secret."""

    def __init__(self, sink: LogSink, masker: Callable[[], Masker]) -> None:
        self._sink: LogSink | None = sink
        self._masker = masker
        self._streams: dict[str, MaskedStream] = {}
        self._backlog = 0
        self._patient_until = 0.0

    def write(self, data: bytes, stream: str = "") -> bytes:
        """Add the next bytes of a stream. Gives what could be shown of them so far."""
        if (masked := self._streams.get(stream)) is None:
            masked = self._streams[stream] = MaskedStream(self._masker())
        return self._store(masked.feed(data))

    def finish(self, stream: str) -> bytes:
        """A stream has ended. Gives what had been held back of it."""
        masked = self._streams.pop(stream, None)
        return b"" if masked is None else self._store(masked.finish())

    def line(self, text: str) -> None:
        """Add a line of text."""
        self._store(f"{self._masker().text(text)}\n".encode())

    def congested(self) -> bool:
        """Whether whoever writes should pause, because the store is behind."""
        before, self._backlog = self._backlog, 0 if self._sink is None else self._sink.backlog
        if self._backlog <= BACKLOG:
            return False
        if before <= BACKLOG or self._backlog < before:
            self._patient_until = time.monotonic() + PATIENCE
        return time.monotonic() < self._patient_until

    def close(self) -> Future[Any] | None:
        """End every stream. If storing the rest takes time, gives what to wait for."""
        for stream in list(self._streams):
            self.finish(stream)
        sink, self._sink = self._sink, None
        return None if sink is None else sink.close()

    def _store(self, data: bytes) -> bytes:
        if data and self._sink is not None:
            self._sink.write(data)
        return data
