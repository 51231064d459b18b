"""Asking running functions to stop."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from swale.errors import SwaleError


class Cancelled(SwaleError):
    """The work was cancelled. When `Dag.execute` raises it, `result` holds what had been done by then."""

    result: Any = None


class CancelToken:
    """A flag that is set once. Any thread, task or signal handler may set it, read it or wait for it."""

    def __init__(self) -> None:
        # No lock is held for longer than a call, so a signal handler cannot deadlock with what it interrupts.
        self._cancelled = False
        self._listeners: dict[object, Callable[[], object]] = {}

    @property
    def cancelled(self) -> bool:
        """Whether `cancel` has been called."""
        return self._cancelled

    def cancel(self) -> None:
        """Set the flag, and wake all that wait for it."""
        self._cancelled = True
        for key in list(self._listeners):
            self._tell(key)

    def raise_if_cancelled(self) -> None:
        """Raise `Cancelled` if the flag is set."""
        if self._cancelled:
            raise Cancelled("cancelled")

    def wait(self, timeout: float | None = None) -> bool:
        """Block until the flag is set or the seconds have passed, and return whether it is set."""
        gate = threading.Lock()
        gate.acquire()
        forget = self.on_cancel(gate.release)
        try:
            gate.acquire(timeout=-1 if timeout is None else max(timeout, 0))
        finally:
            forget()
        return self._cancelled

    async def wait_async(self, timeout: float | None = None) -> bool:
        """`wait`, for an `async` function."""
        import asyncio

        loop, told = asyncio.get_running_loop(), asyncio.Event()
        forget = self.on_cancel(lambda: loop.call_soon_threadsafe(told.set))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await told.wait()
        finally:
            forget()
        return self._cancelled

    def on_cancel(self, listener: Callable[[], object]) -> Callable[[], object]:
        """Call `listener` once when the flag is set, or now if it is. Returns a function that undoes this."""
        key = object()
        self._listeners[key] = listener
        if self._cancelled:
            self._tell(key)
        return lambda: self._listeners.pop(key, None)

    def _tell(self, key: object) -> None:
        if listener := self._listeners.pop(key, None):
            listener()
