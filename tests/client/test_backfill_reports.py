import pytest

from support.lab import asset, broken, define, flaky, ok
from swale import BackfillOptions, NotFound
from swale.client import backfills

CHAIN = asset("a"), asset("b", "a", retries=1), asset("c", "b")


def daily(*nodes, name="g", **keys):
    return define(name, *(nodes or CHAIN), partition="daily", **keys)


def plan(lab, graph=None, days=1, select=(), **options):
    options = BackfillOptions(**{"max_parallel": 1, **options})
    return lab.client.backfills.plan(
        graph or daily(), "2024-01-01", f"2024-01-{days:02}", options, select=select
    )


def attempts(report):
    return [[attempt.status for attempt in partition.attempts] for partition in report.partitions]


def test_a_partition_has_one_id_in_every_backfill_and_in_a_preview(lab):
    previewed = lab.client.backfills.preview(plan(lab, days=3, reverse=True)).partitions[-1]
    assert previewed.id == lab.backfill(plan(lab)).partitions[0].id == "g/20240101"
    assert previewed.attempts == []


def test_each_go_at_a_partition_is_one_attempt_whatever_its_nodes_tried(lab):
    lab.outcomes["b"] = [flaky(), broken("no table"), flaky(), ok()]
    assert attempts(lab.backfill(plan(lab, days=2))) == [["failed"], []]
    assert attempts(lab.backfill(plan(lab, days=2))) == [["failed", "succeeded"], ["succeeded"]]
    lab.advance(100)
    began = lab.clock.now()
    first, second, third = lab.backfill(plan(lab, rerun="all")).partitions[0].attempts
    assert (first.error, second.error, third.status) == ("b: no table", None, "succeeded")
    assert first.started_at < first.finished_at <= second.started_at < second.finished_at < third.started_at
    assert third.started_at.timestamp() == pytest.approx(began, abs=0.1)
    assert len({first.run_id, second.run_id, third.run_id}) == 3


def test_an_attempt_that_a_crash_cut_off_counts_as_cancelled(lab):
    engine = lab.begin_backfill(prepared := plan(lab))
    lab.advance(1.5)
    assert attempts(lab.client.backfills.get(prepared.record.id)) == [["running"]]
    lab.kill(engine)
    assert attempts(lab.client.backfills.get(prepared.record.id)) == [["cancelled"]]
    report = lab.backfill(lab.client.backfills.resume(prepared.record.id))
    assert attempts(report) == [["cancelled", "succeeded"]]


def test_a_list_counts_each_whole_range_as_it_stands_now(lab):
    lab.outcomes["a"] = [broken()]
    name = lab.backfill(plan(lab, days=3)).backfill.id
    lab.backfill(lab.client.backfills.resume(name, BackfillOptions(rerun="missing")))
    (entry,) = lab.client.backfills.list()
    assert (entry.outcome, entry.summary.succeeded, entry.summary.failed) == ("failed", 2, 1)
    lab.run(daily(), "20240101")
    (entry,) = lab.client.backfills.list()
    assert (entry.outcome, entry.summary.succeeded, entry.summary.failed) == ("complete", 3, 0)


def test_a_brief_call_reads_a_bounded_number_of_runs_and_starting_counts_them_all(lab, monkeypatch):
    monkeypatch.setattr(backfills, "_BRIEF", 5)
    lab.backfill(plan(lab, days=2))
    large = lab.backfill(plan(lab, days=8)).backfill.id
    counted = [entry.summary and entry.summary.total for entry in lab.client.backfills.list(brief=True)]
    assert counted == [None, 2]
    report = lab.client.backfills.get(large, brief=True)
    assert (report.summary.total, report.summary.succeeded, report.outcome) == (5, 5, "complete")
    prepared = lab.client.backfills.count(plan(lab, days=10), brief=True)
    assert (prepared.summary.total, prepared.record.selected) == (5, 0)
    assert lab.backfill(prepared).backfill.selected == 2


def test_a_stale_day_counts_the_later_days_that_are_made_from_it(lab):
    graph = daily(asset("a", {"asset": "g.a", "from": -1, "to": -1}), start="20240101")
    lab.backfill(plan(lab, graph, days=5))
    lab.run(graph, "20240102", rerun="all")
    report = lab.backfill(plan(lab, graph, days=5, rerun="stale"))
    assert (report.backfill.selected, report.backfill.succeeded, report.summary.skipped) == (3, 3, 2)


def test_a_rebuild_names_an_input_that_has_to_be_rebuilt_first(lab):
    consumer = daily(asset("total", "g.a"), name="sums")
    lab.run(daily(asset("a")), "20240101")
    lab.run(consumer, "20240101")
    assert lab.client.backfills.count(plan(lab, consumer, rerun="stale")).notes == []
    lab.client.graphs.publish(daily(asset("a", params={"command": "edited"})))
    prepared = lab.client.backfills.count(plan(lab, consumer, rerun="stale"))
    assert prepared.record.selected == 0
    assert prepared.notes == ["`g.a` is stale itself: rebuild it first, with --rerun stale on graph `g`"]
    assert lab.client.run(consumer, "20240101").notes == prepared.notes


def test_a_resume_refuses_a_selected_node_that_has_left_the_graph(lab):
    lab.client.graphs.publish(daily())
    name = lab.client.backfills.detach(plan(lab, "g", select=["+c"]))
    lab.client.graphs.publish(daily(*CHAIN[:2]))
    with pytest.raises(NotFound, match="does not have a node `c`"):
        lab.client.backfills.resume(name)
