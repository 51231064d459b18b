"""What a zone's clocks read at an instant, and when they read a given time.

An instant is whole seconds from 1970-01-01 00:00 UTC, and a reading is whole seconds from 1970-01-01 00:00
on the local clock. Clocks that go forward leave a gap of readings; clocks that go back make a second pass.
"""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta, timezone
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

from swale.errors import UserError

HOUR = 3600
DAY = 86_400
MICROS = 1_000_000
"""Microseconds in a second."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)
_EPOCH_ORDINAL = _EPOCH.toordinal()
FIRST_DAY = date.min.toordinal() - _EPOCH_ORDINAL
LAST_DAY = date.max.toordinal() - _EPOCH_ORDINAL
# No clocks change in the calendar's first or last days, where `datetime` cannot apply an offset.
_EARLIEST = (FIRST_DAY + 2) * DAY
_LATEST = (LAST_DAY - 2) * DAY
_SECOND = timedelta(seconds=1)
_MICROSECOND = timedelta(microseconds=1)
_BLOCK = 64 * DAY


class OutOfRange(UserError):
    """A time that no date can express."""

    def __init__(self) -> None:
        super().__init__("that reaches outside the years 1 to 9999")


def date_of(day: int) -> date:
    """The date that many days after 1970-01-01."""
    if not FIRST_DAY <= day <= LAST_DAY:
        raise OutOfRange
    return date.fromordinal(day + _EPOCH_ORDINAL)


def day_of(when: date) -> int:
    """The days from 1970-01-01 to a date."""
    return when.toordinal() - _EPOCH_ORDINAL


def reading_of(when: datetime) -> int:
    """The reading that a date and time show, whatever their zone."""
    return day_of(when) * DAY + when.hour * HOUR + when.minute * 60 + when.second


def micros_of(when: datetime) -> int:
    """The instant of an aware date and time, in microseconds."""
    return (when - _EPOCH) // _MICROSECOND


def moment(tz: ZoneInfo, micros: int) -> datetime:
    """An instant in microseconds as the zone shows it, with the fixed offset then in force."""
    ahead = offset(tz, micros // MICROS)
    try:
        return _local_epoch(ahead) + _MICROSECOND * (micros + ahead * MICROS)
    except OverflowError:
        raise OutOfRange from None


@cache
def _local_epoch(ahead: int) -> datetime:
    return _EPOCH.replace(tzinfo=timezone(_SECOND * ahead))


def _local(tz: ZoneInfo, instant: int) -> datetime:
    return datetime.fromtimestamp(min(max(instant, _EARLIEST), _LATEST), tz)


def _offset_of(tz: ZoneInfo, local: datetime) -> int:
    ahead = tz.utcoffset(local)
    assert ahead is not None
    return ahead.days * DAY + ahead.seconds


def offset(tz: ZoneInfo, instant: int) -> int:
    """How many seconds the clocks are ahead of UTC."""
    return _offset_of(tz, _local(tz, instant))


def instants(tz: ZoneInfo, reading: int) -> tuple[int, int]:
    """When the clocks show a reading, by the offsets before and after the change that it falls in.

    The two are equal on an ordinary day, in order if the reading is repeated, and reversed in a gap.
    """
    local = _NAIVE_EPOCH + _SECOND * min(max(reading, _EARLIEST), _LATEST)
    return reading - _offset_of(tz, local), reading - _offset_of(tz, local.replace(fold=1))


def first_instant(tz: ZoneInfo, reading: int) -> int:
    """When the clocks first reach a reading. For one in a gap, that is the gap's end."""
    before, after = instants(tz, reading)
    return before if before <= after else _change_between(tz, after, before)


def second_pass_start(tz: ZoneInfo, instant: int) -> int | None:
    """When the clocks went back, if what they read at this instant they have read before."""
    local = _local(tz, instant)
    return _change_between(tz, instants(tz, reading_of(local))[0], instant) if local.fold else None


def highest_reading(tz: ZoneInfo, instant: int) -> int:
    """The furthest that the clocks have come by an instant. It stands still through a second pass."""
    went_back = second_pass_start(tz, instant)
    latest = instant if went_back is None else went_back - 1
    return latest + offset(tz, latest)


def changes(tz: ZoneInfo, after: int, until: int) -> Iterator[int]:
    """The instants in (after, until] at which a new offset takes effect, in order."""
    for block in range(max(after, _EARLIEST) // _BLOCK, min(until, _LATEST) // _BLOCK + 1):
        for change in _changes_in_block(tz, block):
            if after < change <= until:
                yield change


@lru_cache(maxsize=16_384)
def _changes_in_block(tz: ZoneInfo, block: int) -> tuple[int, ...]:
    # `zoneinfo` does not list changes. None has ever come within a day of another, so daily probes find all.
    probes = range(block * _BLOCK, (block + 1) * _BLOCK + 1, DAY)
    offsets = [offset(tz, probe) for probe in probes]
    return tuple(
        _change_between(tz, probe, probe + DAY)
        for probe, before, after in zip(probes, offsets, offsets[1:], strict=False)
        if before != after
    )


def _change_between(tz: ZoneInfo, low: int, high: int) -> int:
    old = offset(tz, low)
    return low + bisect_left(range(low, high), True, key=lambda instant: offset(tz, instant) != old)


@cache
def skipped_days(tz: ZoneInfo) -> tuple[int, ...]:
    """The days, in order, that a zone left out whole when it moved across the date line."""
    year = 365 * DAY
    probes = range(-130 * year, 130 * year, year)
    offsets = [offset(tz, probe) for probe in probes]
    skipped: list[int] = []
    for probe, before, after in zip(probes, offsets, offsets[1:], strict=False):
        if after - before > DAY // 2:
            for change in changes(tz, probe, probe + year):
                left, reached = change + offset(tz, change - 1), change + offset(tz, change)
                skipped += range(-(-left // DAY), reached // DAY)
    return tuple(skipped)
