"""What the operator and a worker say to each other: msgpack, each message after its length."""

from datetime import datetime
from enum import Enum
from typing import Any

import msgspec

from swale.periods.interval import Interval

HEADER = 4
"""The bytes of a length."""
EMPTY = bytes(HEADER)
"""From a worker: it has started. To a worker: make the call that was sent ahead."""


class Run(msgspec.Struct, frozen=True):
    """What the calls of one run have in common."""

    graph: str
    file: str | None
    partition: str
    interval: Interval | None
    scheduled_for: datetime | None
    params: msgspec.Raw


class Call(msgspec.Struct, array_like=True, gc=False):
    """One attempt. Its fields are those of a `Job`, and values are JSON."""

    node: str
    run_id: str
    attempt: int
    key: str
    name: str
    inputs: dict[str, bytes]
    item: bytes | None
    absent: tuple[str, ...]
    """The upstreams that the node waited for and that have no output."""
    overlong: tuple[str, ...]
    target: str | None = None
    """`module:function`, unless the function is a `Dag`'s."""
    kwargs: dict[str, bytes] = {}
    tables: dict[str, str] = {}
    """The local file of each table that the values name."""
    run: bytes | None = None
    """The `Run` as JSON, which keeps a time's offset. Left out when it is that of the call before."""
    same_inputs: bool = False
    """`inputs` is left out, being that of the call before, as it is for the members of a mapped node."""
    ahead: bool = False
    """It is made only if the next message is `EMPTY`."""


class Verdict(Enum):
    """How a call ended."""

    RETURNED = 0
    SKIPPED = 1
    TRANSIENT = 2
    PERMANENT = 3
    FINAL = 4
    OUTDATED = 5
    """Nothing was called, because the worker's code is no longer that on disk."""


class Reply(msgspec.Struct, array_like=True, gc=False):
    """The end of a call."""

    verdict: Verdict
    output: bytes = b""
    message: str = ""
    tables: dict[str, str] = {}
    """The file that each table of the output was written to."""
    last: bool = False
    """The worker exits now."""


_pack = msgspec.msgpack.Encoder().encode
read_call = msgspec.msgpack.Decoder(Call).decode
read_reply = msgspec.msgpack.Decoder(Reply).decode


def framed(message: Any) -> bytes:
    """A message as it is sent."""
    body = _pack(message)
    return len(body).to_bytes(HEADER) + body
