"""Ids of runs, requests, engines, schedules and backfills."""

import os
from collections.abc import Callable

from swale.flow.clock import Clock

_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_PAIRS = [first + second for first in _ALPHABET for second in _ALPHABET]


class Ids:
    """Makes ULIDs that sort in the order in which they were made. Seeded `entropy` makes them repeatable."""

    def __init__(self, clock: Clock, entropy: Callable[[int], bytes] = os.urandom) -> None:
        self._clock = clock
        self._entropy = entropy
        self._last = 0

    def new(self) -> str:
        """The next id."""
        fresh = int(self._clock.now() * 1000) << 80 | int.from_bytes(self._entropy(10))
        # The step keeps the tail of each id unpredictable, so that the tail alone tells runs apart.
        value = self._last = fresh if fresh > self._last else self._last + 1 + (fresh & (1 << 60) - 1)
        return "".join([_PAIRS[value >> shift & 1023] for shift in range(120, -1, -10)])
