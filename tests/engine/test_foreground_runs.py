"""What `swale run` does with a new run, and with one that exists."""

import json

import pytest

from support.lab import asset, broken, define, flaky, ok, task
from swale import Refused
from swale.engine.events import NodeEvent, Notice, RunTakenUp
from swale.operators.job import Failed, NotYet, Skipped, Stopped, Succeeded


def orders(**changes):
    nodes = [
        asset("extract"),
        asset("transform", "extract"),
        asset("load", "transform", pool="warehouse"),
        task("notify", "transform", trigger_rule="all_done"),
    ]
    return define("orders", *(node | changes.get(node["name"], {}) for node in nodes))


EDITED = {"params": {"command": "echo edited"}}


def test_outputs_reach_the_nodes_below(lab):
    lab.outcomes["extract"] = ok({"rows": 3})
    assert set(lab.run(orders()).values()) == {"succeeded"}
    jobs = {job.node.name: job for job in lab.started}
    assert json.loads(jobs["transform"].inputs["extract"]) == {"rows": 3}
    assert jobs["transform"].run_id == "orders-none-transform-r0"
    assert lab.detail("orders").state == "complete"
    assert lab.client.output("orders", "none", "extract") == {"rows": 3}


def test_a_large_output_is_kept_apart_and_passed_on_whole(lab):
    lab.outcomes["extract"] = ok("x" * 300_000)
    lab.run(orders())
    assert json.loads(lab.started[1].inputs["extract"]) == "x" * 300_000
    assert len(lab.store.get("node/orders/none/extract")) < 1000
    assert lab.client.output("orders", "none", "extract") == "x" * 300_000


def test_readers_get_the_masked_copy_and_nodes_the_real_one(lab):
    lab.outcomes["extract"] = Succeeded(b'"hunter2hunter2"', masked=b'"***"')
    lab.run(orders())
    assert lab.started[1].inputs["extract"] == b'"hunter2hunter2"'
    assert lab.client.output("orders", "none", "extract") == "***"
    assert lab.client.output("orders", "none", "extract", raw=True) == "hunter2hunter2"


def test_a_second_run_repeats_no_success(lab):
    lab.run(orders())
    lab.take_started()
    lab.events.clear()
    lab.run(orders(extract=EDITED))
    assert lab.take_started() == []
    assert lab.events[0] == RunTakenUp("orders", "none", 4, None)
    assert [event.node for event in lab.events if isinstance(event, NodeEvent)] == [
        "extract", "transform", "load", "notify",
    ]  # fmt: skip


def test_a_failure_blocks_what_needs_it_and_names_itself(lab):
    lab.outcomes["transform"] = broken("exit 3")
    states = lab.run(orders())
    assert states == {"extract": "succeeded", "transform": "failed", "load": "blocked", "notify": "succeeded"}
    detail = lab.detail("orders")
    assert (detail.state, detail.failed_node, detail.error) == ("failed", "transform", "exit 3")
    assert detail.nodes[2].reason.names == ("transform",)
    assert detail.nodes[2].run_id is None
    assert lab.started[-1].upstreams == {"transform": ("failed", "exit 3")}
    (dead,) = lab.client.queues.dead("swale-pool-default")
    assert (dead.run_id, dead.attempts, dead.allowed) == ("orders-none-transform-r0", 1, 1)


def test_a_failed_run_tries_again_from_the_file_as_it_is_now(lab):
    lab.outcomes["transform"] = [broken()]
    lab.run(orders())
    lab.take_started()
    lab.run(orders(transform=EDITED))
    assert [(job.run_id, job.node.params) for job in lab.started] == [
        ("orders-none-transform-r1", EDITED["params"]),
        ("orders-none-load-r0", {"command": "true"}),
    ]
    assert [attempt.state for attempt in lab.node("orders", "none", "transform").attempts] == [
        "failed",
        "succeeded",
    ]


def test_moving_a_run_drops_removed_nodes_and_reruns_rewired_ones(lab):
    lab.run(define("g", asset("a"), asset("b", "a"), asset("c", "b"), asset("gone")))
    lab.take_started()
    states = lab.run(
        define("g", asset("a"), asset("new"), asset("b", "a", "new"), asset("c", "b")), rerun="failed"
    )
    assert lab.take_started() == ["new", "b", "c"]
    assert "gone" not in states
    assert lab.store.get("node/g/none/gone") is None


