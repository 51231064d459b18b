"""Reading what attempts left: outputs and logs."""

from collections.abc import Iterator

from swale.client.connection import Connection, check_node
from swale.client.views import View
from swale.engine.recording import instance_id
from swale.errors import NotFound, Refused
from swale.flow.status import SKIPPED, SUCCEEDED
from swale.limits import MIB, TEXT_OUTPUT_BYTES
from swale.operators import tables
from swale.store import keys
from swale.store.logs import log_size, read_log
from swale.store.records import AttemptRecord, NodeRecord, RunRecord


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


class LogChunk(View, frozen=True):
    """Part of a log, and the offset of what follows it."""

    data: bytes
    next: int


def _task_record(
    connection: Connection, graph: str, partition: str, node: str, member: int | None
) -> tuple[RunRecord, NodeRecord | None]:
    run = connection.run(graph, partition)
    check_node(connection.blueprints[run.version.definition], node)
    key = keys.task_record(keys.run_path(graph, run.partition), node, -1 if member is None else member)
    return run, connection.ledger.get(key, NodeRecord)


def _attempt(
    connection: Connection, run: RunRecord, task: str, record: NodeRecord, serial: int
) -> AttemptRecord:
    if record.last is not None and record.last.serial == serial:
        return record.last
    key = keys.history(keys.run_path(run.graph, run.partition), task, serial)
    attempt = connection.ledger.get(key, AttemptRecord)
    if attempt is None:
        raise NotFound(f"`{task}` does not have an attempt {serial} on record")
    return attempt


def output_json(
    connection: Connection,
    graph: str,
    partition: str,
    node: str,
    *,
    raw: bool,
    member: int | None,
    attempt: int | None,
) -> bytes:
    """A node's output as JSON; with `attempt`, that of an earlier attempt."""
    run, record = _task_record(connection, graph, partition, node, member)
    task = keys.task(node, -1 if member is None else member)
    if record is not None and attempt is None and record.state is SKIPPED:
        return b"null"
    if record is None or record.last is None or (attempt is None and record.state is not SUCCEEDED):
        raise NotFound(f"`{task}` has no output: `swale why {graph} {run.partition} {node}` says why")
    made = _attempt(connection, run, task, record, attempt or record.last.serial)
    if made.output is None:
        raise NotFound(f"attempt {made.serial} of `{task}` has no output: it is {made.state}")
    if made.output.overlong:
        raise Refused(
            f"`{task}` printed text of {TEXT_OUTPUT_BYTES // 1024} KiB or more, kept only in its log: "
            f"see `swale logs {graph} {run.partition} {node}`"
        )
    name = keys.attempt(keys.run_path(graph, run.partition), run.id, task, made.serial)
    data = connection.ledger.output(name, made.output, masked=not raw)
    return tables.with_paths(data, connection.ledger.store.blobs.download) if tables.mentioned(data) else data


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
            _, record = _task_record(connection, graph, partition, node, member)
            task = keys.task(node, -1 if member is None else member)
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
                offset = offsets.get(source.name, 0)
                while offset is not None and (chunk := self.read(source, offset)).data:
                    yield source, chunk.data
                    offset = chunk.next
                offsets[source.name] = offset if source.state in ("running", "polling") else None
            if over:
                return

    def _has_ended(self, graph: str, partition: str, node: str | None, member: int | None) -> bool:
        connection = self._connection
        run = connection.run(graph, partition)
        if run.settled is not None or not (run.for_daemon or connection.ledger.is_alive(run.owner)):
            return True
        record = None if node is None else _task_record(connection, graph, partition, node, member)[1]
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
