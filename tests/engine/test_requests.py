"""Publishing, and the requests that a daemon applies."""

import pytest

from support.lab import asset, broken, define, ok, task
from swale import NotFound, Refused, UserError
from swale.store import keys
from swale.store.interface import Batch

DAY = "20260915"


def orders(command="true", **keys):
    return define(
        "orders",
        asset("extract"),
        asset("transform", "extract", params={"command": command}),
        asset("load", "transform", pool="warehouse"),
        task("notify", "transform", trigger_rule="all_done"),
        partition="daily",
        **keys,
    )


@pytest.fixture
def requests(lab):
    lab.client.graphs.publish(orders())
    lab.daemon(pools={"warehouse": 2})
    return lab.client.requests


def instances(lab):
    return {node.name: node.run_id and node.run_id[-2:] for node in lab.detail("orders", DAY).nodes}


def complete(lab, requests):
    requests.start("orders", [DAY])
    lab.advance(10)
    lab.take_started()


def test_a_start_reports_only_the_partitions_that_are_new(lab, requests):
    assert lab.answer(requests.start("orders", [DAY, "2026-09-16"])) == "started 20260915, 20260916"
    assert lab.answer(requests.start("orders", [DAY, "20260917"])) == "started 20260917"
    assert lab.answer(requests.start("orders", [DAY])) == "every partition has a graph run"
    lab.advance(10)
    assert set(lab.runs("orders").values()) == {"complete"}
    assert len(lab.started) == 12


def test_rerunning_a_failed_node_lets_the_blocked_ones_follow(lab, requests):
    lab.outcomes["transform"] = [broken()]
    complete(lab, requests)
    assert lab.answer(requests.rerun("orders", DAY, "transform")) == "submitted orders-20260915-transform-r1"
    lab.advance(10)
    assert instances(lab) == {"extract": "r0", "transform": "r1", "load": "r0", "notify": "r0"}
    assert lab.runs("orders") == {DAY: "complete"}


def test_rerunning_a_success_remakes_what_was_made_from_it(lab, requests):
    complete(lab, requests)
    requests.rerun("orders", DAY, "extract")
    lab.advance(0.5)
    assert lab.states("orders", DAY) == {
        "extract": "running",
        "transform": "waiting",
        "load": "waiting",
        "notify": "succeeded",
    }
    lab.advance(10)
    assert instances(lab) == {"extract": "r1", "transform": "r1", "load": "r1", "notify": "r0"}
    requests.rerun("orders", DAY, "transform")
    lab.advance(10)
    assert instances(lab) == {"extract": "r1", "transform": "r2", "load": "r2", "notify": "r0"}
    assert len(lab.node("orders", DAY, "load").attempts) == 3


def test_an_attempt_on_an_old_input_is_cancelled_and_repeated(lab, requests):
    lab.seconds["transform"] = 50
    complete(lab, requests)
    requests.rerun("orders", DAY, "extract")
    lab.advance(100)
    attempts = lab.node("orders", DAY, "transform").attempts
    assert [(attempt.run_id[-2:], attempt.state) for attempt in attempts] == [
        ("r0", "cancelled"),
        ("r1", "succeeded"),
    ]


def test_a_rerun_that_cannot_be_is_refused_with_the_reason(lab, requests):
    lab.seconds["load"] = 0.5
    lab.outcomes["transform"] = [broken()]
    complete(lab, requests)
    assert lab.answer(requests.rerun("orders", DAY, "load")) == "refused, node `load` does not have a record"
    assert lab.answer(requests.rerun("orders", DAY, "extract")) == "submitted orders-20260915-extract-r1"
    assert "is not ready" in lab.answer(requests.rerun("orders", DAY, "transform"))
    assert (
        lab.answer(requests.rerun("orders", DAY, "extract"))
        == "refused, the rerun `orders-20260915-extract-r1` is active"
    )
    lab.advance(10)
    assert "has no failed node" in lab.answer(requests.rerun("orders", DAY))


