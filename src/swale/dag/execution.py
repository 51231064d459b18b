"""One run of a `Dag` in this process: the engine's scheduler and steps, with nothing recorded."""

import asyncio
import os
import time
from collections.abc import Mapping
from typing import Any

import msgspec

from swale.dag.attempts import Attempts
from swale.dag.jobs import Jobs
from swale.dag.result import NodeFailed, Result
from swale.dag.scratch import Scratch
from swale.definition.graph import Graph, Node
from swale.definition.python.signature import Function
from swale.engine.steps import apply_outcome, is_gathered, members_failure, pass_gate
from swale.engine.tasks import capacities, task_graph
from swale.errors import UserError
from swale.flow import OnFailure, ResourcePool, RunState, Scheduler, TaskState
from swale.flow.admission import ReadyQueue
from swale.flow.reasons import explain
from swale.flow.status import FAILED, RUNNING, SUCCEEDED
from swale.operators.job import Failed, Job, NotYet, Outcome, RunInfo, Succeeded
from swale.operators.python import parquet
from swale.operators.python.cancel import Cancelled, CancelToken
from swale.operators.python.contracts import decode
from swale.operators.python.invocation import BrokenContract
from swale.operators.registry import OperatorSet

# Raised again, these would be taken for the end of the process, of a task or of a generator.
_SIGNALS = (SystemExit, asyncio.CancelledError, StopIteration, StopAsyncIteration, GeneratorExit)


class _Progress(msgspec.Struct, gc=False):
    """What is kept of a task between its attempts."""

    started: float = 0.0
    spent: float = 0.0
    first_poll: float | None = None
    polls: int = 0


class _Expansion(msgspec.Struct):
    shared: Job
    items: list[bytes]
    size: int = 0


