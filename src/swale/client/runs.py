"""Reading runs."""

import builtins
from itertools import islice

import msgspec

from swale.client.connection import Connection, check_node
from swale.client.freshness import Freshness
from swale.client.inspection import Inspection
from swale.client.views import NodeView, RunDetail, RunView, run_view
from swale.engine.run import run_interval
from swale.errors import NotFound, UserError
from swale.periods.partitions import check_key_syntax
from swale.periods.tangles import in_time_order, sort_bounds, time_rank
from swale.store import keys
from swale.store.records import RunRecord


class Runs:
    """`Client.runs`. A partition is a key in any spelling, or `latest`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(
        self, graph: str, *, limit: int = 20, since: str | None = None, before: str | None = None
    ) -> list[RunView]:
        """The newest `limit` runs, oldest first: from the partition `since` on, and up to `before`."""
        connection = self._connection
        blueprint, ledger = connection.blueprint(graph), connection.ledger
        stop = None if before is None else connection.run(graph, before)
        grid = blueprint.grid
        if grid.partitioned:
            prefix = keys.runs(graph)
            start = None if stop is None else prefix + sort_bounds(grid, stop.partition, stop.partition)[1]
            found = ledger.records(prefix, RunRecord, start=start, reverse=True, page=min(limit, 1000) + 1)
            found = in_time_order(grid, found, lambda run: run.partition, reverse=True)
            if stop is not None:
                end = time_rank(grid, stop.partition)
                found = (run for run in found if time_rank(grid, run.partition) < end)
        else:
            prefix = keys.runs_by_time(graph)
            start = None if stop is None else keys.run_by_time(stop)
            rows = ledger.store.scan(prefix, start=start, reverse=True, limit=limit + 1)
            found = (
                seen.record for seen in ledger.indexed_runs(rows) if seen.record and not seen.record.expired
            )
        runs = list(islice((run for run in found if stop is None or run.partition != stop.partition), limit))
        if since is not None:
            first = time_rank(grid, self._first(graph, since))
            runs = [run for run in runs if time_rank(grid, run.partition) >= first]
            if not runs:
                raise NotFound(f"graph `{graph}` does not have a graph run at or after `{since}`")
        alive = ledger.store.alive(sorted({run.owner for run in runs if run.owner}))
        return [run_view(run, run.owner in alive) for run in reversed(runs)]

    def get(self, graph: str, partition: str) -> RunDetail:
        """A run with its nodes."""
        connection = self._connection
        record = connection.run(graph, partition)
        inspection = Inspection(connection, record)
        run, freshness = inspection.run, Freshness(connection.ledger, connection.blueprints)
        stale = freshness.stale(record, connection.blueprint(graph), run.records())
        return RunDetail(
            **msgspec.structs.asdict(run_view(record, inspection.alive)),
            interval=run_interval(record, run.blueprint),
            nodes=inspection.nodes(stale),
        )

    def summary(self, graph: str, partition: str) -> RunView:
        """A run without its nodes."""
        record = self._connection.run(graph, partition)
        return run_view(record, self._connection.ledger.is_alive(record.owner))

    def node(self, graph: str, partition: str, node: str) -> NodeView:
        """One node of a run."""
        return self._inspect(graph, partition, node).node(node)

    def members(
        self, graph: str, partition: str, node: str, *, offset: int = 0, limit: int = 100
    ) -> "builtins.list[NodeView]":
        """Members of a mapped node, in item order."""
        return self._inspect(graph, partition, node).members(node, offset, limit)

    def wait(self, graph: str, partition: str, timeout: float | None = None) -> RunView:
        """The run once it has settled, or as it stands after `timeout` seconds."""
        for _ in self._connection.polls(timeout):
            view = self.summary(graph, partition)
            if view.settled is not None:
                break
        return view

    def _inspect(self, graph: str, partition: str, node: str) -> Inspection:
        inspection = Inspection(self._connection, self._connection.run(graph, partition))
        check_node(inspection.run.blueprint, node)
        return inspection

    def _first(self, graph: str, since: str) -> str:
        """A bound need not be a key of the graph: a time within a partition will do."""
        try:
            return self._connection.partition(graph, since)
        except UserError:
            return check_key_syntax(since).replace("-", "").replace(":", "")
