"""Graphs that start when their inputs arrive."""

from collections.abc import Iterator

from swale.definition.graph import Input
from swale.engine.blueprints import Blueprint
from swale.engine.inputs import Inputs, Piece, foreign_inputs
from swale.engine.new_runs import new_run, queue_run
from swale.engine.run import Run
from swale.engine.runs import Runs
from swale.engine.turn import Change
from swale.engine.world import NEVER, Chore, World
from swale.errors import UserError
from swale.periods.keys import from_sort_key, time_key
from swale.store import keys
from swale.store.records import RunRecord, Subscription, Version

_PER_TURN = 100


class Announcements(Chore):
    """In the commit that records an asset which a published graph consumes, notes that it has arrived."""

    period = NEVER

    def __init__(self, world: World, runs: Runs) -> None:
        super().__init__(world)
        self._runs = runs
        self._consumed: dict[str, set[str]] = {}
        runs.recorder.on_asset.append(self._announce)

    def run(self) -> None:
        self._consumed.clear()

    def _announce(self, run: Run, asset: str) -> None:
        world, graph = self.world, run.record.graph
        if graph not in self._consumed or world.signalled:
            found = world.ledger.records(keys.subscription(graph, ""), Subscription)
            self._consumed[graph] = {name for subscription in found for name in subscription.assets}
        if asset in self._consumed[graph]:
            change = self._runs.recorder.change(run)
            change.writes[keys.ARRIVALS + run.path] = world.ids.new().encode()
            change.signal = True


class Arrivals(Chore):
    """Uses up each such note, and in the same change makes the runs whose inputs are now complete."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        # What is committed is enough here: an asset that is being recorded brings a note of its own.
        self._inputs = Inputs(world.ledger, world.blueprints)

    def run(self) -> None:
        world = self.world
        rows = world.store.scan(keys.ARRIVALS, limit=_PER_TURN)
        for key, token in rows:
            graph, _, sort_key = key.removeprefix(keys.ARRIVALS).partition("/")
            change = Change({key: token}, {key: None})
            with world.tolerating_damage():
                consumers = world.ledger.by_suffix(keys.subscription(graph, ""), Subscription)
                if all(self._offer(change, name, graph, from_sort_key(sort_key)) for name in consumers):
                    change.then.append(world.signal if change.signal else self.wake)
                    self.contest(change)
                else:
                    self.wake(0.1)

    def _offer(self, change: Change, consumer: str, graph: str, partition: str) -> bool:
        """Start the consumer's partitions that this one completes. False if that cannot be told yet."""
        world = self.world
        record = world.ledger.graph(consumer).record
        version = None if record is None else record.adopted or record.published
        if record is None or version is None:
            return True
        if record.published != record.adopted and record.refusal is None:
            return False
        blueprint = world.blueprints[version.definition]
        candidates = list(dict.fromkeys(self._candidates(blueprint, graph, partition)))
        paths = [keys.run_path(consumer, candidate) for candidate in candidates]
        for candidate, seen in zip(candidates, world.ledger.runs(paths), strict=True):
            if seen.record is not None:
                if not blueprint.grid.partitioned:
                    return False
            elif run := self._run_if_complete(blueprint, version, candidate):
                queue_run(change, world.ledger, seen.expect(change), run)
        return True

    def _candidates(self, blueprint: Blueprint, graph: str, partition: str) -> Iterator[str]:
        """The consumer's partitions that need this partition of the producer."""
        grid, now = blueprint.grid, self.world.turn.now
        if not grid.partitioned:
            yield time_key(now)
            return
        entries = foreign_inputs(blueprint.graph)
        producer = self._inputs.producer(graph)
        if producer is None or not producer.grid.partitioned:
            # With a partitioned input too, that one has started the run, which waits for this one.
            if not any(self._is_partitioned(entry) for entry in entries):
                yield from filter(grid.exists, [grid.at(now)])
            return
        try:
            interval = producer.grid.interval(partition)
        except UserError:
            return
        assert interval is not None
        for covering in grid.covering(interval):
            for entry in entries:
                if entry.graph == graph:
                    shifted = (grid.shift(covering, -offset) for offset in range(entry.first, entry.last + 1))
                    yield from filter(grid.exists, shifted)

    def _run_if_complete(self, blueprint: Blueprint, version: Version, partition: str) -> RunRecord | None:
        world = self.world
        run = new_run(blueprint, version, partition, world.ids.new(), world.turn.now, "inputs")
        entries = foreign_inputs(blueprint.graph)
        if blueprint.grid.partitioned:
            entries = [entry for entry in entries if self._is_partitioned(entry)] or entries
        missing = any(isinstance(self._inputs.gather(run, blueprint, entry), Piece) for entry in entries)
        return None if missing else run

    def _is_partitioned(self, entry: Input) -> bool:
        producer = self._inputs.producer(entry.graph)
        return producer is None or producer.grid.partitioned
