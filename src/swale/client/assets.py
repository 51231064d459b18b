"""Which partitions of each asset are built, stale, failed or missing."""

import builtins
from collections import Counter
from typing import Literal, NamedTuple

from swale.client.connection import Connection
from swale.client.definitions import Definition, is_file, load
from swale.client.freshness import Freshness
from swale.client.ranges import RECORDS, by_partition, weight, window
from swale.client.views import View
from swale.definition.graph import Graph, Node
from swale.engine.blueprints import Blueprint
from swale.flow.status import FAILED, SKIPPED, SUCCEEDED
from swale.store import keys
from swale.store.records import NodeRecord, RunRecord

AssetState = Literal["built", "stale", "failed", "missing", "skipped"]
STATES: tuple[AssetState, ...] = ("built", "stale", "failed", "missing", "skipped")


class AssetPartition(View, frozen=True):
    """One partition of an asset, with the reason if it is stale or failed."""

    key: str
    state: AssetState
    reason: str | None = None


class AssetView(View, frozen=True):
    """An asset over a range of partitions, oldest first."""

    graph: str
    name: str
    node: str
    upstreams: list[str]
    """The assets that it is made from, as `graph.asset`."""
    checks: list[str]
    counts: dict[AssetState, int]
    partitions: list[AssetPartition]
    earlier: bool
    """Older partitions were left out."""


class _Stretch(NamedTuple):
    """What is stored of a range of a graph's partitions, by their keys, oldest first."""

    blueprint: Blueprint
    runs: dict[str, RunRecord | None]
    records: dict[str, dict[str, NodeRecord]]
    earlier: bool


class Assets:
    """`Client.assets`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(
        self,
        target: Definition | None = None,
        *,
        first: str | None = None,
        last: str | None = None,
        limit: int | None = None,
    ) -> builtins.list[AssetView]:
        """The assets of a graph, of a file as it is now, or of every graph.

        The range runs from `first`, or the graph's oldest partition, to `last`, or its newest. Without
        `first` it is cut to the newest `limit` partitions, by default as many as can be read quickly.
        """
        connection = self._connection
        if target is None:
            blueprints = list(connection.latest_blueprints())
        elif is_file(target):
            blueprints = [Blueprint(load(connection, target)[0])]
        else:
            blueprints = [connection.blueprint(str(target))]
        blueprints = [blueprint for blueprint in blueprints if blueprint.graph.producers]
        freshness = Freshness(connection.ledger, connection.blueprints)

        def read(blueprint: Blueprint) -> _Stretch:
            name, ledger = blueprint.graph.name, connection.ledger
            most = limit or max(RECORDS // len(blueprints) // weight(connection, blueprint), 1)
            partitions, earlier = window(connection, blueprint, first, last, most)
            seen = ledger.runs([keys.run_path(name, partition) for partition in partitions])
            runs = {partition: run.record for partition, run in zip(partitions, seen, strict=True)}
            records = by_partition(ledger, keys.nodes, name, partitions, NodeRecord)
            return _Stretch(blueprint, runs, records, earlier)

        return [view for stretch in connection.each(read, blueprints) for view in _views(stretch, freshness)]


def _views(stretch: _Stretch, freshness: Freshness) -> list[AssetView]:
    blueprint, runs, records, earlier = stretch
    graph = blueprint.graph
    found: dict[str, list[AssetPartition]] = {asset: [] for asset in graph.producers}
    for partition, run in runs.items():
        nodes = records.get(partition, {})
        stale = {} if run is None else freshness.stale(run, blueprint, nodes)
        for asset, node in graph.producers.items():
            checks = {name: nodes.get(name) for name in blueprint.checks.get(asset, ())}
            found[asset].append(_judge(partition, nodes.get(node.name), checks, stale.get(node.name)))
    views = []
    for asset, node in graph.producers.items():
        upstreams = upstream_assets(graph, node)
        tally = Counter(partition.state for partition in found[asset])
        counts = {state: tally[state] for state in STATES}
        checked_by = blueprint.checks.get(asset, [])
        views.append(
            AssetView(graph.name, asset, node.name, upstreams, checked_by, counts, found[asset], earlier)
        )
    return views


def upstream_assets(graph: Graph, node: Node) -> list[str]:
    """The assets that a node consumes, as `graph.asset`."""
    local = (graph.by_name[name].produces for name in node.upstreams)
    found = [f"{graph.name}.{asset}" for asset in local if asset] + [entry.key for entry in node.inputs]
    return list(dict.fromkeys(found))


def _judge(
    key: str, record: NodeRecord | None, checks: dict[str, NodeRecord | None], stale: str | None
) -> AssetPartition:
    if record is not None and record.state is FAILED:
        return AssetPartition(key, "failed", record.detail)
    if record is None or record.state not in (SUCCEEDED, SKIPPED):
        return AssetPartition(key, "missing")
    for name, check in checks.items():
        if check is not None and check.state is FAILED:
            return AssetPartition(key, "failed", f"its check `{name}` failed: {check.detail}")
    if stale is not None:
        return AssetPartition(key, "stale", stale)
    if record.state is SKIPPED:
        return AssetPartition(key, "skipped", record.detail)
    return AssetPartition(key, "built")
