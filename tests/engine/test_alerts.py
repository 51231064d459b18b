"""What is told, when, and how often, on the virtual clock."""

import re

import pytest

from support.alerts import (
    BOTH,
    CHAT,
    DAY,
    HOUR,
    MINUTE,
    NOTIFY,
    down,
    last,
    publish,
    run,
    set_up,
    stored,
    titles,
)
from support.lab import asset, broken, define, ok, task
from swale import BackfillOptions
from swale.store import keys
from swale.store.interface import Batch
from swale.store.orders import ScheduleRecord
from swale.store.writing import encode


@pytest.fixture(autouse=True)
def _set_up(lab):
    set_up(lab)


def test_a_failed_run_names_the_node_the_error_and_the_commands_though_its_clean_up_ran(lab):
    publish(lab, asset("a"), task("teardown", "a", trigger_rule="all_done"))
    lab.daemon()
    run(lab, "p", broken("no such table\nRun it again: something else"))
    assert lab.states("g", "p") == {"a": "failed", "teardown": "succeeded"}
    [(url, message)] = lab.alerts
    assert (url, message.title, message.tone) == (CHAT, "g/p failed", "failure")
    assert message.body.splitlines() == [
        "Node `a` failed at 2026-09-16T00:30:02Z:",
        "  no such table",
        "  Run it again: something else",
        "Read its log: swale logs g p a",
        "Run it again: swale rerun g p",
        f"Store: {lab.store.url}",
    ]


def test_a_graph_without_notify_and_a_healthy_one_write_nothing(lab):
    publish(lab, name="quiet", notify=[], schedule="0 * * * *", deadline="1ms")
    publish(lab, asset("b"), name="healthy", schedule="0 * * * *", deadline="10m")
    lab.outcomes["a"] = broken()
    lab.daemon()
    lab.advance(2 * HOUR + 35 * MINUTE)
    assert set(lab.runs("quiet").values()) == {"failed"}
    assert len(lab.runs("healthy")) == 3
    assert (lab.alerts, stored(lab, keys.CAUSES, keys.INCIDENTS, keys.OUTBOX)) == ([], [])


def test_a_cancel_is_no_alert(lab):
    publish(lab)
    lab.seconds["a"] = 100
    lab.daemon()
    run(lab, "p", ok())
    lab.client.requests.cancel("g", "p")
    lab.advance(5)
    assert (lab.runs("g"), lab.alerts) == ({"p": "cancelled"}, [])


def test_repeats_go_hourly_with_their_count_also_across_a_restart(lab):
    publish(lab)
    lab.daemon()
    for number in range(4):
        run(lab, f"p{number}", broken(f"error {number}"))
    down(lab, 30 * MINUTE)
    lab.advance(29 * MINUTE)
    assert titles(lab) == ["g/p0 failed"]
    lab.advance(MINUTE)
    assert titles(lab) == ["g/p0 failed", "g/p3 failed"]
    assert last(lab).startswith("3 failed runs since the alert of 2026-09-16T00:30:01Z: p1, p2, p3.")
    assert "error 3" in last(lab)
    lab.advance(DAY)
    assert len(lab.alerts) == 2
    run(lab, "p4", broken())
    assert titles(lab)[2:] == ["g/p4 failed"]


def test_the_recovery_is_told_once_with_what_was_held_back_and_what_is_still_undone(lab):
    publish(lab)
    lab.daemon()
    for partition, outcome in ("p0", broken()), ("p1", broken()), ("p2", ok()), ("p3", ok()):
        run(lab, partition, outcome)
    lab.advance(2 * HOUR)
    assert titles(lab) == ["g/p0 failed", "g has recovered"]
    assert "g/p2 is complete.\n1 failed run since the alert of" in last(lab)
    assert "Still not complete: p0, p1." in last(lab)
    assert stored(lab, keys.CAUSES, keys.INCIDENTS, keys.OUTBOX) == []


