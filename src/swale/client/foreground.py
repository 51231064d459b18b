"""Running a graph in this process."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Literal

from swale.client.connection import Connection
from swale.client.definitions import Definition, check_same_project, load
from swale.client.freshness import Freshness, rebuild_first
from swale.client.views import RunView, View, run_view
from swale.definition.params import bind_params, fingerprint
from swale.engine.blueprints import Blueprint
from swale.engine.core import Chores
from swale.engine.errand import RunOrder
from swale.engine.events import Listener
from swale.engine.local import LocalExecutor
from swale.engine.loop import Service
from swale.engine.options import Options
from swale.engine.roles import run_chores
from swale.engine.run import run_params
from swale.engine.selection import check_selection
from swale.engine.staleness import version as result_version
from swale.errors import UserError
from swale.store import keys
from swale.store.records import NodeRecord, RunRecord


class RunResult(View, frozen=True):
    """How `Client.run` ended."""

    run: RunView | None
    """None if it was interrupted before there was a run."""
    interrupted: bool
    changed: list[str]
    """The nodes that have changed in the file since their results were made, or are new."""
    outdated: list[str]
    """If none has, those whose results are stale because their inputs have changed."""
    notes: list[str] = []
    """On inputs from other graphs that are stale themselves, which no rerun of this graph mends."""


def run_graph(
    connection: Connection,
    definition: Definition,
    partition: str | None,
    params: Mapping[str, object],
    select: Iterable[str],
    rerun: Literal["failed", "stale", "all"] | None,
    concurrency: int,
    listener: Listener | None,
) -> RunResult:
    """Start, resume or follow one run, until it settles or a signal comes."""
    graph, version = load(connection, definition)
    blueprint = Blueprint(graph)
    if partition is None and blueprint.grid.partitioned:
        raise UserError("the graph is partitioned: pass --partition <key>")
    if rerun not in (None, "failed", "stale", "all"):
        raise UserError(f"`{rerun}` is not a rerun mode: use `failed`, `stale` or `all`")
    latest = partition == "latest"
    key = connection.partition(graph.name, "latest") if latest else blueprint.grid.key(partition or "none")
    order = RunOrder(
        graph.name, key, version, bind_params(graph, params), check_selection(blueprint.tasks, select), rerun
    )
    ledger = connection.open(create=True)
    if rerun is None:
        check_same_project(ledger.graph(graph.name).record, graph)
    blueprint = connection.blueprints.keep(graph, blueprint)
    path = keys.run_path(graph.name, key)
    is_new = ledger.run(path).record is None

    stopped = serve(connection, Options("run", concurrency), run_chores(graph, order), listener)
    if order.error is not None:
        raise order.error
    record = ledger.run(path).record
    if record is None:
        return RunResult(None, True, [], [])
    view, interrupted = run_view(record, ledger.is_alive(record.owner)), stopped and record.settled is None
    if is_new:
        return RunResult(view, interrupted, [], [])
    records = ledger.nodes(path)
    changed = _changed(connection, record, records, blueprint)
    freshness = Freshness(ledger, connection.blueprints)
    stale = {} if changed else freshness.mendable(record, blueprint, records)
    return RunResult(view, interrupted, changed, list(stale), rebuild_first(freshness.behind))


def serve(connection: Connection, options: Options, chores: Chores, listener: Listener | None) -> bool:
    """Run an engine until its chores are done. True if it was told to stop first."""
    if options.concurrency < 1:
        raise UserError(f"the concurrency is {options.concurrency}, and must be at least 1")
    executor = partial(LocalExecutor, connection.ledger.store, operators=connection.operators)
    service = Service(connection.ledger, connection.blueprints, options, chores, executor, listener)
    service.run()
    return service.stopped


def _changed(
    connection: Connection, run: RunRecord, records: Mapping[str, NodeRecord], blueprint: Blueprint
) -> list[str]:
    params = run_params(run, blueprint)
    known = connection.blueprints[run.version.definition].graph.by_name
    changed = []
    for node in blueprint.graph.nodes:
        was, record = known.get(node.name), records.get(node.name)
        made = record.made if record and result_version(record) is not None else None
        if (
            was is None
            or (was.upstreams, was.inputs) != (node.upstreams, node.inputs)
            or (
                made.fingerprint != fingerprint(node, params) if made else was.fingerprint != node.fingerprint
            )
        ):
            changed.append(node.name)
    return changed
