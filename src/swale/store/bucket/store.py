"""The store in a bucket: SlateDB for records, and plain objects for the rest."""

import atexit
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from operator import call
from pathlib import Path

from swale.errors import StoreError
from swale.store.bucket import slate
from swale.store.bucket.blobs import ObjectBlobs
from swale.store.bucket.layout import establish
from swale.store.bucket.objects import Objects
from swale.store.bucket.reading import Follower
from swale.store.bucket.term import Term
from swale.store.bucket.turns import Turns
from swale.store.bucket.watching import Watcher
from swale.store.endings import Endings
from swale.store.interface import Batch, Presence, Renewed, Store, key_range
from swale.store.scratch import Downloads, scratch_directory

_READS_AT_ONCE = 32


class BucketStore(Store):
    """Reads come from the writer while this process is that, and otherwise from a reader."""

    local = False

    def __init__(self, url: str, *, create: bool) -> None:
        self.url = url
        self._objects = Objects(url)
        self._slate = slate.Slate(url)
        self._follower = Follower(self._slate)
        try:
            self._id = establish(self._objects, create)
            self._turns = Turns(self._slate, self._objects, self._id, self._on_commit)
        except BaseException:
            self._follower.close()
            self._slate.close()
            raise
        self.blobs = ObjectBlobs(self._objects, Downloads(self._id))
        self._watchers: set[Watcher] = set()
        self._endings = Endings()
        self._last_holder: str | None = None
        # SlateDB's threads call into Python, so they must be stopped while there still is one.
        atexit.register(self.close)

    @cached_property
    def scratch(self) -> Path:  # type: ignore[override]
        return scratch_directory(self._id)

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        absent: list[bytes | None] = [None] * len(keys)
        return self._read(lambda view: slate.get_many(view, keys), absent) if keys else []

    def scan(
        self, prefix: str, *, start: str | None = None, reverse: bool = False, limit: int | None = None
    ) -> list[tuple[str, bytes]]:
        low, high = key_range(prefix, start, reverse)
        return self._read(lambda view: slate.scan(view, low, high, reverse, limit), [])

    def gather[T](self, reads: Iterable[Callable[[], T]]) -> Iterator[T]:
        threads = ThreadPoolExecutor(_READS_AT_ONCE, "swale-read")
        try:
            yield from threads.map(call, reads)
        except Exception:
            threads.shutdown(cancel_futures=True)
            raise
        finally:
            # A Ctrl-C does not wait for a bucket that may never answer.
            threads.shutdown(wait=False, cancel_futures=True)

    def dump(self) -> Generator[tuple[str, bytes]]:
        return self._follower.dump()

    def commit(self, batch: Batch, *, wait: bool = True) -> None:
        try:
            self._turns.commit(batch)
        finally:
            # Whoever applied or refused it, the next read sees at least what they saw.
            self._follower.outdate()

    def watch(self, changed: Callable[[], None]) -> Callable[[], None]:
        watcher = Watcher(lambda: None if self._held() else self._follower.position(), changed)
        self._watchers.add(watcher)

        def stop() -> None:
            self._watchers.remove(watcher)
            watcher.stop()

        return self._endings.add(stop)

    def join(self, engine: str, renewed: Renewed) -> Presence:
        term = self._turns.join(engine, renewed)
        self._follower.close()
        return self._endings.presence(lambda: self._turns.end(term))

    def alive(self, engines: Sequence[str]) -> set[str]:
        if not engines:
            return set()
        if term := self._held():
            return {engine for engine in engines if engine == term.holder.engine}
        sighting = self._turns.lease.look(self._objects)
        lost = self._turns.term
        holder = sighting.holder
        if sighting.overdue or (holder and lost and not lost.held and holder.token == lost.holder.token):
            holder = None
        token = holder.token if holder else None
        if self._last_holder not in (None, token):
            # An engine that is seen to be gone must not be seen without its last commits.
            self._follower.outdate()
        self._last_holder = token
        return {engine for engine in engines if holder and engine == holder.engine}

    def close(self) -> None:
        atexit.unregister(self.close)
        self._endings.close()
        self._turns.close()
        self._follower.close()
        self._slate.close()

    def _held(self) -> Term | None:
        term = self._turns.term
        return term if term and term.held else None

    def _read[T](self, read: slate.Read[T], empty: T) -> T:
        if term := self._held():
            try:
                return self._slate.call(read(term.view))
            except StoreError:
                if term.held:
                    raise
        return self._follower.read(read, empty)

    def _on_commit(self, batch: Batch) -> None:
        self._follower.outdate()
        if batch.signal:
            for watcher in list(self._watchers):
                watcher.ring()
