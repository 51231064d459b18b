"""The runs that an engine owns: claiming one, seeing to what its scheduler asks, and letting go of it."""

from collections.abc import Callable, Container, Mapping
from functools import partial

from msgspec.structs import replace

from swale.engine.attempts import Attempts
from swale.engine.blueprints import Blueprint
from swale.engine.events import RunEvent
from swale.engine.gates import Gates
from swale.engine.inputs import Inputs
from swale.engine.mapping import Mapping as MappedNodes
from swale.engine.options import DEFAULT_POOL
from swale.engine.places import Places, run_limits
from swale.engine.recording import Recorder, interrupted
from swale.engine.run import Run
from swale.engine.shares import Shares
from swale.engine.staleness import version
from swale.engine.steps import is_gathered
from swale.engine.tasks import capacities
from swale.engine.turn import Change
from swale.engine.world import World
from swale.flow.status import CANCELLED, FAILED, RUNNING
from swale.store.ledger import Damaged, Seen
from swale.store.records import NodeRecord, RunRecord, RunStatus
from swale.store.writing import put_run

_ERROR_CHARACTERS = 600


class Runs:
    """The runs in memory. One that is closed stays until that is committed."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.owned: dict[str, Run] = {}
        self.recorder = Recorder(world)
        self.attempts = Attempts(world, self.recorder)
        self.shares = Shares(world)
        self.places = Places(world, self.shares)
        self.inputs = Inputs(world.ledger, world.blueprints, self._pending)
        self._mapped = MappedNodes(world, self.recorder, self.attempts)
        self.gates = Gates(world, self.recorder, self._mapped, self.inputs)
        self.untended: dict[Run, None] = {}
        self._unwritten: dict[Run, None] = {}
        self.on_place: list[Callable[[Run], None]] = []
        """Told when a run has given up its place, or has closed."""
        self.on_settle: list[Callable[[Run, Change], None]] = []
        """Told when a run settles, with the change that records it."""

    def open(
        self,
        seen: Seen[RunRecord],
        record: RunRecord,
        *,
        place: tuple[str, int] | None = None,
        workers: int | None = None,
    ) -> Run:
        """Claim a run that has no owner, as `record`. If the claim fails, its `undo` is called.

        `place` is a limit of this engine's own, with its size, that stands in for `max_active_runs`.
        """
        world = self._world
        record = replace(record, owner=world.engine, left=None, settled=None, failure=None, expired=False)
        run = Run(record, world.blueprints[record.version.definition])
        records = world.ledger.nodes(run.path) if seen.record else {}
        before = self._blueprint_before(seen.record, record)
        run.stored, run.workers = seen.record, workers
        claim = run.claim = Change(dict(seen.checks), undo=[partial(self._forget, run)])
        claim.then.append(partial(setattr, run, "claim", None))
        world.turn.contested.append(claim)
        self.owned[run.path] = run

        cut_off = [name for name, past in records.items() if past.state is RUNNING]
        for name in cut_off:
            records[name] = interrupted(records[name], world.turn.now)
            if record.state is RunStatus.CANCELLED:
                records[name] = replace(records[name], state=CANCELLED)
        limits = dict([place]) if place else run_limits(record, run.graph.max_active_runs)
        run.place_needed = tuple((name, 1) for name in limits)
        for name, size in limits.items():
            self._declare(run, name, size, shared=place is None)
        self._load(run, records, before, {})
        for name in cut_off:
            if name in run.state.tasks:
                self.recorder.write(run, run.state.tasks[name])
                if records[name].members is not None:
                    self._mapped.interrupt_members(run, name)
        return run

    def revise(self, run: Run, record: RunRecord) -> None:
        """Move an open run to another definition. Its attempts in flight go on."""
        before, records = self._blueprint_before(run.record, record), run.records()
        members = {
            name: {member.index: member.data for member in run.state.tasks[name].members or () if member.data}
            for name in run.expansions
        }
        placed = run.state.parked is None
        self._unload(run)
        run.define(record, self._world.blueprints[record.version.definition])
        self._load(run, records, before, members)
        if placed:
            self.places.give_back(run)

    def touch(self, run: Run) -> None:
        """Something has happened in the run."""
        self.untended[run] = None

    def tend(self) -> None:
        """Do what the schedulers of the touched runs ask for, and close those that have settled."""
        if self.gates.released:
            self.untended.update(dict.fromkeys(self.gates.released))
            self.gates.released.clear()
        while self.untended:
            touched, self.untended = self.untended, {}
            for run in touched:
                if not run.closed:
                    self._tend(run)

    def admit(self) -> None:
        """Let the queued runs for which there is a place become active."""
        for run in self.places.admit():
            self._unwritten[run] = None

    def write(self) -> None:
        """At the end of a turn, record each run whose state has changed."""
        for run in self._unwritten:
            if not run.closed:
                queued = self.places.is_queued(run)
                state = RunStatus.QUEUED if queued else RunStatus.ACTIVE
                self._put(run, RunStatus.CANCELLED if run.state.cancelled else state)
        self._unwritten.clear()

    def release(self, run: Run) -> None:
        """Let go of a run that has not settled and has nothing in flight, for another engine to take up."""
        begun = any(task.data for task in run.state.tasks.values())
        state = RunStatus.ACTIVE if begun else RunStatus.QUEUED
        run.record = replace(run.record, owner=None, left=self._world.turn.now)
        self._close(run, RunStatus.CANCELLED if run.state.cancelled else state)

    def _tend(self, run: Run) -> None:
        state = run.state
        while True:
            if state.derived:
                self.recorder.sync(run, state.derived.popleft())
            elif state.to_stop:
                if flight := run.flights.get(state.to_stop.popleft().id):
                    self.recorder.change(run).stops.append(flight.job)
            elif state.at_gate:
                if (task := state.at_gate.popleft()).at_gate:
                    self.gates.attend(run, task)
            elif state.gathered:
                if is_gathered(task := state.gathered.popleft()):
                    self._mapped.gather(run, task)
            else:
                break
        if state.settled:
            self._settle(run)
            return
        self._unwritten[run] = None
        if self.places.review(run):
            for tell in self.on_place:
                tell(run)

    def _settle(self, run: Run) -> None:
        state = run.state
        tasks = [state.tasks[name] for name in run.graph.by_name]
        failed = [task for task in tasks if task.status is FAILED] if state.counts[FAILED] else []
        first = min(failed, key=lambda task: task.data.ended or 0.0, default=None)
        partial = bool(run.record.select) and any(t.has_news or t.skip_cause == "unselected" for t in tasks)
        run.record = replace(
            run.record,
            owner=None,
            settled=self._world.turn.now,
            partial=partial,
            select=run.record.select if partial else (),
            failure=None if first is None else (first.id, (first.detail or "")[:_ERROR_CHARACTERS]),
        )
        self._close(run, RunStatus(state.outcome))
        for tell in self.on_settle:
            tell(run, self.recorder.change(run))

    def _close(self, run: Run, state: RunStatus) -> None:
        self._put(run, state)
        self._vacate(run)
        self.recorder.change(run).then.append(partial(self.owned.pop, run.path))

    def _forget(self, run: Run) -> None:
        """Its claim failed, so nothing that was decided for it has happened."""
        for flight in run.flights.values():
            del self.attempts.flights[flight.job.name]
        if not run.closed:
            self._vacate(run)
        del self.owned[run.path]

    def _vacate(self, run: Run) -> None:
        run.closed = True
        self._unload(run)
        for name, size in run.limits:
            self.shares.retract(name, size)
        for tell in self.on_place:
            tell(run)

    def _put(self, run: Run, state: RunStatus) -> None:
        if run.record.state is not state:
            run.record = replace(run.record, state=state)
        if run.record is not run.stored:
            change = self.recorder.change(run)
            put_run(change, run.stored, run.record)
            change.events.append(RunEvent(run.record))
            run.stored = run.record

    def _load(
        self,
        run: Run,
        records: Mapping[str, NodeRecord],
        before: Blueprint | None,
        members: Mapping[str, Mapping[int, NodeRecord]],
    ) -> None:
        world, options = self._world, self._world.options
        for pool in run.graph.pools - {DEFAULT_POOL}:
            size = options.pools.get(pool, options.concurrency)
            self._declare(run, pool, size, shared=False, for_tasks=True, pool=True)
        for name, size in capacities(run.graph).items():
            self._declare(run, name, size, shared=True, for_tasks=True)
        demand = () if run.workers is None else ((f"workers:{run.path}", 1),)
        for name, _ in demand:
            self._declare(run, name, run.workers or 1, shared=False)
        run.restore(
            records, members.__getitem__, world.queue, world.clock, live=True, demand=demand, paused=True
        )
        self.touch(run)
        if before is None:
            return
        nodes, was = run.graph.by_name, before.graph.by_name
        for name in sorted(records.keys() - nodes.keys()):
            self.recorder.remove(
                run, name, records[name], self._mapped.member_records(run, name, records[name])
            )
        for name, node in was.items():
            # An asset arrives when the check that held it back is gone.
            dropped = node.checks is not None and (name not in nodes or nodes[name].checks != node.checks)
            if dropped and version(records.get(name)) is None:
                self.recorder.announce(run, node)
        rewired = [
            name
            for name in records.keys() & nodes.keys() & was.keys()
            if (set(nodes[name].upstreams), nodes[name].inputs)
            != (set(was[name].upstreams), was[name].inputs)
        ]
        if rewired:
            run.scheduler.reopen(run.blueprint.tasks.rerun_scope(*rewired), run.state)

    def _unload(self, run: Run) -> None:
        self.places.leave(run)
        self.gates.forget(run)
        if not run.state.settled:
            run.scheduler.abandon(run.state)

    def _declare(self, run: Run, name: str, size: int, **kind: bool) -> None:
        self.shares.declare(name, size, **kind)
        run.limits.append((name, size))

    def _blueprint_before(self, old: RunRecord | None, new: RunRecord) -> Blueprint | None:
        """The definition that the run moves away from, if it moves."""
        if old is None or old.version.definition == new.version.definition:
            return None
        try:
            return self._world.blueprints[old.version.definition]
        except Damaged:
            return self._world.blueprints[new.version.definition]

    def _pending(self, path: str) -> Container[str]:
        run = self.owned.get(path)
        return () if run is None else self.recorder.change(run).writes
