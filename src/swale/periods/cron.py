"""When a cron expression fires in a zone, and which partition a firing runs."""

import math
from functools import lru_cache
from itertools import chain

from swale.periods import wallclock
from swale.periods.cronfields import Fields
from swale.periods.interval import Interval
from swale.periods.keys import time_key
from swale.periods.partitions import SAMPLE_DAYS, Grid
from swale.periods.rulers import numbers
from swale.periods.wallclock import DAY, HOUR, MICROS
from swale.periods.zones import zone


class Cron:
    """The occurrences of an expression in a zone, as Unix seconds.

    A fixed time fires when the clocks first reach or pass it: at the end of a gap, and in the first of two
    passes. With a wildcard hour it fires whenever the clocks show a match.
    """

    def __init__(self, expression: str, timezone: str = "UTC") -> None:
        self.expression = expression
        self.timezone = timezone
        self.fields = Fields(expression)
        self._zone = zone(timezone)

    def __repr__(self) -> str:
        return f"Cron({self.expression!r}, {self.timezone!r})"

    def after(self, t: float) -> float | None:
        """The first occurrence later than `t`."""
        at = math.floor(t)
        while (reading := self.fields.after(self._reading(at))) is not None:
            found = reading - wallclock.offset(self._zone, at)
            change = next(wallclock.changes(self._zone, at, found), None)
            if change is None:
                return float(found)
            if self._fires_at_change(change):
                return float(change)
            at = change
        return None

    def before(self, t: float) -> float | None:
        """The last occurrence earlier than `t`."""
        at = math.ceil(t) - 1
        while True:
            ahead = wallclock.offset(self._zone, at)
            reading = self.fields.until(at + ahead)
            if reading is None:
                return None
            found = reading - ahead
            change = max(wallclock.changes(self._zone, found - 1, at), default=None)
            if change is None and not self.fields.wildcard_hour:
                change = wallclock.second_pass_start(self._zone, found)
            if change is None:
                return float(found)
            if self._fires_at_change(change):
                return float(change)
            at = change - 1

    def upcoming(self, t: float, n: int) -> list[float]:
        """The first `n` occurrences later than `t`."""
        found: list[float] = []
        while len(found) < n and (following := self.after(t)) is not None:
            found.append(t := following)
        return found

    def count(self, after: float, until: float) -> int:
        """The number of occurrences in (after, until]. The cost follows the days, not the occurrences."""
        at, end = math.floor(after), math.floor(until)
        if end <= at:
            return 0
        total = 0
        for change in wallclock.changes(self._zone, at, end):
            total += self.fields.count(self._reading(at), self._reading(change - 1))
            total += self._fires_at_change(change)
            at = change
        return total + self.fields.count(self._reading(at), self._reading(end))

    def _reading(self, instant: int) -> int:
        if self.fields.wildcard_hour:
            return instant + wallclock.offset(self._zone, instant)
        return wallclock.highest_reading(self._zone, instant)

    def _fires_at_change(self, change: int) -> bool:
        left, reached = self._reading(change - 1), self._reading(change)
        jump = reached - left - 1
        # A wildcard hour keeps its rhythm over whole hours that are left out. A gap of half an hour leaves
        # the rest of its hour standing, as a partition that needs its firing.
        if self.fields.wildcard_hour and (jump < 0 or jump % HOUR == 0):
            left = reached - 1
        return self.fields.count(left, reached) > 0


@lru_cache(maxsize=4096)
def cron(expression: str, timezone: str = "UTC") -> Cron:
    """A `Cron` that is shared among all who ask for the same one."""
    return Cron(expression, timezone)


def firing_partition(cron: Cron, grid: Grid, occurrence: float) -> tuple[str, Interval | None]:
    """The key that a firing runs and, without partitions, its interval from the previous occurrence."""
    previous = cron.before(occurrence)
    if previous is None:
        raise wallclock.OutOfRange
    if grid.partitioned:
        return grid.at(previous), None
    return time_key(occurrence), grid.between(round(previous * MICROS), round(occurrence * MICROS))


def schedule_notes(cron: Cron, grid: Grid) -> list[str]:
    """What is legal about a schedule but may not be what was meant. Each can follow "schedule: "."""
    notes = _partition_notes(cron, grid) if grid.partitioned else []
    day, weekday = cron.fields.day_fields
    if cron.fields.either_day:
        notes.append(
            f"restricts both day fields, so it fires on days that match either `{day}` or `{weekday}`; "
            f"write `+{weekday}` to require both, or `MON#1` for a first Monday"
        )
    for field, period in ((day, "month"), (weekday, "week")):
        if "*/" in field:
            notes.append(
                f"has the stepped star `{field}` in a day field: the step starts afresh each {period}, "
                "and counts as restricting that field"
            )
    return [f"`{cron.expression}` {note}" for note in notes]


def _partition_notes(cron: Cron, grid: Grid) -> list[str]:
    """Each occurrence has its partition run by the next, so a partition should hold exactly one.

    Every day on which it fires has the same times, so one such day is examined whole, and the rest probed.
    """
    ruler, year = grid.ruler, SAMPLE_DAYS[:365]
    first = int(cron.after(year[0]) or year[0])
    whole_day = numbers(ruler, first * MICROS, (first + DAY) * MICROS)
    unrun = doubled = None
    for number in sorted(set(chain(whole_day, (ruler.number(day * MICROS) for day in year)))):
        held = cron.count(ruler.start(number) // MICROS - 1, ruler.start(number + 1) // MICROS - 1)
        if held == 0 and unrun is None:
            unrun = grid.name(number)
        elif held > 1 and doubled is None:
            doubled = grid.name(number)
    notes = []
    if unrun:
        notes.append(
            f"leaves some {grid.kind} partitions unrun, such as `{unrun}`: "
            "a firing runs only the partition that holds the previous occurrence"
        )
    if doubled:
        notes.append(
            f"fires more than once in some {grid.kind} partitions, such as `{doubled}`: the first firing "
            "runs the partition before it has ended, and each later one runs it again"
        )
    return notes
