from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim
from hypothesis import given
from hypothesis import strategies as st

from support.zones import near_a_change, utc
from swale.errors import UserError
from swale.periods.cron import Cron, cron, firing_partition, schedule_notes
from swale.periods.partitions import Grid
from swale.periods.zones import utc_text

PARIS, NEW_YORK = "Europe/Paris", "America/New_York"
MINUTES = st.sampled_from(["0", "30", "*/15", "10,40", "50-59/3"])
HOURS = st.sampled_from(["*", "*/2", "0", "1", "2", "1-3", "0,23", "0-23"])


def days(expression, after, n):
    return [utc_text(t)[5:10] for t in Cron(expression).upcoming(utc(after), n)]


@pytest.mark.parametrize(
    ("expression", "timezone", "after", "following"),
    [
        ("0 9 * * *", "UTC", "2026-03-27T12:00", ["03-28T09:00"]),
        ("0 9 * * *", PARIS, "2026-03-27T12:00", ["03-28T08:00", "03-29T07:00"]),
        ("30 2 * * *", PARIS, "2026-03-28T12:00", ["03-29T01:00", "03-30T00:30"]),
        ("30 2 * * *", PARIS, "2026-10-24T12:00", ["10-25T00:30", "10-26T01:30"]),
        ("30 2 * * *", PARIS, "2026-10-25T01:10", ["10-26T01:30"]),
        ("0 30 2 * * *", PARIS, "2026-03-28T12:00", ["03-29T01:00", "03-30T00:30"]),
        ("0 30 2 * * *", PARIS, "2026-10-24T12:00", ["10-25T00:30", "10-26T01:30"]),
        ("*/20 2 * * *", PARIS, "2026-03-28T12:00", ["03-29T01:00", "03-30T00:00"]),
        ("0 * * * *", PARIS, "2026-10-24T23:30", ["10-25T00:00", "10-25T01:00", "10-25T02:00"]),
        ("*/15 * * * *", PARIS, "2026-10-25T00:40", ["10-25T00:45", "10-25T01:00", "10-25T01:15"]),
        ("*/15 * * * *", PARIS, "2026-03-29T00:40", ["03-29T00:45", "03-29T01:00", "03-29T01:15"]),
        ("30 * * * *", PARIS, "2026-03-29T00:00", ["03-29T00:30", "03-29T01:30"]),
        ("30 2 * * *", NEW_YORK, "2021-03-13T12:00", ["03-14T07:00", "03-15T06:30"]),
        ("30 1 * * *", NEW_YORK, "2024-11-02T12:00", ["11-03T05:30", "11-04T06:30"]),
        ("0 0 * * *", "America/Sao_Paulo", "2018-11-03T12:00", ["11-04T03:00", "11-05T02:00"]),
    ],
)
def test_occurrences_follow_the_clocks_of_the_zone(expression, timezone, after, following):
    found = Cron(expression, timezone).upcoming(utc(after), len(following))
    assert [utc_text(t)[5:16] for t in found] == following


def test_after_and_before_are_strict():
    hourly = Cron("0 * * * *")
    assert [hourly.after(t) for t in (3599.5, 3600, 3600.5)] == [3600, 7200, 7200]
    assert [hourly.before(t) for t in (3599.5, 3600, 3600.5)] == [0, 0, 3600]


def test_there_is_no_occurrence_outside_the_calendar():
    yearly = Cron("0 0 1 7 *", PARIS)
    assert yearly.after(utc("9999-08-01")) is yearly.before(utc("0001-06-01")) is None
    assert len(yearly.upcoming(utc("9997-08-01"), 5)) == 2


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("@yearly", "0 0 1 1 *"),
        ("@annually", "0 0 1 1 *"),
        ("@monthly", "0 0 1 * *"),
        ("@weekly", "0 0 * * 7"),
        (" @DAILY ", "0 0 * * *"),
        ("@hourly", "0 0 * * * *"),
        ("0 0 ? * wed", "0 0 * * 3"),
        ("0 0 5 jan-Mar ?", "0 0 5 1,2,3 *"),
        ("0 0 * * 5#L", "0 0 * * 5L"),
        ("0 0 * * fri#l,MONL", "0 0 * * 1L,5L"),
        ("0 0 * * SAT-SUN", "0 0 * * 0,6"),
        ("0 0 1-7 * +MON", "0 0 * * 1#1"),
        ("5-59/20 * * * *", "5,25,45 * * * *"),
    ],
)
def test_other_spellings_fire_as_the_plain_one_does(typed, plain):
    assert Cron(typed).upcoming(0, 20) == Cron(plain).upcoming(0, 20)


