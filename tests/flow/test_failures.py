import pytest

from support.flow_runs import Hand
from swale.flow import IllegalMove, RetryPolicy, Task


def test_a_failure_with_attempts_left_blocks_nothing_and_is_offered_again_after_the_backoff():
    run = Hand(Task("fetch", retry=RetryPolicy(3, backoff=10)), Task("build", ["fetch"]))
    for wait in 10, 20:
        assert run.fails("fetch")
        assert (run.statuses(), run.why("fetch").kind) == ("ready waiting", "backoff")
        assert run.next_wake() == run.clock.now() + wait
        run.clock.advance(wait - 1)
        assert run.next_batch() == []
        run.clock.advance(1)
        assert run.next_batch() == ["fetch"]
    assert not run.fails("fetch")
    assert run.statuses() == "failed blocked"
    assert run.state.metrics.counters["retries"] == 2


def test_backoff_doubles_up_to_its_cap_however_many_failures_there_are():
    policy = RetryPolicy()
    assert [policy.delay(failures) for failures in (1, 2, 3, 9, 10, 10**6)] == [1, 2, 4, 256, 300, 300]


def test_a_task_whose_backoff_was_over_still_starts_after_the_clock_is_set_back():
    run = Hand(Task("a", retry=RetryPolicy(2, backoff=10)))
    run.fails("a")
    run.clock.advance(10)
    run.next_batch()
    run.clock.set(0)
    assert run.start_all() == ["a"]


def test_neither_an_interruption_nor_a_poll_spends_a_retry():
    run = Hand(Task("a", pool="p"), p=1)
    run.start("a")
    run.interrupt("a")
    run.start("a")
    run.defer("a", 5, "no file yet")
    assert (run.why("a").kind, run.scheduler.pool.available("p")) == ("poll", 1)
    run.clock.advance(5)
    run.succeeds("a")
    assert run.state.tasks["a"].attempts == 2


def test_an_exception_will_do_for_an_error():
    run = Hand(Task("a"))
    run.start("a")
    run.fail("a", TimeoutError())
    assert run.why("a").text == "TimeoutError()"


def busy(policy):
    run = Hand(
        Task("bad", on_failure=policy),
        Task("below", ["bad"]),
        Task("running", retry=RetryPolicy(5)),
        Task("unstarted"),
        Task("alert", ["bad"], trigger_rule="one_failed"),
    )
    run.start("running")
    run.fails("bad")
    return run


@pytest.mark.parametrize(
    ("policy", "statuses", "to_stop"),
    [
        ("skip_dependents", "failed blocked running ready ready", []),
        ("continue", "failed ready running ready ready", []),
        ("stop", "failed blocked running blocked ready", []),
        ("fail_fast", "failed blocked running blocked ready", ["running"]),
    ],
)
def test_each_policy_does_what_it_says_and_handlers_run_under_all(policy, statuses, to_stop):
    run = busy(policy)
    assert (run.statuses(), [task.id for task in run.state.to_stop]) == (statuses, to_stop)
    run.finish("running")
    run.succeeds(*run.next_batch())
    assert run.state.outcome == "failed"


def test_a_task_that_is_being_stopped_is_not_retried():
    run = busy("fail_fast")
    assert not run.fail("running", "killed")
    assert (run.state.status("running"), run.why("running").text) == ("cancelled", "`bad` failed")


def test_a_blocked_task_names_the_cancelled_one_once_the_failure_is_mended():
    run = Hand(Task("bad", on_failure="fail_fast"), Task("cut"), Task("below", ["cut"]))
    run.start("cut")
    run.fails("bad")
    run.interrupt("cut")
    assert run.why("below").text == "`bad` failed"
    run.rerun("bad")
    assert run.why("below").text == "`cut` was cancelled"


def test_after_a_cancel_nothing_more_runs_not_even_a_handler():
    run = Hand(Task("running"), Task("ready"), Task("clean", ["running", "ready"], trigger_rule="all_done"))
    run.start("running")
    run.cancel()
    assert not run.state.settled
    run.interrupt(run.state.to_stop.popleft().id)
    assert (run.statuses(), run.state.outcome) == ("cancelled cancelled blocked", "cancelled")


def test_an_illegal_move_changes_nothing_and_tells_the_history_of_its_task():
    run = Hand(Task("a"), Task("b", ["a"]))
    with pytest.raises(IllegalMove, match="task `b` cannot start: it is waiting, it waits for `a`"):
        run.start("b")
    run.succeeds("a")
    with pytest.raises(IllegalMove, match=r"so far: ready > running > succeeded"):
        run.finish("a")
    with pytest.raises(IllegalMove, match="has no task `c`"):
        run.reopen(["a", "c"])
    assert run.statuses() == "succeeded ready"
