"""A graph's schedules taken together: when it fires next, and whether its data has come on time."""

from collections import defaultdict
from datetime import datetime
from typing import Literal

from swale.client.connection import Connection
from swale.client.views import View, moment
from swale.engine.blueprints import Blueprint
from swale.engine.schedules import cron_of
from swale.periods.cron import firing_partition
from swale.periods.durations import format_duration
from swale.store import keys
from swale.store.orders import MissRecord, ScheduleRecord
from swale.store.records import RunStatus

_FIRING_GRACE = 60.0
"""A live daemon fires at once, so this only has to cover a restart."""


class Lateness(View, frozen=True):
    """A firing that has not happened, or a run that was not complete by the graph's `deadline`."""

    kind: Literal["unfired", "deadline"]
    schedule: str
    partition: str
    due: datetime
    seconds: float
    text: str


class Timetable(list[ScheduleRecord]):
    """The schedules of one graph."""

    @property
    def next_firing(self) -> datetime | None:
        """When the first of them fires next."""
        return moment(min(filter(None, (each.next_trigger_at for each in self._active())), default=None))

    @property
    def paused(self) -> bool:
        """Whether there are some, and all are paused or disabled."""
        return bool(self) and not self._active()

    def lateness(self, connection: Connection, blueprint: Blueprint) -> Lateness | None:
        """How late the latest of them is, if any is."""
        found = (
            _unfired(connection, blueprint, each) or _overdue(connection, blueprint, each)
            for each in self._active()
        )
        return max(filter(None, found), key=lambda late: late.seconds, default=None)

    def _active(self) -> list[ScheduleRecord]:
        return [each for each in self if each.disabled_at is None]


def timetables(connection: Connection) -> defaultdict[str, Timetable]:
    """Every graph's, by its name."""
    found = defaultdict[str, Timetable](Timetable)
    for schedule in connection.ledger.records(keys.SCHEDULES, ScheduleRecord):
        found[schedule.graph].append(schedule)
    return found


def _unfired(connection: Connection, blueprint: Blueprint, schedule: ScheduleRecord) -> Lateness | None:
    now, due = connection.clock.now(), schedule.next_trigger_at
    if due is None or now - due <= _FIRING_GRACE:
        return None
    partition = firing_partition(cron_of(schedule), blueprint.grid, due)[0]
    return Lateness("unfired", schedule.id, partition, moment(due), now - due, "no daemon has fired it")


def _overdue(connection: Connection, blueprint: Blueprint, schedule: ScheduleRecord) -> Lateness | None:
    """Only the newest occurrence whose deadline has passed is judged: older gaps are the calendar's."""
    now, graph = connection.clock.now(), blueprint.graph
    if graph.deadline is None:
        return None
    times = cron_of(schedule)
    occurrence = times.before(now - graph.deadline)
    if occurrence is None or occurrence < schedule.created_at:
        return None
    partition = firing_partition(times, blueprint.grid, occurrence)[0]
    run = connection.ledger.run(keys.run_path(graph.name, partition)).record
    if run is not None and run.state is RunStatus.COMPLETE and not run.partial:
        return None
    if run is None and _was_excused(connection, schedule, occurrence):
        return None
    due = occurrence + graph.deadline
    text = f"{'no run' if run is None else 'not complete'} {format_duration(graph.deadline)} after its firing"
    return Lateness("deadline", schedule.id, partition, moment(due), now - due, text)


def _was_excused(connection: Connection, schedule: ScheduleRecord, occurrence: float) -> bool:
    """Whether nobody expected a run of it: the schedule was paused, or the graph had not begun."""
    start = keys.miss(schedule.graph, "", occurrence)
    misses = connection.ledger.records(keys.misses(schedule.graph), MissRecord, start=start, page=20)
    miss = next((each for each in misses if each.schedule == schedule.id), None)
    return miss is not None and miss.first <= occurrence and miss.reason in ("paused", "before_start")
