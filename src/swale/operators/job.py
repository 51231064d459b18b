"""What the engine hands to an executor, and what comes back. All of it is data that can be sent away."""

from datetime import datetime
from typing import Any

import msgspec

from swale.definition.graph import Node
from swale.definition.place import Place
from swale.periods.interval import Interval


class RunInfo(msgspec.Struct, frozen=True):
    """What the attempts of one run have in common."""

    graph: str
    partition: str
    place: Place
    params: dict[str, Any] = {}
    interval: Interval | None = None
    scheduled_for: datetime | None = None
    secrets: tuple[str, ...] = ()


class Job(msgspec.Struct, gc=False):
    """One attempt, or one poll of an attempt, of a node or of a mapped node's member."""

    run: RunInfo
    node: Node
    run_id: str
    """The task instance: `<graph>-<partition>-<node>-r<n>`."""
    attempt: int
    key: str
    """The idempotency key."""
    task: str
    """Names the node or member within the store, over all its attempts. Fencing goes by it."""
    name: str
    """Names this attempt within the store. Its log and tables are kept under it."""
    inputs: dict[str, bytes] = {}
    """The JSON output of each upstream that succeeded, and `null` for each that was skipped."""
    overlong: tuple[str, ...] = ()
    """The inputs that read `null` because they were text too long to keep."""
    upstreams: dict[str, tuple[str, str | None]] = {}
    """The state and error of each upstream that is final and did not succeed."""
    item: bytes | None = None
    """A member's item, as JSON."""
    waited: float = 0.0
    """Seconds since the first poll, restarts included."""


class Succeeded(msgspec.Struct, frozen=True, tag=True, gc=False):
    """The attempt made `output`, which is JSON."""

    output: bytes = b"null"
    masked: bytes | None = None
    """What readers are shown, if the output holds a secret."""
    version: str | None = None
    """The output's `data_version`."""
    overlong: bool = False
    """The output was text too long to keep, and is only in the log."""


class Failed(msgspec.Struct, frozen=True, tag=True, gc=False):
    """The attempt failed. `error` is masked."""

    error: str
    transient: bool = False
    retry_after: float | None = None
    final: bool = False
    """No retry could help, even under `retry_on = "any"`: a reference or a poll's deadline failed."""


class Skipped(msgspec.Struct, frozen=True, tag=True, gc=False):
    """The node found that it was not needed."""

    reason: str


class NotYet(msgspec.Struct, frozen=True, tag=True, gc=False):
    """Poll again after `delay` seconds. No slot is held until then."""

    delay: float
    note: str


class Stopped(msgspec.Struct, frozen=True, tag=True, gc=False):
    """The attempt was ended from outside, through no fault of its own. Its processes are gone."""

    reason: str
    lost: bool = False
    """Whatever ran it died, which counts toward the deaths in a row that a node survives."""


Outcome = Succeeded | Failed | Skipped | NotYet | Stopped
