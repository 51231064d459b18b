from datetime import date
from decimal import Decimal

import pytest

from support.flow_runs import Hand
from swale.errors import UserError
from swale.flow import Event, RetryPolicy, Scheduler, Status, Task, TaskGraph, restore, save


def under_way():
    run = Hand(
        Task("done"),
        Task("flaky", retry=RetryPolicy(2, backoff=30)),
        Task("running", resources="db"),
        Task("queued", resources="db"),
        Task("picky", ["done", "flaky"], condition="upstream.done.z == params.wanted"),
        scope={"params": {"wanted": 1}},
        db=1,
    )
    run.succeeds("done", result={"z": 1, "a": [0.1, None, False, "é", 2**70]})
    run.fails("flaky")
    run.start("running")
    return run


def play_out(run):
    run.clock.advance(29)
    batches = [run.next_batch()]
    run.finish("running")
    while not run.state.settled:
        batches.append(run.next_batch())
        run.succeeds(*batches[-1])
        run.clock.advance(1)
    return batches, run.state.metrics, repr(run.state.result("done"))


@pytest.mark.parametrize("same_pool", [True, False])
def test_a_restored_run_goes_on_as_if_there_had_been_no_break(same_pool):
    run = under_way()
    if not same_pool:
        run.scheduler = Scheduler(run.scheduler.graph, {"db": 1}, run.clock)
    run.state = restore(save(run.state), run.scheduler)
    assert play_out(run) == play_out(under_way())


def test_going_back_to_an_earlier_save_frees_what_the_run_has_taken_since():
    run = under_way()
    text = save(run.state)
    run.finish("running")
    run.start("queued")
    run.state = restore(text, run.scheduler)
    run.finish("running")
    assert run.next_batch() == ["queued"]


def test_a_run_from_another_process_does_not_displace_one_of_this():
    text, here = save(under_way().state), under_way()
    here.clock.advance(1)
    scheduler = Scheduler(here.scheduler.graph, {"db": 2}, here.clock)
    scheduler.start("running", scheduler.new_state())
    restore(text, scheduler)
    assert scheduler.pool.available("db") == 0


@pytest.mark.parametrize(
    "result",
    [(1, 2), {1}, {1: 2}, b"x", float("nan"), date(2026, 1, 1), Decimal(1), object(), "\ud800", [[(1,)]]],
    ids=type,
)
def test_a_result_that_json_would_change_is_refused(result):
    run = Hand(Task("a"))
    run.succeeds("a", result=result)
    with pytest.raises(UserError, match="the result of `a` cannot be saved"):
        save(run.state)


def test_what_is_no_save_of_this_graph_is_refused():
    run = under_way()
    text = save(run.state)
    with pytest.raises(UserError, match="this is not a saved run"):
        restore(text[:-9], run.scheduler)
    with pytest.raises(UserError, match="saved in version 2"):
        restore(text.replace('"version":1', '"version":2'), run.scheduler)
    with pytest.raises(UserError, match="only one of them has `flaky`"):
        restore(text, Scheduler(TaskGraph([Task("done")])))


def test_the_timeline_and_the_counters_tell_what_happened_when():
    run = Hand(Task("a"), Task("b", ["a"]))
    run.start("a")
    run.clock.advance(5)
    run.fail("a", "broken")
    assert run.state.metrics.timeline == [
        Event(0, "a", Status.READY),
        Event(0, "a", Status.RUNNING),
        Event(5, "a", Status.FAILED),
        Event(5, "b", Status.BLOCKED),
    ]
    assert run.state.metrics.counters == {"ready": 1, "running": 1, "failed": 1, "blocked": 1}
