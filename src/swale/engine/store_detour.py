"""Using a store across a network from the event loop's own thread, for as long as it answers promptly."""

from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Any, NoReturn

from greenlet import getcurrent, greenlet

from swale.engine.store_thread import StoreThread
from swale.engine.vigil import Vigil
from swale.store.waits import DETOUR, Ready

_SLICE = 0.005
"""For how long at a stretch a call may keep the loop waiting for the store."""


class StoreDetour:
    """Makes calls, one after another, to a store that marks its waits.

    Going to a thread and back takes as long as a commit to a database nearby. So a call begins right here,
    in a greenlet. When the store keeps it waiting, that wait goes to the thread, and the loop goes on.
    """

    def __init__(self, thread: StoreThread) -> None:
        self._thread = thread
        self._loop = getcurrent()
        # One serves every call until one raises, because each new one maps memory for its frames.
        self._caller = greenlet(self._serve)
        self._until = 0.0
        self._vigil = Vigil()

    async def call[T](self, function: Callable[[], T], meanwhile: Callable[[], None] = lambda: None) -> T:
        """The result of calling the function. `meanwhile` is called whenever the store has been asked."""
        if self._caller.dead:
            self._caller = greenlet(self._serve)
        resume: Callable[[Any], tuple[bool, Any]] = self._caller.switch
        given: Any = function
        while True:
            self._until = monotonic() + _SLICE
            # True comes with the result, False with a call for the thread, and None when a wait begins.
            finished, value = resume(given)
            while finished is None:
                meanwhile()
                finished, value = self._caller.switch()
            if finished:
                return value  # type: ignore[no-any-return]
            try:
                resume, given = self._caller.switch, await self._thread.call(value)
            except BaseException as error:
                resume, given = self._caller.throw, error

    def close(self) -> None:
        """Let the greenlet end."""
        self._caller.throw()

    def slowly[T](self, call: Callable[[], T]) -> T:
        """The result of a call that the thread makes while the loop goes on."""
        return self._loop.switch((False, call))  # type: ignore[no-any-return]

    def answered(self, ready: Ready, seconds: float) -> bool:
        """Wait on the loop for what is left of the slice, and then in the thread."""
        slack, vigil, found = min(self._until - monotonic(), seconds), self._vigil, None
        vigil.begin()
        # A server on this host works first, and then waits for its disk. A worker that `meanwhile` wakes
        # before that finds the other core taken, and settles on this one.
        while slack > 0 and not found and vigil.goes_on(halfway=True):
            found = ready(0)
        self._loop.switch((None, None))
        if slack > 0:
            while not found and vigil.goes_on():
                found = ready(0)
            found = found or ready(slack)
        found = found or self.slowly(partial(ready, seconds))
        vigil.end()
        return bool(found)

    def _serve(self, function: Callable[[], Any]) -> NoReturn:
        DETOUR.set(self)
        while True:
            function = self._loop.switch((True, function()))
