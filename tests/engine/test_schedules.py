"""Firing, catching up, overlapping, pausing, and a clock that steps."""

import random
from collections import Counter
from datetime import UTC, datetime

import pytest

from support.lab import Lab, asset, at, define
from swale import NotFound, Refused, StoreError, UserError
from swale.periods.catchup import FiringPlan
from swale.periods.cron import Cron

HOUR, DAY = 3600, 86400


@pytest.fixture(autouse=True)
def _no_idle_polls(lab):
    lab.period = HOUR


def publish(lab, schedule, partition="none", name="g", **keys):
    lab.client.graphs.publish(define(name, asset("a"), schedule=schedule, partition=partition, **keys))


def down(lab, seconds):
    for engine in list(lab.engines):
        lab.kill(engine)
    lab.clock.advance(seconds)
    lab.daemon()
    lab.advance(30)


def misses(lab, graph="g"):
    return [(miss.reason, miss.count) for miss in reversed(lab.client.schedules.misses(graph, found=True))]


def test_a_first_adoption_catches_up_within_the_window_and_an_edit_resumes_from_there(lab):
    lab.clock.set(at("2026-09-16T01:59:59.950"))
    publish(lab, "0 2 * * *", "daily", catchup="3d")
    lab.daemon()
    assert list(lab.runs("g")) == ["20260912", "20260913", "20260914"]
    lab.advance(1)
    assert list(lab.runs("g"))[3:] == ["20260915"]
    publish(lab, "0 */12 * * *", "daily", catchup="3d")
    lab.advance(10 * HOUR)
    assert list(lab.runs("g"))[4:] == ["20260916"]
    assert lab.detail("g", "20260916").definition == lab.client.graphs.get("g").definition
    lab.advance(10)
    down(lab, 2 * DAY)
    assert list(lab.runs("g"))[5:] == ["20260917", "20260918"]


def test_without_catchup_a_first_adoption_fires_nothing_from_the_past(lab):
    publish(lab, "0 * * * *", "hourly")
    lab.daemon()
    assert lab.runs("g") == {}
    lab.advance(1800.5)
    assert lab.started_at == [pytest.approx(at("2026-09-16T01:00:00"), abs=0.001)]
    assert lab.started[0].run.partition == "20260916T00"
    assert lab.started[0].run.scheduled_for == datetime(2026, 9, 16, 1, tzinfo=UTC)


def test_a_window_that_reaches_before_time_is_refused_and_disturbs_no_other_graph(lab):
    publish(lab, "0 * * * *", "hourly", "vast", catchup="99999999999d")
    publish(lab, "0 2 * * *", "daily", "bounded", catchup="99999999999d", start="20260913")
    lab.daemon()
    lab.advance(10)
    assert "catchup" in lab.client.graphs.get("vast").refusal
    assert list(lab.runs("bounded")) == ["20260913", "20260914"]


@pytest.mark.parametrize(
    ("keys", "partitions", "missed"),
    [
        ({}, ["04"], [("superseded", 4)]),
        ({"catchup_policy": "all"}, ["00", "01", "02", "03", "04"], []),
        ({"catchup_policy": "all", "catchup_max": 2}, ["03", "04"], [("catchup_max", 3)]),
        ({"catchup_policy": "skip"}, [], [("catchup_skip", 5)]),
    ],
)
def test_after_downtime_the_policy_decides_and_the_rest_is_stored(lab, keys, partitions, missed):
    publish(lab, "0 * * * *", "hourly", **keys)
    lab.daemon()
    down(lab, 5 * HOUR)
    assert [key[-2:] for key in lab.runs("g")] == partitions
    assert misses(lab) == missed


def test_a_frozen_daemon_makes_one_run_on_waking(lab):
    publish(lab, "*/10 * * * * *")
    lab.daemon()
    lab.clock.advance(78 * 60)
    lab.advance(2)
    assert len(lab.runs("g")) == 1
    assert misses(lab) == [("superseded", 467)]


def test_a_missed_partition_says_so(lab):
    publish(lab, "0 * * * *", "hourly")
    lab.daemon()
    down(lab, 3 * HOUR)
    assert any("missed it (superseded)" in reason for reason in lab.client.why("g", "20260916T01").reasons)


def test_a_long_backlog_is_fired_in_batches_and_run_a_few_at_a_time(lab):
    publish(lab, "* * * * *", "1m", catchup="40h", max_active_runs=3)
    daemon = lab.daemon()
    assert lab.client.graphs.get("g").counts["queued"] == 2400 - 3
    assert len(daemon.runs.owned) == 3


