import pytest

from support.lab import asset, broken, define, ok
from swale import BackfillOptions, Refused, UserError
from swale.engine.events import Notice
from swale.operators.job import Skipped

DAYS = ["20240101", "20240102", "20240103", "20240104"]


def daily(*nodes, **keys):
    return define("g", *(nodes or [asset("a")]), partition="daily", **keys)


def plan(lab, graph=None, end="2024-01-04", select=(), **options):
    options = BackfillOptions(**{"max_parallel": 1, **options})
    return lab.client.backfills.plan(graph or daily(), "2024-01-01", end, options, select=select)


def resume(lab, report, **options):
    lab.take_started()
    prepared = lab.client.backfills.resume(
        report.backfill.id, BackfillOptions(**{"max_parallel": 1, **options})
    )
    return lab.backfill(prepared)


def row(report):
    summary = report.summary
    return summary.succeeded, summary.failed, summary.cancelled, summary.queued, summary.skipped, report.ok


def partitions(lab):
    return [job.run.partition for job in lab.started]


def fail_on(lab, day, node="a"):
    lab.outcomes[node] = lambda job: broken() if job.run.partition == day else ok()


def test_continue_runs_past_a_failure_and_a_resume_runs_only_that(lab):
    fail_on(lab, DAYS[1])
    report = lab.backfill(plan(lab, on_failure="continue"))
    assert row(report) == (3, 1, 0, 0, 0, False)
    assert report.partitions[1].error == "a: broken"
    lab.outcomes.clear()
    assert (row(resume(lab, report)), partitions(lab)) == ((4, 0, 0, 0, 3, True), [DAYS[1]])
    assert (row(resume(lab, report)), partitions(lab)) == ((4, 0, 0, 0, 4, True), [])
    assert (row(resume(lab, report, rerun="all")), partitions(lab)) == ((4, 0, 0, 0, 0, True), DAYS)


@pytest.mark.parametrize("mode", ["stop", "fail-fast"])
def test_stop_leaves_the_rest_queued(lab, mode):
    fail_on(lab, DAYS[1])
    report = lab.backfill(plan(lab, on_failure=mode))
    assert row(report) == (1, 1, 0, 2, 0, False)
    lab.outcomes.clear()
    assert row(resume(lab, report, rerun="failed")) == (2, 0, 0, 2, 3, True)
    assert row(resume(lab, report)) == (4, 0, 0, 0, 2, True)


def test_a_failed_partition_that_was_not_selected_still_fails_the_backfill(lab):
    fail_on(lab, DAYS[1])
    assert row(resume(lab, lab.backfill(plan(lab)), rerun="missing")) == (3, 1, 0, 0, 2, False)


@pytest.mark.parametrize(("mode", "expected"), [("fail-fast", (0, 1, 1, 2)), ("stop", (1, 1, 0, 2))])
def test_fail_fast_cancels_the_partitions_in_flight_and_stop_lets_them_finish(lab, mode, expected):
    fail_on(lab, DAYS[0])
    report = lab.backfill(plan(lab, daily(asset("a"), asset("b", "a")), max_parallel=2, on_failure=mode))
    assert row(report)[:4] == expected


@pytest.mark.parametrize(("mode", "expected"), [("stop", (1, 1, 0, 2)), ("fail-fast", (0, 1, 1, 2))])
def test_after_a_stop_a_partition_in_flight_still_gets_its_retries(lab, mode, expected):
    lab.outcomes |= {"a": lambda job: broken() if job.run.partition == DAYS[0] else ok(), "b": [broken()]}
    lab.seconds["b"] = 10
    graph = daily(asset("a"), asset("b", "a"))
    report = lab.backfill(plan(lab, graph, max_parallel=2, retries=1, on_failure=mode))
    assert (row(report)[:4], report.backfill.state) == (expected, "failed")


