"""Assets and their lineage."""

from typing import Annotated

from litestar.params import QueryParameter

from swale.client.assets import AssetView
from swale.client.lineage import LineageEntry
from swale.client.views import Page, paged
from swale.web.api.routing import Limit, PageNumber, PerPage, Search, Swale, reads

AssetKey = Annotated[
    str | None, QueryParameter(description="Only this `graph.asset`, and all upstream and downstream of it.")
]


def matching(entries: list[LineageEntry], search: str) -> list[LineageEntry]:
    """Those whose key holds the text."""
    word = search.strip().lower()
    return [entry for entry in entries if word in entry.key]


@reads("/assets")
def list_assets(
    client: Swale, page: PageNumber = 1, per_page: PerPage = 50, search: Search = "", limit: Limit = 30
) -> Page[AssetView]:
    """The assets of every graph, each over up to `limit` of its newest partitions."""
    found = paged(matching(client.lineage.list() if client.has_store() else [], search), page, per_page)
    states = client.lineage.states(found.items, limit)
    return Page([states[each.key] for each in found.items if each.key in states], found.total, page, per_page)


@reads("/lineage")
def get_lineage(
    client: Swale, asset: AssetKey = None, page: PageNumber = 1, per_page: PerPage = 500
) -> Page[LineageEntry]:
    """What each asset is made from, across graphs."""
    return paged(client.lineage.list(asset) if asset or client.has_store() else [], page, per_page)


HANDLERS = [list_assets, get_lineage]