def test_an_older_run_that_completes_is_no_recovery_and_a_rerun_of_the_failed_one_is(lab):
    publish(lab)
    lab.daemon()
    lab.seconds["a"] = 20
    run(lab, "old", ok())
    lab.seconds["a"] = 1
    run(lab, "new", broken())
    lab.advance(MINUTE)
    assert (lab.runs("g"), titles(lab)) == ({"old": "complete", "new": "failed"}, ["g/new failed"])
    lab.outcomes["a"] = ok()
    lab.client.requests.rerun("g", "new")
    lab.advance(5)
    assert titles(lab)[1:] == ["g has recovered"]


def test_a_graph_that_flaps_sends_few_alerts_counts_every_failure_and_never_seems_well_when_it_is_not(lab):
    publish(lab)
    lab.daemon()
    for number in range(180):
        run(lab, f"p{number:03d}", ok() if number % 2 else broken())
        assert number % 2 or titles(lab)[-1].endswith("failed")
        lab.advance(55)
    lab.advance(2 * HOUR)
    assert titles(lab)[-1] == "g has recovered"
    assert len(lab.alerts) <= 12
    tallies = [re.search(r"(\d+) failed run", message.body) for _, message in lab.alerts]
    alone = [
        m for (_, m), tally in zip(lab.alerts, tallies, strict=True) if not tally and m.tone == "failure"
    ]
    assert len(alone) + sum(int(tally[1]) for tally in tallies if tally) == 90


def test_a_run_that_is_still_going_misses_its_deadline_on_the_second_and_recovers(lab):
    publish(lab, schedule="0 2 * * *", partition="daily", deadline="30m")
    lab.seconds["a"] = HOUR
    lab.daemon()
    lab.advance(2 * HOUR - 1)
    assert lab.alerts == []
    lab.advance(1)
    assert titles(lab) == ["g/20260915 missed its deadline"]
    assert "due at 2026-09-16T02:30:00Z, 30m after its firing time.\nIts run is still active." in last(lab)
    assert "swale why g 20260915" in last(lab)
    lab.advance(HOUR)
    assert titles(lab)[1:] == ["g has recovered"]


def test_a_deadline_is_missed_when_no_run_started(lab):
    publish(lab, schedule="0 2 * * *", partition="daily", deadline="3h", catchup_policy="skip")
    lab.daemon()
    down(lab, 2 * HOUR)
    assert titles(lab) == ["g missed 1 occurrence"]
    lab.advance(3 * HOUR)
    assert titles(lab)[1:] == ["g/20260915 missed its deadline"]
    assert "No run has started.\nStart it: swale start g 20260915" in last(lab)


def test_after_downtime_the_missed_partitions_and_deadlines_are_told(lab):
    publish(lab, schedule="0 2 * * *", partition="daily", deadline="1h")
    lab.daemon()
    down(lab, 3 * DAY + 6 * HOUR)
    lab.advance(5)
    assert titles(lab) == ["g missed 3 occurrences", "g/20260918 missed its deadline", "g has recovered"]
    start, end = re.search(
        r"swale backfill g --start-date (\S+) --end-date (\S+)", lab.alerts[0][1].body
    ).groups()
    planned = lab.client.backfills.plan("g", start, end).record.plan
    assert [piece.key for piece in planned.slices(False)] == ["20260915", "20260916", "20260917"]


def test_a_run_that_completed_late_while_no_daemon_looked_is_told_and_leaves_no_incident_open(lab):
    graph = define("g", asset("a"), notify=NOTIFY, schedule="0 2 * * *", partition="daily", deadline="10m")
    lab.client.graphs.publish(graph)
    lab.seconds["a"] = HOUR
    daemon = lab.daemon()
    lab.advance(91 * MINUTE)
    lab.kill(daemon)
    lab.run(graph, "20260915")
    lab.seconds["a"] = 1
    lab.daemon()
    lab.advance(2 * DAY)
    assert titles(lab) == ["g/20260915 missed its deadline"]
    assert "Its run has been complete since 2026-09-16T03:01:00Z" in last(lab)


