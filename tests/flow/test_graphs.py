import os
import subprocess
import sys

import pytest

from support.flow_runs import Hand
from swale.errors import UserError
from swale.flow import (
    InvalidGraph,
    ResourcePool,
    ResourceRequest,
    RetryPolicy,
    Scheduler,
    Task,
    TaskGraph,
    validate,
)


def test_the_topological_order_takes_the_smallest_id_that_is_free():
    graph = TaskGraph([Task("z"), Task("a", ["z"]), Task("m"), Task("b", ["m"]), Task("c", guards=["a"])])
    assert graph.topological_order() == ("m", "b", "z", "a", "c")
    assert graph.roots() == ["m", "z"]
    assert graph.ancestors("c") == {"a", "z"}
    assert graph.descendants("z") == {"a", "c"}


def test_every_problem_is_reported_at_once():
    tasks = [
        Task("twice"),
        Task("twice"),
        Task(""),
        Task("lost", ["nowhere"]),
        Task("x", ["y"]),
        Task("y", ["x"]),
        Task("self", ["self"]),
        Task("odd", condition="1 =="),
        Task("nosy", condition="upstream.x == 1"),
        Task("greedy", resources={"cpu": 3, "gpu": 1}),
    ]
    problems = validate(tasks, ResourcePool({"cpu": 2}))
    assert [problem.task for problem in problems] == [
        *["twice", "", "lost", "x", "self"],
        *["odd", "nosy", "greedy", "greedy"],
    ]
    assert problems[3].message == "the graph has a cycle: x -> y -> x"
    with pytest.raises(InvalidGraph) as raised:
        TaskGraph(tasks)
    assert list(raised.value.problems) == problems[:-2]


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (Task("a", resources={"cpu": 3}), "needs 3 of `cpu`, which has 2"),
        (Task("a", resources={"cpu": 0}), "needs 0 of `cpu`"),
        (Task("a", resources=["cpu", "cpu", "cpu"]), "needs 3 of `cpu`"),
        (Task("a", pool="gpu"), "unknown resource `gpu`"),
    ],
)
def test_a_demand_that_could_never_be_met_is_refused_before_the_run(task, message):
    with pytest.raises(InvalidGraph, match=message):
        Scheduler(TaskGraph([task]), {"cpu": 2})


@pytest.mark.parametrize(
    "upstreams",
    [["fetch"], {"fetch"}, frozenset({"fetch"}), "fetch", ("fetch", "fetch"), iter(["fetch"])],
    ids=type,
)
def test_upstreams_may_be_given_in_any_collection(upstreams):
    task = Task("build", upstreams)
    run = Hand(Task("fetch"), task)
    run.succeeds("fetch")
    assert (run.next_batch(), list(task.depends_on)) == (["build"], ["fetch"])
    assert task in {task}


@pytest.mark.parametrize(
    "resources",
    [{"cpu": 1}, [ResourceRequest("cpu")], {ResourceRequest("cpu")}, ResourceRequest("cpu"), "cpu"],
)
def test_resources_may_be_given_in_any_natural_way(resources):
    assert Task("a", resources=resources).resources == (ResourceRequest("cpu", 1),)


def test_a_rule_or_a_policy_may_be_given_by_name():
    run = Hand(
        Task("a", on_failure="continue"), Task("b", ["a"]), Task("c", ["a"], trigger_rule="one_failed")
    )
    run.fails("a")
    assert run.next_batch() == ["b", "c"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Task("a", trigger_rule="always"), "`trigger_rule` is `always`; use one of all_succeeded"),
        (lambda: Task("a", on_failure="ignore"), "`on_failure` is `ignore`"),
        (lambda: Task("a", retry=3), r"RetryPolicy\(max_attempts=3\)"),
        (lambda: RetryPolicy(max_attempts=0), "at least 1"),
        (lambda: RetryPolicy(backoff=float("nan")), "no wait negative"),
    ],
)
def test_a_declaration_that_makes_no_sense_is_refused(make, message):
    with pytest.raises(UserError, match=message):
        make()


def test_a_run_is_the_same_whatever_the_order_of_its_tasks_and_the_hash_seed():
    program = """
import random
from swale.flow import *
names = [f"t{number}" for number in range(12)]
tasks = [Task(name, frozenset(names[: at // 2]), trigger_rule="all_done") for at, name in enumerate(names)]
tasks += [Task(name.upper(), {name}) for name in names]
random.shuffle(tasks)
scheduler = Scheduler(TaskGraph(tasks), clock=ManualClock())
state = scheduler.new_state()
while batch := scheduler.next_batch(state):
    scheduler.start(batch[-1], state)
    scheduler.fail(batch[-1], state)
print(save(state))
"""
    runs = {
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "123"
    }
    assert len(runs) == 1
