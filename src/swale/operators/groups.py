"""Process groups that can be ended as a whole, and that do not outlive their engine."""

import asyncio
import contextlib
import os
import signal
import time
from collections.abc import Callable, Mapping, Sequence

from swale.operators.children import UNKNOWN_STATUS, Reaper, abandon, prepare_for_children, watch_exit
from swale.operators.guard import Guard
from swale.operators.guardian import signal_sessions
from swale.operators.pipes import close_all
from swale.operators.slots import Slot, Slots
from swale.operators.spawning import spawn
from swale.operators.starters import Starters

GRACE = 10.0
"""From SIGTERM to SIGKILL."""
LINGER = 1.0
"""How long the rest of a group, and its pipes, may outlast its first process."""


class Group:
    """A process that leads a session of its own, and all that it starts there."""

    __slots__ = (
        *("_fenced", "_kill_at", "_on_exit", "_owner", "_pid", "_slot", "_starting", "_waiters"),
        *("error", "gone", "status"),
    )

    _pid: int
    """Not set while it is `_starting`."""

    def __init__(self, owner: Groups, slot: Slot, on_exit: OnExit | None) -> None:
        self.status: int | None = None
        """The first process's exit code, or its signal negated, once it has exited."""
        self.error: Exception | None = None
        """Why it could not start, if so: an OSError, or a ValueError for a NUL."""
        self.gone = False
        """No process is left."""
        self._owner = owner
        self._slot = slot
        self._on_exit = on_exit
        self._waiters: list[Callable[[], None]] = []
        self._kill_at: float | None = None
        self._fenced = False
        self._starting = True

    @property
    def fenced(self) -> bool:
        """Whether the guardian ended it, or is ending it, because the lease was running out."""
        if self._owner.guard.leased and not self.gone:
            self._fenced = self._slot.marked()
        return self._fenced

    def relabel(self, task: str) -> None:
        """From now on it works on another `Job.task`, or on none if that is empty."""
        if not self.gone:
            self._slot.relabel(task)

    def end(self, grace: float = GRACE) -> None:
        """Send SIGTERM, and SIGKILL to what is left after `grace`. A later call can shorten the grace."""
        if self.gone:
            return
        kill_at, told = time.monotonic() + grace, self._kill_at is not None
        self._kill_at = min(kill_at, self._kill_at or kill_at)
        if not self._starting:
            if not told:
                self._terminate()
            self._owner._follow(self)

    def when_gone(self, callback: Callable[[], None]) -> None:
        """Call back once no process is left, which may be at once."""
        if self.gone:
            callback()
        else:
            self._waiters.append(callback)

    def _terminate(self) -> None:
        signal_sessions({self._pid}, signal.SIGTERM)
        # A stopped process would not see the signal.
        with contextlib.suppress(OSError):
            os.killpg(self._pid, signal.SIGCONT)

    def _started(self, result: int | Exception, descriptors: set[int]) -> None:
        close_all(descriptors)
        if isinstance(result, int):
            try:
                watch_exit(self._owner.loop, result, self._exited)
            except OSError as error:
                abandon(result)
                result = error
        if isinstance(result, Exception):
            self.error = result
            self._exited(UNKNOWN_STATUS)
            return
        if self.fenced:
            self.end(0)
        self._pid, self._starting = result, False
        if self._kill_at is not None:
            self._terminate()
            self._owner._follow(self)

    def _exited(self, status: int) -> None:
        self.status = status
        on_exit, self._on_exit = self._on_exit, None
        if self._starting or (self._kill_at is None and not _has_members(self._pid)):
            self._release()
        else:
            self._owner.loop.call_later(LINGER, self.end)
            self._owner._follow(self)
        if on_exit is not None:
            on_exit(self)

    def _release(self) -> None:
        self._fenced = self.fenced
        self.gone = True
        self._owner._live.discard(self)
        self._slot.release()
        while self._waiters:
            self._waiters.pop()()


OnExit = Callable[[Group], None]


class Groups:
    """The groups of one engine, on the running loop. Nothing is made or started until it is needed."""

    def __init__(self, directory: str) -> None:
        self.loop = asyncio.get_running_loop()
        self.guard = Guard()
        self._directory = directory
        self._slots: Slots | None = None
        self._null = -1
        self._reaper = Reaper()
        self._starters = Starters()
        self._live: set[Group] = set()
        self._followed: set[Group] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._pause = 0.0
        prepare_for_children()

    @property
    def directory(self) -> str:
        """A private directory, which is removed once the engine and its groups have ended."""
        return self._opened().directory

    def spawn(
        self,
        argv: Sequence[str],
        *,
        task: str,
        cwd: str,
        env: Mapping[bytes, bytes],
        executable: str | None = None,
        stdin: int | None = None,
        stdout: int | None = None,
        stderr: int | None = None,
        pass_fds: Sequence[int] = (),
        on_exit: OnExit | None = None,
    ) -> Group:
        """Have a group started that works on `task`. The descriptors are closed for the caller.

        `on_exit` is called when its first process has exited, or could not start. The rest are ended `LINGER`
        later. If there is no means to guard a group, this raises OSError, and closes nothing.
        """
        slots = self._opened()
        self.guard.post(slots)
        slot = slots.take(task)
        group = Group(self, slot, on_exit)
        self._live.add(group)
        streams = [self._null if given is None else given for given in (stdin, stdout, stderr)]
        inherited, given = (slot.descriptor, *pass_fds), {*streams, *pass_fds} - {self._null}

        def start() -> None:
            result: int | Exception
            try:
                result = pid = spawn(
                    argv, cwd=cwd, env=env, streams=streams, inherited=inherited, executable=executable
                )
                try:
                    slot.record(pid)
                except OSError:
                    abandon(pid)
                    raise
            except Exception as error:
                result = error.with_traceback(None)
            self.loop.call_soon_threadsafe(group._started, result, given)

        self._starters.call(start)
        return group

    async def close(self) -> None:
        """End every group, and then the guardian."""
        while self._live:
            for group in self._live:
                group.end()
            gone = asyncio.Event()
            group.when_gone(gone.set)
            await gone.wait()
        if self._timer is not None:
            self._timer.cancel()
        self._reaper.close()
        self._starters.close()
        await self.guard.dismiss()
        if self._slots is not None:
            self._slots.close()
            self._slots = None
        if self._null >= 0:
            os.close(self._null)
            self._null = -1

    def _opened(self) -> Slots:
        if self._slots is None:
            self._slots = Slots(self._directory)
            self._reaper.start()
        if self._null < 0:
            self._null = os.open(os.devnull, os.O_RDWR)
        return self._slots

    def _follow(self, group: Group) -> None:
        """Only a parent is told of an exit, so the rest of a group has to be polled for."""
        self._followed.add(group)
        if self._timer is None or self._pause > 0.002:
            if self._timer is not None:
                self._timer.cancel()
            self._pause = 0.002
            self._timer = self.loop.call_later(self._pause, self._poll)

    def _poll(self) -> None:
        self._timer = None
        now = time.monotonic()
        signal_sessions({g._pid for g in self._followed if (g._kill_at or now) < now}, signal.SIGKILL)
        leaderless = [group for group in self._followed if group.status is not None]
        live = signal_sessions({group._pid for group in leaderless}, 0)
        for group in leaderless:
            if group._pid not in live:
                self._followed.discard(group)
                group._release()
        if self._followed and self._timer is None:
            self._pause = min(self._pause * 2, 0.1)
            self._timer = self.loop.call_later(self._pause, self._poll)


def _has_members(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except ProcessLookupError, PermissionError:
        return False
    return True
