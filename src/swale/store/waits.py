"""The places at which a backend waits for its server.

A backend that marks them all can be called on an event loop: whoever calls it there sets `DETOUR`, and so
has the waits that turn out long made in another thread. Without that, they simply block.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Protocol

Ready = Callable[[float], object]
"""Blocks until there is an answer, for at most the seconds that it is told, and says whether there is."""


class Detour(Protocol):
    """A way to wait that leaves the caller's thread free."""

    def slowly[T](self, call: Callable[[], T]) -> T:
        """The result of a call that is made elsewhere."""

    def answered(self, ready: Ready, seconds: float) -> bool:
        """Wait here for a moment, and elsewhere for the rest of the time."""


DETOUR: ContextVar[Detour | None] = ContextVar("detour", default=None)


def slowly[T](call: Callable[[], T]) -> T:
    """The result of a call that may block for long."""
    detour = DETOUR.get()
    return call() if detour is None else detour.slowly(call)


def answered(ready: Ready, seconds: float) -> bool:
    """Whether an answer comes within that time."""
    detour = DETOUR.get()
    return bool(ready(seconds)) if detour is None else detour.answered(ready, seconds)
