"""The ways to have nodes of an open run run again. Each returns the nodes that it asked for."""

from swale.engine.inputs import Inputs
from swale.engine.recording import instance_id, next_rerun
from swale.engine.run import Run
from swale.errors import Refused, did_you_mean
from swale.flow.rules import GO, judge
from swale.flow.status import BLOCKED, CANCELLED, FAILED, OPEN, RECORDED, SUCCEEDED


def rerun(run: Run, mode: str, inputs: Inputs) -> list[str]:
    """`failed`, `stale` or `all`. Every mode tries again what failed or was cancelled, and lifts a cancel."""
    tasks = run.state.tasks
    names = failed_nodes(run)
    if mode == "all":
        names = list(run.graph.by_name)
        for name, record in run.records().items():
            if (record.members is not None or record.recheck) and not tasks[name].excluded:
                run.amend(tasks[name], members_from=record.rerun + 1, recheck=False)
    elif mode == "stale":
        for name in inputs.stale(run.record, run.blueprint, run.records()):
            task = tasks[name]
            names.append(name)
            if task.status is SUCCEEDED and not task.excluded:
                task.gated = True
                run.amend(task, recheck=True)
    run.scheduler.reopen(names, run.state)
    return names


def rerun_early(run: Run) -> list[str]:
    """The nodes that ended on an attempt begun before the run's interval was over, and so saw part of it."""
    interval = run.info.interval
    if interval is None or not run.record.partitioned:
        return []
    end = interval.end.timestamp()
    early = [
        name
        for name, record in run.records().items()
        if record.state not in OPEN and (record.last.started if record.last else record.ended or end) < end
    ]
    names = sorted(run.blueprint.tasks.rerun_scope(*early))
    if names:
        run.scheduler.reopen(names, run.state)
    return names


def failed_nodes(run: Run) -> list[str]:
    """Those that failed or were cancelled, and those that are being cancelled."""
    states = (run.state.tasks[name] for name in run.graph.by_name)
    return [task.id for task in states if task.status in (FAILED, CANCELLED) or task.stopping]


def check_node_rerun(run: Run, name: str) -> None:
    """Refuse to rerun a node that has not run, or could not now."""
    record = run.record
    if name not in run.graph.by_name:
        raise Refused(
            f"graph `{record.graph}` does not have a node `{name}`{did_you_mean(name, run.graph.by_name)}"
        )
    task = run.state.tasks[name]
    if task.data is None:
        raise Refused(f"node `{name}` does not have a record")
    if task.excluded:
        raise Refused(f"node `{name}` is outside the run's --select: run the graph without one first")
    if judge(task.task, task.tally) is not GO or task.status is BLOCKED:
        raise Refused(f"node `{name}` is not ready: its upstreams do not satisfy its trigger rule")
    if task.status in OPEN:
        raise Refused(f"the rerun `{next_instance(run, name)}` is active")


def next_instance(run: Run, name: str) -> str:
    """The id of the task instance that a node is on, or that its rerun will be."""
    record = run.state.tasks[name].data
    ended = (
        record is not None and record.state not in OPEN and (record.state in RECORDED or record.attempts > 0)
    )
    number = record.rerun + 1 if ended else next_rerun(record)
    return instance_id(run.record.graph, run.record.partition, name, number)
