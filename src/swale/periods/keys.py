"""Partition keys as text: how they are written, typed and ordered. Nothing here knows a grid."""

import re
import time
from datetime import UTC, date, datetime

import msgspec

from swale.errors import UserError
from swale.periods.interval import Interval

_PLAIN = r"[A-Za-z0-9_]{1,16}"
_COMPACT = r"([0-9]{4})(?:([0-9]{2})(?:([0-9]{2})(?:T([0-9]{2})([0-9]{2})?([0-9]{2})?(b)?)?)?)?"
_ISO = (
    r"([0-9]{4})-([0-9]{2})(?:-([0-9]{2})(?:[T ]([0-9]{2})(?::([0-9]{2})(?::([0-9]{2}))?)?"
    r"(b|Z|[+-][0-9]{2}(?::?[0-5][0-9])?)?)?)?"
)
_WEEK = r"[0-9]{4}-W[0-9]{2}"
_END = r"([0-9]{8}T[0-9]{6}(?:u[0-9]{6})?)"


class Spelling(msgspec.Struct, frozen=True):
    """A typed key that reads as a time."""

    key: str
    """The same without separators or offset."""
    time: datetime
    """Its first moment. Aware if it was given an offset, and with `fold` set if it ends in `b`."""


def key_text(given: object) -> str:
    """A partition that a program names by a date, a time or a number, as it would be typed."""
    if isinstance(given, str):
        return given
    if isinstance(given, date) or type(given) is int:
        return str(given)
    raise UserError(f"a partition is a key such as `20260915` or a date, not a `{type(given).__name__}`")


def check_key_syntax(text: str) -> str:
    """`text`, unless it could not be a partition key of any graph."""
    if any(re.fullmatch(form, text) for form in (_PLAIN, _ISO, _WEEK)) or clipped_interval(text):
        return text
    raise UserError(
        f"`{text}` is not a partition key: `[A-Za-z0-9_]` of one to 16 bytes, or a date such as `2026-09-15`"
    )


def read_spelling(text: str) -> Spelling | None:
    """What a key or an ISO spelling says, if it is a real date."""
    try:
        if match := re.fullmatch(_COMPACT, text) or re.fullmatch(_ISO, text):
            return _spelling(*match.groups(""))
        if re.fullmatch(_WEEK, text):
            return read_spelling(date.fromisoformat(text).isoformat())
    except ValueError:
        pass
    return None


def _spelling(*parts: str) -> Spelling:
    year, month, day, hour, minute, second, tail = parts
    fold = "b" if tail == "b" else ""
    clock = f"{hour or '00'}:{minute or '00'}:{second or '00'}{'' if fold else tail}"
    first = datetime.fromisoformat(f"{year}-{month or '01'}-{day or '01'}T{clock}").replace(fold=len(fold))
    return Spelling(f"{year}{month}{day}{hour and 'T'}{hour}{minute}{second}{fold}", first)


def compact(when: datetime) -> str:
    """A date and time as `20260916T020000`. The keys of a grid are the beginning of this."""
    return when.isoformat()[:19].replace("-", "").replace(":", "")


def time_key(t: float) -> str:
    """The key of an unpartitioned graph's run for an instant: its UTC time, as `20260916T020000`."""
    return time.strftime("%Y%m%dT%H%M%S", time.gmtime(t))


def clipped_key(start: datetime, end: datetime) -> str:
    """The key that holds both ends in UTC, as `20260915T040000_20260916T040000`.

    Microseconds follow a `u`, which sorts after `_`, so these keys sort by their start.
    """
    return f"{_end_text(start)}_{_end_text(end)}"


def _end_text(when: datetime) -> str:
    utc = when.astimezone(UTC)
    return f"{compact(utc)}u{utc.microsecond:06}" if utc.microsecond else compact(utc)


def clipped_interval(key: str) -> Interval | None:
    """The ends in UTC of a key that `clipped_key` made, or None for any other."""
    if len(key) <= 16 or not (match := re.fullmatch(f"{_END}_{_END}", key)):
        return None
    try:
        start, end = (datetime.fromisoformat(text.replace("u", ".") + "Z") for text in match.groups())
    except ValueError:
        return None
    return Interval(start, end) if start < end and clipped_key(start, end) == key else None


def sort_key(key: str) -> str:
    """Text whose byte order is the time order of one grid's or plan's keys, but for `tangles`.

    Only the `b` of a minute key has to move: the whole first pass of an hour comes before its second.
    The dot, which no key holds, keeps the result apart from every other key's.
    """
    return f"{key[:11]}b.{key[11:13]}" if len(key) == 14 and key[13] == "b" and key[8] == "T" else key


def from_sort_key(text: str) -> str:
    """The key that `sort_key` was given."""
    return f"{text[:11]}{text[13:]}b" if len(text) == 15 and text[12] == "." else text
