"""What stands in for the store while a `Dag` runs in this process."""

import codecs
import contextlib
import os
import shutil
import sys
import tempfile
import threading
from pathlib import Path

from swale.errors import NotFound


class Scratch:
    """The run's tables, in a temporary folder that is made when it is first asked for."""

    def __init__(self) -> None:
        self._folder: str | None = None
        self._lock = threading.Lock()
        self.tables: dict[str, str] = {}
        """The file of each table, by the name in its marker."""

    def __fspath__(self) -> str:
        with self._lock:
            if self._folder is None:
                self._folder = tempfile.mkdtemp(prefix="swale-")
            return self._folder

    async def fetch(self, name: str) -> Path:
        """The file that holds a table."""
        return Path(self.file(name))

    def file(self, name: str) -> str:
        """The file that holds a table."""
        if name not in self.tables:
            raise NotFound(f"no node of this run made the table `{name}`")
        return self.tables[name]

    async def keep(self, name: str, path: Path) -> None:
        """Take over a file as a table."""
        self.tables[name] = shutil.move(os.fspath(path), os.path.join(self, f"{os.urandom(8).hex()}.parquet"))

    def close(self) -> None:
        """Remove the folder. A function that was left behind finds none to write to."""
        with self._lock:
            if self._folder is not None:
                shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = os.devnull


class ConsoleLog:
    """An attempt's log, shown on stderr as it comes."""

    backlog = 0

    def __init__(self, name: str) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def write(self, data: bytes) -> None:
        """Show more of it."""
        with contextlib.suppress(OSError, ValueError):
            sys.stderr.write(self._decode(data))

    def close(self) -> None:
        """Nothing is left to store."""
