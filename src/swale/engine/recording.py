"""Writing a task's record from its state in the scheduler."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from swale.definition.graph import Node
from swale.engine.events import NodeEvent
from swale.engine.run import Run
from swale.engine.turn import Change
from swale.engine.world import World
from swale.flow import TaskState
from swale.flow.status import OPEN, RECORDED, SKIPPED, SUCCEEDED, UNSTARTED, WAITING, Status
from swale.operators.job import Succeeded
from swale.store import keys
from swale.store.records import UNDER_WAY, AttemptRecord, NodeRecord, Output
from swale.store.writing import encode

BLANK = NodeRecord()
_INLINE_BYTES = 4096
_NULL = Output()


class Recorder:
    """Keeps the store in step with the runs that an engine owns."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.on_asset: list[Callable[[Run, str], None]] = []
        """Told when a node that makes or checks an asset has succeeded or was skipped."""

    def change(self, run: Run) -> Change:
        """Where the run's writes of this turn go."""
        return run.claim or self._world.turn.own

    def write(self, run: Run, task: TaskState, **changes: Any) -> NodeRecord:
        """Record the task as it stands, with `changes` to what the scheduler does not know."""
        old: NodeRecord = task.data or BLANK
        state, detail, skip_cause = task.status, task.detail, task.skip_cause
        if skip_cause == "unselected":
            state, detail, skip_cause = WAITING, None, None
        elif state in UNSTARTED:
            state = WAITING
        if old.superseded or old.recheck or task.attempts < old.attempts or old.state in RECORDED:
            old = _carried_over(old, state, task.attempts)
        if state is SKIPPED:
            changes.setdefault("made", None)
        if state not in OPEN:
            changes.setdefault("ended", self._world.turn.now)
        record = task.data = replace(
            old,
            state=state,
            attempts=task.attempts,
            failures=task.failures,
            # msgspec leaves out a float only if it is the default itself.
            not_before=task.not_before or BLANK.not_before,
            detail=detail,
            skip_cause=skip_cause,
            cancelled_for=task.cancelled_for,
            saw_blocked=tuple(sorted(task.saw_blocked)) if task.saw_blocked else (),
            **changes,
        )
        change, name = run.claim or self._world.turn.own, task.task.id
        change.writes[keys.task_record(run.path, name, task.index)] = encode(record)
        change.events.append(NodeEvent(run.record.graph, run.record.partition, name, task.index, record))
        if (state is SUCCEEDED or state is SKIPPED) and task.parent is None:
            self.announce(run, run.graph.by_name[name])
        return record

    def announce(self, run: Run, node: Node) -> None:
        """The asset that the node makes or checks may be there now."""
        if asset := node.produces or node.checks:
            for tell in self.on_asset:
                tell(run, asset)

    def sync(self, run: Run, task: TaskState) -> None:
        """Record what befell a task as a consequence of something else."""
        old: NodeRecord | None = task.data
        if task.outdated:
            # On record at once, so that the attempt is not resumed as it was if the engine dies first.
            self.write(run, task, superseded=True, polls=0, deaths=0, rerun=task.data.rerun)
            return
        if old is None and (task.status in UNSTARTED or task.skip_cause == "unselected"):
            return
        if task in run.amended:
            run.amended.remove(task)
        elif old and (old.state, old.attempts, old.skip_cause) == (
            task.status,
            task.attempts,
            task.skip_cause,
        ):
            return
        run.expansions.pop(task.id, None)
        last = old and old.last
        if last and last.state in UNDER_WAY:
            self.write(run, task, last=replace(last, state="cancelled", ended=self._world.turn.now))
        else:
            self.write(run, task)

    def new_attempt(self, run: Run, task: TaskState, rerun: int) -> AttemptRecord:
        """The attempt that the task has just begun. The one before it goes to the history."""
        last: AttemptRecord | None = task.data and task.data.last
        if last is not None:
            self._archive(run, keys.task(task.task.id, task.index), last)
        serial = 1 + (run.record.forgotten if last is None else last.serial)
        return AttemptRecord(
            serial, task.attempts, self._world.turn.now, "running", rerun, self._world.engine
        )

    def remove(self, run: Run, node: str, record: NodeRecord, members: Mapping[int, NodeRecord]) -> None:
        """A node has left the run's definition. Should it come back, no attempt's name is used again."""
        writes, forgotten = self.change(run).writes, run.record.forgotten
        for index, past in (-1, record), *members.items():
            writes[keys.task_record(run.path, node, index)] = None
            if past.last is not None:
                self._archive(run, keys.task(node, index), past.last)
                forgotten = max(forgotten, past.last.serial)
        run.record = replace(run.record, forgotten=forgotten)

    def _archive(self, run: Run, task: str, last: AttemptRecord) -> None:
        if last.state in UNDER_WAY:
            last = replace(last, state="cancelled", ended=last.ended or self._world.turn.now)
        self.change(run).writes[keys.history(run.path, task, last.serial)] = encode(last)

    def keep_output(self, run: Run, attempt: str, outcome: Succeeded) -> Output:
        """The output as its attempt's record holds it."""
        data = outcome.output
        if data == b"null" and not outcome.overlong:
            return _NULL
        writes = self.change(run).writes
        if outcome.masked is not None:
            writes[keys.output(attempt, masked=True)] = outcome.masked
        inline = len(data) <= _INLINE_BYTES
        if not inline:
            writes[keys.output(attempt)] = data
        return Output(
            data.decode() if inline else None, len(data), outcome.masked is not None, outcome.overlong
        )

    def output(self, run: Run, task: TaskState, *, masked: bool = False) -> bytes:
        """The output of a task that has succeeded, even if that was in this very turn."""
        output: Output = task.data.last.output
        masked = masked and output.masked
        if output.text is not None and not masked:
            return output.text.encode()
        name = run.attempt_name(task)
        pending = self.change(run).writes.get(keys.output(name, masked=masked))
        return pending or self._world.ledger.output(name, output, masked=masked)


def _carried_over(old: NodeRecord, state: Status, attempts: int) -> NodeRecord:
    """What goes on from a record when its task, which may have been reopened, comes to `state`."""
    if not old.superseded and (attempts < old.attempts or (old.state in RECORDED and state is not old.state)):
        remade = old.state is SUCCEEDED and old.members is not None
        members_from = old.rerun + 1 if remade else old.members_from
        old = replace(old, superseded=True, polls=0, deaths=0, members_from=members_from)
    if state is WAITING:
        return old
    if state is SKIPPED:
        return replace(old, recheck=False)
    return replace(old, recheck=False, superseded=False, rerun=next_rerun(old))


def interrupted(record: NodeRecord, now: float) -> NodeRecord:
    """The record of an attempt that was running when its engine went."""
    assert record.last is not None
    last = replace(record.last, state="interrupted", ended=now, error="its engine died")
    if record.superseded:
        record = replace(record, attempts=0, failures=0, cancelled_for=None)
    # A mapped node only waits for its members, and they count their own.
    deaths = record.deaths + 1 if record.members is None else 0
    return replace(record, state=WAITING, last=last, deaths=deaths, fence=last.engine)


def next_rerun(record: NodeRecord | None) -> int:
    """The rerun that a node's next start belongs to."""
    return 0 if record is None else record.rerun + record.superseded


def instance_id(graph: str, partition: str, node: str, rerun: int) -> str:
    """The id of a task instance: one rerun of a node, over all its retries."""
    return f"{graph}-{partition}-{node}-r{rerun}"
