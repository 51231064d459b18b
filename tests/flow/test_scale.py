"""Cost is counted in calls, those of built-in functions included, so these tests time nothing."""

import cProfile
import inspect
import sys

import pytest

from swale.flow import ManualClock, Scheduler, Task, TaskGraph, restore, save, validate


def chain(size):
    return [Task(str(at), [str(at - 1)] if at else [], pool="p") for at in range(size)]


def fan_in(size):
    roots = [Task(str(at), pool="p") for at in range(size)]
    return [*roots, Task("sum", [task.id for task in roots], pool="p")]


def begin(tasks):
    scheduler = Scheduler(TaskGraph(tasks), {"p": 4}, ManualClock())
    return scheduler, scheduler.new_state()


def succeed(tasks):
    scheduler, state = begin(tasks)
    while batch := scheduler.next_batch(state):
        for name in batch:
            scheduler.start(name, state)
            scheduler.finish(name, state)
    assert state.outcome == "complete"


def suffer(tasks):
    scheduler, state = begin(tasks)
    scheduler.start("0", state)
    scheduler.fail("0", state)
    assert scheduler.why(tasks[-1].id, state).names == ("0",)
    state = restore(save(state), scheduler)
    scheduler.rerun("0", state)
    scheduler.cancel(state)
    assert state.settled
    assert len(validate([Task("0", [tasks[-1].id]), *tasks[1:]])) == 1


def fail_fast(tasks):
    scheduler = Scheduler(TaskGraph(Task(task.id, on_failure="fail_fast") for task in tasks))
    state = scheduler.new_state()
    for report in scheduler.start, scheduler.fail:
        for task in tasks:
            report(task.id, state)


def supersede(tasks):
    """Many attempts on an old input, with a long tail below them."""
    middle = [Task(f"m{task.id}", ["top"]) for task in tasks]
    scheduler, state = begin([Task("top"), *middle, Task("0", [task.id for task in middle]), *tasks[1:]])
    scheduler.start("top", state)
    scheduler.finish("top", state)
    for task in middle:
        scheduler.start(task.id, state)
    scheduler.rerun("top", state)
    for task in middle:
        scheduler.interrupt(task.id, state)


def calls(play, tasks):
    """With hardly any stack to spare, so that recursion would fail."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 60)
    try:
        with cProfile.Profile() as profile:
            play(tasks)
    finally:
        sys.setrecursionlimit(limit)
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize(
    ("play", "shape", "size"),
    [
        (succeed, chain, 100_000),
        (succeed, fan_in, 100_000),
        (suffer, chain, 10_000),
        (suffer, fan_in, 10_000),
        (fail_fast, chain, 10_000),
        (supersede, chain, 5_000),
    ],
)
def test_the_cost_of_a_task_does_not_grow_with_the_graph(play, shape, size):
    assert calls(play, shape(size)) / size <= 1.05 * calls(play, shape(500)) / 500
