"""What expires and when, and what stays."""

import json

import pytest

from support.lab import Lab, asset, broken, define
from support.retention import (
    DAY,
    HOUR,
    MINUTE,
    PIPELINE,
    P,
    assert_whole,
    built_twice,
    busy,
    expired,
    kinds,
    leave_traces,
    remains,
    start,
    until_time,
)
from swale import BackfillOptions, NotFound, StoreError
from swale.engine.retention import sweeping
from swale.store import keys
from swale.store.interface import Batch


@pytest.fixture(autouse=True)
def _no_idle_polls(lab):
    lab.period = DAY


def test_runs_and_requests_go_at_exactly_the_age_and_a_rerun_restarts_the_clock(lab):
    lab.period = 30 * DAY
    lab.client.graphs.publish(define("g", asset("a"), partition="daily"))
    lab.daemon()
    began = lab.clock.now()
    ticket = lab.client.requests.start("g", ["20260901", "20260902"])
    lab.advance(30 * DAY)
    start(lab, "20260903")
    until_time(lab, began + 60 * DAY)
    lab.client.requests.rerun("g", "20260903", "a")

    until_time(lab, began + 90 * DAY - 0.01)
    assert lab.client.requests.answer(ticket.id) is not None
    until_time(lab, began + 90 * DAY)
    with pytest.raises(NotFound):
        lab.client.requests.answer(ticket.id)
    until_time(lab, began + 1 + 90 * DAY - 0.01)
    assert len(lab.runs("g")) == 3
    until_time(lab, began + 1 + 90 * DAY)
    assert lab.runs("g") == {"20260903": "complete"}
    assert lab.client.graphs.get("g").counts["complete"] == 1

    until_time(lab, began + 121 * DAY)
    assert lab.runs("g") == {"20260903": "complete"}
    lab.started.clear()
    start(lab, "20260901")
    assert [job.run_id for job in lab.started] == ["g-20260901-a-r0"]
    until_time(lab, began + 1 + 150 * DAY)
    assert lab.runs("g") == {"20260901": "complete"}


def test_forever_keeps_everything_and_an_active_run_never_expires(lab):
    lab.client.graphs.publish(define("g", asset("a"), partition="daily"))
    daemon = lab.daemon(retention=None)
    start(lab, P)
    lab.advance(200 * DAY)
    assert lab.runs("g") == {P: "complete"}
    lab.kill(daemon)
    lab.daemon(retention=DAY)
    lab.seconds["a"] = 10 * DAY
    start(lab, "20260902")
    lab.advance(9 * DAY)
    assert lab.runs("g") == {"20260902": "active"}


def test_only_the_latest_result_of_each_node_stays_with_the_tables_that_it_names(lab):
    built_twice(lab)
    outputs = {name: lab.client.output("g", P, name, raw=True) for name in "amz"}
    before = kinds(lab)
    assert [before[kind] for kind in ("history", "member", "output", "logs", "tables")] == [6, 3, 24, 10, 20]
    lab.daemon(retention=DAY)
    lab.advance(10)
    after = kinds(lab)
    assert [after[kind] for kind in ("history", "member", "output", "logs", "tables")] == [0, 0, 6, 0, 5]
    assert (after["run"], after["remains"], after["node"], after["sweep"], after["idle"]) == (0, 1, 3, 0, 0)
    assert {name: lab.client.output("g", P, name, raw=True) for name in "amz"} == outputs
    assert lab.client.output("g", P, "a")["padding"] == "***"
    with pytest.raises(NotFound, match="retention has removed the logs"):
        list(lab.client.logs.stream("g", P))
    assert "does not have a run" in lab.answer(lab.client.requests.rerun("g", P, "a"))


