"""The executor of a daemon that has pools on Dask clusters."""

import asyncio
import re
import threading
import time
from collections.abc import Callable, Container, Mapping
from functools import partial
from queue import SimpleQueue

from swale.engine.executor import Done
from swale.engine.local import LocalExecutor
from swale.engine.world import NEVER
from swale.errors import MissingExtra, UserError
from swale.operators.job import Job, Outcome
from swale.operators.registry import OperatorSet
from swale.store.interface import Store

try:
    from swale.engine.remote.cluster import Cluster, OnWait
except ImportError as error:
    raise MissingExtra("a pool on a Dask cluster", "dask") from error

TERM = 10.0
"""How long an attempt on a cluster can outlast the last word between its worker and its engine."""

_ADDRESS = r"(?:tcp|tls|wss?)://(?:[A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})"


def check_clusters(clusters: Mapping[str, str], pools: Container[str]) -> None:
    """Refuse what could never work. Whether a scheduler is up is not asked."""
    for pool, address in clusters.items():
        if pool not in pools:
            raise UserError(f"pool `{pool}` has a cluster and no size: give it one in `pools`")
        found = re.fullmatch(_ADDRESS, address)
        if found is None or not 0 < int(found[1]) < 2**16:
            raise UserError(f"the cluster of pool `{pool}` is not an address such as `tcp://scheduler:8786`")


class RoutingExecutor:
    """An `Executor` that gives each attempt to its pool's cluster, or else to this machine."""

    def __init__(
        self, store: Store, engine: str, operators: OperatorSet, clusters: Mapping[str, str]
    ) -> None:
        self.on_wait: OnWait = lambda attempt, reason: None
        """It is called on a cluster's thread."""
        self._local = LocalExecutor(store, engine, operators)
        self._remotes = {
            address: _Remote(partial(Cluster, address, store, engine, TERM, self._waits))
            for address in clusters.values()
        }
        self._by_pool = {pool: self._remotes[address] for pool, address in clusters.items()}

    def prepare(self, job: Job) -> None:
        """Get the attempt ready, if it is one for this machine."""
        if job.node.pool not in self._by_pool:
            self._local.prepare(job)

    def start(self, job: Job, done: Done) -> None:
        """Begin the attempt."""
        self._by_pool.get(job.node.pool, self._local).start(job, done)

    def stop(self, job: Job) -> None:
        """End the attempt."""
        self._by_pool.get(job.node.pool, self._local).stop(job)

    def orphans(self, engine: str) -> set[str]:
        """The tasks of a dead engine of this host that may still have a process, here or on a cluster."""
        return self._local.orphans(engine)

    def extend(self, seconds: float) -> None:
        """The engine's lease lasts this much longer."""
        self._local.extend(seconds)
        for remote in self._remotes.values():
            remote.extend(seconds)

    def wind_down(self) -> None:
        """The engine was told to stop."""
        self._local.wind_down()
        for remote in self._remotes.values():
            remote.order(Cluster.wind_down)

    def kill(self) -> None:
        """End every attempt now."""
        self._local.kill()
        for remote in self._remotes.values():
            remote.order(Cluster.kill)

    async def close(self) -> None:
        """End what still runs, and release every process, connection and file."""
        await asyncio.gather(self._local.close(), *(remote.close() for remote in self._remotes.values()))

    def _waits(self, attempt: str, reason: str | None) -> None:
        self.on_wait(attempt, reason)


class _Remote:
    """Keeps a cluster on a thread and a loop of its own, from its first attempt on.

    A scheduler that hangs or a large table then never holds up the engine, and a long turn of the engine
    never starves a worker of its leave to go on.
    """

    def __init__(self, open_cluster: Callable[[], Cluster]) -> None:
        self._open_cluster = open_cluster
        self._lease_end = NEVER
        self._thread: threading.Thread | None = None
        self._orders: SimpleQueue[Callable[[Cluster], object] | None] = SimpleQueue()
        self._wake: Callable[[], object] = lambda: None
        self._running: dict[str, Done] = {}
        self._idle = asyncio.Event()

    def start(self, job: Job, done: Done) -> None:
        if self._thread is None:
            self._thread = threading.Thread(
                target=lambda: asyncio.run(self._serve()), name="swale-dask", daemon=True
            )
            self._thread.start()
        self._running[job.name] = done
        loop = asyncio.get_running_loop()

        def report(task: asyncio.Task[Outcome]) -> None:
            loop.call_soon_threadsafe(self._finished, job, task.result())

        self.order(lambda cluster: cluster.start(job).add_done_callback(report))

    def stop(self, job: Job) -> None:
        self.order(lambda cluster: cluster.stop(job.name))

    def extend(self, seconds: float) -> None:
        self._lease_end = time.monotonic() + seconds
        self.order(lambda cluster: None)

    async def close(self) -> None:
        for attempt in self._running:
            self.order(partial(Cluster.stop, attempt=attempt))
        if self._running:
            self._idle.clear()
            await self._idle.wait()
        if self._thread is not None:
            self.order(None)
            await asyncio.to_thread(self._thread.join)
            self._thread = None

    def _finished(self, job: Job, outcome: Outcome) -> None:
        done = self._running.pop(job.name)
        if not self._running:
            self._idle.set()
        done(job, outcome)

    def order(self, order: Callable[[Cluster], object] | None) -> None:
        if self._thread is not None:
            self._orders.put(order)
            self._wake()

    async def _serve(self) -> None:
        cluster, ordered = self._open_cluster(), asyncio.Event()
        self._wake = partial(asyncio.get_running_loop().call_soon_threadsafe, ordered.set)
        while True:
            cluster.lease_end = self._lease_end
            if self._orders.empty():
                await ordered.wait()
                ordered.clear()
            elif (order := self._orders.get()) is None:
                self._wake = lambda: None
                return await cluster.close()
            else:
                order(cluster)
