"""Save a run in progress as JSON, and restore it so that it goes on to make the same decisions."""

from typing import Any

import msgspec

from swale.errors import UserError
from swale.flow.admission import ReadyQueue
from swale.flow.metrics import Metrics
from swale.flow.scheduler import Scheduler
from swale.flow.state import RunState, SkipCause, TaskState
from swale.flow.status import WAITING, Status

_VERSION = 1
_ATTENTION = ("at_gate", "gathered", "to_stop", "derived")


class _Task(msgspec.Struct, omit_defaults=True):
    """The fields of a `TaskState` that are saved as they are."""

    gated: bool = False
    status: Status = WAITING
    attempts: int = 0
    failures: int = 0
    not_before: float = 0.0
    polling: bool = False
    result: Any = None
    detail: str | None = None
    skip_cause: SkipCause | None = None
    cancelled_for: str | None = None
    saw_blocked: frozenset[str] = frozenset()
    outdated: bool = False
    stopping: bool = False
    at_gate: bool = False
    excluded: bool = False
    passes: int = 0
    standing: int = 0


class _Run(msgspec.Struct):
    version: int
    id: str
    cancelled: bool
    scope: dict[str, Any]
    tasks: dict[str, _Task]
    members: dict[str, list[_Task]]
    overtakes: dict[str, list[str]]
    attention: dict[str, list[str]]
    metrics: Metrics | None


def save(state: RunState) -> str:
    """The run as JSON. A result that JSON would not give back as it is raises `UserError`."""
    tasks = [state.tasks[name] for name in state.graph.tasks]
    for task in state.tasks.values():
        _check_lossless(task.result, f"the result of `{task.id}`")
    _check_lossless(state.scope, "the run's scope")
    saved = _Run(
        _VERSION,
        state.id,
        state.cancelled,
        state.scope,
        {task.id: _copy(task, _Task()) for task in tasks},
        {task.id: [_copy(m, _Task()) for m in task.members] for task in tasks if task.members is not None},
        {task.id: [other.id for other in task.overtakes] for task in state.tasks.values() if task.overtakes},
        {name: [task.id for task in getattr(state, name)] for name in _ATTENTION},
        state.metrics,
    )
    return msgspec.json.encode(saved, order="deterministic").decode()


def restore(text: str | bytes, scheduler: Scheduler) -> RunState:
    """The run that was saved. Its running tasks hold their resources in the scheduler's pool."""
    try:
        saved = msgspec.json.decode(text, type=_Run)
    except msgspec.DecodeError as error:
        raise UserError(f"this is not a saved run: {error}") from None
    if saved.version != _VERSION:
        raise UserError(f"the run was saved in version {saved.version}, and this swale reads {_VERSION}")
    if differing := saved.tasks.keys() ^ scheduler.graph.tasks.keys():
        raise UserError(f"the run was saved from another graph: only one of them has `{min(differing)}`")
    state = RunState(
        scheduler.graph, ReadyQueue(scheduler.pool), scheduler.clock, id=saved.id, scope=saved.scope
    )
    state.cancelled = saved.cancelled
    for name, task in saved.tasks.items():
        _copy(task, state.tasks[name])
    for name, members in saved.members.items():
        parent = state.tasks[name]
        parent.members = [_copy(member, parent.new_member(index)) for index, member in enumerate(members)]
    scheduler.adopt(state)
    scheduler.pool.runs.add(saved.id)
    state.metrics = saved.metrics
    for name, others in saved.overtakes.items():
        state.tasks[name].overtakes = tuple(state.tasks[other] for other in others if other in state.tasks)
    for name, waiting in saved.attention.items():
        getattr(state, name).clear()
        getattr(state, name).extend(state.tasks[other] for other in waiting if other in state.tasks)
    return state


def _copy(source: TaskState | _Task, target: Any) -> Any:
    for field in _Task.__struct_fields__:
        setattr(target, field, getattr(source, field))
    return target


def _check_lossless(value: Any, what: str) -> None:
    try:
        lossless = value is None or msgspec.json.decode(msgspec.json.encode(value)) == value
    except (TypeError, ValueError, RecursionError):
        lossless = False
    if not lossless:
        raise UserError(f"{what} cannot be saved: use only what JSON holds, such as lists, dicts and numbers")
