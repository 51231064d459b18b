"""Many graphs at a glance: their recent runs, their next firings, and what needs a person."""

from datetime import datetime
from itertools import chain
from typing import Literal

from swale.client.connection import Connection
from swale.client.runs import newest_runs
from swale.client.timetable import Lateness, Timetable, timetables
from swale.client.views import Page, RunView, View, moment, paged, run_view
from swale.engine.blueprints import Blueprint
from swale.store import keys
from swale.store.records import GraphRecord, RunStatus

RECENT = 24
"""How many of a graph's newest runs are looked at: a day of an hourly one."""


class GraphCard(View, frozen=True):
    """A graph at a glance. `recent` runs are oldest first."""

    name: str
    description: str
    partition: str
    timezone: str
    nodes: int
    published: bool
    crons: list[str]
    next_firing: datetime | None
    paused: bool
    late: Lateness | None
    recent: list[RunView]


class Trouble(View, frozen=True):
    """Something about a graph that needs a person. `more` counts its other recent runs of the same kind."""

    graph: str
    kind: Literal["failed", "interrupted", "late", "refused", "disabled"]
    text: str
    since: datetime | None = None
    partition: str | None = None
    node: str | None = None
    more: int = 0


class Overview:
    """`Client.overview`. The cost follows the number of graphs, and not their history."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def cards(
        self, page: int = 1, per_page: int = 50, *, search: str = "", recent: int = RECENT
    ) -> Page[GraphCard]:
        """The graphs whose name holds `search`, by name."""
        ledger, word = self._connection.ledger, search.strip().lower()
        named = [key for key, _ in ledger.rows(keys.GRAPHS) if word in key.removeprefix(keys.GRAPHS)]
        found, schedules = paged(named, page, per_page), timetables(self._connection)
        records, alive = ledger.get_many(found.items, GraphRecord), ledger.alive()
        cards = self._connection.each(
            lambda record: self._card(record, schedules[record.name], recent, alive), records
        )
        return Page(list(cards), found.total, found.page, found.per_page)

    def card(self, graph: str, *, recent: int = RECENT) -> GraphCard:
        """One graph."""
        connection = self._connection
        return self._card(
            connection.graph(graph), timetables(connection)[graph], recent, connection.ledger.alive()
        )

    def troubles(self) -> list[Trouble]:
        """What needs a person, over all graphs, newest first. A graph has at most one of each kind."""
        connection, schedules = self._connection, timetables(self._connection)
        counts = connection.ledger.counters(keys.RUN_COUNTS)
        alive = connection.ledger.alive()

        def of_graph(record: GraphRecord) -> list[Trouble]:
            name, blueprint = record.name, connection.blueprints[record.latest.definition]
            own: list[Trouble] = []
            if counts.get(f"{name}/{RunStatus.FAILED}") or counts.get(f"{name}/{RunStatus.ACTIVE}"):
                own = _of_runs(self._recent(blueprint, RECENT, alive), blueprint.grid.partitioned)
            late = schedules[name].lateness(connection, blueprint)
            if late is not None and all(trouble.partition != late.partition for trouble in own):
                own.append(Trouble(name, "late", late.text, late.due, late.partition))
            if record.refusal is not None:
                own.append(Trouble(name, "refused", record.refusal))
            broken = next((each for each in schedules[name] if each.disabled_at and each.last_error), None)
            if broken is not None:
                own.append(Trouble(name, "disabled", broken.last_error or "", moment(broken.disabled_at)))
            return own

        found = chain(*connection.each(of_graph, connection.graphs()))
        return sorted(found, key=lambda each: each.since or moment(connection.clock.now()), reverse=True)

    def _recent(self, blueprint: Blueprint, limit: int, alive: set[str]) -> list[RunView]:
        runs = newest_runs(self._connection.ledger, blueprint, limit)
        return [run_view(run, run.owner in alive) for run in runs][::-1]

    def _card(self, record: GraphRecord, schedules: Timetable, recent: int, alive: set[str]) -> GraphCard:
        blueprint = self._connection.blueprints[record.latest.definition]
        graph = blueprint.graph
        return GraphCard(
            graph.name,
            graph.description,
            graph.partition,
            graph.timezone,
            len(graph.nodes),
            record.published is not None,
            [schedule.cron for schedule in schedules],
            schedules.next_firing,
            schedules.paused,
            schedules.lateness(self._connection, blueprint),
            self._recent(blueprint, recent, alive),
        )


def _of_runs(runs: list[RunView], partitioned: bool) -> list[Trouble]:
    """A failed partition is a gap until it is rerun. Without partitions, a later success mends it."""
    if not partitioned:
        mended = [index for index, run in enumerate(runs) if run.state is RunStatus.COMPLETE]
        runs = runs[max(mended, default=0) :]
    found = []
    if failed := [run for run in runs if run.state is RunStatus.FAILED]:
        run, more = failed[-1], len(failed) - 1
        found.append(
            Trouble(run.graph, "failed", run.error or "", run.settled, run.partition, run.failed_node, more)
        )
    if interrupted := [run for run in runs if run.interrupted]:
        run, text = interrupted[-1], "the command that ran it ended before it settled"
        found.append(
            Trouble(run.graph, "interrupted", text, run.requested, run.partition, None, len(interrupted) - 1)
        )
    return found
