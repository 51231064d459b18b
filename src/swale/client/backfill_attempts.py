"""The times that a backfill's partitions were tried.

A run keeps no record of these, so they are read from its nodes' attempts: another begins where a node runs
again that the one before had reached or passed.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from swale.client.backfill_views import PartitionAttempt, failure_text
from swale.client.connection import Connection
from swale.client.ranges import by_partition
from swale.client.views import moment
from swale.definition.graph import Graph
from swale.periods.eligibility import Status
from swale.store import keys
from swale.store.records import AttemptRecord, RunRecord, RunStatus

_Go = dict[str, list[AttemptRecord]]
"""The attempts of each node in one go at a partition."""


def partition_attempts(
    connection: Connection, runs: Sequence[tuple[RunRecord, Status]]
) -> dict[str, list[PartitionAttempt]]:
    """By partition, oldest first. The runs are neighbours in one graph, and each comes with its status."""
    if not runs:
        return {}
    ledger, graph = connection.ledger, runs[0][0].graph
    histories = by_partition(ledger, keys.histories, graph, [run.partition for run, _ in runs], AttemptRecord)
    found: dict[str, list[PartitionAttempt]] = {}
    for run, status in runs:
        goes: list[_Go] = []
        if history := histories.get(run.partition):
            goes = _goes(connection, run, history)
        attempts = found[run.partition] = [_ended(run, number, go) for number, go in enumerate(goes, 1)]
        if run.state is RunStatus.QUEUED:
            continue
        # The run itself says how the last stands. One that lacks nodes has still done what it was asked.
        attempts[-1:] = [
            PartitionAttempt(
                _name(run, len(goes) or 1),
                Status.SUCCEEDED if run.state is RunStatus.COMPLETE else status,
                attempts[-1].started_at if attempts else moment(run.requested),
                moment(run.settled),
                failure_text(run),
            )
        ]
    return found


def _goes(connection: Connection, run: RunRecord, history: Mapping[str, AttemptRecord]) -> list[_Go]:
    graph = connection.blueprints[run.version.definition].graph
    records = connection.ledger.nodes(keys.run_path(run.graph, run.partition))
    attempts = [(name.partition("/")[0], attempt) for name, attempt in history.items()]
    attempts += [(name, record.last) for name, record in records.items() if record.last]
    # Of those that began together, one that runs again comes first, so that it opens their go.
    attempts.sort(key=lambda pair: (pair[1].started, -pair[1].serial))
    goes: list[_Go] = []
    latest: dict[str, AttemptRecord] = {}
    passed: set[str] = set()
    for node, attempt in attempts:
        if node not in graph.by_name:
            continue
        before, latest[node] = latest.get(node), attempt
        again = before is not None and (before.rerun != attempt.rerun or before.state == "interrupted")
        if not goes or (again and node in passed):
            goes.append(defaultdict(list))
            passed.clear()
        goes[-1][node].append(attempt)
        _reach(graph, node, passed)
    return goes


def _reach(graph: Graph, node: str, passed: set[str]) -> None:
    pending = [node]
    while pending:
        if (name := pending.pop()) not in passed:
            passed.add(name)
            pending += graph.by_name[name].upstreams


def _ended(run: RunRecord, number: int, go: _Go) -> PartitionAttempt:
    lasts = {node: attempts[-1] for node, attempts in go.items()}
    errors = [f"{node}: {last.error}" for node, last in lasts.items() if last.state == "failed"]
    whole = all(last.state in ("succeeded", "skipped") for last in lasts.values())
    return PartitionAttempt(
        _name(run, number),
        Status.SUCCEEDED if whole else Status.FAILED if errors else Status.CANCELLED,
        moment(run.requested if number == 1 else min(attempts[0].started for attempts in go.values())),
        moment(max(last.ended or last.started for last in lasts.values())),
        errors[0] if errors else None,
    )


def _name(run: RunRecord, number: int) -> str:
    return f"{run.id}.{number}"
