"""Zones with awkward clocks, and instants near the changes of those clocks."""

from datetime import UTC, datetime

from hypothesis import strategies as st

CHANGES = [
    ("UTC", "2024-02-29T00:00"),
    ("Asia/Kathmandu", "2026-01-01T00:00"),
    ("America/New_York", "2026-03-08T07:00"),
    ("America/New_York", "2026-11-01T06:00"),
    ("Europe/Dublin", "2026-10-25T01:00"),
    ("Europe/Paris", "2090-10-29T01:00"),
    ("Africa/Casablanca", "2024-03-10T02:00"),
    # Half an hour forward, and back.
    ("Australia/Lord_Howe", "2024-10-05T15:30"),
    ("Australia/Lord_Howe", "2025-04-05T15:00"),
    ("America/Caracas", "2007-12-09T07:00"),
    ("Asia/Pyongyang", "2018-05-04T15:00"),
    ("Asia/Kathmandu", "1985-12-31T18:30"),
    # No midnight, two midnights, and a day that loses or repeats its last hour.
    ("America/Sao_Paulo", "2018-11-04T03:00"),
    ("America/Havana", "2024-11-03T05:00"),
    ("America/Nuuk", "2025-03-30T01:00"),
    ("America/Santiago", "2025-04-06T03:00"),
    ("America/St_Johns", "2025-11-02T04:30"),
    ("Pacific/Chatham", "2025-09-27T14:00"),
    # A whole day left out, and an offset with seconds.
    ("Pacific/Apia", "2011-12-30T10:00"),
    ("Pacific/Kiritimati", "1994-12-31T10:00"),
    ("Africa/Monrovia", "1972-01-07T00:44:30"),
]
WIDE_REPEATS = [
    ("Antarctica/Troll", "2025-10-26T01:00"),
    ("Pacific/Chatham", "2025-04-05T14:00"),
    ("America/St_Johns", "2006-10-29T02:31"),
    ("Pacific/Kwajalein", "1969-09-30T13:00"),
]
"""Changes that repeat parts of more than one hour of the clock."""


def utc(text):
    """The Unix time of an ISO time, which is in UTC unless it has an offset."""
    when = datetime.fromisoformat(text)
    return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()


@st.composite
def near_a_change(draw, changes=(*CHANGES, *WIDE_REPEATS)):
    """A zone, and a whole second within minutes, hours or days of a change of its clocks."""
    name, change = draw(st.sampled_from(changes))
    reach = draw(st.sampled_from([120, 2 * 3600, 3 * 86_400]))
    return name, int(utc(change)) + draw(st.integers(-reach, reach))
