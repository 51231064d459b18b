"""Publishing graphs, and reading how each stands."""

import builtins
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from swale.client.connection import Connection
from swale.client.definitions import Definition, file_digest, load
from swale.client.timetable import timetables
from swale.client.views import RunView, View, run_view
from swale.definition.graph import Graph
from swale.definition.place import Place
from swale.engine.inputs import foreign_inputs
from swale.errors import Refused, did_you_mean
from swale.store import keys
from swale.store.interface import Batch
from swale.store.records import GraphRecord, RunStatus, Subscription, Version
from swale.store.writing import count, encode, put_definition, put_schedule


class Publication(View, frozen=True):
    """What `publish` did. `notes` are things that the user may not have meant."""

    graph: str
    definition: str
    changed: bool
    place: Place
    notes: list[str]


class GraphView(View, frozen=True):
    """A graph that is published or has runs."""

    name: str
    definition: str | None
    """The hash of the adopted definition."""
    published: str | None
    refusal: str | None
    """Why no daemon accepts the published definition."""
    notes: list[str]
    """What else a user should know: the published file has changed, or runs in another place."""
    counts: dict[RunStatus, int]
    latest: RunView | None
    next_firing: datetime | None
    paused: bool
    """It has schedules, and all are paused or disabled."""


class Graphs:
    """`Client.graphs`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self) -> builtins.list[GraphView]:
        """The graphs by name."""
        return self._views(self._connection.graphs(), keys.RUN_COUNTS)

    def get(self, name: str) -> GraphView:
        """One graph."""
        return self._views([self._connection.graph(name)], keys.run_count(name, ""))[0]

    def definition(self, name: str, partition: str | None = None) -> Graph:
        """The graph's latest definition, or the one of a partition's run. Its params are not rendered."""
        connection = self._connection
        if partition is None:
            return connection.blueprint(name).graph
        return connection.blueprints[connection.run(name, partition).version.definition].graph

    def publish(self, definition: Definition) -> Publication:
        """Make a definition the one that daemons start new runs from."""
        connection = self._connection
        graph, version = load(connection, definition)
        ledger, digest = connection.open(create=True), file_digest(graph.file)

        def decide(batch: Batch) -> Publication:
            old = ledger.graph(graph.name).expect(batch)
            notes = self._check_producers(graph, batch)
            changed = old is None or old.published != version
            record = replace(
                old or GraphRecord(graph.name, version), latest=version, published=version, file_digest=digest
            )
            # Written every time, so that publishing again mends a damaged definition and ends a refusal.
            put_definition(batch, graph)
            batch.writes[keys.graph(graph.name)] = encode(replace(record, refusal=None))
            self._subscribe(batch, graph.name, graph)
            return Publication(graph.name, graph.hash, changed, version.place, notes)

        return connection.commit(decide)

    def unpublish(self, name: str) -> None:
        """Start no more runs of a graph, and delete its schedules. Its runs and results stay."""
        connection = self._connection
        connection.graph(name)

        def decide(batch: Batch) -> None:
            record = connection.ledger.graph(name).expect(batch)
            if record is None or record.published is None:
                raise Refused(f"graph `{name}` is not published")
            batch.writes[keys.graph(name)] = encode(GraphRecord(name, record.latest))
            self._subscribe(batch, name, None)
            for schedule in timetables(connection)[name]:
                put_schedule(batch, connection.ledger.schedule(schedule.id).expect(batch), None)

        connection.commit(decide)

    def _subscribe(self, batch: Batch, name: str, graph: Graph | None) -> None:
        count(batch, keys.PUBLISHED)
        for key, _ in self._connection.ledger.rows(keys.SUBSCRIPTIONS):
            if key.endswith(f"/{name}"):
                batch.writes[key] = None
        assets = defaultdict(set)
        for entry in foreign_inputs(graph) if graph and graph.schedule is None else ():
            assets[entry.graph].add(entry.asset)
        for producer, names in assets.items():
            batch.writes[keys.subscription(producer, name)] = encode(Subscription(tuple(sorted(names))))

    def _check_producers(self, graph: Graph, batch: Batch) -> builtins.list[str]:
        """Refuse a cycle across published graphs. Inputs from earlier partitions make none."""
        connection, notes = self._connection, []
        for entry in foreign_inputs(graph):
            record = connection.ledger.graph(entry.graph).record
            if record is None:
                notes.append(f"`{entry.key}`: graph `{entry.graph}` is not on this store yet")
            elif entry.asset not in (made := connection.blueprints[record.latest.definition].graph.producers):
                notes.append(
                    f"`{entry.key}`: graph `{entry.graph}` has no such asset{did_you_mean(entry.asset, made)}"
                )
        paths = {graph.name: [graph.name]}
        pending = [graph]
        while pending:
            consumer = pending.pop()
            for name in sorted({entry.graph for entry in foreign_inputs(consumer) if entry.last >= 0}):
                path = [*paths[consumer.name], name]
                if name == graph.name:
                    raise Refused(f"the graphs would have a cycle: {' -> '.join(path)}")
                if paths.setdefault(name, path) is path:
                    record = connection.ledger.graph(name).expect(batch)
                    if record is not None and record.published is not None:
                        pending.append(connection.blueprints[record.published.definition].graph)
        return notes

    def _views(self, records: Iterable[GraphRecord], counters: str) -> builtins.list[GraphView]:
        connection, ledger = self._connection, self._connection.ledger
        counted, schedules, alive = connection.together(
            partial(ledger.counters, counters), partial(timetables, connection), ledger.alive
        )
        counts = {counters + name: value for name, value in counted.items()}

        def view(record: GraphRecord) -> GraphView:
            name, latest = record.name, connection.latest_run(record.name)
            return GraphView(
                name,
                _hash(record.adopted),
                _hash(record.published),
                record.refusal,
                _notes(record),
                {state: counts.get(keys.run_count(name, state), 0) for state in RunStatus},
                None if latest is None else run_view(latest, latest.owner in alive),
                schedules[name].next_firing,
                schedules[name].paused,
            )

        return list(connection.each(view, records))


def _hash(version: Version | None) -> str | None:
    return None if version is None else version.definition


def _notes(record: GraphRecord) -> list[str]:
    notes = [record.moved] if record.moved else []
    file = None if record.published is None else record.published.place.file
    if record.file_digest is not None and file_digest(file) not in (None, record.file_digest):
        notes.append(f"{file} has changed on disk since it was published: run `swale publish` on it")
    return notes
