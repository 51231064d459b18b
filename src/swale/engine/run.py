"""A run in memory: its records, and the scheduler's state that follows from them."""

import sys
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import msgspec

from swale.engine.blueprints import Blueprint
from swale.engine.selection import selected
from swale.engine.staleness import digest
from swale.engine.tasks import capacities
from swale.engine.turn import Change
from swale.flow import Clock, ResourcePool, RunState, Scheduler, TaskState
from swale.flow.admission import ReadyQueue
from swale.flow.resources import Demand
from swale.flow.status import RUNNING, WAITING
from swale.operators.job import Job, RunInfo
from swale.periods.interval import Interval
from swale.store import keys
from swale.store.ledger import Ledger
from swale.store.records import NodeRecord, Provenance, RunRecord, RunStatus

if TYPE_CHECKING:
    from swale.engine.inputs import Arrived


class Flight(msgspec.Struct):
    """An attempt that is live, and what it is being made from."""

    run: Run
    task: str
    job: Job
    made: Provenance


class Expansion(msgspec.Struct):
    """What the members of a running mapped node share."""

    items: list[bytes]
    inputs: Job
    made: Provenance
    inputs_version: str
    output_bytes: int = 1

    def basis(self, index: int) -> str:
        """A member's success stands for as long as this does not change."""
        return digest([self.inputs_version, self.items[index].decode()])


class Run:
    """An engine changes a run that it owns through this, and a reader looks at any run through it."""

    scheduler: Scheduler
    state: RunState
    """Each task's `data` is its `NodeRecord`, or None."""

    def __init__(self, record: RunRecord, blueprint: Blueprint) -> None:
        self.path = keys.run_path(record.graph, record.partition)
        self.define(record, blueprint)
        self.stored: RunRecord | None = None
        self.claim: Change | None = None
        """The change that claims it, until that is committed. All its writes stand or fall with that."""
        self.flights: dict[str, Flight] = {}
        self.expansions: dict[str, Expansion] = {}
        self.arrived: dict[str, dict[str, Arrived]] = {}
        """For each node that has passed its gate, its inputs from other runs."""
        self.arrived_at: dict[str, float] = {}
        """When those were read, on the monotonic clock."""
        self.amended: set[TaskState] = set()
        """Tasks whose records have a change that their status does not show, until it is written."""
        self.limits: list[tuple[str, int]] = []
        """The limits that it has declared, with their sizes."""
        self.place_needed: Demand = ()
        """What it holds while it is active."""
        self.workers: int | None = None
        """How many of its tasks may run at once."""
        self.closed = False

    def define(self, record: RunRecord, blueprint: Blueprint) -> None:
        """Set what the run is. Its state must be restored afterwards."""
        self.record = record
        self.blueprint = blueprint
        self.graph = blueprint.graph
        self.params = run_params(record, blueprint)
        self.interval: Interval | None = None
        """Its interval, if whoever opened it had that at hand. Reading it from the key is slow."""
        self.__dict__.pop("info", None)

    @cached_property
    def info(self) -> RunInfo:
        """What its attempts have in common."""
        record = self.record
        scheduled = (
            None if record.scheduled_for is None else datetime.fromtimestamp(record.scheduled_for, UTC)
        )
        interval = self.interval or run_interval(record, self.blueprint)
        return RunInfo(
            record.graph,
            record.partition,
            record.version.place,
            self.params,
            interval,
            scheduled,
            self.blueprint.secrets,
        )

    def restore(
        self,
        records: Mapping[str, NodeRecord],
        members: Callable[[str], Mapping[int, NodeRecord]],
        queue: ReadyQueue,
        clock: Clock,
        *,
        live: bool,
        demand: Demand = (),
        paused: bool = False,
    ) -> None:
        """Work out where the run stands. Unless it is `live`, what was running is to run again."""
        record, tasks = self.record, self.blueprint.tasks
        self.scheduler = Scheduler(tasks, queue.resources, clock)
        state = self.state = RunState(
            tasks,
            queue,
            clock,
            id=self.path,
            order=(-record.priority, record.requested, self.path),
            background=record.backfill is not None,
            demand=demand,
        )
        state.data = self
        state.cancelled = record.state is RunStatus.CANCELLED
        if paused:
            queue.pause(state)
        for name, past in records.items():
            task = state.tasks.get(name)
            if task is not None:
                give_past(task, past, live=live)
                if task.status is RUNNING and past.members is not None:
                    task.members = [task.new_member(index) for index in range(past.members)]
                    for index, member in members(name).items():
                        if index < past.members:
                            give_past(task.members[index], member, live=live)
        if record.select:
            for name in tasks.tasks.keys() - selected(tasks, record.select):
                state.tasks[name].excluded = True
        self.scheduler.adopt(state)

    def look(
        self, ledger: Ledger, clock: Clock, resources: ResourcePool | None = None, *, live: bool
    ) -> Self:
        """Restore it from the store, to be read and not changed. `resources` gives the pools' sizes."""
        resources = resources or ResourcePool()
        resources.capacities = dict.fromkeys(self.graph.pools, sys.maxsize) | resources.capacities
        resources.capacities.update(capacities(self.graph))
        members = partial(ledger.members, self.path)
        self.restore(ledger.nodes(self.path), members, ReadyQueue(resources), clock, live=live)
        return self

    def records(self) -> dict[str, NodeRecord]:
        """The record of each node that has one."""
        tasks = self.state.tasks
        return {name: tasks[name].data for name in self.graph.by_name if tasks[name].data is not None}

    def amend(self, task: TaskState, **changes: Any) -> None:
        """Change a task's record. It is written when the run is next tended."""
        task.data = msgspec.structs.replace(task.data, **changes)
        self.amended.add(task)
        self.state.derived.append(task)

    def attempt_name(self, task: TaskState) -> str:
        """The name of the task's latest attempt."""
        name = keys.task(task.task.id, task.index)
        return keys.attempt(self.path, self.record.id, name, task.data.last.serial)


def give_past(task: TaskState, record: NodeRecord, *, live: bool) -> None:
    """Tell a task, which the scheduler has yet to adopt, what its record says."""
    task.data = record
    task.status = WAITING if record.state is RUNNING and not live else record.state
    task.attempts = record.attempts
    task.failures = record.failures
    task.not_before = record.not_before
    task.polling = record.state is WAITING and record.last is not None and record.last.state == "polling"
    task.polling &= not record.superseded
    task.detail = record.detail
    task.skip_cause = record.skip_cause
    task.cancelled_for = record.cancelled_for
    task.saw_blocked = frozenset(record.saw_blocked)
    if task.parent is None and (record.recheck or record.fence):
        task.gated = True


def run_params(record: RunRecord, blueprint: Blueprint) -> dict[str, Any]:
    """The definition's params, with those that the run was given in their place."""
    return {name: record.params.get(name, default) for name, default in blueprint.graph.params.items()}


def run_interval(record: RunRecord, blueprint: Blueprint) -> Interval | None:
    """The span of time that the run is for, if it is for one."""
    graph, interval = blueprint.graph, record.interval or blueprint.grid.interval(record.partition)
    if interval is None and graph.schedule is not None:
        from swale.periods.cron import cron, firing_partition

        # Started by hand, it is as if it had fired then.
        times = cron(graph.schedule, graph.timezone)
        return firing_partition(times, blueprint.grid, int(record.requested))[1]
    return interval
