"""How the pages put times, counts, partitions and messages."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import msgspec
from markupsafe import Markup, escape

from swale.periods.durations import format_duration
from swale.periods.zones import zone
from swale.phrases import counted
from swale.web.masking import URLS

_QUOTED = re.compile(r"`([^`\n]{1,200})`")
_KEY = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])(?:(\d\d)(?:T(\d\d)(\d\d)?(\d\d)?(b)?)?)?")
_MESSAGE_CHARACTERS = 4000


def relative(when: datetime, now: datetime) -> str:
    """`5m ago` or `in 2h`. It is coarse, so that a page at rest seldom changes."""
    seconds = (now - when).total_seconds()
    if abs(seconds) < 60:
        return "just now" if seconds >= 0 else "in under a minute"
    return f"{coarse(seconds)} ago" if seconds > 0 else f"in {coarse(-seconds)}"


def coarse(seconds: float) -> str:
    """A length of time in its largest unit."""
    for unit, length, least in ("d", 86400, 2), ("h", 3600, 1), ("m", 60, 1):
        if seconds >= length * least:
            return f"{round(seconds / length)}{unit}"
    return f"{int(seconds)}s"


def took(started: datetime, ended: datetime | None, now: datetime) -> str:
    """How long something took, or has taken so far."""
    if ended is None:
        return format_duration(max(int((now - started).total_seconds()), 0))
    return format_duration(max((ended - started).total_seconds(), 0))


def clock(when: datetime, timezone: str = "UTC") -> str:
    """A time as a zone's clocks show it."""
    try:
        local = when.astimezone(zone(timezone))
    except OverflowError:
        local = when.astimezone(UTC)
    return f"{local:%Y-%m-%d %H:%M:%S %Z}".replace(":00 ", " ")


def partition(key: str) -> str:
    """A key in its ISO spelling, which every command takes too."""
    if (match := _KEY.fullmatch(key)) is None:
        return key
    year, month, day, hour, minute, second, again = match.groups("")
    time = f" {hour}:{minute or '00'}{second and ':'}{second}{again}" if hour else ""
    return f"{year}-{month}{day and '-'}{day}{time}"


def prose(text: str | None) -> Markup:
    """A message, escaped, with what it has in backticks as code."""
    text = URLS.text(text or "")
    cut = text[:_MESSAGE_CHARACTERS] + "…" * (len(text) > _MESSAGE_CHARACTERS)
    return Markup(_QUOTED.sub(r"<code>\1</code>", str(escape(cut))))


def sentence(text: str) -> str:
    """A message that stands by itself."""
    return text[:1].upper() + text[1:] if re.match(r"(it|its|the|no|an?|all) ", text) else text


def as_text(value: object) -> str:
    """Text as it is, and any other value as JSON."""
    return (
        value
        if isinstance(value, str)
        else msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    )


FILTERS: dict[str, Callable[..., Any]] = {
    "duration": format_duration,
    "number": "{:,}".format,
    **{
        each.__name__: each
        for each in (relative, coarse, took, clock, partition, prose, sentence, counted, as_text)
    },
}
