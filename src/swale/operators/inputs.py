"""A job's inputs. What is worked out from them is worked out once for all the members of a mapped node."""

import asyncio
import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from swale.operators import tables
from swale.operators.job import Job

_JOINED_BYTES = 64 * 1024
_SHARED_NODES = 8
_SHARED_SECONDS = 5.0


class Inputs:
    """The JSON of each input by name, and its other forms. None of them is to be changed."""

    __slots__ = ("_decoded", "_file", "_mention_tables", "_pieces", "values")

    def __init__(self, values: Mapping[str, bytes]) -> None:
        self.values = values
        self._decoded: dict[bytes, Any] = {}
        self._mention_tables: bool | None = None
        self._pieces: list[bytes] | None = None
        self._file: Path | None = None

    @property
    def mention_tables(self) -> bool:
        """Whether any may hold a table's marker."""
        if self._mention_tables is None:
            self._mention_tables = any(map(tables.mentioned, self.values.values()))
        return self._mention_tables

    @property
    def pieces(self) -> list[bytes]:
        """Their JSON object, in pieces, so that a large input is not copied."""
        if self._pieces is None:
            self._pieces, small = [], bytearray(b"{")
            for index, (name, data) in enumerate(self.values.items()):
                # The names are plain, and need no escapes.
                small += b'%b"%b":' % (b"," if index else b"", name.encode())
                if len(data) < _JOINED_BYTES:
                    small += data
                else:
                    self._pieces += bytes(small), data
                    small.clear()
            self._pieces.append(bytes(small + b"}"))
        return self._pieces

    def decode(self, data: bytes) -> Any:
        """The value of one of them."""
        if data not in self._decoded:
            self._decoded[data] = msgspec.json.decode(data)
        return self._decoded[data]

    def write(self, path: Path) -> None:
        """Put their JSON object in a file."""
        with path.open("wb") as file:
            file.writelines(self.pieces)

    def link(self, path: Path) -> None:
        """Like `write`, for a path of a private directory. All such paths name one read-only file."""
        if self._file is None:
            self.write(path)
            path.chmod(0o400)
            # Without hard links, or past their limit, a file has to be written again.
            with contextlib.suppress(OSError):
                os.link(path, kept := path.with_suffix(".shared"))
                self._file = kept
            return
        path.unlink()
        try:
            os.link(self._file, path)
        except OSError:
            self.discard()
            self.link(path)

    def discard(self) -> None:
        """Give up the shared file. It lasts for as long as an attempt has a name for it."""
        if self._file is not None:
            with contextlib.suppress(OSError):
                self._file.unlink()
            self._file = None


class SharedInputs:
    """The inputs of the mapped nodes whose members have lately started."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._nodes: dict[str, Inputs] = {}
        self._used = False
        self._timer: asyncio.TimerHandle | None = None

    def of(self, job: Job) -> Inputs:
        """The inputs of any job."""
        if job.item is None or not job.inputs:
            return Inputs(job.inputs)
        inputs = self._nodes.pop(job.run_id, None)
        # Members are given the same objects, which compare at once.
        if inputs is None or inputs.values != job.inputs:
            if inputs is not None:
                inputs.discard()
            inputs = Inputs(job.inputs)
        self._nodes[job.run_id], self._used = inputs, True
        if len(self._nodes) > _SHARED_NODES:
            self._nodes.pop(next(iter(self._nodes))).discard()
        if self._timer is None:
            self._expire()
        return inputs

    def clear(self) -> None:
        """Forget them all."""
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        while self._nodes:
            self._nodes.popitem()[1].discard()

    def _expire(self) -> None:
        if self._used:
            self._used, self._timer = False, self._loop.call_later(_SHARED_SECONDS, self._expire)
        else:
            self.clear()
