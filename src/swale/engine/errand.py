"""`swale run`: the one run that a foreground engine is started for."""

from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from swale.engine.events import Event, NodeEvent, Notice, RunEvent, RunTakenUp
from swale.engine.reruns import rerun
from swale.engine.run import Run, run_params
from swale.engine.runs import Runs
from swale.engine.selection import require_inputs
from swale.engine.turn import Change
from swale.engine.world import Chore, World
from swale.errors import Refused, SwaleError
from swale.flow.reasons import explain
from swale.flow.status import OPEN
from swale.store import keys
from swale.store.ledger import Seen
from swale.store.records import NodeRecord, RunRecord, RunStatus, Version

_FOLLOW_SECONDS = 0.1
_SECONDS_PER_RECORD = 30e-6


class RunOrder(msgspec.Struct):
    """What was asked for, and how far that has got. It outlasts an engine that has to be replaced."""

    graph: str
    partition: str
    version: Version
    params: dict[str, Any] = {}
    select: tuple[str, ...] = ()
    rerun: Literal["failed", "stale", "all"] | None = None
    announced: bool = False
    joined: bool = False
    """The run has been seen under way, so however it settles is the answer."""
    shown: dict[str, NodeRecord] = {}
    error: SwaleError | None = None


class Errand(Chore):
    """Starts, resumes or reruns the run; or follows it while another process owns it."""

    def __init__(self, world: World, runs: Runs, order: RunOrder) -> None:
        super().__init__(world)
        self._runs = runs
        self._order = order
        self._path = keys.run_path(order.graph, order.partition)
        self._blueprint = world.blueprints[order.version.definition]
        self._said: set[str] = set()
        runs.on_settle.append(self._settled)

    def run(self) -> None:
        if (run := self._runs.owned.get(self._path)) is not None:
            self._say_what_holds(run)
        if run is not None or self.world.finished:
            return
        try:
            self._take_up(self.world.ledger.run(self._path))
        except SwaleError as error:
            self._order.error = error
            self.world.finished = True

    def _say_what_holds(self, run: Run) -> None:
        """A run that waits for a window or for other processes would otherwise seem to hang."""
        if run.closed or run.flights:
            return
        world = self.world
        held = [lane.heap[0][-1] for lane in world.queue.waiting() if lane.has_next()]
        reasons = [(task, explain(task, world.turn.now)) for task in held]
        texts = [f"{task.id}: {reason.text}" for task, reason in reasons if reason.kind == "window"]
        places, most = self._runs.places, run.graph.max_active_runs
        if places.is_queued(run) and places.taken(run.place_needed[0][0]) > most:
            texts.append(f"it is queued behind the graph's other runs: `max_active_runs` is {most}")
        for text in texts:
            if text not in self._said:
                self._said.add(text)
                world.turn.own.events.append(Notice(f"{run.record.graph}/{run.record.partition}: {text}"))

    def _take_up(self, seen: Seen[RunRecord]) -> None:
        world, order, record = self.world, self._order, seen.record
        if record is None:
            partitioned = self._blueprint.grid.partitioned
            fresh = RunRecord(
                order.graph, order.partition, world.ids.new(), order.version, world.turn.now, "run"
            )
            self._open(seen, replace(fresh, partitioned=partitioned, params=order.params), None)
            return
        if order.rerun is None:
            self._check_params(record)
        if record.owner is not None:
            self._follow(record)
        elif order.rerun is not None:
            self._open(seen, self._moved(record), order.rerun)
        elif record.settled is None:
            self._open(seen, record, None)
        elif not order.joined and record.state is RunStatus.FAILED:
            self._open(seen, self._moved(record), "failed")
        elif not order.joined and record.state is RunStatus.COMPLETE and record.partial:
            self._open(seen, self._moved(record), None)
        else:
            self._show(record, None)
            world.finished = True

    def _moved(self, record: RunRecord) -> RunRecord:
        """The run on the file as it is now."""
        declared = self._blueprint.graph.params
        given = record.params | self._order.params
        params = {name: value for name, value in given.items() if name in declared}
        return replace(
            record,
            version=self._order.version,
            params=params,
            partitioned=self._blueprint.grid.partitioned,
            for_daemon=record.for_daemon and record.settled is None,
        )

    def _open(self, seen: Seen[RunRecord], record: RunRecord, mode: str | None) -> None:
        world, order = self.world, self._order
        if order.select:
            tasks = world.blueprints[record.version.definition].tasks
            require_inputs(tasks, order.select, world.ledger.nodes(self._path))
        run = self._runs.open(seen, replace(record, select=order.select, backfill=None))
        if mode is not None:
            rerun(run, mode, self._runs.inputs)
        assert run.claim is not None
        run.claim.events[:0] = self._opening_events(run, new=seen.record is None)
        run.claim.then.append(self._opened)
        run.claim.undo.append(self.wake)

    def _opening_events(self, run: Run, *, new: bool) -> list[Event]:
        order, tasks = self._order, run.state.tasks
        roots = sum(not tasks[name].excluded for name in run.blueprint.tasks.roots()) if new else None
        events: list[Event] = []
        if not order.announced:
            events.append(RunTakenUp(order.graph, order.partition, len(run.graph.nodes), roots))
        for name, record in run.records().items():
            stays_ended = record.state is tasks[name].status and record.state not in OPEN
            if stays_ended and order.shown.get(name) != record:
                events.append(NodeEvent(order.graph, order.partition, name, -1, record))
        return events

    def _opened(self) -> None:
        order = self._order
        order.announced = order.joined = True
        order.rerun = None
        order.shown.clear()

    def _settled(self, run: Run, change: Change) -> None:
        change.then.append(lambda: setattr(self.world, "finished", True))

    def _follow(self, record: RunRecord) -> None:
        world, order = self.world, self._order
        if not world.ledger.is_alive(record.owner):
            world.signalled = True
            return
        owner = world.ledger.engine(record.owner)
        self._show(record, owner.label if owner else None)
        order.joined = True
        self.wake(_FOLLOW_SECONDS + len(order.shown) * _SECONDS_PER_RECORD)

    def _show(self, record: RunRecord, following: str | None) -> None:
        """Report the records that another engine has written."""
        world, order = self.world, self._order
        events, nodes = world.turn.own.events, world.blueprints[record.version.definition].graph.nodes
        if not order.announced:
            order.announced = True
            events.append(RunTakenUp(order.graph, order.partition, len(nodes), None, following))
        records = world.ledger.nodes(self._path)
        for node in nodes:
            if (found := records.get(node.name)) != order.shown.get(node.name) and found is not None:
                events.append(NodeEvent(order.graph, order.partition, node.name, -1, found))
        order.shown = records
        events.append(RunEvent(record))

    def _check_params(self, record: RunRecord) -> None:
        if not self._order.params:
            return
        its_blueprint = self.world.blueprints[record.version.definition]
        used = self._blueprint.graph.params | run_params(record, its_blueprint)
        for name, value in self._order.params.items():
            if used[name] != value:
                raise Refused(
                    f"{record.graph}/{record.partition} has a run with `{name}` = "
                    f"{msgspec.json.encode(used[name]).decode()}: pass --rerun stale to run again what "
                    "reads it, or --rerun all"
                )
