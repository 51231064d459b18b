"""Handing an engine's events to a thread that prints them."""

import threading
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from typing import Self

_GATHER_SECONDS = 0.05


class Relay[T]:
    """The engine's loop only ever calls `put`, so a reader that stalls cannot hold up a timeout or a lease.

    The first item is shown at once, and what follows within a moment is shown together. With `tick`,
    `show` is also called that often when there is nothing new.
    """

    def __init__(self, show: Callable[[Sequence[T]], None], tick: float | None = None) -> None:
        self._queue: SimpleQueue[T | None] = SimpleQueue()
        self.put: Callable[[T], None] = self._queue.put
        self._show = show
        self._tick = tick
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="swale-output", daemon=True)

    @property
    def backlog(self) -> int:
        """How many items wait to be shown."""
        return self._queue.qsize()

    def close(self, timeout: float | None = None) -> None:
        """Wait until all has been shown, or that long."""
        self._queue.put(None)
        self._closing.set()
        self._thread.join(timeout)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._closing.is_set():
            self.close()

    def _work(self) -> None:
        while True:
            try:
                taken = [self._queue.get(timeout=self._tick)]
            except Empty:
                taken = []
            taken += [self._queue.get() for _ in range(self._queue.qsize())]
            items = [item for item in taken if item is not None]
            self._show(items)
            if len(items) < len(taken):
                return
            self._closing.wait(_GATHER_SECONDS)