def test_two_restricted_day_fields_need_only_one_to_match():
    first_week = [f"12-0{day}" for day in range(1, 8)]
    assert days("0 10 1-7 * 1", "2024-12-01", 11) == [*first_week, "12-09", "12-16", "12-23", "12-30"]
    assert days("0 0 30 2 MON", "2026-01-01", 1) == ["02-02"]


def test_a_stepped_star_restricts_its_day_field():
    assert days("0 14 */10 * 1-5", "2025-06-01", 3) == ["06-01", "06-02", "06-03"]
    assert days("0 14 */10 * +1-5", "2025-06-01", 2) == ["06-11", "07-01"]


def test_rare_dates_are_found():
    assert Cron("0 0 29 2 *").after(utc("2096-03-01")) == utc("2104-02-29")
    assert Cron("0 0 29 2 +MON").before(utc("2112-01-01")) == utc("2072-02-29")
    assert days("0 0 L * *", "2024-02-01", 2) == ["02-29", "03-31"]


@pytest.mark.parametrize(
    ("expression", "fault"),
    [
        ("", "five fields .* and has 0"),
        ("not-a-cron", "five fields"),
        ("0 0 0 * * * 2026", "and has 7"),
        ("@dayly", "did you mean `@daily`"),
        ("@reboot", "the nicknames are"),
        ("61 * * * *", "bad minute `61`; it takes 0-59"),
        ("60 * * * * *", "bad second"),
        ("0 5-2 * * *", "bad hour `5-2`.*does not wrap round"),
        ("0 0 0 * *", "bad day-of-month"),
        ("0 0 * foo *", "bad month `foo`"),
        ("0 0 * * +", "bad day-of-week"),
        ("*/0 * * * *", "bad minute"),
        ("5/5 * * * *", "needs a range or a star"),
        ("0 0 15W * *", r"`W` \(nearest weekday\) is not supported"),
        ("0 0 LW * *", "`W`"),
        *[(f"0 0 {date}", "never fires") for date in ("30 2 *", "31 2 *", "31 4 *", "1 * +1#2")],
        ("0 0 1* * *", "a star stands alone"),
        ("0 0 * * 0*", "a star stands alone"),
        pytest.param("1" * 5000 + " * * * *", "too long", id="endless"),
    ],
)
def test_a_bad_expression_says_what_is_wrong(expression, fault):
    with pytest.raises(UserError, match=fault):
        Cron(expression)


@given(st.lists(st.just("*") | st.text("0127*/-,#LW?+", min_size=1, max_size=4), min_size=5, max_size=6))
def test_any_expression_fires_or_is_refused(fields):
    try:
        parsed = Cron(" ".join(fields))
    except UserError:
        return
    assert parsed.before(0) < 0 < parsed.after(0)


@given(
    st.tuples(
        st.sampled_from(["", "*/20", "7"]),
        MINUTES,
        HOURS,
        st.sampled_from(["*", "1", "L", "10-20"]),
        st.sampled_from(["*", "2", "1-12/5"]),
        st.sampled_from(["*", "1-5", "5L", "0#5"]),
    ).map(" ".join),
    st.integers(0, 2**31),
)
def test_in_utc_the_occurrences_are_cronsims(expression, t):
    parsed, start = Cron(expression), datetime.fromtimestamp(t, UTC)
    assert parsed.upcoming(t, 5) == [when.timestamp() for when in islice(CronSim(expression, start), 5)]
    assert parsed.before(t) == next(CronSim(expression, start, reverse=True)).timestamp()


