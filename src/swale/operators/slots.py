"""The files by which others know an engine's process groups, and that outlive the engine.

A group holds the lock on one slot file through a descriptor that its processes inherit. The lock on the
directory is held by the engine and its guardian. While either lives, what the slots say is kept true.
Once both are dead, a slot means something only while it is locked.
"""

import contextlib
import fcntl
import os

from swale.operators.guardian import ENDING, FREE, LIVE, SLOT, TASK_OFFSET, remove

# Shell scripts take the descriptors below this for their own redirections.
_FIRST_SAFE_DESCRIPTOR = 10


class Slot:
    """A locked slot file. The group's first process must inherit `descriptor`."""

    __slots__ = ("_free", "_path", "_task", "descriptor")

    def __init__(self, path: bytes, task: str, free: list[bytes]) -> None:
        # A lock belongs to one opening of a file. What earlier groups left behind has an earlier one.
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            if descriptor < _FIRST_SAFE_DESCRIPTOR:
                low, descriptor = (
                    descriptor,
                    fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _FIRST_SAFE_DESCRIPTOR),
                )
                os.close(low)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.pwrite(descriptor, b"%b%10d%b\n" % (LIVE, 0, task.encode()), 0)
        except OSError:
            os.close(descriptor)
            raise
        self.descriptor = descriptor
        self._path = path
        self._task = task
        self._free = free

    def record(self, group: int) -> None:
        """Name the group, once it exists. A mark that the guardian has made meanwhile stays."""
        os.pwrite(self.descriptor, b"%10d" % group, len(LIVE))
        if self.marked():
            # The guardian may have found no process yet, and taken the group for ended.
            os.pwrite(self.descriptor, ENDING, 0)

    def relabel(self, task: str) -> None:
        """Name another task."""
        if task != self._task:
            os.pwrite(self.descriptor, b"%b\n" % task.encode(), TASK_OFFSET)
            self._task = task

    def marked(self) -> bool:
        """Whether the guardian has set about ending the group."""
        return os.pread(self.descriptor, 1, 0) != LIVE

    def release(self) -> None:
        """Free the slot, also from any daemon that the group left behind."""
        try:
            os.pwrite(self.descriptor, FREE, 0)
        except OSError:
            # A full copy-on-write disk refuses even this. The group's id must not stay, to be reused.
            with contextlib.suppress(OSError):
                os.ftruncate(self.descriptor, 0)
        finally:
            fcntl.flock(self.descriptor, fcntl.LOCK_UN)
            os.close(self.descriptor)
            self._free.append(self._path)


class Slots:
    """An engine's directory of slots. Its guardian must inherit `descriptor`."""

    def __init__(self, directory: str) -> None:
        os.makedirs(directory, 0o700, exist_ok=True)
        self.directory = os.path.realpath(directory)
        self.descriptor = os.open(directory, os.O_RDONLY)
        fcntl.flock(self.descriptor, fcntl.LOCK_SH)
        self._free: list[bytes] = []
        self._count = 0

    def take(self, task: str) -> Slot:
        """Lock a free slot, and label it."""
        if not self._free:
            self._count += 1
            self._free.append(os.fsencode(f"{self.directory}/{SLOT}{self._count}"))
        slot = Slot(self._free[-1], task, self._free)
        self._free.pop()
        return slot

    def close(self) -> None:
        """Remove the directory. No group may be left."""
        remove(self.directory)
        os.close(self.descriptor)
