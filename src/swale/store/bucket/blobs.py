"""Blobs as objects. Objects cannot grow, so a blob is a folder of chunks that are named for their offsets."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from swale.errors import StoreError
from swale.limits import MIB
from swale.store.bucket.objects import Listed, Objects
from swale.store.disk import disk_errors
from swale.store.interface import Blobs, check_blob_name
from swale.store.refusals import no_blob
from swale.store.scratch import Downloads

if TYPE_CHECKING:
    from obstore import UpdateVersion

_OPEN_BYTES = 64 * 1024
"""A last chunk is rewritten until it is this long, so that a slow log does not become an object a line."""

_REMEMBERED_TAILS = 512
_READS_AT_ONCE = 16
_DOWNLOADED_AT_ONCE = 8 * MIB
_TRIES = 5


class _Tail(NamedTuple):
    """The chunk that an append goes to. Without a version, it does not exist yet."""

    start: int = 0
    data: bytes = b""
    version: UpdateVersion | None = None


class ObjectBlobs(Blobs):
    """An append is one conditional put, on a guess at the last chunk that is put right when it fails."""

    def __init__(self, objects: Objects, downloads: Downloads) -> None:
        self._objects = objects
        self._downloads = downloads
        self._tails: dict[str, _Tail] = {}
        self._lock = threading.Lock()

    def append(self, name: str, data: bytes) -> None:
        with self._lock:
            tail = self._tails.pop(name, _Tail())
        label = os.urandom(8).hex()
        for _ in range(_TRIES):
            chunk, contents = _chunk(name, tail.start), tail.data + data
            if version := self._objects.swap(chunk, contents, tail.version, label=label):
                self._remember(name, _after(tail.start, contents, version))
                return
            if (found := self._objects.get(chunk)) and found.label == label:
                return
            tail = self._find_tail(name)
        raise StoreError(f"cannot add to `{name}` in {self._objects.url}: another process is writing to it")

    def read(self, name: str, offset: int, size: int) -> bytes:
        return self._read(self._chunks(name), offset, size)

    def sizes(self, folder: str) -> dict[str, int]:
        self._forget(folder)
        sizes: dict[str, int] = {}
        for name, start, listed in self._list(_folder(folder)):
            if name != folder:
                sizes[name] = max(sizes.get(name, 0), start + listed.size)
        return sizes

    def names(self) -> Iterator[str]:
        return (name for name, start, _ in self._list("blobs") if start == 0)

    def upload(self, name: str, path: Path) -> None:
        self.delete(name)
        with disk_errors(str(path)):
            self._objects.put(_chunk(name, 0), path if path.stat().st_size else b"")
            path.unlink()

    def download(self, name: str) -> Path:
        chunks = self._chunks(name)
        if not chunks:
            raise no_blob(name)
        start, last = chunks[-1]
        size = start + last.size

        def contents() -> Iterator[bytes]:
            for offset in range(0, size, _DOWNLOADED_AT_ONCE):
                data = self._read(chunks, offset, _DOWNLOADED_AT_ONCE)
                if len(data) < min(_DOWNLOADED_AT_ONCE, size - offset):
                    raise no_blob(name)
                yield data

        return self._downloads.fetch(name, f"{size} {last.tag}", contents)

    def delete(self, name: str) -> None:
        self._forget(name)
        chunks = (listed.name for listed in self._objects.under(_folder(name)))
        for some in batched(chunks, 1000, strict=False):
            self._objects.delete(some)

    def _list(self, folder: str) -> Iterator[tuple[str, int, Listed]]:
        for listed in self._objects.under(folder):
            name, _, start = listed.name.removeprefix("blobs/").rpartition("/=")
            if start.isdigit():
                yield name, int(start), listed

    def _chunks(self, name: str) -> list[tuple[int, Listed]]:
        return sorted((start, listed) for owner, start, listed in self._list(_folder(name)) if owner == name)

    def _read(self, chunks: list[tuple[int, Listed]], offset: int, size: int) -> bytes:
        ranges = [
            (listed.name, low, high)
            for start, listed in chunks
            if (low := max(offset - start, 0)) < (high := min(offset + size - start, listed.size))
        ]
        with ThreadPoolExecutor(_READS_AT_ONCE) as threads:
            parts = list(threads.map(lambda each: self._objects.read(*each), ranges))
        # A chunk that has been deleted meanwhile ends the blob.
        return b"".join(parts[: parts.index(b"")] if b"" in parts else parts)

    def _find_tail(self, name: str) -> _Tail:
        for start, last in self._chunks(name)[-1:]:
            if last.size >= _OPEN_BYTES:
                return _Tail(start + last.size)
            if found := self._objects.get(last.name):
                return _after(start, found.data, found.version)
        return _Tail()

    def _remember(self, name: str, tail: _Tail) -> None:
        with self._lock:
            self._tails[name] = tail
            if len(self._tails) > _REMEMBERED_TAILS:
                del self._tails[next(iter(self._tails))]

    def _forget(self, folder: str) -> None:
        with self._lock:
            for name in [name for name in self._tails if f"{name}/".startswith(f"{folder}/")]:
                del self._tails[name]


def _after(start: int, data: bytes, version: UpdateVersion) -> _Tail:
    return _Tail(start, data, version) if len(data) < _OPEN_BYTES else _Tail(start + len(data))


def _folder(name: str) -> str:
    return f"blobs/{check_blob_name(name)}"


def _chunk(name: str, start: int) -> str:
    return f"{_folder(name)}/={start}"