def test_an_unpartitioned_firing_is_keyed_by_its_time_and_spans_from_the_one_before(lab):
    publish(lab, "0 2 * * *")
    lab.daemon()
    lab.advance(2 * HOUR)
    assert lab.runs("g") == {"20260916T020000": "complete"}
    interval = lab.started[0].run.interval
    assert (interval.start.isoformat(), interval.end.isoformat()) == (
        "2026-09-15T02:00:00+00:00",
        "2026-09-16T02:00:00+00:00",
    )


def test_two_daemons_and_a_republish_make_one_run(lab):
    publish(lab, "0 * * * *", "hourly")
    first, second = lab.daemon(), lab.daemon()
    publish(lab, "0 * * * *", "hourly", description="again")
    lab.advance(1799)
    lab.clock.advance(1)
    turns = [(engine, engine.plan()) for engine in (first, second)]
    for engine, turn in turns:
        engine.commit(turn)
        engine.act(turn)
    lab.advance(10)
    assert len(lab.started) == 1
    assert misses(lab) == []


def test_a_firing_that_finds_its_run_remakes_only_what_was_made_too_early(lab):
    publish(lab, "0 2 * * *", "daily")
    lab.daemon()
    lab.client.requests.start("g", ["20260915", "20260916"])
    lab.advance(2 * HOUR)
    assert len(lab.take_started()) == 2
    assert misses(lab) == [("run_exists", 1)]
    lab.advance(DAY)
    assert [job.run_id for job in lab.started] == ["g-20260916-a-r1"]


def test_a_firing_runs_the_nodes_that_a_selection_left_out(lab):
    graph = define("g", asset("a"), asset("b"), schedule="0 2 * * *", partition="daily")
    lab.run(graph, "20260915", select=("a",))
    lab.client.graphs.publish(graph)
    lab.daemon()
    lab.advance(2 * HOUR)
    assert lab.take_started() == ["a", "b"]


@pytest.mark.parametrize(
    ("overlap", "states", "missed", "most"),
    [
        ("allow", ["complete", "active", "active"], [], 2),
        ("skip", ["complete", "active"], [("overlap", 1)], 1),
        ("queue", ["complete", "active", "queued"], [], 1),
        ("cancel_previous", ["cancelled", "cancelled", "active"], [], 1),
    ],
)
def test_the_overlap_policy_decides_among_a_schedules_runs(lab, overlap, states, missed, most):
    lab.seconds["a"] = 1.5 * HOUR
    publish(lab, "0 * * * *", "hourly", overlap=overlap)
    lab.daemon()
    lab.advance(2.6 * HOUR)
    assert list(lab.runs("g").values()) == states
    assert misses(lab) == missed
    assert len(lab.running()) == most


def test_a_reboot_does_not_leave_a_skipping_schedule_stuck(lab):
    publish(lab, "0 * * * *", "hourly", overlap="skip", max_active_runs=1)
    lab.daemon()
    lab.advance(1800.5)
    down(lab, 60)
    lab.advance(HOUR)
    assert list(lab.runs("g").values()) == ["complete", "complete"]


def test_a_pause_survives_an_edit_and_its_time_is_stored_as_missed(lab):
    publish(lab, "0 * * * *", "hourly", catchup="1d")
    lab.daemon()
    lab.advance(60)
    lab.take_started()
    lab.client.schedules.pause("g")
    publish(lab, "0 */1 * * *", "hourly", catchup="1d")
    lab.advance(3 * HOUR)
    assert lab.client.schedules.get("g").state == "paused"
    assert any("is paused" in reason for reason in lab.client.why("g").reasons)
    lab.client.schedules.resume("g")
    lab.advance(HOUR)
    assert len(lab.started) == 1
    assert misses(lab) == [("paused", 3)]


def test_adding_catchup_makes_up_for_what_was_missed(lab):
    publish(lab, "0 * * * *", "hourly")
    lab.daemon()
    down(lab, 3 * HOUR)
    publish(lab, "0 * * * *", "hourly", catchup="4h")
    lab.advance(60)
    assert list(lab.runs("g")) == ["20260915T23", "20260916T00", "20260916T01", "20260916T02"]
    assert misses(lab) == []


def test_a_clock_that_steps_back_a_little_fires_nothing_twice(lab):
    publish(lab, "0 1 * * *")
    lab.daemon()
    lab.advance(1805)
    lab.clock.set(lab.clock.now() - 10)
    lab.advance(60)
    assert len(lab.started) == 1
    assert misses(lab) == []


