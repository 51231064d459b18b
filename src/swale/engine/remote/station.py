"""What runs in a Dask worker, all of it on the worker's event loop.

The task that Dask schedules is only a seat: it holds one of the worker's threads, says where it is, and
does nothing else. The job comes apart from it, once, so Dask may steal or repeat a seat as it likes.
"""

import asyncio
import logging
import shutil
import tempfile
import time
from collections.abc import Coroutine
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

import swale
from swale.engine.local import HostExecutor
from swale.engine.remote import wire
from swale.errors import NotFound, StoreError, SwaleError
from swale.operators.host import Host
from swale.operators.job import Job, Outcome, Stopped, Succeeded
from swale.operators.perform import LEASE_ENDED
from swale.operators.registry import OperatorSet

_UNCLAIMED_SECONDS = 10.0
_UNUSED_TABLE_SECONDS = 60.0
_CLOSING = ("closing", "closed", "failed")
_CUT_OFF = Stopped("its Dask worker did not hear from the engine in time")
_SHUT_DOWN = Stopped("its Dask worker shut down", lost=True)


class _Seat:
    def __init__(self) -> None:
        self.station: Station | None = None
        self.freed = asyncio.Event()


_seats: dict[tuple[str, str], _Seat] = {}
"""By worker and ticket."""
_stations: dict[str, Station] = {}

# Dask would log each of the calls below, several a second.
logging.getLogger("distributed.worker").addFilter(
    lambda record: record.args not in (("swale_push",), ("swale_pull",))
)


async def sit(worker: Any, ticket: str, version: str) -> None:
    """Hold a seat until its attempt has ended, or for a while if none comes."""
    if version != swale.__version__:
        raise RuntimeError(f"it has swale {swale.__version__}, and the daemon has {version}")
    seat = _seats[worker.address, ticket] = _Seat()
    try:
        worker.log_event(wire.TOPIC, [ticket, worker.address])
        with suppress(TimeoutError):
            await asyncio.wait_for(seat.freed.wait(), _UNCLAIMED_SECONDS)
        if seat.station is not None:
            await seat.freed.wait()
    except asyncio.CancelledError:
        if seat.station is not None:
            seat.station.close()
        raise
    finally:
        del _seats[worker.address, ticket]


async def swale_push(
    name: str, offset: int, data: bytes, until: float | None, dask_worker: Any
) -> tuple[int, float] | None:
    """Take the engine's bytes, and its leave to work `until` that reading of this host's monotonic clock.

    Gives what has been received, and the clock. The first call has no `until`, and opens the station.
    """
    if until is None and name not in _stations:
        _stations[name] = Station(name, dask_worker)
    station = _stations.get(name)
    if station is None:
        return None
    if until is not None:
        station.extend(until)
        station.hear(offset, data)
    return station.wire.received, time.monotonic()


async def swale_pull(name: str, received: int, wait: float) -> tuple[int, bytes] | None:
    """The station's next bytes, with their offset."""
    station = _stations.get(name)
    return None if station is None else await station.wire.take(received, wait)


class _Log:
    def __init__(self, line: wire.Wire, attempt: str) -> None:
        self._wire = line
        self._attempt = attempt

    @property
    def backlog(self) -> int:
        return self._wire.backlog

    def write(self, data: bytes) -> None:
        self._wire.send(wire.Logged(self._attempt, data))

    def close(self) -> None:
        """The outcome follows the log on the wire, so there is nothing to wait for."""


