"""`swale status`, at its three levels."""

import gc
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import click

from swale.cli.options import KEY, at_least, client_option, graph_argument, json_option, partition_argument
from swale.cli.streams import out, print_json
from swale.cli.text import indented, paint, span, table, utc
from swale.errors import NotFound
from swale.phrases import counted

if TYPE_CHECKING:
    from swale.client.client import Client
    from swale.client.graphs import GraphView
    from swale.client.schedules import MissView
    from swale.client.views import EngineView, NodeView, RunDetail, RunView

_HASH = 12
_MISSES = 5


@click.command()
@graph_argument(required=False)
@partition_argument(required=False)
@click.option("--limit", type=at_least(1), default=20, metavar="N", help="List a graph's newest N runs.")
@click.option("--from", "since", type=KEY, metavar="KEY", help="List only the runs from this partition on.")
@json_option
@client_option
def status(
    client: Client, graph: str | None, partition: str | None, limit: int, since: str | None, as_json: bool
) -> None:
    """Show the graphs, a graph's runs, or a run's nodes."""
    # A large run is millions of objects, which all stay alive until the process ends a moment later.
    gc.disable()
    if graph is None:
        _of_store(client, as_json)
    elif partition is None:
        _of_graph(client, graph, limit, since, as_json)
    elif as_json:
        print_json(client.runs.get(graph, partition))
    else:
        _of_run(client, client.runs.get(graph, partition))


def _of_store(client: Client, as_json: bool) -> None:
    graphs, daemons, misses = client.connection.together(
        client.graphs.list, client.daemons, client.schedules.latest_misses
    )
    if as_json:
        alive, engines = bool(daemons), client.engines()
        print_json({"graphs": graphs, "daemon_alive": alive, "engines": engines, "misses": misses})
        return
    rows = [_graph_row(graph) for graph in graphs if graph.definition or graph.latest]
    header = "GRAPH DEFINITION ACTIVE COMPLETE FAILED CANCELLED LATEST QUEUED NEXT"
    out.lines(table(header, rows, colour=out.colour, optional=("QUEUED", "NEXT")))
    remarks = [f"{graph.name}: {text}" for graph in graphs for text in _remarks(graph)]
    remarks += (
        f"{graph.name}/{graph.latest.partition}: interrupted; `swale why {graph.name}` says how to resume it"
        for graph in graphs
        if graph.latest and graph.latest.interrupted
    )
    _footer([*remarks, *map(miss_line, misses), *_daemons(graphs, daemons)])


def _graph_row(graph: GraphView) -> list[object]:
    counts, latest = {str(state): count for state, count in graph.counts.items()}, graph.latest
    return [
        graph.name,
        graph.definition and graph.definition[:_HASH],
        *(counts[state] for state in ("active", "complete", "failed", "cancelled")),
        latest and f"{latest.partition} {latest.state}",
        counts["queued"] or None,
        "paused" if graph.paused else utc(graph.next_firing),
    ]


def _of_graph(client: Client, name: str, limit: int, since: str | None, as_json: bool) -> None:
    graph, runs, misses = client.connection.together(
        partial(client.graphs.get, name),
        partial(client.runs.list, name, limit=limit, since=since),
        partial(client.schedules.misses, name, limit=limit if as_json else _MISSES),
    )
    if as_json:
        from msgspec.structs import asdict

        print_json({"graph": name, **asdict(graph), "runs": runs, "misses": misses})
        return
    expired = not runs and graph.latest is not None and graph.latest.expired
    if not (runs or misses or graph.refusal or expired):
        raise NotFound(f"graph `{name}` does not have a graph run: `swale why {name}` says why")
    rows = [(r.partition, r.state, utc(r.requested), r.definition[:_HASH], _run_note(r)) for r in runs]
    out.lines(table("PARTITION STATE REQUESTED DEFINITION NOTE", rows, colour=out.colour, optional=["NOTE"]))
    remarks = [f"{name}: {text}" for text in _remarks(graph)]
    if expired:
        remarks.append(f"retention has removed its runs: `swale assets {name}` shows the results that remain")
    _footer([*remarks, *map(miss_line, misses), *_daemons([graph], client.daemons())])


def _run_note(run: RunView) -> str | None:
    if run.interrupted:
        return "interrupted"
    return f"only {', '.join(run.select)}" if run.select else None


def _remarks(graph: GraphView) -> Iterator[str]:
    if graph.refusal is not None:
        yield f"the published definition is refused: {graph.refusal}"
    elif graph.published is not None and graph.published != graph.definition:
        yield f"definition {graph.published[:_HASH]} is published, and waits for a daemon to adopt it"
    yield from graph.notes


def miss_line(miss: MissView) -> str:
    """A range of a schedule's occurrences that made no run."""
    partitions = span(miss.first_partition, miss.last_partition)
    return f"{miss.graph}: missed {counted(miss.count, 'firing')} ({miss.reason}): {partitions}"


def _daemons(graphs: list[GraphView], daemons: list[EngineView]) -> list[str]:
    """Where nothing is published nobody misses a daemon."""
    alive = [
        f"daemon: alive, process {each.pid} on {each.host}, since {utc(each.started)}" for each in daemons
    ]
    if alive or not any(graph.published for graph in graphs):
        return alive
    return ["daemon: none is running, so schedules and requests wait; start `swale daemon`"]


def _footer(lines: list[str]) -> None:
    if lines:
        out.lines(["", *(indented(line, 2) for line in lines)])


def _of_run(client: Client, run: RunDetail) -> None:
    failed = [node for node in run.nodes if node.error is not None]
    # The one error beneath the table says well enough why nodes are blocked.
    evident = (failed[0].name,) if len(failed) == 1 else None
    rows = [_node_row(node, evident) for node in run.nodes]
    added = ["INSTANCE", "MEMBERS", "ATTEMPTS", "NOTE"]
    lines = [
        f"{run.graph}/{run.partition}: {paint(run.state, out.colour)}, requested {utc(run.requested)}, "
        f"definition {run.definition[:_HASH]}",
        *table(f"NODE POOL STATE RUN TERMINATED {' '.join(added)}", rows, colour=out.colour, optional=added),
    ]
    if run.interrupted or run.state == "queued":
        lines.append(indented(client.runs.reason(run.graph, run.partition), 2))
    if run.expired:
        lines.append("retention has removed all but the latest results of this run")
    out.lines([*lines, *(f"{node.name}: {indented(node.error or '', 2)}" for node in failed)])


def _node_row(node: NodeView, evident: tuple[str, ...] | None) -> list[object]:
    reason = node.reason
    instance = {"ready": "scheduled" if reason.until else "pending", "running": "running"}.get(node.state)
    explained = node.state in ("waiting", "ready", "skipped") or reason.kind == "pool"
    explained |= node.state == "blocked" and reason.names != evident
    return [
        node.name,
        node.pool,
        node.state,
        node.run_id,
        utc(node.ended),
        instance,
        node.members and f"{node.members.finished}/{node.members.total}",
        len(node.attempts) if len(node.attempts) > 1 else None,
        reason.text if explained else node.stale and f"stale: {node.stale}",
    ]
