"""Mapped nodes: a member for each item, each with its own record, and their outputs as one list."""

from typing import Any

import msgspec
from msgspec.structs import replace

from swale.definition.graph import Node
from swale.engine.attempts import DEATHS, Attempts, too_many_deaths
from swale.engine.jobs import give_inputs, new_job, provenance
from swale.engine.recording import Recorder, interrupted, next_rerun
from swale.engine.run import Expansion, Run, give_past
from swale.engine.staleness import digest, version
from swale.engine.steps import members_failure
from swale.engine.world import World
from swale.flow import TaskState
from swale.flow.status import CANCELLED, FAILED, RUNNING, SKIPPED, SUCCEEDED
from swale.operators.job import Succeeded
from swale.store import keys
from swale.store.records import NodeRecord, Provenance
from swale.store.writing import encode


class Mapping:
    """Expands mapped nodes, and gathers them."""

    def __init__(self, world: World, recorder: Recorder, attempts: Attempts) -> None:
        self._world = world
        self._recorder = recorder
        self._attempts = attempts

    def member_records(self, run: Run, node: str, past: NodeRecord | None) -> dict[int, NodeRecord]:
        """The records of the members of a node whose own is `past`, those of this turn included."""
        if past is None or past.last is None:
            return {}
        records, prefix = self._world.ledger.members(run.path, node), keys.members(run.path, node)
        for key, raw in self._recorder.change(run).writes.items():
            if raw is not None and key.startswith(prefix):
                records[int(key[len(prefix) :])] = msgspec.json.decode(raw, type=NodeRecord)
        return records

    def interrupt_members(self, run: Run, node: str) -> None:
        """Record the members that were running when their engine went."""
        writes, now = self._recorder.change(run).writes, self._world.turn.now
        for index, past in self.member_records(run, node, run.state.tasks[node].data).items():
            if past.state is RUNNING:
                past = interrupted(past, now)
                if past.deaths >= DEATHS:
                    past = replace(past, state=FAILED, detail=too_many_deaths("its engine died").error)
                writes[keys.task_record(run.path, node, index)] = encode(past)

    def expand(self, run: Run, task: TaskState, node: Node, items: list[Any]) -> None:
        """Start the node. A member that has succeeded on the same item and inputs does not run again."""
        world, recorder = self._world, self._recorder
        shared = give_inputs(new_job(run, task, node), run, recorder, world.ledger, node.member_inputs)
        made = provenance(run, node)
        encoded = [msgspec.json.encode(item, order="deterministic") for item in items]
        versions = digest(f"{name} {found}" for name, found in sorted(made.inputs.items()))
        expansion = run.expansions[task.id] = Expansion(encoded, shared, made, versions)
        rerun = next_rerun(task.data)
        members = [task.new_member(index) for index in range(len(items))]
        writes = recorder.change(run).writes
        for index, past in self.member_records(run, node.name, task.data).items():
            if index < len(members) and self._stands(past, task.data, rerun, expansion.basis(index)):
                give_past(members[index], past, live=False)
                if past.state is SUCCEEDED and past.last and past.last.output:
                    expansion.output_bytes += past.last.output.size + 1
                continue
            # The record stays, emptied, so that the member's attempts go on being numbered from its last.
            past = NodeRecord(last=past.last, rerun=rerun)
            writes[keys.task_record(run.path, node.name, index)] = encode(past)
            if index < len(members):
                members[index].data = past
        run.scheduler.expand(task.id, run.state, members)
        task.detail = None
        recorder.write(
            run, task, last=recorder.new_attempt(run, task, rerun), members=len(members), fence=None
        )

    def gather(self, run: Run, task: TaskState) -> None:
        """End the node, now that its members have."""
        assert task.members is not None
        expansion, members = run.expansions.pop(task.id), task.members
        node, made, name = run.graph.by_name[task.id], expansion.made, run.attempt_name(task)
        failure = members_failure(members, expansion.output_bytes)
        if failure is not None:
            self._attempts.conclude(run, task, node, failure, made, name)
            return
        records: list[NodeRecord] = [member.data for member in members]
        outputs = [r.last.output for r in records if r.state is SUCCEEDED and r.last and r.last.output]
        masked = any(output.masked for output in outputs)
        outcome = Succeeded(
            self._combined(run, members, masked=False),
            self._combined(run, members, masked=True) if masked else None,
            digest(version(record) or "" for record in records),
            any(output.overlong for output in outputs),
        )
        # A member that was kept from before an edit makes the whole as stale as it is itself.
        older = (r.made.fingerprint for r in records if r.made and r.made.fingerprint != made.fingerprint)
        made = Provenance(next(older, made.fingerprint), made.inputs)
        self._attempts.conclude(run, task, node, outcome, made, name)

    def _combined(self, run: Run, members: list[TaskState], *, masked: bool) -> bytes:
        outputs = (
            self._recorder.output(run, member, masked=masked) if member.status is SUCCEEDED else b"null"
            for member in members
        )
        return b"[" + b",".join(outputs) + b"]"

    @staticmethod
    def _stands(member: NodeRecord, node: NodeRecord, rerun: int, basis: str) -> bool:
        if member.basis != basis or member.state is CANCELLED:
            return False
        if member.state in (SUCCEEDED, SKIPPED):
            return member.rerun >= node.members_from
        return member.rerun == rerun