def test_rerun_all_runs_every_node_under_new_keys(lab):
    lab.run(orders())
    first = {job.key for job in lab.started}
    lab.take_started()
    lab.run(orders(), rerun="all")
    assert {job.run_id[-2:] for job in lab.started} == {"r1"}
    assert len(first | {job.key for job in lab.started}) == 8


def test_retries_back_off_and_keep_their_key(lab):
    lab.outcomes["a"] = [flaky(), flaky(), Failed("slow down", transient=True, retry_after=30), ok()]
    lab.run(define("g", asset("a", retries=3)))
    gaps = [
        round(later - earlier) for earlier, later in zip(lab.started_at, lab.started_at[1:], strict=False)
    ]
    assert gaps == [1 + 1, 1 + 2, 1 + 30]
    assert [job.attempt for job in lab.started] == [1, 2, 3, 4]
    assert len({job.key for job in lab.started}) == 1


def test_a_permanent_failure_says_why_it_was_not_retried(lab):
    lab.outcomes["a"] = broken("exit 1")
    lab.run(define("g", asset("a", retries=2)))
    assert len(lab.started) == 1
    assert "retry_on" in lab.node("g", "none", "a").error
    lab.take_started()
    lab.run(define("h", asset("a", retries=2, retry_on="any")))
    assert len(lab.started) == 3


def test_a_poll_holds_no_slot_and_its_deadline_survives_a_restart(lab):
    graph = define("g", asset("sensor"), asset("other"))
    lab.outcomes["sensor"] = lambda job: NotYet(60, "no object yet") if job.waited < 100 else ok()
    lab.seconds["other"] = 5
    engine = lab.begin(graph, concurrency=1)
    lab.advance(30)
    sensor = lab.node("g", "none", "sensor")
    assert (sensor.state, sensor.reason.kind) == ("ready", "poll")
    lab.kill(engine)
    assert lab.run(graph) == {"sensor": "succeeded", "other": "succeeded"}
    polls = [job for job in lab.started if job.node.name == "sensor"]
    assert [round(job.waited) for job in polls] == [0, 61, 122]
    assert len({job.key for job in polls}) == 3
    assert len(lab.node("g", "none", "sensor").attempts) == 1


def test_a_false_condition_skips_a_branch_and_the_join_still_runs(lab):
    lab.outcomes["count"] = ok({"rows": 0})
    graph = define(
        "g",
        asset("count"),
        asset("full", "count", when="upstream.count.rows > 0"),
        asset("below", "full"),
        asset("empty", "count", when="upstream.count.rows == 0"),
        asset("join", "below", "empty", trigger_rule="none_failed"),
        task("alert", "join", trigger_rule="one_failed"),
    )
    states = lab.run(graph)
    assert [name for name, state in states.items() if state == "skipped"] == ["full", "below", "alert"]
    assert lab.started[-1].inputs == {"below": b"null", "empty": b"null"}
    assert lab.detail("g").state == "complete"
    assert "upstream.count.rows > 0" in lab.node("g", "none", "full").reason.text
    lab.outcomes["count"] = ok({"rows": 5})
    states = lab.run(graph, rerun="all")
    assert [name for name, state in states.items() if state == "skipped"] == ["empty", "alert"]


def test_a_condition_that_cannot_be_evaluated_fails_its_node(lab):
    states = lab.run(define("g", asset("a"), asset("b", "a", when="upstream.a.rows > 0")))
    assert states["b"] == "failed"
    assert "rows" in lab.node("g", "none", "b").error


def test_a_node_can_skip_itself(lab):
    lab.outcomes["a"] = Skipped("nothing new")
    assert lab.run(define("g", asset("a"), asset("b", "a"))) == {"a": "skipped", "b": "skipped"}
    assert lab.node("g", "none", "a").reason.text == "nothing new"


