from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo, available_timezones

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.zones import CHANGES, near_a_change, utc
from swale.errors import UserError
from swale.periods import wallclock
from swale.periods.interval import Interval
from swale.periods.keys import sort_key
from swale.periods.partitions import Grid

NEW_YORK = "America/New_York"
KINDS = st.sampled_from(["1m", "7m", "15m", "90m", "hourly", "daily", "weekly", "monthly", "yearly"])


def bounds(interval):
    return interval.start.isoformat(), interval.end.isoformat()


@pytest.mark.parametrize(
    ("kind", "key", "start", "end"),
    [
        ("yearly", "2026", "2026-01-01T00:00:00-05:00", "2027-01-01T00:00:00-05:00"),
        ("monthly", "202611", "2026-11-01T00:00:00-04:00", "2026-12-01T00:00:00-05:00"),
        ("weekly", "20261026", "2026-10-26T00:00:00-04:00", "2026-11-02T00:00:00-05:00"),
        ("daily", "20261101", "2026-11-01T00:00:00-04:00", "2026-11-02T00:00:00-05:00"),
        ("hourly", "20261101T01b", "2026-11-01T01:00:00-05:00", "2026-11-01T02:00:00-05:00"),
        ("15m", "20261101T0115b", "2026-11-01T01:15:00-05:00", "2026-11-01T01:30:00-05:00"),
        ("6h", "20261101T0100b", "2026-11-01T01:00:00-05:00", "2026-11-01T07:00:00-05:00"),
    ],
)
def test_each_kind_has_its_key_and_bounds_in_the_zone(kind, key, start, end):
    grid = Grid(kind, NEW_YORK)
    assert grid.at(utc("2026-11-01T06:20")) == key
    assert bounds(grid.interval(key)) == (start, end)


@pytest.mark.parametrize(
    ("timezone", "day", "hours"),
    [
        (NEW_YORK, "20260308", 23),
        (NEW_YORK, "20261101", 25),
        ("Asia/Kolkata", "20260308", 24),
        ("America/Sao_Paulo", "20181104", 23),
        ("America/Havana", "20241103", 25),
        ("Australia/Lord_Howe", "20241006", 24),
        ("Australia/Lord_Howe", "20250406", 24),
    ],
)
def test_a_day_is_made_of_exactly_its_own_hours(timezone, day, hours):
    hourly, whole = Grid("hourly", timezone), Grid("daily", timezone).interval(day)
    keys = list(hourly.covering(whole))
    assert len(set(keys)) == len(keys) == hours
    assert {key[:8] for key in keys} == {day}
    assert hourly.span(keys[0], 0, hours - 1) == whole


def test_a_day_that_never_took_place_is_no_partition():
    grid = Grid("daily", "Pacific/Apia")
    assert grid.shift("20111229", 1) == "20111231"
    assert grid.shift("20120101", -3) == "20111228"
    with pytest.raises(UserError, match="the nearest is `20111231`"):
        grid.key("2011-12-30")


@pytest.mark.parametrize(
    ("kind", "typed", "key"),
    [
        ("yearly", "2026", "2026"),
        ("monthly", "2026-09", "202609"),
        ("weekly", "2026-09-14", "20260914"),
        ("weekly", "2026-W38", "20260914"),
        ("daily", "2026-09-15", "20260915"),
        ("daily", "2026-09-15T00:00:00-04:00", "20260915"),
        ("daily", "0999-01-02", "09990102"),
        ("hourly", "2026-09-15T02", "20260915T02"),
        ("hourly", "2026-09-15 02:00:00", "20260915T02"),
        ("hourly", "2026-11-01T01:00", "20261101T01"),
        ("hourly", "2026-11-01T01:00b", "20261101T01b"),
        ("hourly", "2026-11-01T06:00Z", "20261101T01b"),
        ("15m", "2026-09-15T02:15", "20260915T0215"),
        ("none", "banana", "banana"),
        ("none", "20269999", "20269999"),
        ("none", "2026-09-15", "20260915"),
        ("none", "2026-09-16T04:00:00+02:00", "20260916T020000"),
    ],
)
def test_every_spelling_means_one_key(kind, typed, key):
    assert Grid(kind, NEW_YORK).key(typed) == key


