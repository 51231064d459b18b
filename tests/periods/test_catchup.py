import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.zones import near_a_change, utc
from swale.periods.catchup import FiringPlan, Miss, missed, plan_firing
from swale.periods.cron import cron

HOURLY = cron("0 * * * *")
DAY = 86_400


def at(hour, minute=0, second=0):
    return utc("2026-05-01") + hour * 3600 + minute * 60 + second


@pytest.mark.parametrize(
    ("policy", "options", "due", "now", "runs", "miss"),
    [
        ("latest", {}, 7, at(12, 0, 30), [12], ("superseded", 7, 11)),
        ("all", {}, 7, at(12, 0, 30), [7, 8, 9, 10, 11, 12], None),
        ("all", {"limit": 2}, 7, at(12, 0, 30), [11, 12], ("catchup_max", 7, 10)),
        ("skip", {}, 7, at(12, 5), [], ("catchup_skip", 7, 12)),
        ("skip", {}, 7, at(12, 0, 30), [12], ("catchup_skip", 7, 11)),
        ("skip", {}, 12, at(12), [12], None),
        ("skip", {}, 12, at(12, 30), [], ("catchup_skip", 12, 12)),
        ("all", {"window": 7200}, 7, at(12, 0, 30), [11, 12], ("outside_window", 7, 10)),
        ("all", {"window": 7200}, 7, at(12), [10, 11, 12], ("outside_window", 7, 9)),
        ("latest", {"window": 60, "grace": 120}, 12, at(12, 1, 30), [12], None),
        ("latest", {"window": 60}, 11, at(12, 30), [], ("outside_window", 11, 12)),
        ("latest", {}, 13, at(12, 30), [], None),
    ],
)
def test_each_policy_runs_its_share_of_a_backlog(policy, options, due, now, runs, miss):
    plan = plan_firing(HOURLY, at(due), now, policy=policy, **{"limit": 10, "window": DAY} | options)
    misses = (Miss(miss[0], miss[2] - miss[1] + 1, at(miss[1]), at(miss[2])),) if miss else ()
    assert plan == FiringPlan(tuple(map(at, runs)), misses, at(13))


def test_without_a_window_the_latest_runs_however_late():
    due = utc("2026-05-01")
    plan = plan_firing(cron("@monthly"), due, due + 20 * DAY, policy="latest", limit=None, window=None)
    assert plan == FiringPlan((due,), (), utc("2026-06-01"))


def test_the_due_time_counts_even_if_the_cron_does_not_match_it():
    plan = plan_firing(HOURLY, at(7, 20), at(9), policy="all", limit=None, window=None)
    assert plan.occurrences == (at(7, 20), at(8), at(9))


def test_a_frozen_process_wakes_to_one_run():
    plan = plan_firing(cron("*/10 * * * * *"), at(1), at(2, 18), policy="latest", limit=None, window=None)
    assert plan.occurrences == (at(2, 18),)
    assert plan.misses == (Miss("superseded", 468, at(1), at(2, 17, 50)),)


def test_a_year_of_seconds_is_counted_exactly():
    due, now = utc("2025-01-01"), utc("2026-01-01")
    plan = plan_firing(cron("* * * * * *", "Europe/Paris"), due, now, policy="all", limit=2, window=100 * DAY)
    edge = now - 100 * DAY
    assert plan.occurrences == (now - 1, now)
    assert plan.misses == (
        Miss("outside_window", 265 * DAY, due, edge - 1),
        Miss("catchup_max", 100 * DAY - 1, edge, now - 2),
    )


def test_a_pause_is_one_miss_with_both_its_ends():
    assert missed(HOURLY, at(7), at(12), "paused") == Miss("paused", 6, at(7), at(12))
    assert missed(HOURLY, at(7, 0, 0.5), at(8, 59), "paused") == Miss("paused", 1, at(8), at(8))
    assert missed(HOURLY, at(7, 1), at(7, 59), "paused") is missed(HOURLY, at(8), at(7), "paused") is None


@given(
    expression=st.sampled_from(["*/10 * * * *", "30 1,2 * * *", "0 0 * * *", "15 */2 * * *"]),
    place=near_a_change(),
    downtime=st.floats(0, 2 * DAY),
    policy=st.sampled_from(["latest", "all", "skip"]),
    limit=st.none() | st.integers(1, 40),
    window=st.none() | st.integers(60, 2 * DAY),
    batch=st.integers(1, 30),
)
def test_batch_by_batch_each_occurrence_is_one_run_or_one_miss(
    expression, place, downtime, policy, limit, window, batch
):
    schedule = cron(expression, place[0])
    due = schedule.before(place[1] - downtime / 2)
    now = due + downtime
    backlog = [due, *schedule.upcoming(due, schedule.count(due, now))]
    recent = [t for t in backlog if window is None or t >= now - window]
    kept = {
        "latest": recent[-1:],
        "all": recent[-(limit or 0) :],
        "skip": [t for t in recent[-1:] if now - t <= 60],
    }[policy]

    runs, misses = [], []
    while due <= now:
        plan = plan_firing(schedule, due, now, policy=policy, limit=limit, window=window, batch=batch)
        assert len(plan.occurrences) <= batch
        runs += plan.occurrences
        misses += plan.misses
        due = plan.next

    assert runs == kept
    assert due == schedule.after(now)
    groups = [backlog[: len(backlog) - len(recent)], recent[: len(recent) - len(kept)]]
    assert [(m.count, m.first, m.last) for m in misses] == [(len(g), g[0], g[-1]) for g in groups if g]
