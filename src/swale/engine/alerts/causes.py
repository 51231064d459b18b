"""Noting the cause of an alert in the commit that makes it so.

A cause is written under a key of its own and with no check, so that it cannot fail what it rides with.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from swale.definition.graph import Graph
from swale.engine.alerts import wording
from swale.engine.blueprints import Blueprint
from swale.engine.ids import Ids
from swale.engine.run import Run
from swale.engine.turn import Change
from swale.engine.world import World
from swale.store import keys
from swale.store.alerts import Cause, Completion, Deadline, Mark, News, Trouble
from swale.store.interface import Batch
from swale.store.ledger import Damaged
from swale.store.orders import BackfillRecord
from swale.store.records import RunRecord, RunStatus
from swale.store.writing import encode

if TYPE_CHECKING:
    from swale.engine.schedules import Firing

_NO_LOSS = ("run_exists", "before_start", "paused")


class Causes:
    """The hooks of an engine. `noted` is given each change that holds a cause."""

    def __init__(self, world: World, noted: Callable[[Change], None]) -> None:
        self._world = world
        self._noted = noted
        self._engine = None if world.options.kind == "daemon" else world.engine
        self._failures: dict[str, dict[str, RunRecord]] = {}
        """Of each backfill in hand, the last runs that failed, by partition."""

    def settled(self, run: Run, change: Change) -> None:
        """For `Runs.on_settle`."""
        graph, record, world = run.graph, run.record, self._world
        if not graph.notify:
            return
        mark = Mark(record.requested, record.partition)
        if record.backfill is not None:
            self._remember(record.backfill, record)
        if record.state is RunStatus.FAILED and record.backfill is None:
            message = wording.failed(record, world.turn.now)
            self._note(change, graph, Trouble("failed", message, record.partition, until=mark))
        elif record.state is RunStatus.COMPLETE and not record.partial:
            due = None if graph.deadline is None else (record.scheduled_for or 0.0) + graph.deadline
            if due is not None and world.turn.now <= due:
                change.writes[keys.cause(due, graph.name, record.partition)] = None
            # In this order, so that a cause which is judged in between is seen as its incident.
            if world.store.scan(keys.causes(graph.name), limit=1) or world.store.get(
                keys.incident(graph.name)
            ):
                self._note(change, graph, Completion(mark, record.backfill is not None))

    def fired(self, blueprint: Blueprint | None, firing: Firing, change: Change) -> None:
        """For `FiringChore.on_firing`."""
        schedule = firing.schedule
        blueprint = blueprint or self._latest(schedule.graph)
        if blueprint is None or not blueprint.graph.notify:
            return
        graph = blueprint.graph
        expected = [(fired.occurrence, fired.partition) for fired in firing.runs]
        for miss in firing.misses:
            if miss.reason not in _NO_LOSS:
                message = wording.missed(miss, partitioned=blueprint.grid.partitioned)
                self._note(change, graph, Trouble("missed", message, wording.span(miss), miss.count))
                # A miss may hold millions of occurrences. Its two ends stand for them.
                expected += (miss.first, miss.first_partition), (miss.last, miss.last_partition)
        if graph.deadline is not None and expected:
            for occurrence, partition in expected:
                cause = Cause(Deadline(partition, occurrence, graph.deadline))
                change.writes[keys.cause(occurrence + graph.deadline, graph.name, partition)] = encode(cause)
            self._noted(change)
        if schedule.last_error is not None:
            self._note(change, graph, News(wording.disabled(schedule, self._world.turn.now)))

    def backfill_ended(self, backfill: BackfillRecord, change: Change) -> None:
        """For `Backfills.on_end`."""
        failure = next(iter(self._failures.pop(backfill.id, {}).values()), None)
        graph = self._world.blueprints[backfill.version.definition].graph
        if graph.notify:
            self._note(change, graph, News(wording.backfill_ended(backfill, failure)))

    def _remember(self, backfill: str, run: RunRecord) -> None:
        """A partition that failed may yet succeed, under the backfill's `--retries`."""
        failures = self._failures.setdefault(backfill, {})
        if run.state is not RunStatus.FAILED:
            failures.pop(run.partition, None)
        elif len(failures) < 100:
            failures[run.partition] = run

    def _latest(self, name: str) -> Blueprint | None:
        """Says whom to tell of a schedule that was disabled for want of an adopted definition."""
        record = self._world.ledger.graph(name).record
        try:
            return None if record is None else self._world.blueprints[record.latest.definition]
        except Damaged:
            return None

    def _note(self, change: Change, graph: Graph, what: Trouble | Completion | News) -> None:
        note(change, graph, what, self._world.ids, self._engine)
        self._noted(change)


def note(
    batch: Batch, graph: Graph, what: Trouble | Completion | News, ids: Ids, engine: str | None = None
) -> None:
    """Add a cause that is to be judged at once: by `engine` while that lives, and otherwise by any."""
    batch.writes[keys.causes(graph.name) + ids.new()] = encode(Cause(what, graph.notify, engine))
