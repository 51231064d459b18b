"""The scheduler reports what may start, and is told what happened. It runs nothing."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from swale.errors import UserError
from swale.flow import propagation
from swale.flow.admission import ReadyQueue
from swale.flow.clock import Clock, SystemClock
from swale.flow.graph import TaskGraph
from swale.flow.metrics import Metrics
from swale.flow.propagation import move, rejudge, settle
from swale.flow.reasons import Reason, explain
from swale.flow.resources import ResourcePool
from swale.flow.rules import BROKEN, WITHDRAWN
from swale.flow.state import RunState, TaskState
from swale.flow.status import (
    BLOCKED,
    CANCELLED,
    FAILED,
    READY,
    RUNNING,
    SKIPPED,
    SUCCEEDED,
    WAITING,
    IllegalMove,
    Status,
)
from swale.flow.task import HANDLERS
from swale.flow.validation import InvalidGraph, demand_problems


class Scheduler:
    """Decides for runs of one graph. The same events at the same times give the same decisions."""

    def __init__(
        self,
        graph: TaskGraph,
        pool: ResourcePool | Mapping[str, int] | None = None,
        clock: Clock | None = None,
    ) -> None:
        pool = pool if isinstance(pool, ResourcePool) else ResourcePool(pool)
        # Tasks that ask for nothing but a slot are alike, so one of each pool stands for them all.
        kinds = {task.id if task.resources else (task.pool,): task for task in graph}
        problems = [problem for task in kinds.values() for problem in demand_problems(task, pool)]
        if problems:
            raise InvalidGraph(problems)
        self.graph = graph
        self.pool = pool
        self.clock = clock or SystemClock()

    def new_state(self, scope: Mapping[str, Any] | None = None) -> RunState:
        """A run in which nothing has happened. `scope` is what conditions read, such as `params`."""
        # The time keeps it apart from the runs of other processes, which may be restored on this pool.
        names = (
            f"run-{self.clock.now():.6f}-{number}" for number in itertools.count(len(self.pool.runs) + 1)
        )
        name = next(name for name in names if name not in self.pool.runs)
        self.pool.runs.add(name)
        queue = ReadyQueue(self.pool)
        return self.adopt(RunState(self.graph, queue, self.clock, id=name, scope=scope, metrics=Metrics()))

    def adopt(self, state: RunState) -> RunState:
        """Take up a run whose tasks were given their past, and work out everything that follows from it."""
        tasks = state.ranked = [state.tasks[name] for name in self.graph.topological_order()]
        running = []
        for rank, task in enumerate(tasks):
            task.rank = rank
            if task.status is RUNNING:
                running.append(task)
        # Before any failure counts, since that may have to stop them.
        for task in running:
            if task.members is None:
                self.pool.acquire((state.id, task.id), task.demand)
            else:
                self._enrol(task, task.members)
            if state.cancelled:
                propagation.stop(task)
        for task in tasks:
            propagation.enter(task)
        propagation.rejudge_all(state)
        settle(state)
        return state

    def next_batch(self, state: RunState, limit: int | None = None) -> list[str]:
        """The tasks that may start now, in order. They fit the pool together, and asking changes nothing."""
        return [task.id for task in state.queue.select(self.clock.now(), limit)]

    def next_wake(self, state: RunState) -> float | None:
        """The Unix time at which to ask again if nothing is reported before: a backoff's or window's."""
        return state.queue.next_wake(self.clock.now())

    def why(self, task_id: str, state: RunState) -> Reason:
        """Why the task does not run."""
        return explain(self._task(task_id, state), self.clock.now())

    def start(self, task_id: str, state: RunState) -> None:
        """The task starts, and takes its resources. A window that closed after the last batch is no bar."""
        task, pool = self._task(task_id, state), self.pool
        spec, lane = task.task, task.lane
        demand = task.demand if lane is None else lane.demand
        held_back = (task.not_before and task.not_before > self.clock.now()) or (
            spec.calendar and not (lane and lane.offered) and not spec.calendar.is_open(self.clock.now())
        )
        if task.status is not READY or held_back or not pool.fits(demand, pool.used):
            raise self._illegal(task, "start")
        pool.acquire((state.id, task_id), demand)
        state.queue.started(task)
        if not task.polling:
            task.attempts += 1
        task.polling = False
        task.not_before = 0.0
        if spec.trigger_rule in HANDLERS and task.parent is None:
            self._note_blocked(task)
        move(task, RUNNING)

    def finish(self, task_id: str, state: RunState, result: Any = None) -> None:
        """The task succeeded."""
        task = self._active(task_id, state, "finish")
        task.result, task.detail = result, None
        self._end(task, SUCCEEDED)

    def fail(
        self,
        task_id: str,
        state: RunState,
        error: str | BaseException = "",
        *,
        retry: bool = True,
        delay: float | None = None,
    ) -> bool:
        """The attempt failed. Returns whether it is granted a retry, after at least `delay` seconds."""
        task = self._active(task_id, state, "fail")
        task.failures += 1
        task.detail = error if isinstance(error, str) else str(error) or repr(error)
        policy = task.task.retry
        if not (retry and task.status is RUNNING and task.members is None and policy.allows(task.failures)):
            self._end(task, FAILED)
            return False
        if task.stopping:
            self._requeue(task)
            return False
        if state.metrics is not None:
            state.metrics.count("retries")
        task.not_before = self.clock.now() + max(policy.delay(task.failures), delay or 0.0)
        self._requeue(task)
        return True

    def skip(self, task_id: str, state: RunState, reason: str = "") -> None:
        """The task found that it was not needed."""
        task = self._active(task_id, state, "be skipped")
        task.skip_cause, task.detail = "itself", reason
        self._end(task, SKIPPED)

    def defer(self, task_id: str, state: RunState, delay: float, note: str = "") -> None:
        """The attempt polled, and goes on after `delay` seconds. Each poll has the full retry allowance."""
        task = self._running(task_id, state, "be deferred")
        task.polling, task.failures, task.detail = True, 0, note
        task.not_before = self.clock.now() + delay
        self._requeue(task)

    def interrupt(self, task_id: str, state: RunState) -> None:
        """The attempt ended without a result and spends no retry. If it was asked to stop, that is done."""
        self._requeue(self._running(task_id, state, "be interrupted"))

    def hold(self, task_id: str, state: RunState, reason: str) -> None:
        """Say what a task is kept at its gate for."""
        self._at_gate(task_id, state).detail = reason

    def open_gate(self, task_id: str, state: RunState) -> None:
        """Let a task at its gate go on. It may be finished, failed, skipped or expanded there instead."""
        propagation.admit(self._at_gate(task_id, state))
        settle(state)

    def close_gate(self, task_id: str, state: RunState) -> None:
        """Send a ready task back to its gate."""
        task = self._task(task_id, state)
        if task.status is not READY or not task.gated:
            raise self._illegal(task, "go back to its gate")
        self._requeue(task)

    def expand(self, task_id: str, state: RunState, members: int | Sequence[TaskState]) -> None:
        """Run a task at its gate as that many members, or as those from `TaskState.new_member`, with a past.

        It holds nothing itself, and shows in `RunState.gathered` when they have all ended.
        """
        task = self._at_gate(task_id, state)
        if isinstance(members, int):
            members = [task.new_member(index) for index in range(members)]
        for member in members:
            if member.id in state.tasks:
                raise UserError(f"task `{member.id}` has the id of a member of `{task_id}`: rename it")
        task.attempts += 1
        if task.task.trigger_rule in HANDLERS:
            self._note_blocked(task)
        move(task, RUNNING)
        self._enrol(task, members)

    def cut_short(self, task_id: str, state: RunState) -> None:
        """Cancel the members of a mapped task that have not started."""
        for member in self._task(task_id, state).members or ():
            if member.status is READY:
                move(member, CANCELLED)

    def cancel(self, state: RunState) -> None:
        """Nothing more runs. Ready tasks are cancelled, and running ones show in `RunState.to_stop`."""
        state.cancelled = True
        for task in state.ranked:
            if task.status is RUNNING:
                propagation.stop(task)
            elif task.status is READY or task.at_gate:
                move(task, CANCELLED)
                state.derived.append(task)
        propagation.rejudge_all(state)
        settle(state)

    def rerun(self, task_id: str, state: RunState) -> None:
        """Run a task again: alone if it failed or was cancelled, else with all that was made from it."""
        task = self._task(task_id, state)
        if task.status in (WAITING, READY, RUNNING, BLOCKED) or task.parent is not None:
            raise self._illegal(task, "be rerun")
        alone = task.status in (FAILED, CANCELLED)
        self.reopen([task_id] if alone else self.graph.rerun_scope(task_id), state)

    def reopen(self, task_ids: Iterable[str], state: RunState) -> None:
        """Run exactly these tasks again, each when its upstreams allow. This also lifts a cancel."""
        wanted = set(task_ids)
        if unknown := [name for name in wanted if name not in self.graph]:
            raise IllegalMove(f"the graph has no task `{min(unknown)}`")
        if state.cancelled:
            state.cancelled = False
            propagation.rejudge_all(state)
        propagation.reopen(state, wanted)
        settle(state)

    def abandon(self, state: RunState) -> None:
        """Take a run out of the queue and the pool, as it stands. It is of no further use."""
        for task in state.tasks.values():
            if task.status is READY:
                state.queue.remove(task)
            elif task.status is RUNNING:
                self.pool.release((state.id, task.id))

    def _enrol(self, task: TaskState, members: Sequence[TaskState]) -> None:
        state = task.run
        task.members = list(members)
        task.open_members = len(members) + 1
        for member in members:
            state.tasks[member.id] = member
            if member.status is WAITING:
                member.status = READY
            elif member.status is RUNNING:
                self.pool.acquire((state.id, member.id), member.demand)
            propagation.enter(member)
        propagation.member_ended(task)

    def _end(self, task: TaskState, status: Status) -> None:
        if task.outdated:
            propagation.start_over(task)
        else:
            task.cancelled_for = None
            move(task, status)
            # A handler's upstreams can change while it runs, and a skip does not outlast that.
            if task.has_news or (status is SKIPPED and task.parent is None):
                rejudge(task)
        settle(task.run)

    def _requeue(self, task: TaskState) -> None:
        if task.stopping:
            propagation.stopped(task)
        else:
            move(task, WAITING)
            if task.parent is None:
                rejudge(task)
            else:
                move(task, READY)
        settle(task.run)

    def _note_blocked(self, task: TaskState) -> None:
        tasks = task.run.tasks
        upstreams = task.task.depends_on if task.tally[BROKEN] or task.tally[WITHDRAWN] else ()
        task.saw_blocked = frozenset(name for name in upstreams if tasks[name].status is BLOCKED)

    def _task(self, task_id: str, state: RunState) -> TaskState:
        try:
            return state.tasks[task_id]
        except KeyError:
            raise IllegalMove(f"the graph has no task `{task_id}`") from None

    def _active(self, task_id: str, state: RunState, verb: str) -> TaskState:
        task = self._task(task_id, state)
        if not (task.at_gate or (task.status is RUNNING and not task.open_members)):
            raise self._illegal(task, verb)
        return task

    def _running(self, task_id: str, state: RunState, verb: str) -> TaskState:
        task = self._task(task_id, state)
        if task.status is not RUNNING or task.members is not None:
            raise self._illegal(task, verb)
        return task

    def _at_gate(self, task_id: str, state: RunState) -> TaskState:
        task = self._task(task_id, state)
        if not task.at_gate:
            raise self._illegal(task, "pass its gate")
        return task

    def _illegal(self, task: TaskState, verb: str) -> IllegalMove:
        metrics = task.run.metrics
        past = " > ".join(event.status for event in metrics.history(task.id)) if metrics else ""
        reason = explain(task, self.clock.now()).text
        return IllegalMove(
            f"task `{task.id}` cannot {verb}: it is {task.status}, {reason}" + (past and f" (so far: {past})")
        )
