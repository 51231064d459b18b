"""The time axis of a run's timeline."""

from bisect import bisect_right
from datetime import datetime

from swale.client.timeline import Span
from swale.store.records import UNDER_WAY

_IDLE_SECONDS = 60.0
_BREAK = 0.06
"""What is left of a long idle time, as a share of the busy time."""
_TICKS = 5
_STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30]
_STEPS += [60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440)]


class Axis:
    """Places times from 0 to 100. A long time in which nothing ran, as before a rerun, is cut short."""

    def __init__(self, spans: list[Span], now: datetime) -> None:
        self._now = now
        times = sorted(
            self._ends(each.started, each.ended, each.state) for span in spans for each in span.attempts
        )
        busy: list[list[float]] = []
        for start, end in times:
            if busy and start <= busy[-1][1] + _IDLE_SECONDS:
                busy[-1][1] = max(busy[-1][1], end)
            else:
                busy.append([start, end])
        total = max(sum(end - start for start, end in busy), 0.001)
        self._starts = [start for start, _ in busy]
        self._offsets, drawn = [], 0.0
        self.breaks: list[tuple[float, float]] = []
        """Where an idle time is cut, and how many seconds it lasted."""
        cuts = []
        for (start, end), following in zip(busy, [*self._starts[1:], None], strict=True):
            self._offsets.append(drawn)
            drawn += end - start
            if following is not None:
                idle = following - end
                if idle > total / 2:
                    cuts.append((drawn + total * _BREAK / 2, idle))
                drawn += total * _BREAK if idle > total / 2 else idle
        self._length = max(drawn, 0.001)
        self.breaks = [(self._share(at), idle) for at, idle in cuts]
        step = next((each for each in _STEPS if each * _TICKS >= self._length), self._length / _TICKS)
        unbroken = cuts[0][0] - total * _BREAK if cuts else self._length * 0.95
        self.ticks = [
            (self._share(n * step), n * step) for n in range(_TICKS + 1) if n * step <= max(unbroken, 0)
        ]
        """Places up to the first cut, with their seconds from the start."""

    def bar(self, started: datetime, ended: datetime | None, state: str) -> tuple[float, float]:
        """Where an attempt begins, and how wide it is: never too thin to see."""
        start, end = map(self._place, self._ends(started, ended, state))
        width = max(round(end - start, 2), 0.4)
        return min(start, 100 - width), width

    def _ends(self, started: datetime, ended: datetime | None, state: str) -> tuple[float, float]:
        end = ended or (self._now if state in UNDER_WAY else started)
        return started.timestamp(), max(end, started).timestamp()

    def _place(self, instant: float) -> float:
        index = bisect_right(self._starts, instant) - 1
        return self._share(self._offsets[index] + instant - self._starts[index])

    def _share(self, seconds: float) -> float:
        return round(100 * seconds / self._length, 2)
