"""Notes, on an engine's host, of the attempts that it has on a cluster and of when they end at the latest.

Where an engine has a lease, they end before it does. In a directory store an engine is known to be dead at
once, so its successor reads here what it has to wait for.
"""

import shutil
import time
from pathlib import Path

_NAME = "fence"
_LONGEST = 60.0
"""A time further ahead was read before the host was last started."""


def directory(scratch: Path, engine: str) -> Path:
    """Holds a folder for each worker that the engine is in touch with."""
    return scratch / "remote" / engine


def write(folder: Path, until: float, tasks: list[str]) -> None:
    """Note that these `Job.task`s may be live until that reading of the monotonic clock."""
    if not tasks:
        (folder / _NAME).unlink(missing_ok=True)
        return
    folder.mkdir(0o700, parents=True, exist_ok=True)
    draft = folder / f"{_NAME}.new"
    draft.write_text("\n".join([repr(until), *tasks]))
    draft.replace(folder / _NAME)


def orphans(scratch: Path, engine: str) -> set[str]:
    """The tasks that a dead engine may still have on a cluster. Its notes go with the last."""
    found: set[str] = set()
    for path in directory(scratch, engine).glob(f"*/{_NAME}"):
        try:
            until, *tasks = path.read_text().split("\n")
            left = float(until) - time.monotonic()
        except FileNotFoundError, ValueError:
            continue
        if 0 < left < _LONGEST:
            found.update(tasks)
    if not found:
        shutil.rmtree(directory(scratch, engine), ignore_errors=True)
    return found
