"""When tasks may start. Every window is half-open, so neighbours neither overlap nor leave a gap."""

from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from math import floor
from typing import Any

import msgspec
from msgspec.structs import force_setattr

from swale.errors import UserError
from swale.periods import wallclock
from swale.periods.zones import zone

EVERY_DAY = (0, 1, 2, 3, 4, 5, 6)
DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
# Over two weeks, because a change of the clocks can swallow one week's window whole.
_DAYS_AHEAD = 16


class Window(msgspec.Struct, frozen=True):
    """From `start` up to `end`: once, between two instants, or between two times of day on each of `days`.

    Days count from Monday, 0. A window whose end is not after its start runs into the next day.
    A Unix time will do for an instant, `"22:00"` for a time of day, and `"mon"` for a day.
    """

    start: time | datetime
    end: time | datetime
    days: tuple[int, ...] = EVERY_DAY

    def __post_init__(self) -> None:
        start, end = _bound(self.start), _bound(self.end)
        days = [self.days] if isinstance(self.days, int | str) else self.days
        force_setattr(self, "start", start)
        force_setattr(self, "end", end)
        force_setattr(self, "days", tuple(sorted(set(map(_day, days)))))
        if isinstance(start, datetime) != isinstance(end, datetime):
            raise UserError("a window lies between two instants or between two times of day")
        if isinstance(start, datetime) and _instant(end, start) < _instant(start, start):
            raise UserError(f"a window ends at {end}, before it starts at {start}")

    def contains(self, moment: datetime | float) -> bool:
        """Whether it is open at that moment, whose own zone gives the time of day; a Unix time's is UTC."""
        if not isinstance(moment, datetime):
            moment = datetime.fromtimestamp(moment, UTC)
        if isinstance(self.start, datetime) or isinstance(self.end, datetime):
            return _instant(self.start, moment) <= moment.timestamp() < _instant(self.end, moment)
        clock, day = moment.time(), moment.weekday()
        if self.start < self.end:
            return day in self.days and self.start <= clock < self.end
        return (day in self.days and clock >= self.start) or ((day - 1) % 7 in self.days and clock < self.end)

    def starts(self, moment: datetime) -> list[float]:
        """Instants that include its next start after that moment, whose zone gives the time of day."""
        if isinstance(self.start, datetime):
            return [_instant(self.start, moment)]
        days = (moment.date() + timedelta(ahead) for ahead in range(-1, _DAYS_AHEAD))
        walls = (datetime.combine(day, self.start, moment.tzinfo) for day in days)
        return [wall.replace(fold=fold).timestamp() for wall in walls for fold in (0, 1)]


def _bound(given: Any) -> time | datetime:
    if isinstance(given, int | float):
        return datetime.fromtimestamp(given, UTC)
    bound = given
    if isinstance(given, str):
        with suppress(ValueError):
            bound = time.min if given == "24:00" else time.fromisoformat(given)
    if isinstance(bound, datetime) or (isinstance(bound, time) and bound.tzinfo is None):
        return bound
    raise UserError(
        f"`{given}` cannot bound a window: give an instant, or a time of day such as `22:00`, "
        "whose zone is the calendar's"
    )


def _day(given: int | str) -> int:
    for number, name in enumerate(DAY_NAMES):
        if given == number or str(given).lower() in (name, name[:3]):
            return number
    raise UserError(f"`{given}` is not a day: use 0 to 6, or `mon` to `sun`")


def _instant(bound: time | datetime, moment: datetime) -> float:
    assert isinstance(bound, datetime)
    return (bound if bound.tzinfo else bound.replace(tzinfo=moment.tzinfo)).timestamp()


class Calendar(msgspec.Struct, frozen=True):
    """Windows in a time zone. It is open when one of them is, or when it has none."""

    windows: tuple[Window, ...] = ()
    timezone: str = "UTC"

    def __post_init__(self) -> None:
        given: Any = self.windows
        force_setattr(self, "windows", (given,) if isinstance(given, Window) else tuple(given))
        zone(self.timezone)

    def is_open(self, now: float | datetime) -> bool:
        """Whether a task may start at that Unix time or moment."""
        moment = self._local(now)
        return not self.windows or any(window.contains(moment) for window in self.windows)

    def next_open(self, now: float) -> float | None:
        """The first Unix time from `now` on at which it is open, or None if it never is again."""
        if self.is_open(now):
            return now
        moment = self._local(now)
        starts = [at for window in self.windows for at in window.starts(moment) if at > now]
        # The clocks may also jump into a window.
        jumps = wallclock.changes(zone(self.timezone), floor(now), floor(now) + _DAYS_AHEAD * wallclock.DAY)
        return next(filter(self.is_open, sorted([*starts, *map(float, jumps)])), None)

    def _local(self, now: float | datetime) -> datetime:
        tz = zone(self.timezone)
        if isinstance(now, datetime):
            return now.astimezone(tz) if now.tzinfo else now.replace(tzinfo=tz)
        return datetime.fromtimestamp(now, tz)
