"""The log of an attempt, kept as blobs.

A log is a row of segments, each named for the offset of its first byte. Offsets count all that was ever
written, so they stay valid when the middle of a long log is dropped.
"""

import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from swale import limits
from swale.errors import SwaleError
from swale.store.interface import Store, check_blob_name

_TAIL_SEGMENTS = 8
_UPLOAD_AFTER_SECONDS = 0.5
_UPLOAD_AFTER_BYTES = limits.MIB
_UPLOADS_AT_ONCE = 16


def log_size(store: Store, name: str) -> int:
    """The offset of the log's end: how many bytes were written to it, those left out included."""
    return _end(_segments(store, name))


def read_log(store: Store, name: str, offset: int = 0, size: int = limits.MIB) -> tuple[bytes, int]:
    """Up to `size` bytes from `offset`, and the offset to go on from. No bytes means the end, for now.

    Where the middle was left out, the bytes are a line that says how much, whatever `size` is.
    """
    segments = _segments(store, name)
    tail = _end(segments) - limits.LOG_END_BYTES
    wanted = offset if offset < limits.LOG_END_BYTES else max(offset, tail)
    ahead = [(start, start + length) for start, length in segments.items() if start + length > wanted]
    if ahead and (resume := max(ahead[0][0], wanted)) > offset:
        return _remark(f"{resume - offset:,} bytes left out"), resume
    stop = min(offset + size, limits.LOG_END_BYTES) if offset < limits.LOG_END_BYTES < tail else offset + size
    data = b""
    for start, end in ahead:
        if start <= (at := offset + len(data)) < min(end, stop):
            data += store.blobs.read(f"logs/{name}/{start}", at - start, min(end, stop) - at)
    if ahead and size and not data and _segments(store, name) != segments:
        # The segment fell out of the tail just now.
        return read_log(store, name, offset, size)
    return data, offset + len(data)


class LogWriter:
    """Adds to a log without waiting for the network and without raising. One writer at a time has a log."""

    def __init__(self, store: Store, name: str) -> None:
        self._appender = _Appender(store, check_blob_name(name))
        self._spool = None if store.local else _Spool(self._appender)

    def write(self, data: bytes) -> None:
        """Add bytes to the log. Those that the store cannot take are dropped, and the log says so."""
        if data:
            (self._spool or self._appender).write(data)

    @property
    def backlog(self) -> int:
        """How many bytes wait in memory for their upload."""
        return self._spool.backlog if self._spool else 0

    def close(self) -> Future[None] | None:
        """Finish the log. If some of it is not in the store yet, the future tells when it is."""
        if self._spool:
            return self._spool.close()
        self._appender.write(b"")
        return None