@pytest.mark.parametrize(
    ("kind", "typed", "advice"),
    [
        ("daily", "banana", "YYYYMMDD, and one is `20260914`"),
        ("daily", "20260230", "YYYYMMDD, and one is"),
        ("daily", "20260915T02", "nearest is `20260915`"),
        ("daily", "2026-09-15T00:00Z", "nearest is `20260914`"),
        ("weekly", "2026-09-15", "a Monday, and the nearest is `20260914`"),
        ("monthly", "2026-09-01", "YYYYMM, and the nearest is `202609`"),
        ("hourly", "20260915", "YYYYMMDDTHH, and the nearest is `20260915T00`"),
        ("hourly", "20260308T02", "nearest is `20260308T03`"),
        ("hourly", "20260915T01b", "nearest is `20260915T01`"),
        ("hourly", "2026-09-15T02:30", "nearest is `20260915T02`"),
        ("15m", "20260915T0220", "YYYYMMDDTHHMM, and the nearest is `20260915T0215`"),
        ("none", "2026-02-30", "not a real date"),
        ("none", "a/b", "not a partition key"),
    ],
)
def test_a_key_off_the_grid_is_refused_with_a_real_one(kind, typed, advice):
    with pytest.raises(UserError, match=advice):
        Grid(kind, NEW_YORK).key(typed)


def test_partitions_before_the_start_have_bounds_and_do_not_exist():
    grid = Grid("daily", start="2026-09-15")
    assert grid.start == grid.key("20260915") == "20260915"
    assert [grid.exists(key) for key in ("20260914", "20260915", "banana")] == [False, True, False]
    assert list(grid.covering(grid.span("20260915", -2, 0))) == ["20260913", "20260914", "20260915"]
    with pytest.raises(UserError, match="before the graph's first partition, `20260915`"):
        grid.key("2026-09-14")


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (("dayly",), "did you mean `daily`"),
        (("Daily",), "did you mean `daily`"),
        *[((kind,), "not a kind of partition") for kind in ("", "0m", "90s", "-5m", "9999999999m")],
        (("daily", "Mars/Olympus"), "not a time zone"),
        (("weekly", "UTC", "20260915"), "nearest is `20260914`"),
        (("none", "UTC", "20260915"), "without `partition`"),
    ],
)
def test_a_grid_checks_its_arguments(arguments, fault):
    with pytest.raises(UserError, match=fault):
        Grid(*arguments)


def test_without_partitions_only_a_key_with_both_ends_has_an_interval():
    grid, key = Grid("none", NEW_YORK), "20240310T050000_20240311T040000"
    assert grid.interval("none") is grid.interval("20240310T050000") is None
    assert grid.key(key) == key
    assert bounds(grid.interval(key)) == ("2024-03-10T00:00:00-05:00", "2024-03-11T00:00:00-04:00")
    with pytest.raises(UserError, match="has no `partition`"):
        grid.shift("none", -1)


def test_a_long_shift_lands_on_the_calendar_or_says_that_it_left_it():
    assert Grid("1m").shift("20000101T0000", 146_097 * 1440 * 10) == "60000101T0000"
    for kind in ("1m", "hourly", "daily", "weekly", "monthly", "yearly"):
        grid = Grid(kind, NEW_YORK)
        for n in (10**18, -(10**18)):
            with pytest.raises(UserError, match="outside the years 1 to 9999"):
                grid.shift(grid.at(0), n)


def test_an_interval_is_covered_by_all_that_share_time_with_it():
    day = Grid("daily", NEW_YORK).interval("20260915")
    assert list(Grid("daily").covering(day)) == ["20260915", "20260916"]
    assert list(Grid("daily").covering(Interval(day.start, day.start))) == []


