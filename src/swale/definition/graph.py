"""A checked graph, as plain data. TOML files and `Dag`s both become this, and the store keeps it."""

from datetime import time
from functools import cached_property
from typing import Any, Literal

import msgspec

from swale.flow.task import OnFailure, TriggerRule

CatchupPolicy = Literal["latest", "all", "skip"]
Overlap = Literal["allow", "skip", "queue", "cancel_previous"]


class WindowSpec(msgspec.Struct, frozen=True):
    """A weekly span of local time in which a node may start. `days` counts from Monday, 0."""

    days: tuple[int, ...]
    start: time
    end: time


class Input(msgspec.Struct, frozen=True):
    """Partitions of an asset that other runs make: `first` to `last`, in the consumer's partitions."""

    graph: str
    asset: str
    first: int = 0
    last: int = 0

    @property
    def key(self) -> str:
        """The name under which a node reads this input."""
        return f"{self.graph}.{self.asset}"


class Node(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One step of a graph. Durations are in seconds, and `params` are not rendered."""

    name: str
    operator: str
    fingerprint: str
    params: dict[str, Any] = {}
    produces: str | None = None
    checks: str | None = None
    upstreams: tuple[str, ...] = ()
    """The nodes whose outputs it is given."""
    guards: tuple[str, ...] = ()
    """The `checks` nodes of the assets that it consumes. It waits for them and does not read them."""
    inputs: tuple[Input, ...] = ()
    member_inputs: tuple[str, ...] = ()
    """Of a mapped node, the upstreams and input keys that its params mention: all that a member is given."""
    reads_params: tuple[str, ...] = ()
    trigger_rule: TriggerRule = TriggerRule.ALL_SUCCEEDED
    on_failure: OnFailure | None = None
    when: str | None = None
    each: str | None = None
    pool: str = "default"
    priority: int = 0
    resources: dict[str, int] = {}
    windows: tuple[WindowSpec, ...] = ()
    timeout: float | None = None
    retries: int = 0
    backoff: float = 1.0
    max_backoff: float = 300.0
    retry_on: Literal["transient", "any"] = "transient"
    description: str = ""


class Graph(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """A definition that passed every check. Durations are in seconds."""

    name: str
    nodes: tuple[Node, ...]
    hash: str
    """SHA-256 of the definition and of the code that its fingerprints cover."""
    file: str | None = None
    """The absolute path that it was loaded from. No part of `hash`."""
    description: str = ""
    partition: str = "none"
    timezone: str = "UTC"
    start: str | None = None
    """The key of the first partition."""
    schedule: str | None = None
    catchup: float | None = None
    catchup_policy: CatchupPolicy | None = None
    catchup_max: int | None = None
    overlap: Overlap = "allow"
    max_active_runs: int = 16
    notify: tuple[str, ...] = ()
    deadline: float | None = None
    on_failure: OnFailure = OnFailure.SKIP_DEPENDENTS
    workdir: str | None = None
    python: str | None = None
    secrets: tuple[str, ...] = ()
    params: dict[str, Any] = {}
    resources: dict[str, int] = {}

    @cached_property
    def by_name(self) -> dict[str, Node]:
        """The nodes by name, in file order."""
        return {node.name: node for node in self.nodes}

    @cached_property
    def producers(self) -> dict[str, Node]:
        """The node that produces each asset."""
        return {node.produces: node for node in self.nodes if node.produces is not None}

    @cached_property
    def pools(self) -> frozenset[str]:
        """The pools that its nodes run in."""
        return frozenset(node.pool for node in self.nodes)

    @property
    def effective_catchup_policy(self) -> CatchupPolicy:
        """The policy that it names; else `all` within a `catchup` window, and `latest` without one."""
        return self.catchup_policy or ("latest" if self.catchup is None else "all")

    @property
    def edges(self) -> int:
        """The number of distinct pairs of a node and one that it waits for."""
        return sum(len(node.upstreams) + len(node.guards) for node in self.nodes)
