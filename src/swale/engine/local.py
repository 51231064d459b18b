"""The executor that runs attempts on this machine."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from swale.engine.executor import Done
from swale.operators import guardian
from swale.operators.groups import GRACE
from swale.operators.host import Host
from swale.operators.job import Job, Outcome, Stopped
from swale.operators.perform import LEASE_ENDED, Performance
from swale.operators.registry import OperatorSet
from swale.store.interface import Store
from swale.store.logs import LogWriter

_STOPPED = Stopped("it was told to stop")
_CLOSED = Stopped("the engine stopped")
_REFUSAL_PAUSE = 0.5


class StoreFiles:
    """Tables in a store's blobs."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def fetch(self, name: str) -> Path:
        """A local file, not to be changed, that holds the blob."""
        download = self._store.blobs.download
        return download(name) if self._store.local else await asyncio.to_thread(download, name)

    async def keep(self, name: str, path: Path) -> None:
        """Move a local file into a blob. Syncing a large one is slow even on a local store."""
        await asyncio.to_thread(self._store.blobs.upload, name, path)


class HostExecutor:
    """Runs attempts on a host, within a lease. It binds to the loop on which it is first used."""

    def __init__(self, open_host: Callable[[], Host]) -> None:
        self._open_host = open_host
        self._opened: Host | None = None
        self._running: dict[str, Performance | None] = {}
        self._prepared: Performance | None = None
        self._idle: Callable[[], None] | None = None
        self._cutoff: float | None = None
        self._lapse: asyncio.TimerHandle | None = None

    def prepare(self, job: Job) -> None:
        """Get the attempt ready. If another starts first, that was for nothing."""
        self._prepared = Performance(job, self._host())
        self._prepared.prepare()

    def start(self, job: Job, done: Done) -> None:
        """Begin the attempt. `done` is called once, later, when none of the attempt's processes is left."""
        host, finished = self._host(), partial(self._finished, done)
        performance, self._prepared = self._prepared, None
        if self._cutoff is not None and time.monotonic() >= self._cutoff:
            # The pause keeps an engine that can still commit from starting it again in a tight loop.
            self._running[job.name] = None
            host.loop.call_later(_REFUSAL_PAUSE, finished, job, LEASE_ENDED)
            return
        if performance is None or performance.job is not job:
            performance = Performance(job, host)
        self._running[job.name] = performance.begin(finished)

    def stop(self, job: Job) -> None:
        """End the attempt. Its outcome is `Stopped`, unless it succeeded first."""
        if (performance := self._running.get(job.name)) is not None:
            performance.stop(_STOPPED)

    def extend(self, seconds: float) -> None:
        """The engine's lease lasts this much longer. Attempts end before it does, unless it is extended."""
        host, left = self._host(), seconds - guardian.LEAD
        self._cutoff = time.monotonic() + left
        host.groups.guard.cut_off(self._cutoff)
        if self._lapse is not None:
            self._lapse.cancel()
        # The guardian is for an engine that cannot act, and it cannot end what runs inside the engine.
        self._lapse = host.loop.call_later(max(left, 0), self._stop_all, LEASE_ENDED, guardian.GRACE)

    def wind_down(self) -> None:
        """The engine was told to stop. An attempt that the same signal ends is `Stopped`, not `Failed`."""
        self._host().winding_down = True
        for performance in filter(None, self._running.values()):
            performance.wind_down()

    def kill(self) -> None:
        """End every attempt now. Those that were told to stop lose what is left of their time to clean up."""
        self._stop_all(_STOPPED, 0)

    async def close(self) -> None:
        """End what still runs, and release every process and file."""
        if self._running:
            idle = asyncio.Event()
            self._idle = idle.set
            self._stop_all(_CLOSED, GRACE)
            await idle.wait()
        if self._lapse is not None:
            self._lapse.cancel()
        host, self._opened = self._opened, None
        if host is not None:
            await host.close()

    def _host(self) -> Host:
        if self._opened is None:
            self._opened = self._open_host()
        return self._opened

    def _stop_all(self, stopped: Stopped, grace: float) -> None:
        for performance in filter(None, self._running.values()):
            performance.stop(stopped, grace)

    def _finished(self, done: Done, job: Job, outcome: Outcome) -> None:
        self._running.pop(job.name, None)
        if self._idle is not None and not self._running:
            self._idle()
        done(job, outcome)


class LocalExecutor(HostExecutor):
    """An `Executor` for one engine, on the engine's own machine."""

    def __init__(self, store: Store, engine_id: str, operators: OperatorSet) -> None:
        super().__init__(
            lambda: Host(operators, self._directory(engine_id), partial(LogWriter, store), StoreFiles(store))
        )
        self._store = store

    def orphans(self, engine: str) -> set[str]:
        """The `Job.task` of each attempt of a dead engine of this host that may still have a process."""
        from swale.engine.remote import fences

        return guardian.orphans(self._directory(engine)) | fences.orphans(self._store.scratch, engine)

    def _directory(self, engine: str) -> str:
        return str(self._store.scratch / "attempts" / engine)
