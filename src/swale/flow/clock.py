"""Where the time comes from. Everything that needs it is handed a clock, so a run can be replayed."""

import time
from typing import Protocol


class Clock(Protocol):
    """A source of time, in seconds."""

    def now(self) -> float:
        """Unix time. It may step in either direction."""

    def monotonic(self) -> float:
        """Time since an arbitrary moment. It never steps."""


class SystemClock:
    """The machine's clock."""

    now = staticmethod(time.time)
    monotonic = staticmethod(time.monotonic)


class ManualClock:
    """A clock that moves only when it is told to."""

    def __init__(self, now: float = 0.0) -> None:
        self._now = now
        self._elapsed = 0.0

    def now(self) -> float:
        """Unix time."""
        return self._now

    def monotonic(self) -> float:
        """The seconds that `advance` has let pass."""
        return self._elapsed

    def advance(self, seconds: float) -> None:
        """Let time pass."""
        self._now += seconds
        self._elapsed += seconds

    def set(self, now: float) -> None:
        """Step the wall clock, as an administrator or NTP would. No time passes."""
        self._now = now
