"""Threads for plain functions."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from contextvars import Context
from queue import SimpleQueue
from typing import Any

_Work = tuple[Callable[[], Any], Context, Callable[[Any], None]]


class Threads:
    """Grows on demand. Unlike the standard pool, it lets the process exit while a function still runs."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._work: SimpleQueue[_Work | None] = SimpleQueue()
        self._count = self._free = 0

    def run(self, function: Callable[[], Any], context: Context, then: Callable[[Any], None]) -> None:
        """Call a function that raises nothing, and give its value to `then` on the loop.

        A future and a task to await it would each cost another turn of the loop.
        """
        if self._free:
            self._free -= 1
        else:
            threading.Thread(target=self._serve, name=f"swale-node-{self._count}", daemon=True).start()
            self._count += 1
        self._work.put((function, context, then))

    def close(self) -> None:
        """Each thread ends when its function returns."""
        for _ in range(self._count):
            self._work.put(None)

    def _serve(self) -> None:
        while work := self._work.get():
            function, context, then = work
            value = context.run(function)
            with contextlib.suppress(RuntimeError):  # The loop is closed.
                self.loop.call_soon_threadsafe(self._returned, then, value)

    def _returned(self, then: Callable[[Any], None], value: Any) -> None:
        self._free += 1
        then(value)
