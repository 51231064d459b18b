"""Applying requests, each exactly once and in order. A run's owner applies its own; a daemon, the rest."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from swale.engine.blueprints import Blueprint
from swale.engine.claims import require_served, unserved_pools
from swale.engine.new_runs import new_run, queue_run
from swale.engine.reruns import check_node_rerun, failed_nodes, next_instance, rerun, rerun_early
from swale.engine.run import Run
from swale.engine.runs import Runs
from swale.engine.selection import selected
from swale.engine.turn import Change
from swale.engine.world import Chore, World, log
from swale.errors import Refused, UserError
from swale.flow.status import RUNNING, UNSTARTED
from swale.store import keys
from swale.store.ledger import Seen
from swale.store.orders import (
    Answer,
    Cancel,
    CancelBackfill,
    Complete,
    Request,
    Rerun,
    RunRequest,
    Start,
    read_request,
)
from swale.store.records import RunRecord, Version
from swale.store.writing import encode, put_run

_PER_TURN = 200

BackfillCanceller = Callable[[str, Change], Change | None]
"""Cancels a backfill and gives the change that records it: the one passed in, if it has no owner."""


class _Later(Exception):
    """The request is another engine's, or must wait for something that is under way."""


def _subjects(request: Request) -> set[str]:
    """The paths of the runs that a request concerns, or the id of its backfill."""
    if isinstance(request, CancelBackfill):
        return {request.backfill}
    named = request.partitions if isinstance(request, Start) else (request.partition,)
    return {keys.run_path(request.graph, partition) for partition in named}


