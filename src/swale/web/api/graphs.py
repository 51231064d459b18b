"""Graphs."""

from typing import Annotated

from litestar.params import FromQuery, QueryParameter

from swale.client.explaining import Why
from swale.client.graphs import GraphView
from swale.client.overview import RECENT, GraphCard, Trouble
from swale.client.partitions import CalendarView, GridView
from swale.client.views import Page, paged
from swale.web.api.routing import Last, Limit, Name, PageNumber, PerPage, Search, Swale, reads
from swale.web.masking import DefinitionView, definition_view


@reads("/graphs")
def list_graphs(
    client: Swale,
    page: PageNumber = 1,
    per_page: PerPage = 50,
    search: Search = "",
    recent: Annotated[int, QueryParameter(ge=0, le=100, description="How many runs of each.")] = RECENT,
) -> Page[GraphCard]:
    """The graphs by name, each with its recent runs, next firing and lateness."""
    if not client.has_store():
        return paged([], page, per_page)
    return client.overview.cards(page, per_page, search=search, recent=recent)


@reads("/troubles")
def list_troubles(client: Swale, page: PageNumber = 1, per_page: PerPage = 50) -> Page[Trouble]:
    """What needs a person, newest first: failed, interrupted and late runs, and refused definitions."""
    return paged(client.overview.troubles() if client.has_store() else [], page, per_page)


@reads("/graphs/{graph:str}")
def get_graph(client: Swale, graph: Name) -> GraphView:
    """How a graph stands."""
    return client.graphs.get(graph)


@reads("/graphs/{graph:str}/definition")
def get_definition(
    client: Swale,
    graph: Name,
    partition: FromQuery[str | None] = None,
    page: PageNumber = 1,
    per_page: PerPage = 100,
) -> DefinitionView:
    """The latest definition, or that of a partition's run, with secrets masked."""
    return definition_view(client.graphs.definition(graph, partition), page, per_page)


@reads("/graphs/{graph:str}/why")
def why(
    client: Swale, graph: Name, partition: FromQuery[str | None] = None, node: FromQuery[str | None] = None
) -> Why:
    """Why the graph, a partition or a node is not running."""
    return client.why(graph, partition, node)


@reads("/graphs/{graph:str}/grid")
def get_grid(
    client: Swale,
    graph: Name,
    last: Last = None,
    limit: Limit = 30,
    page: PageNumber = 1,
    per_page: PerPage = 50,
) -> GridView:
    """A page of nodes by `limit` partitions."""
    return client.partitions.grid(graph, last=last, limit=limit, page=page, per_page=per_page)


@reads("/graphs/{graph:str}/calendar")
def get_calendar(
    client: Swale, graph: Name, asset: FromQuery[str | None] = None, last: Last = None, limit: Limit = 366
) -> CalendarView:
    """Which partitions of the graph, or of one asset, are built, stale, failed or missing."""
    return client.partitions.calendar(graph, asset=asset, last=last, limit=limit)


HANDLERS = [list_graphs, list_troubles, get_graph, get_definition, why, get_grid, get_calendar]
