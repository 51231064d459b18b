"""An attempt of a function in this process: an `async` one as a task, and a plain one in a thread."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import Context
from inspect import iscoroutinefunction
from types import CoroutineType
from typing import Any

from swale.dag.threads import Threads
from swale.limits import OUTPUT_BYTES
from swale.operators.job import Failed, Job, Outcome, Stopped
from swale.operators.operator import Seconds
from swale.operators.outputs import TOO_DEEP, TOO_LARGE, too_deep
from swale.operators.python.calls import OVERDUE, outcome_of_reply
from swale.operators.python.invocation import Invocation, raised
from swale.operators.python.messages import Reply

MOMENT = 0.1
"""How long a function has to return once its token is set, before it is cancelled or left behind."""
GRACE = 1.0
"""How long it has if it watches the token, and how long a task that was cancelled has to unwind."""

Called = Callable[[Job, Outcome, BaseException | None, dict[str, str]], None]
"""Is given the outcome, what the function raised, and the files of the tables that it returned."""


class Calling:
    """A call under way. `called` is called once, later, even if the function never returns."""

    __slots__ = ("_called", "_context", "_interruption", "_job", "_loop", "_task", "_timer", "invocation")

    def __init__(
        self, job: Job, invocation: Invocation, context: Context, threads: Threads, called: Called
    ) -> None:
        """The function runs in `context`, which must be its own."""
        self._job = job
        self.invocation = invocation
        self._context = context
        self._loop = loop = threads.loop
        self._called: Called | None = called
        self._interruption: Failed | Stopped | None = None
        self._timer = None if job.node.timeout is None else loop.call_later(job.node.timeout, self._expire)
        self._task: asyncio.Task[None] | None = None
        if iscoroutinefunction(invocation.function):
            self._task = loop.create_task(self._await(None), context=context)
        else:
            threads.run(self._call_plainly, context, self._returned)

    def stop(self, outcome: Failed | Stopped) -> None:
        """Set the token. A function that does not watch it and returns at once still succeeds."""
        if self._interruption is None and self._called is not None:
            self._interruption = outcome
            self.invocation.token.cancel()
            self._later(MOMENT, self._press)

    async def _await(self, coroutine: Awaitable[Any] | None) -> None:
        """Await what a plain function has returned, or else call the `async` one."""
        invocation = self.invocation
        result: Reply | BaseException
        try:
            result = invocation.returned(await (coroutine or invocation.function(**invocation.arguments())))
        except KeyboardInterrupt, GeneratorExit:
            raise
        except BaseException as error:
            result = error
        self._end(result)

    def _call_plainly(self) -> Any:
        invocation = self.invocation
        try:
            value = invocation.function(**invocation.arguments())
            return value if type(value) is CoroutineType else invocation.returned(value)
        except BaseException as error:
            return error

    def _returned(self, result: Any) -> None:
        if type(result) is not CoroutineType:
            self._end(result)
        elif self._called is None:
            result.close()
        else:
            self._task = self._loop.create_task(self._await(result), context=self._context)

    def _end(self, result: Reply | BaseException | None) -> None:
        called, self._called = self._called, None
        if self._timer is not None:
            self._timer.cancel()
        if called is None:
            return
        interruption = self._interruption
        if interruption is None and self.invocation.token.cancelled:
            interruption = Stopped("it was cancelled")
        # One that watches its token may have returned because of it, with half a result.
        if isinstance(result, Reply) and not (
            isinstance(interruption, Failed) or (interruption and self.invocation.watches_cancel)
        ):
            refusal = TOO_LARGE if len(result.output) > OUTPUT_BYTES else too_deep(result.output) and TOO_DEEP
            called(self._job, refusal or outcome_of_reply(result), None, result.tables)
        elif interruption is not None:
            called(self._job, interruption, None, {})
        else:
            assert isinstance(result, BaseException)
            called(self._job, outcome_of_reply(raised(result)[0]), result, {})

    def _expire(self) -> None:
        self.stop(Failed(f"{OVERDUE} within {Seconds(self._job.node.timeout or 0)}", transient=True))

    def _press(self) -> None:
        if self.invocation.watches_cancel:
            self._later(GRACE - MOMENT, self._cancel)
        else:
            self._cancel()

    def _cancel(self) -> None:
        if self._task is None:  # A thread cannot be ended.
            self._end(None)
        else:
            self._task.cancel()
            self._later(GRACE, lambda: self._end(None))

    def _later(self, seconds: float, step: Callable[[], None]) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = self._loop.call_later(seconds, step)
