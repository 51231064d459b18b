"""Backfills. They are of published graphs, and a daemon runs them: the server never loads a file."""

from typing import Annotated, Any, Literal

from litestar.params import JSONBody
from msgspec import Meta
from msgspec.structs import replace

from swale.client.backfill_views import BackfillEntry, BackfillReport, BackfillView
from swale.client.backfills import Prepared
from swale.client.requests import Ticket
from swale.client.views import View
from swale.errors import Refused
from swale.store.orders import BackfillOptions, RerunMode
from swale.web.api.routing import Before, Limit, Listing, Name, Offset, Order, Swale, changes, reads

_MOST = 100_000


class PassOrder(Order, frozen=True, kw_only=True):
    """How a pass over a backfill's partitions goes, as the flags of `swale backfill` say it."""

    max_parallel: Annotated[int, Meta(ge=1, le=_MOST)] = 4
    workers: Annotated[int, Meta(ge=1, le=_MOST)] | None = None
    retries: Annotated[int, Meta(ge=0, le=_MOST)] = 0
    reverse: bool = False
    rerun: RerunMode | None = None
    on_failure: Literal["stop", "continue", "fail-fast"] = "stop"

    def options(self) -> BackfillOptions:
        """The same, as the client takes it."""
        return BackfillOptions(**{name: getattr(self, name) for name in BackfillOptions.__struct_fields__})


class BackfillOrder(PassOrder, frozen=True, kw_only=True):
    """A range of a published graph. An `end` that is a date is included, and one with a time is not."""

    graph: str
    start: str
    end: str
    params: dict[str, Any] = {}
    select: list[str] = []
    partition: str | None = None
    timezone: str | None = None


class Preview(View, frozen=True):
    """What a backfill would find. `selected` partitions would run, and `notes` say what was adjusted."""

    selected: int
    notes: list[str]
    report: BackfillReport


class Detached(View, frozen=True):
    """A backfill that was left to a daemon. If none is alive, it waits for one."""

    id: str
    engine_alive: bool


class Cancellation(View, frozen=True):
    """`request` is null if the backfill had no executor, and so was cancelled at once."""

    request: Ticket | None


def _prepare(client: Swale, order: BackfillOrder) -> Prepared:
    # `plan` loads a file when it is given what looks like a path. The name of a stored graph never does.
    name = client.connection.graph(order.graph).name
    return client.backfills.plan(
        name,
        order.start,
        order.end,
        order.options(),
        params=order.params,
        select=order.select,
        partition=order.partition,
        timezone=order.timezone,
    )


def preview_of(
    client: Swale, order: BackfillOrder, offset: int, limit: int, *, brief: bool = False
) -> Preview:
    """It stores nothing. A `brief` one is quick whatever the range, and has no attempts."""
    prepared = client.backfills.count(_prepare(client, order), brief=brief)
    report = client.backfills.preview(prepared, offset=offset, limit=limit, attempts=not brief, brief=brief)
    return Preview(report.backfill.selected, prepared.notes, report)


def follows_file(backfill: BackfillView) -> bool:
    """Whether another pass would load the backfill's definition file."""
    return backfill.plan.target != backfill.graph


def backfill_listing(client: Swale, limit: int, before: str | None) -> Listing[BackfillEntry]:
    """The backfills, newest first."""
    found = client.backfills.list(limit=limit + 1, before=before, brief=True) if client.has_store() else []
    return Listing(found[:limit], found[limit - 1].id if len(found) > limit else None)


def _detach(client: Swale, prepared: Prepared) -> Detached:
    name = client.backfills.detach(prepared)
    return Detached(name, bool(client.daemons()))


@reads("/backfills")
def list_backfills(client: Swale, limit: Limit = 50, before: Before = None) -> Listing[BackfillEntry]:
    """The backfills, newest first."""
    return backfill_listing(client, limit, before)


@changes("/backfills/preview")
def preview_backfill(
    client: Swale, data: JSONBody[BackfillOrder], offset: Offset = 0, limit: Limit = 100
) -> Preview:
    """What a backfill would run. Nothing is stored."""
    return preview_of(client, data, offset, limit)


@changes("/backfills", status_code=202)
def start_backfill(client: Swale, data: JSONBody[BackfillOrder]) -> Detached:
    """Leave a new backfill to a daemon."""
    return _detach(client, _prepare(client, data))


@reads("/backfills/{id:str}")
def get_backfill(client: Swale, id: Name, offset: Offset = 0, limit: Limit = 100) -> BackfillReport:
    """A backfill with its counts and a page of its partitions."""
    return client.backfills.get(id, offset=offset, limit=limit)


@changes("/backfills/{id:str}/resume", status_code=202)
def resume_backfill(client: Swale, id: Name, data: JSONBody[PassOrder | None] = None) -> Detached:
    """Leave another pass to a daemon. Without a body, the options are those of the last pass."""
    last = client.backfills.get(id, limit=1, attempts=False, brief=True)
    if follows_file(last.backfill):
        raise Refused(
            f"backfill {id} runs a file, which the server does not load: run `swale backfill --continue {id}`"
        )
    # Without a rerun mode, a pass goes on with what is left, and does not repeat what has succeeded.
    options = data.options() if data else replace(last.options, rerun=None)
    return _detach(client, client.backfills.resume(id, options))


@changes("/backfills/{id:str}/cancel", status_code=202)
def cancel_backfill(client: Swale, id: Name) -> Cancellation:
    """Cancel a backfill and the runs that it has in flight."""
    return Cancellation(client.backfills.cancel(id))


HANDLERS = [list_backfills, preview_backfill, start_backfill, get_backfill, resume_backfill, cancel_backfill]
