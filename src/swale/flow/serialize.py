"""Save a run in progress as JSON, and restore it so that it goes on to make the same decisions."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from swale.errors import UserError
from swale.flow.admission import ReadyQueue
from swale.flow.metrics import Metrics
from swale.flow.scheduler import Scheduler
from swale.flow.state import RunState, TaskPast, TaskState

_VERSION = 1
_ATTENTION = ("at_gate", "gathered", "to_stop", "derived")


class _Run(msgspec.Struct):
    version: int
    id: str
    cancelled: bool
    halted_by: list[str]
    scope: msgspec.Raw
    tasks: dict[str, TaskPast]
    results: dict[str, msgspec.Raw]
    members: dict[str, list[TaskPast]]
    overtakes: dict[str, list[str]]
    attention: dict[str, list[str]]
    metrics: Metrics | None


def save(state: RunState) -> str:
    """The run as JSON. A result that JSON would not give back as it is raises `UserError`."""
    tasks = [state.tasks[name] for name in state.graph.tasks]
    finished = (task for task in state.tasks.values() if task.result is not None)
    saved = _Run(
        _VERSION,
        state.id,
        state.cancelled,
        list(state.halted_by),
        _lossless(state.scope, "the run's scope"),
        {task.id: _copy(task, TaskPast()) for task in tasks},
        {task.id: _lossless(task.result, f"the result of `{task.id}`") for task in finished},
        {task.id: [_copy(m, TaskPast()) for m in task.members] for task in tasks if task.members is not None},
        {task.id: _current(state, task.overtakes) for task in state.tasks.values() if task.overtakes},
        {name: _current(state, getattr(state, name)) for name in _ATTENTION},
        state.metrics,
    )
    try:
        return msgspec.json.encode(saved, order="deterministic").decode()
    except UnicodeEncodeError as error:
        raise UserError(f"the run cannot be saved, for an id or an error that is not text: {error}") from None


def restore(text: str | bytes, scheduler: Scheduler) -> RunState:
    """The run that was saved. Its running tasks hold their resources in the scheduler's pool.

    If the run is still on that pool, this takes its place, and the earlier state is of no further use.
    """
    try:
        saved = msgspec.json.decode(text, type=_Run)
    except msgspec.DecodeError as error:
        raise UserError(f"this is not a saved run: {error}") from None
    if saved.version != _VERSION:
        raise UserError(f"the run was saved in version {saved.version}, and this swale reads {_VERSION}")
    if differing := saved.tasks.keys() ^ scheduler.graph.tasks.keys():
        raise UserError(f"the run was saved from another graph: only one of them has `{min(differing)}`")
    scope = msgspec.json.decode(saved.scope)
    state = RunState(scheduler.graph, ReadyQueue(scheduler.pool), scheduler.clock, id=saved.id, scope=scope)
    state.cancelled = saved.cancelled
    for name, task in saved.tasks.items():
        _copy(task, state.tasks[name])
    for name, members in saved.members.items():
        parent = state.tasks[name]
        parent.members = [_copy(member, parent.new_member(index)) for index, member in enumerate(members)]
        state.tasks.update((member.id, member) for member in parent.members)
    for name, result in saved.results.items():
        state.tasks[name].result = msgspec.json.decode(result)
    state.halted_by = dict.fromkeys(saved.halted_by)
    scheduler.pool.release_run(saved.id)
    scheduler.pool.runs.add(saved.id)
    scheduler.adopt(state)
    state.metrics = saved.metrics
    for name, others in saved.overtakes.items():
        state.tasks[name].overtakes = tuple(state.tasks[other] for other in others)
    for name, waiting in saved.attention.items():
        getattr(state, name).clear()
        getattr(state, name).extend(state.tasks[other] for other in waiting)
    return state


def _current(state: RunState, tasks: Iterable[TaskState]) -> list[str]:
    """Their ids, without the members of a task that has ended since."""
    return [task.id for task in tasks if state.tasks.get(task.id) is task]


def _copy[T: TaskPast](source: TaskPast, target: T) -> T:
    for field in TaskPast.__struct_fields__:
        setattr(target, field, getattr(source, field))
    return target


def _lossless(value: Any, what: str) -> msgspec.Raw:
    """Encoded apart from the rest, whose keys are sorted, so that a dict keeps its order."""
    with suppress(TypeError, ValueError, RecursionError):
        text = msgspec.json.encode(value)
        if msgspec.json.decode(text) == value:
            return msgspec.Raw(text)
    raise UserError(f"{what} cannot be saved: use only what JSON holds, such as lists, dicts and numbers")
