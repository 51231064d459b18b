"""What a store holds about graphs, runs and engines. Each record is JSON; times are Unix seconds.

A change to a record that an older swale would misread needs a new `FORMAT` and a migration.
"""

from enum import StrEnum
from typing import Any, Literal

import msgspec

from swale.definition.place import Place
from swale.flow.state import SkipCause
from swale.flow.status import Status
from swale.periods.interval import Interval


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """The base of all records."""


class Version(Record, frozen=True):
    """A stored definition, and where its nodes run."""

    definition: str
    place: Place


class GraphRecord(Record, frozen=True):
    """The definitions that a graph is known by."""

    name: str
    latest: Version
    """The one last published, or last run from a file. Staleness is judged against it."""
    published: Version | None = None
    adopted: Version | None = None
    """The published one that a daemon last accepted. Schedules and requests start runs from it."""
    file_digest: str | None = None
    """Of the published file as it was then."""
    refusal: str | None = None
    """Why a daemon does not accept the published one."""
    moved: str | None = None
    """Which of the adopted place's paths the daemon's host lacks."""


class RunStatus(StrEnum):
    """Where a run stands."""

    QUEUED = "queued"
    ACTIVE = "active"
    COMPLETE = "complete"
    FAILED = "failed"
    CANCELLED = "cancelled"


class RunRecord(Record, frozen=True):
    """The run of one partition of a graph."""

    graph: str
    partition: str
    id: str
    version: Version
    requested: float
    origin: Literal["run", "request", "schedule", "backfill", "inputs"]
    state: RunStatus = RunStatus.QUEUED
    partitioned: bool = True
    params: dict[str, Any] = {}
    """Only those that were given. The rest are the definition's."""
    select: tuple[str, ...] = ()
    priority: int = 0
    owner: str | None = None
    """The engine that alone may write its records."""
    for_daemon: bool = False
    """Without an owner it waits for a daemon. Otherwise it waits for the command that started it."""
    left: float | None = None
    """When its last owner let go of it."""
    settled: float | None = None
    partial: bool = False
    """It settled with nodes that were not selected and have no result."""
    failure: tuple[str, str] | None = None
    """The first failed node and its error."""
    schedule: str | None = None
    scheduled_for: float | None = None
    interval: Interval | None = None
    """Of an unpartitioned graph's firing or backfill. A partition's interval follows from its key."""
    serial: bool = False
    """It is not active beside another run of its schedule."""
    backfill: str | None = None
    backfill_pass: str | None = None
    expired: bool = False
    """Retention has removed all but the latest results."""
    trimmed: int = 0
    """How many slices retention has taken from it. Each changes the record, and so fails a stale claim."""
    forgotten: int = 0
    """The highest serial of an attempt whose record has gone. A task without a record counts on from it."""


class Output(Record, frozen=True, gc=False):
    """An output as JSON text. A large one, and its masked copy, stand under keys of their own."""

    text: str | None = "null"
    size: int = 4
    masked: bool = False
    """It holds a secret, and has a masked copy."""
    overlong: bool = False


AttemptStatus = Literal["running", "polling", "succeeded", "failed", "skipped", "cancelled", "interrupted"]
UNDER_WAY: tuple[AttemptStatus, ...] = "running", "polling"
"""The states of an attempt that has not ended."""


class AttemptRecord(Record, frozen=True, gc=False):
    """One try of a node or member. `serial` counts all its tries, and `number` those of one `rerun`."""

    serial: int
    number: int
    started: float
    state: AttemptStatus = "running"
    rerun: int = 0
    engine: str | None = None
    ended: float | None = None
    error: str | None = None
    output: Output | None = None


class Provenance(Record, frozen=True, gc=False):
    """What a result was made from, and its own version."""

    fingerprint: str
    inputs: dict[str, str] = {}
    version: str = ""


class NodeRecord(Record, frozen=True, gc=False):
    """A node, or a member of a mapped one, in one run. It is `waiting` whenever it is yet to run (again)."""

    state: Status = Status.WAITING
    last: AttemptRecord | None = None
    """The latest attempt. Earlier ones are in the history."""
    made: Provenance | None = None
    """Of its latest result, which stands only while it is `succeeded` or `skipped`."""
    attempts: int = 0
    ended: float | None = None
    rerun: int = 0
    superseded: bool = False
    """Its next start is that of a new rerun."""
    recheck: bool = False
    """It keeps its result if that turns out not to be stale once its upstreams have finished."""
    detail: str | None = None
    failures: int = 0
    not_before: float = 0.0
    polls: int = 0
    first_poll: float = 0.0
    skip_cause: SkipCause | None = None
    cancelled_for: str | None = None
    saw_blocked: tuple[str, ...] = ()
    deaths: int = 0
    """How many attempts in a row lost their engine or worker."""
    fence: str | None = None
    """The dead engine whose attempt may have left processes behind."""
    members: int | None = None
    members_from: int = 0
    """The successes of members stand from this rerun on."""
    basis: str | None = None
    """Of a member, a digest of its item and its inputs' versions."""


class DeadJob(Record, frozen=True):
    """An attempt whose failure was its node's or member's last."""

    id: str
    run_id: str
    attempts: int
    allowed: int
    started: float
    error: str


class EngineRecord(Record, frozen=True):
    """An engine's registration. Each of its commits checks it and raises `sequence`."""

    id: str
    kind: Literal["run", "backfill", "daemon"]
    host: str
    pid: int
    started: float
    concurrency: int
    pools: dict[str, int] = {}
    sequence: int = 0
    done: dict[str, int] = {}
    """Its successes by pool. They ride here for free, and join the pools' counters when it goes."""

    @property
    def label(self) -> str:
        """Names it to a user."""
        return f"`swale {self.kind}`, process {self.pid} on {self.host}"


class Share(Record, frozen=True):
    """How much of a shared limit an engine holds, and how much more it has wanted since when."""

    held: int = 0
    wanted: int = 0
    since: float = 0.0


class Subscription(Record, frozen=True):
    """The assets of another graph whose arrival starts a graph."""

    assets: tuple[str, ...]
