"""Reading the outputs of nodes."""

from swale.client.connection import Connection, task_name
from swale.errors import NotFound, Refused
from swale.flow.status import SKIPPED, SUCCEEDED
from swale.limits import TEXT_OUTPUT_BYTES
from swale.operators import tables
from swale.store import keys
from swale.store.records import AttemptRecord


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
    run = connection.run(graph, partition)
    task, record = connection.task(run, node, member)
    path, called = keys.run_path(graph, run.partition), task_name(node, member)
    if record is not None and attempt is None and record.state is SKIPPED:
        return b"null"
    if record is None or record.last is None or (attempt is None and record.state is not SUCCEEDED):
        raise NotFound(f"`{called}` has no output: `swale why {graph} {run.partition} {node}` says why")
    made: AttemptRecord | None = record.last
    if attempt is not None and attempt != record.last.serial:
        made = connection.ledger.get(keys.history(path, task, attempt), AttemptRecord)
    if made is None:
        raise NotFound(f"`{called}` does not have an attempt {attempt} on record")
    if made.output is None:
        raise NotFound(f"attempt {made.serial} of `{called}` has no output: it is {made.state}")
    if made.output.overlong:
        raise Refused(
            f"`{called}` printed text of {TEXT_OUTPUT_BYTES // 1024} KiB or more, kept only in its log: "
            f"see `swale logs {graph} {run.partition} {node}`"
        )
    name = keys.attempt(path, run.id, task, made.serial)
    data = connection.ledger.output(name, made.output, masked=not raw)
    return tables.with_paths(data, connection.ledger.store.blobs.download) if tables.mentioned(data) else data
