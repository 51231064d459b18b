"""A graph over a window of its partitions: node by node as a grid, or as a calendar."""

from collections import Counter
from datetime import datetime
from typing import Literal

from swale.client.assets import Assets
from swale.client.backfill_views import failure_text
from swale.client.connection import Connection
from swale.client.ranges import weight, window
from swale.client.runs import Runs
from swale.client.views import Page, RunView, View, paged, run_view
from swale.engine.blueprints import Blueprint
from swale.errors import NotFound, UserError, did_you_mean
from swale.flow.status import BLOCKED, RUNNING, WAITING, Status
from swale.store import keys
from swale.store.records import NodeRecord, RunRecord, RunStatus

CELLS = 5000
"""The most that one grid holds."""
_RECORDS = 4000
"""About how many records one calendar reads."""

DayState = Literal["built", "stale", "failed", "running", "missing", "skipped"]
DAY_STATES: tuple[DayState, ...] = ("built", "stale", "failed", "running", "missing", "skipped")


class Column(View, frozen=True):
    """A partition, and its run if it has one."""

    partition: str
    run: RunView | None


class Row(View, frozen=True):
    """A node's state in each column: null where there is no run, or the run has no such node.

    Until its run has settled, a node that has not started is `waiting`, whatever holds it.
    """

    node: str
    states: list[Status | None]


class GridView(View, frozen=True):
    """Nodes by partitions, oldest first. `earlier` and `later` are the `last` of the windows beside it."""

    columns: list[Column]
    rows: Page[Row]
    earlier: str | None
    later: str | None


class Day(View, frozen=True):
    """One partition of a calendar. `start` is in the graph's zone."""

    partition: str
    start: datetime
    state: DayState
    reason: str | None


class CalendarView(View, frozen=True):
    """Partitions, oldest first. `earlier` and `later` are the `last` of the windows beside it."""

    counts: dict[DayState, int]
    partitions: list[Day]
    earlier: str | None
    later: str | None


class Partitions:
    """`Client.partitions`. A window ends at the partition `last`, by default the newest."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._assets = Assets(connection)

    def grid(
        self, graph: str, *, last: str | None = None, limit: int = 30, page: int = 1, per_page: int = 50
    ) -> GridView:
        """A page of the nodes of the latest definition, over `limit` partitions."""
        if limit * per_page > CELLS:
            raise UserError(f"a grid holds at most {CELLS:,} cells: ask for fewer partitions or nodes")
        ledger, blueprint = self._connection.ledger, self._connection.blueprint(graph)
        partitions, earlier, later = self._window(blueprint, last, limit)
        nodes = paged(list(blueprint.graph.by_name), page, per_page)
        paths = [keys.run_path(graph, partition) for partition in partitions]
        alive = ledger.alive()
        wanted = [keys.task_record(path, node) for path in paths for node in nodes.items]
        records = iter(ledger.see_many(wanted, NodeRecord))
        columns, rows = [], [Row(node, []) for node in nodes.items]
        for partition, (run, _) in zip(partitions, ledger.runs(paths), strict=True):
            live = run is not None and run.owner in alive
            columns.append(Column(partition, None if run is None else run_view(run, live)))
            for row in rows:
                record = next(records).record
                row.states.append(None if run is None else self._cell(run, live, row.node, record))
        return GridView(columns, Page(rows, nodes.total, nodes.page, nodes.per_page), earlier, later)

    def calendar(
        self, graph: str, *, asset: str | None = None, last: str | None = None, limit: int = 366
    ) -> CalendarView:
        """How a graph, or one of its assets, stands in up to `limit` partitions: fewer, if it is large."""
        connection, blueprint = self._connection, self._connection.blueprint(graph)
        producers = blueprint.graph.producers
        if asset is not None and asset not in producers:
            raise NotFound(
                f"graph `{graph}` does not have an asset `{asset}`{did_you_mean(asset, producers)}"
            )
        if not blueprint.grid.partitioned:
            raise UserError(f"graph `{graph}` has no `partition`, so its runs do not lie on a calendar")
        most = min(limit, max(_RECORDS // weight(self._connection, blueprint), 1))
        partitions, earlier, later = self._window(blueprint, last, most)
        views = self._assets.list(graph, first=partitions[0], last=partitions[-1]) if partitions else []
        views = [view for view in views if asset in (None, view.name)]
        runs = connection.ledger.runs([keys.run_path(graph, partition) for partition in partitions])
        alive = connection.ledger.alive()
        days = []
        for index, (partition, (run, _)) in enumerate(zip(partitions, runs, strict=True)):
            state: DayState
            state, reason = _of_run(run, alive)
            if asset is not None:
                own = views[0].partitions[index]
                if own.state != "missing" or state != "running":
                    state, reason = own.state, own.reason
            elif state == "built":
                stale = next((view for view in views if view.partitions[index].state == "stale"), None)
                if stale is not None:
                    state, reason = "stale", f"`{stale.name}`: {stale.partitions[index].reason}"
            days.append(Day(partition, blueprint.grid.span(partition, 0, 0).start, state, reason))
        tally = Counter(day.state for day in days)
        return CalendarView({state: tally[state] for state in DAY_STATES}, days, earlier, later)

    def _window(
        self, blueprint: Blueprint, last: str | None, most: int
    ) -> tuple[list[str], str | None, str | None]:
        """The window's partitions, and the last of the window before it and of the one after."""
        grid = blueprint.grid
        if not grid.partitioned:
            runs = Runs(self._connection)
            found = runs.list(blueprint.graph.name, limit=most + (last is None), before=last)
            if last is not None:
                found.append(runs.summary(blueprint.graph.name, last))
            names = [run.partition for run in found]
            return names[-most:], names[0] if len(names) > most else None, None
        partitions, cut = window(self._connection, blueprint, None, last, most)
        if not partitions:
            return [], None, None
        newest = (last and window(self._connection, blueprint, None, None, 1)[0]) or partitions
        ahead = (grid.number(newest[-1]) or 0) - (grid.number(partitions[-1]) or 0)
        return (
            partitions,
            grid.shift(partitions[0], -1) if cut else None,
            grid.shift(partitions[-1], min(ahead, most)) if ahead > 0 else None,
        )

    def _cell(self, run: RunRecord, live: bool, node: str, record: NodeRecord | None) -> Status | None:
        """The record alone is read, so that a cell costs the same in a graph of any size."""
        if record is not None and record.state is not WAITING and (live or record.state is not RUNNING):
            return record.state
        if run.expired or node not in self._connection.blueprints[run.version.definition].graph.by_name:
            return None
        return WAITING if run.settled is None else BLOCKED


def _of_run(run: RunRecord | None, alive: set[str]) -> tuple[DayState, str | None]:
    if run is None:
        return "missing", None
    if run.settled is None:
        if run.for_daemon or run.owner in alive:
            return "running", None
        return "missing", "it was interrupted"
    if run.state is RunStatus.FAILED:
        return "failed", failure_text(run)
    if run.state is RunStatus.CANCELLED:
        return "missing", "it was cancelled"
    if run.partial:
        return "missing", "only some of its nodes were selected"
    return "built", None