def test_a_clean_up_does_not_hide_a_failure(lab):
    lab.outcomes["create"] = broken()
    graph = define(
        "g", task("create"), task("work", "create"), task("teardown", "work", trigger_rule="all_done")
    )
    assert lab.run(graph) == {"create": "failed", "work": "blocked", "teardown": "succeeded"}
    assert lab.detail("g").state == "failed"
    del lab.outcomes["create"]
    lab.take_started()
    lab.run(graph)
    assert lab.take_started() == ["create", "work", "teardown"]


def test_fail_fast_cancels_what_runs(lab):
    lab.outcomes["a"] = broken()
    lab.seconds["slow"] = 100
    graph = define(
        "g", asset("a"), asset("slow"), task("tidy", "slow", trigger_rule="all_done"), on_failure="fail_fast"
    )
    assert lab.run(graph) == {"a": "failed", "slow": "cancelled", "tidy": "succeeded"}
    assert lab.clock.monotonic() < 10


def test_a_failed_check_blocks_the_consumers_of_its_asset(lab):
    lab.outcomes["test"] = broken()
    states = lab.run(define("g", asset("a"), {"name": "test", "checks": "a"}, asset("b", "a")))
    assert states == {"a": "succeeded", "test": "failed", "b": "blocked"}


def test_a_node_waits_for_its_window(lab):
    engine = lab.begin(define("g", asset("a", windows=[{"start": "02:00", "end": "03:00"}])))
    lab.advance(60)
    assert lab.node("g", "none", "a").reason.kind == "window"
    assert [event.text for event in lab.events if isinstance(event, Notice)] == [
        "g/none: a: its next window opens at 2026-09-16T02:00:00Z"
    ]
    lab.finish(engine)
    assert lab.started_at[0] % 86400 == pytest.approx(2 * 3600, abs=0.01)


def test_select_runs_some_nodes_and_the_next_run_the_rest(lab):
    states = lab.run(orders(), select=("+transform",))
    assert states == {
        "extract": "succeeded",
        "transform": "succeeded",
        "load": "skipped",
        "notify": "skipped",
    }
    assert lab.detail("orders").state == "complete"
    lab.take_started()
    lab.run(orders())
    assert lab.take_started() == ["load", "notify"]
    lab.run(orders(), select=("transform",), rerun="all")
    assert lab.take_started() == ["transform"]
    assert set(lab.states("orders").values()) == {"succeeded"}


def test_a_selected_node_without_its_input_is_refused(lab):
    with pytest.raises(Refused, match=r"needs `extract`.*--select \+transform"):
        lab.run(orders(), select=("transform",))
    assert lab.started == []


def test_other_params_are_refused_without_rerun(lab):
    graph = define("g", asset("a", params={"command": "echo {{ params.n }}"}), asset("b"), params={"n": 1})
    lab.run(graph, params={"n": "2"})
    assert lab.started[0].run.params == {"n": 2}
    lab.run(graph, params={"n": "2"})
    with pytest.raises(Refused, match="`n` = 2"):
        lab.run(graph, params={"n": "3"})
    lab.take_started()
    lab.run(graph, params={"n": "3"}, rerun="stale")
    assert lab.take_started() == ["a"]


def test_a_second_process_follows_the_owner_and_runs_nothing(lab):
    lab.outcomes["load"] = broken()
    lab.begin(orders())
    lab.advance(0.5)
    lab.finish(lab.begin(orders()))
    assert lab.take_started() == ["extract", "transform", "load", "notify"]
    assert any(isinstance(event, RunTakenUp) and event.following for event in lab.events)


def test_a_follower_takes_over_when_the_owner_dies(lab):
    owner = lab.begin(orders())
    lab.advance(1.5)
    follower = lab.begin(orders())
    lab.advance(0.1)
    lab.kill(owner)
    lab.finish(follower)
    assert lab.take_started() == ["extract", "transform", "transform", "load", "notify"]


