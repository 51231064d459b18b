"""The change signal of a bucket."""

import threading
from collections.abc import Callable
from contextlib import suppress

from swale.errors import StoreError

_FOLLOWING_SECONDS = 0.2
_WRITING_SECONDS = 2.0


class Watcher:
    """A thread that calls `changed` when it is rung, and when `position` gives something new.

    `position` gives None while this process is the writer, which rings for each signal. A reader cannot
    tell which commits asked for a signal, so it gives one for all of them.
    """

    def __init__(self, position: Callable[[], int | None], changed: Callable[[], None]) -> None:
        self._position = position
        self._changed = changed
        self._bell = threading.Event()
        self._calling = threading.RLock()
        self._stopped = False
        threading.Thread(target=self._work, args=[position()], name="swale-watch", daemon=True).start()

    def ring(self) -> None:
        self._bell.set()

    def stop(self) -> None:
        """`changed` is not called after this returns."""
        with self._calling:
            self._stopped = True
        self._bell.set()

    def _work(self, position: int | None) -> None:
        while not self._stopped:
            before = position
            if rung := self._bell.wait(_WRITING_SECONDS if position is None else _FOLLOWING_SECONDS):
                self._bell.clear()
            else:
                with suppress(StoreError):
                    position = self._position()
            with self._calling:
                if (rung or position != before) and not self._stopped:
                    self._changed()
