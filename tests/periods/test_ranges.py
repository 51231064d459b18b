import pytest
from hypothesis import given
from hypothesis import strategies as st

from swale.errors import UserError
from swale.periods.ranges import parse_range

NEW_YORK = "America/New_York"


@pytest.mark.parametrize(
    ("typed", "start"),
    [
        ("2024-01-02", "2024-01-02T00:00:00-05:00"),
        ("20240102", "2024-01-02T00:00:00-05:00"),
        ("02 Jan 2024", "2024-01-02T00:00:00-05:00"),
        ("02 Jan 2024 15:04+01:00", "2024-01-02T09:04:00-05:00"),
        ("2024-01-02 15:04", "2024-01-02T15:04:00-05:00"),
        ("2024-01-02T15:04:05Z", "2024-01-02T10:04:05-05:00"),
        ("2024-01-02T15:04:05.123", "2024-01-02T15:04:05.123000-05:00"),
        ("2024-01-02T15:04:05.123456000-0700", "2024-01-02T17:04:05.123456-05:00"),
        ("2024-11-03T01:30", "2024-11-03T01:30:00-04:00"),
    ],
)
def test_a_bound_is_read_in_the_zone_unless_it_has_an_offset(typed, start):
    assert parse_range(typed, "2025-01-01", NEW_YORK)[0].isoformat() == start


def test_an_end_date_is_included_and_an_end_time_is_not():
    assert parse_range("2024-01-01", "2024-01-02", "UTC")[1].isoformat() == "2024-01-03T00:00:00+00:00"
    assert parse_range("2024-01-01", "2024-01-02T00:00", "UTC")[1].isoformat() == "2024-01-02T00:00:00+00:00"


@pytest.mark.parametrize(
    ("timezone", "date", "start"),
    [
        ("America/Sao_Paulo", "2018-11-04", "2018-11-04T01:00:00-02:00"),
        ("America/Havana", "2024-11-03", "2024-11-03T00:00:00-04:00"),
        ("Pacific/Apia", "2011-12-30", "2011-12-31T00:00:00+14:00"),
    ],
)
def test_a_date_begins_at_its_first_real_instant(timezone, date, start):
    assert parse_range(date, "2025-01-01", timezone)[0].isoformat() == start


@pytest.mark.parametrize(
    ("start", "end", "timezone", "fault"),
    [
        ("bad", "2024-01-01", "UTC", "the start `bad` is not a date"),
        ("2024-01-01", "bad", "UTC", "the end `bad` is not a date"),
        ("2024-02-30", "2025-01-01", "UTC", "not a real date"),
        ("0000-01-01", "2025-01-01", "UTC", "not a real date"),
        ("2024-01-01T00:00+25:00", "2025-01-01", "UTC", "not a real date"),
        ("2024-01-02", "2024-01-01", "UTC", "is empty"),
        ("2024-01-01T00:00:00Z", "2024-01-01T00:00:00Z", "UTC", "is empty"),
        ("2011-12-30", "2011-12-30", "Pacific/Apia", "is empty"),
        ("2024-01-01", "2024-01-02", "Unknown", "not a time zone"),
        ("2024-01-01", "2024-01-02", "Local", "not a time zone"),
        ("2024-03-10 02:30:00", "2024-03-11", NEW_YORK, "does not exist .* `2024-03-10T03:00:00-04:00`"),
        ("2024-01-01T00:00:00.0000001Z", "2025-01-01", "UTC", "finer than a microsecond"),
        ("2024-01-01", "9999-12-31", "UTC", "outside the years 1 to 9999"),
    ],
)
def test_a_bad_range_says_what_is_wrong(start, end, timezone, fault):
    with pytest.raises(UserError, match=fault):
        parse_range(start, end, timezone)


@given(st.from_regex(r"[09]{3}[019]-[01][12]-[03][01]([T ][02][034]:[056]0(Z|[+-][029]3)?)?", fullmatch=True))
def test_any_bound_gives_a_range_or_a_clear_error(text):
    try:
        start, end = parse_range(text, "9999-12-30", "Pacific/Apia")
    except UserError:
        return
    assert start < end
