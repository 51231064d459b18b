"""One move of a task, and all that follows from it. The cost is that of the edges that are touched."""

from collections.abc import Iterable
from heapq import heappop, heappush

from swale.errors import UserError
from swale.flow.metrics import Event
from swale.flow.rules import (
    AS_GUARD,
    BLOCK_FOR_CANCEL,
    BLOCK_FOR_FAILURE,
    BROKEN,
    GO,
    GOOD,
    PENDING,
    SKIP,
    TOLERATED,
    UNNEEDED,
    WAIT,
    WITHDRAWN,
    judge,
)
from swale.flow.state import RunState, TaskState
from swale.flow.status import (
    BLOCKED,
    CANCELLED,
    FAILED,
    MOVES,
    OPEN,
    READY,
    RECORDED,
    RUNNING,
    SKIPPED,
    SUCCEEDED,
    UNSTARTED,
    WAITING,
    Status,
)
from swale.flow.task import HANDLERS, OnFailure, TriggerRule

_HOLDING = frozenset({FAILED, CANCELLED, BLOCKED})
_HALTING = frozenset({OnFailure.STOP, OnFailure.FAIL_FAST})


def move(state: TaskState, status: Status, standing: int = PENDING) -> None:
    """Give a task a new status. Those whom that concerns are left in `unjudged`."""
    run, old = state.run, state.status
    assert status in MOVES[old], (state, status)
    if run.causes and (old in _HOLDING or status in _HOLDING):
        run.causes.clear()
    if old is READY:
        run.queue.remove(state)
    elif old is RUNNING:
        run.queue.resources.release((run.id, state.id))
        state.stopping = False
        if state.members is not None:
            for member in state.members:
                del run.tasks[member.id]
            state.members = None
    elif old is FAILED and state.id in run.halted_by:
        del run.halted_by[state.id]
        if not run.halted_by:
            run.failing_fast = False
            rejudge_all(run)
    state.status = status
    state.at_gate = False
    if state.parent is None:
        run.counts[old] -= 1
    if run.metrics is not None and old is not status:
        run.metrics.record(Event(run.clock.now(), state.id, status))
    enter(state, standing)


def enter(state: TaskState, standing: int = PENDING) -> None:
    """Make the task's status count: in the queue, in its run, and for its dependents."""
    run, status = state.run, state.status
    if status is READY:
        run.queue.add(state)
    if state.parent is not None:
        if status not in OPEN:
            member_ended(state.parent)
        return
    run.counts[status] += 1
    if status is SUCCEEDED:
        standing = GOOD
    elif status is SKIPPED:
        standing = UNNEEDED
    elif status is CANCELLED:
        standing = BROKEN if state.cancelled_for else WITHDRAWN
    elif status is FAILED:
        standing = TOLERATED if state.task.on_failure is OnFailure.CONTINUE else BROKEN
        if state.task.on_failure in _HALTING and not state.excluded:
            _halt(state)
    if standing != state.standing:
        _tell_dependents(state, standing)


def _tell_dependents(state: TaskState, standing: int) -> None:
    run, old = state.run, state.standing
    tasks, unjudged = run.tasks, run.unjudged
    state.standing = standing
    for name in run.graph.dependents[state.id]:
        other = tasks[name]
        tally = other.tally
        tally[old] -= 1
        tally[standing] += 1
        if other.saw_blocked and state.id in other.saw_blocked and _is_news(state, other):
            other.has_news = True
        elif standing == GOOD and old == PENDING and tally[PENDING]:
            continue  # Under no rule does a success decide anything while another upstream is pending.
        heappush(unjudged, other.rank)
    for name in run.graph.guarded.get(state.id, ()):
        other = tasks[name]
        other.tally[AS_GUARD[old]] -= 1
        other.tally[AS_GUARD[standing]] += 1
        heappush(unjudged, other.rank)


def _is_news(upstream: TaskState, handler: TaskState) -> bool:
    """Whether an upstream that the handler saw blocked has now ended in a way that it is there for."""
    if upstream.status in UNSTARTED or upstream.standing == PENDING:
        return False
    if upstream.status in (SKIPPED, CANCELLED) and not upstream.attempts:
        return False
    return handler.task.trigger_rule is TriggerRule.ALL_DONE or upstream.standing in (BROKEN, TOLERATED)


def _halt(failed: TaskState) -> None:
    run = failed.run
    if not run.halted_by:
        rejudge_all(run)
    run.halted_by[failed.id] = None
    if failed.task.on_failure is OnFailure.FAIL_FAST and not run.failing_fast:
        run.failing_fast = True
        for state in run.ranked:
            if state.status is RUNNING and state.task.trigger_rule not in HANDLERS and not state.stopping:
                state.cancelled_for = failed.id
                stop(state)


def stop(state: TaskState) -> None:
    """Ask the caller to stop a running task. A mapped task stops through its members."""
    if state.stopping:
        return
    state.stopping = True
    if state.members is None:
        state.run.to_stop.append(state)
    elif not state.open_members:
        rejudge(state)
    for member in state.members or ():
        if member.status is RUNNING:
            stop(member)
        elif member.status is READY:
            move(member, CANCELLED)


