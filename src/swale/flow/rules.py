"""Trigger rules: what a task's upstreams mean for it.

A task keeps a tally of its upstreams by standing, so judging it costs the same however many it has.
"""

from enum import Enum, auto

from swale.flow.task import Task, TriggerRule

# Standings: what a task is to those that wait for it. They index a tally.
PENDING, GOOD, UNNEEDED, BROKEN, WITHDRAWN, TOLERATED, PASSED = range(7)
"""Not final; succeeded; skipped; failed, or held back by a failure; cancelled, or held back by a cancel;
failed under `continue`; a guard that lets the task through."""

AS_GUARD = (PENDING, PASSED, PASSED, BROKEN, WITHDRAWN, PASSED)
"""For each standing, what it is to a task that is guarded. A guard that fails under `continue` only warns."""


class Verdict(Enum):
    """What is to become of a task that has no record."""

    WAIT = auto()
    GO = auto()
    SKIP = auto()
    BLOCK_FOR_FAILURE = auto()
    BLOCK_FOR_CANCEL = auto()


WAIT, GO, SKIP, BLOCK_FOR_FAILURE, BLOCK_FOR_CANCEL = Verdict
_ALL_SUCCEEDED, _NONE_FAILED, _ALL_DONE, _ONE_FAILED = TriggerRule


def judge(task: Task, tally: list[int]) -> Verdict:
    """Apply the task's rule. A skip waits for every upstream, so the order of events cannot change it."""
    rule = task.trigger_rule
    if rule is _ALL_DONE:
        return WAIT if tally[PENDING] else GO
    if rule is _ONE_FAILED:
        if tally[BROKEN] or tally[TOLERATED] or not any(tally):
            return GO
        if tally[PENDING]:
            return WAIT
        return BLOCK_FOR_CANCEL if tally[WITHDRAWN] else SKIP
    if tally[BROKEN]:
        return BLOCK_FOR_FAILURE
    if tally[WITHDRAWN]:
        return BLOCK_FOR_CANCEL
    if tally[PENDING]:
        return WAIT
    if tally[UNNEEDED] and (rule is _ALL_SUCCEEDED or not (tally[GOOD] or tally[TOLERATED])):
        return SKIP
    return GO