def test_an_interrupted_backfill_resumes(lab):
    engine = lab.begin_backfill(prepared := plan(lab))
    lab.advance(1.5)
    engine.interrupt()
    lab.finish(engine)
    report = lab.client.backfills.get(prepared.record.id)
    assert (row(report), report.backfill.state) == ((1, 0, 1, 2, 0, False), "interrupted")
    assert (row(resume(lab, report, rerun="failed")), partitions(lab)) == ((1, 0, 1, 2, 4, True), [])
    assert (row(resume(lab, report, rerun="missing")), partitions(lab)) == ((4, 0, 0, 0, 1, True), DAYS[1:])


def test_a_retry_resumes_at_the_failed_node(lab):
    lab.outcomes["b"] = lambda job: broken() if job.run_id.endswith("r0") else ok()
    report = lab.backfill(plan(lab, daily(asset("a"), asset("b", "a")), retries=1))
    assert row(report) == (4, 0, 0, 0, 0, True)
    assert lab.take_started() == ["a", "b", "b"] * 4


def test_after_a_crash_the_next_executor_takes_over_and_waits_for_orphans(lab):
    engine = lab.begin_backfill(prepared := plan(lab))
    lab.advance(0.5)
    with pytest.raises(Refused, match="is being run by"):
        lab.backfill(lab.client.backfills.resume(prepared.record.id))
    lab.kill(engine)
    assert lab.client.backfills.list()[0].state == "interrupted"
    lab.orphans = {lab.started[0].task}
    engine = lab.begin_backfill(lab.client.backfills.resume(prepared.record.id))
    lab.advance(20)
    assert partitions(lab).count(DAYS[0]) == 1
    lab.orphans = set()
    lab.finish(engine)
    assert row(lab.client.backfills.get(prepared.record.id)) == (4, 0, 0, 0, 0, True)


def test_an_interrupted_rerun_of_all_resumes(lab):
    report = lab.backfill(plan(lab))
    engine = lab.begin_backfill(
        lab.client.backfills.resume(report.backfill.id, BackfillOptions(1, rerun="all"))
    )
    lab.advance(1.5)
    lab.kill(engine)
    assert resume(lab, report).ok
    assert partitions(lab) == DAYS[1:]


def test_partitions_that_anything_has_built_are_left_alone_and_live_ones_waited_for(lab):
    lab.run(daily(), DAYS[0])
    lab.seconds["a"] = 10
    lab.begin(daily(), DAYS[1])
    lab.advance(0.5)
    assert lab.backfill(plan(lab, max_parallel=4)).ok
    assert sorted(partitions(lab)) == DAYS


def test_reverse_runs_and_lists_the_newest_first(lab):
    report = lab.backfill(plan(lab, reverse=True))
    assert partitions(lab) == [part.key for part in report.partitions] == DAYS[::-1]


def test_max_parallel_and_workers_bound_what_runs_and_max_active_runs_does_not(lab):
    graph = daily(*(asset(name) for name in "abcdef"), max_active_runs=1)
    lab.begin_backfill(plan(lab, graph, max_parallel=3, workers=2), concurrency=50)
    lab.advance(0.5)
    assert sorted(job.run.partition for job in lab.running()) == sorted(DAYS[:3] * 2)


def test_rerun_stale_runs_the_edited_step_and_its_dependents(lab):
    def graph(command):
        return daily(
            asset("extract"),
            asset("aggregate", "extract", params={"command": command}),
            asset("report", "aggregate"),
        )

    lab.backfill(plan(lab, graph("old"), end="2024-01-03"))
    lab.run(graph("new"), DAYS[0], rerun="stale")
    lab.take_started()
    assert row(lab.backfill(plan(lab, graph("new"), rerun="stale"))) == (3, 0, 0, 1, 2, True)
    assert lab.take_started() == ["aggregate", "report"] * 2


def test_select_builds_some_nodes_and_a_later_backfill_the_rest(lab):
    graph = daily(asset("a"), asset("b", "a"))
    report = lab.backfill(plan(lab, graph, select=["b"]))
    assert (report.ok, lab.started) == (False, [])
    assert "needs `a`" in report.backfill.error
    assert lab.backfill(plan(lab, graph, select=["a"])).ok
    assert lab.take_started() == ["a"] * 4
    assert lab.backfill(plan(lab, graph)).ok
    assert lab.take_started() == ["b"] * 4


