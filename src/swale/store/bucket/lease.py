"""The object that says which process writes to a bucket.

It changes only by conditional puts, and its holder rewrites it at each renewal. Another process takes
it when it is free, when it has itself seen it unchanged for a lease's length, or when a file lock
proves that the holder was on this host and has died. None of this compares two hosts' clocks.

The lease keeps writers from fencing each other in turn. It is the fence that keeps the records safe.
"""

import os
import socket
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from swale.errors import StoreError
from swale.store import file_locks, leases
from swale.store.bucket.objects import Objects
from swale.store.disk import disk_errors
from swale.store.scratch import scratch_directory

if TYPE_CHECKING:
    from obstore import UpdateVersion

_NAME = "lease.json"
_CLOCK_SLACK_SECONDS = 5.0


class Holder(msgspec.Struct, frozen=True):
    """What the lease object holds."""

    token: str
    engine: str | None
    """None for a command that holds the lease only for a commit or two."""
    host: str
    pid: int
    since: datetime
    renewals: int = 0
    free: bool = False

    def __str__(self) -> str:
        return f"pid {self.pid} on {self.host}, since {self.since:%Y-%m-%d %H:%M:%S} UTC"


class Sighting(NamedTuple):
    """The lease as this process last saw it."""

    holder: Holder | None
    """None if the lease can be taken."""
    version: UpdateVersion | None = None
    renewing: bool = False
    """Whether the holder was seen to renew it, just now."""
    overdue: bool = False
    """Whether it has lapsed, if this host's clock and the bucket's are to be believed."""


class _Seen(NamedTuple):
    holder: Holder
    first_at: float
    last_at: float
    renewed_after: float | None


class Lease:
    """One store's view of the lease object."""

    def __init__(self, url: str, store_id: str) -> None:
        # A renewal that hangs is given up while there is still time for another.
        self._objects = Objects(url, timeout=3, patience=2)
        self._store_id = store_id
        self._seen: _Seen | None = None
        self._given_up = ""

    def look(self, objects: Objects) -> Sighting:
        asked_at = time.monotonic()
        found = objects.get(_NAME)
        if found is None:
            return Sighting(None)
        holder, now, seen = self._decode(found.data), time.monotonic(), self._seen
        if seen is None or seen.holder.token != holder.token:
            seen = _Seen(holder, now, asked_at, None)
        elif seen.holder != holder:
            seen = _Seen(holder, now, asked_at, seen.last_at)
        self._seen = seen._replace(last_at=asked_at)
        lapsed = asked_at - seen.first_at >= leases.LEASE_SECONDS
        if holder.free or lapsed or holder.token == self._given_up or self._died(holder):
            return Sighting(None, found.version)
        ago = None if seen.renewed_after is None else now - seen.renewed_after
        age = (datetime.now(UTC) - found.modified).total_seconds()
        return Sighting(
            holder,
            found.version,
            renewing=ago is not None and ago < leases.LEASE_SECONDS / 2,
            overdue=age > leases.LEASE_SECONDS + _CLOCK_SLACK_SECONDS
            and (ago is None or ago > leases.LEASE_SECONDS),
        )

    def take(self, sighting: Sighting, engine: str | None) -> Hold | None:
        """Take a lease that was seen to be there for the taking, unless another process is quicker."""
        holder = Holder(os.urandom(16).hex(), engine, socket.gethostname(), os.getpid(), datetime.now(UTC))
        with disk_errors(self._objects.url):
            lock = file_locks.FileLock(self._locks(), holder.token)
        hold = Hold(self, holder, sighting.version, lock)
        try:
            if hold.renew():
                return hold
        except BaseException:
            hold.free()
            raise
        lock.leave()
        return None

    def write(self, holder: Holder, version: UpdateVersion | None) -> UpdateVersion | None:
        """Put `holder` over that version, or over a later one of its own whose reply was lost."""
        if holder.free:
            self._given_up = holder.token
        while not (written := self._objects.swap(_NAME, msgspec.json.encode(holder), version)):
            found = self._objects.get(_NAME)
            if found is None or found.version == version:
                return None
            current = self._decode(found.data)
            if current.token != holder.token or current.free:
                return None
            version = found.version
        return written

    def _died(self, holder: Holder) -> bool:
        with suppress(OSError, StoreError):
            return holder.host == socket.gethostname() and file_locks.died(self._locks(), holder.token)
        return False

    def _locks(self) -> str:
        return str(scratch_directory(self._store_id) / "holders")

    def _decode(self, data: bytes) -> Holder:
        try:
            return msgspec.json.decode(data, type=Holder)
        except msgspec.DecodeError as error:
            raise StoreError(
                f"{self._objects.url}/{_NAME} is damaged ({error}): stop the writer, and delete it"
            ) from None


class Hold:
    """The lease in this process's hands."""

    def __init__(
        self, lease: Lease, holder: Holder, version: UpdateVersion | None, lock: file_locks.FileLock
    ) -> None:
        self.holder = holder
        self.taken_at = time.monotonic()
        self._lease = lease
        self._version = version
        self._lock = lock

    def renew(self) -> bool:
        """Rewrite the object, and say whether it was still ours."""
        self.holder = holder = msgspec.structs.replace(self.holder, renewals=self.holder.renewals + 1)
        version = self._lease.write(holder, self._version)
        self._version = version or self._version
        return version is not None

    def free(self) -> None:
        """Let the next process in at once. If the bucket cannot be told, the lease lapses."""
        with suppress(StoreError):
            self._lease.write(msgspec.structs.replace(self.holder, free=True), self._version)
        self._lock.leave()
