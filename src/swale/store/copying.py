"""Copying a store into another, of any kind."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import msgspec

from swale.errors import Refused
from swale.limits import MIB
from swale.store.disk import disk_errors
from swale.store.interface import Batch, Conflict, Occupied, Store
from swale.store.opening import UNFINISHED_COPY, Location, locate, open_backend, open_store

_BATCH_RECORDS = 10_000
_BATCH_BYTES = 8 * MIB
_READ_BYTES = 4 * MIB
_BLOBS_AT_ONCE = 8


class Copied(msgspec.Struct, frozen=True):
    """How much a copy holds."""

    records: int
    blobs: int
    bytes: int


def copy_store(source: str | os.PathLike[str] | None, target: str | os.PathLike[str]) -> Copied:
    """Copy the records as they are at one moment, and then the blobs, into a new or empty store.

    Until this returns the target cannot be opened, and the same call begins the copy afresh.
    """
    if _lies_within(locate(target), locate(source)):
        raise Refused(f"{os.fspath(target)} is inside the store that is to be copied: copy to another place")
    with open_store(source) as original, open_backend(locate(target), create=True) as copy:
        if original.scratch.samefile(copy.scratch):
            raise Refused(f"{copy.url} is the store that is to be copied: copy to another place")
        token = os.urandom(16).hex()
        _require_empty(copy)
        try:
            copy.join(f"copy-{token}", lambda seconds: None)
        except Occupied as occupied:
            raise Refused(f"{copy.url} is in use by {occupied.holder}: copy to another place") from None
        # Each commit checks the mark, so that of two copies to one place only the later goes on.
        mark: dict[str, bytes | None] = {UNFINISHED_COPY: token.encode()}
        try:
            copy.commit(Batch({UNFINISHED_COPY: _require_empty(copy)}, mark))
            _clear(copy, mark)
            records, record_bytes = _copy_records(original, copy, mark)
            blobs, blob_bytes = _copy_blobs(original, copy)
            copy.commit(Batch(mark, {UNFINISHED_COPY: None}))
        except Conflict:
            raise Refused(f"another copy to {copy.url} has begun, and this one has stopped") from None
    return Copied(records, blobs, record_bytes + blob_bytes)


def _lies_within(inner: Location, outer: Location) -> bool:
    if not inner.kind == outer.kind != "postgres":
        return False
    resolved = os.path.realpath if inner.kind == "directory" else str
    return resolved(inner.address).startswith(f"{resolved(outer.address)}/")


def _require_empty(store: Store) -> bytes | None:
    """Refuse a store that holds anything but an unfinished copy, whose mark is returned."""
    mark = store.get(UNFINISHED_COPY)
    if mark is None and (store.scan("", limit=1) or next(store.blobs.names(), None)):
        raise Refused(f"the store {store.url} is not empty: copy to a new place")
    return mark


def _clear(store: Store, mark: dict[str, bytes | None]) -> None:
    for page in _pages(store):
        store.commit(Batch(mark, {key: None for key in page if key != UNFINISHED_COPY}))
    while name := next(store.blobs.names(), None):
        store.blobs.delete(name.partition("/")[0])


def _copy_records(source: Store, target: Store, mark: dict[str, bytes | None]) -> tuple[int, int]:
    count = size = 0
    for page in _pages(source):
        target.commit(Batch(mark, dict(page)))
        count += len(page)
        size += sum(map(len, page.values()))
    return count, size


def _pages(store: Store) -> Iterator[dict[str, bytes]]:
    page: dict[str, bytes] = {}
    size = 0
    with closing(store.dump()) as records:
        for key, value in records:
            page[key] = value
            size += len(value)
            if len(page) >= _BATCH_RECORDS or size >= _BATCH_BYTES:
                yield page
                page, size = {}, 0
    if page:
        yield page


def _copy_blobs(source: Store, target: Store) -> tuple[int, int]:
    count = size = 0
    with disk_errors(str(target.scratch)), tempfile.TemporaryDirectory(dir=target.scratch) as folder:
        for copied in _copy_side_by_side(source, target, Path(folder)):
            count += copied is not None
            size += copied or 0
    return count, size


def _copy_side_by_side(source: Store, target: Store, folder: Path) -> Iterator[int | None]:
    def copy(number: int, name: str) -> int | None:
        return _copy_blob(source, target, name, folder / str(number))

    with ThreadPoolExecutor(_BLOBS_AT_ONCE) as threads:
        yield from threads.map(copy, itertools.count(), source.blobs.names(), buffersize=2 * _BLOBS_AT_ONCE)


def _copy_blob(source: Store, target: Store, name: str, path: Path) -> int | None:
    """The size of the copy, or None if the blob has been deleted since it was listed."""
    with path.open("wb") as file:
        while file.write(source.blobs.read(name, file.tell(), _READ_BYTES)) == _READ_BYTES:
            pass
        size = file.tell()
    if size == 0 and "/" in name and name not in source.blobs.sizes(name.rpartition("/")[0]):
        path.unlink()
        return None
    target.blobs.upload(name, path)
    return size
