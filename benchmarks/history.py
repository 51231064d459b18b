"""Writing the records that a daemon would have left, without running anything."""

import random
from collections.abc import Callable

from msgspec.structs import replace

from swale.definition.graph import Graph, Node
from swale.definition.params import fingerprint
from swale.definition.place import Place
from swale.engine.blueprints import Blueprint, Blueprints
from swale.engine.ids import Ids
from swale.engine.inputs import Arrived, Inputs
from swale.engine.recording import instance_id
from swale.engine.staleness import version
from swale.flow import Status
from swale.flow.task import TriggerRule
from swale.periods.cron import cron, firing_partition
from swale.store import keys
from swale.store.interface import Batch, Store
from swale.store.ledger import Ledger
from swale.store.logs import LogWriter
from swale.store.records import (
    AttemptRecord,
    DeadJob,
    NodeRecord,
    Output,
    Provenance,
    RunRecord,
    RunStatus,
    Version,
)
from swale.store.writing import count, encode, put_definition, put_run

_BATCH = 20_000
_RETRY_RATE = 0.03
_ERRORS = (
    "`sh` exited with 75: could not connect to the warehouse: timed out",
    "`sh` exited with 75: deadlock detected",
    "`sh` exited with 75: 503 Service Unavailable",
)
_FINAL_ERROR = '`sh` exited with 1: column "customer_id" does not exist'


class History:
    """Adds settled runs to a store. The same calls give the same failures, retries and durations."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.batch = Batch()
        self.attempts = 0
        self._random = random.Random(0)
        self._time = 0.0
        self._ids = Ids(self, self._random.randbytes)
        self._engine = self._ids.new()
        ledger = Ledger(store)
        self._inputs = Inputs(ledger, Blueprints(ledger))

    def now(self) -> float:
        """The time that the run being written has reached."""
        return self._time

    def flush(self) -> None:
        """Commit what has been added."""
        self.store.commit(self.batch)
        self.batch = Batch()

    def runs(
        self,
        graph: Graph,
        firings: list[float],
        *,
        fails: Callable[[float], bool] = lambda firing: False,
        logs_from: float = float("inf"),
    ) -> None:
        """A run for each firing. Those that fail, and those from `logs_from` on, have logs."""
        blueprint, made_by = Blueprint(graph), Version(graph.hash, Place.of(graph))
        times = cron(graph.schedule, graph.timezone)
        put_definition(self.batch, graph)
        for firing in firings:
            self._time = firing + 0.004
            partition, interval = firing_partition(times, blueprint.grid, firing)
            run = RunRecord(
                graph.name,
                partition,
                self._ids.new(),
                made_by,
                self._time,
                "schedule",
                RunStatus.COMPLETE,
                partitioned=blueprint.grid.partitioned,
                for_daemon=True,
                schedule=graph.name,
                scheduled_for=firing,
                interval=interval,
            )
            failing = graph.nodes[min(2, len(graph.nodes) - 1)].name if fails(firing) else None
            self._nodes(run, blueprint, failing, logs=failing is not None or firing >= logs_from)
            if failing:
                run = replace(run, state=RunStatus.FAILED, failure=(failing, _FINAL_ERROR))
            put_run(self.batch, None, replace(run, settled=self._time))
            if len(self.batch.writes) >= _BATCH:
                self.flush()
        self.flush()

    def _nodes(self, run: RunRecord, blueprint: Blueprint, failing: str | None, *, logs: bool) -> None:
        path = keys.run_path(run.graph, run.partition)
        records: dict[str, NodeRecord] = {}
        for node in blueprint.graph.nodes:
            versions = {name: found for name in node.upstreams if (found := version(records.get(name)))}
            handler = node.trigger_rule is TriggerRule.ONE_FAILED
            if handler and failing is None:
                record = NodeRecord(
                    Status.SKIPPED, ended=self._time, detail="no upstream failed", skip_cause="rule"
                )
            elif handler or len(versions) == len(node.upstreams):
                ready = max((records[name].ended for name in versions), default=run.requested)
                start = self._time if handler else ready
                for entry in node.inputs:
                    if isinstance(arrived := self._inputs.gather(run, blueprint, entry), Arrived):
                        versions[entry.key] = arrived.version
                made = Provenance(fingerprint(node, blueprint.graph.params), versions)
                record = self._node(run, path, node, start, made, fails=node.name == failing, logs=logs)
            else:
                continue
            records[node.name] = record
            self._time = max(self._time, record.ended)
            self.batch.writes[keys.task_record(path, node.name)] = encode(record)

    def _node(
        self, run: RunRecord, path: str, node: Node, at: float, made: Provenance, *, fails: bool, logs: bool
    ) -> NodeRecord:
        chance, writes = self._random, self.batch.writes
        tries = 1 + (node.retries > 0 and chance.random() < _RETRY_RATE)
        for serial in range(1, tries + 1):
            started, at = at + 0.001, at + chance.lognormvariate(1.5, 0.7)
            error = chance.choice(_ERRORS) if serial < tries else _FINAL_ERROR if fails else None
            text = f'{{"rows":{chance.randrange(100_000)}}}'
            state, output = ("failed", None) if error else ("succeeded", Output(text, len(text)))
            last = AttemptRecord(serial, serial, started, state, 0, self._engine, at, error, output)
            if serial < tries:
                writes[keys.history(path, node.name, serial)] = encode(last)
                at += node.backoff
            if logs:
                self._log(keys.attempt(path, run.id, node.name, serial), node, error or text)
        self.attempts += tries
        count(self.batch, keys.pool_count(node.pool, "dead" if fails else "done"))
        if not fails:
            made = Provenance(made.fingerprint, made.inputs, f"{run.id[-10:]}.{tries}")
            return NodeRecord(Status.SUCCEEDED, last, made, tries, at, failures=tries - 1)
        instance = instance_id(run.graph, run.partition, node.name, 0)
        job = DeadJob(self._ids.new(), instance, tries, node.retries + 1, started, error)
        writes[f"{keys.DEAD}{node.pool}/{keys.moment(at)}/{job.id}"] = encode(job)
        return NodeRecord(Status.FAILED, last, None, tries, at, detail=error, failures=tries)

    def _log(self, attempt: str, node: Node, ending: str) -> None:
        lines = (f"{node.name}: batch {number} of 40 done\n" for number in range(1, 41))
        log = LogWriter(self.store, attempt)
        log.write(("".join(lines) + ending.rpartition("exited with ")[2] + "\n").encode())
        if (uploaded := log.close()) is not None:
            uploaded.result()


def firings(graph: Graph, number: int, before: float) -> list[float]:
    """The last occurrences of a graph's schedule before a time, oldest first."""
    times, found = cron(graph.schedule, graph.timezone), []
    for _ in range(number):
        before = times.before(before)
        found.append(before)
    return found[::-1]
