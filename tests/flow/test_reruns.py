import pytest

from support.flow_runs import Hand
from swale.flow import IllegalMove, Task


def chain(*more):
    return Hand(Task("a"), Task("b", ["a"]), *more)


def test_a_success_is_rerun_with_all_that_was_made_from_it_and_handlers_keep_their_records():
    run = chain(Task("notify", ["b"], trigger_rule="all_done"))
    run.succeeds("a", "b", "notify")
    run.rerun("a")
    assert run.statuses() == "ready waiting succeeded"
    run.succeeds("a", "b")
    assert run.state.outcome == "complete"


def test_a_failure_is_rerun_alone():
    run = Hand(Task("a", on_failure="continue"), Task("b", ["a"]))
    run.fails("a")
    run.succeeds("b")
    run.rerun("a")
    assert run.statuses() == "ready succeeded"


def test_only_a_task_that_has_ended_can_be_rerun():
    with pytest.raises(IllegalMove, match="cannot be rerun"):
        chain().rerun("b")


@pytest.mark.parametrize("report", ["finish", "fail", "interrupt"])
def test_an_attempt_on_the_old_input_is_stopped_and_repeated_however_it_ends(report):
    run = chain()
    run.succeeds("a")
    run.start("b")
    run.rerun("a")
    assert [task.id for task in run.state.to_stop] == ["b"]
    getattr(run, report)("b")
    run.succeeds("a")
    assert run.next_batch() == ["b"]


def test_a_success_on_the_old_input_does_not_count_after_a_cancel_either():
    run = chain()
    run.succeeds("a")
    run.start("b")
    run.rerun("a")
    run.cancel()
    run.finish("b")
    assert run.statuses() == "cancelled blocked"


def test_reopening_a_running_task_leaves_the_records_below_it():
    run = chain()
    run.succeeds("a", "b")
    for _ in range(2):
        run.reopen(["a"])
        run.start_all()
    run.interrupt("a")
    assert run.statuses() == "ready succeeded"


@pytest.mark.parametrize(
    ("report", "again"), [("finish", ["clean"]), ("skip", ["clean"]), ("fail", ["alert", "clean"])]
)
def test_a_handler_runs_again_once_an_upstream_that_it_saw_blocked_has_run(report, again):
    run = chain(
        Task("alert", ["b"], trigger_rule="one_failed"), Task("clean", ["b"], trigger_rule="all_done")
    )
    run.fails("a")
    run.succeeds("alert", "clean")
    run.rerun("a")
    run.succeeds("a")
    run.start("b")
    assert run.next_batch() == []
    getattr(run, report)("b")
    assert run.next_batch() == again


def test_a_handler_that_is_running_then_finishes_first():
    run = chain(Task("clean", ["b"], trigger_rule="all_done"), Task("after", ["clean"]))
    run.fails("a")
    run.start("clean")
    run.rerun("a")
    run.succeeds("a", "b")
    assert not run.state.to_stop
    run.finish("clean")
    assert run.next_batch() == ["clean"]


def test_no_condition_is_evaluated_on_a_result_that_is_about_to_be_made_again():
    run = chain(
        Task("audit", ["b", "clean"], trigger_rule="all_done", condition="upstream.clean.rows > 0"),
        Task("clean", ["b"], trigger_rule="all_done"),
    )
    run.fails("a")
    run.start("clean")
    run.rerun("a")
    run.finish("clean")
    run.succeeds("a", "b")
    assert run.statuses() == "succeeded succeeded waiting ready"


def test_a_rerun_lifts_a_cancel_and_leaves_other_cancelled_tasks_alone():
    run = chain(Task("c"))
    run.cancel()
    run.rerun("a")
    assert (run.statuses(), run.state.outcome) == ("ready waiting cancelled", "active")
