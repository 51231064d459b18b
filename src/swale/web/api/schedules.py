"""Schedules and their misses."""

from typing import Annotated

from litestar.params import FromQuery, QueryParameter

from swale.client.requests import Ticket
from swale.client.schedules import MissView, Occurrence, ScheduleView
from swale.client.views import Page, paged
from swale.web.api.routing import Name, PageNumber, PerPage, Swale, changes, reads

_MISSES = 1000


@reads("/schedules")
def list_schedules(
    client: Swale, graph: FromQuery[str | None] = None, page: PageNumber = 1, per_page: PerPage = 50
) -> Page[ScheduleView]:
    """The schedules, or those of one graph, newest first."""
    if graph is None and not client.has_store():
        return paged([], page, per_page)
    return client.schedules.list(page, per_page, graph=graph)


@reads("/schedules/{id:str}")
def get_schedule(client: Swale, id: Name) -> ScheduleView:
    """One schedule. That of a definition has its graph's name for an id."""
    return client.schedules.get(id)


@reads("/schedules/{id:str}/upcoming")
def list_upcoming(
    client: Swale, id: Name, count: Annotated[int, QueryParameter(ge=1, le=100)] = 5
) -> list[Occurrence]:
    """Its coming firings, and the partition that each runs."""
    return client.schedules.upcoming(id, count)


@reads("/graphs/{graph:str}/misses")
def list_misses(client: Swale, graph: Name, page: PageNumber = 1, per_page: PerPage = 50) -> Page[MissView]:
    """The newest thousand ranges of a graph's occurrences that made no run, newest first."""
    return paged(client.schedules.misses(graph, limit=_MISSES), page, per_page)


@changes("/schedules/{id:str}/pause")
def pause(client: Swale, id: Name) -> ScheduleView:
    """Fire no more until it is resumed. Its runs go on."""
    return client.schedules.pause(id)


@changes("/schedules/{id:str}/resume")
def resume(client: Swale, id: Name) -> ScheduleView:
    """Fire again from now on. What it passed meanwhile is stored as missed."""
    return client.schedules.resume(id)


@changes("/schedules/{id:str}/trigger", status_code=202)
def trigger(client: Swale, id: Name) -> Ticket:
    """Ask for the run of its latest past occurrence; on an unpartitioned graph, for one keyed by now."""
    return client.schedules.trigger(id)


HANDLERS = [list_schedules, get_schedule, list_upcoming, list_misses, pause, resume, trigger]