def test_commands_backfills_and_consumers_work_on_what_stays(lab):
    graph = built_twice(lab)
    lab.daemon(retention=DAY)

    def once_expired(action):
        lab.advance(2 * DAY)
        assert expired(lab, P)
        action()
        return lab.take_started()

    consumer = define("c", asset("sum", "g.a"), partition="daily")
    edited = define("g", *PIPELINE[:2], asset("z", "m", params={"command": "false"}), partition="daily")
    assert once_expired(lambda: lab.run(graph, P)) == []
    assert once_expired(lambda: lab.run(graph, P, rerun="stale")) == []
    assert once_expired(lambda: lab.backfill(lab.client.backfills.plan("g", P, P))) == []
    assert once_expired(lambda: lab.run(graph, P, select=("z",), rerun="all")) == ["z"]
    assert once_expired(lambda: lab.run(edited, P, rerun="stale")) == ["z"]
    lab.advance(2 * DAY)
    lab.run(consumer, P)
    assert json.loads(lab.started[0].inputs["g.a"])["padding"] == "x" * 5000


def test_a_mapped_node_that_is_made_again_after_its_members_went_has_a_new_version(lab):
    graph = define("g", asset("m", each="[1, 2]"), asset("z", "m"), partition="daily")
    lab.run(graph, P)
    names = {job.name for job in lab.started}
    lab.daemon(retention=DAY)
    lab.advance(2 * DAY)
    lab.take_started()
    edited = define(
        "g", asset("m", each="[1, 2]", params={"command": "false"}), asset("z", "m"), partition="daily"
    )
    lab.run(edited, P, rerun="stale")
    assert names.isdisjoint(job.name for job in lab.started)
    assert lab.take_started() == ["m[1]", "m[2]", "z"]


def test_a_partition_that_had_failed_still_counts_as_failed_and_resumes_at_its_node(lab):
    graph = define("g", asset("a"), asset("b", "a"), partition="daily")
    lab.client.graphs.publish(graph)
    lab.outcomes["b"] = [broken()]
    lab.run(graph, P)
    lab.daemon(retention=DAY)
    lab.advance(2 * DAY)
    lab.take_started()
    prepared = lab.client.backfills.plan("g", P, "20260902", BackfillOptions(rerun="failed"))
    assert (expired(lab, P), lab.client.backfills.preview(prepared).summary.failed) == (True, 1)
    lab.backfill(prepared)
    assert lab.take_started() == ["b"]


def test_an_interrupted_foreground_run_is_ended(lab):
    graph = define("g", asset("a"), asset("b", "a"), partition="daily")
    command = lab.begin(graph, P)
    lab.advance(1.5)
    lab.kill(command)
    lab.daemon(retention=DAY)
    lab.advance(DAY - 1)
    assert lab.runs("g") == {P: "active"}
    lab.advance(1)
    assert (lab.runs("g"), lab.detail("g", P).state, kinds(lab)["unsettled"]) == ({}, "cancelled", 0)
    assert lab.states("g", P) == {"a": "succeeded", "b": "blocked"}
    lab.take_started()
    assert lab.run(graph, P, rerun="failed") == {"a": "succeeded", "b": "succeeded"}
    assert lab.take_started() == ["b"]


def test_an_unfinished_backfills_runs_are_spared_unread_and_hold_up_no_others(lab, monkeypatch):
    lab.client.graphs.publish(define("g", asset("a"), partition="daily"))
    prepared = lab.client.backfills.plan("g", "2025-01-01", "2025-12-31")
    command = lab.begin_backfill(prepared)
    lab.advance(30.5)
    lab.kill(command)
    lab.daemon(retention=DAY)
    start(lab, P)
    lab.advance(2 * DAY)
    assert (len(lab.runs("g")), remains(lab)) == (124, [P])

    read, get_many = [], lab.store.get_many
    monkeypatch.setattr(lab.store, "get_many", lambda wanted: read.extend(wanted) or get_many(wanted))
    lab.advance(5 * DAY)
    assert not [key for key in read if "/g/2025" in key]

    lab.client.backfills.cancel(prepared.record.id)
    lab.advance(3 * DAY)
    assert (lab.runs("g"), len(remains(lab)), kinds(lab)["spared"]) == ({}, 125, 0)
    assert lab.client.backfills.list() == []


