"""What a node may have to wait for or be judged by after its upstreams, and before it is ready."""

from contextlib import suppress

import msgspec

from swale.definition.graph import Node
from swale.engine.attempts import DEATHS, too_many_deaths
from swale.engine.events import Notice
from swale.engine.inputs import Arrived, Inputs, Piece, describe_missing
from swale.engine.jobs import give_inputs, new_job, provenance
from swale.engine.mapping import Mapping
from swale.engine.recording import BLANK, Recorder
from swale.engine.run import Run
from swale.engine.steps import apply_outcome, pass_gate
from swale.engine.world import NEVER, Chore, World
from swale.errors import UserError
from swale.flow import TaskState
from swale.operators.job import Failed, Skipped
from swale.store.ledger import Damaged
from swale.store.records import NodeRecord

FENCE_SECONDS = 60.0
ORPHANS = "it waits for the processes of its interrupted attempt to end"
_FENCE_POLL = 0.02
_INPUT_POLL = 0.5
_SECONDS_PER_WATCH = 20e-6


class _Held(msgspec.Struct):
    since: float
    fenced: bool
    watch: dict[str, bytes | None]


class Gates(Chore):
    """Decides for tasks at their gates, and as a chore looks again at those that it holds."""

    period = NEVER

    def __init__(self, world: World, recorder: Recorder, mapping: Mapping, inputs: Inputs) -> None:
        super().__init__(world)
        self._recorder = recorder
        self._mapping = mapping
        self._inputs = inputs
        self._held: dict[TaskState, _Held] = {}
        self._orphans: tuple[object, dict[str, set[str]]] = (None, {})
        self._looked = 0.0
        self.released: list[Run] = []
        """Runs that have tasks at their gates again."""
        recorder.on_asset.append(lambda run, asset: recorder.change(run).then.append(self._soon))

    def attend(self, run: Run, task: TaskState) -> None:
        """Hold the task, end it without an attempt, expand it, or let it be ready."""
        node = run.graph.by_name[task.id]
        before = self._held.pop(task, None)
        try:
            if not (self._fenced(run, task, before) or self._lacks_inputs(run, task, node, before)):
                self._decide(run, task, node)
        except (UserError, Damaged) as error:
            self._end(run, task, node, Failed(str(error), final=True))

    def recall(self, task: TaskState) -> bool:
        """Send a task that is about to start back to its gate, if an input has changed since it passed."""
        run: Run = task.run.data
        entries = run.graph.by_name[task.id].inputs
        if not entries or run.arrived_at[task.id] == self.world.turn.monotonic:
            return False
        with suppress(UserError, Damaged):
            found = {entry.key: self._inputs.gather(run.record, run.blueprint, entry) for entry in entries}
            if found == run.arrived[task.id]:
                return False
        run.scheduler.close_gate(task.id, run.state)
        return True

    def forget(self, run: Run) -> None:
        """The run's state is no longer in use."""
        if self._held and not run.state.settled:
            for name in run.graph.by_name:
                self._held.pop(run.state.tasks[name], None)

    def run(self) -> None:
        self._looked = self.world.turn.monotonic
        self._held = {task: held for task, held in self._held.items() if task.at_gate}
        watched = {key: raw for held in self._held.values() for key, raw in held.watch.items()}
        now = dict(zip(watched, self.world.store.get_many(list(watched)), strict=True)) if watched else {}
        for task, held in self._held.items():
            if not held.watch or any(now[key] != raw for key, raw in held.watch.items()):
                task.run.at_gate.append(task)
                self.released.append(task.run.data)
        if self._held:
            self.wake(_INPUT_POLL)

    def _soon(self) -> None:
        """An asset is on record, so look again: less often, the more there is to look at."""
        if self._held:
            self.wake(self._looked + len(self._held) * _SECONDS_PER_WATCH - self.world.turn.monotonic)

    def _decide(self, run: Run, task: TaskState, node: Node) -> None:
        record: NodeRecord = task.data or BLANK
        if record.deaths >= DEATHS:
            self._end(run, task, node, too_many_deaths("its engine died"))
            return
        if record.recheck and record.made is not None and record.last is not None:
            made = provenance(run, node)
            if (made.fingerprint, made.inputs) == (record.made.fingerprint, record.made.inputs):
                run.scheduler.finish(task.id, run.state)
                task.attempts = record.last.number
                self._recorder.write(run, task, rerun=record.rerun, ended=record.ended, members_from=0)
                return
        verdict = None
        if node.when is not None or node.each is not None:
            from swale.operators.scope import scope_of

            job = give_inputs(new_job(run, task, node), run, self._recorder, self.world.ledger)
            verdict = pass_gate(node, scope_of(job, self.world.environ))
        if verdict is None:
            run.scheduler.open_gate(task.id, run.state)
        elif isinstance(verdict, list):
            self._mapping.expand(run, task, node, verdict)
        else:
            self._end(run, task, node, verdict)

    def _end(self, run: Run, task: TaskState, node: Node, outcome: Failed | Skipped) -> None:
        if isinstance(outcome, Failed):
            from swale.operators.masking import mask

            outcome = Failed(mask(outcome.error, self.world.environ, run.blueprint.secrets), final=True)
        apply_outcome(run.scheduler, task, node, outcome)
        made = provenance(run, node) if isinstance(outcome, Skipped) else (task.data or BLANK).made
        self._recorder.write(run, task, made=made)

    def _fenced(self, run: Run, task: TaskState, before: _Held | None) -> bool:
        engine = task.data and task.data.fence
        if not engine:
            return False
        turn = self.world.turn
        if self._orphans[0] is not turn:
            self._orphans = (turn, {})
        if engine not in self._orphans[1]:
            self._orphans[1][engine] = self.world.executor.orphans(engine)
        name = f"{run.path}/{task.id}"
        if not any(other == name or other.startswith(f"{name}.") for other in self._orphans[1][engine]):
            if task.detail == ORPHANS:
                task.detail = None
            return False
        since = before.since if before and before.fenced else turn.monotonic
        if turn.monotonic - since >= FENCE_SECONDS:
            raise UserError(
                f"processes of its interrupted attempt still run after {FENCE_SECONDS:.0f}s, and another "
                "attempt must not overlap them: end them or let them finish, then run it again"
            )
        self._held[task] = _Held(since, True, {})
        self.wake(min(_FENCE_POLL + (turn.monotonic - since) / 10, _INPUT_POLL))
        if before is None:
            run.scheduler.hold(task.id, run.state, ORPHANS)
            self._recorder.write(run, task)
        return True

    def _lacks_inputs(self, run: Run, task: TaskState, node: Node, before: _Held | None) -> bool:
        if not node.inputs:
            return False
        arrived: dict[str, Arrived] = {}
        for entry in node.inputs:
            found = self._inputs.gather(run.record, run.blueprint, entry)
            if isinstance(found, Piece):
                self._held[task] = _Held(0.0, False, found.watch)
                self.wake(_INPUT_POLL)
                reason = describe_missing(entry, [found])
                run.scheduler.hold(task.id, run.state, reason)
                if before is None and run.record.backfill is None:
                    self._recorder.change(run).events.append(
                        Notice(f"{run.record.graph}/{run.record.partition}: {task.id}: {reason}")
                    )
                return True
            arrived[entry.key] = found
        run.arrived[task.id], run.arrived_at[task.id] = arrived, self.world.turn.monotonic
        if before is not None:
            task.detail = None
        return False
