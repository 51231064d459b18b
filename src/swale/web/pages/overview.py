"""The first page: what needs attention, every graph, the daemons and the pools."""

from litestar import Response
from litestar.datastructures import State
from litestar.params import FromQuery

from swale.client.views import paged
from swale.web.api.routing import PageNumber, Search, Swale
from swale.web.health import health
from swale.web.rendering import Visit, render_page, shows

_GRAPHS = 50
_TROUBLES = 5, 200


@shows("/")
def overview(
    request: Visit,
    client: Swale,
    state: State,
    page: PageNumber = 1,
    search: Search = "",
    all: FromQuery[bool] = False,
) -> Response[str]:
    cards = client.overview.cards(page, _GRAPHS, search=search) if client.has_store() else None
    if cards is None or not (cards.total or search):
        return render_page(request, "welcome.html", store=_store(client), exists=cards is not None)
    return render_page(
        request,
        "overview.html",
        store=_store(client),
        cards=cards,
        search=search,
        troubles=paged(client.overview.troubles(), 1, _TROUBLES[all]),
        engines=client.engines(),
        pools=client.queues.list(),
        health=health(client, state.daemon),
    )


def _store(client: Swale) -> str | None:
    """Where the store is. A URL is known without its password only once the store is open."""
    connection = client.connection
    if client.has_store():
        return connection.ledger.store.url
    return None if "://" in connection.location else connection.location


HANDLERS = [overview]
