import pytest

from support.flow_runs import Hand
from swale.flow import IllegalMove, ManualClock, ResourcePool, RunState, Scheduler, Task, TaskGraph
from swale.flow.admission import ReadyQueue


def test_a_chain_is_offered_one_task_at_a_time():
    run = Hand(Task("fetch"), Task("build", ["fetch"]), Task("test", ["build"]))
    for name in "fetch", "build", "test":
        assert run.next_batch() == run.next_batch() == [name]
        run.succeeds(name)
    assert (run.next_batch(), run.next_wake(), run.state.outcome) == ([], None, "complete")


def test_higher_priority_starts_first_and_then_the_smaller_id():
    run = Hand(Task("b"), Task("a"), Task("z", priority=1), Task("c"))
    assert run.next_batch() == ["z", "a", "b", "c"]
    assert run.next_batch(limit=2) == ["z", "a"]
    assert run.next_batch(limit=0) == run.next_batch(limit=-1) == []


@pytest.mark.parametrize("report", ["finish", "fail"])
def test_a_batch_fits_the_pool_and_any_end_frees_a_place(report):
    run = Hand(*(Task(name, resources="db") for name in "abc"), db=2)
    assert run.start_all() == ["a", "b"]
    with pytest.raises(IllegalMove, match="it needs 1 of `db`, and 0 of 2 are free"):
        run.start("c")
    getattr(run, report)("a")
    assert run.next_batch() == ["c"]


def test_a_busy_pool_does_not_starve_an_idle_one():
    urgent = [Task(f"a{number}", priority=9, pool="a") for number in range(1000)]
    run = Hand(*urgent, *(Task(f"b{number}", pool="b") for number in range(100)), a=20, b=20)
    assert [name[0] for name in run.next_batch()] == ["a"] * 20 + ["b"] * 20


def test_a_task_that_does_not_fit_is_passed_eight_times_and_then_has_its_resources_reserved():
    small = [Task(f"s{number:02}", resources={"cpu": 1}) for number in range(12)]
    run = Hand(Task("long", resources="cpu"), Task("big", priority=1, resources={"cpu": 2}), *small, cpu=2)
    run.start("long")
    passed = []
    while batch := run.next_batch():
        run.succeeds(*batch)
        passed += batch
    assert len(passed) == 8
    assert run.why("s08").text == "`cpu` is reserved for `big`"
    run.finish("long")
    assert run.next_batch() == ["big"]


def test_two_kinds_of_small_task_cannot_starve_one_that_needs_what_both_need():
    small = [Task(f"{kind}{number:02}", resources=kind) for kind in "xy" for number in range(20)]
    run = Hand(Task("big", priority=1, resources=["x", "y"]), *small, x=1, y=1)
    run.start("x00")
    running, passed = ["x00"], []
    while "big" not in (batch := run.start_all()):
        running += batch
        passed += batch
        run.finish(running.pop(0))
    assert len(passed) == 8


def test_a_task_that_waits_for_its_pool_reserves_nothing_against_another_pool():
    others = [Task(f"q{number:02}", pool="q", resources="db") for number in range(20)]
    run = Hand(
        Task("long", pool="p"), Task("next", priority=1, pool="p", resources="db"), *others, p=1, q=1, db=1
    )
    run.start("long")
    for task in others:
        assert run.next_batch() == [task.id]
        run.succeeds(task.id)


def starts(*runs):
    """The run of each start in a pool of one slot. Each run is the keywords of its state."""
    pool, clock = ResourcePool({"p": 1}), ManualClock()
    scheduler = Scheduler(TaskGraph(Task(f"t{number}", pool="p") for number in range(9)), pool, clock)
    queue, order = ReadyQueue(pool), ""
    for keys in runs:
        scheduler.adopt(RunState(scheduler.graph, queue, clock, **keys))
    while batch := queue.select(0):
        scheduler.start(batch[0].id, batch[0].run)
        scheduler.finish(batch[0].id, batch[0].run)
        order += batch[0].run.id
    return order


def test_the_older_run_goes_first():
    assert starts({"id": "n", "order": (2,)}, {"id": "o", "order": (1,)}) == "o" * 9 + "n" * 9


def test_live_work_goes_first_and_every_fifth_start_is_the_backfills():
    backfill = {"id": "b", "order": (1,), "background": True}
    assert starts(backfill, {"id": "L", "order": (2,)}) == "LLLLbLLLLbL" + "b" * 7
