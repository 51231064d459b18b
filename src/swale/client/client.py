"""The client: all that the command line and the HTTP API do."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, Self

import msgspec

from swale.client.connection import Connection, StoreLocation
from swale.client.views import EngineView, moment
from swale.engine.ids import Ids
from swale.flow import Clock, SystemClock

if TYPE_CHECKING:
    from swale.client.assets import Assets
    from swale.client.backfills import Backfills
    from swale.client.definitions import Definition
    from swale.client.explaining import Why
    from swale.client.foreground import RunResult
    from swale.client.graphs import Graphs
    from swale.client.lineage import Lineage
    from swale.client.logs import Logs
    from swale.client.metrics import Metric
    from swale.client.nodes import Nodes
    from swale.client.notifying import Delivery
    from swale.client.overview import Overview
    from swale.client.partitions import Partitions
    from swale.client.queues import Queues
    from swale.client.requests import Requests
    from swale.client.runs import Runs
    from swale.client.schedules import Schedules
    from swale.engine.events import Listener
    from swale.operators.registry import OperatorSet


class Client:
    """Works on a store: a directory or a URL; by default `SWALE_STORE`, else `~/.swale/store`.

    Threads may share one. Each part is imported when it is first used, so that a command starts quickly.
    """

    def __init__(
        self,
        store: StoreLocation = None,
        *,
        operators: OperatorSet | None = None,
        clock: Clock | None = None,
        ids: Ids | None = None,
    ) -> None:
        self.connection = Connection(store, operators, clock or SystemClock(), ids)

    def run(
        self,
        definition: Definition,
        partition: str | None = None,
        *,
        params: Mapping[str, object] | None = None,
        select: Iterable[str] = (),
        rerun: Literal["failed", "stale", "all"] | None = None,
        concurrency: int = 4,
        listener: Listener | None = None,
    ) -> RunResult:
        """Run one partition of a file or graph in this process, or resume it, until it settles."""
        from swale.client.foreground import run_graph

        return run_graph(
            self.connection, definition, partition, params or {}, select, rerun, concurrency, listener
        )

    def why(self, graph: str, partition: str | None = None, node: str | None = None) -> Why:
        """Why a graph, a run or a node is not running."""
        from swale.client.explaining import why

        return why(self.connection, graph, partition, node)

    def output(
        self,
        graph: str,
        partition: str,
        node: str,
        *,
        raw: bool = False,
        member: int | None = None,
        attempt: int | None = None,
    ) -> Any:
        """A node's output, with secrets masked unless `raw`. `attempt` is the serial of an earlier one."""
        from swale.client.outputs import output_json

        found = output_json(self.connection, graph, partition, node, raw=raw, member=member, attempt=attempt)
        return msgspec.json.decode(found)

    def notify_test(self, graph: Definition) -> list[Delivery]:
        """Send a test alert to each `notify` URL of a stored graph or a file, from this process."""
        from swale.client.notifying import notify_test

        return notify_test(self.connection, graph)

    def has_store(self) -> bool:
        """Whether the store exists yet. The first run, backfill or publication makes it."""
        return self.connection.has_store()

    def daemons(self) -> list[EngineView]:
        """The daemons that are alive on the store."""
        return [engine for engine in self.engines() if engine.kind == "daemon"]

    def engines(self) -> list[EngineView]:
        """The daemons, runs and backfills that are alive on the store."""
        return [
            EngineView(
                each.id, each.kind, each.host, each.pid, moment(each.started), each.concurrency, each.pools
            )
            for each in self.connection.ledger.engines()
        ]

    @cached_property
    def graphs(self) -> Graphs:
        """Publishing graphs, and how each stands."""
        from swale.client.graphs import Graphs

        return Graphs(self.connection)

    @cached_property
    def runs(self) -> Runs:
        """Reading runs."""
        from swale.client.runs import Runs

        return Runs(self.connection)

    @cached_property
    def logs(self) -> Logs:
        """Reading the logs of attempts."""
        from swale.client.logs import Logs

        return Logs(self.connection)

    @cached_property
    def requests(self) -> Requests:
        """Asking engines to start, rerun and cancel."""
        from swale.client.requests import Requests

        return Requests(self.connection)

    @cached_property
    def schedules(self) -> Schedules:
        """Stored schedules."""
        from swale.client.schedules import Schedules

        return Schedules(self.connection)

    @cached_property
    def backfills(self) -> Backfills:
        """Planning, running and reading backfills."""
        from swale.client.backfills import Backfills

        return Backfills(self.connection)

    @cached_property
    def assets(self) -> Assets:
        """Which partitions are built, stale, failed or missing."""
        from swale.client.assets import Assets

        return Assets(self.connection)

    @cached_property
    def queues(self) -> Queues:
        """The work in each pool."""
        from swale.client.queues import Queues

        return Queues(self.connection)

    @cached_property
    def overview(self) -> Overview:
        """Many graphs at a glance, and what needs a person."""
        from swale.client.overview import Overview

        return Overview(self.connection)

    @cached_property
    def partitions(self) -> Partitions:
        """A graph's grid and calendar."""
        from swale.client.partitions import Partitions

        return Partitions(self.connection)

    @cached_property
    def nodes(self) -> Nodes:
        """A run's nodes by page, and its timeline."""
        from swale.client.nodes import Nodes

        return Nodes(self.connection)

    @cached_property
    def lineage(self) -> Lineage:
        """What each asset is made from, across graphs."""
        from swale.client.lineage import Lineage

        return Lineage(self.connection)

    def metrics(self) -> list[Metric]:
        """The figures that a monitor watches."""
        from swale.client.metrics import metrics

        return metrics(self.connection)

    def close(self) -> None:
        """Close the store."""
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()
