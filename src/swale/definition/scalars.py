"""The values of a definition that are written as text and read into something else.

Each is made from the value as written, raises `UserError` if that is wrong, and knows its JSON Schema.
"""

import re
from datetime import date, time, timedelta
from typing import Any, ClassVar

from swale.definition.faults import describe, quoted
from swale.errors import UserError, did_you_mean
from swale.flow.calendar import DAY_NAMES
from swale.periods.durations import LONGEST, parse_duration

DAYS = tuple(name[:3] for name in DAY_NAMES)
_CLOCK = r"^([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?$"


class Scalar:
    """A value that reads itself."""

    schema: ClassVar[dict[str, Any]]


class Duration(Scalar):
    """A length of time. A `Dag` may also give a `timedelta`."""

    schema = {"type": "string", "pattern": "^([0-9]+(ms|s|m|h|d|w))+$"}

    def __init__(self, value: object) -> None:
        if isinstance(value, str):
            self.seconds = parse_duration(value)
        elif isinstance(value, timedelta) and value >= timedelta(0):
            self.seconds = min(value.total_seconds(), LONGEST)
        else:
            raise UserError(f'{describe(value)} is not a duration: write text with a unit, such as "30s"')


class TimeOfDay(Scalar):
    """A time on the clock. `24:00` is midnight."""

    schema = {"type": "string", "pattern": f"{_CLOCK}|^24:00$"}

    def __init__(self, value: object) -> None:
        if isinstance(value, time) and value.tzinfo is None:
            self.time = value
        elif value == "24:00":
            self.time = time()
        elif isinstance(value, str) and (match := re.match(_CLOCK, value)):
            self.time = time(int(match[1]), int(match[2]), int(match[3] or 0))
        else:
            raise UserError(f'{describe(value)} is not a time of day such as "06:00" or "22:30"')


class Weekday(Scalar):
    """A day of the week, by its English name or the first three letters of it, in any case."""

    schema = {"type": "string", "examples": list(DAYS)}

    def __init__(self, value: object) -> None:
        name = value.lower() if isinstance(value, str) else ""
        if name not in DAYS and name not in DAY_NAMES:
            days = ", ".join(map(quoted, DAYS))
            raise UserError(f"{describe(value)} is not one of {days}{did_you_mean(name[:9], DAYS)}")
        self.number = DAYS.index(name[:3])


class PartitionKey(Scalar):
    """A partition as it would be typed. Without quotes, TOML reads `2026-09-15` and `2026` as other types."""

    schema = {"type": ["string", "integer"]}

    def __init__(self, value: object) -> None:
        if isinstance(value, date):
            self.text = value.isoformat()
        elif isinstance(value, str) or (type(value) is int and value.bit_length() < 64):
            self.text = str(value)
        else:
            raise UserError(f'{describe(value)} is not a partition such as "2026-09-15"')
