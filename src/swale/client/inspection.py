"""One run as its records show it: each node's state, attempts and reason."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from swale.client.connection import Connection
from swale.client.views import AttemptView, MembersView, NodeView, ReasonView, moment
from swale.engine.gates import ORPHANS
from swale.engine.inputs import Inputs
from swale.engine.options import DEFAULT_POOL
from swale.engine.recording import instance_id
from swale.engine.run import Run, give_past
from swale.engine.tasks import capacities
from swale.flow import Reason, ResourcePool, Status, TaskState
from swale.flow.reasons import explain
from swale.flow.status import FAILED, OPEN, READY, RUNNING, WAITING
from swale.store import keys
from swale.store.records import AttemptRecord, NodeRecord, RunRecord, RunStatus, Share


class Inspection:
    """The run's state is worked out by the scheduler that its engine uses, from the same records."""

    def __init__(self, connection: Connection, record: RunRecord) -> None:
        ledger = self._ledger = connection.ledger
        self._now = connection.clock.now()
        self.alive = ledger.is_alive(record.owner)
        self._owner = ledger.engine(record.owner) if self.alive else None
        run = self.run = Run(record, connection.blueprints[record.version.definition])
        resources = ResourcePool()
        run.look(ledger, connection.clock, resources, live=self.alive)
        self._held: dict[str, Reason] = {}
        self._pass_gates(Inputs(ledger, connection.blueprints))
        if self.alive:
            self._read_limits(resources)

    def nodes(self, stale: dict[str, str] | None = None, *, without: Status | None = None) -> list[NodeView]:
        """Every node but those in one state, in file order."""
        history: dict[str, list[AttemptRecord]] = defaultdict(list)
        for name, attempt in self._ledger.by_suffix(keys.histories(self.run.path), AttemptRecord).items():
            history[name.partition("/")[0]].append(attempt)
        tasks, stale = self.run.state.tasks, stale or {}
        return [
            self._view(tasks[name], history.get(name, []), stale.get(name))
            for name in self.run.graph.by_name
            if tasks[name].status is not without
        ]

    def held(self) -> Iterator[tuple[str, Reason]]:
        """The nodes that wait for something other than their upstreams or their turn, in file order."""
        for name in self.run.graph.by_name:
            task = self.run.state.tasks[name]
            if task.status is READY or task.at_gate:
                reason = self._reason(task)
                if reason.kind != "next":
                    yield name, reason

    def node(self, name: str) -> NodeView:
        """One node."""
        return self._view(self.run.state.tasks[name], self._ledger.history(self.run.path, name), None)

    def members(self, name: str, offset: int, limit: int) -> list[NodeView]:
        """Some of the members of a mapped node, in item order."""
        parent = self.run.state.tasks[name]
        total = 0 if self.run.record.expired else (parent.data and parent.data.members) or 0
        indices = range(total)[offset : offset + limit]
        wanted = [keys.task_record(self.run.path, name, index) for index in indices]
        views = []
        for index, seen in zip(indices, self._ledger.see_many(wanted, NodeRecord), strict=True):
            if seen.record is None and self.run.record.forgotten and parent.status not in OPEN:
                continue
            member = parent.members[index] if parent.members else parent.new_member(index)
            if not parent.members and seen.record is not None:
                give_past(member, seen.record, live=False)
            views.append(
                self._view(member, self._ledger.history(self.run.path, keys.task(name, index)), None)
            )
        return views

    def _pass_gates(self, inputs: Inputs) -> None:
        """An engine records what `when` and `each` decide, so only a wait can hold a task here."""
        run = self.run
        while run.state.at_gate:
            task = run.state.at_gate.popleft()
            if not task.at_gate:
                continue
            if self.alive and task.detail == ORPHANS:
                self._held[task.id] = Reason("gate", ORPHANS)
                continue
            found = [inputs.explain(run.record, run.blueprint, e) for e in run.graph.by_name[task.id].inputs]
            if texts := [text for text, _ in found if text]:
                paths = tuple(path for _, named in found for path in named)
                self._held[task.id] = Reason("gate", "; ".join(texts), paths)
            else:
                run.scheduler.open_gate(task.id, run.state)

    def _read_limits(self, resources: ResourcePool) -> None:
        """What all engines hold of the limits that the run's ready tasks need."""
        if not self.run.state.counts[READY]:
            return
        ledger, graph = self._ledger, self.run.graph
        sizes = ledger.counters(keys.POOLS)
        resources.capacities.update({pool: sizes[pool] for pool in graph.pools & sizes.keys()})
        for name in [*capacities(graph), *(graph.pools & sizes.keys())]:
            rows = (key for key, _ in ledger.rows(keys.limits(name)) if key != keys.limit_token(name))
            resources.used[name] = sum(share.held for share in ledger.get_many(list(rows), Share))

    def _reason(self, task: TaskState) -> Reason:
        if task.parent is not None and task.status is WAITING:
            return Reason("upstream", "it waits for its node to start")
        if task.status is RUNNING and not task.stopping:
            # An attempt that has started may have yet to get a worker of its pool's cluster.
            for each in task.members or [task]:
                if each.status is RUNNING and each.detail:
                    text = each.detail if each is task else f"member {each.index} is {each.detail}"
                    return Reason("pool", text, (task.task.pool or DEFAULT_POOL,))
        reason = self._held.get(task.id) or explain(task, self._now)
        record = self.run.record
        if task.status is not READY or reason.until is not None:
            return reason
        if record.state is RunStatus.QUEUED and (self.alive or record.for_daemon):
            return Reason("next", "its run is queued")
        if not self.alive:
            waits = "waits for a daemon to take it up" if record.for_daemon else "was interrupted"
            return Reason("next", f"its run {waits}")
        if reason.kind == "next" and self._owner is not None:
            # A live engine starts whatever fits, and its own pools are the one thing that is not on record.
            pool = task.task.pool or DEFAULT_POOL
            size = self._owner.pools.get(pool, self._owner.concurrency)
            also = ", or its backfill's --workers" if record.backfill else ""
            return replace(
                reason, kind="pool", text=f"all {size} slots of pool `{pool}` are taken{also}", names=(pool,)
            )
        return reason

    def _view(self, task: TaskState, history: list[AttemptRecord], stale: str | None) -> NodeView:
        record: NodeRecord | None = task.data
        run, node = self.run.record, task.task.id
        reason = self._reason(task)
        attempts = [*history, record.last] if record and record.last else history
        members = None
        if record is not None and record.members is not None:
            ended = task.status not in OPEN
            members = MembersView(
                record.members, record.members - task.open_members if task.members or ended else 0
            )
        used = record is not None and (record.last is not None or record.skip_cause is None)
        return NodeView(
            task.id,
            task.status,
            task.task.pool or DEFAULT_POOL,
            instance_id(run.graph, run.partition, node, record.rerun) if record and used else None,
            moment(record.ended) if record and task.status is not RUNNING else None,
            task.detail if task.status is FAILED else None,
            ReasonView(reason.kind, reason.text, reason.names, moment(reason.until)),
            [self._attempt(node, attempt) for attempt in attempts],
            members,
            stale,
        )

    def _attempt(self, node: str, attempt: AttemptRecord) -> AttemptView:
        run = self.run.record
        return AttemptView(
            attempt.serial,
            attempt.number,
            instance_id(run.graph, run.partition, node, attempt.rerun),
            "interrupted" if attempt.state == "running" and not self.alive else attempt.state,
            moment(attempt.started),
            moment(attempt.ended),
            attempt.error,
        )