def test_a_clock_that_jumps_ahead_and_is_corrected_neither_stalls_nor_repeats(lab, caplog):
    lab.period = 10
    lab.clock.set(at("2026-09-16T14:59:30"))
    publish(lab, "* * * * *")
    lab.daemon()
    lab.advance(40)
    lab.clock.set(at("2026-09-16T17:00:10"))
    lab.advance(20)
    lab.clock.set(at("2026-09-16T15:00:30"))
    lab.advance(2 * HOUR + 120)
    assert len(lab.started) == len(lab.runs("g")) == 123
    assert misses(lab) == []
    assert "the clock has stepped back" in caplog.text


def test_a_users_schedule_has_its_own_zone_params_and_priority(lab):
    lab.client.graphs.publish(define("g", asset("a"), params={"region": "eu"}, max_active_runs=1))
    lab.daemon()
    for region, priority in ("a", 0), ("b", -10), ("c", 50):
        lab.client.schedules.create(
            "g",
            f"0 9 {16 + 'abc'.index(region)} * *",
            timezone="Europe/Paris",
            params={"region": region},
            priority=priority,
        )
    assert lab.client.schedules.upcoming(lab.client.schedules.list().items[-1].id, 1)[0].at == datetime(
        2026, 9, 16, 7, tzinfo=UTC
    )
    down(lab, 3 * DAY)
    assert [job.run.params["region"] for job in lab.started] == ["c", "a", "b"]


def test_trigger_runs_the_latest_past_occurrences_partition(lab):
    publish(lab, "0 2 * * *", "daily")
    publish(lab, "0 2 * * *", name="free", overlap="skip")
    lab.daemon()
    assert lab.answer(lab.client.schedules.trigger("g")) == "started 20260914"
    assert lab.answer(lab.client.schedules.trigger("free")) == "started 20260916T003000"
    assert "skips overlaps" in lab.answer(lab.client.schedules.trigger("free"))


def test_schedules_are_listed_newest_first_by_the_page(lab):
    schedules = lab.client.schedules
    lab.client.graphs.publish(define("g", asset("a")))
    made = [schedules.create("g", f"{minute} * * * *").id for minute in range(5)]
    assert [view.id for view in schedules.list(2, 2).items] == made[::-1][2:4]
    assert (schedules.list(0, 2).page, schedules.list(9, 2).total, schedules.list(9, 2).items) == (1, 5, [])
    schedules.delete(made[0])
    assert schedules.find(made[0]) is None
    for operation in schedules.delete, schedules.pause, schedules.update:
        with pytest.raises(NotFound):
            operation(made[0])


def test_an_update_changes_only_what_is_given(lab):
    lab.client.graphs.publish(define("g", asset("a")))
    made = lab.client.schedules.create("g", "0 * * * *", catchup_policy="all", catchup_max=5, priority=3)
    updated = lab.client.schedules.update(made.id, "45 * * * *", catchup_max=None)
    assert (updated.catchup_policy, updated.catchup_max, updated.priority) == ("all", None, 3)
    assert updated.next_trigger_at == datetime(2026, 9, 16, 0, 45, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cron", "settings"),
    [
        ("not a cron", {}),
        ("0 0 30 2 *", {}),
        ("0 * * * *", {"timezone": "Mars/Olympus"}),
        ("0 * * * *", {"catchup_max": 0}),
        ("0 * * * *", {"catchup_window": 59}),
        ("0 * * * *", {"catchup_policy": "never"}),
        ("0 * * * *", {"priority": 500}),
        ("0 * * * *", {"params": {"unknown": 1}}),
    ],
)
def test_a_schedule_that_cannot_work_is_refused(lab, cron, settings):
    lab.client.graphs.publish(define("g", asset("a")))
    with pytest.raises(UserError):
        lab.client.schedules.create("g", cron, **settings)
    assert lab.client.schedules.list().total == 0


def test_a_declared_schedule_goes_only_with_its_definition(lab):
    publish(lab, "0 * * * *")
    lab.daemon()
    with pytest.raises(Refused, match="declared"):
        lab.client.schedules.delete("g")
    lab.client.graphs.publish(define("g", asset("a")))
    lab.advance(2 * HOUR)
    assert (lab.client.schedules.list().total, lab.started) == (0, [])


@pytest.fixture
def due(lab):
    lab.client.graphs.publish(define("g", asset("a")))
    made = lab.client.schedules.create("g", "0 * * * *", catchup_policy="all")
    assert lab.client.schedules.list_due() == []
    lab.clock.advance(3 * HOUR)
    assert [view.id for view in lab.client.schedules.list_due()] == [made.id]
    return made


