"""Which chores an engine has: those of a daemon, or those of a command with one thing to do."""

from collections.abc import Container
from typing import TYPE_CHECKING

from swale.definition.graph import Graph
from swale.engine.arrivals import Announcements, Arrivals
from swale.engine.core import Chores
from swale.engine.errand import Errand, RunOrder
from swale.engine.introductions import Introduction
from swale.engine.requests import Requests
from swale.engine.runs import Runs
from swale.engine.takeover import Takeover
from swale.engine.world import Chore, World

if TYPE_CHECKING:
    from swale.engine.backfills import BackfillOrder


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
        ]

    return chores


def backfill_chores(graph: Graph, order: "BackfillOrder") -> Chores:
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
        ]

    return chores


def daemon_chores(operators: Container[str]) -> Chores:
    """For `swale daemon`."""
    from swale.engine.adoption import Adoption
    from swale.engine.backfills import Backfills
    from swale.engine.claims import Claims
    from swale.engine.firing import FiringChore

    def chores(world: World, runs: Runs) -> list[Chore]:
        backfills = Backfills(world, runs)
        return [
            Takeover(world),
            Adoption(world, operators),
            Announcements(world, runs),
            Requests(world, runs, backfills.cancel),
            FiringChore(world),
            Arrivals(world),
            Claims(world, runs),
            backfills,
        ]

    return chores
