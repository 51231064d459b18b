"""Schedules, their coming firings and their misses."""

from litestar import Response

from swale.client.views import paged
from swale.web.api.routing import Name, PageNumber, Search, Swale
from swale.web.masking import params_view
from swale.web.rendering import Visit, render_page, shows

_ROWS = 50
_MISSES = 20, 200


@shows("/schedules")
def schedules(request: Visit, client: Swale, page: PageNumber = 1, search: Search = "") -> Response[str]:
    every = client.schedules.list(per_page=2**31).items if client.has_store() else []
    wanted = sorted(
        (each for each in every if search.strip().lower() in each.graph), key=lambda each: each.graph
    )
    listed = paged(wanted, page, _ROWS)
    graphs = dict.fromkeys(schedule.graph for schedule in listed.items)
    misses = client.schedules.latest_misses(graphs, limit=_MISSES[0])
    return render_page(
        request,
        "schedules.html",
        total=len(every),
        search=search,
        listed=listed,
        misses=sorted(misses, key=lambda miss: miss.last, reverse=True)[: _MISSES[0]],
    )


@shows("/schedules/{id:str}")
def schedule(request: Visit, client: Swale, id: Name) -> Response[str]:
    found = client.schedules.get(id)
    return render_page(
        request,
        "schedule.html",
        schedule=found,
        params=params_view(client.graphs.definition(found.graph), found.params),
        upcoming=client.schedules.upcoming(id, 8) if found.state == "active" else [],
        misses=client.schedules.misses(found.graph, schedule=id, limit=_MISSES[1]),
    )


HANDLERS = [schedules, schedule]
