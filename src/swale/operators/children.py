"""The duties of a parent process: to collect its children's statuses, and to reap those it adopts."""

import asyncio
import contextlib
import ctypes
import errno
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import cache

from swale.operators.guardian import processes, standing
from swale.operators.spawning import keep_descriptors_from_children, occupy_standard_descriptors

UNKNOWN_STATUS = 255
"""Stands for a status that something else in this process collected. It must not read as success."""

_DESCRIPTORS = 10_240  # The most that macOS grants by default.
_PIDFD_OPEN = 434
_PR_GET_CHILD_SUBREAPER = 37
_UNCLAIMED = 5.0

_libc = ctypes.PyDLL(None)
_watched: set[int] = set()
"""The children whose status is awaited, by any engine in this process."""


def watch_exit(loop: asyncio.AbstractEventLoop, pid: int, exited: Callable[[int], None]) -> None:
    """Call back on the loop with a child's status. May raise OSError."""

    def collect() -> int:
        try:
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        except ChildProcessError:
            return UNKNOWN_STATUS
        finally:
            _watched.discard(pid)

    def readable() -> None:
        loop.remove_reader(descriptor)
        os.close(descriptor)
        exited(collect())

    def wait() -> None:
        status = collect()
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(exited, status)

    _watched.add(pid)
    if (descriptor := _descriptor_of(pid)) < 0:
        # macOS, an old kernel, or no descriptor to spare.
        try:
            threading.Thread(target=wait, name=f"swale-wait-{pid}", daemon=True).start()
        except RuntimeError as error:
            _watched.discard(pid)
            raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN)) from error
    else:
        loop.add_reader(descriptor, readable)


def _descriptor_of(pid: int) -> int:
    """One that is readable once the process has exited, or -1.

    A Python that was built for old kernels, as conda's is, has no `os.pidfd_open` on any kernel.
    """
    return int(_libc.syscall(*map(ctypes.c_long, (_PIDFD_OPEN, pid, 0)))) if sys.platform == "linux" else -1


def abandon(pid: int) -> None:
    """End a child that has just started, and cannot be watched."""
    os.killpg(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


def prepare_for_children() -> None:
    """Undo what this process may have inherited that would get in the way."""
    keep_descriptors_from_children()
    occupy_standard_descriptors()
    # While SIGCHLD is ignored the kernel discards every status. Only the main thread can change that.
    if signal.getsignal(signal.SIGCHLD) is signal.SIG_IGN:
        with contextlib.suppress(ValueError):
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # Each attempt takes up to six descriptors.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class Reaper:
    """As PID 1 or a subreaper, this process inherits the orphans of its attempts, and must reap them."""

    def __init__(self) -> None:
        self._timer: asyncio.TimerHandle | None = None
        self._seen: dict[int, float] = {}

    def start(self) -> None:
        """Look once a second, unless the first look shows that there is no need."""
        self._timer = asyncio.get_running_loop().call_later(1, self._look)

    def close(self) -> None:
        """Stop looking."""
        if self._timer is not None:
            self._timer.cancel()

    def _look(self) -> None:
        if _adopts():
            self.start()
            with contextlib.suppress(OSError):
                if os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None:
                    self._reap()

    def _reap(self) -> None:
        now, seen, self._seen = time.monotonic(), self._seen, {}
        for pid in processes():
            if pid not in _watched and standing(pid) == (True, os.getpid()):
                # A child that other code in this process started is in our session or leads its own.
                # That code is given time to claim it.
                if os.getsid(pid) in (os.getsid(0), pid) and now < seen.get(pid, now) + _UNCLAIMED:
                    self._seen[pid] = seen.get(pid, now)
                else:
                    os.waitpid(pid, os.WNOHANG)


@cache
def _adopts() -> bool:
    if sys.platform != "linux":
        return False
    if os.getpid() == 1:
        return True
    flag = ctypes.c_int()
    _libc.prctl(_PR_GET_CHILD_SUBREAPER, ctypes.byref(flag), 0, 0, 0)
    return bool(flag.value)
