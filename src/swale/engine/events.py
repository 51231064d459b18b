"""What an engine tells its listener. It tells of a record only once that is durable."""

from collections.abc import Callable, Sequence

import msgspec

from swale.store.orders import BackfillRecord
from swale.store.records import NodeRecord, RunRecord


class NodeEvent(msgspec.Struct, frozen=True, gc=False):
    """A node, or the member of that index, has a new record."""

    graph: str
    partition: str
    node: str
    member: int
    record: NodeRecord


class RunEvent(msgspec.Struct, frozen=True, gc=False):
    """A run has a new record."""

    record: RunRecord


class RunTakenUp(msgspec.Struct, frozen=True):
    """`swale run` has found out what there is to do."""

    graph: str
    partition: str
    nodes: int
    roots: int | None
    """How many nodes wait for nothing, if the run is new."""
    following: str | None = None
    """The process that owns the run, if another does."""


class BackfillEvent(msgspec.Struct, frozen=True):
    """A backfill has a new record."""

    record: BackfillRecord


class Notice(msgspec.Struct, frozen=True):
    """Something that the user who is waiting should know."""

    text: str


class Stopping(msgspec.Struct, frozen=True):
    """The engine was told to stop, and has yet to end its attempts."""


Event = NodeEvent | RunEvent | RunTakenUp | BackfillEvent | Notice | Stopping
Listener = Callable[[Sequence[Event]], None]