class Requests(Chore):
    """A request, its effect and its answer change in one commit."""

    def __init__(self, world: World, runs: Runs, cancel_backfill: BackfillCanceller | None = None) -> None:
        super().__init__(world)
        self._runs = runs
        self._cancel_backfill = cancel_backfill
        self._daemon = world.options.kind == "daemon"

    def run(self) -> None:
        world = self.world
        taken: set[str] = set()
        applied = 0
        for key, raw in world.ledger.rows(keys.REQUESTS):
            name, request = key.removeprefix(keys.REQUESTS), read_request(raw)
            if request is None or world.store.get(keys.ANSWERS + name) is not None:
                if self._daemon:
                    self.contest(Change({key: raw}, {key: None}))
                continue
            # A later request for the same run must see what this one has done.
            paths = _subjects(request)
            answered = False
            if taken.isdisjoint(paths):
                with world.tolerating_damage():
                    answered = self._answer(name, request, Change({key: raw}))
            # A firing may wait for a run to settle, and must not keep a user from cancelling that run.
            if answered or not isinstance(request, Complete):
                taken |= paths
            applied += answered
            if applied >= _PER_TURN:
                break
        if applied:
            self.wake()

    def _answer(self, name: str, request: Request, contested: Change) -> bool:
        """`contested` collects the checks of what was read, for an answer that no run's change carries."""
        refused = False
        try:
            if isinstance(request, Start):
                change, text = contested, self._start(request, contested)
            elif isinstance(request, CancelBackfill):
                change, text = self._end_backfill(request, contested), "cancelled"
            else:
                change, text = self._change_run(request, contested)
        except _Later:
            return False
        except UserError as error:
            change, text, refused = Change(contested.checks), str(error), True
            contested = change
        if change is not contested and change is not self.world.turn.own:
            # It rides on a claim. Until that lands the run is anyone's, and so is the request.
            change.checks[keys.REQUESTS + name] = contested.checks[keys.REQUESTS + name]
            change.undo.append(self.wake)
        change.writes[keys.REQUESTS + name] = None
        change.writes[keys.ANSWERS + name] = encode(Answer(text, self.world.turn.now, refused))
        change.then.append(partial(log.info, "request %s: %s%s", name, "refused, " * refused, text))
        if change is contested:
            change.then.append(self.world.signal)
            self.contest(change)
        return True

    def _end_backfill(self, request: CancelBackfill, contested: Change) -> Change:
        change = self._cancel_backfill and self._cancel_backfill(request.backfill, contested)
        if change is None:
            raise _Later
        return change

    def _start(self, request: Start, change: Change) -> str:
        world = self.world
        if not self._daemon:
            raise _Later
        version = self._adopted(request.graph)
        blueprint = world.blueprints[version.definition]
        schedule = world.ledger.schedule(request.schedule).record if request.schedule else None
        if (
            schedule
            and schedule.overlap == "skip"
            and world.store.scan(keys.schedule_runs(schedule.id), limit=1)
        ):
            raise Refused(f"schedule `{schedule.id}` skips overlaps, and one of its runs has not settled")
        partitions = list(dict.fromkeys(map(blueprint.grid.key, request.partitions)))
        found = world.ledger.runs([keys.run_path(request.graph, partition) for partition in partitions])
        started = []
        for partition, seen in zip(partitions, found, strict=True):
            old = seen.record
            if old is None or old.expired:
                name, now = world.ids.new(), world.turn.now
                run = new_run(blueprint, version, partition, name, now, "request", request.params, schedule)
                queue_run(change, world.ledger, seen.expect(change), run)
            elif old.settled is None and old.owner is None and not old.for_daemon:
                put_run(change, seen.expect(change), replace(old, for_daemon=True))
                change.signal = True
            else:
                continue
            started.append(partition)
        return f"started {', '.join(started)}" if started else "every partition has a graph run"

    def _adopted(self, graph: str) -> Version:
        record = self.world.ledger.graph(graph).record
        if record and record.published != record.adopted and record.refusal is None:
            raise _Later
        if record is None or record.adopted is None:
            why = f": {record.refusal}" if record and record.refusal else ""
            raise Refused(f"graph `{graph}` does not have an adopted definition{why}")
        return record.adopted

    def _change_run(self, request: RunRequest, contested: Change) -> tuple[Change, str]:
        world, runs = self.world, self._runs
        path = keys.run_path(request.graph, request.partition)
        run = runs.owned.get(path)
        if run is not None:
            if run.closed:
                self.wake()
            if run.closed or (isinstance(request, Complete) and run.record.select):
                raise _Later
            if run.claim is not None:
                contested.checks.update(run.claim.checks)
            record = self._wanted(request, run.record)
            self._check(request, run)
            if record.version != run.record.version:
                _check_movable(run, request, world.blueprints[record.version.definition])
                runs.revise(run, record)
        else:
            seen = world.ledger.run(path)
            if not self._daemon or (seen.record and seen.record.owner):
                raise _Later
            seen.expect(contested)
            run = self._claim(request, seen)
        runs.touch(run)
        return runs.recorder.change(run), self._apply(request, run)

    def _claim(self, request: RunRequest, seen: Seen[RunRecord]) -> Run:
        """Look before claiming, so that a refused request leaves the run as it is."""
        world, old = self.world, seen.record
        if old is None or (old.expired and not isinstance(request, Complete)):
            kind = "an active run" if isinstance(request, Cancel) else "a run"
            raise Refused(f"graph `{request.graph}` does not have {kind} for partition `{request.partition}`")
        record = self._wanted(request, old)
        blueprint = world.blueprints[record.version.definition]
        if unserved_pools(blueprint.graph, world.options.pools) and not isinstance(request, Cancel):
            require_served(world, blueprint.graph)
            raise _Later
        self._check(request, Run(record, blueprint).look(world.ledger, world.clock, live=False), old)
        return self._runs.open(seen, replace(record, for_daemon=True, backfill=None))

    def _wanted(self, request: RunRequest, record: RunRecord) -> RunRecord:
        """The run's record as the request needs it."""
        if isinstance(request, Complete):
            return replace(record, select=()) if record.select else record
        if isinstance(request, Rerun) and request.current:
            version = self._adopted(request.graph)
            self.world.blueprints[version.definition].grid.key(record.partition)
            return replace(record, version=version)
        return record

    def _check(self, request: RunRequest, run: Run, stored: RunRecord | None = None) -> None:
        unsettled = (stored or run.record).settled is None
        if isinstance(request, Cancel):
            if not unsettled or run.state.cancelled:
                raise Refused(
                    f"graph `{request.graph}` does not have an active run for partition `{request.partition}`"
                )
        elif isinstance(request, Rerun):
            if request.node is not None:
                check_node_rerun(run, request.node)
            elif not (request.current or failed_nodes(run) or run.state.cancelled or (stored and unsettled)):
                raise Refused(
                    f"{request.graph}/{request.partition} has no failed node: name the node to run again"
                )
        elif not (unsettled or run.record.partial or rerun_early(run)):
            raise Refused("the run has left nothing undone")

    def _apply(self, request: RunRequest, run: Run) -> str:
        if isinstance(request, Cancel):
            run.scheduler.cancel(run.state)
            return "cancelled"
        if isinstance(request, Complete):
            names = rerun_early(run)
        elif request.node is None:
            names = rerun(run, "failed", self._runs.inputs)
        else:
            names = [request.node]
            # The move to another definition may have reopened it already.
            if run.state.status(request.node) not in UNSTARTED:
                run.scheduler.rerun(request.node, run.state)
        more = f" and {len(names) - 20} more" if len(names) > 20 else ""
        return (
            f"submitted {', '.join(next_instance(run, name) for name in names[:20])}{more}"
            if names
            else "resumed"
        )


def _check_movable(run: Run, request: RunRequest, to: Blueprint) -> None:
    """An attempt in flight belongs to its node as it is defined now."""
    nodes, select = to.graph.by_name, run.record.select
    if isinstance(request, Rerun) and (wanted := request.node) is not None:
        if wanted not in nodes:
            raise Refused(f"the published definition of `{request.graph}` does not have a node `{wanted}`")
        if select and wanted not in selected(to.tasks, select):
            raise Refused(f"in the published definition, node `{wanted}` is outside the run's --select")
    for name, node in run.graph.by_name.items():
        task = run.state.tasks[name]
        if task.status is RUNNING and (task.stopping or nodes.get(name) != node):
            raise Refused(
                f"node `{name}` is running, and differs in the published definition: "
                "wait for it to end, or cancel the run"
            )