def test_a_spared_run_that_its_backfill_takes_up_again_has_its_full_time(lab):
    lab.client.graphs.publish(define("g", asset("a"), partition="daily"))
    prepared = lab.client.backfills.plan("g", P, "20260902", BackfillOptions(max_parallel=1))
    command = lab.begin_backfill(prepared)
    lab.advance(1.5)
    lab.kill(command)
    lab.daemon(retention=5 * DAY)
    lab.advance(10 * DAY)
    lab.backfill(lab.client.backfills.resume(prepared.record.id))
    lab.advance(4 * DAY)
    assert (lab.runs("g"), kinds(lab)["idle"]) == ({"20260902": "complete"}, 1)


def test_older_runs_of_an_unpartitioned_graph_vanish_whole_and_so_do_remains_once_outdated(lab):
    leave_traces(lab)
    lab.client.graphs.publish(define("g", *PIPELINE))
    lab.daemon(retention=10 * DAY)
    for name in "z_first", "a_second":
        start(lab, name)
    lab.advance(11 * DAY)
    assert remains(lab) == ["a_second"]
    assert_whole(lab, "a_second")
    start(lab, "third")
    lab.advance(2 * DAY)
    assert (remains(lab), lab.runs("g")) == ([], {"third": "complete"})
    left = [key for key, _ in lab.store.dump()] + list(lab.store.blobs.names())
    assert not [name for name in left if "z_first" in name or "a_second" in name]


def test_an_unpartitioned_graph_keeps_the_newest_result_of_a_node_that_has_failed_since(lab):
    lab.client.graphs.publish(define("g", asset("a"), asset("b", "a")))
    lab.daemon(retention=DAY)
    start(lab, "older")
    start(lab, "good")
    lab.outcomes["b"] = broken()
    for number in range(30):
        start(lab, f"bad{number:02d}")
    lab.advance(3 * DAY)
    assert remains(lab) == ["bad29", "good"]
    lab.client.graphs.publish(define("g", asset("a")))
    lab.advance(2 * DAY)
    assert remains(lab) == ["bad29"]


def test_the_store_stays_flat_under_a_busy_unpartitioned_schedule(lab):
    lab.period = HOUR
    lab.environ["URL"] = "json://chat"
    leave_traces(lab)
    lab.outcomes["z"] = lambda job: broken() if job.run.scheduled_for.minute == 40 else busy(lab)(job)
    settings = {"schedule": "*/20 * * * *", "notify": ["{{ env.URL }}"], "deadline": "10m"}
    daemon, sizes = lab.daemon(retention=3 * HOUR), []
    for edit in range(6):
        lab.client.graphs.publish(define("g", *PIPELINE, description=f"edit {edit}", **settings))
        schedule = lab.client.schedules.create("g", "10 */6 * * *", overlap="queue")
        lab.advance(3 * HOUR)
        lab.kill(daemon)
        lab.clock.advance(HOUR)
        daemon = lab.daemon(retention=3 * HOUR)
        lab.advance(2 * HOUR)
        lab.client.schedules.delete(schedule.id)
        sizes.append(kinds(lab))
    assert sizes[1]["run"] > 5
    assert sizes[3:] == [sizes[2]] * 3
    assert lab.client.queues.list()[0].dead == sizes[-1]["dead"] > 0


