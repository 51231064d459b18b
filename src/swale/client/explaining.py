"""Why a graph, a run or a node is not running."""

from itertools import islice

from swale.client.connection import Connection, check_node
from swale.client.graphs import Graphs
from swale.client.inspection import Inspection
from swale.client.schedules import Schedules
from swale.client.views import NodeView, View
from swale.engine.claims import why_unserved
from swale.engine.inputs import Inputs, foreign_inputs
from swale.errors import UserError
from swale.flow.status import SUCCEEDED
from swale.periods.tangles import time_rank
from swale.periods.zones import utc_text
from swale.phrases import command_on
from swale.store import keys
from swale.store.orders import Start, read_request
from swale.store.records import RunRecord, RunStatus

_LISTED = 10


class Why(View, frozen=True):
    """What holds the graph or run as a whole, and the nodes that have not succeeded, each with its reason."""

    graph: str
    partition: str | None
    reasons: list[str]
    nodes: list[NodeView]


def why(connection: Connection, graph: str, partition: str | None, node: str | None) -> Why:
    """The reasons at the level that was asked about."""
    connection.graph(graph)
    if partition is None:
        if node is not None:
            raise UserError(f"a node belongs to a run: name a partition for `{node}`, or `latest`")
        return Why(graph, None, _of_graph(connection, graph), [])
    partition = connection.partition(graph, partition)
    record = connection.ledger.run(keys.run_path(graph, partition)).record
    if record is None:
        if node is not None:
            check_node(connection.blueprint(graph), node)
        return Why(graph, partition, _of_absent_run(connection, graph, partition), [])
    inspection = Inspection(connection, record)
    if node is None:
        nodes = inspection.nodes(without=SUCCEEDED)
    else:
        check_node(inspection.run.blueprint, node)
        nodes = [inspection.node(node)]
    return Why(graph, partition, [run_reason(connection, record, inspection.alive)], nodes)


def _of_graph(connection: Connection, name: str) -> list[str]:
    ledger, record, view = connection.ledger, connection.graph(name), Graphs(connection).get(name)
    reasons = _of_publication(connection, name) + view.notes
    for schedule in Schedules(connection).list(per_page=_LISTED, graph=name).items:
        what = f"schedule `{schedule.id}` ({schedule.cron}, {schedule.timezone})"
        if schedule.state == "paused":
            reasons.append(f"{what} is paused: run `swale schedule resume {schedule.id}`")
        elif schedule.next_trigger_at is None:
            reasons.append(f"{what} is disabled: {schedule.last_error}")
        else:
            at = schedule.next_trigger_at.timestamp()
            tense = "was due" if at < connection.clock.now() else "fires next"
            reasons.append(f"{what} {tense} at {utc_text(at)}")
    graph = connection.blueprint(name).graph
    if record.published is not None and graph.schedule is None:
        if inputs := foreign_inputs(graph):
            named = ", ".join(f"`{entry.key}`" for entry in inputs)
            reasons.append(f"it starts when {named} {'arrives' if len(inputs) == 1 else 'arrive'}")
        elif view.next_firing is None and not view.paused:
            reasons.append(f"it has no schedule, and runs on `swale start {name} <partition>`")
    unsettled = ledger.store.scan(f"{keys.UNSETTLED}{name}/", limit=_LISTED)
    runs = [seen.record for seen in ledger.indexed_runs(unsettled) if seen.record]
    if not runs and (latest := connection.latest_run(name)) is not None:
        runs = [latest]
    for run in runs:
        texts = [run_reason(connection, run, ledger.is_alive(run.owner))]
        if run.settled is None:
            texts += (
                f"{node}: {reason.text}" for node, reason in islice(Inspection(connection, run).held(), 3)
            )
        reasons += (f"{name}/{run.partition}: {text}" for text in texts)
    return reasons


def _of_publication(connection: Connection, name: str) -> list[str]:
    record = connection.graph(name)
    if record.published is None:
        return ["it is not published, so only `swale run` and `swale backfill` run it"]
    reasons = []
    if not connection.ledger.daemons():
        reasons.append("no daemon is alive on this store: start `swale daemon`")
    if record.refusal is not None:
        reasons.append(f"the published definition is refused: {record.refusal}")
    elif record.published != record.adopted:
        reasons.append("no daemon has adopted the published definition yet")
    return reasons


def _of_absent_run(connection: Connection, graph: str, partition: str) -> list[str]:
    ledger, blueprint = connection.ledger, connection.blueprint(graph)
    reasons = ["it has no run", *_of_publication(connection, graph)]
    for key, raw in ledger.rows(keys.REQUESTS):
        request = read_request(raw)
        if isinstance(request, Start) and request.graph == graph and partition in request.partitions:
            reasons.append(f"request {key.removeprefix(keys.REQUESTS)} to start it is yet to be applied")
    for miss in Schedules(connection).misses(graph, limit=1000):
        first, last = (time_rank(blueprint.grid, key) for key in (miss.first_partition, miss.last_partition))
        if first <= time_rank(blueprint.grid, partition) <= last:
            reasons.append(f"schedule `{miss.schedule}` missed it ({miss.reason}): `swale start` runs it")
    interval = blueprint.grid.interval(partition)
    if interval is not None and interval.end.timestamp() > connection.clock.now():
        reasons.append(f"its interval ends at {interval.end.isoformat()}")
    inputs = Inputs(ledger, connection.blueprints)
    run = RunRecord(graph, partition, "", connection.graph(graph).latest, 0.0, "inputs")
    entries = foreign_inputs(blueprint.graph)
    missing = [text for entry in entries if (text := inputs.explain(run, blueprint, entry)[0])]
    if entries and not missing:
        missing = ["its inputs are there; if they came before it was published, it needs `swale backfill`"]
    return reasons + missing


def run_reason(connection: Connection, run: RunRecord, alive: bool) -> str:
    """Where a run stands as a whole, and what to type next. `alive` says whether its owner is."""
    target = f"{run.graph} {run.partition}"
    command = command_on("run", run.version.place.file, run.graph, run.partition)
    if run.state is RunStatus.COMPLETE:
        return "the run is complete" + (", for the nodes that were selected" if run.partial else "")
    if run.settled is not None:
        flag = " --rerun failed" * (run.state is RunStatus.CANCELLED)
        again = f"swale rerun {target}" if run.for_daemon else command + flag
        ended = "has failed" if run.state is RunStatus.FAILED else "was cancelled"
        return f"the run {ended}: `{again}` tries again"
    if not alive and not run.for_daemon:
        again = f"swale backfill --continue {run.backfill}" if run.backfill else command
        return f"the run was interrupted: `{again}` resumes it"
    graph = connection.blueprints[run.version.definition].graph
    if not alive:
        daemons = connection.ledger.daemons()
        if not daemons:
            return "the run waits for a daemon, and none is alive: start `swale daemon`"
        if unserved := why_unserved(graph, [daemon.pools for daemon in daemons]):
            return unserved
    if not alive or run.state is RunStatus.QUEUED:
        of_schedule = keys.schedule_runs(run.schedule or "")
        if run.serial and len(connection.ledger.store.scan(of_schedule, limit=2)) > 1:
            return f"the run is queued behind another of schedule `{run.schedule}`"
        if run.backfill:
            return "the run is queued behind its backfill's --max-parallel"
        return f"the run is queued behind the graph's others: `max_active_runs` is {graph.max_active_runs}"
    return "the run is being cancelled" if run.state is RunStatus.CANCELLED else "the run is active"
