"""Making a definition that is run from a file known to the store."""

from msgspec.structs import replace

from swale.definition.graph import Graph
from swale.engine.turn import Change
from swale.engine.world import NEVER, Chore, World
from swale.store import keys
from swale.store.interface import Batch
from swale.store.ledger import Ledger
from swale.store.records import GraphRecord, Version
from swale.store.writing import encode, put_definition


class Introduction(Chore):
    """Stores the definition in the engine's first commit, and makes it the graph's latest."""

    period = NEVER
    listens = False

    def __init__(self, world: World, graph: Graph, version: Version) -> None:
        super().__init__(world)
        self._graph: Graph | None = graph
        self._name = graph.name
        self._version = version

    def run(self) -> None:
        world = self.world
        if self._graph is not None:
            put_definition(world.turn.own, self._graph)
            self._graph = None
        change = Change()
        introduce(change, world.ledger, self._name, self._version)
        if change.writes:
            self.contest(change)


def introduce(batch: Batch, ledger: Ledger, name: str, version: Version) -> None:
    """Make a version the graph's latest, unless it is."""
    record = ledger.graph(name).expect(batch)
    if record is None or record.latest != version:
        record = GraphRecord(name, version) if record is None else replace(record, latest=version)
        batch.writes[keys.graph(name)] = encode(record)
