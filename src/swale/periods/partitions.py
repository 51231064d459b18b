"""The partition calendar: which partitions a graph has, what they are called, and when they are."""

import math
from collections.abc import Iterator
from functools import lru_cache
from zoneinfo import ZoneInfo

from swale.errors import UserError, did_you_mean
from swale.periods import keys, wallclock
from swale.periods.durations import exact_microseconds
from swale.periods.interval import Interval
from swale.periods.keys import Spelling, check_key_syntax
from swale.periods.rulers import CALENDAR_KINDS, Hours, Ruler, Steps, calendar_ruler, numbers
from swale.periods.wallclock import DAY, HOUR, MICROS
from swale.periods.zones import zone

_FORMS = {
    "none": "",
    "hourly": "YYYYMMDDTHH",
    "daily": "YYYYMMDD",
    "weekly": "YYYYMMDD",
    "monthly": "YYYYMM",
    "yearly": "YYYY",
}
_MINUTE_FORM = "YYYYMMDDTHHMM"
_MINUTE = 60 * MICROS
_NO_CALENDAR = "the graph has no `partition`, so its runs do not lie on a calendar"

SAMPLE_DAYS = range(20_454 * DAY, (20_454 + 730) * DAY, DAY)
"""An instant on each day of 2026 and 2027. What holds "always" is judged on these, and so needs no clock."""


