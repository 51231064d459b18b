"""What the client answers with about schedules."""

from datetime import datetime
from typing import Any, Literal

from swale.client.views import View, moment
from swale.definition.graph import CatchupPolicy, Overlap
from swale.engine.schedules import Firing
from swale.store.orders import MissRecord, ScheduleRecord


class ScheduleView(View, frozen=True):
    """A schedule. That of a definition has its graph's name for an id."""

    id: str
    graph: str
    cron: str
    state: Literal["active", "paused", "disabled"]
    source: str
    timezone: str
    params: dict[str, Any]
    priority: int
    catchup_policy: CatchupPolicy
    catchup_max: int | None
    catchup_window: float | None
    overlap: Overlap
    next_trigger_at: datetime | None
    last_triggered_at: datetime | None
    disabled_at: datetime | None
    last_error: str | None
    created_at: datetime
    updated_at: datetime


class MissView(View, frozen=True):
    """Occurrences that made no run, and the partitions that they would have run."""

    graph: str
    schedule: str
    reason: str
    count: int
    first: datetime
    last: datetime
    first_partition: str
    last_partition: str


class Occurrence(View, frozen=True):
    """A time at which a schedule fires, and the partition that it runs then."""

    at: datetime
    partition: str


class FiringView(View, frozen=True):
    """What `fire_due` did."""

    schedule: ScheduleView
    created: list[Occurrence]
    existing: list[Occurrence]
    overlapped: list[datetime]
    misses: list[MissView]


def schedule_view(record: ScheduleRecord) -> ScheduleView:
    """A schedule that is off is `disabled` if it has an error, and else `paused`."""
    state: Literal["active", "paused", "disabled"] = "active"
    if record.disabled_at is not None:
        state = "paused" if record.last_error is None else "disabled"
    return ScheduleView(
        record.id,
        record.graph,
        record.cron,
        state,
        record.source,
        record.timezone,
        record.params,
        record.priority,
        record.catchup_policy,
        record.catchup_max,
        record.catchup_window,
        record.overlap,
        moment(record.next_trigger_at),
        moment(record.last_triggered_at),
        moment(record.disabled_at),
        record.last_error,
        moment(record.created_at),
        moment(record.updated_at),
    )


def miss_view(miss: MissRecord) -> MissView:
    """A stored miss."""
    return MissView(
        miss.graph,
        miss.schedule,
        miss.reason,
        miss.count,
        moment(miss.first),
        moment(miss.last),
        miss.first_partition,
        miss.last_partition,
    )


def firing_view(firing: Firing) -> FiringView:
    """Its runs are parted into those that it made and those that it found."""
    created: list[Occurrence] = []
    existing: list[Occurrence] = []
    for run in firing.runs:
        (created if run.created else existing).append(Occurrence(moment(run.occurrence), run.partition))
    overlapped = [moment(at) for at in firing.overlapped]
    misses = [miss_view(miss) for miss in firing.misses]
    return FiringView(schedule_view(firing.schedule), created, existing, overlapped, misses)
