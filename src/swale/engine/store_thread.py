"""The thread in which an engine waits for its store."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any


class StoreThread:
    """Makes blocking calls one after another.

    `asyncio.to_thread` costs twice as much a call, and lets one that hangs keep the process alive.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._calls: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None] = SimpleQueue()
        self._thread: threading.Thread | None = None

    def call[T](self, function: Callable[[], T]) -> asyncio.Future[T]:
        """The result of calling the function there."""
        if self._thread is None:
            self._thread = threading.Thread(target=self._serve, name="swale-store", daemon=True)
            self._thread.start()
        future: asyncio.Future[T] = self._loop.create_future()
        self._calls.put((function, future))
        return future

    def close(self) -> None:
        """Let the thread end."""
        self._calls.put(None)

    def _serve(self) -> None:
        for function, future in iter(self._calls.get, None):
            answer: tuple[Any, BaseException | None]
            try:
                answer = function(), None
            except BaseException as error:
                answer = None, error
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(_deliver, future, *answer)


def _deliver(future: asyncio.Future[Any], result: Any, error: BaseException | None) -> None:
    if future.cancelled():
        return
    if error is None:
        future.set_result(result)
    else:
        future.set_exception(error)
