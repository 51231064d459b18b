"""Which chores an engine has: those of a daemon, or those of a command with one thing to do."""

from collections.abc import Container
from functools import partial
from typing import TYPE_CHECKING

from swale.definition.graph import Graph
from swale.engine.arrivals import Announcements, Arrivals
from swale.engine.core import Chores
from swale.engine.errand import Errand, RunOrder
from swale.engine.introductions import Introduction
from swale.engine.requests import Requests
from swale.engine.run import Run
from swale.engine.runs import Runs
from swale.engine.takeover import Takeover
from swale.engine.turn import Change
from swale.engine.world import Chore, World

if TYPE_CHECKING:
    from swale.engine.backfills import BackfillOrder, Backfills


def run_chores(graph: Graph, order: RunOrder) -> Chores:
    """For `swale run`."""

    def chores(world: World, runs: Runs) -> list[Chore]:
        world.blueprints.keep(graph)
        return [
            Takeover(world),
            Introduction(world, graph, order.version),
            Announcements(world, runs),
            Errand(world, runs, order),
            Requests(world, runs),
            *_own_alerts(world, runs, graph),
        ]

    return chores


def backfill_chores(graph: Graph, order: BackfillOrder) -> Chores:
    """For `swale backfill` in the foreground."""
    from swale.engine.backfills import Backfills

    def chores(world: World, runs: Runs) -> list[Chore]:
        world.blueprints.keep(graph)
        backfills = Backfills(world, runs, order)
        return [
            Takeover(world),
            Introduction(world, graph, order.record.version),
            Announcements(world, runs),
            Requests(world, runs, backfills.cancel),
            backfills,
            *_own_alerts(world, runs, graph, backfills),
        ]

    return chores


def daemon_chores(operators: Container[str]) -> Chores:
    """For `swale daemon`."""
    from swale.engine.adoption import Adoption
    from swale.engine.alerts.judging import Alerts
    from swale.engine.backfills import Backfills
    from swale.engine.claims import Claims
    from swale.engine.firing import FiringChore

    def chores(world: World, runs: Runs) -> list[Chore]:
        backfills, firing, alerts = Backfills(world, runs), FiringChore(world), Alerts(world, runs)
        backfills.on_end.append(alerts.causes.backfill_ended)
        firing.on_firing.append(alerts.causes.fired)
        return [
            Takeover(world),
            Adoption(world, operators),
            Announcements(world, runs),
            Requests(world, runs, backfills.cancel),
            firing,
            Arrivals(world),
            Claims(world, runs),
            backfills,
            alerts,
            alerts.outbox,
            *_retention(world),
        ]

    return chores


def _retention(world: World) -> list[Chore]:
    """They come last, so that a claim in the same turn goes before them."""
    retention = world.options.retention
    if retention is None:
        return []
    from swale.engine.retention.definitions import Definitions
    from swale.engine.retention.expiry import Expiry
    from swale.engine.retention.housekeeping import Answers, Housekeeping
    from swale.engine.retention.sweeping import Sweeper

    sweeper = Sweeper(world, retention)
    return [
        Expiry(world, retention, sweeper),
        Answers(world, retention),
        Housekeeping(world, retention, sweeper),
        Definitions(world, retention),
        sweeper,
    ]


def _own_alerts(world: World, runs: Runs, graph: Graph, backfills: Backfills | None = None) -> list[Chore]:
    if not graph.notify:
        runs.on_settle.append(partial(_leave_alert_to_daemon, world))
        return []
    from swale.engine.alerts.judging import Alerts

    alerts = Alerts(world, runs, graph.name)
    if backfills is not None:
        backfills.on_end.append(alerts.causes.backfill_ended)
    return [alerts, alerts.outbox]


def _leave_alert_to_daemon(world: World, run: Run, change: Change) -> None:
    """A run that is resumed keeps its definition, and that may have a `notify` which the file has not."""
    if run.graph.notify:
        from swale.engine.alerts.causes import Causes

        Causes(world, lambda change: None).settled(run, change)
