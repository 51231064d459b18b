"""Committing to a bucket's records, for the process that holds the lease."""

import asyncio
import json
import threading
import time
from collections import OrderedDict
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import slatedb.uniffi as slatedb

from swale.errors import StoreError
from swale.store.bucket import settings
from swale.store.bucket.slate import Slate, View, get_many
from swale.store.interface import Batch, Conflict

_REMEMBERED_KEYS = 10_000
_REMEMBERED_BYTES = 1024

# A reader fetches each commit since the last flush, and looks into each table since the last compaction.
_FLUSH_BUSY_COMMITS = 64
_FLUSH_IDLE_COMMITS = 8
_UNTIDY_TABLES = 8
_TIDYING_SECONDS = 10.0


class Writer:
    """SlateDB's writer. Opening it fences the one before, whose next write then fails."""

    def __init__(self, slate: Slate, options: dict[str, Any]) -> None:
        self._slate = slate
        self._db = slate.call(_open(slate, options))
        self.view: View = slate.call(self._db.snapshot())
        """The records as of the last commit that is durable."""
        self._lock = threading.Lock()
        self._remembered: OrderedDict[str, bytes | None] = OrderedDict()
        self._waiting: Future[Any] | None = None
        self._flushing: Future[None] | None = None
        self._commits = self._flushed = self._seen = 0
        self._abandoned = False
        self.broken = False
        """Whether a write has failed. It may yet land, so this writer no longer knows the records."""

    def commit(self, batch: Batch) -> None:
        with self._lock:
            if self.broken:
                raise lease_lost(self._slate.url)
            current = self._values([*batch.checks, *batch.counts])
            if failed := [key for key, value in batch.checks.items() if current[key] != value]:
                raise Conflict(failed)
            writes = dict(batch.writes)
            for key, amount in batch.counts.items():
                writes[key] = b"%d" % (int(writes.get(key, current[key]) or 0) + amount)
            if writes:
                self._write(writes)
            self._remember(current | writes)

    def flush_if_due(self) -> None:
        """Begin to gather recent commits into one table, if there are many, or some and a lull."""
        commits, lull = self._commits, self._commits == self._seen
        self._seen = commits
        due = commits - self._flushed >= (_FLUSH_IDLE_COMMITS if lull else _FLUSH_BUSY_COMMITS)
        if due and (self._flushing is None or self._flushing.done()):
            self._flushed = commits
            options = slatedb.FlushOptions(flush_type=slatedb.FlushType.MEM_TABLE)
            self._flushing = self._slate.start(self._db.flush_with_options(options))

    def abandon(self) -> None:
        """Fail the commit in progress and all later ones, and stop without writing anything more."""
        self.broken = self._abandoned = True
        if waiting := self._waiting:
            waiting.cancel()
        with suppress(StoreError):
            self._slate.start(self._db.shutdown_with_options(slatedb.CloseOptions(flush_type=None)))

    def close(self) -> None:
        """Leave the records quick to open. What was committed is safe whether or not this succeeds."""
        with self._lock, suppress(StoreError):
            self.broken = True
            self._call(self._db.shutdown())

    def _call[T](self, work: Coroutine[Any, Any, T]) -> T:
        """The result of a coroutine, unless the writer is abandoned first."""
        self._waiting = waiting = self._slate.start(work)
        if self._abandoned:
            waiting.cancel()
        try:
            return self._slate.finish(waiting)
        except StoreError:
            if self._abandoned:
                raise lease_lost(self._slate.url) from None
            raise

    def _values(self, keys: list[str]) -> dict[str, bytes | None]:
        values = {key: self._remembered[key] for key in keys if key in self._remembered}
        if unknown := [key for key in keys if key not in values]:
            values.update(zip(unknown, self._call(get_many(self.view, unknown)), strict=True))
        return values

    def _remember(self, values: dict[str, bytes | None]) -> None:
        remembered = self._remembered
        for key, value in values.items():
            remembered.pop(key, None)
            if value is None or len(value) <= _REMEMBERED_BYTES:
                remembered[key] = value
                if len(remembered) > _REMEMBERED_KEYS:
                    remembered.popitem(last=False)

    def _write(self, writes: dict[str, bytes | None]) -> None:
        changes = slatedb.WriteBatch()
        for key, value in writes.items():
            if value is None:
                changes.delete(key.encode())
            else:
                changes.put(key.encode(), value)
        try:
            self.view = self._call(self._write_durably(changes))
        except BaseException:
            self.broken = True
            raise
        self._commits += 1

    async def _write_durably(self, changes: Any) -> View:
        await self._db.write(changes)
        await self._db.flush()
        return await self._db.snapshot()


def lease_lost(url: str) -> StoreError:
    """The error for a commit by a process that is no longer the writer."""
    return StoreError(f"this process has lost its lease on the store {url}, and cannot write to it")


async def is_untidy(slate: Slate) -> bool:
    """Whether so many tables await compaction that readers are slowed."""
    manifest = await slatedb.AdminBuilder(slate.path, slate.bucket).build().read_manifest(None)
    return len(manifest.l0) >= _UNTIDY_TABLES


async def tidy(slate: Slate) -> None:
    """Open the writer only to let its compactor and its garbage collector work, for a few seconds at most."""
    db = await _open(slate, settings.TIDYING)
    try:
        deadline = time.monotonic() + _TIDYING_SECONDS
        while time.monotonic() < deadline and await is_untidy(slate):
            await asyncio.sleep(0.1)
    finally:
        await db.shutdown()


async def _open(slate: Slate, options: dict[str, Any]) -> Any:
    chosen = slatedb.Settings.default()
    for name, value in options.items():
        chosen.set(name, json.dumps(value))
    builder = slatedb.DbBuilder(slate.path, slate.bucket)
    builder.with_settings(chosen)
    builder.with_sst_block_size(slatedb.SstBlockSize.BLOCK16_KIB)
    builder.with_db_cache(slate.cache, 0)
    return await builder.build()
