"""Staying awake for an answer that is about to come."""

import os
from time import monotonic

_MOMENT = 0.0004


class Vigil:
    """Says for how long to keep asking for an answer, before going to sleep until it comes.

    A process that sleeps loses its core and its caches, and that is a fifth of a quick hop. Staying awake
    costs at most a moment of a core that nothing else wants, and only after an answer that came so soon.
    """

    def __init__(self) -> None:
        self._began = 0.0
        self._prompt = False

    def begin(self) -> None:
        """An answer is awaited from now."""
        self._began = monotonic()

    def goes_on(self) -> bool:
        """Whether to ask once more. Any other process that waits for the core has it first."""
        if not self._prompt or monotonic() - self._began > _MOMENT:
            return False
        os.sched_yield()
        return True

    def end(self) -> None:
        """The wait is over."""
        self._prompt = monotonic() - self._began < _MOMENT