def test_misses_damaged_records_incidents_and_tokens_expire(lab):
    lab.environ["URL"] = "json://chat"
    lab.outcomes["a"] = broken()
    lab.client.graphs.publish(define("g", asset("a"), partition="daily", notify=["{{ env.URL }}"]))
    schedule = lab.client.schedules.create("g", "0 2 * * *", overlap="queue")
    lab.store.commit(
        Batch(writes={keys.SCHEDULES + "spoilt": b"{", f"{keys.DUE}{keys.moment(1)}/spoilt": b"spoilt"})
    )
    lab.clock.advance(3 * DAY)
    lab.daemon(retention=10 * DAY)
    lab.advance(MINUTE)
    lab.client.schedules.pause(schedule.id)
    aging = "miss", "damaged", "incident", "dead"
    lab.advance(5 * DAY)
    assert [kinds(lab)[kind] for kind in aging] == [1, 1, 1, 1]
    lab.advance(8 * DAY)
    assert [kinds(lab)[kind] for kind in (*aging, "unwanted")] == [0] * 5
    token = keys.limit_token(f"schedule:{schedule.id}")
    assert lab.store.get(token) is not None
    lab.client.schedules.delete(schedule.id)
    lab.advance(2 * DAY)
    assert lab.store.get(token) is None


def test_a_definition_goes_only_once_nothing_has_referred_to_it_for_the_whole_retention(lab):
    used, unused, revived, current = [
        define("g", asset("a"), partition="daily", description=str(number)) for number in range(4)
    ]

    def stored():
        return [
            graph for graph in (used, unused, revived, current) if lab.store.get(keys.definition(graph.hash))
        ]

    lab.run(used, P)
    for graph in unused, revived, current:
        lab.client.graphs.publish(graph)
    lab.daemon(retention=10 * DAY)
    lab.advance(9 * DAY)
    assert len(stored()) == 4
    for graph in revived, current:
        lab.client.graphs.publish(graph)
    lab.advance(3 * DAY)
    assert stored() == [used, revived, current]
    lab.advance(10 * DAY)
    assert stored() == [used, current]
    assert lab.states("g", P) == {"a": "succeeded"}


def test_a_damaged_run_and_a_blob_that_cannot_be_deleted_hold_up_no_others(lab, monkeypatch, caplog):
    leave_traces(lab)
    graph = define("g", asset("a"), partition="daily")
    for day in "123":
        lab.run(graph, f"2026090{day}")
    lab.store.commit(Batch(writes={keys.run("g/20260901"): b"{"}))
    delete = lab.store.blobs.delete

    def refusing(name):
        if "20260902" in name:
            raise StoreError("not allowed")
        delete(name)

    monkeypatch.setattr(lab.store.blobs, "delete", refusing)
    lab.daemon(retention=DAY)
    lab.advance(DAY + HOUR)
    assert [name.split("/")[2] for name in lab.store.blobs.names() if name.startswith("logs")] == ["20260902"]
    assert caplog.text.count("retention is put off: not allowed") == 1
    monkeypatch.undo()
    lab.advance(MINUTE)
    assert [kinds(lab)[kind] for kind in ("logs", "sweep", "node", "damaged")] == [0, 0, 2, 1]


def test_a_run_expires_on_every_kind_of_store(store_url):
    with Lab(store_url) as lab:
        lab.period, lab.outcomes["a"] = DAY, busy(lab)
        graph = define("g", asset("a"))
        for partition in "old", "new":
            lab.run(graph, partition)
        lab.daemon(retention=HOUR)
        lab.advance(HOUR)
        assert remains(lab) == ["new"]
        assert [name.rpartition("/")[2] for name in lab.store.blobs.names()] == ["named"]


def test_a_large_run_expires_in_commits_of_bounded_size(lab, monkeypatch):
    lab.run(define("g", asset("m", each=str(list(range(3500)))), partition="daily"), P, concurrency=500)
    lab.daemon(retention=DAY)
    sizes, commit = [], lab.store.commit
    monkeypatch.setattr(
        lab.store, "commit", lambda batch, wait: sizes.append(len(batch.writes)) or commit(batch)
    )
    lab.advance(DAY)
    assert (kinds(lab)["member"], len(lab.client.output("g", P, "m"))) == (0, 3500)
    assert max(sizes) < sweeping.SLICE + 10
