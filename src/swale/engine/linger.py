"""Putting a turn off for a moment, so that more outcomes share its sync."""

from swale.engine.turn import Turn
from swale.flow import Clock

_LEAST = 0.0005
_MOST = 0.005


class Linger:
    """Quick attempts otherwise fall into two groups that take turns, and each group pays for a sync.

    The moment is half of what the last commit took. An attempt is quick if the engine has waited for it
    less than that: the time of the engine's own turns does not count, as it hears nothing during them.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._moment = _LEAST
        self._turn: Turn | None = None
        self._acted = clock.monotonic()
        self._live = 0
        """How many attempts of the latest turn have yet to end."""
        self._quick = False

    def waited(self) -> float:
        """The seconds that the engine has spent between turns, in all."""
        return (self._turn.waited if self._turn else 0.0) + self._clock.monotonic() - self._acted

    def committed(self, seconds: float) -> None:
        """A commit took that long."""
        self._moment = min(max(seconds / 2, _LEAST), _MOST)

    def acted(self, turn: Turn, started: int) -> None:
        """A turn is over, and has started that many attempts."""
        self._turn, self._acted, self._live, self._quick = turn, self._clock.monotonic(), started, False

    def ended(self, turn: Turn) -> None:
        """An attempt that this turn started has ended."""
        self._live -= turn is self._turn
        self._quick = self._live > 0 and self.waited() - turn.waited < self._moment

    def seconds(self) -> float:
        """For how much longer to put the next turn off."""
        return max(self._acted + self._moment - self._clock.monotonic(), 0.0) if self._quick else 0.0
