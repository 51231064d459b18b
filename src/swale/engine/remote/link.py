"""An engine's end of its exchange with one Dask worker. Every call goes by way of the scheduler.

The worker may work only until a time that the engine has given it: a reading of the worker's own clock,
plus some seconds. The engine got that reading after it was made, and counts the same seconds from then. So
when its `horizon` has passed, the attempts have ended, with no word from the worker and no common clock.
"""

import asyncio
import os
import shutil
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from msgspec.structs import asdict, replace

from swale.engine.local import StoreFiles
from swale.engine.remote import fences, wire
from swale.engine.remote.station import swale_pull, swale_push
from swale.errors import StoreError, SwaleError
from swale.operators.job import Job, Outcome, Stopped
from swale.store.logs import LogWriter

_IDLE_SECONDS = 60.0


class Carrier(Protocol):
    """What a link needs of its cluster."""

    term: float
    """How long a worker goes on without word from the engine."""
    lease_end: float
    """On the monotonic clock."""

    async def call(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """What a function gives in a worker, or None if the call has failed."""

    def reachable_since(self, moment: float) -> bool:
        """Whether the scheduler has answered all along."""


class _Attempt(NamedTuple):
    job: Job
    log: LogWriter
    outcome: asyncio.Future[Outcome]


class Link:
    """It is of use while `open`, and `serve` gives each attempt that was begun on it an outcome."""

    def __init__(self, carrier: Carrier, worker: str, files: StoreFiles, directory: Path) -> None:
        self.open = True
        self._carrier = carrier
        self._worker = worker
        self._files = files
        self._name = os.urandom(8).hex()
        self._folder = directory / self._name
        self._wire = wire.Wire(self._folder)
        self._attempts: dict[str, _Attempt] = {}
        self._shared: dict[str, tuple[Job, float]] = {}
        """By `Job.run_id`, the worker's model for the jobs of a node's members, and its last use."""
        self._transfers: set[asyncio.Task[None]] = set()
        self._heard = self._used = time.monotonic()
        self._horizon = self._heard + carrier.term
        self._unanswered = False
        self._greeted = asyncio.Event()

    def begin(self, ticket: str, job: Job, log: LogWriter) -> asyncio.Future[Outcome]:
        """Hand over a job."""
        attempt = self._attempts[job.name] = _Attempt(job, log, asyncio.get_running_loop().create_future())
        self._wire.send(wire.Begin(ticket, job if job.item is None else self._as_member(job)))
        return attempt.outcome

    def send(self, message: wire.Stop | wire.Kill | wire.Dismiss) -> None:
        """Tell the worker, if it can be reached."""
        self._wire.send(message)

    def leave(self) -> None:
        """Let the worker go. No attempt may be left."""
        if self.open:
            self.open = False
            self._wire.send(wire.Leave())

    async def serve(self) -> None:
        """Keep in touch until the link is left, or its horizon has passed."""
        talking = [asyncio.create_task(self._push()), asyncio.create_task(self._pull())]
        try:
            while (left := self._horizon - time.monotonic()) > 0:
                ended, _ = await asyncio.wait(talking, timeout=left, return_when=asyncio.FIRST_COMPLETED)
                if ended:
                    ended.pop().result()
                    break
        finally:
            self.open = False
            for task in *talking, *self._transfers:
                task.cancel()
            if self._attempts:
                await asyncio.sleep(self._horizon - time.monotonic())
            for attempt in self._attempts.values():
                attempt.outcome.set_result(self._interruption())
            shutil.rmtree(self._folder, ignore_errors=True)

    def _as_member(self, job: Job) -> wire.Member:
        """The node, its inputs and the run's params can all be large, so they are sent once."""
        member = wire.Member(job.run_id, job.attempt, job.key, job.task, job.name, job.item, job.waited)
        model = self._shared.get(job.run_id)
        # Members are given the same objects, which compare at once.
        if model is None or replace(model[0], **asdict(member)) != job:
            self._wire.send(wire.Share(job.run_id, job))
        self._shared[job.run_id] = job, time.monotonic()
        return member

    def _forget_unused(self) -> None:
        now, live = time.monotonic(), {attempt.job.run_id for attempt in self._attempts.values()}
        for run_id, (job, used) in list(self._shared.items()):
            if run_id in live:
                self._shared[run_id] = job, now
            elif now - used > self._carrier.term:
                del self._shared[run_id]
                self._wire.send(wire.Share(run_id, None))

    def _interruption(self) -> Stopped:
        if self._unanswered and self._carrier.reachable_since(self._heard):
            return Stopped(f"its Dask worker, {self._worker}, was lost", lost=True)
        return Stopped(f"the engine lost touch with its Dask worker, {self._worker}")

    async def _push(self) -> None:
        carrier, beat = self._carrier, self._carrier.term / 10
        received, reading = 0, None
        while self.open or self._wire.backlog:
            offset, data, until = 0, b"", None
            if reading is not None:
                offset, data = await self._wire.take(received, beat if self.open else 0)
                until = self._grant(reading)
            answer = None
            if until is not None or reading is None:
                answer = await carrier.call(self._worker, swale_push, self._name, offset, data, until)
            self._unanswered = answer is None
            if answer is not None:
                (received, reading), self._heard = answer, time.monotonic()
                self._greeted.set()
            elif self.open:
                await asyncio.sleep(beat)
            else:
                return
            self._forget_unused()
            if not self._attempts and self._heard - self._used > _IDLE_SECONDS:
                self.leave()

    def _grant(self, reading: float) -> float | None:
        """Until when the worker may go on. None if that cannot be noted for whoever takes over."""
        seconds = min(self._carrier.term, self._carrier.lease_end - self._heard)
        horizon = max(self._horizon, self._heard + seconds)
        try:
            fences.write(self._folder, horizon, [attempt.job.task for attempt in self._attempts.values()])
        except OSError:
            return None
        self._horizon = horizon
        return reading + seconds

    async def _pull(self) -> None:
        carrier, line = self._carrier, self._wire
        await self._greeted.wait()
        while True:
            answer = await carrier.call(self._worker, swale_pull, self._name, line.received, carrier.term / 5)
            if answer is None:
                await asyncio.sleep(carrier.term / 10)
                continue
            for message in line.feed(*answer):
                match message:
                    case wire.Logged(attempt, data):
                        self._attempts[attempt].log.write(data)
                    case wire.Ended(attempt, outcome):
                        self._used = time.monotonic()
                        self._attempts.pop(attempt).outcome.set_result(outcome)
                    case wire.Fetch(transfer, blob):
                        self._move(transfer, self._fetch(transfer, blob))
                    case wire.Keep(transfer, blob):
                        self._move(transfer, self._keep(transfer, blob))

    async def _fetch(self, transfer: int, blob: str) -> None:
        await self._wire.send_file(transfer, await self._files.fetch(blob))

    async def _keep(self, transfer: int, blob: str) -> None:
        try:
            await self._files.keep(blob, self._wire.whole_file(transfer))
        finally:
            with suppress(OSError):
                self._wire.file(transfer).unlink()

    def _move(self, transfer: int, work: Coroutine[Any, Any, None]) -> None:
        def answer(task: asyncio.Task[None]) -> None:
            self._transfers.discard(task)
            if not task.cancelled():
                error = task.exception()
                transient = isinstance(error, StoreError) or not isinstance(error, SwaleError)
                self._wire.send(wire.Moved(transfer, None if error is None else str(error), transient))

        task = asyncio.create_task(work)
        self._transfers.add(task)
        task.add_done_callback(answer)
