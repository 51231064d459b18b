"""Which results retention keeps: the latest of each node and, in an unpartitioned graph, only the newest."""

from collections.abc import Iterator

from swale.engine.staleness import version
from swale.engine.world import World
from swale.operators import tables
from swale.store import keys
from swale.store.ledger import Damaged, Ledger, decode
from swale.store.records import NodeRecord, RunRecord

_NEIGHBOURS = 8
_HANDOVER = 3600.0
"""How long a result outlasts the one that replaces it, for a consumer that is about to read it."""


def is_outdated(world: World, run: RunRecord, retention: float) -> bool:
    """Whether newer runs of an unpartitioned graph have a result for each node that this one has one for.

    Only the next few and the newest few are asked, so that the cost does not follow the history. The
    runs in between vanish as they expire, which brings the rest within reach.
    """
    ledger = world.ledger
    if run.partitioned or (run.backfill and ledger.store.get(keys.UNFINISHED_BACKFILLS + run.backfill)):
        return False
    prefix, own = keys.runs_by_time(run.graph), keys.run_by_time(run)
    rows = ledger.store.scan(prefix, start=own, limit=_NEIGHBOURS + 1)
    rows += ledger.store.scan(prefix, reverse=True, limit=_NEIGHBOURS)
    until = world.clock.now() - min(_HANDOVER, retention / 2)
    unmatched = None
    for path in dict.fromkeys(path.decode() for key, path in rows if key > own):
        newer = ledger.run(path).record
        if newer is not None and newer.settled is not None and newer.settled <= until:
            if unmatched is None:
                unmatched = set(_with_results(ledger, keys.run_path(run.graph, run.partition)))
            unmatched.difference_update(_with_results(ledger, path))
            if not unmatched:
                return True
    return unmatched is not None and unmatched.isdisjoint(_current_nodes(world, run.graph) or unmatched)


def kept_tables(ledger: Ledger, run: RunRecord) -> set[str]:
    """The tables that the latest outputs of a run's nodes name."""
    path, names = keys.run_path(run.graph, run.partition), set()
    for node, record in _nodes(ledger, path):
        if record.last is not None and record.last.output is not None:
            attempt = keys.attempt(path, run.id, node, record.last.serial)
            names.update(tables.names(ledger.output(attempt, record.last.output)))
    return names


def is_kept_output(ledger: Ledger, run: RunRecord, key: str) -> bool:
    """Whether a key holds the latest output of a node, or its masked copy."""
    path = keys.run_path(run.graph, run.partition)
    task = key.removeprefix(keys.output(path) + "/").partition("/")[0]
    record = None if "." in task else ledger.get(keys.task_record(path, task), NodeRecord)
    if record is None or record.last is None:
        return False
    attempt = keys.attempt(path, run.id, task, record.last.serial)
    return key in (keys.output(attempt), keys.output(attempt, masked=True))


def _with_results(ledger: Ledger, path: str) -> Iterator[str]:
    return (node for node, record in _nodes(ledger, path) if version(record) is not None)


def _nodes(ledger: Ledger, path: str) -> Iterator[tuple[str, NodeRecord]]:
    prefix = keys.nodes(path)
    return ((key[len(prefix) :], decode(key, raw, NodeRecord)) for key, raw in ledger.rows(prefix))


def _current_nodes(world: World, graph: str) -> set[str] | None:
    record = world.ledger.graph(graph).record
    try:
        return None if record is None else set(world.blueprints[record.latest.definition].graph.by_name)
    except Damaged:
        return None
