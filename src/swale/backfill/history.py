"""What is kept about a backfill and about each partition that has been attempted."""

from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from swale.periods.eligibility import Status, Summary
from swale.periods.plans import Plan

INTERRUPTED = "interrupted: its executor ended before the attempt did"


class Manifest(msgspec.Struct, frozen=True):
    """What a backfill is. It is written once."""

    version: int
    id: str
    created_at: datetime
    plan: Plan


class Attempt(msgspec.Struct, frozen=True, omit_defaults=True):
    """One call of the function. Its times are in UTC."""

    run_id: str
    status: Status
    started_at: datetime
    finished_at: datetime | None = None
    error: str | None = None


class Record(msgspec.Struct, frozen=True):
    """A partition, with its position in the plan and its attempts, oldest first."""

    index: int
    key: str
    start: datetime
    end: datetime
    status: Status = Status.QUEUED
    attempts: tuple[Attempt, ...] = ()


def unattempted(plan: Plan, index: int) -> Record:
    """The record that the plan implies for a partition that has none."""
    part = plan.slice(index)
    return Record(index, part.key, part.start, part.end)


def started(record: Record, run_id: str) -> Record:
    """The record with one more attempt, which begins now."""
    attempt = Attempt(run_id, Status.RUNNING, datetime.now(UTC))
    return replace(record, status=Status.RUNNING, attempts=(*record.attempts, attempt))


def ended(record: Record, status: Status, error: str | None, at: datetime | None) -> Record:
    """The record with its last attempt closed."""
    attempt = replace(record.attempts[-1], status=status, finished_at=at, error=error)
    return replace(record, status=status, attempts=(*record.attempts[:-1], attempt))


def recounted(summary: Summary, old: Status, new: Status, partitions: int = 1) -> Summary:
    """The summary after some partitions went from one status to another."""
    if old is new:
        return summary
    counts = {old.value: getattr(summary, old) - partitions, new.value: getattr(summary, new) + partitions}
    return replace(summary, **counts)
