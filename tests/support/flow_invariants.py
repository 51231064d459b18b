"""What holds of the scheduler's own books after every step."""

from collections import Counter

from swale.flow import Status
from swale.flow.reasons import explain
from swale.flow.rules import AS_GUARD, PENDING
from swale.flow.status import OPEN

REASONS = {
    "waiting": {"upstream", "gate"},
    "ready": {"backoff", "poll", "window", "pool", "resource", "reserved", "next"},
}


def check_books(states, pool):
    """`states` are all the runs on the pool."""
    held = Counter()
    for state in states:
        _check_run(state)
        for task in state.tasks.values():
            if task.status is Status.RUNNING and task.members is None:
                held.update(dict(task.demand))
    assert pool.used == held
    assert all(amount <= pool.capacities[name] for name, amount in held.items())
    for queue in {state.queue for state in states}:
        lanes = Counter(t.lane for s in states if s.queue is queue for t in s.tasks.values() if t.lane)
        assert {lane: lane.size for lane in queue.waiting()} == lanes


def _check_run(state):
    assert not state.unjudged
    assert +Counter(state.counts) == Counter(state.statuses().values())
    for task in state.tasks.values():
        assert bool(task.ticket) == (task.status is Status.READY)
        assert task.status is Status.RUNNING or not (task.stopping or task.outdated or task.members)
        assert task.status is Status.WAITING or not task.at_gate
        if task.members is not None:
            assert task.open_members == sum(member.status in OPEN for member in task.members)
        if task.parent is None:
            assert (task.standing == PENDING) == (task.status in OPEN)
            tally = Counter(state.tasks[name].standing for name in task.task.depends_on)
            tally.update(AS_GUARD[state.tasks[name].standing] for name in task.task.guards)
            assert +Counter(dict(enumerate(task.tally))) == tally
        _check_reason(state, task, explain(task, state.clock.now()))


def _check_reason(state, task, reason):
    assert reason.kind in REASONS.get(task.status, {task.status})
    if reason.kind == "upstream":
        assert reason.names
    elif reason.kind == "blocked" and reason.names:
        cause = reason.names[0]
        said = Status.FAILED if reason.text.endswith("failed") else Status.CANCELLED
        assert state.status(cause) is said
    elif reason.kind == "blocked":
        assert state.cancelled
