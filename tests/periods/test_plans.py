from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.zones import CHANGES, WIDE_REPEATS, near_a_change, utc
from swale.errors import UserError
from swale.periods.keys import check_key_syntax, sort_key
from swale.periods.partitions import Grid
from swale.periods.plans import Plan, plan_clipped, plan_on_grid

NEW_YORK = "America/New_York"
LATER = utc("2200-01-01")
HOUR, MICROSECOND = timedelta(hours=1), timedelta(microseconds=1)
LENGTHS = {
    "15m": 900,
    "90m": 5400,
    "hourly": 3600,
    "daily": 86_400,
    "weekly": 6e5,
    "monthly": 3e6,
    "yearly": 3e7,
}


def keys(plan):
    return [part.key for part in plan.slices()]


@pytest.mark.parametrize(
    ("start", "end", "kind", "timezone", "hours"),
    [
        ("2024-02-29", "2024-02-29", "daily", "UTC", [24]),
        ("2019-01-01", "2024-12-31", "daily", "UTC", [24] * 2192),
        ("2019-01-01", "2020-12-31", "daily", "UTC", [24] * 731),
        ("2024-01-31T12:00:00Z", "2024-03-02T12:00:00Z", "monthly", "UTC", [12, 696, 36]),
        ("2023-12-31", "2024-02-01", "monthly", "UTC", [24, 744, 24]),
        ("2023-07-01", "2025-01-01", "yearly", "UTC", [4416, 8784, 24]),
        ("2024-03-06", "2024-03-12", "weekly", "UTC", [120, 48]),
        ("2024-03-09", "2024-03-11", "daily", NEW_YORK, [24, 23, 24]),
        ("2024-11-02", "2024-11-04", "daily", NEW_YORK, [24, 25, 24]),
        ("2024-03-10", "2024-03-10", "hourly", NEW_YORK, [1] * 23),
        ("2024-11-03", "2024-11-03", "hourly", NEW_YORK, [1] * 25),
        ("2018-11-03", "2018-11-05", "daily", "America/Sao_Paulo", [24, 23, 24]),
        ("2011-12-29", "2011-12-30", "daily", "Pacific/Apia", [24]),
        ("2011-12-29", "2011-12-31", "daily", "Pacific/Apia", [24, 24]),
        ("2024-10-06", "2024-10-06", "hourly", "Australia/Lord_Howe", [1] * 23 + [0.5]),
        ("2024-03-10", "2024-03-10", "6h", NEW_YORK, [6, 6, 6, 5]),
        ("2024-03-10T05:00:00Z", "2024-03-11T04:00:00Z", "daily", NEW_YORK, [23]),
        ("2024-01-01T00:00:00Z", "2024-01-01T03:00:00Z", "hourly", "UTC", [1, 1, 1]),
        ("2024-01-01T00:20:00Z", "2024-01-01T02:20:00Z", "1.5h", "UTC", [1.5, 0.5]),
        ("2024-01-01", "2024-01-03", "2d", "UTC", [48, 24]),
        ("2024-01-01", "2024-01-01", "9" * 30 + "h", "UTC", [24]),
    ],
)
def test_a_clipped_plan_cuts_exactly_the_range(start, end, kind, timezone, hours):
    plan = plan_clipped(kind, timezone, start, end)
    assert plan.count == len(hours)
    assert [(part.end - part.start) / HOUR for part in plan.slices()] == hours


def test_months_are_counted_across_years():
    assert plan_clipped("monthly", "UTC", "2019-01-01", "2025-12-31").count == 84


def test_both_passes_of_an_hour_have_their_own_offset_and_key():
    parts = list(plan_clipped("hourly", NEW_YORK, "2024-11-03", "2024-11-03").slices())[1:3]
    assert [(part.start.isoformat(), part.key) for part in parts] == [
        ("2024-11-03T01:00:00-04:00", "20241103T050000_20241103T060000"),
        ("2024-11-03T01:00:00-05:00", "20241103T060000_20241103T070000"),
    ]