class Grid:
    """The partitions of one kind in one zone, from `start` on. Only `key` takes ISO spellings."""

    def __init__(self, kind: str = "none", timezone: str = "UTC", start: str | None = None) -> None:
        self.kind = kind
        self.timezone = timezone
        self.partitioned = kind != "none"
        self.zone = zone(timezone)
        self._form = _FORMS.get(kind, _MINUTE_FORM)
        self._ruler = _ruler(kind, self.zone) if self.partitioned else None
        self._first: int | None = None
        self.start: str | None = None
        if start is not None:
            if not self.partitioned:
                raise UserError(f"`{start}` cannot be the first partition of a graph without `partition`")
            self._first = self._typed_number(start, or_beginning=True)
            self.start = self.name(self._first)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"Grid{self._identity()!r}"

    def _identity(self) -> tuple[str, str, str | None]:
        return self.kind, self.timezone, self.start

    @property
    def ruler(self) -> Ruler:
        """What numbers the partitions."""
        if self._ruler is None:
            raise UserError(_NO_CALENDAR)
        return self._ruler

    def key(self, text: str) -> str:
        """The key that was meant by a typed one, which must be on the grid and not before `start`."""
        text = keys.key_text(text)
        if not self.partitioned:
            return _free_key(text)
        number = self._typed_number(text)
        if self._first is not None and number < self._first:
            raise UserError(f"`{text}` is before the graph's first partition, `{self.start}`")
        return self.name(number)

    def exists(self, key: str) -> bool:
        """Whether a key is on the grid and not before `start`."""
        if not self.partitioned:
            return True
        number = self.number(key)
        return number is not None and (self._first is None or number >= self._first)

    def at(self, t: float) -> str:
        """The partition that holds an instant. Without partitions that is `none`."""
        return self.name(self.ruler.number(math.floor(t) * MICROS)) if self.partitioned else "none"

    def shift(self, key: str, n: int) -> str:
        """The partition `n` later, or earlier if `n` is negative."""
        return self.name(self._known_number(key) + n) if n else key

    def interval(self, key: str) -> Interval | None:
        """The bounds of a partition. Without partitions, only a key that holds both its ends has any."""
        if self.partitioned:
            return self.span(key, 0, 0)
        ends = keys.clipped_interval(key)
        return ends and self.between(wallclock.micros_of(ends.start), wallclock.micros_of(ends.end))

    def span(self, key: str, first: int, last: int) -> Interval:
        """From the start of the partition `first` after `key` to the end of the one `last` after it."""
        if not self.partitioned and first == last == 0 and (own := self.interval(key)):
            return own
        number = self._known_number(key)
        return self.between(self.ruler.start(number + first), self.ruler.start(number + last + 1))

    def between(self, start: int, end: int) -> Interval:
        """Two instants in microseconds, as the grid's zone shows them."""
        return Interval(wallclock.moment(self.zone, start), wallclock.moment(self.zone, end))

    def covering(self, interval: Interval) -> Iterator[str]:
        """The partitions that share time with an interval, oldest first, those before `start` too."""
        start, end = wallclock.micros_of(interval.start), wallclock.micros_of(interval.end)
        return map(self.name, numbers(self.ruler, start, end))

    def fits_within(self, other: Grid) -> bool:
        """Whether each partition lies inside one of `other`'s, by the zones' present rules."""
        if not other.partitioned or (self.kind, self.timezone) == (other.kind, other.timezone):
            return True
        return self.partitioned and _has_every_boundary(self, other)

    def name(self, number: int) -> str:
        """The key of the ruler's period with that number."""
        start = self.ruler.start(number)
        key = keys.compact(wallclock.moment(self.zone, start))[: len(self._form)]
        repeated = "T" in self._form and wallclock.second_pass_start(self.zone, start // MICROS) is not None
        return key + "b" if repeated else key

    def number(self, key: str) -> int | None:
        """The ruler's number for a key, or None if no partition has exactly that key."""
        spelling = keys.read_spelling(key)
        try:
            return self._find(spelling) if spelling and spelling.key == key else None
        except wallclock.OutOfRange:
            return None

    def _known_number(self, key: str) -> int:
        number = self.number(key)
        if number is None:
            raise self._not_on_grid(key) if self.partitioned else UserError(_NO_CALENDAR)
        return number

    def _typed_number(self, text: str, *, or_beginning: bool = False) -> int:
        """`or_beginning` also takes the local date or time at which a partition begins."""
        spelling = keys.read_spelling(text)
        if spelling and spelling.time.tzinfo:
            number = self._near(spelling)
            if self.ruler.start(number) == wallclock.micros_of(spelling.time):
                return number
        elif spelling:
            key = spelling.key if spelling.key == text else self._without_spare_zeros(spelling.key)
            if (found := self.number(key)) is not None:
                return found
            if or_beginning:
                number = self._near(spelling)
                if (
                    wallclock.moment(self.zone, self.ruler.start(number)).replace(tzinfo=None)
                    == spelling.time
                ):
                    return number
        raise self._not_on_grid(text)

    def _without_spare_zeros(self, key: str) -> str:
        """ISO times are written with minutes or seconds, also where the keys have none."""
        digits, width = key.removesuffix("b"), len(self._form)
        return digits[:width] + key[len(digits) :] if not digits[width:].strip("0") else key

    def _near(self, spelling: Spelling) -> int:
        when = spelling.time
        if when.tzinfo:
            return self.ruler.number(wallclock.micros_of(when))
        return self.ruler.number(
            wallclock.instants(self.zone, wallclock.reading_of(when))[when.fold] * MICROS
        )

    def _find(self, spelling: Spelling) -> int | None:
        # Next to a change of the clocks, a partition can begin anywhere in the hour or minute that names it.
        first = wallclock.reading_of(spelling.time)
        for reading in (first, first + (HOUR if self.kind == "hourly" else 60) - 1):
            for instant in wallclock.instants(self.zone, reading):
                near = self.ruler.number(instant * MICROS)
                for number in (near, near + 1, near - 1):
                    if self.name(number) == spelling.key:
                        return number
        return None

    def _not_on_grid(self, text: str) -> UserError:
        form = f"{self._form}, a Monday" if self.kind == "weekly" else self._form
        if spelling := keys.read_spelling(text):
            near = self._near(spelling)
            hint = f"the nearest is `{self.name(near if self._first is None else max(near, self._first))}`"
        else:
            hint = f"one is `{self.at(SAMPLE_DAYS[257]) if self._first is None else self.start}`"
        return UserError(
            f"`{text}` is not among the {self.kind} partitions in {self.timezone}: "
            f"keys have the form {form}, and {hint}"
        )


def _ruler(kind: str, tz: ZoneInfo) -> Ruler:
    if kind in CALENDAR_KINDS:
        return calendar_ruler(kind, tz)
    if kind == "hourly":
        return Hours(tz)
    length = exact_microseconds(kind)
    if not length or length % _MINUTE or length > 366 * DAY * MICROS:
        raise UserError(
            f"`{kind}` is not a kind of partition: use `none`, `hourly`, `daily`, `weekly`, `monthly`, "
            f"`yearly`, or whole minutes up to a year, such as `15m`{did_you_mean(kind[:20].lower(), _FORMS)}"
        )
    return Steps(length)


def _free_key(text: str) -> str:
    """An unpartitioned graph takes any key, and reads an ISO spelling as every graph does."""
    if "-" not in check_key_syntax(text):
        return text
    spelling = keys.read_spelling(text)
    if spelling is None:
        raise UserError(f"`{text}` is not a real date or time")
    if spelling.time.tzinfo:
        return keys.compact(wallclock.moment(zone("UTC"), wallclock.micros_of(spelling.time)))
    return spelling.key


@lru_cache(maxsize=256)
def _has_every_boundary(fine: Grid, coarse: Grid) -> bool:
    sample = {coarse.ruler.number(day * MICROS) + ahead for day in SAMPLE_DAYS for ahead in (0, 1)}
    boundaries = map(coarse.ruler.start, sample)
    return all(fine.ruler.start(fine.ruler.number(boundary)) == boundary for boundary in boundaries)
