"""Keeping a daemon's server from slowing its engine.

A lower priority is not enough: where every core is taken, each process that the engine starts waits its turn.
"""

import asyncio
import time
from collections.abc import Callable

from litestar.types import ASGIApp, Receive, Scope, Send

SHARE = 0.05
"""Of one core: what the server may use over time while the engine is busy."""
_BURST_SECONDS = 0.15
"""What it may use at once, so that a person's clicks do not wait."""


class Budget:
    """Processor time that is earned as time passes."""

    def __init__(self, now: float, used: float) -> None:
        self._now, self._used, self._debt = now, used, 0.0

    def wait(self, now: float, used: float, busy: bool) -> float:
        """How long a request must wait, given the processor time that has been `used` so far."""
        debt = max(self._debt + (used - self._used) - SHARE * (now - self._now), 0.0)
        # An idle engine lets every request through, but what they use counts against the next burst.
        self._now, self._used, self._debt = now, used, debt if busy else min(debt, _BURST_SECONDS)
        return max(self._debt - _BURST_SECONDS, 0.0) / SHARE


class Paced:
    """Holds requests back, in their order, while the server is over its budget. A probe never waits."""

    def __init__(self, app: ASGIApp, busy: Callable[[], bool]) -> None:
        self._app = app
        self._busy = busy
        self._budget = Budget(time.monotonic(), time.process_time())
        self._turn = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] != "/healthz":
            async with self._turn:
                while wait := self._budget.wait(time.monotonic(), time.process_time(), self._busy()):
                    await asyncio.sleep(min(max(wait, 0.01), 0.25))
        await self._app(scope, receive, send)
