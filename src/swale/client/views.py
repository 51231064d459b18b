"""What the client answers with. As JSON, these are what `--json` and the HTTP API give."""

from datetime import UTC, datetime
from typing import Any, overload

import msgspec

from swale.flow import Status
from swale.periods.interval import Interval
from swale.store.records import AttemptStatus, RunRecord, RunStatus

_LAST_INSTANT = datetime(9999, 12, 31, tzinfo=UTC).timestamp()


class View(msgspec.Struct, frozen=True):
    """The base of all views."""


class Page[T](View, frozen=True):
    """One page of a list. Pages count from 1."""

    items: list[T]
    total: int
    page: int
    per_page: int


class ReasonView(View, frozen=True):
    """Why a node stands where it does. `names` are the nodes, pools or resources that it concerns."""

    kind: str
    text: str
    names: tuple[str, ...] = ()
    until: datetime | None = None


class AttemptView(View, frozen=True):
    """One try. `serial` counts all the tries of its node or member, and `number` those of its `run_id`."""

    serial: int
    number: int
    run_id: str
    state: AttemptStatus
    started: datetime
    ended: datetime | None
    error: str | None


class MembersView(View, frozen=True):
    """How far the members of a mapped node have got."""

    total: int
    finished: int


class NodeView(View, frozen=True):
    """A node, or one member of a mapped node, in a run."""

    name: str
    state: Status
    pool: str
    run_id: str | None
    ended: datetime | None
    error: str | None
    reason: ReasonView
    attempts: list[AttemptView]
    members: MembersView | None = None
    stale: str | None = None
    """Why its result is stale against the graph's latest definition, if it is."""


class RunView(View, frozen=True):
    """A run, without its nodes."""

    graph: str
    partition: str
    state: RunStatus
    requested: datetime
    settled: datetime | None
    definition: str
    origin: str
    interrupted: bool
    """It has not settled, and no live engine has it or will take it up unasked."""
    expired: bool
    """Retention has removed all but its latest results."""
    params: dict[str, Any]
    select: tuple[str, ...]
    failed_node: str | None
    error: str | None
    schedule: str | None
    scheduled_for: datetime | None
    backfill: str | None


class RunDetail(RunView, frozen=True):
    """A run with its nodes, in file order."""

    interval: Interval | None
    nodes: list[NodeView]


class EngineView(View, frozen=True):
    """A live daemon, `run` or `backfill`."""

    id: str
    kind: str
    host: str
    pid: int
    started: datetime
    concurrency: int
    pools: dict[str, int]


class Health(View, frozen=True):
    """Whether a daemon can do its work. One that stands by for another writer is healthy."""

    healthy: bool = True
    standby: bool = False
    problem: str | None = None


@overload
def moment(instant: float) -> datetime: ...
@overload
def moment(instant: float | None) -> datetime | None: ...
def moment(instant: float | None) -> datetime | None:
    """A record's Unix time as a view gives it."""
    return None if instant is None else datetime.fromtimestamp(min(instant, _LAST_INSTANT), UTC)


def run_view(record: RunRecord, alive: bool) -> RunView:
    """`alive` says whether its owner is."""
    failed_node, error = record.failure or (None, None)
    return RunView(
        record.graph,
        record.partition,
        record.state,
        moment(record.requested),
        moment(record.settled),
        record.version.definition,
        record.origin,
        record.settled is None and not alive and not record.for_daemon,
        record.expired,
        record.params,
        record.select,
        failed_node or None,
        error,
        record.schedule,
        moment(record.scheduled_for),
        record.backfill,
    )


def paged[T](items: list[T], page: int, per_page: int) -> Page[T]:
    """One page of a whole list. Page 0 is the first, too."""
    page, per_page = max(page, 1), max(per_page, 1)
    return Page(items[(page - 1) * per_page : page * per_page], len(items), page, per_page)
