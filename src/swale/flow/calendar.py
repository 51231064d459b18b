"""When tasks may start. Every window is half-open, so neighbours neither overlap nor leave a gap."""

from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import msgspec

EVERY_DAY = (0, 1, 2, 3, 4, 5, 6)


class Window(msgspec.Struct, frozen=True):
    """From `start` up to `end`: once, between two instants, or between two times of day on each of `days`.

    Days count from Monday, 0. A window whose end is not after its start runs into the next day.
    """

    start: time | datetime
    end: time | datetime
    days: tuple[int, ...] = EVERY_DAY

    def __post_init__(self) -> None:
        if isinstance(self.start, datetime) != isinstance(self.end, datetime):
            raise ValueError("a window lies between two instants or between two times of day")

    def contains(self, moment: datetime) -> bool:
        """Whether it is open at that moment, whose own zone gives the time of day."""
        if isinstance(self.start, datetime) or isinstance(self.end, datetime):
            return _instant(self.start, moment) <= moment.timestamp() < _instant(self.end, moment)
        clock, day = moment.time(), moment.weekday()
        if self.start < self.end:
            return day in self.days and self.start <= clock < self.end
        return (day in self.days and clock >= self.start) or ((day - 1) % 7 in self.days and clock < self.end)

    def openings(self, moment: datetime) -> list[float]:
        """Instants that include its next opening after that moment, if there is one."""
        if isinstance(self.start, datetime):
            return [_instant(self.start, moment)]
        found: list[float] = []
        # Two weeks, because a change of the clocks can swallow one week's window whole.
        for ahead in range(-1, 16):
            wall = datetime.combine(moment.date() + timedelta(ahead), self.start, moment.tzinfo)
            found += (wall.timestamp(), wall.replace(fold=1).timestamp())
            found += _change_of_offset(wall)
        return found


def _instant(bound: time | datetime, moment: datetime) -> float:
    assert isinstance(bound, datetime)
    return (bound if bound.tzinfo else bound.replace(tzinfo=moment.tzinfo)).timestamp()


def _change_of_offset(wall: datetime) -> list[float]:
    """The instant in the day after `wall` at which the clocks change. They may jump into a window."""

    def offset(instant: int) -> timedelta | None:
        return datetime.fromtimestamp(instant, wall.tzinfo).utcoffset()

    low = int(wall.timestamp()) - 2 * 3600
    high = low + 28 * 3600
    if offset(low) == offset(high):
        return []
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if offset(middle) == offset(low) else (low, middle)
    return [float(high)]


class Calendar(msgspec.Struct, frozen=True):
    """Windows in a time zone. It is open when one of them is, or when it has none."""

    windows: tuple[Window, ...] = ()
    timezone: str = "UTC"

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "windows", tuple(self.windows))

    def is_open(self, now: float) -> bool:
        """Whether a task may start at that Unix time."""
        moment = self._local(now)
        return not self.windows or any(window.contains(moment) for window in self.windows)

    def next_open(self, now: float) -> float | None:
        """The first Unix time from `now` on at which it is open, or None if it never is again."""
        if self.is_open(now):
            return now
        moment = self._local(now)
        candidates = sorted(at for window in self.windows for at in window.openings(moment) if at > now)
        return next(filter(self.is_open, candidates), None)

    def _local(self, now: float) -> datetime:
        return datetime.fromtimestamp(now, UTC if self.timezone == "UTC" else ZoneInfo(self.timezone))