def test_an_unpublished_graph_owes_no_deadline(lab):
    publish(lab, schedule="0 2 * * *", partition="daily", deadline="1h")
    lab.seconds["a"] = DAY
    lab.daemon()
    lab.advance(2 * HOUR)
    lab.client.graphs.unpublish("g")
    lab.advance(2 * HOUR)
    assert (lab.alerts, stored(lab)) == ([], [])


def test_a_pause_a_run_that_exists_and_a_later_start_are_no_misses_to_tell_of(lab):
    publish(lab, schedule="0 2 * * *", partition="daily", start="20260916", deadline="1h")
    lab.daemon()
    run(lab, "20260916", ok())
    lab.advance(DAY + 4 * HOUR)
    lab.client.schedules.pause("g")
    lab.advance(2 * DAY)
    lab.client.schedules.resume("g")
    lab.advance(HOUR)
    reasons = {miss.reason for miss in lab.client.schedules.misses("g", found=True)}
    assert (reasons, lab.alerts) == ({"before_start", "run_exists", "paused"}, [])


def test_a_schedule_that_disables_itself_is_told_once(lab):
    publish(lab, schedule="0 2 * * *")
    lab.daemon()
    key = keys.SCHEDULES + "g"
    schedule = lab.client.connection.ledger.get(key, ScheduleRecord)
    lab.store.commit(
        Batch(writes={key: encode(schedule).replace(b'"cron"', b'"timezone":"Gone/Zone","cron"')})
    )
    lab.advance(3 * DAY)
    assert titles(lab) == ["g: a schedule is disabled"]
    assert "`Gone/Zone` is not a time zone" in last(lab)
    assert "swale schedule resume g" in last(lab)


@pytest.mark.parametrize("detached", [False, True])
def test_a_backfill_is_told_once_and_its_runs_are_not(lab, detached):
    publish(lab, partition="daily")
    lab.outcomes["a"] = lambda job: (
        broken("bad day") if job.run.partition in ("20260902", "20260904") else ok()
    )
    prepared = lab.client.backfills.plan(
        "g", "2026-09-01", "2026-09-05", BackfillOptions(on_failure="continue")
    )
    if detached:
        lab.client.backfills.detach(prepared)
        lab.daemon()
    else:
        lab.backfill(prepared)
    lab.advance(2 * HOUR)
    assert titles(lab) == ["g: backfill failed"]
    assert "5 partitions: 3 succeeded, 2 failed.\nIn 20260902, node `a` failed:\n  bad day" in last(lab)
    assert f"swale backfill --continue {prepared.record.id}" in last(lab)
    lab.outcomes.clear()
    lab.backfill(lab.client.backfills.resume(prepared.record.id))
    assert titles(lab)[1:] == ["g: backfill complete"]


@pytest.mark.parametrize("executor", ["none yet", "dead", "dies before it answers", "alive"])
def test_a_cancelled_backfill_is_told_once_whatever_has_become_of_its_executor(lab, executor):
    publish(lab, partition="daily")
    lab.seconds["a"] = DAY
    prepared = lab.client.backfills.plan("g", "2026-09-01", "2026-09-05", BackfillOptions())
    if executor == "none yet":
        lab.client.backfills.detach(prepared)
    else:
        engine = lab.begin_backfill(prepared)
        lab.advance(5)
    if executor == "dead":
        lab.kill(engine)
    lab.client.backfills.cancel(prepared.record.id)
    if executor == "dies before it answers":
        lab.kill(engine)
    lab.daemon()
    lab.advance(2 * HOUR)
    assert titles(lab) == ["g: backfill cancelled"]
    assert f"swale backfill --continue {prepared.record.id}" in last(lab)


def test_an_error_cannot_mention_anyone_or_show_a_url(lab):
    publish(lab, notify=BOTH)
    lab.daemon()
    run(
        lab, "p", broken("@everyone x@here <!channel> <@U1> <at>A</at> @**all** me@example.com hunter2-pager")
    )
    assert not re.search(r"@everyone|@here|<!|<@|<at>|@\*|hunter2", last(lab))
    assert "@everyone x@here <!channel> <@U1> <at>A</at> @**all** me@example.com ***" in last(lab).replace(
        "\u200b", ""
    )
    assert "me@example.com" in last(lab)
