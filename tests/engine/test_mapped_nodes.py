import json

from support.lab import asset, broken, define, flaky, ok
from swale.limits import MIB


def mapped(command="echo {{ item }}", **keys):
    work = asset("work", "list", each="{{ upstream.list }}", params={"command": command}, **keys)
    return define("g", asset("list"), work, asset("sum", "work"))


def doubled(job):
    return ok(2 * json.loads(job.item))


def test_the_output_is_the_list_in_item_order(lab):
    lab.outcomes.update(list=ok(list(range(12))), work=doubled)
    lab.run(mapped())
    assert lab.client.output("g", "none", "work") == [2 * n for n in range(12)]
    assert json.loads(lab.started[-1].inputs["work"]) == [2 * n for n in range(12)]
    assert lab.client.output("g", "none", "work", member=3) == 6
    members = lab.started[1:-1]
    assert {job.run_id for job in members} == {"g-none-work-r0"}
    assert len({job.key for job in members}) == 12
    assert all(job.inputs == {} for job in members)


def test_no_items_give_an_empty_list(lab):
    lab.outcomes["list"] = ok([])
    lab.run(mapped())
    assert lab.client.output("g", "none", "work") == []


def test_what_is_not_a_list_fails_the_node(lab):
    lab.outcomes["list"] = ok(3)
    assert lab.run(mapped())["work"] == "failed"
    assert "number" in lab.node("g", "none", "work").error


def test_a_rerun_repeats_only_the_members_that_did_not_succeed(lab):
    lab.outcomes.update(
        list=ok([1, 2, 3]), work=lambda job: broken("no") if job.item == b"2" else doubled(job)
    )
    assert lab.run(mapped())["work"] == "failed"
    assert (
        lab.node("g", "none", "work").error == "1 of 3 members did not succeed, and member 1 is the first: no"
    )
    assert [member.state for member in lab.client.runs.members("g", "none", "work")] == [
        "succeeded",
        "failed",
        "succeeded",
    ]
    lab.take_started()
    lab.outcomes["work"] = doubled
    lab.run(mapped())
    assert lab.take_started() == ["work[2]", "sum"]
    assert lab.client.output("g", "none", "work") == [2, 4, 6]


def test_members_kept_from_before_an_edit_leave_the_node_stale(lab):
    lab.outcomes.update(list=ok([1, 2]), work=[ok(), broken()])
    lab.run(mapped())
    lab.run(mapped("echo fixed {{ item }}"))
    assert lab.detail("g").nodes[1].stale
    lab.take_started()
    lab.run(mapped("echo fixed {{ item }}"), rerun="stale")
    assert lab.take_started() == ["work[1]", "work[2]", "sum"]


def test_new_items_run_every_member_again(lab):
    lab.outcomes.update(list=[ok([1, 2, 3]), ok([1, 5])], work=doubled)
    lab.run(mapped())
    lab.take_started()
    lab.run(mapped(), rerun="all")
    assert lab.take_started() == ["list", "work[1]", "work[5]", "sum"]
    assert lab.client.output("g", "none", "work") == [2, 10]


def test_a_resume_repeats_only_the_members_that_were_in_flight(lab):
    lab.outcomes.update(list=ok(list(range(6))), work=doubled)
    engine = lab.begin(mapped(), concurrency=2)
    lab.advance(2.5)
    work = lab.node("g", "none", "work")
    assert (work.state, work.members.finished, work.members.total) == ("running", 2, 6)
    lab.kill(engine)
    lab.take_started()
    lab.run(mapped())
    assert lab.take_started() == ["work[2]", "work[3]", "work[4]", "work[5]", "sum"]
    assert lab.client.output("g", "none", "work") == [0, 2, 4, 6, 8, 10]


def test_each_member_has_its_own_retries(lab):
    lab.outcomes.update(list=ok([1, 2]), work=lambda job: flaky() if job.attempt == 1 else doubled(job))
    assert lab.run(mapped(retries=1))["work"] == "succeeded"


def test_outputs_that_are_too_large_together_fail_the_node_early(lab):
    lab.outcomes.update(list=ok(list(range(50))), work=ok("x" * 6 * MIB))
    assert lab.run(mapped(), concurrency=1)["work"] == "failed"
    assert "16 MiB" in lab.node("g", "none", "work").error
    assert len(lab.started) == 1 + 3


def test_a_cancel_ends_the_members(lab):
    lab.outcomes["list"] = ok(list(range(6)))
    engine = lab.begin(mapped(), concurrency=2)
    lab.advance(2.5)
    lab.client.requests.cancel("g", "none")
    lab.finish(engine, within=0.1)
    assert lab.states("g") == {"list": "succeeded", "work": "cancelled", "sum": "blocked"}
    lab.take_started()
    lab.run(mapped(), rerun="failed")
    assert lab.take_started() == ["work[2]", "work[3]", "work[4]", "work[5]", "sum"]
