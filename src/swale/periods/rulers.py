"""Ways to cut all of time into numbered periods that touch. Instants here are Unix microseconds.

Each finds a period from its number, and the number from an instant, without walking: that is what makes
counting, shifting and paging cheap on every grid and plan.
"""

from bisect import bisect_left
from datetime import MAXYEAR, MINYEAR, date
from typing import Protocol
from zoneinfo import ZoneInfo

from swale.periods import wallclock
from swale.periods.wallclock import DAY, HOUR, MICROS

CALENDAR_KINDS = ("daily", "weekly", "monthly", "yearly")


class Ruler(Protocol):
    """Period `n` runs from `start(n)` up to `start(n + 1)`, and is never empty."""

    def start(self, number: int) -> int:
        """When a period begins."""

    def number(self, instant: int) -> int:
        """The period that holds an instant."""


def calendar_ruler(kind: str, tz: ZoneInfo) -> Ruler:
    """The ruler of one of `CALENDAR_KINDS`."""
    if kind == "daily":
        return Days(tz)
    return Weeks(tz) if kind == "weekly" else Months(tz, 1 if kind == "monthly" else 12)


def numbers(ruler: Ruler, start: int, end: int) -> range:
    """The periods that share time with [start, end)."""
    return range(ruler.number(start), ruler.number(end - 1) + 1) if start < end else range(0)


class Steps:
    """Equal lengths of elapsed time, counted from `origin`."""

    def __init__(self, length: int, origin: int = 0) -> None:
        self._length = length
        self._origin = origin

    def start(self, number: int) -> int:
        return self._origin + number * self._length

    def number(self, instant: int) -> int:
        return (instant - self._origin) // self._length


class Hours:
    """The hours of the local clock. Exactly one begins in each hour of UTC, which numbers it.

    Where the clocks move by part of an hour, the hour of the change is shorter or longer by that part.
    """

    def __init__(self, tz: ZoneInfo) -> None:
        self._tz = tz

    def start(self, number: int) -> int:
        top = number * HOUR
        return (top + -wallclock.offset(self._tz, top) % HOUR) * MICROS

    def number(self, instant: int) -> int:
        number = instant // (HOUR * MICROS)
        return number if instant >= self.start(number) else number - 1


class Days:
    """Local dates. One that never took place has no number."""

    def __init__(self, tz: ZoneInfo) -> None:
        self._tz = tz
        self._skipped = wallclock.skipped_days(tz)

    def start(self, number: int) -> int:
        day = number
        for skipped in self._skipped:
            day += skipped <= day
        return _start_of_day(self._tz, day)

    def number(self, instant: int) -> int:
        day = _day_at(self._tz, instant)
        return day - bisect_left(self._skipped, day)


class Weeks:
    """Local weeks, from Monday."""

    _FIRST_MONDAY = 4

    def __init__(self, tz: ZoneInfo) -> None:
        self._tz = tz

    def start(self, number: int) -> int:
        return _start_of_day(self._tz, self._FIRST_MONDAY + 7 * number)

    def number(self, instant: int) -> int:
        return (_day_at(self._tz, instant) - self._FIRST_MONDAY) // 7


class Months:
    """Runs of `length` local months, from January."""

    def __init__(self, tz: ZoneInfo, length: int) -> None:
        self._tz = tz
        self._length = length

    def start(self, number: int) -> int:
        year, month = divmod(number * self._length, 12)
        if (year, month) == (MAXYEAR + 1, 0):
            return _start_of_day(self._tz, wallclock.LAST_DAY + 1)
        if not MINYEAR <= year <= MAXYEAR:
            raise wallclock.OutOfRange
        return _start_of_day(self._tz, wallclock.day_of(date(year, month + 1, 1)))

    def number(self, instant: int) -> int:
        today = wallclock.date_of(_day_at(self._tz, instant))
        return (today.year * 12 + today.month - 1) // self._length


def _start_of_day(tz: ZoneInfo, day: int) -> int:
    return wallclock.first_instant(tz, day * DAY) * MICROS


def _day_at(tz: ZoneInfo, instant: int) -> int:
    # A date that has begun goes on, even if the clocks then go back over midnight.
    return wallclock.highest_reading(tz, instant // MICROS) // DAY
