"""A span of time."""

from datetime import datetime

import msgspec


class Interval(msgspec.Struct, frozen=True):
    """From `start` up to, and not including, `end`. Each carries the fixed UTC offset in force at that time."""

    start: datetime
    end: datetime
