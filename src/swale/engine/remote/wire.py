"""What an engine and a Dask worker say to each other, over calls that may fail, repeat or overtake.

Each direction is one stream of bytes, and each call names its offset, so a message arrives once and in
order. Messages are pickled, as is all that Dask carries.
"""

import asyncio
import pickle
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from swale.errors import StoreError
from swale.limits import MIB
from swale.operators.job import Job, Outcome
from swale.store.disk import disk_errors

TOPIC = "swale"
"""The Dask event by which a seat tells its ticket and its worker."""

_PER_CALL = MIB
_HEADER = 8


class Member(msgspec.Struct):
    """The fields in which the jobs of a mapped node's members differ."""

    run_id: str
    attempt: int
    key: str
    task: str
    name: str
    item: bytes | None
    waited: float


class Share(msgspec.Struct):
    """The members of that task instance are like this job from now on. Without a job, forget it."""

    run_id: str
    job: Job | None


class Begin(msgspec.Struct):
    """Perform a job in the seat of that ticket. A member's job is sent as its `Member` alone."""

    ticket: str
    job: Job | Member


class Dismiss(msgspec.Struct):
    """The seat is not wanted."""

    ticket: str


class Stop(msgspec.Struct):
    """End the attempt."""

    attempt: str


class Kill(msgspec.Struct):
    """End every attempt now."""


class Logged(msgspec.Struct):
    """More of an attempt's log, masked."""

    attempt: str
    data: bytes


class Ended(msgspec.Struct):
    """The attempt's processes are gone, and all of its log has been sent."""

    attempt: str
    outcome: Outcome


class Fetch(msgspec.Struct):
    """Send a table in pieces, and then `Moved`."""

    transfer: int
    blob: str


class Piece(msgspec.Struct):
    """More of a table."""

    transfer: int
    data: bytes


class Keep(msgspec.Struct):
    """Store the pieces that were sent as a table, and answer `Moved`."""

    transfer: int
    blob: str


class Moved(msgspec.Struct):
    """A transfer has ended."""

    transfer: int
    error: str | None = None
    transient: bool = False


class Leave(msgspec.Struct):
    """The engine has no more use for this worker."""


Message = Share | Begin | Dismiss | Stop | Kill | Logged | Ended | Fetch | Piece | Keep | Moved | Leave


class Wire:
    """One end of both streams. Tables that arrive are put together in `directory`."""

    def __init__(self, directory: Path) -> None:
        self.received = 0
        """The offset that the other end is to go on from."""
        self._directory = directory
        self._incoming = bytearray()
        self._outgoing = bytearray()
        self._acknowledged = 0
        self._has_data = asyncio.Event()
        self._has_room = asyncio.Event()
        self._spoilt: dict[int, StoreError] = {}

    @property
    def backlog(self) -> int:
        """How many bytes the other end is not known to have."""
        return len(self._outgoing)

    def send(self, message: Message) -> None:
        """Add a message to the stream."""
        data = pickle.dumps(message, 5)
        self._outgoing += len(data).to_bytes(_HEADER)
        self._outgoing += data
        self._has_data.set()

    async def take(self, received: int, wait: float) -> tuple[int, bytes]:
        """The next bytes for an end that has `received` so many, with their offset. It waits for some."""
        if received > self._acknowledged:
            del self._outgoing[: received - self._acknowledged]
            self._acknowledged = received
            self._has_room.set()
        if not self._outgoing:
            self._has_data.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._has_data.wait()
        return self._acknowledged, bytes(self._outgoing[:_PER_CALL])

    def feed(self, offset: int, data: bytes) -> Iterator[Message]:
        """The messages that these bytes complete, but for pieces."""
        assert offset <= self.received
        incoming, new = self._incoming, data[self.received - offset :]
        incoming += new
        self.received += len(new)
        while len(incoming) >= (end := _HEADER + int.from_bytes(incoming[:_HEADER])):
            message: Message = pickle.loads(incoming[_HEADER:end])
            del incoming[:end]
            if isinstance(message, Piece):
                self._append(message)
            else:
                yield message

    async def send_file(self, transfer: int, path: Path) -> None:
        """Send a file in pieces, no faster than they are taken, so that other messages pass between them."""
        with disk_errors(str(path)), path.open("rb") as file:
            self.send(Piece(transfer, b""))
            while data := file.read(_PER_CALL // 2):
                self.send(Piece(transfer, data))
                while self.backlog > 2 * _PER_CALL:
                    self._has_room.clear()
                    await self._has_room.wait()

    def file(self, transfer: int) -> Path:
        """Where the pieces of a transfer are."""
        return self._directory / f"{transfer}.parquet"

    def whole_file(self, transfer: int) -> Path:
        """The same, provided that all of them could be written."""
        if transfer in self._spoilt:
            raise self._spoilt.pop(transfer)
        return self.file(transfer)

    def _append(self, piece: Piece) -> None:
        try:
            with disk_errors(str(self._directory)):
                self._directory.mkdir(0o700, parents=True, exist_ok=True)
                with self.file(piece.transfer).open("ab") as file:
                    file.write(piece.data)
        except StoreError as error:
            self._spoilt[piece.transfer] = error
