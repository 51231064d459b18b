"""What a node is given: its inputs, and the versions that its result will be known to be made from."""

from collections.abc import Collection

from swale.definition.graph import Node
from swale.definition.params import fingerprint
from swale.engine.recording import Recorder, instance_id, next_rerun
from swale.engine.run import Run
from swale.engine.staleness import version
from swale.errors import UserError
from swale.flow import TaskState
from swale.flow.status import OPEN, SKIPPED, SUCCEEDED
from swale.limits import INPUT_BYTES, MIB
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
    node, tasks = job.node, run.state.tasks
    size = 0
    outside = (
        {k: v for k, v in run.arrived[node.name].items() if only is None or k in only} if node.inputs else {}
    )
    succeeded = []
    for name in node.upstreams:
        upstream = tasks[name]
        wanted = only is None or name in only
        if upstream.status is SUCCEEDED:
            if wanted:
                succeeded.append(upstream)
                size += upstream.data.last.output.size
            else:
                job.upstreams[name] = ("succeeded", None)
        elif upstream.status not in OPEN:
            job.upstreams[name] = (upstream.status.value, upstream.detail if upstream.failures else None)
            if upstream.status is SKIPPED and wanted:
                job.inputs[name] = b"null"
    if outside:
        size += sum(arrived.size for arrived in outside.values())
    if size > INPUT_BYTES:
        raise UserError(
            f"its inputs are {size // MIB} MiB, over the limit of {INPUT_BYTES // MIB} MiB: "
            "have its upstreams write their data to files or tables, and return where it is"
        )
    overlong = []
    for upstream in succeeded:
        job.inputs[upstream.id] = recorder.output(run, upstream)
        if upstream.data.last.output.overlong:
            overlong.append(upstream.id)
    for key, arrived in outside.items():
        job.inputs[key] = arrived.read(ledger)
        if any(piece.output and piece.output[1].overlong for piece in arrived.pieces):
            overlong.append(key)
    if overlong:
        job.overlong = tuple(overlong)
    return job
