"""A span of time."""

from datetime import datetime

import msgspec


class Interval(msgspec.Struct, frozen=True):
    """From `start` up to, and not including, `end`. Each has the fixed UTC offset then in force."""

    start: datetime
    end: datetime
