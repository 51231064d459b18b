"""Threads for plain functions."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    """Grows on demand. Unlike the standard pool, it lets the process exit while a function still runs."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._work: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None] = SimpleQueue()
        self._count = self._free = 0

    def run(self, function: Callable[[], T]) -> "asyncio.Future[T]":
        """Call a function that raises nothing, with the caller's context variables."""
        if self._free:
            self._free -= 1
        else:
            threading.Thread(target=self._serve, name=f"swale-node-{self._count}", daemon=True).start()
            self._count += 1
        future, context = self._loop.create_future(), contextvars.copy_context()
        self._work.put((lambda: context.run(function), future))
        return future

    def close(self) -> None:
        """Each thread ends when its function returns."""
        for _ in range(self._count):
            self._work.put(None)

    def _serve(self) -> None:
        while work := self._work.get():
            value = work[0]()
            with contextlib.suppress(RuntimeError):  # The loop is closed.
                self._loop.call_soon_threadsafe(self._returned, work[1], value)

    def _returned(self, future: "asyncio.Future[Any]", value: Any) -> None:
        self._free += 1
        if not future.done():
            future.set_result(value)
