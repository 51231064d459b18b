"""A graph: its grid, its calendar, its runs and its definition."""

from typing import Any

from litestar import Response
from litestar.params import FromQuery

from swale.client.overview import GraphCard
from swale.definition.graph import Graph
from swale.periods.keys import time_key
from swale.web.api.routing import Before, Last, Name, PageNumber, Swale
from swale.web.api.runs import run_listing
from swale.web.masking import definition_view, params_view
from swale.web.pictures import sheets
from swale.web.pictures.layers import draw
from swale.web.rendering import Visit, render_page, shows

_ROWS = 50
_COLUMNS = 38


def upstreams(graph: Graph) -> dict[str, tuple[str, ...]]:
    """What each node waits for."""
    return {node.name: node.upstreams + node.guards for node in graph.nodes}


def _graph_page(request: Visit, client: Swale, name: str, tab: str, **context: Any) -> Response[str]:
    card, graph = client.overview.card(name, recent=0), client.graphs.definition(name)
    return render_page(
        request,
        f"graph_{tab}.html",
        tab=tab,
        card=card,
        graph=graph,
        view=client.graphs.get(name),
        schedules=client.schedules.list(per_page=20, graph=name).items,
        params=params_view(graph),
        suggestion=_suggestion(client, card),
        **context,
    )


def _suggestion(client: Swale, card: GraphCard) -> str:
    """What a user most likely wants to start: the last partition that has ended, or a run keyed by now."""
    grid, now = client.connection.blueprint(card.name).grid, client.connection.clock.now()
    return grid.shift(grid.at(now), -1) if grid.partitioned else time_key(now // 60 * 60)


@shows("/graphs/{graph:str}")
def grid(
    request: Visit, client: Swale, graph: Name, last: Last = None, page: PageNumber = 1
) -> Response[str]:
    found = client.partitions.grid(graph, last=last, limit=_COLUMNS, page=page, per_page=_ROWS)
    runs = [column.run for column in found.columns if column.run is not None]
    seconds = {run.partition: (run.settled - run.requested).total_seconds() for run in runs if run.settled}
    reasons = [] if found.columns else client.why(graph).reasons
    return _graph_page(request, client, graph, "grid", grid=found, seconds=seconds, reasons=reasons)


@shows("/graphs/{graph:str}/calendar")
def calendar(
    request: Visit, client: Swale, graph: Name, asset: FromQuery[str] = "", last: Last = None
) -> Response[str]:
    kind = client.graphs.definition(graph).partition
    found = client.partitions.calendar(graph, asset=asset or None, last=last, limit=sheets.capacity(kind))
    laid_out = sheets.sheets(kind, found.partitions)[::-1]
    return _graph_page(request, client, graph, "calendar", calendar=found, sheets=laid_out, asset=asset)


@shows("/graphs/{graph:str}/runs")
def runs(request: Visit, client: Swale, graph: Name, before: Before = None) -> Response[str]:
    return _graph_page(
        request, client, graph, "runs", runs=run_listing(client, graph, _ROWS, before), before=before
    )


@shows("/graphs/{graph:str}/definition")
def definition(request: Visit, client: Swale, graph: Name, page: PageNumber = 1) -> Response[str]:
    found = client.graphs.definition(graph)
    shown, drawing = definition_view(found, page, _ROWS), draw(upstreams(found))
    return _graph_page(request, client, graph, "definition", definition=shown, drawing=drawing)


HANDLERS = [grid, calendar, runs, definition]
