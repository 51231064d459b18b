"""What a backend supplies. Records, keys and indexes are written once, above this."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

import msgspec

from swale.errors import Refused

FORMAT = 1
"""The version of everything that a store holds. A store of another version is refused untouched."""

_BLOB_NAME = re.compile(r"(?:(?!\.\.?/)[A-Za-z0-9_.-]+/)+")


def check_format(found: int, url: str) -> None:
    """Refuse a store of another format than this version of swale reads."""
    if found != FORMAT:
        advice = "upgrade swale" if found > FORMAT else "open it with the swale that made it"
        raise Refused(f"the store {url} has format {found}, and this swale reads format {FORMAT}: {advice}")


def check_blob_name(name: str) -> str:
    """The name, provided that it is one that a blob or a folder of blobs may have."""
    if not _BLOB_NAME.fullmatch(name + "/"):
        raise ValueError(f"{name!r} is not the name of a blob")
    return name


def key_range(prefix: str, start: str | None, reverse: bool) -> tuple[str, str]:
    """The least and the greatest key that a scan may return."""
    low, high = prefix or " ", prefix + "\x7f"
    if start is None:
        return low, high
    return (low, min(high, start)) if reverse else (max(low, start), high)


class Batch(msgspec.Struct):
    """Changes that are committed together or not at all."""

    checks: dict[str, bytes | None] = {}
    """The value that each key must hold, or None for a key that must be absent."""
    writes: dict[str, bytes | None] = {}
    """The new value of each key, or None to delete it."""
    counts: dict[str, int] = {}
    """What to add to each counter. A counter is read as a decimal number, and an absent one is zero."""
    signal: bool = False
    """Wake the store's watchers once this is committed."""


class Conflict(Exception):
    """A commit changed nothing, because its checks of `keys` failed."""

    def __init__(self, keys: Sequence[str]) -> None:
        super().__init__(", ".join(keys))
        self.keys = frozenset(keys)


class Busy(Exception):
    """A commit that was told not to wait changed nothing, because it would have had to."""


class Blobs(ABC):
    """Bytes that are too large for records, outside of commits: logs and tables.

    A name is parts of letters, digits and `_-.` joined by slashes. No name is both a blob and a folder.
    """

    @abstractmethod
    def append(self, name: str, data: bytes) -> None:
        """Add to the end of a blob, which is created if need be. One process at a time writes a blob."""

    @abstractmethod
    def read(self, name: str, offset: int, size: int) -> bytes:
        """Up to `size` bytes from `offset`; nothing from past the end or from an absent blob."""

    @abstractmethod
    def sizes(self, folder: str) -> dict[str, int]:
        """The size of each blob whose name begins with `folder` and a slash."""

    @abstractmethod
    def names(self) -> Iterator[str]:
        """The name of every blob, without holding them all in memory."""

    @abstractmethod
    def upload(self, name: str, path: Path) -> None:
        """Move a local file into a blob, durably."""

    @abstractmethod
    def download(self, name: str) -> Path:
        """A local file, not to be changed, that holds a blob that was uploaded; else `NotFound`."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """Remove the blob of that name and those in the folder of that name, if there are any."""


class Presence(ABC):
    """An engine's sign of life. The backend keeps it up, whatever the engine is busy with."""

    @abstractmethod
    def leave(self) -> None:
        """Give it up. From now on the engine is not alive."""


Renewed = Callable[[float], None]
"""Told, from any thread, how many seconds a lease is now good for: zero once it is lost."""


class Store(ABC):
    """Ordered keys with values, atomic durable commits, blobs, a change signal, and liveness.

    Keys are printable ASCII, in byte order. Any thread may call any method, and each call blocks.
    A backend rides out a brief outage; past that it raises `StoreError`, after which a commit may or
    may not have landed.
    """

    url: str
    """Where the store is, fit to show: without a password."""
    local: bool
    """Whether a call is so quick that the event loop can make it."""
    marks_waits = False
    """Whether it waits only through `store.waits`, so that the event loop can begin a call."""
    blobs: Blobs
    scratch: Path
    """A private directory on this host that all its users of the store share."""

    @property
    def location(self) -> str:
        """What opens the store again, with its password if it has one."""
        return self.url

    @abstractmethod
    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        """The value of each key, all as they were at one moment."""

    def get(self, key: str) -> bytes | None:
        """The value of a key."""
        return self.get_many([key])[0]

    @abstractmethod
    def scan(
        self, prefix: str, *, start: str | None = None, reverse: bool = False, limit: int | None = None
    ) -> list[tuple[str, bytes]]:
        """The keys that begin with `prefix`, with their values, from the key `start` on (or back)."""

    def gather[T](self, reads: Iterable[Callable[[], T]]) -> Iterator[T]:
        """The results, or errors, of reads that do not depend on each other, in their order.

        A store whose reads are slow makes them side by side, in threads.
        """
        return (read() for read in reads)

    @abstractmethod
    def dump(self) -> Generator[tuple[str, bytes]]:
        """Every key with its value, in order, as they all were at one moment, in bounded memory."""

    @abstractmethod
    def commit(self, batch: Batch, *, wait: bool = True) -> None:
        """Apply all of the batch and make it durable, or raise `Conflict` with every check that failed.

        Without `wait`, a local store raises `Busy` rather than wait for another writer.
        """

    @abstractmethod
    def watch(self, changed: Callable[[], None]) -> Callable[[], None]:
        """Call `changed`, from another thread, after any process commits with `signal`.

        Signals may be merged, and one is given whenever some may have been missed. Returns what ends it.
        """

    @abstractmethod
    def join(self, engine: str, renewed: Renewed) -> Presence:
        """Show that an engine lives. A store that takes one engine at a time raises `Occupied`.

        `renewed` is never called where liveness does not rest on a lease.
        """

    @abstractmethod
    def alive(self, engines: Sequence[str]) -> set[str]:
        """Those of the engines that have joined, and have neither left, died nor lost their lease."""

    @abstractmethod
    def close(self) -> None:
        """Release connections, files and threads."""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()


class Occupied(Exception):
    """The store takes one engine at a time, and `holder` describes the one that it has."""

    def __init__(self, holder: str) -> None:
        super().__init__(holder)
        self.holder = holder
