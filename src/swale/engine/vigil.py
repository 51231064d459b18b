"""Staying awake for an answer that is about to come."""

import os
from math import inf
from time import monotonic

_MOMENT = 0.0004


class Vigil:
    """Says for how long to keep asking for an answer, before going to sleep until it comes.

    A process that sleeps loses its core and its caches, and that is a fifth of a quick hop. Staying awake
    costs at most a moment of a core that nothing else wants, and only after an answer that came so soon.
    """

    def __init__(self) -> None:
        self._began = 0.0
        self._took = inf
        """The seconds that the answer before took."""

    def begin(self) -> None:
        """An answer is awaited from now."""
        self._began = monotonic()

    def goes_on(self, *, halfway: bool = False) -> bool:
        """Whether to ask once more. Any other process that waits for the core has it first.

        With `halfway`, that is only for half as long as the answer before took.
        """
        if self._took >= _MOMENT or monotonic() - self._began > (self._took / 2 if halfway else _MOMENT):
            return False
        os.sched_yield()
        return True

    def end(self) -> None:
        """The wait is over."""
        self._took = monotonic() - self._began
