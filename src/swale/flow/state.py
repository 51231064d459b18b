"""The state of one run: plain data, which only the scheduler changes once it has adopted it."""

from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from swale.flow.clock import Clock
from swale.flow.graph import TaskGraph
from swale.flow.metrics import Metrics
from swale.flow.resources import Demand
from swale.flow.rules import PENDING
from swale.flow.status import READY, RUNNING, SKIPPED, SUCCEEDED, WAITING, Status
from swale.flow.task import Task

if TYPE_CHECKING:
    from swale.flow.admission import Lane, ReadyQueue

SkipCause = Literal["rule", "itself", "unselected"]
"""Its trigger rule; its condition or its own word; or it is no part of what was asked for."""
_NO_COUNTS = dict.fromkeys(Status, 0)


def member_id(task: str, index: int) -> str:
    """What a member of a mapped task is called."""
    return f"{task}[{index}]"


class TaskPast(msgspec.Struct, eq=False, kw_only=True, omit_defaults=True):
    """The part of a task's state that is plain data, and that `save` writes as it is."""

    gated: bool = False
    status: Status = WAITING
    attempts: int = 0
    failures: int = 0
    not_before: float = 0.0
    polling: bool = False
    """Its next start continues the attempt that it has begun."""
    detail: str | None = None
    """Its error, why it was skipped, or what it is held for."""
    skip_cause: SkipCause | None = None
    cancelled_for: str | None = None
    """The task whose failure cancelled it."""
    saw_blocked: frozenset[str] = frozenset()
    """Of a handler, the upstreams that were blocked when it started."""
    has_news: bool = False
    """One of those has run since, so it is to run again as soon as it does not run."""
    outdated: bool = False
    """It runs, and was rerun meanwhile: however this attempt ends, it does not count."""
    stopping: bool = False
    """It runs, and the caller was asked to stop it."""
    at_gate: bool = False
    excluded: bool = False
    """It is no part of what was asked for: it keeps its record, and is skipped if it has none."""
    passes: int = 0
    """How often a task behind it has started on something that it needs, while it did not fit."""


class TaskState(TaskPast):
    """One task, or one member of a mapped task, in one run."""

    id: str
    task: Task
    run: RunState
    tally: list[int]
    result: Any = None
    overtakes: tuple[TaskState, ...] = ()
    """Those that it passes if it starts as it was last offered."""
    parent: TaskState | None = None
    index: int = -1
    members: list[TaskState] | None = None
    open_members: int = 0
    standing: int = PENDING
    rank: int = -1
    """Its place in the topological order."""
    lane: Lane | None = None
    ticket: int = 0
    """Tells its live entry in the ready queue from those that it has left behind."""
    data: Any = None
    """The caller's own."""

    def __repr__(self) -> str:
        return f"TaskState({self.id!r}, {self.status.value})"

    @property
    def demand(self) -> Demand:
        """All that it holds while it runs."""
        return self.task.demand + self.run.demand

    def new_member(self, index: int) -> TaskState:
        """A member of this task, for `Scheduler.expand`."""
        return TaskState(member_id(self.id, index), self.task, self.run, [], parent=self, index=index)


class RunState:
    """Every task's state in one run of a graph.

    `id` tells it from the other runs on a resource pool, `order` is its age among those on a ready
    queue, `demand` is what each of its tasks needs beyond its own, and `scope` holds what conditions
    may refer to besides `upstream`.
    """

    def __init__(
        self,
        graph: TaskGraph,
        queue: ReadyQueue,
        clock: Clock,
        *,
        id: str,
        order: tuple[Any, ...] = (),
        background: bool = False,
        demand: Demand = (),
        scope: Mapping[str, Any] | None = None,
        metrics: Metrics | None = None,
    ) -> None:
        self.graph = graph
        self.queue = queue
        self.clock = clock
        self.id = id
        self.order = order
        self.background = background
        self.demand = demand
        self.parked: list[tuple[int, TaskState]] | None = None
        """While the run is paused, its ready tasks with their tickets."""
        self.scope = dict(scope or {})
        self.metrics = metrics
        self.tasks = {
            name: TaskState(
                name,
                task,
                self,
                [len(task.depends_on) + len(task.guards), 0, 0, 0, 0, 0, 0],
                gated=task.gated,
            )
            for name, task in graph.tasks.items()
        }
        """The graph's tasks, and the members of those that are expanded."""
        self.counts = _NO_COUNTS.copy()
        """How many of the graph's tasks have each status."""
        self.cancelled = False
        self.halted_by: dict[str, None] = {}
        """The failed tasks whose policy lets nothing new start."""
        self.failing_fast = False
        """Since the run was halted, its running tasks have been asked to stop."""
        self.ranked: list[TaskState] = []
        """The graph's tasks, in topological order."""
        self.causes: dict[str, str | None] = {}
        """What `blocking_cause` has found, for as long as that holds."""
        self.unjudged: list[int] = []
        """A heap of the ranks of the tasks that something has changed for."""

        # What the caller has to attend to. It takes from these, and ignores an entry that is out of date.
        self.at_gate: deque[TaskState] = deque()
        """Gated tasks whose trigger rule is met."""
        self.gathered: deque[TaskState] = deque()
        """Mapped tasks whose members have all ended."""
        self.to_stop: deque[TaskState] = deque()
        """Running tasks to stop, and then to report with `interrupt`."""
        self.derived: deque[TaskState] = deque()
        """Tasks that gained or lost a final status, or became outdated, because of something else."""
        self.data: Any = None
        """The caller's own."""

    def status(self, task_id: str) -> Status:
        """The status of a task."""
        return self.tasks[task_id].status

    def statuses(self) -> dict[str, Status]:
        """The status of each of the graph's tasks."""
        return {name: self.tasks[name].status for name in self.graph.tasks}

    def result(self, task_id: str) -> Any:
        """What a task finished with."""
        return self.tasks[task_id].result

    @property
    def settled(self) -> bool:
        """Whether nothing runs and nothing more will."""
        counts = self.counts
        return not (counts[WAITING] or counts[READY] or counts[RUNNING])

    @property
    def outcome(self) -> Literal["active", "complete", "failed", "cancelled"]:
        """How the run stands. It is complete when every task succeeded or was skipped."""
        if self.cancelled:
            return "cancelled"
        if not self.settled:
            return "active"
        return "complete" if self.counts[SUCCEEDED] + self.counts[SKIPPED] == len(self.graph) else "failed"
