"""What a node's keys and outcomes mean to the scheduler, with or without a store."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from swale.definition.graph import Node
from swale.errors import UserError
from swale.flow import RunState, Scheduler, TaskState
from swale.flow.reasons import blocking_cause
from swale.flow.status import BLOCKED, FAILED, OPEN, RUNNING, SKIPPED, SUCCEEDED
from swale.limits import INPUT_BYTES, MIB, OUTPUT_BYTES
from swale.operators.job import Failed, Job, NotYet, Outcome, Skipped, Succeeded

if TYPE_CHECKING:
    from swale.flow.references import Scope


def pass_gate(node: Node, scope: Scope) -> Failed | Skipped | list[Any] | None:
    """What `when` and `each` decide: an outcome without an attempt, the items to run over, or to just run."""
    from swale.definition.templates import render_items
    from swale.flow.expressions import parse_condition

    try:
        if node.when is not None and not parse_condition(node.when).holds(scope):
            return Skipped(f"`when` is false: {node.when}")
    except UserError as error:
        return Failed(f"`when`: {error}", final=True)
    try:
        return None if node.each is None else render_items(node.each, scope)
    except UserError as error:
        return Failed(str(error), final=True)


def upstreams_to_read(job: Job, run: RunState, only: Collection[str] | None) -> list[TaskState]:
    """The upstreams that succeeded, or `only` some of them. The job is told how the rest have ended."""
    succeeded = []
    for name in job.node.upstreams:
        upstream = run.tasks[name]
        wanted = only is None or name in only
        if upstream.status is SUCCEEDED and wanted:
            succeeded.append(upstream)
        elif upstream.status not in OPEN:
            job.upstreams[name] = (upstream.status.value, _error(upstream))
            if upstream.status is SKIPPED and wanted:
                job.inputs[name] = b"null"
    return succeeded


def _error(task: TaskState) -> str | None:
    """Of a blocked task, that of the failure behind it: an alert at the end of a chain needs it."""
    if task.status is BLOCKED and (cause := blocking_cause(task)) is not None:
        behind = task.run.tasks[cause]
        return f"`{cause}` failed: {behind.detail}" if behind.status is FAILED else None
    return task.detail if task.status is FAILED else None


def check_input_size(size: int) -> None:
    """Refuse inputs that are over the limit together."""
    if size > INPUT_BYTES:
        raise UserError(
            f"its inputs are {size // MIB} MiB, over the limit of {INPUT_BYTES // MIB} MiB: "
            "have its upstreams write their data to files or tables, and return where it is"
        )


def apply_outcome(scheduler: Scheduler, task: TaskState, node: Node, outcome: Outcome) -> None:
    """Tell the scheduler. A failure's full message, or a skip's reason, is then in `task.detail`."""
    if isinstance(outcome, Succeeded):
        scheduler.finish(task.id, task.run)
    elif isinstance(outcome, Failed):
        retry = not outcome.final and (outcome.transient or node.retry_on == "any")
        error = outcome.error
        if not retry and not outcome.final and task.failures < node.retries:
            error = (
                f'{error.rstrip()}\nnot retried: the error is permanent; `retry_on = "any"` retries these too'
            )
        scheduler.fail(task.id, task.run, error, retry=retry, delay=outcome.retry_after)
    elif isinstance(outcome, Skipped):
        scheduler.skip(task.id, task.run, outcome.reason)
    elif isinstance(outcome, NotYet):
        scheduler.defer(task.id, task.run, outcome.delay, outcome.note)
    else:
        scheduler.interrupt(task.id, task.run)


def is_gathered(task: TaskState) -> bool:
    """Whether an entry of `RunState.gathered` still stands."""
    return task.status is RUNNING and task.members is not None and not (task.open_members or task.stopping)


def members_failure(members: Sequence[TaskState], output_bytes: int) -> Failed | None:
    """The failure of a mapped node whose members have all ended, given the size of their outputs."""
    if output_bytes > OUTPUT_BYTES:
        return Failed(
            f"the outputs of its members are over the limit of {OUTPUT_BYTES // MIB} MiB together: "
            "have each write its data to a file or a table, and return where it is",
            final=True,
        )
    bad = [member for member in members if member.status not in (SUCCEEDED, SKIPPED)]
    if not bad:
        return None
    return Failed(
        f"{len(bad)} of {len(members)} members did not succeed, and member {bad[0].index} is the first: "
        f"{bad[0].detail or bad[0].status}",
        final=True,
    )
