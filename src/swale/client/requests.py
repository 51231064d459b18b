"""Asking engines to start, rerun and cancel runs."""

from collections.abc import Iterable, Mapping

from swale.client.connection import Connection, check_node, is_key_part
from swale.client.views import View
from swale.definition.params import bind_params
from swale.errors import NotFound, Refused, UserError
from swale.periods.keys import key_text
from swale.store import keys
from swale.store.interface import Batch
from swale.store.orders import Answer, Cancel, Request, Rerun, Start, read_request
from swale.store.records import GraphRecord, Version
from swale.store.writing import encode

_PARTITIONS = 10_000


class Ticket(View, frozen=True):
    """A request that is in the store."""

    id: str
    graph: str
    partitions: tuple[str, ...]
    engine_alive: bool
    """Whether an engine that can apply it was alive. If not, it waits for a daemon."""


class AnswerView(View, frozen=True):
    """What became of a request. If it is `refused`, the text says why."""

    id: str
    text: str
    refused: bool


class Requests:
    """`Client.requests`. A mistyped graph, partition or node is refused here, before anything is stored."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def start(
        self, graph: str, partitions: Iterable[str], params: Mapping[str, object] | None = None
    ) -> Ticket:
        """Start the run of each partition that has none, from the published definition."""
        connection = self._connection
        blueprint = connection.blueprints[published(connection.graph(graph)).definition]
        several = isinstance(partitions, Iterable) and not isinstance(partitions, str)
        named = list(partitions) if several else [key_text(partitions)]
        if not 0 < len(named) <= _PARTITIONS:
            raise UserError(f"a start takes 1 to {_PARTITIONS:,} partitions: for more, use `swale backfill`")
        wanted = tuple(
            connection.partition(graph, p) if p == "latest" else blueprint.grid.key(p) for p in named
        )
        return submit(
            connection, Start(graph, wanted, bind_params(blueprint.graph, params or {})), graph, wanted
        )

    def rerun(self, graph: str, partition: str, node: str | None = None, *, current: bool = False) -> Ticket:
        """Run a node again, or all that failed. With `current`, move the run to the published definition."""
        connection = self._connection
        run = connection.run(graph, partition)
        version = published(connection.graph(graph)) if current else run.version
        if node is not None:
            check_node(connection.blueprints[version.definition], node)
        return submit(
            connection, Rerun(graph, run.partition, node, current), graph, (run.partition,), run.owner
        )

    def cancel(self, graph: str, partition: str) -> Ticket:
        """Cancel a run that has not settled."""
        connection = self._connection
        partition = connection.partition(graph, partition)
        # The requests are read first: one that is applied in between has left its run behind.
        pending = [read_request(raw) for _, raw in connection.ledger.rows(keys.REQUESTS)]
        run = connection.ledger.run(keys.run_path(graph, partition)).record
        coming = any(
            isinstance(request, Start | Rerun)
            and request.graph == graph
            and partition in (request.partitions if isinstance(request, Start) else (request.partition,))
            for request in pending
        )
        if not coming and (run is None or run.settled is not None):
            raise Refused(f"graph `{graph}` does not have an active run for partition `{partition}`")
        return submit(connection, Cancel(graph, partition), graph, (partition,), run.owner if run else None)

    def answer(self, request: str) -> AnswerView | None:
        """What became of a request, or None while it has not been applied."""
        wanted = [keys.ANSWERS + request, keys.REQUESTS + request]
        ledger = self._connection.ledger
        if not (is_key_part(request) and any(ledger.store.get_many(wanted))):
            raise NotFound(f"request `{request}` is not on record")
        answer = ledger.get(wanted[0], Answer)
        return None if answer is None else AnswerView(request, answer.text, answer.refused)

    def wait(self, request: str, timeout: float | None = None) -> AnswerView | None:
        """The answer once there is one, or None after `timeout` seconds."""
        return next(filter(None, (self.answer(request) for _ in self._connection.polls(timeout))), None)


def submit(
    connection: Connection,
    request: Request,
    graph: str,
    partitions: tuple[str, ...],
    owner: str | None = None,
) -> Ticket:
    """Store a request as it is. `owner` is the engine that has its run."""
    name, ledger = connection.ids.new(), connection.ledger
    ledger.store.commit(Batch(writes={keys.REQUESTS + name: encode(request)}, signal=True))
    alive = any(engine.kind == "daemon" or engine.id == owner for engine in ledger.engines())
    return Ticket(name, graph, partitions, alive or ledger.store.get(keys.ANSWERS + name) is not None)


def published(record: GraphRecord) -> Version:
    """The definition that a daemon would start a run from."""
    version = record.adopted if record.refusal else record.published
    if version is None:
        why = record.refusal or "publish it with `swale publish`"
        raise Refused(f"graph `{record.name}` does not have an adopted definition: {why}")
    return version
