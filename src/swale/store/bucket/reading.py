"""Reading a bucket's records without its lease. Nothing here writes an object."""

import asyncio
import time
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import slatedb.uniffi as slatedb

from swale.errors import StoreError
from swale.limits import MIB
from swale.store.bucket.slate import Read, Slate, View, scan
from swale.store.interface import key_range

_FOLLOW_MILLISECONDS = 1000
_NEVER_MILLISECONDS = 7 * 24 * 3600 * 1000
_IDLE_SECONDS = 10.0
_TRIES = 3


class Follower:
    """A reader that follows the writer, a second behind at most. It opens at once, and closes when idle."""

    def __init__(self, slate: Slate) -> None:
        self._slate = slate
        self._reader: View | None = None
        self._opening = asyncio.Lock()
        self._opened_at = self._used_at = self._outdated_at = 0.0
        self._reads = 0
        self._closer: asyncio.Task[None] | None = None
        self._head_start = slate.start(self._get_ready())

    def read[T](self, read: Read[T], empty: T) -> T:
        """The result of a read of one state of the records; `empty` if no writer has ever opened them."""
        return self._slate.call(self._read(read, empty))

    def position(self) -> int:
        """A number that grows with each commit."""

        async def read(reader: View) -> int:
            return _position(reader)

        return self.read(read, 0)

    def dump(self) -> Generator[tuple[str, bytes]]:
        if reader := self._slate.call(self._open(_NEVER_MILLISECONDS)):
            try:
                yield from self._slate.dump(reader)
            finally:
                with suppress(StoreError):
                    self._slate.call(_shut(reader))

    def outdate(self) -> None:
        """Have the next read see all that is committed by now."""
        self._outdated_at = time.monotonic()

    def close(self) -> None:
        self._head_start.cancel()
        with suppress(StoreError):
            self._slate.call(self._drop())

    async def _get_ready(self) -> None:
        """Make at once the requests that any first read would make in a row. That read meets any error."""
        if reader := await self._current():
            # To find the first key, it fetches the index of every table.
            await scan(reader, *key_range("", None, False), reverse=False, limit=1)

    async def _read[T](self, read: Read[T], empty: T) -> T:
        self._reads += 1
        try:
            for _ in range(_TRIES):
                reader = await self._current()
                if reader is None:
                    return empty
                try:
                    before = _position(reader)
                    result = await read(reader)
                    if _position(reader) == before:
                        return result
                except slatedb.Error:
                    # The reader was replaced meanwhile, or what it was reading has been compacted away.
                    if reader is self._reader:
                        self.outdate()
            return await self._read_apart(read, empty)
        finally:
            self._reads -= 1
            self._used_at = time.monotonic()

    async def _read_apart[T](self, read: Read[T], empty: T) -> T:
        """Read with a reader that stays where it is: the shared one moves on faster than this read ends."""
        reader = await self._open(_NEVER_MILLISECONDS)
        if reader is None:
            return empty
        try:
            # It does look for news once, just after it opens.
            while True:
                before = _position(reader)
                result = await read(reader)
                if _position(reader) == before:
                    return result
        finally:
            await _shut(reader)

    async def _current(self) -> View | None:
        async with self._opening:
            now = time.monotonic()
            missing = self._reader is None and now > self._opened_at + _FOLLOW_MILLISECONDS / 1000
            if missing or self._opened_at <= self._outdated_at:
                await self._drop()
                self._reader = await self._open(_FOLLOW_MILLISECONDS)
                self._opened_at = now
                if self._closer is None or self._closer.done():
                    self._closer = asyncio.create_task(self._close_when_idle())
            return self._reader

    async def _open(self, poll_milliseconds: int) -> View | None:
        builder = slatedb.DbReaderBuilder(self._slate.path, self._slate.bucket)
        builder.with_reader_mode(slatedb.ReaderMode.FOLLOW_LATEST())
        builder.with_db_cache(self._slate.cache, 0)
        builder.with_options(
            slatedb.ReaderOptions(
                manifest_poll_interval_ms=poll_milliseconds,
                checkpoint_lifetime_ms=4 * poll_milliseconds,
                max_memtable_bytes=16 * MIB,
                skip_wal_replay=False,
            )
        )
        try:
            return await builder.build()
        except slatedb.Error.Data as error:
            if "failed to find latest transactional object" in error.message:
                return None
            raise

    async def _close_when_idle(self) -> None:
        while self._reader is not None:
            await asyncio.sleep(_IDLE_SECONDS)
            if not self._reads and time.monotonic() > self._used_at + _IDLE_SECONDS:
                await self._drop()

    async def _drop(self) -> None:
        reader, self._reader, self._opened_at = self._reader, None, 0.0
        if reader is not None:
            await _shut(reader)


def _position(reader: Any) -> int:
    return int(reader.status().durable_seq)


async def _shut(reader: View) -> None:
    with suppress(slatedb.Error):
        await reader.shutdown()
