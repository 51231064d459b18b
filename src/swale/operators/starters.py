"""The threads that start programs.

A start returns once the child has had a core, which on a busy machine takes milliseconds. The loop goes on
meanwhile, and the starts wait side by side. Each short command passes through here, so there is no future.
"""

import contextlib
import threading
from collections.abc import Callable
from queue import SimpleQueue

_THREADS = 4


class Starters:
    """Makes calls that do not raise, in order of arrival. It is used from one thread."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []

    def call(self, call: Callable[[], None]) -> None:
        """Have the call made: here and now, if this process can have no other thread."""
        if len(self._threads) < _THREADS:
            thread = threading.Thread(target=self._work, name="swale-start", daemon=True)
            with contextlib.suppress(RuntimeError):
                thread.start()
                self._threads.append(thread)
        if self._threads:
            self._calls.put(call)
        else:
            call()

    def close(self) -> None:
        """End the threads. No call may be left."""
        for _ in self._threads:
            self._calls.put(None)
        while self._threads:
            self._threads.pop().join()

    def _work(self) -> None:
        while (call := self._calls.get()) is not None:
            call()
            del call  # It holds its attempt.
