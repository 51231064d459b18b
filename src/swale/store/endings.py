"""What a store has started, and must end when it closes."""

from collections.abc import Callable
from contextlib import suppress

from swale.store.interface import Presence


class Endings:
    """Calls that are each made once: by whoever was handed them, or else on closing."""

    def __init__(self) -> None:
        self._pending: dict[Callable[[], None], None] = {}

    def add(self, end: Callable[[], None]) -> Callable[[], None]:
        """What calls `end`, unless it has been called."""
        self._pending[end] = None

        def end_once() -> None:
            try:
                del self._pending[end]
            except KeyError:
                return
            end()

        return end_once

    def presence(self, leave: Callable[[], None]) -> Presence:
        """A presence that is given up by `leave`."""
        return _Presence(self.add(leave))

    def close(self) -> None:
        """Make the calls that are left, the latest first."""
        while self._pending:
            with suppress(KeyError):
                self._pending.popitem()[0]()


class _Presence(Presence):
    def __init__(self, leave: Callable[[], None]) -> None:
        self._leave = leave

    def leave(self) -> None:
        self._leave()
