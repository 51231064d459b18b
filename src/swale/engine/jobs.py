"""What a node is given: its inputs, and the versions that its result will be known to be made from."""

from collections.abc import Collection

from swale.definition.graph import Node
from swale.definition.params import fingerprint
from swale.engine.recording import Recorder, instance_id, next_rerun
from swale.engine.run import Run
from swale.engine.staleness import version
from swale.engine.steps import check_input_size, upstreams_to_read
from swale.flow import TaskState
from swale.operators.job import Job
from swale.store.ledger import Ledger
from swale.store.records import Provenance


def provenance(run: Run, node: Node) -> Provenance:
    """What a result of the node would be made from, if it started now."""
    tasks = run.state.tasks
    versions = {name: found for name in node.upstreams if (found := version(tasks[name].data)) is not None}
    if node.inputs:
        versions.update({key: arrived.version for key, arrived in run.arrived[node.name].items()})
    return Provenance(fingerprint(node, run.params), versions)


def new_job(run: Run, task: TaskState, node: Node) -> Job:
    """A job that is no attempt, to be given the inputs that `when` and `each` read."""
    record = run.record
    instance = instance_id(record.graph, record.partition, node.name, next_rerun((task.parent or task).data))
    return Job(run.info, node, instance, max(task.attempts, 1), "", "", "")


def give_inputs(
    job: Job, run: Run, recorder: Recorder, ledger: Ledger, only: Collection[str] | None = None
) -> Job:
    """Put in the outputs of the node's upstreams, or `only` some. Past the limit, it raises `UserError`."""
    node, succeeded = job.node, upstreams_to_read(job, run.state, only)
    arrived = run.arrived[node.name] if node.inputs else {}
    outside = [key for key in arrived if only is None or key in only] if arrived else ()
    size = 0
    for upstream in succeeded:
        size += upstream.data.last.output.size
    for key in outside:
        size += arrived[key].size
    check_input_size(size)
    overlong = []
    for upstream in succeeded:
        job.inputs[upstream.id] = recorder.output(run, upstream)
        if upstream.data.last.output.overlong:
            overlong.append(upstream.id)
    for key in outside:
        job.inputs[key] = arrived[key].read(ledger)
        if any(piece.output and piece.output[1].overlong for piece in arrived[key].pieces):
            overlong.append(key)
    job.overlong = tuple(overlong)
    return job