def test_a_partition_that_rightly_makes_nothing_is_no_failure(lab):
    lab.outcomes["a"] = Skipped("no data")
    assert lab.backfill(plan(lab)).ok
    assert lab.client.assets.list("g")[0].counts["skipped"] == 4


def running_total(command="true"):
    yesterday = {"asset": "g.a", "from": -1, "to": -1}
    return daily(asset("a", yesterday, params={"command": command}), start="20240101")


def test_today_follows_yesterday_whatever_order_was_asked_for(lab):
    lab.outcomes["a"] = lambda job: ok(1 + (0 if job.inputs["g.a"] == b"null" else int(job.inputs["g.a"])))
    prepared = plan(lab, running_total(), end="2024-01-20", max_parallel=4, reverse=True)
    assert "oldest first" in prepared.notes[0]
    assert lab.backfill(prepared).ok
    assert lab.client.output("g", "20240120", "a") == 20
    assert lab.clock.monotonic() < 21


def test_remaking_one_day_makes_the_days_after_it_stale_in_turn(lab):
    lab.backfill(plan(lab, running_total(), max_parallel=4))
    lab.run(running_total(), DAYS[1], rerun="all")
    assert [part.state for part in lab.client.assets.list("g")[0].partitions] == [
        "built",
        "built",
        "stale",
        "stale",
    ]
    lab.take_started()
    assert lab.backfill(plan(lab, running_total(), max_parallel=4, rerun="stale")).ok
    assert partitions(lab) == DAYS[2:]


@pytest.mark.parametrize("mode", ["stop", "continue"])
def test_a_backfill_does_not_wait_for_a_yesterday_that_failed(lab, mode):
    fail_on(lab, DAYS[1])
    report = lab.backfill(plan(lab, running_total(), max_parallel=4, on_failure=mode))
    assert row(report) == (1, 1, 0, 2, 0, False)


@pytest.mark.parametrize("waiting", [DAYS[2:3], DAYS[3:], DAYS[2:]])
def test_nor_does_it_wait_for_a_daemons_run_that_needs_that_yesterday(lab, waiting):
    fail_on(lab, DAYS[1])
    lab.client.graphs.publish(running_total())
    lab.daemon()
    lab.answer(lab.client.requests.start("g", waiting))
    engine = lab.begin_backfill(prepared := plan(lab, "g", max_parallel=4, on_failure="continue"))
    lab.finish(engine, within=30)
    report = lab.client.backfills.get(prepared.record.id)
    assert (report.backfill.state, report.summary.running) == ("failed", len(waiting))


def test_after_a_failure_it_still_waits_for_a_yesterday_that_is_being_made_elsewhere(lab):
    graph = daily(asset("a", {"asset": "g.a", "from": -2, "to": -2}), start="20240101")
    fail_on(lab, DAYS[0])
    lab.seconds["a"] = 10
    lab.begin(graph, DAYS[1])
    lab.advance(0.5)
    lab.seconds.clear()
    report = lab.backfill(plan(lab, graph, max_parallel=4, on_failure="continue"))
    assert [part.status for part in report.partitions] == ["failed", "succeeded", "queued", "succeeded"]


def test_a_backfill_says_once_whose_run_it_has_long_been_waiting_for(lab):
    for day, seconds in (DAYS[0], 1), (DAYS[1], 10):
        lab.seconds["a"] = seconds
        lab.begin(daily(), day)
        lab.advance(0.1)
    assert lab.backfill(plan(lab, end="2024-01-02", max_parallel=2)).ok
    assert [event.text for event in lab.events if isinstance(event, Notice)] == [
        "g/20240102: waiting for `swale run`, process 1 on lab, which has the run"
    ]


