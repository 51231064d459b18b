"""Driving an engine in real time: its lease, its stopping, and a store that is slow or away."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from swale.engine.alarm import Alarm
from swale.engine.blueprints import Blueprints
from swale.engine.core import Chores, Engine
from swale.engine.events import Listener, Stopping
from swale.engine.executor import Executor
from swale.engine.ids import Ids
from swale.engine.journal import Revoked
from swale.engine.main_loop import run_until_stopped
from swale.engine.options import Options
from swale.engine.store_thread import StoreThread
from swale.engine.turn import Turn
from swale.engine.world import NEVER, World, log
from swale.errors import Refused, StoreError
from swale.flow import SystemClock
from swale.store.interface import Busy, Occupied, Presence
from swale.store.ledger import Ledger
from swale.store.records import EngineRecord

if TYPE_CHECKING:
    from swale.engine.store_detour import StoreDetour


_RETRY_SECONDS = 1.0
_ECHO_SECONDS = 0.1
"""A wrapper such as `timeout` passes on a signal that this process was sent too. That is not a second one."""
_PATIENCE = {True: 1.0, False: 60.0}
"""How long a foreground command bears a store that fails: a local one, and one across a network."""


class _LeaseLost(StoreError):
    pass


class Service:
    """Keeps an engine running until its work is done or it is told to stop.

    An engine that loses its lease or its registration is replaced by a new one. A daemon outlives any
    failure of the store, and says so in `problem`.
    """

    _alarm: Alarm
    _thread: StoreThread
    _detour: StoreDetour | None = None

    def __init__(
        self,
        ledger: Ledger,
        blueprints: Blueprints,
        options: Options,
        chores: Chores,
        executor: Callable[[str], Executor],
        listener: Listener | None = None,
    ) -> None:
        self._ledger = ledger
        self._blueprints = blueprints
        self._options = options
        self._chores = chores
        self._executor = executor
        self._listener = listener
        self._clock = SystemClock()
        self._ids = Ids(self._clock)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._engine: Engine | None = None
        self._lease_lost = False
        self._interrupted = NEVER
        self.stopped = False
        """It was told to stop."""
        self.problem: str | None = None
        """Why it cannot do its work at present."""
        self.standby = False
        """It waits for a store that has another engine."""

    def run(self) -> None:
        """Serve on an event loop of its own. In the main thread, SIGINT, SIGTERM and SIGHUP stop it."""
        run_until_stopped(self.serve, self.stop)

    def stop(self) -> None:
        """Stop after the grace period. Told again, end that, or else kill. Any thread may call this."""
        loop = self._loop
        if loop is None:
            self.stopped = True
        else:
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(self._stop)

    async def serve(self) -> None:
        """Serve on the running loop."""
        self._alarm, self._thread = Alarm(), StoreThread()
        if self._ledger.store.marks_waits:
            from swale.engine.store_detour import StoreDetour

            self._detour = StoreDetour(self._thread)
        self._loop = asyncio.get_running_loop()
        cut_off: tuple[Engine, Turn] | None = None
        try:
            while not self.stopped:
                try:
                    cut_off = await self._serve_once(cut_off)
                    if cut_off is None and not self._lease_lost:
                        return
                except Revoked as error:
                    log.warning("%s; registering afresh", error)
                except Occupied as occupied:
                    await self._stand_by(occupied)
                except StoreError as error:
                    if self._options.kind != "daemon":
                        raise
                    self._fail(error)
                    await self._alarm.sleep(_RETRY_SECONDS)
        finally:
            self._loop = None
            self._alarm.close()
            self._thread.close()
            if self._detour is not None:
                self._detour.close()

    async def _serve_once(self, cut_off: tuple[Engine, Turn] | None) -> tuple[Engine, Turn] | None:
        """One engine's life. If its lease ends with a turn uncommitted, that is returned."""
        store = self._ledger.store
        engine = self._new_engine()
        world = engine.world
        presence: Presence | None = None
        unwatch = None
        turn = None
        try:
            self._lease_lost = False
            presence = await self._blocking(partial(store.join, world.engine, partial(self._renewed, engine)))
            self.standby = False
            if cut_off is not None:
                await self._salvage(*cut_off)
            unwatch = await self._blocking(partial(store.watch, world.signal))
            self._engine = engine
            if self.stopped:
                engine.stop()
            step = partial(_plan_and_commit, engine, wait=not store.local)
            while not engine.done:
                turn, committed = step() if store.local else await self._call(engine, step)
                if not committed:
                    await self._commit_patiently(engine, turn)
                if self.problem is not None:
                    self.problem = None
                    log.info("the store works again")
                engine.act(turn)
                if not engine.done:
                    # Beside one attempt there is a core to spare.
                    wait = self._alarm.doze if engine.running == 1 else self._alarm.sleep
                    await wait(engine.idle_for())
                    while lingering := engine.linger.seconds():
                        await self._alarm.sleep(lingering)
        except _LeaseLost:
            assert turn is not None
            return engine, turn
        finally:
            self._engine = None
            engine.interrupt()
            await world.executor.close()
            for end in unwatch, None if presence is None else presence.leave:
                if end is not None:
                    with suppress(StoreError):
                        await self._blocking(end)
        return None

    def _new_engine(self) -> Engine:
        options, name, loop = self._options, self._ids.new(), asyncio.get_running_loop()
        world = World(
            name,
            options,
            self._ledger,
            self._blueprints,
            self._executor(name),
            self._clock,
            self._ids,
            os.environ,
        )
        world.wake = self._alarm.wake

        def call_soon(call: Callable[[], None]) -> None:
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(call)

        world.call_soon = call_soon
        registration = EngineRecord(
            name,
            options.kind,
            os.uname().nodename,
            os.getpid(),
            world.turn.now,
            options.concurrency,
            options.pools,
        )
        return Engine(world, registration, self._chores, self._listener)

    def _call[T](self, engine: Engine, step: Callable[[], T]) -> Awaitable[T]:
        """Make the next turn. A chore may load a definition, which would hold up the loop."""
        if self._detour is None or engine.has_chores():
            return self._thread.call(step)
        return self._detour.call(step, engine.prepare)

    async def _commit_patiently(self, engine: Engine, turn: Turn) -> None:
        began, pause = self._clock.monotonic(), 0.05
        while True:
            try:
                return await self._thread.call(partial(engine.commit, turn))
            except Revoked:
                raise
            except StoreError as error:
                self._fail(error)
                patient = self._clock.monotonic() - began < _PATIENCE[self._ledger.store.local]
                if self.stopped and not engine.running:
                    raise
                if self._lease_lost:
                    raise _LeaseLost from error
                if not patient and self._options.kind != "daemon":
                    raise
            await asyncio.sleep(pause)
            pause = min(pause * 2, _RETRY_SECONDS)

    async def _salvage(self, engine: Engine, turn: Turn) -> None:
        """Record what finished during an outage. That works as long as no other engine has taken over."""
        with suppress(StoreError):
            while True:
                await self._thread.call(partial(engine.commit, turn))
                engine.act(turn)
                if engine.done:
                    return
                turn = await self._thread.call(engine.plan)

    async def _stand_by(self, occupied: Occupied) -> None:
        if self._options.kind != "daemon":
            raise Refused(
                f"the store {self._ledger.store.url} takes one writer, and has one: {occupied.holder}. "
                "Wait for it to end; if it is a daemon, hand it the work with `swale publish` and "
                "`swale start`, or `swale backfill --detach`"
            ) from None
        if not self.standby:
            log.info("standing by: the store has another writer, %s", occupied.holder)
        self.standby, self.problem = True, None
        await self._alarm.sleep(2 * _RETRY_SECONDS)

    def _renewed(self, engine: Engine, seconds: float) -> None:
        def tell() -> None:
            if seconds > 0:
                engine.world.executor.extend(seconds)
            elif self._engine is engine and not self._lease_lost:
                log.warning("the engine's lease has lapsed; its attempts are interrupted")
                self._lease_lost = True
                engine.interrupt()
                self._alarm.wake()

        engine.world.call_soon(tell)

    def _fail(self, error: StoreError) -> None:
        if self.problem != str(error) and self._options.kind == "daemon":
            log.error("unhealthy: %s", error)
        self.problem = str(error)

    def _stop(self) -> None:
        engine, again, self.stopped = self._engine, self.stopped, True
        if self._listener is not None and not again:
            self._listener([Stopping()])
        if engine is not None:
            engine.stop()
            if engine.running and not again and self._options.grace:
                log.info(
                    "stopping: %d running attempts get %gs to finish", engine.running, self._options.grace
                )
            grace, now = 0 if again else self._options.grace, self._clock.monotonic()
            asyncio.get_running_loop().call_later(grace, engine.interrupt)
            if now > self._interrupted + _ECHO_SECONDS:
                engine.world.executor.kill()
            self._interrupted = min(self._interrupted, now + grace)
        self._alarm.wake()

    async def _blocking[T](self, call: Callable[[], T]) -> T:
        return call() if self._ledger.store.local else await self._thread.call(call)


def _plan_and_commit(engine: Engine, *, wait: bool) -> tuple[Turn, bool]:
    """The next turn, and whether it was committed at the first try."""
    turn = engine.plan()
    try:
        engine.commit(turn, wait=wait)
    except Busy, StoreError:
        return turn, False
    return turn, True
