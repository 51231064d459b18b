"""Keeping a lease, for the stores that several hosts share.

The holder counts a lease from before it asked for it, and the others count it from no earlier than
when it was granted. So the holder always gives a lease up before anyone else takes it for lapsed.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from swale.errors import SwaleError
from swale.store.interface import Renewed

LEASE_SECONDS = 10.0
RENEW_SECONDS = 2.0
_RETRY_SECONDS = 0.2


class Renewal:
    """Renews a lease until it is stopped or lost. A lease that has lapsed is never renewed.

    `renew` is given the monotonic time at which the lease lapses, and says whether it is still ours.
    """

    def __init__(self, asked_at: float, renew: Callable[[float], bool], renewed: Renewed) -> None:
        self._renew = renew
        self._renewed = renewed
        self._deadline = asked_at + LEASE_SECONDS
        self._over = threading.Event()
        self._telling = threading.RLock()
        self._renewing = threading.Lock()
        self._extend(asked_at)
        # The second thread reports the lapse on time, also when the first hangs in a request.
        for job in (self._keep_renewing, self._await_lapse):
            threading.Thread(target=job, name="swale-lease", daemon=True).start()

    @property
    def held(self) -> bool:
        """Whether the lease is certainly still ours."""
        return not self._over.is_set() and time.monotonic() < self._deadline

    def renew_now(self) -> bool:
        """Renew out of turn, and say whether the lease is still ours."""
        with self._renewing:
            asked_at = time.monotonic()
            if self.held and not self._renew(self._deadline):
                self.lose()
            self._extend(asked_at)
        return self.held

    def stop(self) -> None:
        """Stop renewing. `renewed` is not called after this returns."""
        with self._telling:
            self._over.set()

    def lose(self) -> None:
        """Stop renewing, and report the lease as lost."""
        with self._telling:
            if not self._over.is_set():
                self._over.set()
                self._renewed(0.0)

    def _extend(self, asked_at: float) -> None:
        with self._telling:
            if self.held:
                self._deadline = asked_at + LEASE_SECONDS
                self._renewed(self._deadline - time.monotonic())
            else:
                self.lose()

    def _keep_renewing(self) -> None:
        pause = RENEW_SECONDS
        while not self._over.wait(pause) and self.held:
            asked_at, pause = time.monotonic(), _RETRY_SECONDS
            with suppress(SwaleError):
                self.renew_now()
                pause = asked_at + RENEW_SECONDS - time.monotonic()

    def _await_lapse(self) -> None:
        while self.held:
            self._over.wait(self._deadline - time.monotonic())
        self.lose()
