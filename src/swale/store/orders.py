"""What a store holds about work that was asked for: requests, schedules and backfills."""

from typing import Any, Literal

import msgspec

from swale.definition.graph import CatchupPolicy, Overlap
from swale.periods.catchup import Reason
from swale.periods.plans import Plan
from swale.store.records import Record, Version


class Start(Record, frozen=True, tag="start"):
    """Start the run of each partition that has none. `schedule` names the one that was triggered."""

    graph: str
    partitions: tuple[str, ...]
    params: dict[str, Any] = {}
    schedule: str | None = None


class Rerun(Record, frozen=True, tag="rerun"):
    """Run a node again, or all that failed; with `current`, from the published definition."""

    graph: str
    partition: str
    node: str | None = None
    current: bool = False


class Cancel(Record, frozen=True, tag="cancel"):
    """Cancel a run."""

    graph: str
    partition: str


class Complete(Record, frozen=True, tag="complete"):
    """A firing found this run: run what it left undone."""

    graph: str
    partition: str


class CancelBackfill(Record, frozen=True, tag="cancel_backfill"):
    """Cancel a backfill and the runs that it has in flight."""

    backfill: str


RunRequest = Rerun | Cancel | Complete
Request = Start | RunRequest | CancelBackfill


def read_request(raw: bytes) -> Request | None:
    """The request that a value holds, if it holds one."""
    try:
        request: Request = msgspec.json.decode(raw, type=Request)
    except msgspec.DecodeError, UnicodeDecodeError:
        return None
    return request


class Answer(Record, frozen=True):
    """What became of a request."""

    text: str
    at: float
    refused: bool = False


class ScheduleRecord(Record, frozen=True):
    """When a graph runs. `next_trigger_at` is set whenever it is not disabled."""

    id: str
    graph: str
    cron: str
    created_at: float
    updated_at: float
    source: Literal["definition", "user"] = "user"
    timezone: str = "UTC"
    params: dict[str, Any] = {}
    priority: int = 0
    catchup_policy: CatchupPolicy = "latest"
    catchup_max: int | None = None
    catchup_window: float | None = None
    overlap: Overlap = "allow"
    next_trigger_at: float | None = None
    last_triggered_at: float | None = None
    disabled_at: float | None = None
    last_error: str | None = None
    """Why it disabled itself. None after a pause."""
    passed_at: float | None = None
    """What the clock said when it last fired or missed."""
    fired_ahead: tuple[tuple[float, float], ...] = ()
    """Spans of occurrences that fired while the clock was ahead, and so do not fire again."""


class MissRecord(Record, frozen=True):
    """Occurrences of a schedule, `first` to `last`, that made no run.

    The reason `run_exists` marks one that found its partition's run.
    """

    graph: str
    schedule: str
    reason: Reason
    count: int
    first: float
    last: float
    first_partition: str
    last_partition: str


RerunMode = Literal["failed", "missing", "stale", "all"]


class BackfillOptions(msgspec.Struct, frozen=True):
    """How one pass over a backfill's plan goes."""

    max_parallel: int = 4
    workers: int | None = None
    retries: int = 0
    reverse: bool = False
    rerun: RerunMode | None = None
    on_failure: Literal["stop", "continue", "fail-fast"] = "stop"


BackfillStatus = Literal["queued", "active", "complete", "failed", "cancelled", "interrupted"]


class BackfillRecord(Record, frozen=True):
    """A plan of partitions, and the latest pass over it. The partitions' states are those of their runs."""

    id: str
    graph: str
    plan: Plan
    version: Version
    created_at: float
    options: BackfillOptions
    pass_id: str
    """Marks the runs that this pass has taken up, so that an interrupted `rerun = "all"` can resume."""
    params: dict[str, Any] = {}
    select: tuple[str, ...] = ()
    state: BackfillStatus = "queued"
    from_file: bool = False
    """It follows the definition file, and not the published graph."""
    detached: bool = False
    owner: str | None = None
    selected: int = 0
    """How many partitions this pass set out to run."""
    succeeded: int = 0
    failed: int = 0
    started_at: float | None = None
    ended_at: float | None = None
    error: str | None = None

    @property
    def unfinished(self) -> bool:
        """Whether its pass has neither run to its end nor been cancelled."""
        return self.state in ("queued", "active", "interrupted")
