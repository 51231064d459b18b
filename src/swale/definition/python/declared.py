"""The keys of a definition, as a type checker and an editor see them in a `Dag`."""

import os
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, Literal, TypedDict

from swale.definition.python.signature import Function

Duration = str | timedelta
Policy = Literal["skip_dependents", "continue", "stop", "fail_fast"]
NodeName = str | Function
"""A node's name, or the function of exactly one node."""


class GraphKeywords(TypedDict, total=False):
    """The keys of `[graph]`, but for its name."""

    description: str
    partition: str
    timezone: str
    start: str | date | None
    schedule: str | None
    catchup: Duration | None
    catchup_policy: Literal["latest", "all", "skip"] | None
    catchup_max: int | None
    overlap: Literal["allow", "skip", "queue", "cancel_previous"]
    max_active_runs: int
    notify: Sequence[str]
    deadline: Duration | None
    on_failure: Policy
    workdir: str | os.PathLike[str] | None
    python: str | os.PathLike[str] | None
    secrets: Sequence[str]
    params: Mapping[str, Any]
    resources: Mapping[str, int]


class NodeKeywords(TypedDict, total=False):
    """The keys of a `[[node]]`, but for its name and its operator."""

    description: str
    produces: str | None
    consumes: Sequence[NodeName | Mapping[str, str | int]]
    after: Sequence[NodeName]
    checks: NodeName | None
    trigger_rule: Literal["all_succeeded", "none_failed", "all_done", "one_failed"]
    when: str | None
    each: NodeName | Sequence[Any] | None
    on_failure: Policy | None
    pool: str
    priority: int
    resources: Mapping[str, int]
    windows: Sequence[Mapping[str, Any]]
    timeout: Duration | None
    retries: int
    backoff: Duration | None
    max_backoff: Duration | None
    retry_on: Literal["transient", "any"]
    code: Sequence[str]
