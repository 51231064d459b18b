"""Checks that are made before a graph runs. Each reports all that it finds."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import msgspec

from swale.errors import UserError
from swale.flow.resources import ResourcePool
from swale.flow.task import Task


class Problem(msgspec.Struct, frozen=True):
    """Something that keeps a graph from running, and the task that it concerns."""

    task: str
    message: str


class InvalidGraph(UserError):
    """A graph has `problems`."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(problem.message for problem in problems))
        self.problems = tuple(problems)


def validate(tasks: Iterable[Task], pool: ResourcePool | None = None) -> list[Problem]:
    """Every problem of these tasks as a graph and, given a pool, of their demands on it."""
    tasks = list(tasks)
    problems = list(_structure(tasks))
    problems += (problem for task in tasks for problem in condition_problems(task))
    if pool is not None:
        problems += (problem for task in tasks for problem in demand_problems(task, pool))
    return problems


def _structure(tasks: list[Task]) -> Iterator[Problem]:
    upstreams = {task.id: [*task.depends_on, *task.guards] for task in tasks}
    for name, count in Counter(task.id for task in tasks).items():
        if not name:
            yield Problem(name, "a task has an empty id")
        if count > 1:
            yield Problem(name, f"task `{name}` is defined more than once")
    for name, names in upstreams.items():
        for unknown in sorted({upstream for upstream in names if upstream not in upstreams}):
            yield Problem(name, f"task `{name}` depends on unknown task `{unknown}`")
    for cycle in find_cycles(upstreams):
        yield Problem(cycle[0], f"the graph has a cycle: {' -> '.join(cycle)}")


def condition_problems(task: Task) -> Iterator[Problem]:
    """What is wrong with the task's condition."""
    if task.condition is None:
        return
    from swale.flow.expressions import parse_condition
    from swale.flow.references import upstream_of

    try:
        references = parse_condition(task.condition).references
    except UserError as error:
        yield Problem(task.id, f"task `{task.id}`: its condition does not parse: {error}")
        return
    for reference in references:
        if reference.root == "upstream" and upstream_of(reference, task.depends_on) is None:
            yield Problem(task.id, f"task `{task.id}`: `{reference.text}` is not one of its upstreams")


def demand_problems(task: Task, pool: ResourcePool) -> Iterator[Problem]:
    """The demands of the task that the pool could never meet."""
    for name, amount in task.demand:
        capacity = pool.capacities.get(name)
        if capacity is None:
            yield Problem(task.id, f"task `{task.id}` needs unknown resource `{name}`")
        elif not 0 < amount <= capacity:
            yield Problem(task.id, f"task `{task.id}` needs {amount} of `{name}`, which has {capacity}")


def find_cycles(upstreams: Mapping[str, Collection[str]]) -> list[list[str]]:
    """One closed path for each tangle, in which each name is an upstream of the one before.

    The search is depth first, in the mapping's order and then by name. Unknown names are passed over.
    """
    suspects = _not_sortable(upstreams)
    cycles: list[list[str]] = []
    done: set[str] = set()
    for root in upstreams:
        if root not in suspects or root in done:
            continue
        path, depth = [root], {root: 0}
        pending = [iter(sorted(upstreams[root]))]
        # The path up to here leads into, or lies on, a cycle that is already reported.
        reported = -1
        while path:
            name = next(pending[-1], None)
            if name is None:
                done.add(path[-1])
                del depth[path.pop()]
                pending.pop()
                reported = min(reported, len(path) - 1)
            elif name in depth:
                if depth[name] > reported:
                    cycles.append([*path[depth[name] :], name])
                    reported = len(path) - 1
            elif name in suspects and name not in done:
                depth[name] = len(path)
                path.append(name)
                pending.append(iter(sorted(upstreams[name])))
    return cycles


def _not_sortable(upstreams: Mapping[str, Collection[str]]) -> set[str]:
    """The names that might lie on a cycle. A file that lists upstreams first has none."""
    cleared: set[str] = set()
    for name, names in upstreams.items():
        if cleared.issuperset(names):
            cleared.add(name)
    return upstreams.keys() - cleared