def test_of_two_firings_of_one_due_time_only_the_first_does_anything(lab, due):
    firing = lab.client.schedules.fire_due(due.id, due.next_trigger_at)
    assert [run.partition for run in firing.created] == [f"20260916T0{hour}0000" for hour in (1, 2, 3)]
    assert firing.schedule.last_triggered_at is not None
    assert lab.client.schedules.fire_due(due.id, due.next_trigger_at) is None
    assert (len(lab.runs("g")), lab.client.schedules.list_due()) == (3, [])


def test_a_firing_that_cannot_be_written_leaves_the_schedule_due(lab, due, monkeypatch):
    def refuse(batch, wait=True):
        raise StoreError("the disk is full")

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(lab.store, "commit", refuse)
        lab.client.schedules.fire_due(due.id, due.next_trigger_at)
    assert (lab.runs("g"), lab.client.schedules.get(due.id)) == ({}, due)


def test_a_schedule_paused_since_it_was_listed_does_not_fire(lab, due):
    lab.client.schedules.pause(due.id)
    assert lab.client.schedules.fire_due(due.id, due.next_trigger_at) is None


def test_a_backlog_under_overlap_skip_runs_its_oldest_and_reports_the_rest(lab, due):
    lab.client.schedules.update(due.id, overlap="skip")
    firing = lab.client.schedules.fire_due(due.id, due.next_trigger_at)
    assert ([run.at.hour for run in firing.created], [time.hour for time in firing.overlapped]) == (
        [1],
        [2, 3],
    )


def test_an_empty_plan_only_moves_the_next_time_and_none_disables(lab, due):
    later = lab.clock.now() + 5
    schedule = lab.client.schedules.fire_due(due.id, due.next_trigger_at, FiringPlan((), (), later)).schedule
    assert (schedule.next_trigger_at.timestamp(), schedule.last_triggered_at) == (later, None)
    schedule = lab.client.schedules.fire_due(
        due.id, schedule.next_trigger_at, FiringPlan((), (), None)
    ).schedule
    assert schedule.state == "disabled"
    assert lab.client.schedules.update(due.id, "0 0 1 3 *").state == "active"


ZONES = ["UTC", "America/New_York", "Europe/Paris", "Australia/Lord_Howe"]


@pytest.mark.parametrize("zone", ZONES)
def test_over_a_year_each_occurrence_is_one_run_or_one_stored_miss(tmp_path_in_memory, zone):
    chance = random.Random(zone)
    schedules = {"hourly": "0 * * * *", "daily": "30 2 * * *"}
    with Lab(tmp_path_in_memory, now="2026-01-01T00:10:00") as lab:
        lab.period = HOUR
        began = lab.clock.now()
        publish(lab, schedules["hourly"], "hourly", "hourly", timezone=zone)
        publish(lab, schedules["daily"], "daily", "daily", timezone=zone, catchup_policy="all", catchup_max=2)
        lab.daemon(retention=None)
        while lab.clock.now() < began + 365 * DAY:
            lab.advance(chance.uniform(0, 6 * DAY))
            mishap = chance.choice(["down", "ahead", "back", "there and back"])
            if mishap == "down":
                lab.kill(*lab.engines)
                lab.clock.advance(chance.uniform(0, 4 * DAY))
                lab.daemon(retention=None)
                continue
            step = chance.uniform(1, 5 * HOUR)
            lab.clock.set(lab.clock.now() + (-step if mishap == "back" else step))
            if mishap == "there and back":
                lab.advance(2 * HOUR)
                lab.clock.set(lab.clock.now() - step)
        lab.advance(DAY)
        for name, expression in schedules.items():
            cron = Cron(expression, zone)
            fired = [run.scheduled_for.timestamp() for run in lab.client.runs.list(name, limit=10_000)]
            accounted = Counter(fired)
            for miss in lab.client.schedules.misses(name, limit=10_000, found=True):
                accounted.update(cron.upcoming(miss.first.timestamp() - 1, miss.count))
            expected = cron.upcoming(began, cron.count(began, lab.clock.now()))
            assert accounted == Counter(expected)
            assert len(fired) > len(expected) / 2
        assert len({job.name.rpartition("/")[0] for job in lab.started}) >= len(lab.started) - 5


def test_the_misses_of_one_schedule_are_told_from_those_of_its_graph(lab):
    schedules = lab.client.schedules
    lab.client.graphs.publish(define("g", asset("a")))
    names = [schedules.pause(schedules.create("g", cron).id).id for cron in ("0 * * * *", "15 * * * *")]
    lab.clock.advance(3600)
    for name in names:
        schedules.resume(name)
    assert [miss.schedule for miss in schedules.misses("g")] == names[::-1]
    assert [miss.schedule for miss in schedules.misses("g", schedule=names[0], limit=1)] == names[:1]
