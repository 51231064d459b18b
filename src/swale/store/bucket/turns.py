"""Who writes: this process, as an engine or briefly, or another to which it hands its commits."""

import threading
import time
from collections.abc import Callable

from swale.errors import StoreError
from swale.store.bucket.inbox import Request
from swale.store.bucket.layout import require_conditional_writes
from swale.store.bucket.lease import Lease, Sighting
from swale.store.bucket.objects import Objects
from swale.store.bucket.slate import Slate
from swale.store.bucket.term import Term
from swale.store.interface import Batch, Conflict, Occupied, Renewed

PATIENCE = 90.0
"""How many seconds to wait for a holder that lives, and neither answers nor leaves."""

_LINGER_SECONDS = 0.5
_LOOK_SECONDS = 0.2


class Turns:
    """This process's turns at a bucket's lease."""

    def __init__(
        self, slate: Slate, objects: Objects, store_id: str, committed: Callable[[Batch], None]
    ) -> None:
        self.lease = Lease(objects.url, store_id)
        self.term: Term | None = None
        """An engine's term stays here after it is lost, so that the engine's commits fail."""
        self._slate = slate
        self._objects = objects
        self._store_id = store_id
        self._committed = committed
        self._changing = threading.RLock()
        self._closed = threading.Event()
        self._linger: threading.Timer | None = None

    def join(self, engine: str, renewed: Renewed) -> Term:
        """Become the writer, waiting only for a command's brief turn and for a dead holder's lease."""
        deadline = time.monotonic() + PATIENCE
        while True:
            with self._changing:
                if (term := self.term) is not None:
                    if term.held and term.holder.engine is not None:
                        raise Occupied(str(term.holder))
                    self.end(term)
                sighting = self.lease.look(self._objects)
                if taken := self._begin(sighting, engine, renewed):
                    return taken
            holder = sighting.holder
            if holder and ((holder.engine is not None and sighting.renewing) or time.monotonic() > deadline):
                raise Occupied(str(holder))
            self._pause()

    def commit(self, batch: Batch) -> None:
        term = self.term
        if term is not None and term.holder.engine is not None:
            term.commit(batch)
        elif not self._as_writer(lambda term: term.commit(batch)):
            self._hand_in(batch)

    def end(self, term: Term) -> None:
        """End a term, unless it has been ended."""
        with self._changing:
            if self.term is term:
                if self._linger:
                    self._linger.cancel()
                self.term = None
                term.end()

    def close(self) -> None:
        self._closed.set()
        with self._changing:
            if self.term:
                self.end(self.term)

    def _begin(self, sighting: Sighting, engine: str | None, renewed: Renewed) -> Term | None:
        if sighting.holder is not None:
            return None
        self._pause(0)
        require_conditional_writes(self._objects, self._store_id)
        hold = self.lease.take(sighting, engine)
        if hold is None:
            return None
        self.term = Term(self._slate, self._objects, hold, renewed, self._committed)
        return self.term

    def _as_writer(self, write: Callable[[Term], None]) -> bool:
        """Write, if this process has the lease or can take it. It keeps it a moment longer, for the next."""
        with self._changing:
            if self.term and self.term.holder.engine is None and not self.term.held:
                self.end(self.term)
            term = self.term or self._begin(self.lease.look(self._objects), None, lambda seconds: None)
            if term is None:
                return False
            try:
                write(term)
            finally:
                if term.holder.engine is None:
                    self._end_soon(term)
            return True

    def _end_soon(self, term: Term) -> None:
        def end_if_unused() -> None:
            with self._changing:
                if self._linger is threading.current_thread():
                    self.end(term)

        if self._linger:
            self._linger.cancel()
        self._linger = threading.Timer(_LINGER_SECONDS, end_if_unused)
        self._linger.daemon = True
        self._linger.start()

    def _hand_in(self, batch: Batch) -> None:
        deadline = time.monotonic() + PATIENCE
        request = Request(self._objects, batch)
        try:
            while (failed := request.answer()) is None:
                if time.monotonic() > deadline:
                    raise StoreError(
                        f"the writer of the store {self._objects.url} has not answered for {PATIENCE:g} s: "
                        "look at its log"
                    )
                self._pause(0 if self._as_writer(Term.serve) else _LOOK_SECONDS)
        finally:
            request.withdraw()
        if failed:
            raise Conflict(failed)

    def _pause(self, seconds: float = _LOOK_SECONDS) -> None:
        if self._closed.wait(seconds):
            raise StoreError(f"the store {self._objects.url} is closed")
