"""The partitions of a backfill: a few fields from which any of them is worked out on demand."""

import math
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from functools import cached_property

import msgspec

from swale.errors import UserError, did_you_mean
from swale.periods import keys
from swale.periods.durations import exact_microseconds
from swale.periods.interval import Interval
from swale.periods.partitions import Grid
from swale.periods.ranges import empty_range, parse_bound, parse_range
from swale.periods.rulers import CALENDAR_KINDS, Ruler, Steps, calendar_ruler, numbers
from swale.periods.wallclock import MICROS, OutOfRange, micros_of, moment
from swale.periods.zones import zone


class Slice(msgspec.Struct, frozen=True):
    """One partition of a plan: from `start` up to, and not including, `end`, with their local offsets."""

    key: str
    start: datetime
    end: datetime


class Plan(msgspec.Struct, frozen=True, dict=True):
    """The range [start, end) cut into partitions that touch, numbered from zero, oldest first.

    On a graph's grid they are whole and have the grid's keys. In a `clipped` plan the range cuts the first
    and the last, durations (`hourly` too) count from `start`, and a key holds both its ends.
    """

    start: datetime
    end: datetime
    timezone: str = "UTC"
    partition: str = "daily"
    clipped: bool = True

    def __post_init__(self) -> None:
        for name in ("start", "end"):
            msgspec.structs.force_setattr(self, name, self._portable(getattr(self, name)))
        if not self._numbers:
            raise empty_range(self.start.isoformat(), self.end.isoformat())
        whole = (self._ruler.start(self._numbers.start), self._ruler.start(self._numbers.stop))
        if not self.clipped and whole != self._bounds:
            raise UserError(
                f"the range from {self.start.isoformat()} to {self.end.isoformat()} "
                f"is not made of whole {self.partition} partitions in {self.timezone}"
            )

    @property
    def count(self) -> int:
        """The number of partitions."""
        return self._numbers.stop - self._numbers.start

    @cached_property
    def grid(self) -> Grid:
        """The grid that its keys are of. For a clipped plan that is one without partitions."""
        return Grid("none" if self.clipped else self.partition, self.timezone)

    def slice(self, i: int) -> Slice:
        """The partition at a position. As in a list, -1 is the last."""
        return self._slice(self._numbers[i])

    def slices(self, reverse: bool = False, offset: int = 0) -> Iterator[Slice]:
        """The partitions, oldest or newest first, less the first `offset` in that order."""
        if offset < 0:
            raise UserError(f"the offset is {offset}, and cannot be negative")
        return map(self._slice, self._numbers[:: -1 if reverse else 1][offset:])

    def index(self, key: str, guess: int = -1) -> int | None:
        """The position of the partition with that key, or None if the plan has none.

        A right `guess` saves reading the key, which costs more than writing one.
        """
        if not self.clipped:
            near = self._numbers.start + guess
            right = near in self._numbers and self.grid.name(near) == key
            number = near if right else self.grid.number(key)
        elif (ends := keys.clipped_interval(key)) and self.start <= ends.start < self.end:
            number = self._ruler.number(micros_of(ends.start))
        else:
            return None
        if number is None or number not in self._numbers or (self.clipped and self._slice(number).key != key):
            return None
        return number - self._numbers.start

    def interval(self, key: str) -> Interval | None:
        """The bounds of the partition with that key, in the plan's zone, or None if the plan has none."""
        if (position := self.index(key)) is None:
            return None
        piece = self.slice(position)
        return Interval(self._portable(piece.start), self._portable(piece.end))

    def _slice(self, number: int) -> Slice:
        tz, (low, high) = zone(self.timezone), self._bounds
        start = moment(tz, max(low, self._ruler.start(number)))
        end = moment(tz, min(high, self._ruler.start(number + 1)))
        return Slice(keys.clipped_key(start, end) if self.clipped else self.grid.name(number), start, end)

    def _portable(self, when: datetime) -> datetime:
        """The instant with its local offset, or in UTC if that has seconds, which JSON times cannot hold."""
        if when.utcoffset() is None:
            raise UserError(f"a plan's ends need a zone or an offset, and {when.isoformat()} has none")
        local = moment(zone(self.timezone), micros_of(when))
        try:
            utc = local.astimezone(UTC)
        except OverflowError:
            raise OutOfRange from None
        return utc if (local.utcoffset() or timedelta()).seconds % 60 else local

    @cached_property
    def _bounds(self) -> tuple[int, int]:
        return micros_of(self.start), micros_of(self.end)

    @cached_property
    def _numbers(self) -> range:
        return numbers(self._ruler, *self._bounds)

    @cached_property
    def _ruler(self) -> Ruler:
        if not self.clipped:
            return self.grid.ruler
        if self.partition in CALENDAR_KINDS:
            return calendar_ruler(self.partition, zone(self.timezone))
        length = exact_microseconds("1h" if self.partition == "hourly" else self.partition)
        if not length:
            raise UserError(
                f"`{self.partition}` is not a kind of partition: use `hourly`, `daily`, `weekly`, `monthly`, "
                "`yearly`, or a duration of whole microseconds, such as `90m` or `1.5h`"
                + did_you_mean(self.partition[:20].lower(), ("hourly", *CALENDAR_KINDS))
            )
        return Steps(length, self._bounds[0])


