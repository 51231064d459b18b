"""A daemon adopts each published definition, or says why it cannot."""

from collections.abc import Container
from functools import partial

from msgspec.structs import replace

from swale.definition.graph import Graph
from swale.engine import schedules
from swale.engine.claims import require_served
from swale.engine.turn import Change
from swale.engine.world import Chore, World, log
from swale.errors import Refused, UserError
from swale.store import keys
from swale.store.ledger import Damaged, decode
from swale.store.records import GraphRecord, Version
from swale.store.writing import encode, put_schedule


class Adoption(Chore):
    """Looks at the graphs whenever one has been published, and at least every sync interval."""

    def __init__(self, world: World, operators: Container[str]) -> None:
        super().__init__(world)
        self._operators = operators
        self._published: bytes | None = None
        self._next_look = 0.0
        self._refused: dict[str, Version] = {}
        self._sizes = {keys.POOLS + pool: encode(size) for pool, size in world.options.pools.items()}
        """Stored in the daemon's first commit, for every engine to obey."""

    def run(self) -> None:
        world = self.world
        world.turn.own.writes.update(self._sizes)
        self._sizes = {}
        published = world.store.get(keys.PUBLISHED)
        if published == self._published and world.turn.monotonic < self._next_look:
            return
        self._published, self._next_look = published, world.turn.monotonic + world.options.sync_interval
        for key, raw in world.ledger.rows(keys.GRAPHS):
            with world.tolerating_damage():
                record = decode(key, raw, GraphRecord)
                if record.published is not None and record.published != record.adopted:
                    self._consider(record, record.published, Change({key: raw}, signal=True))

    def _consider(self, record: GraphRecord, version: Version, change: Change) -> None:
        world = self.world
        if record.refusal is not None and self._refused.get(record.name) == version:
            return
        try:
            blueprint = world.blueprints[version.definition]
            self._check(record.name, blueprint.graph)
            old = world.ledger.schedule(record.name).expect(change)
            put_schedule(
                change, old, schedules.declared(change, world.ledger, old, blueprint, world.turn.now)
            )
        except (UserError, Damaged) as error:
            change = Change(change.checks, signal=True)
            after = replace(record, refusal=str(error))
            change.then.append(partial(self._refused.__setitem__, record.name, version))
            change.then.append(
                partial(log.error, "%s: the published definition is refused: %s", record.name, error)
            )
        else:
            after = replace(record, adopted=version, refusal=None, moved=_moved(version))
            change.then.append(partial(log.info, "%s: adopted %s", record.name, version.definition[:12]))
        change.writes[keys.graph(record.name)] = encode(after)
        change.then.append(world.signal)
        change.undo.append(partial(setattr, self, "_next_look", 0.0))
        self.contest(change)

    def _check(self, name: str, graph: Graph) -> None:
        if graph.name != name:
            raise Refused(f"it defines graph `{graph.name}`")
        require_served(self.world, graph)
        for operator in sorted({node.operator for node in graph.nodes}):
            if operator not in self._operators:
                raise Refused(
                    f"the daemon lacks operator `{operator}`: install its package beside the daemon"
                )
        for url in graph.notify:
            from swale.definition.templates import render_text

            try:
                render_text(url, {"env": self.world.environ})
            except UserError as error:
                raise Refused(f"`notify`: {error}; set it for the daemon and restart that") from None


def _moved(version: Version) -> str | None:
    place, here = version.place, version.place.here()
    pairs = ("directory", place.workdir, here.workdir), ("interpreter", place.python, here.python)
    notes = [
        f"the daemon's host lacks the {what} {was}, and uses {now}" for what, was, now in pairs if was != now
    ]
    return "; ".join(notes) or None
