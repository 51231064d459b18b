"""Staleness across graphs: a result is stale when a partition that it was made from is."""

from collections.abc import Callable, Iterable, Mapping

from swale.definition.graph import Input
from swale.engine.blueprints import Blueprint, Blueprints
from swale.engine.inputs import Inputs, Piece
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
        self.behind: list[str] = []
        """Inputs from other graphs, as `graph.asset`, that `mendable` has found to be stale themselves."""

    def stale(
        self, run: RunRecord, blueprint: Blueprint, records: Mapping[str, NodeRecord]
    ) -> dict[str, str]:
        """The stale nodes of a run, each with the reason."""
        return self._judge(run, blueprint, records, self._lags)

    def mendable(
        self, run: RunRecord, blueprint: Blueprint, records: Mapping[str, NodeRecord]
    ) -> dict[str, str]:
        """Those that a rebuild of this graph alone makes again. What it cannot mend joins `behind`."""

        def lags(entry: Input, piece: Piece) -> bool:
            if entry.graph == run.graph:
                return self._lags(entry, piece)
            if entry.key not in self.behind and self._lags(entry, piece):
                self.behind.append(entry.key)
            return False

        return self._judge(run, blueprint, records, lags)

    def _judge(
        self,
        run: RunRecord,
        blueprint: Blueprint,
        records: Mapping[str, NodeRecord],
        lags: Callable[[Input, Piece], bool],
    ) -> dict[str, str]:
        self._in_hand.add(run.graph)
        try:
            reasons = self._inputs.stale(run, blueprint, records, lags)
        except UserError:
            reasons = dict.fromkeys(records, "the graph's partitions have changed")
        finally:
            self._in_hand.discard(run.graph)
        self._judged[keys.run_path(run.graph, run.partition)] = reasons
        return reasons

    def _lags(self, entry: Input, piece: Piece) -> bool:
        return piece.node in self._upstream(entry.graph, piece.partition)

    def _upstream(self, graph: str, partition: str) -> dict[str, str]:
        path = keys.run_path(graph, partition)
        if path not in self._judged and graph not in self._in_hand:
            if graph not in self._latest:
                self._latest[graph] = self._inputs.producer(graph)
            run, blueprint = self._ledger.run(path).record, self._latest[graph]
            if run is not None and blueprint is not None:
                self.stale(run, blueprint, self._ledger.nodes(path))
        return self._judged.get(path, {})


def rebuild_first(behind: Iterable[str]) -> list[str]:
    """Notes on stale inputs from other graphs."""
    return [
        f"`{key}` is stale itself: rebuild it first, with --rerun stale on graph `{key.partition('.')[0]}`"
        for key in behind
    ]
