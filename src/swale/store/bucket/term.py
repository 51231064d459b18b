"""One spell as a bucket's writer, from taking the lease to freeing or losing it."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from swale.errors import StoreError, SwaleError
from swale.store import leases
from swale.store.bucket import settings
from swale.store.bucket.inbox import Inbox
from swale.store.bucket.lease import Hold
from swale.store.bucket.objects import Objects
from swale.store.bucket.slate import Slate, View, scan
from swale.store.bucket.writing import Writer, is_untidy, lease_lost, tidy
from swale.store.interface import Batch, Renewed

POLL_SECONDS = 2.0
_CHECKING_SECONDS = 5.0


class Term:
    """The lease, the writer, and the chores that go with them. `committed` is told of each commit."""

    def __init__(
        self, slate: Slate, objects: Objects, hold: Hold, renewed: Renewed, committed: Callable[[Batch], None]
    ) -> None:
        self.holder = hold.holder
        self._slate = slate
        self._hold = hold
        self._renewed = renewed
        self._committed = committed
        self._inbox = Inbox(
            objects, self.commit, lambda low, high: slate.call(scan(self.view, low, high, False, None))
        )
        self._serving = threading.Lock()
        self._over = threading.Event()
        self._writer: Writer | None = None
        self._renewal = leases.Renewal(hold.taken_at, lambda deadline: hold.renew(), self._on_renewal)
        try:
            self._writer = Writer(slate, settings.BRIEF if self.holder.engine is None else settings.LASTING)
            # A process that stalled after taking the lease may have opened the writer as late as now,
            # when the lease is another's. It must not commit.
            if not self._renewal.renew_now():
                raise lease_lost(slate.url)
        except BaseException:
            self._renewal.stop()
            self.end()
            raise
        threading.Thread(target=self._do_chores, name="swale-inbox", daemon=True).start()

    @property
    def held(self) -> bool:
        """Whether this process is still the writer."""
        return not self._over.is_set() and self._renewal.held

    @property
    def view(self) -> View:
        """The records as of the last commit."""
        return self._held_writer().view

    def commit(self, batch: Batch) -> None:
        writer = self._held_writer()
        try:
            writer.commit(batch)
        finally:
            if writer.broken and self.held:
                self._renewal.lose()
        self._committed(batch)

    def serve(self) -> None:
        """Answer the requests that other processes have handed in."""
        with self._serving:
            self._inbox.serve()

    def end(self) -> None:
        """Close the writer and free the lease."""
        held = self.held
        self._over.set()
        try:
            if self._writer and held:
                self._writer.close()
                with suppress(StoreError):
                    untidy = self._renewal.held and self._slate.call(
                        is_untidy(self._slate), _CHECKING_SECONDS
                    )
                    if untidy and self._renewal.held:
                        self._slate.call(tidy(self._slate))
            elif self._writer:
                self._writer.abandon()
        finally:
            self._renewal.stop()
            self._hold.free()

    def _held_writer(self) -> Writer:
        if self._writer is None or not self.held:
            raise lease_lost(self._slate.url)
        return self._writer

    def _on_renewal(self, seconds: float) -> None:
        if self._writer is None:
            return
        ending = self._over.is_set()
        if seconds <= 0:
            self._over.set()
            self._writer.abandon()
        if not ending:
            self._renewed(seconds)

    def _do_chores(self) -> None:
        pause = POLL_SECONDS if self.holder.engine is None else 0.0
        while not self._over.wait(pause):
            began = time.monotonic()
            with suppress(SwaleError):
                self._held_writer().flush_if_due()
                self.serve()
            pause = began + POLL_SECONDS - time.monotonic()
