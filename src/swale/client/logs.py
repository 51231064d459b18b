"""Reading the logs of attempts."""

from collections.abc import Iterator

from swale.client.connection import Connection
from swale.client.views import View
from swale.engine.recording import instance_id
from swale.errors import NotFound
from swale.limits import MIB
from swale.store import keys
from swale.store.logs import log_size, read_log
from swale.store.records import UNDER_WAY, AttemptRecord, NodeRecord, RunRecord


class LogSource(View, frozen=True):
    """The log of one attempt."""

    node: str
    member: int | None
    serial: int
    number: int
    run_id: str
    state: str
    name: str
    """What `Logs.read` takes."""

    @property
    def live(self) -> bool:
        """Whether the log may still grow."""
        return self.state in UNDER_WAY


class LogChunk(View, frozen=True):
    """Part of a log, and the offset of what follows it."""

    data: bytes
    next: int


class Logs:
    """`Client.logs`. Secrets were masked before a log was stored."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def sources(
        self, graph: str, partition: str = "latest", node: str | None = None, *, member: int | None = None
    ) -> list[LogSource]:
        """Every attempt of the run, of a node with its members, or of one member, oldest first."""
        connection = self._connection
        run, ledger = connection.run(graph, partition), connection.ledger
        path = keys.run_path(graph, run.partition)
        if run.expired:
            return []
        if node is None:
            latest = ledger.nodes(path) | ledger.by_suffix(keys.members(path), NodeRecord)
            earlier = ledger.by_suffix(keys.histories(path), AttemptRecord)
        else:
            task, record = connection.task(run, node, member)
            latest = {} if record is None else {task: record}
            earlier = {f"{task}/{attempt.serial}": attempt for attempt in ledger.history(path, task)}
            if member is None:
                latest |= {keys.task(node, index): each for index, each in ledger.members(path, node).items()}
                found = ledger.by_suffix(f"{keys.histories(path)}{node}.", AttemptRecord)
                earlier |= {f"{node}.{rest}": attempt for rest, attempt in found.items()}
        attempts = [(name.partition("/")[0], attempt) for name, attempt in earlier.items()]
        attempts += [(task, record.last) for task, record in latest.items() if record.last is not None]
        attempts.sort(key=lambda pair: (pair[1].started, pair[0], pair[1].serial))
        alive = ledger.is_alive(run.owner)
        return [_source(run, task, attempt, alive) for task, attempt in attempts]

    def read(self, source: LogSource, offset: int = 0, size: int = MIB) -> LogChunk:
        """Up to `size` bytes from `offset`. A negative offset counts from the end."""
        store = self._connection.ledger.store
        if offset < 0:
            offset = max(log_size(store, source.name) + offset, 0)
        return LogChunk(*read_log(store, source.name, offset, size))

    def chunks(self, source: LogSource, offset: int = 0) -> Iterator[LogChunk]:
        """All that a log holds from `offset` on, so far."""
        while (chunk := self.read(source, offset)).data:
            yield chunk
            offset = chunk.next

    def stream(
        self,
        graph: str,
        partition: str = "latest",
        node: str | None = None,
        *,
        member: int | None = None,
        follow: bool = False,
    ) -> Iterator[tuple[LogSource, bytes]]:
        """All that those attempts wrote. With `follow`, it goes on until the node or the run has ended."""
        connection = self._connection
        run = connection.run(graph, partition)
        if run.expired:
            raise NotFound(f"retention has removed the logs of {graph}/{run.partition}")
        partition = run.partition
        offsets: dict[str, int | None] = {}
        for _ in connection.polls(None if follow else 0):
            over = not follow or self._has_ended(graph, partition, node, member)
            for source in self.sources(graph, partition, node, member=member):
                if (offset := offsets.get(source.name, 0)) is not None:
                    for chunk in self.chunks(source, offset):
                        yield source, chunk.data
                        offset = chunk.next
                    offsets[source.name] = offset if source.live else None
            if over:
                return

    def _has_ended(self, graph: str, partition: str, node: str | None, member: int | None) -> bool:
        connection = self._connection
        run = connection.run(graph, partition)
        if run.settled is not None or not (run.for_daemon or connection.ledger.is_alive(run.owner)):
            return True
        record = None if node is None else connection.task(run, node, member)[1]
        return record is not None and record.state not in ("waiting", "running")


def _source(run: RunRecord, task: str, attempt: AttemptRecord, alive: bool) -> LogSource:
    node, _, member = task.partition(".")
    return LogSource(
        node,
        int(member) if member else None,
        attempt.serial,
        attempt.number,
        instance_id(run.graph, run.partition, node, attempt.rerun),
        "interrupted" if attempt.state == "running" and not alive else attempt.state,
        keys.attempt(keys.run_path(run.graph, run.partition), run.id, task, attempt.serial),
    )
