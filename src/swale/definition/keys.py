"""Every key of a definition, declared once. The checks and the JSON Schema are both made from this.

msgspec enforces the types and bounds. A pattern under `extra_json_schema` is enforced by a later check,
which goes on to use the value, so that a bad name is one fault and not one for each use of it.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from swale.definition.graph import CatchupPolicy, Overlap
from swale.definition.scalars import Duration, PartitionKey, TimeOfDay, Weekday
from swale.flow.task import OnFailure, TriggerRule

NAME = "[a-z0-9_]+"
NAMES_BYTES = 98
"""The most that a graph's name and a node's may take together."""

DAG_ONLY = frozenset({"upstreams", "member_inputs", "reads_params"})
"""The keys of a node that a `Dag` may give and a TOML file may not."""

Name = Annotated[str, Meta(extra_json_schema={"pattern": f"^{NAME}$"})]
Count = Annotated[int, Meta(ge=1, le=2**53)]
Offset = Annotated[int, Meta(ge=-1_000_000, le=1_000_000)]
Strings = tuple[str, ...]


def _doc(text: str) -> Meta:
    return Meta(description=text)


class Table(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """A table that takes no keys but its own."""


class WindowKeys(Table, frozen=True):
    """A weekly span of time in the graph's zone. If `end` is not after `start`, it is on the next day."""

    days: Annotated[tuple[Weekday, ...] | None, _doc("The days on which it opens. Default: all.")] = None
    start: Annotated[TimeOfDay | None, _doc("When it opens. Default: 00:00.")] = None
    end: Annotated[TimeOfDay | None, _doc("When it closes. Default: 24:00.")] = None


class InputKeys(Table, frozen=True):
    """A range of an asset's partitions, counted in the consumer's partitions from the run's own, 0."""

    asset: Annotated[str, _doc("`graph.asset`, or `asset` for one of this graph.")]
    first: Annotated[Offset | None, _doc("The first partition. Default: the same as `to`.")] = field(
        default=None, name="from"
    )
    last: Annotated[Offset, _doc("The last partition. Below 0 for an asset of this graph.")] = field(
        default=0, name="to"
    )


class GraphKeys(Table, frozen=True):
    """What holds for the whole graph. Paths are relative to the definition file."""

    name: Annotated[Name, _doc("The graph's name in the store and on the command line.")]
    description: Annotated[str, _doc("What the graph is for.")] = ""
    partition: Annotated[
        str,
        _doc("How time is cut into runs: one of the examples, or any whole number of minutes."),
        Meta(examples=["none", "hourly", "daily", "weekly", "monthly", "yearly", "15m"]),
    ] = "none"
    timezone: Annotated[str, _doc("The IANA zone of the schedule, the partitions and the windows.")] = "UTC"
    start: Annotated[PartitionKey | None, _doc("The first partition that exists.")] = None
    schedule: Annotated[str | None, _doc("A cron expression: five fields, or six with seconds first.")] = None
    catchup: Annotated[Duration | None, _doc("How far back missed firings are made up for.")] = None
    catchup_policy: Annotated[
        CatchupPolicy | None, _doc("Which missed firings run. Default: `all` with `catchup`, else `latest`.")
    ] = None
    catchup_max: Annotated[Count | None, _doc("The most missed firings that are made up for.")] = None
    overlap: Annotated[Overlap, _doc("What a firing does while an earlier run is unfinished.")] = "allow"
    max_active_runs: Annotated[Count, _doc("Runs past this many wait as `queued`.")] = 16
    notify: Annotated[Strings, _doc("Apprise URLs that get alerts. They may use `{{ env.NAME }}`.")] = ()
    deadline: Annotated[Duration | None, _doc("Alert if a run is not done this long after firing.")] = None
    on_failure: Annotated[OnFailure, _doc("What a node's final failure does to the rest of the run.")] = (
        OnFailure.SKIP_DEPENDENTS
    )
    workdir: Annotated[str | None, _doc("Where nodes run. Default: where the command was typed.")] = None
    python: Annotated[str | None, _doc("The interpreter of the nodes. Default: swale's own.")] = None
    secrets: Annotated[Strings, _doc("The environment variables whose values are masked.")] = ()
    params: Annotated[dict[str, Any], _doc("name = default, for `{{ params.name }}` and `--param`.")] = {}
    resources: Annotated[dict[str, Count], _doc("name = capacity, shared by the graph's runs.")] = {}


class NodeKeys(Table, frozen=True):
    """One step of the graph: an asset node if it has `produces`, else a task node."""

    name: Annotated[Name, _doc("The node's name, unique in the graph.")]
    operator: Annotated[str, _doc("What runs the node.")]
    params: Annotated[dict[str, Any], _doc("The operator's parameters. Each string is a template.")] = {}
    description: Annotated[str, _doc("What the node is for.")] = ""
    produces: Annotated[Name | None, _doc("The asset that the node makes.")] = None
    consumes: Annotated[
        tuple[str | InputKeys, ...], _doc("What an asset node reads: `asset`, `graph.asset` or a range.")
    ] = ()
    after: Annotated[Strings, _doc("The nodes that a task node waits for.")] = ()
    checks: Annotated[str | None, _doc("The asset that a task node tests. Its consumers wait.")] = None
    trigger_rule: Annotated[
        TriggerRule | None, _doc("What the node needs of its upstreams. Default: `all_succeeded`.")
    ] = None
    when: Annotated[str | None, _doc("A condition. If it is false, the node is skipped.")] = None
    each: Annotated[str | None, _doc("A template that gives a JSON array. It runs once per item.")] = None
    on_failure: Annotated[OnFailure | None, _doc("Overrides the graph's `on_failure`.")] = None
    pool: Annotated[str, _doc("The pool in which it takes a slot.")] = "default"
    priority: Annotated[int, Meta(ge=-(2**53), le=2**53), _doc("Higher starts first.")] = 0
    resources: Annotated[dict[str, Count], _doc("name = amount, held while it runs.")] = {}
    windows: Annotated[tuple[WindowKeys, ...], _doc("When it may start. Default: at any time.")] = ()
    timeout: Annotated[Duration | None, _doc("How long one attempt may take.")] = None
    retries: Annotated[int, Meta(ge=0, le=2**32 - 1), _doc("How many more attempts follow a failure.")] = 0
    backoff: Annotated[Duration | None, _doc("The first wait before a retry. Default: 1s.")] = None
    max_backoff: Annotated[
        Duration | None, _doc("Where the doubling of the wait ends. Default: 5m, or `backoff` if longer.")
    ] = None
    retry_on: Annotated[Literal["transient", "any"], _doc("Which failures are retried.")] = "transient"
    code: Annotated[Strings, _doc("Globs of the files that its result depends on.")] = ()
    upstreams: Strings = ()
    member_inputs: Strings = ()
    reads_params: Strings = ()
