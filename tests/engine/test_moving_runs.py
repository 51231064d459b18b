"""A run that moves to another definition."""

import pytest

from support.lab import asset, broken, define, ok, task


@pytest.mark.parametrize("keys", [{}, {"each": "{{ upstream.a }}"}], ids=["plain", "mapped"])
def test_a_node_that_leaves_and_comes_back_reuses_no_attempts_name_or_idempotency_key(lab, keys):
    lab.outcomes["a"] = ok([1])
    both = define("g", asset("a"), asset("b", "a", **keys))
    lab.run(both)
    lab.run(define("g", asset("a")), rerun="stale")
    lab.run(both, rerun="stale")
    first, second = (job for job in lab.started if job.node.name == "b")
    assert first.name != second.name
    assert first.key != second.key
    assert [attempt.state for attempt in lab.node("g", "none", "b").attempts] == ["succeeded"] * 2


def test_a_rerun_of_a_node_that_the_move_has_reopened_anyway_is_not_refused(lab):
    lab.run(define("g", asset("a"), asset("b")))
    lab.client.graphs.publish(define("g", asset("a"), asset("b", "a")))
    lab.daemon()
    assert lab.answer(lab.client.requests.rerun("g", "none", "b", current=True)) == "submitted g-none-b-r1"


def test_a_rerun_of_a_node_that_a_later_publish_has_removed_is_refused_and_moves_nothing(lab):
    graph = define("g", asset("slow"), asset("b"))
    lab.seconds["slow"] = 60
    lab.client.graphs.publish(graph)
    lab.client.requests.start("g", ["none"])
    lab.daemon()
    lab.advance(5)
    ticket = lab.client.requests.rerun("g", "none", "b", current=True)
    lab.client.graphs.publish(define("g", asset("slow")))
    assert lab.answer(ticket) == "refused, the published definition of `g` does not have a node `b`"
    assert lab.detail("g").definition == graph.hash


def test_a_rerun_of_a_node_that_the_move_would_put_outside_the_selection_is_refused(lab):
    lab.seconds["slow"] = 60
    lab.client.graphs.publish(define("g", asset("a"), asset("b"), asset("slow")))
    lab.daemon()
    lab.begin(define("g", asset("a"), asset("b", "a"), asset("slow")), select=("+b", "slow"))
    lab.advance(5)
    assert "outside the run's --select" in lab.answer(
        lab.client.requests.rerun("g", "none", "a", current=True)
    )


def test_a_consumer_starts_when_a_move_removes_the_failed_check_of_its_input(lab):
    lab.outcomes["test"] = broken()
    lab.client.graphs.publish(define("down", asset("report", "up.raw"), partition="daily"))
    lab.daemon()
    lab.run(define("up", asset("raw"), task("test", checks="raw"), partition="daily"), "20260915")
    lab.run(define("up", asset("raw"), partition="daily"), "20260915")
    lab.advance(5)
    assert lab.runs("down") == {"20260915": "complete"}


def test_the_failure_of_a_resumed_run_is_told_as_its_own_definition_says(lab):
    lab.outcomes["a"] = broken()
    engine = lab.begin(define("g", asset("a"), notify=["json://chat/"]))
    lab.advance(0)
    lab.kill(engine)
    lab.run(define("g", asset("a")))
    lab.daemon()
    assert [message.title for _, message in lab.alerts] == ["g/none failed"]


def test_a_run_keeps_its_place_while_it_moves(lab):
    lab.seconds["slow"] = 60
    lab.client.graphs.publish(define("g", asset("slow"), max_active_runs=1))
    engine = lab.daemon()
    lab.outcomes["slow"] = [broken()]
    lab.client.requests.start("g", ["older"])
    lab.advance(65)
    lab.client.requests.start("g", ["newer"])
    lab.advance(5)
    lab.client.requests.rerun("g", "older")
    lab.client.graphs.publish(define("g", asset("slow"), asset("more", "slow"), max_active_runs=1))
    lab.advance(5)
    lab.client.requests.rerun("g", "newer", current=True)
    lab.advance(5)
    assert (engine.running, lab.runs("g")) == (1, {"older": "queued", "newer": "active"})