def plan_clipped(partition: str, timezone: str, start: str | date, end: str | date) -> Plan:
    """Exactly the range, cut by the calendar or into equal durations."""
    return Plan(*parse_range(start, end, timezone), timezone, partition, clipped=True)


def plan_on_grid(grid: Grid, start_text: str, end_text: str, now: float) -> tuple[Plan, list[str]]:
    """The whole partitions that a range touches and that can be run, and notes on where the two differ.

    Either end may also be a key of the grid, and that partition is then included.
    """
    ruler = grid.ruler
    low, high = _grid_bound(grid, start_text, "start"), _grid_bound(grid, end_text, "end")
    touched = numbers(ruler, low, high)
    if not touched:
        raise empty_range(start_text, end_text)
    first, stop = touched.start, touched.stop
    notes: list[str] = []
    if grid.start is not None and (earliest := grid.number(grid.start)) is not None and earliest > first:
        first = min(earliest, stop)
        notes.append(_left_out(grid, range(touched.start, first), f"the graph starts at `{grid.start}`"))
    if first < stop and (current := ruler.number(math.floor(now) * MICROS)) < stop:
        stop = max(current, first)
        reason = (
            "its interval has not ended" if touched.stop - stop == 1 else "their intervals have not ended"
        )
        notes.append(_left_out(grid, range(stop, touched.stop), reason))
    if first == stop:
        raise UserError(f"nothing to backfill from `{start_text}` to `{end_text}`: {'; '.join(notes)}")
    start, end = ruler.start(first), ruler.start(stop)
    cut = [number for number, is_cut in ((first, start < low), (stop - 1, end > high)) if is_cut]
    notes += (f"the range cuts partition `{grid.name(n)}`, which is taken whole" for n in dict.fromkeys(cut))
    whole = grid.between(start, end)
    return Plan(whole.start, whole.end, grid.timezone, grid.kind, clipped=False), notes


def _grid_bound(grid: Grid, text: str, which: str) -> int:
    number = grid.number(text)
    if number is None:
        return parse_bound(text, grid.zone, which)
    return grid.ruler.start(number + 1 if which == "end" else number)


def _left_out(grid: Grid, left: range, reason: str) -> str:
    if len(left) == 1:
        return f"partition `{grid.name(left[0])}` is left out: {reason}"
    return (
        f"{len(left):,} partitions, `{grid.name(left[0])}` to `{grid.name(left[-1])}`, are left out: {reason}"
    )