class _Appender:
    """Puts bytes into segments, and removes the segments that fall out of the log's tail."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._name = name
        self._segments: dict[int, int] | None = None
        self._end = 0
        self._lost = 0
        self._reason = ""

    def write(self, data: bytes, *, skipped: int = 0) -> None:
        """Append the bytes, after a gap of `skipped` bytes that would have been left out anyway."""
        remark = _remark(f"up to {self._lost:,} bytes lost: {self._reason}") if self._lost else b""
        try:
            if remark or data:
                self._append(remark + data, skipped)
        except SwaleError as error:
            # Some of the bytes may have landed, so the store is asked again where the log ends.
            self._segments = None
            self._lost += skipped + len(data)
            self._reason = str(error)
        else:
            self._lost = 0

    def _append(self, data: bytes, skipped: int) -> None:
        if self._segments is None:
            self._segments = _segments(self._store, self._name)
            self._end = _end(self._segments)
        segments, blobs, kept = self._segments, self._store.blobs, limits.LOG_END_BYTES
        self._end += skipped
        done = 0
        while done < len(data):
            start = next(reversed(segments), 0)
            if start + segments.get(start, 0) != self._end or self._end >= _limit_of(start):
                start = self._end
            piece = data[done : done + _limit_of(start) - self._end]
            blobs.append(f"logs/{self._name}/{start}", piece)
            done += len(piece)
            self._end += len(piece)
            segments[start] = self._end - start
        if self._end > 2 * kept:
            for start in [
                start for start in segments if start and start + segments[start] <= self._end - kept
            ]:
                blobs.delete(f"logs/{self._name}/{start}")
                del segments[start]


class _Spool:
    """Holds bytes until a shared thread uploads them. It too keeps only the two ends of what it is given."""

    def __init__(self, appender: _Appender) -> None:
        self._appender = appender
        self._lock = threading.Lock()
        self._waiting = bytearray()
        self._skipped = 0
        self._uploading = 0
        self._used = False
        self._scheduled = False
        self._closed: Future[None] | None = None

    @property
    def backlog(self) -> int:
        return len(self._waiting) + self._uploading

    def write(self, data: bytes) -> None:
        kept = limits.LOG_END_BYTES
        with self._lock:
            self._used = True
            self._waiting += data
            if (excess := len(self._waiting) - 2 * kept) > kept // 2:
                del self._waiting[kept:-kept]
                self._skipped += excess
            self._schedule()

    def close(self) -> Future[None] | None:
        with self._lock:
            if self._used and self._closed is None:
                self._closed = Future()
                self._closed.set_running_or_notify_cancel()
                self._schedule()
            return self._closed

    def _schedule(self) -> None:
        urgent = self._closed is not None or len(self._waiting) >= _UPLOAD_AFTER_BYTES
        if not self._scheduled:
            self._scheduled = True
            _uploader.add(self._upload)
        if urgent:
            _uploader.hurry(self._upload)

    def _upload(self) -> None:
        with self._lock:
            data, skipped, closed = bytes(self._waiting), self._skipped, self._closed
            self._uploading, self._waiting, self._skipped = len(data), bytearray(), 0
        try:
            if skipped:
                self._appender.write(data[: limits.LOG_END_BYTES])
                data = data[limits.LOG_END_BYTES :]
            self._appender.write(data, skipped=skipped)
            if closed:
                self._appender.write(b"")
        finally:
            with self._lock:
                self._uploading, self._scheduled = 0, False
                if self._waiting or self._closed is not closed:
                    self._schedule()
            if closed and not closed.done():
                closed.set_result(None)


class _Uploader:
    """Threads that all logs share. They start on demand, and end when nothing is left to upload."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._due: dict[Callable[[], None], float] = {}
        self._urgent: dict[Callable[[], None], None] = {}
        self._threads = 0
        self._busy = 0

    def add(self, upload: Callable[[], None]) -> None:
        """Call `upload` once, shortly."""
        with self._changed:
            self._due[upload] = time.monotonic() + _UPLOAD_AFTER_SECONDS
            if self._threads < min(_UPLOADS_AT_ONCE, self._busy + len(self._due) + len(self._urgent)):
                self._threads += 1
                threading.Thread(target=self._work, name="swale-logs").start()

    def hurry(self, upload: Callable[[], None]) -> None:
        """If `upload` is yet to be called, call it now."""
        with self._changed:
            if self._due.pop(upload, None) is not None:
                self._urgent[upload] = None
                self._changed.notify()

    def _work(self) -> None:
        while upload := self._next():
            try:
                upload()
            except Exception:
                # A bug costs one upload, and not a thread that all the others count on.
                sys.excepthook(*sys.exc_info())
            with self._changed:
                self._busy -= 1

    def _next(self) -> Callable[[], None] | None:
        with self._changed:
            while self._urgent or self._due:
                queue = self._urgent or self._due
                upload = next(iter(queue))
                delay = (queue[upload] or 0.0) - time.monotonic()
                if delay <= 0:
                    del queue[upload]
                    self._busy += 1
                    return upload
                self._changed.wait(delay)
            self._threads -= 1
            return None


_uploader = _Uploader()


def _segments(store: Store, name: str) -> dict[int, int]:
    """The length of each segment by its offset, in order."""
    folder = f"logs/{name}"
    found = ((blob[len(folder) + 1 :], size) for blob, size in store.blobs.sizes(folder).items())
    return dict(sorted((int(start), size) for start, size in found if start.isdigit()))


def _end(segments: dict[int, int]) -> int:
    return max((start + length for start, length in segments.items()), default=0)


def _limit_of(start: int) -> int:
    """The offset at which the segment that begins at `start` is full."""
    return start + limits.LOG_END_BYTES // _TAIL_SEGMENTS if start else limits.LOG_END_BYTES


def _remark(text: str) -> bytes:
    return f"\n[swale: {text}]\n".encode(errors="replace")
