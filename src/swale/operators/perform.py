"""Performs a job on this machine. Every executor, local or remote, comes down to this."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Self

from msgspec.structs import replace

from swale.operators import tables
from swale.operators.attempt import Attempt
from swale.operators.groups import GRACE
from swale.operators.host import Host
from swale.operators.job import Failed, Job, Outcome, Stopped, Succeeded
from swale.operators.operator import Operator
from swale.operators.outputs import outcome_of, outcome_of_error

SIGNAL_HOLD = 1.0
"""How long a death by a signal that stops engines is kept back, in case the engine is sent it too."""

LEASE_ENDED = Stopped("the engine could not renew its lease on the store in time")
WOUND_DOWN = Stopped("the signal that stopped the engine ended it")

_LAST_TURN = 0.01
"""Even with no grace, an operator gets to see its cancellation."""

_STOPPING_STATUSES = frozenset(
    status for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM) for status in (-number, 128 + number)
)


class Performance:
    """A job under way: the operator works, what it left is released, and the outcome is delivered."""

    __slots__ = ("_attempt", "_done", "_held", "_operator", "_outcome", "_stopped", "_timer", "_work", "job")

    def __init__(self, job: Job, host: Host) -> None:
        self.job = job
        self._done: Callable[[Job, Outcome], None] | None = None
        self._operator: Operator[Any] | None = None
        self._work: asyncio.Future[Any] | None = None
        self._outcome: Outcome | None = None
        self._stopped: Stopped | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._held = False
        self._attempt: Attempt[Any] = Attempt(job, host, self)

    def prepare(self) -> None:
        """Do ahead of `begin` what leaves no trace if that never comes. A fault is met again there."""
        with suppress(Exception):
            self._read_params().anticipate(self._attempt)

    def begin(self, done: Callable[[Job, Outcome], None]) -> Self:
        """`done` is called once, later, when the job's processes are gone and its log is stored."""
        self._done = done
        try:
            work = _run(self._operator or self._read_params(), self._attempt)
        except (Exception, SystemExit) as error:
            work = self._attempt.host.loop.create_future()
            work.set_result(outcome_of_error(error, self._attempt))
        self._work = work
        work.add_done_callback(self._worked)
        return self

    def stop(self, stopped: Stopped, grace: float = GRACE) -> None:
        """End it, with that outcome unless it has succeeded. Its processes have `grace` to exit."""
        self._stopped = self._stopped or stopped
        if self._held:
            self._attempt.host.loop.call_soon(self._deliver)
        elif self._still_working():
            self._interrupt(self._stopped, grace)
        else:
            self._attempt.hurry(grace)

    def wind_down(self) -> None:
        """`Host.winding_down` was set, so an outcome that was kept back for that need wait no longer."""
        if self._held:
            self.stop(WOUND_DOWN)

    def expire(self, message: str) -> None:
        """Fail it for a timeout, unless it has ended."""
        if self._outcome is None and self._still_working():
            self._interrupt(outcome_of(Failed(message, transient=True), self._attempt), GRACE)

    def conclude(self) -> None:
        """Take the operator's result, if there is one."""
        if self._work is not None and self._work.done():
            self._worked(self._work)

    def _read_params(self) -> Operator[Any]:
        node = self.job.node
        operator, reader = self._attempt.host.operators.find(node.operator)
        self._attempt.params = reader.read(node.params)
        self._operator = operator
        return operator

    def _still_working(self) -> bool:
        if self._attempt.last_call is not None:
            self._attempt.last_call()
        return self._work is not None and not self._work.done()

    def _interrupt(self, outcome: Outcome, grace: float) -> None:
        """From here on the operator's result is ignored: a program may well exit with 0 on SIGTERM."""
        assert self._work is not None
        self._outcome = self._outcome or outcome
        self._work.cancel()
        self._attempt.abort(grace)
        if not self._work.done():
            # An operator that ignores its cancellation is left behind, when the shortest grace ends.
            loop = self._attempt.host.loop
            if self._timer is not None:
                grace = min(grace, self._timer.when() - loop.time())
                self._timer.cancel()
            self._timer = loop.call_later(max(grace, _LAST_TURN), self._worked, self._work)

    def _worked(self, work: asyncio.Future[Any]) -> None:
        if work.done() and not work.cancelled():
            work.exception()  # Or asyncio would report one that came too late to matter.
        if self._work is None:
            return
        self._work, attempt = None, self._attempt
        if self._timer is not None:
            self._timer.cancel()
            work.cancel()
        if self._outcome is None:
            try:
                result = outcome_of(work.result(), attempt)
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                result = outcome_of_error(error, attempt)
            self._outcome = LEASE_ENDED if any(group.fenced for group in attempt.groups) else result
            signalled = isinstance(self._outcome, Failed | Stopped) and any(
                group.status in _STOPPING_STATUSES for group in attempt.groups
            )
            if signalled and self._outcome is not LEASE_ENDED:
                attempt.release(self._hold)
                return
        attempt.release(self._deliver)

    def _hold(self) -> None:
        host = self._attempt.host
        if host.winding_down or self._stopped is not None:
            self._stopped = self._stopped or WOUND_DOWN
            self._deliver()
        else:
            self._held = True
            self._timer = host.loop.call_later(SIGNAL_HOLD, self._deliver)

    def _deliver(self) -> None:
        done, self._done = self._done, None
        if self._timer is not None:
            self._timer.cancel()
        if done is not None:
            outcome = self._outcome
            assert outcome is not None
            done(self.job, outcome if isinstance(outcome, Succeeded) else self._stopped or outcome)


def _run(operator: Operator[Any], attempt: Attempt[Any]) -> asyncio.Future[Any]:
    job, host = attempt.job, attempt.host
    # Making the masker can fail, and all that the attempt says later will need it.
    host.masker(job.run.secrets)
    if job.node.timeout is not None:
        attempt.limit(job.node.timeout)
    work: Awaitable[Any]
    if not operator.reads_markers and (attempt.inputs.mention_tables or tables.mentioned(job.item or b"")):
        work = _run_with_tables(operator, attempt)
    else:
        work = operator.run(attempt)
    if isinstance(work, asyncio.Future):
        return work
    task = host.loop.create_task(_contained(work), name=job.name)
    if asyncio.iscoroutine(work):
        # A task that is cancelled before its first step never awaits it.
        task.add_done_callback(lambda _: work.close())
    return task


async def _contained(work: Awaitable[Any]) -> Any:
    try:
        return await work
    except Exception, asyncio.CancelledError, GeneratorExit:
        raise
    except BaseException as error:
        # asyncio would let SystemExit end the loop.
        raise RuntimeError(repr(error)) from error


async def _run_with_tables(operator: Operator[Any], attempt: Attempt[Any]) -> Any:
    job = attempt.job
    names = {name for data in (*job.inputs.values(), job.item or b"") for name in tables.names(data)}
    paths = {name: await attempt.fetch(name) for name in sorted(names)}
    attempt.job = replace(
        job,
        inputs={key: tables.with_paths(data, paths.__getitem__) for key, data in job.inputs.items()},
        item=job.item and tables.with_paths(job.item, paths.__getitem__),
    )
    return await operator.run(attempt)
