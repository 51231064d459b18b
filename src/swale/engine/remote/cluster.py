"""An engine's attempts on one Dask cluster: reaching the scheduler, and finding each attempt a seat."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

import distributed

import swale
from swale.engine.local import StoreFiles
from swale.engine.remote import fences, wire
from swale.engine.remote.link import Link
from swale.engine.world import NEVER, log
from swale.operators.job import Failed, Job, Outcome, Stopped
from swale.store.interface import Store
from swale.store.logs import LogWriter

_NEVER_BEGUN = Stopped("it was stopped while it waited for a Dask worker")
_GOODBYE_SECONDS = 1.0

OnWait = Callable[[str, str | None], None]
"""Told a `Job.name` and what that attempt waits for, and None once a worker has it."""


class _Unfit(Exception):
    """A worker cannot run swale's attempts."""


class Cluster:
    """It is made and used on one event loop, which is not the engine's."""

    def __init__(self, address: str, store: Store, engine: str, term: float, on_wait: OnWait) -> None:
        self.term = term
        self.lease_end = NEVER
        self._address = address
        self._store = store
        self._on_wait = on_wait
        self._directory = fences.directory(store.scratch, engine)
        self._mark = os.urandom(8).hex()
        self._serials = count()
        self._client: Any = None
        self._connected = asyncio.Event()
        self._trouble: str | None = None
        self._troubled = self._answered = 0.0
        self._tickets: dict[str, asyncio.Future[str]] = {}
        self._waiting: dict[str, asyncio.Task[Any]] = {}
        self._placed: dict[str, Link] = {}
        self._links: dict[str, Link] = {}
        self._serving: set[asyncio.Task[None]] = set()
        self._keeper = asyncio.create_task(self._stay_connected())

    def start(self, job: Job) -> asyncio.Task[Outcome]:
        """Begin an attempt. It waits for as long as there is no scheduler or no free worker."""
        writer = LogWriter(self._store, job.name)
        placing = self._waiting[job.name] = asyncio.create_task(self._place(job, writer))
        return asyncio.create_task(self._perform(job, placing, writer))

    def stop(self, attempt: str) -> None:
        """End an attempt."""
        if attempt in self._placed:
            self._placed[attempt].send(wire.Stop(attempt))
        elif attempt in self._waiting:
            self._waiting[attempt].cancel()

    def wind_down(self) -> None:
        """Give up the attempts that no worker has yet."""
        for placing in self._waiting.values():
            placing.cancel()

    def kill(self) -> None:
        """End every attempt now."""
        self.wind_down()
        for link in self._links.values():
            link.send(wire.Kill())

    async def close(self) -> None:
        """Let the workers and the scheduler go. No attempt may be left."""
        for link in self._links.values():
            link.leave()
        if self._serving:
            await asyncio.wait(self._serving, timeout=_GOODBYE_SECONDS)
        tasks = [self._keeper, *self._serving]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        with suppress(OSError):
            self._directory.rmdir()

    async def call(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """What a function gives in a worker, or None if the call has failed."""
        if self._client is None:
            return None
        try:
            async with asyncio.timeout(self.term / 2):
                return (await self._client.run(function, *arguments, workers=[worker]))[worker]
        except Exception as error:
            log.debug("a call to the Dask worker %s failed: %r", worker, error)
            return None

    def reachable_since(self, moment: float) -> bool:
        """Whether the scheduler has answered all along."""
        return self._troubled < moment < self._answered

    async def _perform(self, job: Job, placing: asyncio.Task[Any], writer: LogWriter) -> Outcome:
        outcome: Outcome
        try:
            told = None
            while not (await asyncio.wait([placing], timeout=self.term / 10))[0]:
                if told != (reason := self._obstacle()):
                    told = reason
                    writer.write(f"[swale: {reason}]\n".encode())
                    self._on_wait(job.name, reason)
            seat, ending = await placing
            if told is not None:
                self._on_wait(job.name, None)
            outcome = await ending
            seat.release()
        except asyncio.CancelledError:
            outcome = _NEVER_BEGUN
        except _Unfit as unfit:
            advice = f"install swale {swale.__version__} on each worker of {self._address}"
            outcome = Failed(f"a Dask worker cannot run it: {unfit}; {advice}", transient=True)
        del self._waiting[job.name]
        self._placed.pop(job.name, None)
        if (storing := writer.close()) is not None:
            await asyncio.wrap_future(storing)
        return outcome

    def _obstacle(self) -> str:
        if self._trouble is None and self._answered:
            return f"waiting for a worker of the Dask cluster {self._address}"
        return f"waiting to reach the Dask scheduler {self._address}"

    async def _place(self, job: Job, writer: LogWriter) -> tuple[Any, asyncio.Future[Outcome]]:
        """Ask for seats until one tells where it is, and give the job to that one alone."""
        while True:
            await self._connected.wait()
            ticket = f"swale_{job.run.graph}-{self._mark}{next(self._serials):08x}"
            found = self._tickets[ticket] = asyncio.get_running_loop().create_future()
            seats: list[Any] = []
            sitting = asyncio.create_task(self._sit(ticket, seats))
            try:
                await asyncio.wait([found, sitting], return_when=asyncio.FIRST_COMPLETED)
                if found.done():
                    link = self._placed[job.name] = self._link(found.result())
                    return seats.pop(), link.begin(ticket, job, writer)
                sitting.result()
            finally:
                del self._tickets[ticket]
                sitting.cancel()
                for seat in seats:
                    seat.release()
                    if found.done():
                        self._link(found.result()).send(wire.Dismiss(ticket))
            await asyncio.sleep(self.term / 10)

    async def _sit(self, ticket: str, seats: list[Any]) -> None:
        """Submit a seat, and return when it is gone."""

        # Being local, it is sent by value: a scheduler needs no swale, and a worker without it can say so.
        async def swale_seat(ticket: str, version: str) -> str | None:
            from distributed import get_worker

            try:
                from swale.engine.remote.station import sit

                await sit(get_worker(), ticket, version)
            except Exception as error:
                return str(error)
            return None

        try:
            seats.append(self._client.submit(swale_seat, ticket, swale.__version__, key=ticket, retries=0))
            problem = await seats[0]
        except Exception as error:
            log.warning(
                "the Dask cluster %s gave an attempt no seat, and is asked again: %r", self._address, error
            )
        else:
            if problem is not None:
                raise _Unfit(problem)

    def _announced(self, event: tuple[float, Any]) -> None:
        ticket, worker = event[1]
        found = self._tickets.get(ticket)
        if found is not None and not found.done():
            found.set_result(worker)
        elif self._mark in ticket:
            self._link(worker).send(wire.Dismiss(ticket))

    def _link(self, worker: str) -> Link:
        link = self._links.get(worker)
        if link is None or not link.open:
            link = self._links[worker] = Link(self, worker, StoreFiles(self._store), self._directory)
            self._links = {name: each for name, each in self._links.items() if each.open}
            task = asyncio.create_task(link.serve())
            self._serving.add(task)
            task.add_done_callback(self._serving.discard)
        return link

    async def _stay_connected(self) -> None:
        while True:
            try:
                await self._stay_with(self._new_client())
            except Exception as error:
                self._complain(str(error) or type(error).__name__)
            await asyncio.sleep(self.term / 10)

    def _new_client(self) -> Any:
        make: Callable[..., Any] = distributed.Client
        return make(
            self._address, asynchronous=True, set_as_default=False, timeout=self.term / 2, name="swale"
        )

    async def _stay_with(self, client: Any) -> None:
        """A client that reconnects by itself has lost its seats and its subscription, so it is replaced."""
        try:
            await client
            client.subscribe_topic(wire.TOPIC, self._announced)
            self._client, stream = client, client.scheduler_comm
            self._connected.set()
            while client.status == "running" and client.scheduler_comm is stream:
                await self._probe(client)
                await asyncio.sleep(self.term / 10)
            self._complain("the connection has closed")
        finally:
            self._client = None
            self._connected.clear()
            with suppress(Exception):
                await asyncio.wait_for(client.close(), _GOODBYE_SECONDS)

    async def _probe(self, client: Any) -> None:
        try:
            await asyncio.wait_for(client.nthreads(), self.term / 3)
        except OSError as error:
            self._complain(str(error) or "it does not answer")
            return
        if self._trouble is not None or not self._answered:
            log.info("connected to the Dask scheduler %s", self._address)
        self._trouble, self._answered = None, time.monotonic()

    def _complain(self, trouble: str) -> None:
        if self._trouble is None:
            log.error("cannot reach the Dask scheduler %s, so its attempts wait: %s", self._address, trouble)
        self._trouble, self._troubled = trouble, time.monotonic()
