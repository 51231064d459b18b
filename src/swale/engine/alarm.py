"""Sleeping between turns."""

import asyncio
import time

from swale.engine.vigil import Vigil
from swale.engine.world import NEVER

_RESOLUTION = 1e-3
_LONGEST = 3600.0


class Alarm:
    """Lets one coroutine sleep until it is woken. A busy engine sets no timer, since one is already set."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._sleeper: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._rings_at = NEVER
        self._vigil = Vigil()

    async def doze(self, seconds: float) -> None:
        """Like `sleep`, when it is likely to be woken at once: the loop keeps turning for a moment."""
        sleeper, vigil = self.sleep(seconds), self._vigil
        vigil.begin()
        while not sleeper.done() and vigil.goes_on():
            await asyncio.sleep(0)
        await sleeper
        vigil.end()

    def sleep(self, seconds: float) -> asyncio.Future[None]:
        """Until woken, and at most that long. It may end sooner."""
        sleeper = self._sleeper = self._loop.create_future()
        if seconds <= 0:
            self._loop.call_soon(self.wake)
        elif (at := time.monotonic() + seconds) < self._rings_at - _RESOLUTION:
            self.close()
            self._rings_at = at
            self._timer = self._loop.call_later(min(seconds, _LONGEST) + _RESOLUTION / 2, self._ring)
        return sleeper

    def wake(self) -> None:
        """End the sleep, if there is one."""
        sleeper, self._sleeper = self._sleeper, None
        if sleeper is not None and not sleeper.done():
            sleeper.set_result(None)

    def close(self) -> None:
        """Cancel the timer."""
        if self._timer is not None:
            self._timer.cancel()
        self._rings_at, self._timer = NEVER, None

    def _ring(self) -> None:
        self.close()
        self.wake()
