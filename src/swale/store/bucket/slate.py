"""SlateDB for callers that block: its event loop, its errors, and reads of a view of it."""

import asyncio
import ctypes
import threading
from collections.abc import Callable, Coroutine, Generator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from itertools import batched
from typing import Any

import slatedb.uniffi as slatedb

from swale.errors import StoreError
from swale.limits import MIB
from swale.object_urls import split_url

View = Any
"""A reader, or a snapshot of the writer."""

PATIENCE = 60.0
"""How many seconds a call may take. SlateDB by itself would try a request for ever."""

_PROVIDERS = {"s3": slatedb.ObjectStoreType.S3, "gs": slatedb.ObjectStoreType.GCS}
_GETS_AT_ONCE = 64
_ROWS_AT_ONCE = 1000
_DUMPED_AT_ONCE = 16


def _write_at_once(builder: Any, data: bytes) -> None:
    with builder._reserve(len(data)):
        ctypes.memmove(
            ctypes.addressof(builder.rbuf.data.contents) + builder.rbuf.len, bytes(data), len(data)
        )


def _speed_up_writes() -> None:
    """The generated binding copies each key and value a byte at a time: seconds for a large output.

    It has no public way round that. A binding whose private buffer is not as expected is left as it is.
    """
    with suppress(AttributeError):
        builder = slatedb.slatedb._UniffiRustBufferBuilder
        if builder.write.__code__.co_names == ("_reserve", "len", "enumerate", "rbuf", "data"):
            builder.write = _write_at_once


_speed_up_writes()


class Slate:
    """Where a store's database is, and the thread on which calls to it run."""

    def __init__(self, url: str) -> None:
        self.url = url
        bucket, prefix = split_url(url)
        self.path = f"{prefix}/records".lstrip("/")
        try:
            provider = _PROVIDERS.get(url.partition(":")[0], slatedb.ObjectStoreType.AZURE)
            builder = slatedb.ObjectStoreBuilder.from_env(provider)
            builder.with_url(bucket)
            self.bucket = builder.build()
        except slatedb.Error as error:
            raise self.failure(error) from error
        self.cache = slatedb.DbCache.new_split_cache(_cache(32 * MIB), _cache(64 * MIB))
        self._closed = False
        self._closing = threading.Lock()
        self._loop = asyncio.SelectorEventLoop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="swale-bucket", daemon=True)
        self._thread.start()

    def start[T](self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Begin a coroutine, and do not wait for it."""
        with self._closing:
            if self._closed:
                work.close()
                raise StoreError(f"the store {self.url} is closed")
            return asyncio.run_coroutine_threadsafe(work, self._loop)

    def finish[T](self, future: Future[T], patience: float = PATIENCE) -> T:
        """The result of what was begun."""
        try:
            return future.result(patience)
        except slatedb.Error as error:
            raise self.failure(error) from error
        except TimeoutError:
            raise StoreError(f"cannot use the store {self.url}: no answer for {patience:g} s") from None
        except CancelledError:
            raise StoreError(f"cannot use the store {self.url}: the request was given up") from None
        finally:
            future.cancel()

    def call[T](self, work: Coroutine[Any, Any, T], patience: float = PATIENCE) -> T:
        """The result of a coroutine."""
        return self.finish(self.start(work), patience)

    def failure(self, error: Exception) -> StoreError:
        """An error of SlateDB, as the store's."""
        text = " ".join(str(getattr(error, "message", error)).split())
        return StoreError(f"cannot use the store {self.url}: {text}")

    def dump(self, view: View) -> Generator[tuple[str, bytes]]:
        """Every record of a view."""
        rows = self.call(view.scan_with_options(_range(" ", "\x7f"), _options(False, None, cache=False)))
        while page := self.call(rows.next_batch(_DUMPED_AT_ONCE)):
            for row in page:
                yield row.key.decode(), row.value

    def close(self) -> None:
        """Give up the calls in progress, and end the thread."""
        with self._closing:
            if self._closed:
                return
            self._closed = True
        asyncio.run_coroutine_threadsafe(_cancel_others(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


type Read[T] = Callable[[View], Coroutine[Any, Any, T]]


async def get_many(view: View, keys: Sequence[str]) -> list[bytes | None]:
    """The value of each key. Those that are not cached are fetched side by side."""
    if len(keys) == 1:
        return [await view.get(keys[0].encode())]
    values: list[bytes | None] = []
    for some in batched(keys, _GETS_AT_ONCE, strict=False):
        values += await asyncio.gather(*(view.get(key.encode()) for key in some))
    return values


async def scan(view: View, low: str, high: str, reverse: bool, limit: int | None) -> list[tuple[str, bytes]]:
    """The records from `low` to `high`, both included."""
    found: list[tuple[str, bytes]] = []
    if low > high or limit == 0:
        return found
    rows = await view.scan_with_options(_range(low, high), _options(reverse, limit, cache=True))
    while wanted := _ROWS_AT_ONCE if limit is None else min(_ROWS_AT_ONCE, limit - len(found)):
        page = await rows.next_batch(wanted)
        found += [(row.key.decode(), row.value) for row in page]
        if len(page) < wanted:
            break
    return found


def _range(low: str, high: str) -> Any:
    return slatedb.KeyRange(start=low.encode(), start_inclusive=True, end=high.encode(), end_inclusive=True)


def _options(reverse: bool, limit: int | None, *, cache: bool) -> Any:
    return slatedb.ScanOptions(
        durability_filter=slatedb.DurabilityLevel.MEMORY,
        dirty=False,
        read_ahead_bytes=MIB if limit is None else min(MIB, 512 * limit),
        cache_blocks=cache,
        max_fetch_tasks=4 if limit is None else 1,
        order=slatedb.IterationOrder.DESCENDING if reverse else slatedb.IterationOrder.ASCENDING,
    )


def _cache(size: int) -> Any:
    """Of SlateDB's caches, only this one lets reads that miss the same block share one request."""
    return slatedb.DbCache.new_foyer_cache(slatedb.FoyerCacheOptions(max_capacity=size, shards=1))


async def _cancel_others() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)
