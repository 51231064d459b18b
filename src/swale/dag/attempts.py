"""Runs a `Dag`'s attempts in this process: its own functions directly, and the rest by their operators."""

import asyncio
import contextvars
import os
from collections.abc import Callable, Mapping

from swale.dag.calling import Calling
from swale.dag.scratch import ConsoleLog, Scratch
from swale.dag.threads import Threads
from swale.definition.python.signature import Function
from swale.operators.host import Host
from swale.operators.job import Job, Outcome, RunInfo, Stopped
from swale.operators.perform import Performance
from swale.operators.python.calls import call_of, run_of
from swale.operators.python.invocation import Invocation
from swale.operators.registry import OperatorSet

Done = Callable[[Job, Outcome, BaseException | None], None]
"""Is given the outcome, and what the function raised."""

_STOPPED = Stopped("it was told to stop")


class Attempts:
    """The live attempts of one run, on the running loop."""

    def __init__(
        self,
        functions: Mapping[str, Function | None],
        operators: OperatorSet,
        run: RunInfo,
        scratch: Scratch,
        done: Done,
    ) -> None:
        self._functions = functions
        self._operators = operators
        self._run = run_of(run)
        self._scratch = scratch
        self._done = done
        self._threads = Threads(asyncio.get_running_loop())
        self._context = contextvars.copy_context()
        """The caller's. Each attempt gets a copy, so none sees the variables that another has set."""
        self._host: Host | None = None
        self.live: dict[str, Calling | Performance] = {}
        """By `Job.task`."""

    def start(self, job: Job) -> None:
        """Begin an attempt. `done` is called once, later."""
        function = self._functions[job.node.name]
        if function is None:
            if self._host is None:
                folder = os.path.join(self._scratch, "attempts")
                self._host = Host(self._operators, folder, ConsoleLog, self._scratch)
            performance = Performance(job, self._host)
            self.live[job.task] = self._context.copy().run(performance.begin, self._performed)
        else:
            call = call_of(job)
            call.tables = self._scratch.tables
            invocation = Invocation(function, call, self._run, self._scratch)
            self.live[job.task] = Calling(job, invocation, self._context.copy(), self._threads, self._called)

    def stop(self, task: str) -> None:
        """End the attempt of that `Job.task`, if there is one."""
        if task in self.live:
            self.live[task].stop(_STOPPED)

    def signal(self) -> None:
        """Set the token of every function that runs. Any thread may call this."""
        for attempt in list(self.live.values()):
            if isinstance(attempt, Calling):
                attempt.invocation.token.cancel()

    async def close(self) -> None:
        """Release the threads and the processes."""
        self._threads.close()
        if self._host is not None:
            await self._host.close()

    def _performed(self, job: Job, outcome: Outcome) -> None:
        self._called(job, outcome, None, {})

    def _called(self, job: Job, outcome: Outcome, error: BaseException | None, files: dict[str, str]) -> None:
        del self.live[job.task]
        if files:
            self._scratch.tables.update(files)
        self._done(job, outcome, error)
