"""The structure of dependencies between tasks."""

import heapq
from collections.abc import Callable, Iterable, Iterator

from swale.flow.task import HANDLERS, Task
from swale.flow.validation import InvalidGraph, condition_problems, validate


class TaskGraph:
    """Tasks with unique ids, known upstreams and no cycle. Anything else raises `InvalidGraph`."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        listed = list(tasks)
        self.tasks = {task.id: task for task in listed}
        self.dependents: dict[str, list[str]] = {name: [] for name in self.tasks}
        """For each task, those that depend on it."""
        self.guarded: dict[str, list[str]] = {}
        """For each guard, the tasks that wait for it."""
        self._order = self._sort()
        sound = len(self._order) == len(listed) and "" not in self.tasks
        if not sound or any(any(condition_problems(task)) for task in listed if task.condition is not None):
            raise InvalidGraph(validate(listed))

    def __len__(self) -> int:
        return len(self.tasks)

    def __iter__(self) -> Iterator[Task]:
        return iter(self.tasks.values())

    def __contains__(self, task_id: object) -> bool:
        return task_id in self.tasks

    def __getitem__(self, task_id: str) -> Task:
        return self.tasks[task_id]

    def roots(self) -> list[str]:
        """The tasks that wait for nothing, by id."""
        return sorted(task.id for task in self if not task.depends_on and not task.guards)

    def topological_order(self) -> tuple[str, ...]:
        """Every task after its upstreams. Among those that could come next, the smallest id does."""
        return self._order

    def upstreams(self, task_id: str) -> list[str]:
        """The tasks that it waits for, guards included, by id."""
        task = self.tasks[task_id]
        return sorted({*task.depends_on, *task.guards})

    def downstreams(self, task_id: str) -> list[str]:
        """The tasks that wait for it."""
        return self.dependents[task_id] + self.guarded.get(task_id, [])

    def ancestors(self, *task_ids: str) -> set[str]:
        """All that these tasks wait for, directly or not."""
        return _reach(task_ids, self.upstreams)

    def descendants(self, *task_ids: str) -> set[str]:
        """All that wait for these tasks, directly or not."""
        return _reach(task_ids, self.downstreams)

    def rerun_scope(self, *task_ids: str) -> set[str]:
        """These tasks and all that is made from their results. The walk stops at handlers."""

        def consumers(name: str) -> list[str]:
            return [other for other in self.downstreams(name) if self[other].trigger_rule not in HANDLERS]

        return _reach(task_ids, consumers).union(task_ids)

    def _sort(self) -> tuple[str, ...]:
        """Link the tasks and order them. Those on or behind a cycle or an unknown upstream are left out."""
        dependents, guarded = self.dependents, self.guarded
        unmet: dict[str, int] = {}
        for name, task in self.tasks.items():
            unmet[name] = len(task.depends_on) + len(task.guards)
            for upstream in task.depends_on:
                if upstream in dependents:
                    dependents[upstream].append(name)
            for guard in task.guards:
                guarded.setdefault(guard, []).append(name)
        free = sorted(name for name, count in unmet.items() if not count)
        order = []
        while free:
            name = heapq.heappop(free)
            order.append(name)
            for other in self.downstreams(name) if name in guarded else dependents[name]:
                unmet[other] -= 1
                if not unmet[other]:
                    heapq.heappush(free, other)
        return tuple(order)


def _reach(sources: Iterable[str], step: Callable[[str], list[str]]) -> set[str]:
    found: set[str] = set()
    pending = list(sources)
    while pending:
        for name in step(pending.pop()):
            if name not in found:
                found.add(name)
                pending.append(name)
    return found