def member_ended(parent: TaskState) -> None:
    """Count one open member less."""
    parent.open_members -= 1
    if parent.open_members:
        return
    if parent.stopping:
        rejudge(parent)
    else:
        parent.run.gathered.append(parent)


def rejudge(state: TaskState) -> None:
    """Something changed that concerns this task."""
    heappush(state.run.unjudged, state.rank)


def rejudge_all(run: RunState) -> None:
    """Something changed that concerns every task."""
    run.unjudged[:] = range(len(run.ranked))


def reopen(run: RunState, task_ids: Iterable[str]) -> None:
    """Have these tasks run again, with a fresh allowance. One that is running is stopped first."""
    for name in sorted(task_ids):
        state = run.tasks[name]
        if state.status is RUNNING:
            state.outdated = True
            run.derived.append(state)
            stop(state)
        elif not state.excluded:
            start_over(state)


def start_over(state: TaskState) -> None:
    """Forget what a task has done."""
    if state.status not in UNSTARTED or state.attempts:
        state.run.derived.append(state)
    _forget(state)
    move(state, WAITING)
    rejudge(state)


def _forget(state: TaskState) -> None:
    """Its news stays, since what was made from it has yet to be reopened."""
    state.attempts = state.failures = 0
    state.not_before = 0.0
    state.result = state.detail = state.skip_cause = state.cancelled_for = None
    state.outdated = state.polling = False
    state.saw_blocked = frozenset()


def settle(run: RunState) -> None:
    """Judge the tasks that something has changed for, until none is left.

    Upstreams go first, so that no task is judged by a status that is about to change.
    """
    unjudged, ranked = run.unjudged, run.ranked
    while unjudged:
        state = ranked[heappop(unjudged)]
        if state.status is RUNNING:
            if state.stopping and state.members is not None and not state.open_members:
                stopped(state)
                run.derived.append(state)
        elif state.has_news and not state.excluded:
            state.has_news = False
            reopen(run, run.graph.rerun_scope(state.id))
        elif state.status not in RECORDED and state.skip_cause != "unselected":
            _judge(state)


def stopped(state: TaskState) -> None:
    """A task that was asked to stop has done so."""
    if state.outdated:
        start_over(state)
    else:
        move(state, CANCELLED)
        if state.has_news:
            rejudge(state)


def _judge(state: TaskState) -> None:
    run, status = state.run, state.status
    verdict = judge(state.task, state.tally)
    if status is SKIPPED:
        if verdict is (SKIP if state.skip_cause == "rule" else GO):
            return
        _forget(state)
        run.derived.append(state)
    if state.excluded:
        state.skip_cause, state.detail = "unselected", "it was not selected"
        move(state, SKIPPED)
        return
    if (run.halted_by or run.cancelled) and verdict is not SKIP:
        if run.halted_by and state.task.trigger_rule not in HANDLERS:
            verdict = BLOCK_FOR_FAILURE
        elif run.cancelled and verdict is not BLOCK_FOR_FAILURE:
            verdict = BLOCK_FOR_CANCEL

    if verdict is WAIT:
        if status is not WAITING or state.at_gate:
            move(state, WAITING)
    elif verdict is GO:
        if status is not READY and not state.at_gate:
            _let_go(state)
    elif verdict is SKIP:
        state.skip_cause, state.detail = "rule", _skip_reason(state)
        move(state, SKIPPED)
        run.derived.append(state)
    else:
        move(state, BLOCKED, BROKEN if verdict is BLOCK_FOR_FAILURE else WITHDRAWN)


def _let_go(state: TaskState) -> None:
    if state.status is not WAITING:
        move(state, WAITING)
    if state.gated:
        state.at_gate = True
        state.run.at_gate.append(state)
    else:
        admit(state)


def admit(state: TaskState) -> None:
    """Make a task ready, unless its condition is false."""
    text, run = state.task.condition, state.run
    if text is None:
        move(state, READY)
        return
    from swale.flow.expressions import parse_condition

    upstream = {
        name: run.tasks[name].result
        for name in state.task.depends_on
        if run.tasks[name].status in (SUCCEEDED, SKIPPED)
    }
    skipped = {name for name in upstream if run.tasks[name].status is SKIPPED}
    try:
        holds = parse_condition(text).holds({**run.scope, "upstream": upstream, "skipped": skipped})
    except UserError as error:
        state.detail = f"the condition `{text}` cannot be evaluated: {error}"
        move(state, FAILED)
    else:
        if holds:
            move(state, READY)
            return
        state.skip_cause, state.detail = "itself", f"the condition `{text}` is false"
        move(state, SKIPPED)
    run.derived.append(state)


def _skip_reason(state: TaskState) -> str:
    if state.task.trigger_rule is TriggerRule.ONE_FAILED:
        return "no upstream failed"
    if state.task.trigger_rule is TriggerRule.NONE_FAILED:
        return "every upstream was skipped"
    tasks = state.run.tasks
    return f"`{min(name for name in state.task.depends_on if tasks[name].status is SKIPPED)}` was skipped"
