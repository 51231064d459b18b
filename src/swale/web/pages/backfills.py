"""Backfills: the list, one with its progress, and the form that previews a new one."""

from datetime import datetime, timedelta
from typing import Any

import msgspec
from litestar import Response

from swale.client.backfill_views import BackfillReport, BackfillView
from swale.client.partitions import Day, DayState
from swale.client.views import moment
from swale.errors import UserError
from swale.periods.partitions import Grid
from swale.web.api.backfills import BackfillOrder, backfill_listing, follows_file, preview_of
from swale.web.api.routing import Before, Name, Offset, Swale
from swale.web.masking import params_view
from swale.web.pictures.sheets import Sheet, sheets
from swale.web.rendering import Visit, render_page, shows

_ROWS = 50
_CELLS = 366
_STATES: dict[str, DayState] = {"succeeded": "built", "failed": "failed", "running": "running"}
_DATED = "none", "daily", "weekly", "monthly", "yearly"


@shows("/backfills")
def backfills(request: Visit, client: Swale, before: Before = None) -> Response[str]:
    return render_page(
        request, "backfills.html", backfills=backfill_listing(client, _ROWS, before), before=before
    )


@shows("/backfills/{id:str}")
def backfill(request: Visit, client: Swale, id: Name, offset: Offset = 0) -> Response[str]:
    found = client.backfills.get(id, offset=offset, limit=_CELLS, attempts=False, brief=True)
    view, days = found.backfill, _days(found)
    return render_page(
        request,
        "backfill.html",
        view=view,
        options=found.options,
        outcome=found.outcome,
        partitions=days,
        offset=offset,
        limit=_CELLS,
        sheets=sheets(view.plan.partition, days),
        follows_file=follows_file(view),
        left=_seconds_left(view, moment(client.connection.clock.now())),
        daemons=client.daemons(),
    )


def _days(report: BackfillReport) -> list[Day]:
    return [
        Day(each.key, each.start, _STATES.get(each.status, "missing"), each.error)
        for each in report.partitions
    ]


def _sheets(client: Swale, report: BackfillReport) -> list[Sheet]:
    """The previewed partitions. Staleness is judged only for a backfill that is about it."""
    plan, listed = report.backfill.plan, sorted(_days(report), key=lambda day: day.start)
    days = {day.partition: day for day in listed}
    if (
        report.options.rerun == "stale"
        and client.connection.blueprint(report.backfill.graph).grid.partitioned
    ):
        judged = client.partitions.calendar(
            report.backfill.graph, last=listed[-1].partition, limit=len(listed)
        )
        days |= {day.partition: day for day in judged.partitions if day.state == "stale"}
    return sheets(plan.partition, list(days.values()))


def _seconds_left(view: BackfillView, now: datetime) -> float | None:
    """At the pace so far."""
    done = view.succeeded + view.failed
    if view.state != "active" or view.started_at is None or not 0 < done < view.selected:
        return None
    return (now - view.started_at).total_seconds() / done * (view.selected - done)


@shows("/graphs/{graph:str}/backfill")
def new_backfill(request: Visit, client: Swale, graph: Name) -> Response[str]:
    """The form's fields are the page's query, so a preview can be shared. `first` and `last` are keys."""
    blueprint, query = (
        client.connection.blueprint(graph),
        {k: v for k, v in request.query_params.items() if v},
    )
    first, last = query.pop("first", None), query.pop("last", None)
    fields = _range(blueprint.grid, client.connection.clock.now(), first, last) | query
    order = preview = problem = None
    try:
        order = _order(graph, fields)
        preview = preview_of(client, order, 0, _CELLS, brief=True)
    except UserError as error:
        problem = str(error)
    return render_page(
        request,
        "backfill_new.html",
        graph=blueprint.graph,
        params=params_view(blueprint.graph),
        dated=blueprint.grid.kind in _DATED,
        fields=fields,
        order=msgspec.json.encode(order).decode(),
        preview=preview,
        sheets=_sheets(client, preview.report) if preview else [],
        problem=problem,
    )


def _range(grid: Grid, now: float, first: str | None, last: str | None) -> dict[str, str]:
    """The form's `start` and `end` for the partitions `first` to `last`: by default the last seven."""
    if not grid.partitioned:
        # The key of a firing is its time.
        grid = Grid("daily", grid.timezone)
        first, last = (Grid("daily").key(key[:8]) if key else None for key in (first, last))
    last = last or grid.shift(grid.at(now), -1)
    first = first or grid.shift(last, -6)
    if not grid.exists(first) and grid.start is not None:
        first = grid.start
    start, end = grid.span(first, 0, 0).start, grid.span(last, 0, 0).end
    if grid.kind in _DATED:
        return {"start": start.date().isoformat(), "end": (end - timedelta(seconds=1)).date().isoformat()}
    # Without its offset, a time that the clocks repeat means the first pass.
    repeated = any(grid.at(when.timestamp()).endswith("b") for when in (start, end))
    length = None if repeated else 16
    return {"start": start.isoformat()[:length], "end": end.isoformat()[:length]}


def _order(graph: str, fields: dict[str, str]) -> BackfillOrder:
    given: dict[str, Any] = {name: value for name, value in fields.items() if "." not in name}
    params = {name.removeprefix("params."): value for name, value in fields.items() if "." in name}
    given |= {"graph": graph, "params": params, "select": fields.get("select", "").split()}
    try:
        return msgspec.convert(given, BackfillOrder, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(str(error)) from None


HANDLERS = [backfills, backfill, new_backfill]
