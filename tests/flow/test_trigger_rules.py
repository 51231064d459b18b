import pytest

from support.flow_runs import Hand
from swale.flow import RunState, Status, Task, TaskGraph
from swale.flow.admission import ReadyQueue

HANDLED = [
    Task("a"),
    Task("b", ["a"]),
    Task("on_failure", ["a"], trigger_rule="one_failed"),
    Task("join", ["b", "on_failure"]),
    Task("report", ["join"], trigger_rule="all_done"),
]


def with_records(tasks, excluded=(), **records):
    run = Hand(*tasks)
    scheduler = run.scheduler
    run.state = RunState(scheduler.graph, ReadyQueue(scheduler.pool), run.clock, id="past")
    for name, task in run.state.tasks.items():
        task.status, task.excluded = Status(records.get(name, "waiting")), name in excluded
    scheduler.adopt(run.state)
    return run


@pytest.mark.parametrize(
    ("records", "statuses", "outcome"),
    [
        ({}, "ready waiting waiting waiting waiting", "active"),
        ({"a": "succeeded"}, "succeeded ready skipped waiting waiting", "active"),
        ({"a": "succeeded", "b": "succeeded"}, "succeeded succeeded skipped skipped ready", "active"),
        ({"a": "failed"}, "failed blocked ready blocked ready", "active"),
        ({"a": "cancelled"}, "cancelled blocked blocked blocked ready", "active"),
        (
            {"a": "failed", "b": "succeeded", "on_failure": "succeeded", "join": "failed"},
            "failed succeeded succeeded failed ready",
            "active",
        ),
        (
            {"a": "failed", "on_failure": "succeeded", "report": "succeeded"},
            "failed blocked succeeded blocked succeeded",
            "failed",
        ),
        ({task.id: "succeeded" for task in HANDLED}, " ".join(["succeeded"] * 5), "complete"),
        (
            {"a": "succeeded", "on_failure": "succeeded", "report": "succeeded"},
            "succeeded ready succeeded waiting succeeded",
            "active",
        ),
    ],
)
def test_statuses_follow_from_records(records, statuses, outcome):
    run = with_records(HANDLED, **records)
    assert (run.statuses(), run.state.outcome) == (statuses, outcome)


def test_the_scope_of_a_rerun_neither_enters_nor_passes_a_handler():
    graph = TaskGraph(HANDLED)
    assert {task.id: graph.rerun_scope(task.id) for task in graph} == {
        "a": {"a", "b", "join"},
        "b": {"b", "join"},
        "on_failure": {"on_failure", "join"},
        "join": {"join"},
        "report": {"report"},
    }


def test_a_failure_blocks_all_below_it_and_each_names_the_failure():
    run = Hand(Task("fetch"), Task("build", ["fetch"]), Task("test", ["build"]), Task("other"))
    run.fails("fetch")
    assert run.statuses() == "failed blocked blocked ready"
    assert (run.why("test").text, run.why("test").names) == ("`fetch` failed", ("fetch",))


def test_the_alert_at_the_end_of_a_chain_fires_when_the_first_task_fails():
    run = Hand(
        Task("a"), Task("b", ["a"]), Task("slow"), Task("alert", ["b", "slow"], trigger_rule="one_failed")
    )
    run.start("slow")
    run.fails("a")
    assert run.next_batch() == ["alert"]


def test_an_idle_handler_does_not_fail_the_run_and_a_clean_up_does_not_hide_a_failure():
    tasks = Task("work"), Task("alert", ["work"], trigger_rule="one_failed")
    teardown = Task("teardown", ["work"], trigger_rule="all_done")
    good, bad = Hand(*tasks, teardown), Hand(*tasks, teardown)
    good.succeeds("work", "teardown")
    bad.fails("work")
    bad.succeeds("alert", "teardown")
    assert (good.state.outcome, good.why("alert").text) == ("complete", "no upstream failed")
    assert bad.state.outcome == "failed"


@pytest.mark.parametrize(
    ("size", "statuses"),
    [(1, "ready skipped waiting"), (100, "skipped ready waiting"), (0, "skipped skipped skipped")],
)
def test_conditions_choose_a_branch_and_none_failed_joins_them(size, statuses):
    run = Hand(
        Task("count"),
        Task("small", ["count"], condition="0 < upstream.count.rows < params.limit"),
        Task("large", ["count"], condition="upstream.count.rows >= params.limit"),
        Task("join", ["small", "large"], trigger_rule="none_failed"),
        scope={"params": {"limit": 10}},
    )
    run.succeeds("count", result={"rows": size})
    assert run.statuses() == f"succeeded {statuses}"
    run.succeeds(*run.next_batch())
    assert run.next_batch() == (["join"] if size else [])


def test_a_condition_that_cannot_be_evaluated_fails_its_task():
    run = Hand(Task("a"), Task("b", ["a"], condition="upstream.a.rows > 0"))
    run.succeeds("a", result={})
    assert run.why("b").kind == "failed"
    assert "path `rows` is absent" in run.why("b").text


@pytest.mark.parametrize(("policy", "status"), [("skip_dependents", "blocked"), ("continue", "ready")])
def test_a_guard_that_fails_blocks_unless_it_is_to_continue(policy, status):
    run = Hand(
        Task("made"), Task("check", ["made"], on_failure=policy), Task("use", ["made"], guards=["check"])
    )
    run.succeeds("made")
    assert run.why("use").names == ("check",)
    run.fails("check")
    assert run.state.status("use") == status


def test_a_guard_is_no_branch_for_none_failed_to_join():
    run = Hand(
        Task("made", condition="false"),
        Task("check", on_failure="continue"),
        Task("use", ["made"], guards=["check"], trigger_rule="none_failed"),
    )
    run.fails("check")
    assert run.state.status("use") == "skipped"


def test_an_excluded_task_keeps_its_record_or_is_skipped_and_its_failure_halts_nothing():
    tasks = Task("old", on_failure="stop"), Task("done"), Task("left"), Task("wanted", ["done"])
    run = with_records(tasks, ["old", "done", "left"], old="failed", done="succeeded")
    assert run.statuses() == "failed succeeded skipped ready"
    run.reopen(["old", "done"])
    assert run.statuses() == "failed succeeded skipped ready"
