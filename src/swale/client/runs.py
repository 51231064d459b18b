"""Reading runs."""

import builtins
from collections.abc import Iterator
from itertools import chain, islice, takewhile

import msgspec

from swale.client.connection import Connection, check_node
from swale.client.freshness import Freshness
from swale.client.inspection import Inspection
from swale.client.views import NodeView, RunDetail, RunView, run_view
from swale.engine.blueprints import Blueprint
from swale.engine.run import run_interval
from swale.errors import NotFound, UserError
from swale.periods.keys import check_key_syntax, key_text
from swale.periods.partitions import Grid
from swale.periods.tangles import in_time_order, sort_bounds, time_rank
from swale.store import keys
from swale.store.ledger import Ledger
from swale.store.records import RunRecord


def newest_runs(
    ledger: Ledger, blueprint: Blueprint, limit: int, *, before: RunRecord | None = None, page: int = 1000
) -> Iterator[RunRecord]:
    """Up to `limit` of a graph's runs, newest first. A small `page` suits a reader that stops early."""
    graph, most = blueprint.graph.name, limit + (before is not None)
    if blueprint.grid.partitioned:
        found = _by_partition(ledger, blueprint, before.partition if before else None, min(most, page) or 1)
    else:
        start = None if before is None else keys.run_by_time(before)
        rows = ledger.store.scan(keys.runs_by_time(graph), start=start, reverse=True, limit=most)
        found = (run for run, _ in ledger.indexed_runs(rows) if run and not run.expired)
    return islice((run for run in found if before is None or run.partition != before.partition), limit)


def _by_partition(ledger: Ledger, blueprint: Blueprint, before: str | None, page: int) -> Iterator[RunRecord]:
    grid, prefix = blueprint.grid, keys.runs(blueprint.graph.name)

    def down_from(key: str) -> Iterator[RunRecord]:
        return ledger.records(prefix, RunRecord, start=prefix + key, reverse=True, page=page)

    dated = down_from(
        sort_bounds(grid, before, before)[1] if before and _is_dated(before) else keys.PAST_DATES
    )
    named = takewhile(lambda run: not _is_dated(run.partition), down_from(keys.past("")))
    if before is not None and not _is_dated(before):
        return (run for run in named if run.partition < before)
    found = chain(in_time_order(grid, dated, lambda run: run.partition, reverse=True), named)
    end = None if before is None else _rank(grid, before)
    return (run for run in found if end is None or _rank(grid, run.partition) < end)


def _is_dated(key: str) -> bool:
    return key < keys.PAST_DATES


def _rank(grid: Grid, key: str) -> tuple[bool, str]:
    """A run such as `none`, from before its graph had partitions, is older than all of those."""
    return grid.partitioned and _is_dated(key), time_rank(grid, key)


class Runs:
    """`Client.runs`. A partition is a key in any spelling, or `latest`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(
        self, graph: str, *, limit: int = 20, since: str | None = None, before: str | None = None
    ) -> builtins.list[RunView]:
        """The newest `limit` runs, oldest first: from the partition `since` on, and up to `before`."""
        connection = self._connection
        blueprint, ledger = connection.blueprint(graph), connection.ledger
        stop = None if before is None else connection.run(graph, before)
        runs = list(newest_runs(ledger, blueprint, limit, before=stop))
        if since is not None:
            first = _rank(blueprint.grid, self._first(graph, since))
            runs = [run for run in runs if _rank(blueprint.grid, run.partition) >= first]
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

    def reason(self, graph: str, partition: str) -> str:
        """Where a run stands as a whole, as the first line of `why` says it. Its nodes are not read."""
        from swale.client.explaining import run_reason

        record = self._connection.run(graph, partition)
        return run_reason(self._connection, record, self._connection.ledger.is_alive(record.owner))

    def node(self, graph: str, partition: str, node: str) -> NodeView:
        """One node of a run."""
        return self._inspect(graph, partition, node).node(node)

    def members(
        self, graph: str, partition: str, node: str, *, offset: int = 0, limit: int = 100
    ) -> builtins.list[NodeView]:
        """Members of a mapped node, in item order."""
        return self._inspect(graph, partition, node).members(node, offset, limit)

    def wait(self, graph: str, partition: str, timeout: float | None = None) -> RunView:
        """The run once it has settled, or as it stands after `timeout` seconds."""
        partition = self._connection.run(graph, partition).partition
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
            return check_key_syntax(key_text(since)).replace("-", "").replace(":", "")
