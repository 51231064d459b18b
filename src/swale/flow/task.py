"""What a unit of work declares."""

from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import Any

import msgspec
from msgspec.structs import force_setattr

from swale.errors import UserError
from swale.flow.calendar import Calendar
from swale.flow.resources import Demand
from swale.flow.retry import RetryPolicy


class TriggerRule(StrEnum):
    """What a task needs of its upstreams before it runs."""

    ALL_SUCCEEDED = "all_succeeded"
    NONE_FAILED = "none_failed"
    ALL_DONE = "all_done"
    ONE_FAILED = "one_failed"


HANDLERS = frozenset({TriggerRule.ALL_DONE, TriggerRule.ONE_FAILED})
"""The rules of tasks meant to run after a failure. No policy holds them back, and no rerun enters them."""


class OnFailure(StrEnum):
    """What a task's final failure does to the rest of its run."""

    SKIP_DEPENDENTS = "skip_dependents"
    CONTINUE = "continue"
    STOP = "stop"
    FAIL_FAST = "fail_fast"


class ResourceRequest(msgspec.Struct, frozen=True, order=True, gc=False):
    """An amount of a named resource, held while a task runs."""

    name: str
    amount: int = 1


class Task(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A unit of work: what it waits for, what it holds while it runs, and what its failure means.

    Any collection will do for a collection, a dict of amounts for `resources`, and a name for an enum.
    """

    id: str
    depends_on: Collection[str] = ()
    priority: int = 0
    """Higher starts first."""
    resources: Collection[ResourceRequest] = ()
    retry: RetryPolicy = RetryPolicy()
    calendar: Calendar | None = None
    condition: str | None = None
    """Evaluated once its trigger rule is met. If false, the task is skipped."""
    trigger_rule: TriggerRule = TriggerRule.ALL_SUCCEEDED
    on_failure: OnFailure = OnFailure.SKIP_DEPENDENTS
    pool: str | None = None
    """The resource of which it takes one slot. Unlike its other resources, it is never reserved."""
    guards: Collection[str] = ()
    """Tasks that it waits for and whose failure blocks it, but whose results it does not need."""
    gated: bool = False
    """Once its trigger rule is met it waits for the caller, who finds it in `RunState.at_gate`."""

    def __post_init__(self) -> None:
        if type(self.depends_on) is not tuple or len(self.depends_on) > 1:
            force_setattr(self, "depends_on", _ids(self.depends_on))
        if self.guards != ():
            force_setattr(self, "guards", _ids(self.guards))
        if self.resources != ():
            force_setattr(self, "resources", _requests(self.resources))
        if type(self.trigger_rule) is not TriggerRule or type(self.on_failure) is not OnFailure:
            force_setattr(self, "trigger_rule", _member(TriggerRule, self, "trigger_rule"))
            force_setattr(self, "on_failure", _member(OnFailure, self, "on_failure"))
        if not isinstance(self.retry, RetryPolicy):
            raise UserError(f"task `{self.id}`: `retry` takes a policy, such as RetryPolicy(max_attempts=3)")

    @property
    def demand(self) -> Demand:
        """All that it holds while it runs: its pool's slot, then its resources."""
        slot = () if self.pool is None else ((self.pool, 1),)
        if not self.resources:
            return slot
        amounts: dict[str, int] = dict(slot)
        for request in self.resources:
            amounts[request.name] = amounts.get(request.name, 0) + request.amount
        return tuple(amounts.items())


def _ids(given: Collection[str]) -> Collection[str]:
    if isinstance(given, set | frozenset):
        return frozenset(given)
    return (given,) if isinstance(given, str) else tuple(dict.fromkeys(given))


def _requests(given: Any) -> tuple[ResourceRequest, ...]:
    """Sorted, so that tasks with the same needs wait in one line."""
    if isinstance(given, Mapping):
        given = [ResourceRequest(name, amount) for name, amount in given.items()]
    elif isinstance(given, str | ResourceRequest):
        given = [given]
    return tuple(sorted(ResourceRequest(each) if isinstance(each, str) else each for each in given))


def _member[E: StrEnum](kind: type[E], task: Task, field: str) -> E:
    value = getattr(task, field)
    try:
        return kind(value)
    except ValueError:
        raise UserError(f"task `{task.id}`: `{field}` is `{value}`; use one of {', '.join(kind)}") from None