def test_a_crash_spends_no_retry_and_the_run_keeps_its_definition(lab):
    engine = lab.begin(orders())
    lab.advance(1.5)
    assert lab.states("orders")["transform"] == "running"
    lab.kill(engine)
    assert lab.states("orders")["transform"] == "ready"
    assert lab.detail("orders").interrupted
    assert "interrupted" in lab.client.why("orders", "none").reasons[0]
    lab.run(orders(transform=EDITED))
    first, second = (job for job in lab.started if job.node.name == "transform")
    assert (second.key, second.run_id, second.node.params) == (first.key, first.run_id, first.node.params)
    assert [attempt.state for attempt in lab.node("orders", "none", "transform").attempts] == [
        "interrupted",
        "succeeded",
    ]


def test_a_stopped_engine_records_its_attempts_as_interrupted(lab):
    engine = lab.begin(orders())
    lab.advance(0.5)
    engine.interrupt()
    lab.finish(engine)
    assert lab.store.scan("engine/") == lab.store.scan("owned/") == []
    assert [attempt.state for attempt in lab.node("orders", "none", "extract").attempts] == ["interrupted"]
    assert set(lab.run(orders()).values()) == {"succeeded"}


def test_a_node_fails_after_25_engine_deaths_in_a_row(lab):
    graph = define("g", asset("a"))
    for _ in range(25):
        engine = lab.begin(graph)
        lab.advance(0.5)
        lab.kill(engine)
    assert lab.run(graph) == {"a": "failed"}
    assert len(lab.started) == 25
    assert lab.run(graph) == {"a": "succeeded"}


def test_a_node_fails_after_25_lost_workers_in_a_row(lab):
    lab.outcomes["a"] = Stopped("its worker was lost", lost=True)
    assert lab.run(define("g", asset("a"))) == {"a": "failed"}
    assert len(lab.started) == 25


def test_an_interrupted_node_waits_for_its_orphan_even_across_another_crash(lab):
    graph = define("g", asset("a"))
    for _ in range(2):
        engine = lab.begin(graph)
        lab.advance(0.5)
        lab.orphans = {lab.started[0].task}
        lab.kill(engine)
    engine = lab.begin(graph)
    lab.advance(30)
    assert len(lab.started) == 1
    assert "processes of its interrupted attempt" in lab.node("g", "none", "a").reason.text
    lab.orphans = set()
    lab.finish(engine, within=3)
    assert lab.states("g") == {"a": "succeeded"}


def test_an_orphan_that_outlasts_a_minute_fails_the_node_and_is_still_waited_for(lab):
    graph = define("g", asset("a"))
    engine = lab.begin(graph)
    lab.advance(0.5)
    lab.orphans = {lab.started[0].task}
    lab.kill(engine)
    for _ in range(2):
        assert lab.run(graph) == {"a": "failed"}
    assert len(lab.started) == 1
    assert 120 <= lab.clock.monotonic() < 125


def test_a_handler_at_the_end_of_a_chain_is_told_which_node_failed(lab):
    lab.outcomes["a"] = broken("exit 3")
    lab.run(
        define("g", asset("a"), asset("b", "a"), asset("c", "b"), task("z", "c", trigger_rule="one_failed"))
    )
    assert lab.started[-1].upstreams == {"c": ("blocked", "`a` failed: exit 3")}


def test_a_scheduled_graph_that_is_run_by_hand_has_an_interval_and_a_time(lab):
    when = 'run.scheduled_for == "2026-09-16T00:30:00Z" and interval.start_utc == "2026-09-15T02:00:00Z"'
    assert lab.run(define("g", asset("a", when=when), schedule="0 2 * * *")) == {"a": "succeeded"}


def test_a_run_says_when_it_is_queued_behind_others(lab):
    lab.seconds["a"] = 10
    graph = define("g", asset("a"), max_active_runs=1)
    lab.begin(graph, "first")
    lab.advance(1)
    lab.run(graph, "second")
    (notice,) = (event for event in lab.events if isinstance(event, Notice))
    assert notice.text.startswith("g/second: it is queued")


@pytest.mark.parametrize(("own", "state"), [({}, "blocked"), ({"on_failure": "continue"}, "succeeded")])
def test_only_a_checks_own_continue_lets_its_asset_be_consumed(lab, own, state):
    lab.outcomes["test"] = broken()
    graph = define(
        "g", asset("a"), {"name": "test", "checks": "a", **own}, asset("b", "a"), on_failure="continue"
    )
    assert lab.run(graph)["b"] == state