def test_a_detached_backfill_outlives_its_daemon_and_can_be_cancelled(lab):
    name = lab.client.backfills.detach(plan(lab, end="2024-12-31"))
    daemon = lab.daemon()
    lab.advance(2.5)
    lab.daemon()
    lab.kill(daemon)
    lab.advance(6)
    assert lab.answer(lab.client.backfills.cancel(name)) == "cancelled"
    lab.advance(5)
    report = lab.client.backfills.get(name)
    assert (report.backfill.state, report.summary.cancelled, lab.running()) == ("cancelled", 1, [])
    assert 5 <= report.summary.succeeded == report.backfill.succeeded <= 9


def test_live_work_goes_first_and_the_backfill_keeps_every_fifth_start(lab):
    lab.client.graphs.publish(define("live", *(asset(f"n{n:02d}") for n in range(40))))
    lab.client.backfills.detach(plan(lab, end="2024-12-31", max_parallel=8))
    lab.daemon(concurrency=1)
    lab.advance(3.5)
    lab.take_started()
    lab.client.requests.start("live", ["none"])
    lab.advance(20)
    assert [job.run.graph for job in lab.started] == (["live"] * 4 + ["g"]) * 4


def test_an_unpartitioned_graph_is_cut_by_the_range_and_its_key_holds_both_ends(lab):
    prepared = lab.client.backfills.plan(
        define("g", asset("a")), "2024-01-31T12:00:00Z", "2024-03-02T12:00:00Z", partition="monthly"
    )
    assert lab.backfill(prepared).ok
    hours = [(job.run.interval.end - job.run.interval.start).total_seconds() / 3600 for job in lab.started]
    assert hours == [12, 696, 36]
    assert lab.states("g", lab.started[0].run.partition) == {"a": "succeeded"}


def test_a_vast_plan_costs_only_what_has_run(lab):
    lab.outcomes["a"] = broken()
    backfills = lab.client.backfills
    prepared = backfills.plan(
        define("g", asset("a")), "2000-01-01", "2025-12-31", BackfillOptions(1), partition="1us"
    )
    preview = backfills.preview(prepared, offset=2, limit=3)
    assert (preview.summary.total, preview.has_more) == (820_540_800_000_000, True)
    assert [part.start.microsecond for part in preview.partitions] == [2, 3, 4]
    report = resume(lab, lab.backfill(prepared), rerun="failed")
    assert (len(lab.started), report.summary.skipped) == (1, report.summary.total - 1)


def test_a_partitioned_graph_keeps_its_own_grid(lab):
    with pytest.raises(UserError, match="its own daily partitions"):
        lab.client.backfills.plan(daily(), "2024-01-01", "2024-01-02", partition="hourly")


@pytest.mark.parametrize("kind", ["none", "daily"])
@pytest.mark.parametrize("flag", ["partition", "timezone"])
def test_an_empty_kind_or_zone_is_not_taken_for_the_default(lab, kind, flag):
    graph = define("g", asset("a"), partition=kind)
    with pytest.raises(UserError, match=r"`` is not a|its own daily partitions"):
        lab.client.backfills.plan(graph, "2024-01-01", "2024-01-02", **{flag: ""})


def test_a_partition_that_fails_without_an_attempt_stops_the_backfill_too(lab):
    report = lab.backfill(plan(lab, daily(asset("a", when="env.UNSET == 'x'"))))
    assert row(report) == (0, 1, 0, 3, 0, False)


def test_counting_successes_takes_no_commit_of_its_own_and_is_not_put_off_for_long(lab, monkeypatch):
    def succeeded():
        return lab.client.connection.backfill(prepared.record.id).succeeded

    lab.seconds["a"], prepared, commits = 0.01, plan(lab, end="2024-12-31", max_parallel=4), []
    lab.begin_backfill(prepared)
    lab.advance(0.005)
    commit = lab.store.commit
    monkeypatch.setattr(lab.store, "commit", lambda batch, **how: commits.append(commit(batch, **how)))
    lab.advance(0.2)
    assert len(commits) == 20
    lab.seconds["a"] = 60
    lab.advance(0.1)
    assert succeeded() == 4 * 21
