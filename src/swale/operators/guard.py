"""The engine's side of its guardian: starts it, replaces it, and tells it the cutoff."""

import asyncio
import contextlib
import os
import signal
import sys
from functools import partial

from swale.operators import guardian
from swale.operators.children import abandon, watch_exit
from swale.operators.slots import Slots
from swale.operators.spawning import spawn


class Guard:
    """Keeps one guardian process running, from the first `post` until `dismiss`."""

    def __init__(self) -> None:
        self.leased = False
        """Whether there has ever been a cutoff."""
        self._cutoff = 0.0
        self._pid: int | None = None
        self._pipe = -1
        self._retry: asyncio.TimerHandle | None = None
        self._dismissed: asyncio.Event | None = None

    def post(self, slots: Slots) -> None:
        """See that a guardian watches the slots, or raise OSError."""
        if self._pid is not None:
            return
        loop = asyncio.get_running_loop()
        engine = [slots.directory, str(slots.descriptor), str(os.getpid()), str(os.getsid(0))]
        reading, writing = os.pipe()
        try:
            with open(os.devnull, "wb") as null:
                pid = spawn(
                    [sys.executable, "-I", "-S", guardian.__file__, *engine],
                    cwd="/",
                    env=os.environb,
                    streams=(reading, null.fileno(), null.fileno()),
                    inherited=(slots.descriptor,),
                )
            try:
                watch_exit(loop, pid, partial(self._died, slots, loop.time()))
            except OSError:
                abandon(pid)
                raise
        except OSError:
            os.close(writing)
            raise
        finally:
            os.close(reading)
        os.set_blocking(writing, False)
        self._pid, self._pipe = pid, writing
        if self.leased:
            self.cut_off(self._cutoff)

    def cut_off(self, when: float) -> None:
        """Have every group ended at this `time.monotonic()`, unless another time is given before."""
        self.leased, self._cutoff = True, when
        if self._pid is not None:
            # A guardian that has just died is told when it is replaced.
            with contextlib.suppress(OSError):
                os.write(self._pipe, b"%f\n" % when)

    async def dismiss(self) -> None:
        """End the guardian. No group may be left."""
        if self._retry is not None:
            self._retry.cancel()
        if self._pid is not None:
            self._dismissed = asyncio.Event()
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
            await self._dismissed.wait()

    def _died(self, slots: Slots, born: float, status: int) -> None:
        os.close(self._pipe)
        self._pid = None
        if self._dismissed is not None:
            self._dismissed.set()
        else:
            # One that cannot even start up is not tried in a tight loop.
            self._replace_at(slots, born + 0.25 if status < 0 else born + 5)

    def _replace_at(self, slots: Slots, when: float) -> None:
        loop = asyncio.get_running_loop()
        if self._retry is not None:
            self._retry.cancel()
        self._retry = loop.call_later(max(when - loop.time(), 0), self._replace, slots)

    def _replace(self, slots: Slots) -> None:
        try:
            self.post(slots)
        except OSError:
            self._replace_at(slots, asyncio.get_running_loop().time() + 1)
