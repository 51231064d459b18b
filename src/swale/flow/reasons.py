"""Why a task does not run, read from the same state that the decision was made from."""

from typing import Literal

import msgspec

from swale.flow.admission import PASSES
from swale.flow.rules import BROKEN, PENDING, WITHDRAWN
from swale.flow.state import TaskState
from swale.flow.status import BLOCKED, CANCELLED, FAILED, READY, RUNNING, SKIPPED, SUCCEEDED
from swale.flow.task import HANDLERS
from swale.periods.wallclock import DAY, LAST_DAY
from swale.periods.zones import utc_text

Kind = Literal[
    "upstream", "gate", "backoff", "poll", "window", "pool", "resource", "reserved", "next",
    "running", "succeeded", "failed", "cancelled", "blocked", "skipped",
]  # fmt: skip


class Reason(msgspec.Struct, frozen=True, omit_defaults=True):
    """A `kind` for programs and a `text` for people, the tasks or resources it `names`, and when it ends."""

    kind: Kind
    text: str
    names: tuple[str, ...] = ()
    until: float | None = None


def explain(state: TaskState, now: float) -> Reason:
    """The reason for a task's status."""
    status = state.status
    if status is READY:
        return _held(state, now)
    if status is RUNNING:
        if state.members is not None:
            return Reason("running", f"{state.open_members} of {len(state.members)} members have yet to end")
        return Reason("running", "it is being stopped" if state.stopping else "an attempt is live")
    if status is SUCCEEDED:
        return Reason("succeeded", "it has a result")
    if status is FAILED:
        return Reason("failed", state.detail or "its last attempt failed")
    if status is SKIPPED:
        return Reason("skipped", state.detail or "it was not needed")
    if status is CANCELLED:
        if state.cancelled_for:
            return Reason("cancelled", f"`{state.cancelled_for}` failed", (state.cancelled_for,))
        return Reason("cancelled", "the run was cancelled")
    if status is BLOCKED:
        cause = blocking_cause(state)
        if cause is None:
            return Reason("blocked", "the run was cancelled")
        happened = "failed" if state.run.status(cause) is FAILED else "was cancelled"
        return Reason("blocked", f"`{cause}` {happened}", (cause,))
    if state.at_gate:
        return Reason("gate", state.detail or "it waits at its gate")
    run = state.run
    names = [name for name in run.graph.upstreams(state.id) if run.tasks[name].standing == PENDING]
    listed = ", ".join(f"`{name}`" for name in names[:5])
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return Reason("upstream", f"it waits for {listed}{more}", tuple(names))


def blocking_cause(blocked: TaskState) -> str | None:
    """The failed or cancelled task that holds a blocked one back; None for a cancelled run."""
    run, causes = blocked.run, blocked.run.causes
    pending = [blocked]
    while pending:
        state = pending[-1]
        if state.id in causes:
            pending.pop()
            continue
        upstreams = (run.tasks[other] for other in run.graph.upstreams(state.id))
        holding = [other for other in upstreams if other.standing in (BROKEN, WITHDRAWN)]
        if unknown := [other for other in holding if other.status is BLOCKED and other.id not in causes]:
            pending += unknown
            continue
        found = ((other.standing != BROKEN, causes.get(other.id, _culprit(other))) for other in holding)
        ranked = [(rank, cause) for rank, cause in found if cause]
        cause = min(ranked)[1] if ranked else min(run.halted_by, default=None)
        causes[state.id] = None if run.cancelled and state.task.trigger_rule in HANDLERS else cause
    return causes[blocked.id]


def _culprit(state: TaskState) -> str:
    """A task that was cancelled for a failure stands for itself once that failure is gone."""
    failed = state.run.tasks.get(state.cancelled_for or state.id)
    return failed.id if failed is not None and failed.status is FAILED else state.id


def _held(state: TaskState, now: float) -> Reason:
    task, resources = state.task, state.run.queue.resources
    if state.not_before > now:
        at = _time(state.not_before)
        if state.polling:
            return Reason(
                "poll", f"{state.detail or 'not yet'}; it polls again at {at}", (), state.not_before
            )
        return Reason("backoff", f"it is tried again at {at}, after: {state.detail}", (), state.not_before)
    if task.calendar is not None and not task.calendar.is_open(now):
        opens = task.calendar.next_open(now)
        text = (
            f"its next window opens at {_time(opens)}" if opens is not None else "its last window has closed"
        )
        return Reason("window", text, (), opens)
    demand = dict(state.demand)
    for name in resources.lacking(state.demand):
        capacity, free = resources.capacities.get(name, 0), max(resources.available(name), 0)
        if name == task.pool:
            return Reason("pool", f"all {capacity} slots of pool `{name}` are taken", (name,))
        return Reason(
            "resource", f"it needs {demand[name]} of `{name}`, and {free} of {capacity} are free", (name,)
        )
    for lane in state.run.queue.waiting():
        first = lane.heap[0][5] if lane.has_next() else state
        if first is not state and first.passes >= PASSES:
            for name, amount in lane.demand:
                if name != lane.pool and name in demand and resources.available(name) < amount + demand[name]:
                    return Reason("reserved", f"`{name}` is reserved for `{first.id}`", (name, first.id))
    return Reason("next", "nothing holds it but the tasks ahead of it")


def _time(instant: float) -> str:
    return utc_text(min(instant, LAST_DAY * DAY))
