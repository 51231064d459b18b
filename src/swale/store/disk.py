"""The file system's part in durability, and its errors."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from swale.errors import StoreError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def disk_full(place: str) -> StoreError:
    """The error for a write that found no room."""
    return StoreError(f"cannot write to {place}: the disk is full. Free some space; nothing recorded is lost")


def disk_error(place: str, error: OSError) -> StoreError:
    """An error of the operating system, as the store's."""
    if error.errno in _NO_ROOM:
        return disk_full(place)
    return StoreError(f"cannot use {error.filename or place}: {error.strerror or error}")


@contextmanager
def disk_errors(place: str) -> Iterator[None]:
    """Raise the operating system's errors as the store's."""
    try:
        yield
    except OSError as error:
        raise disk_error(place, error) from error


def sync(path: str | os.PathLike[str]) -> None:
    """Make a file's contents, or a directory's entries, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(directory: str) -> Iterator[None]:
    """Keep out the other threads and processes that lock this directory."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        # Closing would not be enough if a child that was forked meanwhile shared the descriptor.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)
