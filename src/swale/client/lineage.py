"""The assets of every graph, and what each is made from."""

import builtins
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain

from swale.client.assets import Assets, AssetView, upstream_assets
from swale.client.connection import Connection
from swale.client.ranges import weight
from swale.client.views import View
from swale.errors import NotFound, did_you_mean

_RECORDS = 4000
"""About how many records one `states` reads."""


class LineageEntry(View, frozen=True):
    """An asset and those that it is made from. A `key` is `graph.asset`."""

    key: str
    graph: str
    name: str
    description: str
    upstreams: list[str]


class Lineage:
    """`Client.lineage`. It follows each graph's latest definition."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self, asset: str | None = None) -> builtins.list[LineageEntry]:
        """Every asset, by graph; or the one of a key, with all that lie upstream and downstream of it."""
        entries = {}
        for blueprint in self._connection.latest_blueprints():
            graph = blueprint.graph
            for name, node in graph.producers.items():
                key = f"{graph.name}.{name}"
                entries[key] = LineageEntry(
                    key, graph.name, name, node.description, upstream_assets(graph, node)
                )
        if asset is None:
            return builtins.list(entries.values())
        if asset not in entries:
            raise NotFound(f"no graph has an asset `{asset}`{did_you_mean(asset, entries)}")
        consumers = defaultdict(builtins.list)
        for entry in entries.values():
            for upstream in entry.upstreams:
                consumers[upstream].append(entry.key)
        sources = {key: entry.upstreams for key, entry in entries.items()}
        related = _reach(asset, sources) | _reach(asset, consumers)
        return [entry for key, entry in entries.items() if key in related]

    def states(self, entries: Iterable[LineageEntry], limit: int = 30) -> dict[str, AssetView]:
        """The newest partitions of these assets by key: up to `limit`, and fewer of large graphs."""
        connection, graphs = self._connection, dict.fromkeys(entry.graph for entry in entries)

        def of_graph(graph: str) -> builtins.list[AssetView]:
            most = _RECORDS // len(graphs) // weight(connection, connection.blueprint(graph))
            return Assets(connection).list(graph, limit=min(limit, most) or 1)

        return {f"{view.graph}.{view.name}": view for view in chain(*connection.each(of_graph, graphs))}


def _reach(start: str, edges: Mapping[str, list[str]]) -> set[str]:
    found, pending = {start}, [start]
    while pending:
        fresh = [key for key in edges.get(pending.pop(), ()) if key not in found]
        found.update(fresh)
        pending += fresh
    return found
