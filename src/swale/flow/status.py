"""The statuses of a task, and the moves between them that are legal."""

from enum import StrEnum

from swale.errors import UserError


class Status(StrEnum):
    """Where a task stands in a run."""

    WAITING = "waiting"
    READY = "ready"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    BLOCKED = "blocked"
    SKIPPED = "skipped"


WAITING, READY, RUNNING, SUCCEEDED, FAILED, CANCELLED, BLOCKED, SKIPPED = Status

OPEN = frozenset({WAITING, READY, RUNNING})
RECORDED = frozenset({SUCCEEDED, FAILED, CANCELLED})
"""The statuses that only a rerun changes."""
UNSTARTED = frozenset({WAITING, READY, BLOCKED})
"""The statuses that follow from the rest of the run, and so need no record."""

MOVES: dict[Status, frozenset[Status]] = {
    WAITING: frozenset(Status),
    READY: frozenset({WAITING, RUNNING, CANCELLED, BLOCKED, SKIPPED}),
    RUNNING: frozenset({WAITING, SUCCEEDED, FAILED, CANCELLED, SKIPPED}),
    SUCCEEDED: frozenset({WAITING}),
    FAILED: frozenset({WAITING}),
    CANCELLED: frozenset({WAITING}),
    BLOCKED: frozenset({WAITING, BLOCKED, SKIPPED}),
    SKIPPED: frozenset({WAITING, BLOCKED, SKIPPED}),
}


class IllegalMove(UserError):
    """A task was asked to do what its status does not allow. Nothing has changed."""
