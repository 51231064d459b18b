"""Expanding a glob. The standard library's `**` goes round and round a loop of symbolic links."""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def expand(pattern: str, root: str) -> set[str]:
    """The paths that match, relative to `root`. A directory's name stands for all that is in it."""
    if not pattern or "\0" in pattern:
        return set()
    if os.path.isdir(os.path.join(root, pattern)):
        pattern = os.path.join(glob.escape(pattern), "**")
    parts = pattern.split(os.sep)
    if parts[-1] == "**":
        parts.append("*")
    paths = {os.sep if os.path.isabs(pattern) else ""}
    for part in filter(None, parts):
        if part == "**":
            paths = {found for path in paths for found in _directories(path, root)}
        else:
            wanted = (os.path.join(glob.escape(path), part) for path in paths)
            paths = {found for each in wanted for found in glob.glob(each, root_dir=root)}
    return paths


def _directories(top: str, root: str) -> Iterator[str]:
    """`top` and those under it that are not hidden. A link is followed once, unless it leads back up."""
    followed: set[Path] = set()
    pending = [top]
    while pending:
        path = pending.pop()
        yield path
        with suppress(OSError):
            here = Path(os.path.realpath(os.path.join(root, path)))
            for name in sorted(os.listdir(here)):
                if name.startswith(".") or not os.path.isdir(entry := here / name):
                    continue
                if entry.is_symlink():
                    if entry in followed or here.is_relative_to(entry.resolve()):
                        continue
                    followed.add(entry)
                pending.append(os.path.join(path, name))
