"""Starting an attempt, and recording how it ended."""

from hashlib import blake2b

from msgspec.structs import replace

from swale.definition.graph import Node
from swale.engine.jobs import give_inputs, new_job, provenance
from swale.engine.recording import BLANK, Recorder, instance_id, next_rerun
from swale.engine.run import Flight, Run
from swale.engine.staleness import digest
from swale.engine.steps import apply_outcome
from swale.engine.world import World
from swale.errors import UserError
from swale.flow import TaskState
from swale.flow.status import CANCELLED, FAILED, SKIPPED, SUCCEEDED, WAITING
from swale.flow.task import HANDLERS
from swale.limits import OUTPUT_BYTES
from swale.operators.job import Failed, Job, NotYet, Outcome, Skipped, Stopped, Succeeded
from swale.store import keys
from swale.store.ledger import Damaged
from swale.store.records import AttemptRecord, DeadJob, NodeRecord, Provenance
from swale.store.writing import count, encode

DEATHS = 25
"""How many attempts in a row may lose their engine or worker before the node fails."""


class Attempts:
    """The attempts that an engine has in flight."""

    def __init__(self, world: World, recorder: Recorder) -> None:
        self._world = world
        self._recorder = recorder
        self.flights: dict[str, Flight] = {}
        """By the name of their jobs."""

    def start(self, task: TaskState) -> bool:
        """Record a start. False if its inputs could not be read, and it has failed already."""
        world, recorder = self._world, self._recorder
        run: Run = task.run.data
        node = run.graph.by_name[task.task.id]
        old: NodeRecord = task.data or BLANK
        polling, parent = task.polling, task.parent
        rerun = next_rerun((parent or task).data)
        run.scheduler.start(task.id, task.run)
        task.detail = None
        if polling:
            assert old.last is not None
            last = replace(old.last, state="running", engine=world.engine, ended=None)
        else:
            last = recorder.new_attempt(run, task, rerun)
        record, name = run.record, keys.task(node.name, task.index)
        polls = 0 if old.superseded else old.polls
        expansion = None if parent is None else run.expansions[parent.id]
        made = provenance(run, node) if expansion is None else Provenance(expansion.made.fingerprint)
        # The serial before its first attempt tells an instance from one whose record has gone. And work
        # that is resumed on a remade input is other work, except for a handler, which runs on what there is.
        inputs = "" if node.trigger_rule in HANDLERS else made.inputs
        instance = f"{record.id}/{name}/{rerun}/{last.serial - last.number}/{polls}/{inputs}"
        job = Job(
            run.info,
            node,
            instance_id(record.graph, record.partition, node.name, rerun),
            task.attempts,
            blake2b(instance.encode(), digest_size=16).hexdigest(),
            f"{run.path}/{name}",
            keys.attempt(run.path, record.id, name, last.serial),
        )
        if polls:
            job.waited = max(world.turn.now - old.first_poll, 0.0)

        failure = None
        if expansion is None:
            recorder.write(run, task, last=last, rerun=rerun, fence=None, members=None)
            try:
                give_inputs(job, run, recorder, world.ledger)
            except (UserError, Damaged) as error:
                failure = Failed(str(error), final=True)
        else:
            shared = expansion.inputs
            recorder.write(run, task, last=last, rerun=rerun, fence=None, basis=expansion.basis(task.index))
            job.inputs, job.overlong, job.upstreams = shared.inputs, shared.overlong, shared.upstreams
            job.item = expansion.items[task.index]
        self.flights[job.name] = run.flights[task.id] = Flight(run, task.id, job, made)
        if failure is not None:
            self.end(job, failure)
            return False
        recorder.change(run).starts.append(job)
        return True

    def end(self, job: Job, outcome: Outcome) -> Run:
        """Record an outcome."""
        flight = self.flights.pop(job.name)
        run = flight.run
        del run.flights[flight.task]
        task = run.state.tasks[flight.task]
        if isinstance(outcome, Stopped) and outcome.lost and task.data.deaths + 1 >= DEATHS:
            outcome = too_many_deaths(outcome.reason)
        parent = task.parent
        self.conclude(run, task, job.node, outcome, flight.made, job.name)
        if parent is not None and isinstance(outcome, Succeeded) and parent.id in run.expansions:
            expansion = run.expansions[parent.id]
            within = expansion.output_bytes <= OUTPUT_BYTES
            expansion.output_bytes += len(outcome.output) + 1
            if within and expansion.output_bytes > OUTPUT_BYTES:
                run.scheduler.cut_short(parent.id, run.state)
        if job.node.inputs and task.status is not WAITING and parent is None:
            run.arrived.pop(task.id, None)
        return run

    def conclude(
        self, run: Run, task: TaskState, node: Node, outcome: Outcome, made: Provenance, name: str
    ) -> None:
        """Tell the scheduler how the task's attempt of that name ended, and record what it makes of that."""
        recorder, now = self._recorder, self._world.turn.now
        old: NodeRecord = task.data
        last, unwanted = old.last, task.stopping
        assert last is not None
        mapped = task.members is not None
        apply_outcome(run.scheduler, task, node, outcome)
        if isinstance(outcome, Succeeded):
            output = recorder.keep_output(run, name, outcome)
            last = replace(last, state="succeeded", ended=now, output=output)
            if task.status is SUCCEEDED:
                version = (
                    f"{run.record.id[-10:]}.{last.serial}" if outcome.version is None else outcome.version
                )
                made = Provenance(
                    made.fingerprint, made.inputs, version if len(version) < 99 else digest([version])
                )
            recorder.write(run, task, last=last, deaths=0, made=made if task.status is SUCCEEDED else None)
            if not mapped:
                done = self._world.done
                done[node.pool] = done.get(node.pool, 0) + 1
        elif isinstance(outcome, Failed):
            error = task.detail or outcome.error
            last = replace(last, state="failed", ended=now, error=error)
            recorder.write(run, task, last=last, deaths=0)
            if task.status is FAILED and not outcome.final:
                self._bury(run, task, node, last)
        elif isinstance(outcome, Skipped):
            last = replace(last, state="skipped", ended=now)
            recorder.write(run, task, last=last, deaths=0, made=made if task.status is SKIPPED else None)
        elif unwanted or task.status is CANCELLED:
            recorder.write(run, task, last=replace(last, state="cancelled", ended=now))
        elif isinstance(outcome, NotYet):
            first = old.first_poll if old.polls else last.started
            last = replace(last, state="polling", ended=now)
            recorder.write(run, task, last=last, deaths=0, polls=old.polls + 1, first_poll=first)
        else:
            last = replace(last, state="interrupted", ended=now, error=outcome.reason)
            recorder.write(run, task, last=last, deaths=old.deaths + 1 if outcome.lost else 0)

    def _bury(self, run: Run, task: TaskState, node: Node, last: AttemptRecord) -> None:
        world, change = self._world, self._recorder.change(run)
        job = DeadJob(
            world.ids.new(),
            new_job(run, task, node).run_id,
            task.failures,
            node.retries + 1,
            last.started,
            last.error or "",
        )
        change.writes[f"{keys.DEAD}{node.pool}/{keys.moment(world.turn.now)}/{job.id}"] = encode(job)
        count(change, keys.pool_count(node.pool, "dead"))


def too_many_deaths(last_reason: str) -> Failed:
    """The failure of a node that may itself be what kills its engine."""
    return Failed(
        f"{DEATHS} attempts in a row were cut off, the last because {last_reason}: "
        "see whether the node runs its machine out of memory",
        final=True,
    )