def test_a_rerun_keeps_the_definition_unless_asked_for_the_current_one(lab, requests):
    lab.outcomes["transform"] = lambda job: broken() if job.node.params["command"] == "true" else ok()
    complete(lab, requests)
    lab.client.graphs.publish(orders("echo fixed"))
    requests.rerun("orders", DAY)
    lab.advance(10)
    assert lab.runs("orders") == {DAY: "failed"}
    requests.rerun("orders", DAY, current=True)
    lab.advance(10)
    assert lab.runs("orders") == {DAY: "complete"}


def test_a_run_moves_to_the_current_definition_while_another_node_runs(lab):
    def graph(command):
        return define("g", asset("slow"), asset("bad", params={"command": command}))

    lab.seconds["slow"] = 100
    lab.outcomes["bad"] = [broken()]
    lab.client.graphs.publish(graph("false"))
    lab.daemon()
    lab.client.requests.start("g", ["none"])
    lab.advance(5)
    lab.client.graphs.publish(graph("true"))
    assert lab.answer(lab.client.requests.rerun("g", "none", current=True)) == "submitted g-none-bad-r1"
    lab.advance(100)
    assert lab.take_started() == ["bad", "slow", "bad"]
    assert lab.runs("g") == {"none": "complete"}


def test_after_a_cancel_nothing_more_runs(lab, requests):
    requests.start("orders", [DAY])
    lab.advance(0.5)
    assert lab.answer(requests.cancel("orders", DAY)) == "cancelled"
    lab.advance(10)
    assert lab.states("orders", DAY) == {
        "extract": "cancelled",
        "transform": "blocked",
        "load": "blocked",
        "notify": "blocked",
    }
    assert lab.runs("orders") == {DAY: "cancelled"}
    with pytest.raises(Refused, match="does not have an active run"):
        requests.cancel("orders", DAY)
    requests.rerun("orders", DAY)
    lab.advance(10)
    assert lab.runs("orders") == {DAY: "complete"}


def test_a_start_and_a_cancel_in_one_pass_leave_it_cancelled(lab, requests):
    requests.start("orders", [DAY])
    requests.cancel("orders", DAY)
    lab.advance(10)
    assert lab.runs("orders") == {DAY: "cancelled"}


def test_a_mistyped_name_is_refused_at_once(lab, requests):
    complete(lab, requests)
    with pytest.raises(NotFound, match="did you mean `orders`"):
        requests.start("order", [DAY])
    with pytest.raises(UserError, match="20269999"):
        requests.start("orders", ["20269999"])
    with pytest.raises(NotFound, match="does not have a node `lod`; did you mean `load`"):
        requests.rerun("orders", DAY, "lod")
    with pytest.raises(NotFound, match="does not have a run for partition"):
        requests.rerun("orders", "20260101")
    assert lab.store.scan(keys.REQUESTS) == []


def test_a_request_is_applied_once_and_garbage_is_dropped(lab, requests):
    complete(lab, requests)
    ticket = requests.rerun("orders", DAY, "load")
    stored = dict(lab.store.scan(keys.REQUESTS))
    lab.advance(10)
    lab.store.commit(Batch(writes=stored | {keys.REQUESTS + "JUNK": b"\xff not json"}, signal=True))
    lab.advance(10)
    assert lab.take_started() == ["load"]
    assert lab.store.scan(keys.REQUESTS) == []
    assert not requests.answer(ticket.id).refused
    assert lab.store.get(keys.ANSWERS + "JUNK") is None


def test_a_request_says_when_no_engine_is_alive_and_waits_for_one(lab):
    lab.client.graphs.publish(orders())
    ticket = lab.client.requests.start("orders", [DAY])
    assert not ticket.engine_alive
    assert any("no daemon is alive" in reason for reason in lab.client.why("orders", DAY).reasons)
    lab.daemon(pools={"warehouse": 1})
    assert lab.answer(ticket) == "started 20260915"


def test_a_daemon_leaves_an_interrupted_foreground_run_alone_until_asked(lab, requests):
    engine = lab.begin(orders(), DAY)
    lab.advance(1.5)
    lab.kill(engine)
    lab.advance(60)
    assert lab.take_started() == ["extract", "transform"]
    assert lab.detail("orders", DAY).interrupted
    requests.start("orders", [DAY])
    lab.advance(10)
    assert sorted(lab.take_started()) == ["load", "notify", "transform"]