@pytest.mark.parametrize(
    ("inner", "outer", "fits"),
    [
        (("daily",), ("daily",), True),
        (("daily",), ("daily", "Etc/UTC"), True),
        (("daily",), ("daily", "Europe/London"), False),
        (("daily", "Europe/Athens"), ("daily", "Asia/Jerusalem"), False),
        (("daily",), ("hourly",), False),
        (("hourly",), ("daily", NEW_YORK), True),
        (("hourly",), ("daily", "Asia/Kolkata"), False),
        (("hourly", "Australia/Lord_Howe"), ("daily", "Australia/Lord_Howe"), True),
        (("15m",), ("hourly", "Asia/Kathmandu"), True),
        (("7m",), ("hourly",), False),
        (("6h",), ("daily",), True),
        (("6h", NEW_YORK), ("daily", NEW_YORK), False),
        (("daily",), ("weekly",), True),
        (("weekly",), ("monthly",), False),
        (("weekly",), ("yearly",), False),
        (("monthly",), ("yearly",), True),
        (("daily",), ("none",), True),
        (("none",), ("daily",), False),
    ],
)
def test_a_grid_knows_whether_it_nests_in_another(inner, outer, fits):
    assert Grid(*inner).fits_within(Grid(*outer)) is fits


def check_tiling(grid, t):
    keys = [grid.shift(grid.at(t), n) for n in range(-3, 4)]
    intervals = [grid.interval(key) for key in keys]
    assert len(set(keys)) == len(keys)
    assert intervals[3].start.timestamp() <= t < intervals[3].end.timestamp()
    assert all(earlier.start < earlier.end == later.start for earlier, later in pairwise(intervals))
    for key, interval in zip(keys, intervals, strict=True):
        assert grid.key(key) == grid.at(interval.start.timestamp()) == key
        assert grid.at(interval.end.timestamp() - 0.5) == key
        local = datetime.fromtimestamp(interval.start.timestamp(), ZoneInfo(grid.timezone))
        assert local.strftime("%Y%m%dT%H%M").startswith(key.removesuffix("b"))
        assert local.utcoffset() == interval.start.utcoffset()


@given(KINDS, near_a_change())
def test_partitions_tile_time_and_their_keys_lead_back_to_them(kind, place):
    check_tiling(Grid(kind, place[0]), place[1])


def test_hours_and_days_tile_at_the_changes_of_every_zone():
    kinds_of_change = {}
    for name in sorted(name for name in available_timezones() if "/" in name):
        tz = ZoneInfo(name)
        for year in range(1970, 2027, 8):
            for t in wallclock.changes(tz, int(utc(f"{year}-01-01")), int(utc(f"{year + 1}-01-01"))):
                kinds_of_change[wallclock.offset(tz, t - 1), wallclock.offset(tz, t), t % 86_400] = name, t
    assert len(kinds_of_change) > 100
    for name, t in kinds_of_change.values():
        check_tiling(Grid("hourly", name), t)
        check_tiling(Grid("daily", name), t)


@given(KINDS, near_a_change(CHANGES))
def test_sort_keys_are_in_the_order_of_time(kind, place):
    grid = Grid(kind, place[0])
    keys = list(grid.covering(grid.span(grid.at(place[1]), -10, 10)))
    assert len(keys) == 21
    assert sorted(keys, key=sort_key) == keys


@given(KINDS | st.just("none"), st.text("0123456789-T:bZW+ ", max_size=22) | st.text(max_size=8))
def test_any_text_gives_a_key_or_a_clear_error(kind, text):
    grid = Grid(kind, "Pacific/Apia")
    try:
        key = grid.key(text)
    except UserError:
        return
    assert grid.key(key) == key


@pytest.mark.parametrize("timezone", ["Asia/Tokyo", "America/Los_Angeles"])
def test_the_ends_of_the_calendar_have_partitions(timezone):
    grid = Grid("daily", timezone)
    assert grid.interval(grid.key("0001-01-01")).end.day == 2
    assert grid.interval(grid.key("9999-12-30")).end.day == 31
    with pytest.raises(UserError, match="outside the years"):
        grid.interval("99991231")


@pytest.mark.parametrize(
    ("kind", "key"), [("yearly", "2013"), ("monthly", "201301"), ("hourly", "20130101T00")]
)
def test_a_start_may_be_the_date_on_which_a_partition_begins(kind, key):
    assert Grid(kind, "America/New_York", "2013-01-01").start == key