def test_a_plan_goes_down_to_microseconds():
    plan = plan_clipped("3us", "UTC", "2024-01-01T00:00:00.000001Z", "2024-01-01T00:00:00.000008Z")
    assert [(part.end - part.start) // MICROSECOND for part in plan.slices()] == [3, 3, 1]
    assert plan.slice(0).key == "20240101T000000u000001_20240101T000000u000004"


@pytest.mark.parametrize("kind", ["0s", "-1h", "1ns", "1.1us", "0.5ns", "nonsense", "", "none", "1h "])
def test_a_kind_that_is_no_positive_whole_microseconds_is_refused(kind):
    with pytest.raises(UserError, match="is not a kind of partition"):
        plan_clipped(kind, "UTC", "2024-01-01", "2024-01-02")


def test_a_key_does_not_depend_on_the_rest_of_the_range():
    short, long = (plan_clipped("daily", "UTC", "2024-01-01", end) for end in ("2024-01-04", "2025-01-04"))
    assert keys(short) == keys(long)[:4]
    assert plan_clipped("daily", "UTC", "2024-01-01T00:01", "2024-01-04").index(keys(short)[0]) is None


def test_the_largest_plan_answers_at_once_from_either_end():
    plan = plan_clipped("1us", "UTC", "0001-01-01", "9998-12-31")
    assert [part.start.microsecond for part in islice(plan.slices(), 3)] == [0, 1, 2]
    assert [part.start.microsecond for part in islice(plan.slices(reverse=True), 2)] == [999_999, 999_998]
    assert plan.index(plan.slice(10**17).key) == 10**17


def test_a_page_of_a_huge_plan_is_reached_without_walking():
    plan = plan_clipped("1us", "UTC", "2000-01-01", "2025-12-31")
    assert plan.count == 820_540_800_000_000
    assert [part.start.microsecond for part in islice(plan.slices(offset=2), 3)] == [2, 3, 4]
    assert list(plan.slices(reverse=True, offset=plan.count - 1)) == [plan.slice(0)]
    assert list(plan.slices(offset=plan.count)) == []
    with pytest.raises(IndexError):
        plan.slice(plan.count)


def test_a_billion_partitions_of_a_grid_are_counted_without_walking():
    plan, _ = plan_on_grid(Grid("1m", NEW_YORK), "2000-01-01", "3999-12-31", utc("5000-01-01"))
    assert plan.count == 5 * 146_097 * 1440
    assert plan.index("39991231T2359") == plan.count - 1


def test_a_grid_plan_has_the_grids_keys_and_no_notes_when_it_fits():
    plan, notes = plan_on_grid(Grid("daily", NEW_YORK), "2026-03-07", "2026-03-09", LATER)
    assert (keys(plan), notes) == (["20260307", "20260308", "20260309"], [])
    assert [plan.index(key) for key in ("20260306", "20260310", "2026-03-08", "x")] == [None] * 4


def test_keys_can_be_the_ends_of_a_range():
    plan, _ = plan_on_grid(Grid("hourly", NEW_YORK), "20261101T01b", "20261101T02", LATER)
    assert keys(plan) == ["20261101T01b", "20261101T02"]


def test_a_cut_partition_is_taken_whole_and_said():
    plan, notes = plan_on_grid(Grid("monthly"), "2026-01-15", "2026-03-02", LATER)
    assert keys(plan) == ["202601", "202602", "202603"]
    assert notes == [
        f"the range cuts partition `{key}`, which is taken whole" for key in ("202601", "202603")
    ]
    assert len(plan_on_grid(Grid("monthly"), "2026-01-15", "2026-01-16", LATER)[1]) == 1


def test_partitions_that_cannot_run_are_left_out_and_said():
    grid = Grid("daily", start="20260110")
    plan, notes = plan_on_grid(grid, "2026-01-01T12:00", "2026-01-12T12:00", utc("2026-01-12"))
    assert keys(plan) == ["20260110", "20260111"]
    assert notes == [
        "9 partitions, `20260101` to `20260109`, are left out: the graph starts at `20260110`",
        "partition `20260112` is left out: its interval has not ended",
    ]


@pytest.mark.parametrize(
    ("start", "end", "fault"),
    [
        ("2025-01-01", "2025-01-02", "nothing to backfill .* the graph starts at"),
        ("2026-02-01", "2026-02-03", "nothing to backfill .* have not ended"),
        ("2026-01-20", "2026-01-15", "is empty"),
    ],
)
def test_a_range_with_nothing_to_run_says_why(start, end, fault):
    with pytest.raises(UserError, match=fault):
        plan_on_grid(Grid("daily", start="20260110"), start, end, utc("2026-02-01T12:00"))


def test_a_plan_made_by_hand_is_checked():
    noon = datetime(2026, 1, 1, 12, tzinfo=UTC)
    with pytest.raises(UserError, match="need a zone or an offset"):
        Plan(noon.replace(tzinfo=None), noon + HOUR)
    with pytest.raises(UserError, match="is empty"):
        Plan(noon, noon)
    with pytest.raises(UserError, match="not made of whole daily partitions"):
        Plan(noon, noon + HOUR, clipped=False)


@st.composite
def ranges(draw, changes):
    timezone, middle = draw(near_a_change(changes))
    kind = draw(st.sampled_from(list(LENGTHS)))
    reach = st.integers(1, int(LENGTHS[kind] * 8e6)).map(lambda micros: micros * MICROSECOND)
    centre = datetime.fromtimestamp(middle, UTC)
    return kind, timezone, centre - draw(reach), centre + draw(reach)


def check_plan(plan):
    parts = list(plan.slices())
    assert len(parts) == plan.count
    assert (parts[0].start, parts[-1].end) == (plan.start, plan.end)
    assert all(part.start < part.end for part in parts)
    assert all(earlier.end == later.start for earlier, later in pairwise(parts))
    assert list(plan.slices(reverse=True)) == parts[::-1]
    grid = Grid("none" if plan.clipped else plan.partition, plan.timezone)
    for i, part in enumerate(parts):
        assert (plan.slice(i), plan.index(part.key)) == (part, i)
        assert {plan.index(part.key, guess) for guess in (i - 1, i, i + 1)} == {i}
        interval = grid.interval(grid.key(check_key_syntax(part.key)))
        assert (interval.start, interval.end) == (part.start, part.end)
    restored = msgspec.json.decode(msgspec.json.encode(plan), type=Plan)
    assert restored == plan
    assert list(restored.slices()) == parts


@given(ranges(CHANGES + WIDE_REPEATS))
def test_a_clipped_plan_tiles_its_range_in_any_zone(drawn):
    kind, timezone, start, end = drawn
    plan = plan_clipped(kind, timezone, start.isoformat(), end.isoformat())
    check_plan(plan)
    assert (plan.start, plan.end) == (start, end)
    assert sorted(keys(plan), key=sort_key) == keys(plan)


@given(ranges(CHANGES + WIDE_REPEATS))
def test_a_grid_plan_tiles_the_partitions_that_its_range_touches_in_any_zone(drawn):
    kind, timezone, start, end = drawn
    plan, _ = plan_on_grid(Grid(kind, timezone), start.isoformat(), end.isoformat(), LATER)
    check_plan(plan)
    assert plan.slice(0).start <= start < plan.slice(0).end
    assert plan.slice(-1).start < end <= plan.slice(-1).end
