"""What each node waits for: `consumes`, `after` and `checks` as upstreams and inputs."""

from collections.abc import Sequence, Set

import msgspec

from swale.definition.faults import Faults, KeyPath, quoted
from swale.definition.graph import Graph, Input
from swale.definition.keys import NAME, InputKeys, NodeKeys
from swale.definition.names import Names, is_name
from swale.flow.task import TriggerRule

ANY_NAME = ""
"""In `Edges.lost`, a name that could not be read at all."""

_NONE_LOST: Set[str] = frozenset()
_EDGE_KEYS = ("consumes", "after", "checks", "upstreams")


class Edges(msgspec.Struct, frozen=True, gc=False):
    """What one node waits for. Upstreams are in name order, so the order of a list changes nothing."""

    upstreams: tuple[str, ...]
    inputs: tuple[Input, ...]
    lost: Set[str]
    """The names that a fault kept from becoming edges. A template that uses one is no second fault."""


def check_kinds(nodes: Sequence[NodeKeys], faults: Faults) -> None:
    """Report the keys that belong to the other kind of node."""
    for index, node in enumerate(nodes):
        if node.produces is None:
            if node.consumes and not faults.has_unread(("node", index), "produces"):
                message = (
                    "a task node has no `consumes`: name its upstreams in `after`, or give it `produces`"
                )
                faults.add(("node", index, "consumes"), message)
            continue
        if node.after:
            message = "an asset node has no `after`: name the assets that it needs in `consumes`"
            faults.add(("node", index, "after"), message)
        if node.trigger_rule not in (None, TriggerRule.NONE_FAILED):
            message = "an asset node has no `trigger_rule` but `none_failed`, because it needs its inputs"
            faults.add(("node", index, "trigger_rule"), message)
        if node.checks is not None:
            message = "an asset node has no `checks`: a check is a task node, without `produces`"
            faults.add(("node", index, "checks"), message)


class Wiring:
    """Resolves the names by which nodes refer to what they wait for."""

    def __init__(self, graph: Graph, names: Names, faults: Faults) -> None:
        self._graph = graph
        self._names = names
        self._faults = faults
        self._lost: list[str] = []

    def edges(self, index: int, node: NodeKeys) -> Edges:
        """What that node waits for. Reports the references that lead nowhere."""
        self._lost = [ANY_NAME] if self._faults.has_unread(("node", index), *_EDGE_KEYS) else []
        upstreams: set[str] = set()
        inputs: dict[str, Input] = {}
        for at, entry in enumerate(node.consumes):
            self._consume(entry, ("node", index, "consumes", at), upstreams, inputs)
        if node.after:
            self._add_nodes(node.after, ("node", index, "after"), upstreams)
        if node.upstreams:
            self._add_nodes(node.upstreams, ("node", index, "upstreams"), upstreams)
        if node.checks is not None and node.produces is None:
            self._add_producer(node.checks, ("node", index, "checks"), upstreams)
        lost = frozenset(self._lost) if self._lost else _NONE_LOST
        return Edges(tuple(sorted(upstreams)), tuple(inputs.values()), lost)

    def _add_nodes(self, names: Sequence[str], path: KeyPath, upstreams: set[str]) -> None:
        known = self._names.nodes
        for at, name in enumerate(names):
            if name in known:
                upstreams.add(name)
            else:
                self._names.unknown_node(name, (*path, at))
                self._lost.append(name)

    def _add_producer(self, asset: str, path: KeyPath, upstreams: set[str]) -> None:
        producer = self._names.producers.get(asset)
        if producer is None:
            self._names.unknown_asset(asset, path)
        if producer and asset not in self._names.repeated_assets:
            upstreams.add(producer)
        else:
            self._lost.append(asset if producer is None else producer or ANY_NAME)

    def _consume(
        self, entry: str | InputKeys, path: KeyPath, upstreams: set[str], inputs: dict[str, Input]
    ) -> None:
        if isinstance(entry, str):
            text, first, last = entry, 0, 0
        else:
            text, first, last = entry.asset, entry.last if entry.first is None else entry.first, entry.last
        graph, dot, asset = text.rpartition(".")
        if not dot or text in self._names.producers:
            graph, asset = self._graph.name, text
        if graph == self._graph.name and first == last == 0:
            self._add_producer(asset, path, upstreams)
            return
        wanted = Input(graph, asset, first, last)
        if graph == self._graph.name and asset not in self._names.producers:
            self._names.unknown_asset(asset, path)
        if problem := self._problem(wanted, inputs.setdefault(wanted.key, wanted)):
            self._faults.add(path, f"consumes {quoted(text)}{problem}")
            self._lost.append(graph)

    def _problem(self, wanted: Input, earlier: Input) -> str | None:
        own = wanted.graph == self._graph.name
        if not own and not (is_name(wanted.graph) and is_name(wanted.asset)):
            return f", which is not `graph.asset` with each name `{NAME}`"
        if wanted.first > wanted.last:
            return f" from {wanted.first} to {wanted.last}: `from` must not be after `to`"
        unpartitioned = self._graph.partition == "none" and not self._faults.has_unread(
            ("graph",), "partition"
        )
        if (wanted.first or wanted.last) and unpartitioned:
            return " with `from` or `to`, which count partitions: give the graph a `partition`"
        if own and wanted.last >= 0:
            return (
                " of its own graph, where a range must end before this partition: set `to` below 0, "
                "and list the asset once more, by name alone, for this partition"
            )
        if wanted != earlier:
            return " twice, with different ranges: give one range that covers both"
        return None
