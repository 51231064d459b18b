"""What the client answers with about backfills."""

from datetime import datetime

from swale.client.views import View, moment
from swale.periods.eligibility import Status, Summary
from swale.store.interface import FORMAT
from swale.store.orders import BackfillOptions, BackfillRecord, BackfillStatus
from swale.store.records import RunRecord


class PlanView(View, frozen=True):
    """What a backfill runs: the range from `start` up to `end`, cut into `count` partitions."""

    target: str
    working_directory: str
    start: datetime
    end: datetime
    timezone: str
    partition: str
    count: int


class BackfillView(View, frozen=True):
    """A backfill, and how far its latest pass has got: `succeeded` and `failed` of the `selected`."""

    version: int
    id: str
    graph: str
    state: BackfillStatus
    created_at: datetime
    plan: PlanView
    detached: bool
    selected: int
    succeeded: int
    failed: int
    started_at: datetime | None
    ended_at: datetime | None
    error: str | None


class BackfillEntry(BackfillView, frozen=True):
    """A backfill in a list, with the counts of its whole plan unless it has too many runs to count there."""

    summary: Summary | None

    @property
    def outcome(self) -> str:
        """As of a report."""
        return _outcome(self, self.summary)

    @property
    def progress(self) -> tuple[int, int, int]:
        """How many have succeeded and failed, and of how many; without a `summary`, in the latest pass."""
        if self.summary is None:
            return self.succeeded, self.failed, self.selected
        return self.summary.succeeded, self.summary.failed, self.summary.total


class PartitionAttempt(View, frozen=True):
    """One go at a partition, by whatever ran it. `run_id` tells it from every other."""

    run_id: str
    status: Status
    started_at: datetime
    finished_at: datetime | None
    error: str | None


class PartitionView(View, frozen=True):
    """One partition of a backfill. Its `id` is `graph/key`, the same in every backfill."""

    id: str
    key: str
    start: datetime
    end: datetime
    status: Status
    error: str | None
    attempts: list[PartitionAttempt] | None
    """Oldest first. None if they were not asked for."""


class PageView(View, frozen=True):
    """Which partitions are listed. A limit of 0 is all."""

    offset: int
    limit: int


class BackfillReport(View, frozen=True):
    """A backfill with the counts of its plan, and one page of its partitions.

    In a brief one `summary.total` may be less than the plan's `count`: only the oldest were counted.
    """

    backfill: BackfillView
    options: BackfillOptions
    summary: Summary
    page: PageView
    has_more: bool
    partitions: list[PartitionView]

    @property
    def ok(self) -> bool:
        """Whether no partition in the range is failed, and every one that was selected has succeeded."""
        return self.backfill.state == "complete" and not self.summary.failed

    @property
    def outcome(self) -> str:
        """The backfill's state; but `failed` or `incomplete` if a complete pass has left the range so."""
        return _outcome(self.backfill, self.summary)


def _outcome(backfill: BackfillView, summary: Summary | None) -> str:
    if backfill.state != "complete" or summary is None or summary.complete:
        return backfill.state
    return "failed" if summary.failed else "incomplete"


def failure_text(run: RunRecord) -> str | None:
    """The first failed node of a run that has settled, and its error."""
    return ": ".join(filter(None, run.failure)) if run.failure and run.settled is not None else None


def backfill_view(record: BackfillRecord, alive: bool) -> BackfillView:
    """`alive` says whether its executor is."""
    plan, place = record.plan, record.version.place
    target = place.file if record.from_file and place.file else record.graph
    state = record.state
    if state == "active" and not alive:
        state = "queued" if record.detached else "interrupted"
    return BackfillView(
        FORMAT,
        record.id,
        record.graph,
        state,
        moment(record.created_at),
        PlanView(target, place.workdir, plan.start, plan.end, plan.timezone, plan.partition, plan.count),
        record.detached,
        record.selected,
        record.succeeded,
        record.failed,
        moment(record.started_at),
        moment(record.ended_at),
        record.error,
    )
