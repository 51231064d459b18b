"""Which partitions of a backfill run, and how they are counted."""

from enum import StrEnum
from typing import Literal

import msgspec

from swale.errors import UserError

Rerun = Literal["failed", "missing", "all"]


class Status(StrEnum):
    """Where a partition stands: as its last attempt does, or queued if it has had none."""

    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


_SELECTED: dict[str | None, set[Status]] = {
    None: set(Status) - {Status.SUCCEEDED},
    "failed": {Status.FAILED},
    "missing": {Status.QUEUED, Status.RUNNING, Status.CANCELLED},
    "all": set(Status),
}


def eligible(status: Status, rerun: str | None = None) -> bool:
    """Whether a partition runs. By default all do but the successes; `running` is one that a crash left."""
    selected = _SELECTED.get(rerun or None)
    if selected is None:
        raise UserError(f"`{rerun}` is not a rerun mode: use `failed`, `missing` or `all`")
    return status in selected


class Summary(msgspec.Struct, frozen=True):
    """A plan's partitions by status. The five statuses add up to `total`."""

    total: int = 0
    succeeded: int = 0
    failed: int = 0
    cancelled: int = 0
    queued: int = 0
    running: int = 0
    skipped: int = 0
    """Those that were not selected when this execution began. It is no status, and overlaps the others."""

    @property
    def complete(self) -> bool:
        """Whether every partition has succeeded."""
        return self.succeeded == self.total

    def unselected(self, rerun: str | None = None) -> int:
        """How many partitions an execution that began now would leave alone."""
        return sum(getattr(self, status) for status in Status if not eligible(status, rerun))
