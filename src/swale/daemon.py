"""The daemon, for a program that embeds one."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real

from swale.client.connection import Connection, StoreLocation
from swale.client.views import Health
from swale.definition.names import is_name
from swale.engine.events import Listener
from swale.engine.executor import Executor
from swale.engine.local import LocalExecutor
from swale.engine.loop import Service
from swale.engine.options import DEFAULT_POOL, Options
from swale.engine.roles import daemon_chores
from swale.errors import UserError
from swale.flow import SystemClock
from swale.operators.registry import OperatorSet

_DEFAULTS = Options()


class Daemon:
    """Runs the published graphs of a store: it fires schedules, applies requests and runs what is ready.

    `pools` gives the size of each named pool that it serves, and `clusters` the address of the Dask
    scheduler for those that run on one. Durations are in seconds, and a `retention` of None keeps everything.
    """

    def __init__(
        self,
        store: StoreLocation = None,
        *,
        pools: Mapping[str, int] | None = None,
        clusters: Mapping[str, str] | None = None,
        concurrency: int = _DEFAULTS.concurrency,
        sync_interval: float = _DEFAULTS.sync_interval,
        retention: float | None = _DEFAULTS.retention,
        grace: float = 20.0,
        operators: OperatorSet | None = None,
        listener: Listener | None = None,
    ) -> None:
        named = dict(pools or {})
        concurrency = named.pop(DEFAULT_POOL, concurrency)
        if min([concurrency, *named.values()]) < 1:
            raise UserError("the concurrency and each pool's size must be at least 1")
        if odd := [name for name in named if not is_name(name)]:
            raise UserError(f"`{odd[0]}` cannot name a pool: use lower-case letters, digits and `_`")
        for name, seconds in ("sync_interval", sync_interval), ("retention", retention), ("grace", grace):
            if seconds is not None and not (isinstance(seconds, Real) and float(seconds) >= 0):
                raise UserError(f"`{name}` is {seconds!r}, and must be a number of seconds from 0 up")
        executor: Callable[..., Executor] = LocalExecutor
        if clusters:
            from swale.engine.remote.routing import RoutingExecutor, check_clusters

            check_clusters(clusters, {DEFAULT_POOL, *named})
            executor = partial(RoutingExecutor, clusters=dict(clusters))
        connection = self._connection = Connection(store, operators, SystemClock(), None)
        ledger = connection.open(create=True)
        self.store = ledger.store
        """The open store, which a `Client` in the same process can share."""
        chores = daemon_chores(connection.operators)
        if clusters:
            from swale.engine.remote.waits import with_waits

            chores = with_waits(chores)
        self._service = Service(
            ledger,
            connection.blueprints,
            Options("daemon", concurrency, named, sync_interval, retention, grace),
            chores,
            partial(executor, ledger.store, operators=connection.operators),
            listener,
        )

    def run(self) -> None:
        """Work until `stop` is called or, in the main thread, SIGINT or SIGTERM comes."""
        try:
            self._service.run()
        finally:
            self._connection.close()

    async def serve(self) -> None:
        """The same on the running loop, without handling signals."""
        try:
            await self._service.serve()
        finally:
            self._connection.close()

    def stop(self) -> None:
        """Start nothing new, give running attempts the grace period, and interrupt the rest."""
        self._service.stop()

    @property
    def health(self) -> Health:
        """How it is doing."""
        service = self._service
        return Health(service.problem is None, service.standby, service.problem)
