"""From a job to a call, and from a reply to an outcome."""

import msgspec

from swale.operators.job import Failed, Job, Outcome, RunInfo, Skipped, Succeeded
from swale.operators.python.messages import Call, Reply, Run, Verdict

OVERDUE = "timed out (look for a hang, or raise the node's `timeout`): the function did not return"
"""How the error of a timeout begins."""


def run_of(run: RunInfo) -> Run:
    """What functions are told of a run."""
    params = msgspec.Raw(msgspec.json.encode(run.params))
    return Run(run.graph, run.place.file, run.partition, run.interval, run.scheduled_for, params)


def call_of(job: Job) -> Call:
    """The call for a job, as yet without its target and its tables."""
    inputs, node = job.inputs, job.node
    expected = node.upstreams if job.item is None else node.member_inputs
    absent = tuple([name for name in expected if name not in inputs])
    return Call(node.name, job.run_id, job.attempt, job.key, job.name, inputs, job.item, absent, job.overlong)


def outcome_of_reply(reply: Reply) -> Outcome:
    """The outcome, as yet unmasked and not checked against the limits."""
    if reply.verdict is Verdict.RETURNED:
        return Succeeded(reply.output)
    if reply.verdict is Verdict.SKIPPED:
        return Skipped(reply.message)
    return Failed(reply.message, reply.verdict is Verdict.TRANSIENT, final=reply.verdict is Verdict.FINAL)