class Execution:
    """A run, from its first start to its `Result`. It is made and used on one loop."""

    def __init__(
        self,
        graph: Graph,
        functions: Mapping[str, Function | None],
        operators: OperatorSet,
        run: RunInfo,
        given: dict[str, bytes],
        scratch: Scratch,
        parallelism: int,
    ) -> None:
        self._began = time.monotonic()
        self._nodes = graph.by_name
        self._scratch = scratch
        self._parallelism = parallelism
        pool = ResourcePool(dict.fromkeys(graph.pools, parallelism) | capacities(graph))
        self._scheduler = scheduler = Scheduler(task_graph(graph), pool)
        self._state = scheduler.adopt(
            RunState(scheduler.graph, ReadyQueue(pool), scheduler.clock, id=graph.name)
        )
        self._jobs = Jobs(run, functions, given)
        self._attempts = Attempts(functions, operators, run, scratch, self._done)
        self._expansions: dict[str, _Expansion] = {}
        self._errors: dict[str, BaseException] = {}
        self._loop = asyncio.get_running_loop()
        self._ended: asyncio.Future[None] = self._loop.create_future()
        self._timer: asyncio.TimerHandle | None = None
        self._cancelled = False

    async def run(self, cancel: CancelToken | None) -> Result:
        """Raises the error that made the run fail fast, or `Cancelled`, with the result on it."""
        forget = None if cancel is None else cancel.on_cancel(self._cancel)
        try:
            self._advance()
            try:
                await asyncio.shield(self._ended)
            except asyncio.CancelledError:
                self._cancel()
                await self._ended
                raise
        finally:
            if forget is not None:
                forget()
            for task in list(self._attempts.live):
                self._attempts.stop(task)
            await self._attempts.close()
        result, tasks = self._result(), self._state.tasks
        fatal = [name for name in self._state.halted_by if tasks[name].task.on_failure is OnFailure.FAIL_FAST]
        if not fatal and not self._state.cancelled:
            return result
        error = (
            result.errors[fatal[0]] if fatal else Cancelled(f"the run of `{self._state.id}` was cancelled")
        )
        # Not `setattr`, which a frozen dataclass refuses.
        vars(error)["result"] = result
        raise error

    def _cancel(self) -> None:
        """Any thread may call this."""
        self._cancelled = True
        self._attempts.signal()
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._advance)

    def _done(self, job: Job, outcome: Outcome, error: BaseException | None) -> None:
        self._advance((self._state.tasks[job.task], job.node, outcome, error))

    def _advance(self, ended: tuple[TaskState, Node, Outcome, BaseException | None] | None = None) -> None:
        if self._ended.done():
            return
        try:
            if self._cancelled and not self._state.cancelled:
                self._scheduler.cancel(self._state)
            if ended is not None:
                self._conclude(*ended)
            while self._attend() or self._start_ready():
                pass
            self._wait()
        except Exception as error:  # A bug of ours, which must not leave the caller waiting for ever.
            self._ended.set_exception(error)

    def _attend(self) -> bool:
        """Do one thing that the scheduler asks for, and say whether there was any."""
        state = self._state
        if state.to_stop:
            self._attempts.stop(state.to_stop.popleft().id)
        elif state.at_gate:
            if (task := state.at_gate.popleft()).at_gate:
                self._pass_gate(task, self._nodes[task.id])
        elif state.gathered:
            if is_gathered(task := state.gathered.popleft()):
                self._gather(task)
        else:
            return False
        return True

    def _start_ready(self) -> bool:
        """Start all that may start. True if one failed instead, which may change the rest."""
        state, attempts = self._state, self._attempts
        for name in self._scheduler.next_batch(state, self._parallelism - len(attempts.live)):
            task = state.tasks[name]
            self._scheduler.start(name, state)
            if task.parent is None:
                try:
                    job = self._jobs.of_node(task, self._nodes[name])
                except UserError as error:
                    self._conclude(task, self._nodes[name], Failed(str(error), final=True))
                    return True
            else:
                expansion = self._expansions[task.parent.id]
                job = self._jobs.of_member(task, expansion.shared, expansion.items[task.index])
            progress = task.data = task.data or _Progress()
            progress.started = time.monotonic()
            if progress.first_poll is not None:
                job.waited, job.key = progress.started - progress.first_poll, f"{job.key}-{progress.polls}"
            attempts.start(job)
        return False

    def _wait(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        if self._state.settled and not self._attempts.live:
            self._ended.set_result(None)
        elif (wake := self._scheduler.next_wake(self._state)) is not None:
            self._timer = self._loop.call_later(wake - self._scheduler.clock.now(), self._advance)

    def _pass_gate(self, task: TaskState, node: Node) -> None:
        from swale.operators.scope import scope_of

        try:
            verdict = pass_gate(node, scope_of(self._jobs.of_node(task, node), os.environ))
            if isinstance(verdict, list):
                shared = self._jobs.of_node(task, node, node.member_inputs)
                self._expansions[task.id] = _Expansion(shared, list(map(msgspec.json.encode, verdict)))
        except UserError as error:
            verdict = Failed(str(error), final=True)
        if verdict is None:
            self._scheduler.open_gate(task.id, self._state)
        elif isinstance(verdict, list):
            task.data = _Progress(time.monotonic())
            self._scheduler.expand(task.id, self._state, [task.new_member(at) for at in range(len(verdict))])
        else:
            self._conclude(task, node, verdict)

    def _gather(self, task: TaskState) -> None:
        members = task.members or []
        outputs = [self._jobs.outputs.pop(member.id, Succeeded()) for member in members]
        errors = [self._errors.pop(member.id) for member in members if member.id in self._errors]
        outcome = members_failure(members, self._expansions.pop(task.id).size)
        combined = outcome or Succeeded(
            b"[%b]" % b",".join(made.output for made in outputs),
            overlong=any(made.overlong for made in outputs),
        )
        self._conclude(task, self._nodes[task.id], combined, errors[0] if errors else None)

    def _conclude(
        self, task: TaskState, node: Node, outcome: Outcome, error: BaseException | None = None
    ) -> None:
        progress: _Progress | None = task.data
        if progress is not None and task.status is RUNNING:
            progress.spent += time.monotonic() - progress.started
            if isinstance(outcome, NotYet):
                progress.first_poll = progress.first_poll or progress.started
                progress.polls += 1
        if isinstance(outcome, Succeeded):
            self._jobs.outputs[task.id] = outcome
            if task.parent is not None:
                self._expansions[task.parent.id].size += len(outcome.output) + 1
        apply_outcome(self._scheduler, task, node, outcome)
        if task.status is FAILED and error is not None and not isinstance(error, (BrokenContract, *_SIGNALS)):
            self._errors[task.id] = error

    def _result(self) -> Result:
        state, scratch = self._state, self._scratch
        result = Result({}, state.statuses(), {}, {}, {}, time.monotonic() - self._began)
        now = self._scheduler.clock.now()

        def load(name: str, kind: parquet.Kind | None) -> Any:
            return parquet.read(name, scratch.file(name), kind)

        for name in self._nodes:
            task = state.tasks[name]
            result.durations[name] = task.data.spent if task.data else 0.0
            if task.status is SUCCEEDED:
                result.outputs[name] = decode(self._jobs.outputs[name].output, Any, load)
            elif task.status is FAILED:
                result.errors[name] = self._error(task)
            else:
                result.reasons[name] = explain(task, now).text
        return result

    def _error(self, task: TaskState) -> BaseException:
        error = self._errors.get(task.id)
        if error is None:
            return NodeFailed(f"node `{task.id}` failed: {task.detail}")
        members = (task.detail or "").partition(":")[0] if self._nodes[task.id].each else ""
        note = f"raised by node `{task.id}`{members and ': '}{members}"
        if note not in (notes := vars(error).setdefault("__notes__", [])):
            notes.append(note)
        return error