class Station:
    """One engine's attempts in one worker. They share a guardian, warm Python workers and fetched tables."""

    def __init__(self, name: str, worker: Any) -> None:
        self._name = name
        self._worker = worker
        self._loop = asyncio.get_running_loop()
        # Not in the worker's own directory, which Dask may remove while the guardian still needs it.
        self._directory = tempfile.mkdtemp(prefix="swale-")
        self.wire = wire.Wire(Path(self._directory, "tables"))
        self._executor = HostExecutor(
            lambda: Host(OperatorSet.builtin(), self._directory, lambda name: _Log(self.wire, name), self)
        )
        self._running: dict[str, tuple[Job, _Seat, float]] = {}
        self._shared: dict[str, Job] = {}
        self._transfers = count()
        self._moving: dict[int, asyncio.Future[wire.Moved]] = {}
        self._tables: dict[str, tuple[asyncio.Task[Path], float]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._until = 0.0
        self._lapse = self._loop.call_later(_UNCLAIMED_SECONDS, self.close)

    def extend(self, until: float) -> None:
        """Attempts end before that time, by the guardian's hand if need be."""
        if until > self._until:
            self._until, left = until, until - time.monotonic()
            self._executor.extend(left)
            self._lapse.cancel()
            self._lapse = self._loop.call_later(max(left, 0), self.close)

    def hear(self, offset: int, data: bytes) -> None:
        """Do what the engine says."""
        for message in self.wire.feed(offset, data):
            match message:
                case wire.Share(run_id, None):
                    del self._shared[run_id]
                case wire.Share(run_id, Job() as model):
                    self._shared[run_id] = model
                case wire.Begin(ticket, job):
                    if isinstance(job, wire.Member):
                        job = replace(self._shared[job.run_id], **asdict(job))
                    seat = _seats.get((self._worker.address, ticket)) or _Seat()
                    seat.station = self
                    self._running[job.name] = job, seat, time.monotonic()
                    self._executor.start(job, self._ended)
                case wire.Stop(attempt) if attempt in self._running:
                    self._executor.stop(self._running[attempt][0])
                case wire.Kill():
                    self._executor.kill()
                case wire.Dismiss(ticket):
                    if (idle := _seats.get((self._worker.address, ticket))) and idle.station is None:
                        idle.freed.set()
                case wire.Moved(transfer):
                    self._moving.pop(transfer).set_result(message)
                case wire.Leave():
                    self.close()

    def close(self) -> None:
        """End what still runs, and leave nothing behind."""
        if _stations.pop(self._name, None) is not None:
            self._lapse.cancel()
            for task in self._tasks:
                task.cancel()
            self._spawn(self._executor.close()).add_done_callback(
                lambda _: shutil.rmtree(self._directory, ignore_errors=True)
            )

    async def fetch(self, name: str) -> Path:
        """A local file, not to be changed, that holds the blob."""
        task = self._tables[name][0] if name in self._tables else self._spawn(self._fetch(name))
        self._tables[name] = task, time.monotonic()
        return await asyncio.shield(task)

    async def keep(self, name: str, path: Path) -> None:
        """Move a local file into a blob, durably."""
        await asyncio.shield(self._spawn(self._keep(name, path)))

    async def _fetch(self, name: str) -> Path:
        transfer = next(self._transfers)
        try:
            await self._ask(wire.Fetch(transfer, name))
            return self.wire.whole_file(transfer)
        except SwaleError:
            del self._tables[name]
            self.wire.file(transfer).unlink(missing_ok=True)
            raise

    async def _keep(self, name: str, path: Path) -> None:
        transfer = next(self._transfers)
        await self.wire.send_file(transfer, path)
        path.unlink(missing_ok=True)
        await self._ask(wire.Keep(transfer, name))

    async def _ask(self, request: wire.Fetch | wire.Keep) -> None:
        answer = self._moving[request.transfer] = self._loop.create_future()
        self.wire.send(request)
        moved: wire.Moved = await asyncio.shield(answer)
        if moved.error is not None:
            raise (StoreError if moved.transient else NotFound)(moved.error)

    def _ended(self, job: Job, outcome: Outcome) -> None:
        self._running.pop(job.name)[1].freed.set()
        if self._worker.status.name in _CLOSING and not isinstance(outcome, Succeeded):
            outcome = _SHUT_DOWN
        self.wire.send(wire.Ended(job.name, _CUT_OFF if outcome is LEASE_ENDED else outcome))
        # A table that was last asked for before every running attempt began is in use by none.
        unused = min([time.monotonic() - _UNUSED_TABLE_SECONDS, *(at for _, _, at in self._running.values())])
        for name, (task, asked) in list(self._tables.items()):
            if asked < unused and task.done() and not task.cancelled():
                del self._tables[name]
                task.result().unlink(missing_ok=True)

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