def test_a_dead_daemons_runs_move_to_another(lab, requests):
    (first,) = lab.engines
    requests.start("orders", [DAY])
    lab.advance(1.5)
    lab.daemon(pools={"warehouse": 2})
    lab.kill(first)
    lab.advance(10)
    assert sorted(lab.take_started()) == ["extract", "load", "notify", "transform", "transform"]


def test_publishing_the_same_definition_again_changes_nothing(lab):
    first, second = lab.client.graphs.publish(orders()), lab.client.graphs.publish(orders())
    assert (first.changed, second.changed, first.definition) == (True, False, second.definition)


def test_a_refused_definition_shows_why_and_leaves_the_earlier_in_force(lab, requests):
    lab.client.graphs.publish(define("orders", asset("extract", pool="gpu"), partition="daily"))
    lab.client.graphs.publish(define("other", asset("a")))
    lab.advance(1)
    view = lab.client.graphs.get("orders")
    assert "pool `gpu`" in view.refusal
    assert view.definition == orders().hash
    requests.start("orders", [DAY])
    requests.start("other", ["none"])
    lab.advance(10)
    assert len(lab.started) == 5
    lab.daemon(pools={"gpu": 1})
    assert lab.client.graphs.get("orders").refusal is None


def test_two_graphs_may_name_the_same_asset(lab):
    lab.outcomes["b"] = broken()
    for name, node in ("g", "a"), ("h", "b"):
        lab.run(define(name, {"name": node, "produces": "same"}))
    assert [view.counts["built"] for view in lab.client.assets.list()] == [1, 0]


def test_a_damaged_definition_is_refused_and_harms_no_other_graph(lab):
    lab.client.graphs.publish(orders())
    lab.client.graphs.publish(define("other", asset("a")))
    key = keys.definition(orders().hash)
    lab.store.commit(Batch(writes={key: lab.store.get(key).replace(b"true", b"evil")}))
    lab.daemon(pools={"warehouse": 1})
    assert "checksum" in lab.client.graphs.get("orders").refusal
    assert lab.client.graphs.get("other").definition is not None
    lab.client.graphs.publish(orders())
    lab.advance(60)
    assert lab.client.graphs.get("orders").definition == orders().hash


def test_a_damaged_run_is_set_aside_and_the_rest_go_on(lab):
    lab.client.graphs.publish(define("g", asset("a"), max_active_runs=1))
    lab.daemon()
    lab.client.requests.start("g", ["p1", "p2", "p3"])
    lab.advance(0.5)
    lab.store.commit(Batch(writes={keys.run("g/p2"): b"{"}))
    lab.advance(10)
    assert lab.runs("g") == {"p1": "complete", "p3": "complete"}
    assert lab.store.get(keys.DAMAGED + keys.run("g/p2")) == b"{"
    assert lab.store.scan(keys.QUEUED) == []


def test_an_unpublished_graph_starts_no_more_runs_and_keeps_its_history(lab, requests):
    complete(lab, requests)
    lab.client.graphs.unpublish("orders")
    with pytest.raises(Refused, match="does not have an adopted definition"):
        requests.start("orders", ["20260916"])
    assert lab.runs("orders") == {DAY: "complete"}


def test_a_rerun_is_left_to_a_daemon_with_the_pool_and_refused_without_one(lab, requests):
    (first,) = lab.engines
    complete(lab, requests)
    lab.daemon()
    lab.kill(first)
    lab.advance(60)
    ticket = requests.rerun("orders", DAY, "load")
    lab.advance(10)
    answer = requests.answer(ticket.id)
    assert answer.refused
    assert answer.text == "no daemon serves pool `warehouse`: start one with --pool warehouse=N"
    lab.daemon(pools={"warehouse": 1})
    lab.advance(60)
    assert lab.answer(requests.rerun("orders", DAY, "load")) == "submitted orders-20260915-load-r1"