def watching_the_clock(minute, hour, timezone, first, last):
    """The occurrences in (first, last], found by looking at the clock every half minute."""
    matches = CronSim(f"{minute} {hour} * * *", datetime.now(UTC))
    wildcard, tick = hour[0] == "*" or hour == "0-23", timedelta(seconds=30)
    found, highest, previous = [], None, None
    for t in range(first // 30 * 30 - 86_400, last + 1, 30):
        now = datetime.fromtimestamp(t, ZoneInfo(timezone)).replace(tzinfo=None)
        since = (previous if wildcard else highest) or now
        if wildcard and (now < since or (now - since - tick).seconds % 3600 == 0):
            since = now - tick
        passed = (now - tick * n for n in range((now - since) // tick))
        if t > first and any(
            time.hour in matches.hours and time.minute in matches.minutes and not time.second
            for time in passed
        ):
            found.append(t)
        highest, previous = max(highest or now, now), now
    return found


@given(MINUTES, HOURS, near_a_change())
def test_both_directions_and_the_count_agree_with_watching_the_clock(minute, hour, place):
    timezone, t = place
    parsed, first, last = Cron(f"{minute} {hour} * * *", timezone), t - 20_000, t + 20_000
    expected = watching_the_clock(minute, hour, timezone, first, last)
    earlier, later = [o for o in expected if o < t], [o for o in expected if o > t]
    assert [o for o in parsed.upcoming(first, len(expected) + 1) if o <= last] == expected
    assert [parsed.before(o) for o in expected[1:]] == expected[:-1]
    assert parsed.after(t) == later[0] if later else parsed.after(t) > last
    assert parsed.before(t) == earlier[-1] if earlier else parsed.before(t) <= first
    assert (parsed.count(first, last), parsed.count(t, last)) == (len(expected), len(later))


@pytest.mark.parametrize(
    ("expression", "kind", "firing", "key"),
    [
        ("0 2 * * *", "daily", "2026-09-16T02:00", "20260915"),
        ("0 */12 * * *", "daily", "2026-09-16T12:00", "20260916"),
        ("0 * * * *", "hourly", "2026-09-16T00:00", "20260915T23"),
        ("0 2 * * *", "hourly", "2026-09-16T02:00", "20260915T02"),
        ("0 2 * * 1-5", "daily", "2026-09-21T02:00", "20260918"),
        ("0 0 1 * *", "daily", "2026-10-01T00:00", "20260901"),
    ],
)
def test_a_firing_runs_the_partition_of_the_previous_occurrence(expression, kind, firing, key):
    assert firing_partition(cron(expression), Grid(kind), utc(firing)) == (key, None)


def test_the_intervals_of_an_unpartitioned_schedule_meet_across_a_gap():
    nightly, grid = cron("0 2 * * *", NEW_YORK), Grid("none", NEW_YORK)
    firings = [firing_partition(nightly, grid, t) for t in nightly.upcoming(utc("2024-03-10"), 2)]
    assert [(key, span.start.isoformat(), span.end.isoformat()) for key, span in firings] == [
        ("20240310T070000", "2024-03-09T02:00:00-05:00", "2024-03-10T03:00:00-04:00"),
        ("20240311T060000", "2024-03-10T03:00:00-04:00", "2024-03-11T02:00:00-04:00"),
    ]


@pytest.mark.parametrize("timezone", [NEW_YORK, "Australia/Lord_Howe", "Pacific/Chatham", "America/Havana"])
@pytest.mark.parametrize(("expression", "kind"), [("@hourly", "hourly"), ("@daily", "daily")])
def test_a_matching_schedule_runs_each_partition_of_a_year_once(timezone, expression, kind):
    schedule, grid, year = cron(expression, timezone), Grid(kind, timezone), Grid("yearly", timezone)
    whole = year.interval("2026")
    keys = list(grid.covering(whole))
    firings = schedule.upcoming(whole.start.timestamp(), len(keys))
    assert [firing_partition(schedule, grid, t)[0] for t in firings] == keys


@pytest.mark.parametrize(
    ("expression", "kind", "said"),
    [
        ("0 2 * * *", "daily", []),
        ("5 * * * *", "hourly", []),
        ("*/15 * * * *", "15m", []),
        ("@weekly", "weekly", []),
        ("0 0 L * *", "monthly", []),
        ("@yearly", "yearly", []),
        ("0 2 * * 1-5", "none", []),
        ("0 2 * * 1-5", "daily", ["unrun, such as `20260103`"]),
        ("0 2 * * *", "hourly", ["unrun"]),
        ("0 * * 1-11 *", "hourly", ["unrun"]),
        ("0-58 * * * *", "1m", ["unrun"]),
        ("0 0 30 * *", "monthly", ["unrun, such as `202602`"]),
        ("0 */12 * * *", "daily", ["more than once"]),
        ("0 9,17 * * MON", "daily", ["unrun", "more than once"]),
        ("0 10 1-7 * 1", "none", ["either `1-7` or `1`; write `+1`"]),
        ("0 10 1-7 * +1", "monthly", []),
        ("0 14 */10 * 1-5", "none", ["either", "stepped star `*/10`"]),
        ("0 0 * * */2", "none", ["afresh each week"]),
    ],
)
def test_a_surprising_schedule_gets_notes(expression, kind, said):
    notes = schedule_notes(cron(expression, NEW_YORK), Grid(kind, NEW_YORK))
    assert len(notes) == len(said)
    assert all(words in note for words, note in zip(said, notes, strict=True))
