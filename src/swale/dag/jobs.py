"""What each node is given in a run that keeps its outputs in memory."""

import os
from collections.abc import Collection, Mapping

from swale.definition.graph import Node
from swale.definition.python.signature import Function, signature_of
from swale.engine.steps import check_input_size, upstreams_to_read
from swale.flow import TaskState
from swale.operators.job import Job, RunInfo, Succeeded


class Jobs:
    """Makes jobs from the outputs so far, and from the inputs that the caller gave."""

    def __init__(
        self, run: RunInfo, functions: Mapping[str, Function | None], given: dict[str, bytes]
    ) -> None:
        self._run = run
        self._functions = functions
        self._given = given
        self._key = os.urandom(12).hex()
        self._count = 0
        self.outputs: dict[str, Succeeded] = {}
        """Of nodes and members, by task id."""

    def of_node(self, task: TaskState, node: Node, only: Collection[str] | None = None) -> Job:
        """A job with the outputs of the node's upstreams, or `only` some. Too much is a `UserError`."""
        job = self._job(task, node)
        inputs = job.inputs
        for upstream in upstreams_to_read(job, task.run, only):
            made = self.outputs[upstream.id]
            inputs[upstream.id] = made.output
            if made.overlong:
                job.overlong += (upstream.id,)
        if self._given:
            inputs.update({name: self._given[name] for name in self._given_to(node, only)})
        check_input_size(sum(map(len, inputs.values())))
        return job

    def of_member(self, member: TaskState, shared: Job, item: bytes) -> Job:
        """A member's job, which has the inputs of its node's."""
        job = self._job(member, shared.node)
        job.inputs, job.overlong, job.upstreams = shared.inputs, shared.overlong, shared.upstreams
        job.item = item
        return job

    def _job(self, task: TaskState, node: Node) -> Job:
        run = self._run
        self._count += 1
        instance = f"{run.graph}-{run.partition}-{node.name}-r0"
        key = f"{self._key}-{node.name}-{task.index + 1}"
        return Job(run, node, instance, task.attempts or 1, key, task.id, str(self._count), {}, (), {})

    def _given_to(self, node: Node, only: Collection[str] | None) -> list[str]:
        """What it consumes from other runs, and what its parameters name. A root gets every plain name."""
        function = self._functions[node.name]
        named = () if function is None else signature_of(function).names
        consumed = [entry.key for entry in node.inputs if only is None or entry.key in only]
        plain = [name for name in self._given if "." not in name] if not node.upstreams else named
        return [*consumed, *(name for name in plain if name in self._given)]
