"""The nodes of a run, a page at a time or along its timeline."""

import builtins

from swale.client.connection import Connection
from swale.client.runs import Runs
from swale.client.timeline import Span, timeline
from swale.client.views import NodeView, Page, RunDetail, RunView, moment, paged
from swale.flow import Status
from swale.store import keys
from swale.store.ledger import decode
from swale.store.records import NodeRecord


class Nodes:
    """`Client.nodes`. Each takes a run as `Client.runs.get` gives it, so that one read serves them all."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(
        self,
        run: RunDetail,
        page: int = 1,
        per_page: int = 100,
        *,
        state: Status | None = None,
        search: str = "",
    ) -> Page[NodeView]:
        """The nodes in that state whose name holds `search`, in file order."""
        word = search.strip().lower()
        wanted = [node for node in run.nodes if state in (None, node.state) and word in node.name]
        return paged(wanted, page, per_page)

    def members(self, run: RunView, node: NodeView, page: int = 1, per_page: int = 100) -> Page[NodeView]:
        """The members of a mapped node, in item order."""
        page, per_page = max(page, 1), max(per_page, 1)
        total, offset = node.members.total if node.members else 0, (page - 1) * per_page
        runs = Runs(self._connection)
        found = runs.members(run.graph, run.partition, node.name, offset=offset, limit=per_page)
        return Page(found, total, page, per_page)

    def first_member(self, run: RunView, node: str, state: Status) -> int | None:
        """The index of a mapped node's first member in that state."""
        prefix = keys.members(keys.run_path(run.graph, run.partition), node)
        rows = self._connection.ledger.rows(prefix)
        return next(
            (int(key[len(prefix) :]) for key, raw in rows if decode(key, raw, NodeRecord).state is state),
            None,
        )

    def timeline(self, run: RunDetail) -> builtins.list[Span]:
        """The nodes that have started, earliest first, with those of the critical path marked."""
        connection = self._connection
        return timeline(
            run.nodes, connection.blueprints[run.definition].tasks, moment(connection.clock.now())
        )
