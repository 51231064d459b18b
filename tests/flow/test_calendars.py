import random
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from support.flow_runs import Hand
from swale.errors import UserError
from swale.flow import Calendar, IllegalMove, Task, Window

HOUR = 3600
OFFICE = Calendar([Window(time(9), time(17))])


def test_a_window_is_open_at_its_start_and_closed_at_its_end():
    times = 9 * HOUR - 1, 9 * HOUR, 17 * HOUR - 1, 17 * HOUR
    assert [OFFICE.is_open(at) for at in times] == [False, True, True, False]


@pytest.mark.parametrize("bound", [time, lambda hour: hour * HOUR, lambda hour: f"{hour:02}:00"])
def test_the_moment_between_neighbouring_windows_is_in_exactly_the_second(bound):
    windows = Window(bound(9), bound(12)), Window(bound(12), bound(15))
    assert [window.contains(12 * HOUR) for window in windows] == [False, True]


def test_a_window_through_the_night_belongs_to_the_day_on_which_it_starts():
    calendar = Calendar(Window("22:00", "06:00", ["mon"]), "Europe/Paris")
    moments = [datetime.fromisoformat(f"2026-09-{day}") for day in ("14T05", "14T22", "15T05", "15T22")]
    assert list(map(calendar.is_open, moments)) == [False, True, True, False]


def test_a_calendar_without_windows_is_always_open():
    assert Calendar().next_open(5) == 5


def test_a_task_waits_for_its_window_and_goes_on_after_that_has_closed():
    run = Hand(Task("a", calendar=OFFICE))
    assert (run.next_batch(), run.next_wake(), run.why("a").until) == ([], 9 * HOUR, 9 * HOUR)
    with pytest.raises(IllegalMove, match="its next window opens at 1970-01-01T09:00:00Z"):
        run.start("a")
    run.clock.advance(9 * HOUR)
    assert run.start_all() == ["a"]
    run.clock.advance(9 * HOUR)
    run.finish("a")


def test_a_task_that_was_offered_starts_although_its_window_closed_a_moment_later():
    run = Hand(Task("a", calendar=OFFICE), Task("b", calendar=OFFICE))
    run.clock.advance(17 * HOUR - 0.001)
    assert run.next_batch() == ["a", "b"]
    run.clock.advance(0.002)
    run.start("a")
    assert run.next_batch() == []
    with pytest.raises(IllegalMove):
        run.start("b")


def test_a_window_opens_again_when_the_clock_is_set_back_into_it():
    run = Hand(Task("a", calendar=Calendar([Window(10, 20)])))
    run.clock.set(30)
    assert (run.next_batch(), run.next_wake(), run.why("a").text) == ([], None, "its last window has closed")
    run.clock.set(15)
    assert run.next_batch() == ["a"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Window(time(9), 100), "two instants or between two times of day"),
        (lambda: Window(100, 50), "before it starts"),
        (lambda: Window("nine", "17:00"), "`nine` cannot bound a window"),
        (lambda: Window(time(9, tzinfo=UTC), time(17)), "whose zone is the calendar's"),
        (lambda: Window("09:00", "17:00", [7]), "`7` is not a day"),
        (lambda: Calendar([], "Mars/Olympus"), "is not a time zone"),
    ],
)
def test_a_calendar_that_makes_no_sense_is_refused(make, message):
    with pytest.raises(UserError, match=message):
        make()


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("America/New_York", "2026-03-08T07:00Z"),
        ("America/New_York", "2026-11-01T06:00Z"),
        ("Australia/Lord_Howe", "2026-04-04T15:00Z"),
        ("Australia/Lord_Howe", "2026-10-03T15:30Z"),
        ("America/Havana", "2026-03-08T05:00Z"),
        ("America/Santiago", "2026-04-05T03:00Z"),
        ("Antarctica/Troll", "2026-10-25T01:00Z"),
        ("Pacific/Apia", "2011-12-30T10:00Z"),
    ],
)
def test_a_calendar_agrees_with_the_wall_clock_read_each_quarter_hour_across_a_change(zone, change):
    rng, change = random.Random(change), datetime.fromisoformat(change)
    quarter = timedelta(minutes=15)
    instants = [change + step * quarter for step in range(-96, 16 * 96)]
    walls = [instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for instant in instants]
    assert walls[96] - walls[95] != quarter
    for _ in range(25):
        opens = walls[95] + rng.randint(-8, 8) * quarter
        length = rng.choice([1, 2, 3, 6, 50, 96])
        weekly = {
            opens + timedelta(weeks=week) + step * quarter for week in range(4) for step in range(length)
        }
        calendar = Calendar(
            [Window(opens.time(), (opens + length * quarter).time(), [opens.weekday()])], zone
        )
        open_at = [
            instant.timestamp() for instant, wall in zip(instants, walls, strict=True) if wall in weekly
        ]
        for now in (
            instants[at].timestamp() + rng.choice([0, 1, 899]) for at in (0, *range(84, 108, 3), 191)
        ):
            expected = now if now - now % 900 in open_at else next(at for at in open_at if at > now)
            assert calendar.next_open(now) == expected, (calendar, now)
