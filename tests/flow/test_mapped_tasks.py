import pytest

from support.flow_runs import Hand
from swale.errors import UserError
from swale.flow import IllegalMove, RetryPolicy, Status, Task


def mapped(**keys):
    return Hand(Task("each", gated=True, pool="p", **keys), Task("sum", ["each"]), p=2)


def test_members_start_in_item_order_and_the_task_itself_holds_no_slot():
    run = mapped()
    assert run.next_batch() == []
    run.expand(run.state.at_gate.popleft().id, 11)
    started = []
    while batch := run.next_batch():
        assert len(batch) <= 2
        run.succeeds(*batch)
        started += batch
    assert started == [f"each[{index}]" for index in range(11)]
    run.finish(run.state.gathered.popleft().id)
    assert run.next_batch() == ["sum"]


def test_a_member_is_retried_alone_and_its_failure_stops_no_other():
    run = mapped(retry=RetryPolicy(2, backoff=0), on_failure="fail_fast")
    run.expand("each", 2)
    run.start("each[1]")
    assert run.fails("each[0]")
    assert not run.fails("each[0]")
    assert not run.state.to_stop
    with pytest.raises(IllegalMove, match="1 of 2 members have yet to end"):
        run.finish("each")


def test_a_member_with_a_past_success_does_not_run_again():
    run = mapped()
    members = [run.state.tasks["each"].new_member(index) for index in range(2)]
    members[0].status = Status.SUCCEEDED
    run.expand("each", members)
    assert run.next_batch() == ["each[1]"]


def test_a_task_with_no_members_is_gathered_at_once():
    run = mapped()
    run.expand("each", 0)
    assert [task.id for task in run.state.gathered] == ["each"]


def test_a_cancel_stops_a_mapped_task_through_its_members():
    run = mapped()
    run.expand("each", 5)
    run.start("each[0]")
    run.cancel()
    assert run.statuses() == "running blocked"
    run.interrupt(run.state.to_stop.popleft().id)
    assert run.statuses() == "cancelled blocked"


def test_a_member_cannot_take_the_id_of_a_task():
    with pytest.raises(UserError, match="rename it"):
        Hand(Task("a", gated=True), Task("a[0]")).expand("a", 1)
