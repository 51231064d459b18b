"""What a process and all below it use. Proportional memory needs Linux."""

from contextlib import suppress
from typing import NamedTuple

import psutil


class Usage(NamedTuple):
    """`megabytes` counts a shared page in part (PSS), and `resident` counts it in full for each process."""

    megabytes: float
    resident: float
    cpu_seconds: float
    descriptors: int
    processes: int


def usage(root: psutil.Process) -> Usage:
    """The sum over the tree as it is now."""
    rows = []
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            memory, cpu = process.memory_full_info(), process.cpu_times()
            rows.append((memory.pss / 1e6, memory.rss / 1e6, cpu.user + cpu.system, process.num_fds(), 1))
    return Usage(*map(sum, zip(*rows, strict=True)))
