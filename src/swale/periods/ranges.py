"""The two ends of a backfill, as they are typed."""

import re
from datetime import date, datetime
from zoneinfo import ZoneInfo

from swale.errors import UserError
from swale.periods import wallclock
from swale.periods.wallclock import DAY, MICROS
from swale.periods.zones import zone

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_BOUND = (
    r"(?:(?P<date>[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{8})"
    rf"|(?P<day>[0-9]{{1,2}}) (?P<month>(?ai:{'|'.join(_MONTHS)})) (?P<year>[0-9]{{4}}))"
    r"(?:[T ](?P<time>[0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6}(?P<finer>[0-9]{0,24}))?)?)"
    r" ?(?P<offset>Z|[+-][0-9]{2}(?::?[0-5][0-9])?)?)?"
)


def parse_range(start: str | date, end: str | date, timezone: str = "UTC") -> tuple[datetime, datetime]:
    """The half-open range between two dates or timestamps, read in a zone unless they have an offset.

    An end that is a date includes that day. An end that is a timestamp is excluded.
    """
    tz = zone(timezone)
    start, end = str(start), str(end)
    first, last = parse_bound(start, tz, "start"), parse_bound(end, tz, "end")
    if first >= last:
        raise empty_range(start, end)
    return wallclock.moment(tz, first), wallclock.moment(tz, last)


def empty_range(start: str, end: str) -> UserError:
    """The error for a range that holds no time."""
    return UserError(
        f"the range from `{start}` to `{end}` is empty: the end must come after the start "
        "(an end that is a date includes that day; one with a time is excluded)"
    )


def parse_bound(text: str, tz: ZoneInfo, which: str) -> int:
    """The instant in microseconds at which a range's `start` or `end` lies."""
    match = re.fullmatch(_BOUND, text)
    if match is None:
        raise UserError(
            f"the {which} `{text}` is not a date such as `2026-09-15`, "
            "or a time such as `2026-09-15T02:30` or `2026-09-15T02:30:00+02:00`"
        )
    if (match["finer"] or "").strip("0"):
        raise UserError(f"the {which} `{text}` is finer than a microsecond: give at most six decimals")
    try:
        day = _date(match)
        when = datetime.fromisoformat(f"{day}T{match['time'] or '00:00'}{match['offset'] or ''}")
    except ValueError as error:
        raise UserError(f"the {which} `{text}` is not a real date or time: {error}") from None
    if when.tzinfo:
        return wallclock.micros_of(when)
    reading = wallclock.reading_of(when)
    if match["time"] is None:
        return wallclock.first_instant(tz, reading + DAY if which == "end" else reading) * MICROS
    earlier, later = wallclock.instants(tz, reading)
    if earlier > later:
        resumed = wallclock.moment(tz, wallclock.first_instant(tz, reading) * MICROS)
        raise UserError(
            f"the {which} `{text}` does not exist in {tz.key}, where the clocks skip it: "
            f"the next time that does is `{resumed.isoformat()}`"
        )
    return earlier * MICROS + when.microsecond


def _date(match: re.Match[str]) -> date:
    if match["date"]:
        return date.fromisoformat(match["date"])
    return date(int(match["year"]), _MONTHS.index(match["month"].lower()) + 1, int(match["day"]))
