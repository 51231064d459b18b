"""Staleness across graphs: a result is stale when a partition that it was made from is."""

from collections.abc import Mapping

from swale.definition.graph import Node
from swale.engine.blueprints import Blueprint, Blueprints
from swale.engine.inputs import Inputs, Piece
from swale.engine.run import run_params
from swale.engine.staleness import stale_nodes
from swale.errors import UserError
from swale.store import keys
from swale.store.ledger import Ledger
from swale.store.records import NodeRecord, RunRecord


class Freshness:
    """Judges runs against their graphs' latest definitions, each run once.

    A graph's own past is followed only as far as it has been judged, so judge its runs oldest first.
    """

    def __init__(self, ledger: Ledger, blueprints: Blueprints) -> None:
        self._ledger = ledger
        self._inputs = Inputs(ledger, blueprints)
        self._judged: dict[str, dict[str, str]] = {}
        self._latest: dict[str, Blueprint | None] = {}
        self._in_hand: set[str] = set()

    def stale(
        self, run: RunRecord, blueprint: Blueprint, records: Mapping[str, NodeRecord]
    ) -> dict[str, str]:
        """The stale nodes of a run, each with the reason."""

        def outside(node: Node, seen: Mapping[str, str]) -> str | None:
            for entry in node.inputs:
                found = self._inputs.gather(run, blueprint, entry)
                if isinstance(found, Piece) or found.version != seen.get(entry.key):
                    return f"`{entry.key}` has another result now"
                for piece in found.pieces:
                    if piece.node in self._upstream(entry.graph, piece.partition):
                        return f"`{entry.key}` is stale in {piece.partition}"
            return None

        self._in_hand.add(run.graph)
        try:
            reasons = stale_nodes(blueprint, run_params(run, blueprint), records, outside)
        except UserError:
            reasons = dict.fromkeys(records, "the graph's partitions have changed")
        finally:
            self._in_hand.discard(run.graph)
        self._judged[keys.run_path(run.graph, run.partition)] = reasons
        return reasons

    def _upstream(self, graph: str, partition: str) -> dict[str, str]:
        path = keys.run_path(graph, partition)
        if path not in self._judged and graph not in self._in_hand:
            if graph not in self._latest:
                self._latest[graph] = self._inputs.producer(graph)
            run, blueprint = self._ledger.run(path).record, self._latest[graph]
            if run is not None and blueprint is not None:
                self.stale(run, blueprint, self._ledger.nodes(path))
        return self._judged.get(path, {})
