"""The assets of every graph, and their lineage."""

from collections import defaultdict

from litestar import Response

from swale.client.lineage import LineageEntry
from swale.client.views import paged
from swale.web.api.assets import AssetKey, matching
from swale.web.api.routing import PageNumber, Search, Swale
from swale.web.pictures.layers import Drawing, draw
from swale.web.rendering import Visit, render_page, shows

_ROWS = 40


@shows("/assets")
def assets(
    request: Visit, client: Swale, asset: AssetKey = None, search: Search = "", page: PageNumber = 1
) -> Response[str]:
    entries = client.lineage.list(asset or None) if asset or client.has_store() else []
    wanted = matching(entries, search)
    listed = paged(wanted, page, _ROWS)
    drawn, drawing = wanted, _of_assets(wanted)
    if drawing is None and asset:
        drawn = _neighbourhood(entries, asset)
        drawing = _of_assets(drawn)
    return render_page(
        request,
        "assets.html",
        asset=asset,
        search=search,
        total=len(entries),
        listed=listed,
        entries={entry.key: entry for entry in entries},
        states=client.lineage.states(listed.items + (drawn if drawing else [])) if entries else {},
        drawing=drawing,
        whole=drawn is wanted,
        graphs=None if drawing else _of_graphs(wanted),
    )


def _of_assets(entries: list[LineageEntry]) -> Drawing | None:
    labels = {entry.key: max(len(entry.name), len(entry.graph) - 2) for entry in entries}
    return draw({entry.key: entry.upstreams for entry in entries}, labels)


def _neighbourhood(entries: list[LineageEntry], asset: str) -> list[LineageEntry]:
    own = next(entry for entry in entries if entry.key == asset)
    near = {asset, *own.upstreams}
    return [entry for entry in entries if entry.key in near or asset in entry.upstreams]


def _of_graphs(entries: list[LineageEntry]) -> Drawing | None:
    """Where assets are too many to draw: the graphs that feed each other."""
    upstreams: dict[str, dict[str, None]] = defaultdict(dict)
    for entry in entries:
        for key in entry.upstreams:
            if (producer := key.partition(".")[0]) != entry.graph:
                upstreams.setdefault(producer, {})
                upstreams[entry.graph][producer] = None
    return draw({graph: list(producers) for graph, producers in upstreams.items()})


HANDLERS = [assets]
